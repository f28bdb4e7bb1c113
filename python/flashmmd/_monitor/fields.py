"""Sorts a column's cells into slots, which are ranges of numbers or levels. The history fixes them."""

import math
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._base.types import Array, Floats, Ints
from .._tables.table import Column, level_counts
from .._tables.text.spellings import FALSE_WORDS, TRUE_WORDS
from .._units.serial import spread
from .cells import Content, plain_level

_QUANTILES = 24  # This many slots hold equal shares of the history, and resolve its bulk.
_EVEN_EDGES = 32  # These are evenly spaced over twice its range, and show how far a column has moved.
_TAIL = 0.001  # That range leaves out this share at each end, as one wild cell would stretch it.
_SORTED_VALUES = 100_000  # This many values place the edges well enough.
_LIMIT_SHARE = 0.1  # An extreme that this share of the windows reach exactly is a limit, and no mere record.
_LIMIT_WINDOWS = 4  # Fewer windows than this may reach it by chance.
_FEW_VALUES = 16  # Numbers with no more values than this may be codes, so each value gets a slot.
_MOST_LEVELS = 192  # A category with more levels keeps none by name, which bounds the file's size.
_SPARE_SLOTS = 64  # The levels without a name are hashed to this many slots, or the more where none has one.
_MOST_MARKED = 4  # This many of a category's commonest slots stand for it in its relations.
_ANSWERS = dict.fromkeys((*TRUE_WORDS, "t", "y", "1"), "1") | dict.fromkeys(
    (*FALSE_WORDS, "f", "n", "0"), "0"
)


@dataclass(frozen=True)
class Field:
    """One watched column. These attributes' names are part of the stored format."""

    name: str
    source: str  # This is the table's column, which is not `name` for an element of a vector.
    content: Content
    edges: tuple[float, ...] = ()  # Numbers and times have a slot on each side of these.
    deviation: float = 0.0  # This is the unit of their spread, or 0 if each value has a slot.
    limits: tuple[float, ...] = ()  # With a deviation, a value may be new only outside these two edges.
    levels: tuple[str, ...] = ()
    hashed: int = 0  # This many slots follow those of the levels.
    marked: tuple[int, ...] = ()

    @classmethod
    def fit(cls, column: Column, windows: Sequence[Ints]) -> "Field":
        """Return the field for a column of the history. `windows` has each window's rows."""
        if column.kind != "category":
            edges, deviation = _edges(column.values)
            limits = _limits(column.values, windows, edges) if deviation else ()
            content: Content = "date" if column.clock == "zoned date" else column.clock or "number"
            return cls(
                column.name,
                column.source,
                content,
                tuple(np.union1d(edges, limits).tolist()),
                deviation,
                limits,
            )
        levels = _distinct_levels(column, windows)
        hashed = _SPARE_SLOTS + _MOST_LEVELS * (levels is None)
        field = cls(column.name, column.source, "category", levels=levels or (), hashed=hashed)
        counts = np.bincount(field.slots(column), minlength=field.size + 1)[:-1]
        marked = np.argsort(-counts, kind="stable")[: np.clip(np.count_nonzero(counts) - 1, 0, _MOST_MARKED)]
        return replace(field, marked=tuple(marked.tolist()))

    @property
    def is_category(self) -> bool:
        return self.content == "category"

    @property
    def size(self) -> int:
        """The number of slots."""
        return len(self.levels) + self.hashed if self.is_category else len(self.edges) + 1

    def slots(self, column: Column) -> Ints:
        """Return each cell's slot. A missing cell gets `size`."""
        is_missing = np.isnan(column.values)
        if not self.is_category:
            return np.where(is_missing, self.size, np.searchsorted(self.edges, column.values))
        codes = np.where(is_missing, -1, column.values).astype(np.intp)
        return np.array([*self.level_slots(column.levels), self.size])[codes]

    def level_slots(self, levels: Sequence[str]) -> list[int]:
        """Return the slot of each level, however it is spelled."""
        exact = {level: slot for slot, level in enumerate(self.levels)}
        loose = {plain_level(level): slot for level, slot in reversed(exact.items())}
        if loose.keys() <= _ANSWERS.keys():  # A file's "yes" is a data frame's True, and an array's 1.
            known = {_ANSWERS[form]: slot for form, slot in loose.items()}
            loose = {form: known[answer] for form, answer in _ANSWERS.items() if answer in known} | loose
        loose[""] = self.size

        def slot(level: str) -> int:
            if (form := plain_level(level)) in loose:
                return loose[form]
            return len(self.levels) + zlib.crc32(form.encode("utf-8", "surrogatepass")) % self.hashed

        return [exact[level] if level in exact else slot(level) for level in levels]


def _distinct_levels(column: Column, windows: Sequence[Ints]) -> tuple[str, ...] | None:
    """Return the levels, the commonest first, or None if they are too many.

    Spellings of one form are one level, unless several windows use them side by side, as "Aa" and "aa" are.
    """
    if len(column.levels) > 4 * _MOST_LEVELS:
        return None
    counts = np.array([level_counts(column.values[rows], len(column.levels))[:-1] for rows in windows])
    spellings = defaultdict(list)
    for code in np.argsort(-counts.sum(axis=0), kind="stable").tolist():
        spellings[plain_level(column.levels[code])].append(code)
    spellings.pop("", None)
    levels = []
    for codes in spellings.values():
        are_apart = np.count_nonzero(np.count_nonzero(counts[:, codes], axis=1) > 1) > 1
        levels += [column.levels[code] for code in (codes if are_apart else codes[:1])]
    return tuple(levels) if len(levels) <= _MOST_LEVELS else None


def _limits(values: Array, windows: Sequence[Ints], edges: Floats) -> tuple[float, ...]:
    """Return the edges beyond which a value is unlike any in the history.

    A record is no news, so these are the outermost edges. But an extreme that many windows reach and none
    passes is a limit, such as a humidity of 100% or a count of 0, and then its edge lies just beyond it.
    """
    limits, is_finite = [], np.isfinite(values)
    for sign, outermost in ((-1, edges[0]), (1, edges[-1])):
        outward = np.where(is_finite, sign * values, -np.inf)
        extremes = np.array([outward[rows].max() for rows in windows])
        extreme, limit = extremes.max(), sign * outermost
        reached = np.count_nonzero((extremes == extreme) & np.isfinite(extremes))
        if reached >= max(_LIMIT_WINDOWS, _LIMIT_SHARE * len(windows)):
            step = extreme - outward[outward < extreme].max(initial=-np.inf)
            # The margin lets a value through that was rounded to float32.
            limit = min(limit, extreme + max(step / 2, 2e-7 * abs(extreme)))
        limits.append(float(sign * limit))
    return tuple(limits)


def _edges(values: Array) -> tuple[Floats, float]:
    """Return the edges, and the unit of spread. No edge lies on a value, which rounding could move across."""
    finite = values[np.isfinite(values)]
    finite = finite if len(finite) else np.zeros(1)
    ordered = np.sort(np.append(finite[spread(len(finite), _SORTED_VALUES)], [finite.min(), finite.max()]))
    distinct = np.unique(ordered)
    if len(distinct) <= _FEW_VALUES and len(distinct := np.unique(finite)) <= _FEW_VALUES:
        gaps = np.diff(distinct)
        margin = np.maximum(gaps.min() / 4 if len(gaps) else 1e-12, 2e-7 * np.abs(distinct) * (not len(gaps)))
        return np.unique([distinct - margin, distinct + margin]), 0.0
    low, high = np.quantile(ordered, [_TAIL, 1 - _TAIL])
    low, high = (low, high) if low < high else (distinct[0], distinct[-1])
    span = high - low
    above = np.searchsorted(distinct, np.quantile(ordered, np.arange(1, _QUANTILES) / _QUANTILES), "right")
    above = np.minimum(above, len(distinct) - 1)
    # The irrational offset keeps these off the round numbers.
    even = low + span * ((np.arange(_EVEN_EDGES) + math.sqrt(0.2)) * 2 / _EVEN_EDGES - 0.5)
    outermost = [distinct[0] - span / 2, distinct[-1] + span / 2]
    edges = np.unique(np.concatenate([(distinct[above - 1] + distinct[above]) / 2, even, outermost]))
    return edges, float(np.abs(ordered.clip(low, high) - np.median(ordered)).mean() or span)
