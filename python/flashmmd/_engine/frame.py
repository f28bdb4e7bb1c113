"""The origin, unit and precision in which the engines see the rows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .._base.arrays import column_extremes, row_chunks
from .._base.sparse import SparseRows
from .._base.types import Array, Floats, Ints
from .._kernels.built_in import Kernel, Linear

SAMPLE_ROWS = 256  # This many random rows show the median and the typical gap.
_FLOAT32_REACH = 2.0**12  # A row this many short distances from the origin keeps 12 of its 24 bits for them.
_FEWEST_GAPS = 16  # Fewer gaps do not show what a short distance is.
_SHORT_GAP = 1  # The gap of this rank is short: it is all but certainly below the grids' 5% quantile.
_FLOAT64_REACH = 1e150  # A row stays within this many units, so that its square is finite.
_SMALLEST_UNIT = 1e-300  # One over this is still finite.


def subtract(a: Array, b: Array) -> Floats:
    """Return a - b in float64, rounded once, and with no wrap-around for integers."""
    if a.dtype.kind in "iu" and a.dtype.itemsize == 8:
        gap = (np.maximum(a, b) - np.minimum(a, b)).view(np.uint64).astype(np.float64)
        return np.where(a < b, -gap, gap)
    return np.asarray(np.subtract(a, b, dtype=np.promote_types(a.dtype, np.float64)), dtype=np.float64)


def subtract_from_sparse(rows: SparseRows, origin: Array) -> SparseRows:
    """Return rows - origin in float64. A median is 0 in all but the columns that are half full anyway."""
    moved = np.flatnonzero(origin)
    cells = rows.take(moved, axis=1) if len(moved) else np.empty((len(rows), 0), rows.dtype)
    return rows.with_columns(moved, subtract(cells, origin[moved]))


@dataclass(frozen=True)
class Extent:
    """A label-blind summary of the rows. The arrays have one entry per column, in the rows' type."""

    lowest: Array
    highest: Array
    median: Array  # This comes from a random sample.
    gaps: Floats  # These are the largest coordinate differences between consecutive rows of that sample.

    @classmethod
    def of(cls, rows: Array, sample: Ints) -> "Extent":
        if isinstance(rows, SparseRows):
            return cls._of_sparse(rows, SparseRows(rows.matrix[sample]))
        drawn = rows[sample]
        gaps = [
            np.abs(subtract(drawn[1:][chunk], drawn[:-1][chunk])).max(axis=1)
            for chunk in row_chunks(len(drawn) - 1, rows.shape[1])
        ]
        median = np.partition(drawn, len(drawn) // 2, axis=0)[len(drawn) // 2]
        lowest, highest = column_extremes(rows)
        return cls(lowest, highest, median, np.concatenate(gaps))

    @classmethod
    def _of_sparse(cls, rows: SparseRows, drawn: SparseRows) -> "Extent":
        median, middle = np.zeros(rows.shape[1], rows.dtype), len(drawn) // 2
        filled = np.flatnonzero(drawn.column_counts >= middle)
        median[filled] = np.partition(drawn.take(filled, axis=1), middle, axis=0)[middle]
        centred = subtract_from_sparse(drawn, median).matrix
        gaps = abs(centred[1:] - centred[:-1]).max(axis=1).toarray().ravel()
        lowest, highest = rows.extremes()
        return cls(lowest, highest, median, gaps)

    @property
    def reach(self) -> Floats:
        return np.maximum(subtract(self.highest, self.median), subtract(self.median, self.lowest))


@dataclass(frozen=True)
class Frame:
    """A row becomes (row - origin) / unit."""

    origin: Array
    unit: float
    is_float32: bool
    typical_gap: float  # This is the typical gap between rows, in units.


def identity_frame(extent: Extent) -> Frame:
    return Frame(np.zeros_like(extent.median), 1.0, False, 1.0)


def distance_frame(extent: Extent, allow_float32: bool, smallest_bandwidth: float) -> Frame:
    """Return a frame that keeps the distances' digits, in float32 if that is allowed and suffices."""
    reach = extent.reach
    farthest = float(reach.max())
    gaps = np.sort(extent.gaps[extent.gaps > 0])
    typical = max((float(gaps[len(gaps) // 2]) if len(gaps) else farthest) or 1.0, _SMALLEST_UNIT)
    unit = math.ldexp(1.0, math.frexp(max(typical, farthest / _FLOAT64_REACH))[1])
    may_narrow = allow_float32 and len(gaps) >= _FEWEST_GAPS
    is_float32 = may_narrow and farthest / _FLOAT32_REACH <= min(gaps[_SHORT_GAP], smallest_bandwidth)
    # In float64 a shift pays only for a column far from 0, and there it is exact.
    shifted = is_float32 | (np.abs(extent.median.astype(np.float64)) > 2 * reach)
    origin = np.where(shifted, extent.median, np.zeros_like(extent.median))
    if is_float32 and extent.median.dtype.kind == "f" and extent.median.itemsize > 4:
        # Narrowing rounds anyway. This unit makes it round alike at every scale of the data.
        return Frame(origin, typical, True, 1.0)
    # A power of two, and an origin from the data, change no digits.
    return Frame(origin, unit, bool(is_float32), max(typical / unit, 1 / _FLOAT64_REACH))


def product_frame(extent: Extent, kernels: Iterable[Kernel]) -> Frame:
    """Return a frame for inner products. Linear's is centred, as a shift keeps its MMD² and saves digits."""
    is_linear = all(isinstance(kernel, Linear) for kernel in kernels)
    return Frame(extent.median, 1.0, False, 1.0) if is_linear else identity_frame(extent)


def float32_product_frame(extent: Extent) -> Frame | None:
    """Return a frame for inner products in float32, or None if an offset or an outlier would cost digits."""
    typical = float(np.median(extent.gaps))
    if np.abs(extent.median).max() > 2 * typical or not extent.reach.max() < _FLOAT32_REACH * typical:
        return None
    return Frame(np.zeros_like(extent.median), math.ldexp(1.0, math.frexp(typical)[1]), True, 1.0)
