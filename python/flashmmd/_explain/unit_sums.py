"""Sums the kernel between independent units, which are rows or whole clusters, for the effect size.

Below, A[g, h] is the mean kernel value between the rows of units g and h, and w[g] counts a unit's rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._base.types import Floats, Ints
from .._engine.points import PANEL_ROWS
from .._engine.row_sums import KernelRows, fixed_order
from .._engine.runtime import Runtime

_PILOT_UNITS = 96  # The matrix between this many units of each sample shows the largest eigenvalue.
_CHUNK_ROWS = 32  # The kernel values of this many rows with a whole sample are held at once.


@dataclass(frozen=True)
class Units:
    """Holds one sample, cut into units."""

    rows: KernelRows  # The rows of a unit are consecutive.
    sizes: Floats  # This is w.
    starts: Ints  # The last entry is the end of the last unit.
    pilot: Ints  # These are a few random units, in ascending order.

    @classmethod
    def of(cls, pooled: KernelRows, start: int, stop: int, clusters: Ints | None = None) -> "Units":
        """Cut this range of the pooled rows into units. `clusters` has a code for each pooled row."""
        positions = np.arange(start, stop)
        sizes = np.ones(len(positions), np.int64)
        if clusters is not None:
            sizes = np.unique(clusters[positions], return_counts=True)[1]
            positions = positions[np.argsort(clusters[positions], kind="stable")]
        pilot = np.sort(fixed_order(len(sizes))[:_PILOT_UNITS])
        return cls(pooled.take(positions), sizes.astype(np.float64), np.append(0, np.cumsum(sizes)), pilot)

    def __len__(self) -> int:
        return len(self.sizes)


@dataclass(frozen=True)
class UnitSums:
    """Sums of A between two samples or within one, where its diagonal counts as 0."""

    by_first: Floats  # The two rows are A @ w and A @ w².
    by_second: Floats  # These are the same for the transpose of A.
    squares: float  # This is w² @ A² @ w², with A squared entry by entry.
    pilot: Floats  # This is A between the pilot units.


def unit_sums(first: Units, second: Units, runtime: Runtime) -> UnitSums:
    if len(first) < len(first.rows) or len(second) < len(second.rows):
        return _cluster_sums(first, second, runtime)
    a, b, is_within = first.rows, second.rows, first is second
    by_first, squares = a.sums(b, np.ones((1, len(b))), leave_out_own=is_within, with_squares=True)
    by_second = by_first if is_within else b.sums(a, np.ones((1, len(a))))[0]
    pilot = a.take(first.pilot).matrix(b.take(second.pilot))
    if is_within:
        np.fill_diagonal(pilot, 0)
    return UnitSums(np.tile(by_first, (2, 1)), np.tile(by_second, (2, 1)), float(squares.sum()), pilot)


def _cluster_sums(first: Units, second: Units, runtime: Runtime) -> UnitSums:
    is_within = first is second
    first_powers, second_powers = (np.stack([units.sizes, units.sizes**2]) for units in (first, second))
    by_first, by_second = np.zeros((2, len(first))), np.zeros((2, len(second)))
    squares, pilot = 0.0, np.zeros((len(first.pilot), len(second.pilot)))
    for start, stop in runtime.progress.track(_chunks(first)):
        skipped = start if is_within else 0  # Symmetry supplies the lower triangle.
        means = _mean_kernel(first, start, stop, second, skipped)
        if is_within:
            means[:, : stop - start] = np.triu(means[:, : stop - start], 1)
        near, far = first_powers[:, start:stop], second_powers[:, skipped:]
        by_first[:, start:stop] += np.einsum("gh,ph->pg", means, far)
        by_second[:, skipped:] += np.einsum("gh,pg->ph", means, near)
        squares += float(np.einsum("g,g->", np.einsum("gh,gh,h->g", means, means, far[1]), near[1]))
        low, high = np.searchsorted(first.pilot, [start, stop])
        if low < high:
            here, later = first.pilot[low:high] - start, second.pilot >= skipped
            pilot[low:high, later] = means[np.ix_(here, second.pilot[later] - skipped)]
    if is_within:
        return UnitSums(by_first + by_second, by_first + by_second, 2 * squares, pilot + pilot.T)
    return UnitSums(by_first, by_second, squares, pilot)


def _chunks(units: Units) -> Iterator[tuple[int, int]]:
    """Yield ranges of units that hold several small clusters, or one large one."""
    start = 0
    while start < len(units):
        fitting = int(np.searchsorted(units.starts, units.starts[start] + _CHUNK_ROWS, side="right")) - 1
        stop = max(start + 1, fitting)
        yield start, stop
        start = stop


def _mean_kernel(first: Units, start: int, stop: int, second: Units, skipped: int) -> Floats:
    """Return A[start:stop, skipped:]."""
    bounds = first.starts[start : stop + 1]
    aligned = int(second.starts[skipped]) // PANEL_ROWS * PANEL_ROWS
    near, far = first.rows.take(np.arange(bounds[0], bounds[-1])), second.rows.tail(aligned)
    if len(near) > _CHUNK_ROWS:
        sums = far.sums(near, np.ones((1, len(near))))[0]
    else:
        sums = np.stack([part.sum(axis=0) for part in np.split(near.matrix(far), bounds[1:-1] - bounds[0])])
    means: Floats = np.add.reduceat(sums, second.starts[skipped:-1] - aligned, axis=1)
    means *= 1 / first.sizes[start:stop, None]
    means *= 1 / second.sizes[skipped:]
    return means
