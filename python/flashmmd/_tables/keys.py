"""Finds keys, which are columns that name or order the rows, and so would tell any two samples apart."""

import math
import re
from dataclasses import dataclass

import numpy as np

from .._base.types import Array
from .._units.design import log_binomial
from .summary import in_each, quote_level
from .table import Column, Table

_CHANCE = 1e-3  # A pattern that independent rows show more often than this, in any column, is no sign.
_NEARLY_ALL = 0.95  # A key's values are at least this distinct, which allows for a few repeated rows.
_STRAGGLERS = 0.1  # This share of a sample may lie among the other's keys, or out of order.
_FEWEST_TEXTS = 40  # Fewer distinct texts may be the levels of a category.
_MANY_LEVELS = 10  # Fewer values show no pattern.
_YEARS = (1900, 2100)  # A column named "year" with other values is more likely a duration.
_EPOCH_SECONDS = (946_684_800, 4_102_444_800)  # These are the years 2000 and 2100.
_LONGEST_PERIOD = 10 * 365 * 86_400  # Dates that span more seconds than this describe their rows.
_STEPS_LOOKED_AT = 256  # These show whether a column rises evenly.
_IDENTIFIER_WORDS = {"id", "uid", "uuid", "guid"}
_NUMBERING_WORDS = {"key", "serial", "no", "nr", "unnamed"}
_ROW_WORDS = {"index", "idx", "row", "number"}  # Measurements' names have these too, but not alone.
_TIME_UNITS = {"t", "at", "s", "ms", "sec", "seconds", "utc", "unix"}
_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "epoch", "created", "updated"}


@dataclass(frozen=True)
class Split:
    """The cells of a column that are present in each sample."""

    column: Column
    x: Array
    y: Array
    names: tuple[str, str]
    least_odds: float  # A pattern counts if the log of the odds against it reaches this.

    @classmethod
    def of(cls, column: Column, table: Table) -> "Split":
        sides = np.split(np.ascontiguousarray(column.values), table.sizes[:1])
        x, y = (side[~np.isnan(side)] for side in sides)
        return cls(column, x, y, table.names, math.log(2 * len(table.columns) / _CHANCE))

    @property
    def is_beyond_chance(self) -> bool:
        """Whether this many cells are unlikely to separate cleanly by chance."""
        return log_binomial(len(self.x) + len(self.y), len(self.x)) >= self.least_odds

    @property
    def words(self) -> set[str]:
        return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.column.name).lower()))

    @property
    def has_separate_levels(self) -> bool:
        """Whether a category has many levels, and hardly any cells of those that both samples have."""
        levels, cells = len(self.column.levels), len(self.x) + len(self.y)
        x, y = (np.bincount(side.astype(np.intp), minlength=levels) for side in (self.x, self.y))
        odds = (cells - levels) * math.log(cells / max(len(self.x), len(self.y)))
        shared = min(x[y > 0].sum() / len(self.x), 1), min(y[x > 0].sum() / len(self.y), 1)
        return levels >= _MANY_LEVELS and max(shared) <= _STRAGGLERS and odds >= self.least_odds

    def ranges(self) -> str:
        ends = (map(self.column.show, (side.min(), side.max())) for side in (self.x, self.y))
        return in_each([" to ".join(dict.fromkeys(pair)) for pair in ends], self.names)


def find_keys(table: Table) -> dict[str, str]:
    """Return each key's name, and what it looks like."""
    keys = {}
    for column in table.columns:
        if (
            column.vector is None
            and column.kind != "boolean"
            and column.clock in (None, "date", "zoned date")
        ):
            split, judge = Split.of(column, table), _text_key if column.levels else _ordered_key
            if len(split.x) and len(split.y) and (reason := judge(split)):
                keys[column.name] = reason
    return keys


def _text_key(split: Split) -> str | None:
    levels, example = split.column.levels, quote_level(split.column.levels[int(split.x[0])])
    is_distinct = (len(np.unique(side)) >= max(_NEARLY_ALL * len(side), 2) for side in (split.x, split.y))
    if len(levels) >= _FEWEST_TEXTS and all(is_distinct):
        return f"an identifier or free text, such as {example}"
    # Ids differ only in their digits, where the codes of a classification differ in their letters too.
    is_coded = split.words & _IDENTIFIER_WORDS or len({re.sub(r"\d+", "0", level) for level in levels}) == 1
    return f"an identifier, such as {example}" if is_coded and split.has_separate_levels else None


def _is_whole(values: Array) -> bool:
    parts = values[:64], values  # The first few settle most columns.
    return all(((v == np.floor(v)) & (np.abs(v, dtype=np.float64) < 2.0**64)).all() for v in parts)


def _is_in_order(values: Array) -> bool:
    rises, falls = np.count_nonzero(values[1:] > values[:-1]), np.count_nonzero(values[1:] < values[:-1])
    return bool(min(rises, falls) <= _STRAGGLERS * (len(values) - 1))


def _bulk(values: Array) -> tuple[float, float]:
    """Return the range without the stragglers."""
    cut = int(_STRAGGLERS * len(values))
    low, high = np.partition(values, (cut, -1 - cut))[[cut, -1 - cut]]
    return float(low), float(high)


def _lacks_ties(split: Split) -> bool:
    """Return whether whole numbers have far fewer ties than a measurement of their range would."""
    odds = 0.0
    for side in (split.x, split.y):
        low, high = _bulk(side)
        inner = side[(side >= low) & (side <= high)]
        ties = len(inner) - len(np.unique(inner))
        if ties > (1 - _NEARLY_ALL) * len(inner):
            return False
        # Count the ties expected of even a uniform measurement, less an allowance for those seen.
        share = min(len(inner) / (high - low + 1), 1 - 1e-9)
        odds += max(0.0, len(inner) * (1 + (1 / share - 1) * math.log1p(-share)) - 4 * ties)
    return odds >= split.least_odds


def _is_evenly_spaced(values: Array) -> bool:
    """Return whether most steps are the same. A calendar may skip weekends."""
    first = np.diff(values[:_STEPS_LOOKED_AT].astype(np.float64))
    step = np.sort(first)[len(first) // 2] if len(first) >= _MANY_LEVELS else 0
    return bool(step and np.mean(np.abs(first - step) <= 1e-3 * abs(step)) > 0.7 and _is_in_order(values))


@dataclass(frozen=True)
class _Ranges:
    """How the two samples' ranges lie, without their stragglers."""

    start: float
    stop: float
    length: float  # This is the longer range's.
    gap: float
    is_apart: bool
    is_in_order: bool

    @classmethod
    def of(cls, split: Split) -> "_Ranges":
        (start, end), (next_start, stop) = sorted(map(_bulk, (split.x, split.y)))
        length, gap = max(end - start, stop - next_start), next_start - end
        # Consecutive periods may share the moment at which one ends and the other starts.
        is_apart = gap > 0 or (gap == 0 and length > 0 and len(np.unique(split.x)) >= _MANY_LEVELS)
        is_in_order = length > 0 and _is_in_order(split.x) and _is_in_order(split.y)
        start, stop = split.column.origin + start, split.column.origin + stop
        return cls(start, stop, length, gap, is_apart and split.is_beyond_chance, is_in_order)

    def lie_within(self, limits: tuple[int, int], unit: float = 1) -> bool:
        return limits[0] <= self.start / unit and self.stop / unit <= limits[1]


def _is_time_stamp(split: Split, ranges: _Ranges, is_even: bool) -> bool:
    words = split.words
    is_named = bool(words) and words <= _TIME_WORDS | _TIME_UNITS
    if split.column.kind == "date":
        # Dates in no order that lie far apart, or span a generation, describe the rows, as birthdays do.
        is_period = ranges.gap <= ranges.length <= _LONGEST_PERIOD and not words & {"birth", "born", "dob"}
        return is_even or (ranges.is_apart and (ranges.is_in_order or is_period or is_named))
    is_epoch = any(ranges.lie_within(_EPOCH_SECONDS, ticks) for ticks in (1, 1e3, 1e6, 1e9))
    is_year = bool(words) and words <= {"year", "yr"} and ranges.lie_within(_YEARS)
    follows_on = is_named and ranges.is_in_order and ranges.gap <= ranges.length
    return ranges.is_apart and (is_year or follows_on or (is_epoch and bool(words & _TIME_WORDS)))


def _is_identifier(split: Split, ranges: _Ranges) -> bool:
    """Return whether a column of whole numbers names its rows."""
    words, parts = split.words, (split.x, split.y)
    follows_on = ranges.is_apart and ranges.length > 0
    if not all(len(np.unique(side)) >= _NEARLY_ALL * len(side) for side in parts):
        return follows_on and bool(words & _IDENTIFIER_WORDS)
    rows = max(map(len, parts))
    is_dense = ranges.gap <= ranges.length <= 100 * rows or ranges.start >= 100 * ranges.length
    is_named = words & _NUMBERING_WORDS or (words and words <= _ROW_WORDS)
    if follows_on and (is_named or (ranges.is_in_order and is_dense)):
        return True
    return _lacks_ties(split) or (bool(words & _IDENTIFIER_WORDS) and split.is_beyond_chance)


def _ordered_key(split: Split) -> str | None:
    is_date, parts = split.column.kind == "date", (split.x, split.y)
    is_whole, is_even = not is_date and all(map(_is_whole, parts)), all(map(_is_evenly_spaced, parts))
    if not (is_whole or is_date or is_even or split.words & (_TIME_WORDS | _TIME_UNITS)):
        return None
    ranges = _Ranges.of(split)
    if _is_time_stamp(split, ranges, is_even):
        return f"time stamps: {split.ranges()}"
    is_counter = is_even and ranges.is_apart and ranges.gap <= ranges.length
    if is_counter or (is_whole and _is_identifier(split, ranges)):
        return f"an identifier or a row number: {split.ranges()}"
    return None
