"""Keys: columns that name or order the rows, and would tell any two samples apart."""

import math
import re
from dataclasses import dataclass

import numpy as np

from .._base.types import Array
from .summary import quote_level
from .table import Column, Table

_CHANCE = 1e-3  # a pattern that independent rows show more often than this, over all columns, is no sign
_NEARLY_ALL = 0.95
_STRAGGLERS = 0.1  # of a sample, which may lie among the other's keys or out of order
_FEWEST_TEXTS, _MANY_LEVELS = 20, 10
_YEARS = (1900, 2100)
_EPOCH_SECONDS = (946_684_800, 4_102_444_800)  # the years 2000 to 2100
_IDENTIFIER_WORDS = {"id", "uid", "uuid", "guid"}
_NUMBERING_WORDS = {"key", "serial", "no", "nr", "unnamed"}
_ROW_WORDS = {"index", "idx", "row", "number"}  # only on their own, as they also occur in measurements' names
_TIME_UNITS = {"t", "at", "s", "ms", "sec", "seconds", "utc", "unix"}
_LONGEST_PERIOD = 10 * 365 * 86_400  # seconds
_STEPS_LOOKED_AT = 256
_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "epoch", "created", "updated"}


@dataclass(frozen=True)
class Split:
    """The cells that a column has in each sample."""

    column: Column
    x: Array
    y: Array
    names: tuple[str, str]
    needed: float  # the log of the odds against chance

    @classmethod
    def of(cls, column: Column, table: Table) -> "Split":
        x, y = (own[~np.isnan(own)] for own in np.split(np.ascontiguousarray(column.values), table.sizes[:1]))
        return cls(column, x, y, table.names, math.log(2 * len(table.columns) / _CHANCE))

    @property
    def is_beyond_chance(self) -> bool:
        """Whether a clean separation of this many cells would be."""
        return log_splits(len(self.x), len(self.y)) >= self.needed

    @property
    def words(self) -> set[str]:
        return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.column.name).lower()))

    @property
    def has_separate_levels(self) -> bool:
        """Whether a category has many levels, and hardly any cells of those that both samples have."""
        levels, cells = len(self.column.levels), len(self.x) + len(self.y)
        x, y = (np.bincount(own.astype(np.intp), minlength=levels) for own in (self.x, self.y))
        odds = (cells - levels) * math.log(cells / max(len(self.x), len(self.y)))
        shared = min(x[y > 0].sum() / len(self.x), 1), min(y[x > 0].sum() / len(self.y), 1)
        return levels >= _MANY_LEVELS and max(shared) <= _STRAGGLERS and odds >= self.needed

    def ranges(self) -> str:
        spans = [
            " to ".join(dict.fromkeys(self.column.show(end) for end in (own.min(), own.max())))
            for own in (self.x, self.y)
        ]
        return f"{spans[0]} in {self.names[0]}, {spans[1]} in {self.names[1]}"


def log_splits(m: int, n: int) -> float:
    return math.lgamma(m + n + 1) - math.lgamma(m + 1) - math.lgamma(n + 1)


def find_keys(table: Table) -> dict[str, str]:
    """Each key's name, and what it looks like."""
    found = {}
    for column in table.columns:
        if (
            column.vector is None
            and column.kind != "boolean"
            and column.clock in (None, "date", "zoned date")
        ):
            split = Split.of(column, table)
            if (
                len(split.x)
                and len(split.y)
                and (reason := (_text_key if column.levels else _ordered_key)(split))
            ):
                found[column.name] = reason
    return found


def _text_key(split: Split) -> str | None:
    levels, example = split.column.levels, quote_level(split.column.levels[int(split.x[0])])
    if (
        all(len(np.unique(own)) >= max(_NEARLY_ALL * len(own), 2) for own in (split.x, split.y))
        and len(levels) >= 2 * _FEWEST_TEXTS
    ):
        return f"an identifier or free text, such as {example}"
    # Ids differ only in their digits, where the codes of a classification differ in their letters too.
    is_coded = split.words & _IDENTIFIER_WORDS or len({re.sub(r"\d+", "0", level) for level in levels}) == 1
    return f"an identifier, such as {example}" if is_coded and split.has_separate_levels else None


def _is_whole(values: Array) -> bool:
    return all(
        bool(((own == np.floor(own)) & (np.abs(own, dtype=np.float64) < 2.0**64)).all())
        for own in (values[:64], values)
    )


def _is_in_order(values: Array) -> bool:
    rises, falls = np.count_nonzero(values[1:] > values[:-1]), np.count_nonzero(values[1:] < values[:-1])
    return bool(min(rises, falls) <= _STRAGGLERS * (len(values) - 1))


def _bulk(values: Array) -> tuple[float, float]:
    """The range without the stragglers."""
    cut = int(_STRAGGLERS * len(values))
    low, high = np.partition(values, (cut, -1 - cut))[[cut, -1 - cut]]
    return float(low), float(high)


def _lacks_ties(split: Split) -> bool:
    """Whole-number measurements can all differ too, but only in a range far beyond their number."""
    odds = 0.0
    for own in (split.x, split.y):
        low, high = _bulk(own)
        inner = own[(own >= low) & (own <= high)]
        ties = len(inner) - len(np.unique(inner))
        if ties > (1 - _NEARLY_ALL) * len(inner):
            return False
        # The ties expected of even a uniform measurement, less an allowance for those seen.
        share = min(len(inner) / (high - low + 1), 1 - 1e-9)
        odds += max(0.0, len(inner) * (1 + (1 / share - 1) * math.log1p(-share)) - 4 * ties)
    return odds >= split.needed


def _is_evenly_spaced(values: Array) -> bool:
    """Whether most steps are the same. A calendar may skip weekends."""
    first = np.diff(values[:_STEPS_LOOKED_AT].astype(np.float64))
    step = np.sort(first)[len(first) // 2] if len(first) >= _MANY_LEVELS else 0
    return bool(step and np.mean(np.abs(first - step) <= 1e-3 * abs(step)) > 0.7 and _is_in_order(values))


@dataclass(frozen=True)
class _Ranges:
    """Of the two samples' bulks, the lower first."""

    start: float
    stop: float
    length: float  # of the longer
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
        origin = split.column.origin
        return cls(
            origin + start, origin + stop, length, gap, is_apart and split.is_beyond_chance, is_in_order
        )


def _is_time_stamp(split: Split, ranges: _Ranges, is_even: bool) -> bool:
    words = split.words
    is_named = bool(words) and words <= _TIME_WORDS | _TIME_UNITS
    if split.column.kind == "date":
        # Dates in no order that lie far apart, or span a generation, describe the rows, as birthdays do.
        is_period = ranges.gap <= ranges.length <= _LONGEST_PERIOD and not words & {"birth", "born", "dob"}
        return is_even or (ranges.is_apart and (ranges.is_in_order or is_period or is_named))
    is_epoch = any(
        _EPOCH_SECONDS[0] <= ranges.start / 1000**k and ranges.stop / 1000**k <= _EPOCH_SECONDS[1]
        for k in range(4)
    )
    is_year = (
        bool(words) and words <= {"year", "yr"} and _YEARS[0] <= ranges.start and ranges.stop <= _YEARS[1]
    )
    follows_on = is_named and ranges.is_in_order and ranges.gap <= ranges.length
    return ranges.is_apart and (is_year or follows_on or (is_epoch and bool(words & _TIME_WORDS)))


def _is_identifier(split: Split, ranges: _Ranges) -> bool:
    """Of whole numbers."""
    words, parts = split.words, (split.x, split.y)
    follows_on = ranges.is_apart and ranges.length > 0
    if not all(len(np.unique(own)) >= _NEARLY_ALL * len(own) for own in parts):
        return follows_on and bool(words & _IDENTIFIER_WORDS)
    is_dense = (
        ranges.gap <= ranges.length <= 100 * max(map(len, parts)) or ranges.start >= 100 * ranges.length
    )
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


def key_note(name: str, reason: str) -> str:
    remedy = "To compare it, name it in columns= (--columns)."
    return f"Column {name!r} was left out, as it looks like {reason}. {remedy}"
