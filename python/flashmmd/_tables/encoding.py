"""From typed columns to a matrix of numbers.

Every choice here depends only on the unordered pooled rows, since a row's position gives its sample away.
"""

import itertools
import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .._base.mapped import release
from .._base.scratch import scratch_array
from .._base.types import Array, Bools, Floats
from .table import Column, Table

MOST_ONE_HOT = 16
COMMONEST = 8  # levels that keep an indicator when there are more than MOST_ONE_HOT
SIGNS = 15  # in the code of each other level
_FARTHEST = 1e100  # standard deviations
_BLOCK = 16  # features written at once, to fill whole cache lines of the matrix
_RUN_ROWS = 8192  # encoded at once, so that temporaries stay small and the matrix is written in order


def _widened(values: Array) -> Array:
    """As floats that hold every digit."""
    needs_more = values.dtype.itemsize >= 8 and values.dtype != np.float64
    return values.astype(np.longdouble if needs_more else np.float64, copy=False)


def _deviation(ascending: Array) -> Any:
    """The standard deviation, with far outliers pulled in: one of them would otherwise flatten the rest."""
    cut = max(len(ascending) // 100, int(len(ascending) >= 10))
    low, high = ascending[cut], ascending[-1 - cut]
    if low < high:
        ascending = np.clip(ascending, low - (high - low), high + (high - low))
    reach = max(-ascending[0], ascending[-1])
    return reach * np.std(ascending / reach) or reach  # squares of the values themselves may overflow


@dataclass(frozen=True)
class _Value:
    """A number, date or boolean: its value unless that is constant, then whether it is missing."""

    description: str
    is_measurement: tuple[bool, ...]
    varies: bool
    has_gaps: bool
    median: Any = 0.0
    deviation: Any = 1.0

    @classmethod
    def fit(cls, column: Column) -> "_Value":
        ordered = _widened(np.sort(column.values))  # so that even rounding ignores the rows' order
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
        median = (present[(len(present) - 1) // 2] + present[len(present) // 2]) / 2
        text = "number" if column.clock is None else f"{column.clock.removeprefix('zoned ')}, in seconds"
        text += "; missing cells at the median, with an indicator" * has_gaps
        return cls(text, (True, *indicator), varies, has_gaps, median, _deviation(present - median))

    def features(self, values: Array, standardise: bool) -> Iterator[Array]:
        values = _widened(values)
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
    """Its arrays have an entry for each level, then one for missing cells, then one for unseen levels."""

    description: str
    levels: int
    indicated: tuple[int, ...]
    signs: Array | None = None  # a bit for each sign; negative for a level without a code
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
        if len(used) <= MOST_ONE_HOT:
            return cls(f"{text}, one-hot", levels, tuple(used.tolist()))
        commonest = np.argsort(-counts, kind="stable")[:COMMONEST]  # ties go by the levels' sorted text
        signs = np.append(_hashes((*column.levels, "\0missing")), -1)
        signs[commonest] = signs[counts == 0] = -1
        text += f": the {COMMONEST} commonest one-hot, the rest as {SIGNS} hashed signs"
        log_frequencies = None
        if counts[used].min() < counts.max():
            log_frequencies = np.log(np.maximum(counts, 1)) / math.log(counts.max())
            text += ", and log frequency"
        return cls(text, levels, tuple(commonest.tolist()), signs, log_frequencies)

    @property
    def is_measurement(self) -> tuple[bool, ...]:
        codes = SIGNS * (self.signs is not None) + (self.log_frequencies is not None)
        return (False,) * (len(self.indicated) + codes)

    def features(self, values: Array, standardise: bool) -> Iterator[Array]:
        entries = _entries(values, self.levels)
        if len(self.indicated) == 1:  # an unseen level is like neither of the two
            yield np.where(entries > self.levels, 0.5, entries == self.indicated[0])
            return
        yield from (entries == level for level in self.indicated)
        if self.signs is not None:
            signs = self.signs[entries]
            size = (signs >= 0) / math.sqrt(SIGNS)  # a code has length 1, like an indicator
            yield from (size * (2 * (signs >> bit & 1) - 1) for bit in range(SIGNS))
        if self.log_frequencies is not None:
            yield self.log_frequencies[entries]


def _entries(values: Array, levels: int) -> Array:
    return np.where(np.isnan(values), levels, np.where(values >= levels, levels + 1, values)).astype(np.intp)


def _hashes(texts: Sequence[str]) -> Array:
    """SIGNS bits for each text, the same in every process."""
    state = np.array([zlib.crc32(text.encode("utf-8", "surrogatepass")) for text in texts], np.uint64)
    # A checksum is linear, so similar texts need splitmix64's mixing to look unrelated.
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return (state >> np.uint64(64 - SIGNS)).astype(np.int16)


_Encoder: TypeAlias = _Value | _Category


@dataclass(frozen=True, eq=False)
class Encoding:
    encoders: tuple[_Encoder, ...]
    is_measurement: Bools  # by feature: True for a number's or date's value, False for indicators and codes
    descriptions: tuple[str, ...]  # by column

    @classmethod
    def fit(cls, table: Table) -> "Encoding":
        encoders = tuple(_Category.fit(c) if c.kind == "category" else _Value.fit(c) for c in table.columns)
        is_measurement = [flag for encoder in encoders for flag in encoder.is_measurement] or [False]
        return cls(encoders, np.array(is_measurement), tuple(encoder.description for encoder in encoders))

    def matrix(self, values: Sequence[Array]) -> Floats:
        """(rows, features), from one array for each column of the table."""
        return self._encode(values, standardise=False)

    def standardised(self, values: Sequence[Array]) -> Floats:
        """As `matrix`, with measurements centred on their median and divided by their deviation."""
        return self._encode(values, standardise=True)

    def _encode(self, values: Sequence[Array], standardise: bool) -> Floats:
        matrix = scratch_array((len(values[0]), len(self.is_measurement)), np.float64)
        for first in range(0, len(matrix), _RUN_ROWS):
            run, start = slice(first, first + _RUN_ROWS), 0
            features = itertools.chain.from_iterable(
                encoder.features(cells[run], standardise)
                for encoder, cells in zip(self.encoders, values, strict=True)
            )
            while block := list(itertools.islice(features, _BLOCK)):
                matrix[run, start : start + len(block)] = np.stack(block).T
                start += len(block)
            matrix[run, start:] = 0  # the one feature of a table that is constant
            release(matrix[run])
        return matrix
