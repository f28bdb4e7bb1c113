"""Columns that tell the samples apart for a trivial reason, such as how the rows were numbered."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from .._types import Array
from .summary import quote_level
from .table import Column, Table

_CHANCE = 1e-3  # a pattern that random splits show more often than this, over all columns, is not reported
_NEARLY_ALL = 0.95
_MANY_LEVELS = 10
_YEARS = (1900, 2100)
_EPOCH_SECONDS = (946_684_800, 4_102_444_800)  # the years 2000 to 2100
_IDENTIFIER_WORDS = {"id", "uid", "key", "index", "idx", "row", "serial"}
_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "epoch", "created", "updated"}
# Only marks that carry no meaning: "<5" is not ">5", nor "A+" "A-", "1.5" "15" or "1-2" "12".
_DECORATION = re.compile(r"""[\s_'"\u2018\u2019\u201c\u201d]|[.,;:!](?!\d)|(?<=[^\W\d])[-/](?=\w)""")


@dataclass(frozen=True)
class Giveaway:
    column: str
    reason: str  # one sentence


@dataclass(frozen=True)
class _Split:
    """The cells that a column has in each sample."""

    column: Column
    x: Array
    y: Array
    names: tuple[str, str]
    needed: float  # the log of the odds against chance

    @property
    def is_beyond_chance(self) -> bool:
        """Whether a clean separation of this many cells would be."""
        return _log_splits(len(self.x), len(self.y)) >= self.needed

    def ranges(self) -> str:
        spans = [
            " to ".join(dict.fromkeys(self.column.show(end) for end in (part.min(), part.max())))
            for part in (self.x, self.y)
        ]
        return f"{spans[0]} in {self.names[0]}, {spans[1]} in {self.names[1]}"


def giveaways(table: Table) -> list[Giveaway]:
    needed = math.log(2 * len(table.columns) / _CHANCE)
    found: dict[str, Giveaway] = {}
    for column in table.columns:
        if column.source not in found and (reason := _reason(column, table, needed)):
            found[column.source] = Giveaway(column.source, f"Column {column.name!r} {reason}.")
    return list(found.values())


def _log_splits(m: int, n: int) -> float:
    return math.lgamma(m + n + 1) - math.lgamma(m + 1) - math.lgamma(n + 1)


def _reason(column: Column, table: Table, needed: float) -> str | None:
    (m, n), values = table.sizes, np.ascontiguousarray(column.values)
    x, y = (part[~np.isnan(part)] for part in (values[:m], values[m:]))
    if not len(x) or not len(y):
        present = len(x) + len(y)
        odds = _log_splits(present, m + n - present) - _log_splits(present, (m if len(x) else n) - present)
        lacking, other = table.names[::-1] if len(x) else table.names
        return f"is missing in every row of {lacking}, but not of {other}" if odds >= needed else None
    split = _Split(column, x, y, table.names, needed)
    if column.kind == "category":
        return _spelling(split) or _constant(split) or _text_identifier(split) or _separate_levels(split)
    return _constant(split) or _row_number(split) or _separate_ranges(split)


def _constant(split: _Split) -> str | None:
    x, y = split.x, split.y
    if x[0] == y[0] or (x != x[0]).any() or (y != y[0]).any() or not split.is_beyond_chance:
        return None
    texts = [split.column.show(part[0]) for part in (x, y)]
    if split.column.kind == "category":
        texts = [quote_level(text) for text in texts]
    return (
        f"only says which sample a row is in: {texts[0]} in {split.names[0]}, {texts[1]} in {split.names[1]}"
    )


def _is_whole(values: Array) -> bool:
    return bool((values == np.floor(values)).all())


def _counts_up(values: Array) -> bool:
    """Whether they are consecutive integers, in any order."""
    if float(values.max()) - float(values.min()) != len(values) - 1:
        return False
    return _is_whole(values) and len(np.unique(values)) == len(values)


def _row_number(split: _Split) -> str | None:
    x, y = split.x, split.y
    if split.column.kind != "number" or split.column.clock or not (_counts_up(x) and _counts_up(y)):
        return None
    if len(x) == len(y) and x.min() == y.min():
        return None  # the same values in both separate nothing
    odds = sum(len(part) * math.log(len(part)) - math.lgamma(len(part) + 1) for part in (x, y))
    return f"looks like a row number: {split.ranges()}" if odds >= split.needed else None


def _separate_ranges(split: _Split) -> str | None:
    column = split.column
    low, high = (split.x, split.y) if split.x.min() < split.y.min() else (split.y, split.x)
    # Consecutive periods may share the moment at which one ends and the other starts.
    if low.max() > high.min() or not split.is_beyond_chance or column.clock == "duration":
        return None
    if low.max() == high.min() and max(np.mean(part == low.max()) for part in (low, high)) > 1 - _NEARLY_ALL:
        return None
    least, most = column.origin + float(low.min()), column.origin + float(high.max())
    words = set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name).lower()))
    is_whole = _is_whole(low) and _is_whole(high)
    is_epoch = any(
        _EPOCH_SECONDS[0] <= least / 1000**k and most / 1000**k <= _EPOCH_SECONDS[1] for k in range(4)
    )
    if column.kind == "date" or (is_epoch and words & _TIME_WORDS):
        return f"holds times that do not overlap: {split.ranges()}"
    if is_whole and _YEARS[0] <= least and most <= _YEARS[1] and _suggests_years(low, high, words):
        return f"looks like years that do not overlap: {split.ranges()}"
    if is_whole and (words & _IDENTIFIER_WORDS or _suggests_serials(low, high, split.needed)):
        return f"looks like an identifier, with ranges that do not overlap: {split.ranges()}"
    return None


def _suggests_years(low: Array, high: Array, words: set[str]) -> bool:
    return bool(words & {"year", "yr"}) or high.min() - low.max() == 1


def _suggests_serials(low: Array, high: Array, needed: float) -> bool:
    """Whole-number measurements can be all distinct too, but are neither sorted nor free of chance ties."""
    odds = 0.0
    for part in (low, high):
        ordered = np.unique(part)
        if len(ordered) < _NEARLY_ALL * len(part):
            return False
        span = float(ordered[-1]) - float(ordered[0]) + 1
        if (part[1:] > part[:-1]).all():
            odds += math.lgamma(len(part) + 1) * bool(span <= 100 * len(part) or ordered[0] >= 100 * span)
        # The ties expected of even a uniform measurement, less an allowance for those seen.
        odds += max(0.0, len(part) * (len(part) - 1) / (2 * span) - 4 * (len(part) - len(ordered)))
    return odds >= needed


def _level_counts(split: _Split) -> tuple[Array, Array]:
    levels = len(split.column.levels)
    x, y = (np.bincount(part.astype(np.intp), minlength=levels) for part in (split.x, split.y))
    return x, y


def _text_identifier(split: _Split) -> str | None:
    levels, cells = split.column.levels, len(split.x) + len(split.y)
    if len(levels) < _NEARLY_ALL * cells or min(len(split.x), len(split.y)) < 20:
        return None
    example = quote_level(levels[int(split.x[0])])
    return (
        f"looks like an identifier or free text: its {cells:,} cells hold {len(levels):,} different values, "
        f"such as {example}"
    )


def _separate_levels(split: _Split) -> str | None:
    """Identifiers that repeat, or dates kept as text."""
    levels, counts = split.column.levels, _level_counts(split)
    if len(levels) < _MANY_LEVELS or ((counts[0] > 0) & (counts[1] > 0)).any():
        return None
    cells = len(split.x) + len(split.y)
    if (cells - len(levels)) * math.log(cells / max(len(split.x), len(split.y))) < split.needed:
        return None
    x, y = (quote_level(levels[int(part.min())]) for part in (split.x, split.y))
    return (
        f"looks like an identifier or a date: none of its {len(levels):,} values is in both samples, "
        f"such as {x} in {split.names[0]} and {y} in {split.names[1]}"
    )


def _spelling(split: _Split) -> str | None:
    levels, counts = split.column.levels, _level_counts(split)
    # For each plain form, the commonest spelling that only the one sample uses, and only the other.
    spellings: dict[str, dict[int, int]] = defaultdict(dict)
    for side in (0, 1):
        own = np.flatnonzero((counts[side] > 0) & (counts[1 - side] == 0))
        for code in own[np.argsort(-counts[side][own], kind="stable")][:10_000].tolist():
            spellings[_DECORATION.sub("", levels[code].casefold())].setdefault(side, code)
    pairs = [(codes[0], codes[1]) for codes in spellings.values() if len(codes) == 2]
    # One stray spelling in each sample is noise; a habit of each sample is not.
    shares = np.array([len(split.x), len(split.y)]) / (len(split.x) + len(split.y))
    odds = [-(counts[0][a] * math.log(shares[0]) + counts[1][b] * math.log(shares[1])) for a, b in pairs]
    covered = sum(counts[0][a] + counts[1][b] for a, b in pairs) / (len(split.x) + len(split.y))
    if not pairs or (max(odds) < split.needed + math.log(len(levels)) and covered < 0.5):
        return None
    examples = "; ".join(
        f"{quote_level(levels[a])} in {split.names[0]} but {quote_level(levels[b])} in {split.names[1]}"
        for a, b in pairs[:2]
    )
    rest = f"; and {len(pairs) - 2:,} more" if len(pairs) > 2 else ""
    return f"spells the same categories differently: {examples}{rest}"
