"""Turns typed columns into a matrix of numbers.

Every choice here depends only on the unordered pooled rows, since a row's position gives its sample away.
"""

import itertools
import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.mapped import release
from .._base.scratch import scratch_array
from .._base.types import Array, Bools, Floats
from .table import Column, Table

_MOST_ONE_HOT = 16  # An indicator for each of more levels would make the matrix too wide.
_COMMONEST = 8  # In a category with more levels, this many keep their indicators.
_SIGNS = 15  # Each other level gets a code of this many hashed signs, which seldom collide.
_FARTHEST = 1e100  # Standardised values are clipped here, so that their squares stay finite.
_CHUNK_FEATURES = 16  # Writing this many features at once fills whole cache lines of the matrix.
_CHUNK_ROWS = 8192  # Encoding this many rows at once keeps temporaries small, and writes the matrix in order.


def _deviation(ascending: Array) -> Any:
    """Return the standard deviation with far outliers pulled in, since one would flatten the rest."""
    cut = max(len(ascending) // 100, int(len(ascending) >= 10))
    low, high = ascending[cut], ascending[-1 - cut]
    if low < high:
        ascending = np.clip(ascending, low - (high - low), high + (high - low))
    reach = max(-ascending[0], ascending[-1])
    return reach * np.std(ascending / reach) or reach  # The values' own squares may overflow.


@dataclass(frozen=True)
class _Value:
    """Encodes a number, date or boolean: its value unless that is constant, then whether it is missing."""

    description: str
    is_measurement: tuple[bool, ...]
    varies: bool
    has_gaps: bool
    median: Any = 0.0
    deviation: Any = 1.0

    @classmethod
    def fit(cls, column: Column) -> "_Value":
        ordered = np.sort(column.values)  # Even the rounding then ignores the rows' order.
        present = ordered[: np.searchsorted(ordered, np.nan)]
        varies = bool(len(present) and present[0] != present[-1])
        has_gaps = 0 < len(present) < len(ordered)
        indicator = (False,) * has_gaps
        if not varies:
            text = "constant where present; an indicator of missing cells" if has_gaps else "constant"
            return cls(text, indicator, varies, has_gaps)
        if column.kind == "boolean":
            text = "0 or 1" + ", with an indicator of missing cells" * has_gaps
            return cls(text, (False, *indicator), varies, has_gaps)
        median = (float(present[(len(present) - 1) // 2]) + float(present[len(present) // 2])) / 2
        text = "number" if column.clock is None else f"{column.clock.removeprefix('zoned ')}, in seconds"
        text += "; missing cells at the median, with an indicator" * has_gaps
        return cls(text, (True, *indicator), varies, has_gaps, median, _deviation(present - median))

    def features(self, values: Array, standardise: bool) -> Iterator[Array]:
        missing = np.isnan(values)
        if self.varies:
            filled = np.where(missing, self.median, values)
            if standardise:
                with np.errstate(over="ignore"):
                    filled = np.clip((filled - self.median) / self.deviation, -_FARTHEST, _FARTHEST)
            yield filled
        if self.has_gaps:
            yield missing


@dataclass(frozen=True)
class _Category:
    """Encodes a category. Its arrays have entries for the levels, then for missing and for unseen ones."""

    description: str
    levels: int
    indicated: tuple[int, ...]
    signs: Array | None = None  # Each has a bit for each sign, or is negative if the level has no code.
    log_frequencies: Floats | None = None

    @classmethod
    def fit(cls, column: Column) -> "_Category":
        levels = len(column.levels)
        counts = np.bincount(_entries(column.values, levels), minlength=levels + 2)
        used = np.flatnonzero(counts)
        text = f"{len(used):,} levels{' (missing is one)' if counts[levels] else ''}"
        if len(used) == 1:
            return cls("constant", levels, ())
        if len(used) == 2:
            return cls(f"{text}, as 0 or 1", levels, (int(used[1]),))
        if len(used) <= _MOST_ONE_HOT:
            return cls(f"{text}, one-hot", levels, tuple(used.tolist()))
        commonest = np.argsort(-counts, kind="stable")[:_COMMONEST]  # Ties go by the levels' text.
        signs = np.append(_hashes((*column.levels, "\0missing")), -1)
        signs[commonest] = signs[counts == 0] = -1
        text += f": the {_COMMONEST} commonest one-hot, the rest as {_SIGNS} hashed signs"
        log_frequencies = None
        if counts[used].min() < counts.max():
            log_frequencies = np.log(np.maximum(counts, 1)) / math.log(counts.max())
            text += ", and log frequency"
        return cls(text, levels, tuple(commonest.tolist()), signs, log_frequencies)

    @property
    def is_measurement(self) -> tuple[bool, ...]:
        codes = _SIGNS * (self.signs is not None) + (self.log_frequencies is not None)
        return (False,) * (len(self.indicated) + codes)

    def features(self, values: Array, standardise: bool) -> Iterator[Array]:
        entries = _entries(values, self.levels)
        if len(self.indicated) == 1:  # An unseen level is like neither of the two.
            yield np.where(entries > self.levels, 0.5, entries == self.indicated[0])
            return
        yield from (entries == level for level in self.indicated)
        if self.signs is not None:
            signs = self.signs[entries]
            size = (signs >= 0) / math.sqrt(_SIGNS)  # A code has length 1, like an indicator.
            yield from (size * (2 * (signs >> bit & 1) - 1) for bit in range(_SIGNS))
        if self.log_frequencies is not None:
            yield self.log_frequencies[entries]


def _entries(values: Array, levels: int) -> Array:
    return np.where(np.isnan(values), levels, np.where(values >= levels, levels + 1, values)).astype(np.intp)


def _hashes(texts: Sequence[str]) -> Array:
    """Return a bit for each sign of each text. They are the same in every process."""
    state = np.array([zlib.crc32(text.encode("utf-8", "surrogatepass")) for text in texts], np.uint64)
    # A checksum is linear, so similar texts need splitmix64's mixing to look unrelated.
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return (state >> np.uint64(64 - _SIGNS)).astype(np.int16)


@dataclass(frozen=True, eq=False)
class Encoding:
    encoders: tuple[_Value | _Category, ...]
    is_measurement: Bools  # This marks the features that hold a number's or a date's value.
    descriptions: tuple[str, ...]  # There is one for each column.

    @classmethod
    def fit(cls, table: Table) -> "Encoding":
        encoders = tuple(_Category.fit(c) if c.kind == "category" else _Value.fit(c) for c in table.columns)
        is_measurement = [flag for encoder in encoders for flag in encoder.is_measurement] or [False]
        return cls(encoders, np.array(is_measurement), tuple(encoder.description for encoder in encoders))

    def matrix(self, values: Sequence[Array]) -> Floats:
        """Return (rows, features), from one array for each column of the table."""
        return self._encode(values, standardise=False)

    def standardised(self, values: Sequence[Array]) -> Floats:
        """Return `matrix` with measurements centred on their median and divided by their deviation."""
        return self._encode(values, standardise=True)

    def _encode(self, values: Sequence[Array], standardise: bool) -> Floats:
        matrix = scratch_array((len(values[0]), len(self.is_measurement)), np.float64)
        for first in range(0, len(matrix), _CHUNK_ROWS):
            chunk, start = slice(first, first + _CHUNK_ROWS), 0
            features = itertools.chain.from_iterable(
                encoder.features(cells[chunk], standardise)
                for encoder, cells in zip(self.encoders, values, strict=True)
            )
            while some := list(itertools.islice(features, _CHUNK_FEATURES)):
                matrix[chunk, start : start + len(some)] = np.stack(some).T
                start += len(some)
            matrix[chunk, start:] = 0  # A table that is constant still has one feature.
            release(matrix[chunk])
        return matrix
