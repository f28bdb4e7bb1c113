"""What the effect size reads from the kernel matrix, between independent units: rows, or whole clusters.

Below, A[g, h] is the mean kernel value between the rows of units g and h, and w[g] counts a unit's rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._base.types import Floats, Ints
from .._engine.points import PANEL_ROWS
from .._engine.row_sums import KernelRows, fixed_order

_PILOT_UNITS = 96
_BATCH_ROWS = 32  # their kernel values with a whole sample are held at once


@dataclass(frozen=True)
class Units:
    """One sample."""

    rows: KernelRows  # each unit's are consecutive
    sizes: Floats  # w
    starts: Ints  # of each unit, and the end of the last
    pilot: Ints  # a few units, ascending

    @classmethod
    def of(cls, pooled: KernelRows, positions: Ints, clusters: Ints | None) -> "Units":
        sizes = np.ones(len(positions), np.int64)
        if clusters is not None:
            sizes = np.unique(clusters[positions], return_counts=True)[1]
            positions = positions[np.argsort(clusters[positions], kind="stable")]
        pilot = np.sort(fixed_order(len(sizes))[:_PILOT_UNITS])
        return cls(pooled.take(positions), sizes.astype(np.float64), np.append(0, np.cumsum(sizes)), pilot)

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def are_rows(self) -> bool:
        return len(self) == len(self.rows)


@dataclass(frozen=True)
class Block:
    """A between two samples, or within one, where its diagonal counts as 0."""

    by_first: Floats  # (2, units): A @ w and A @ w²
    by_second: Floats  # likewise for the transpose
    squares: float  # w² @ A² @ w²
    pilot: Floats  # A between the pilot units


def block(first: Units, second: Units) -> Block:
    if not (first.are_rows and second.are_rows):
        return _cluster_block(first, second)
    a, b, is_within = first.rows, second.rows, first is second
    by_first, squares = a.sums(b, np.ones((1, len(b))), leave_out_own=is_within, with_squares=True)
    by_second = by_first if is_within else b.sums(a, np.ones((1, len(a))))[0]
    pilot = a.take(first.pilot).matrix(b.take(second.pilot))
    if is_within:
        np.fill_diagonal(pilot, 0)
    return Block(np.tile(by_first, (2, 1)), np.tile(by_second, (2, 1)), float(squares.sum()), pilot)


def _cluster_block(first: Units, second: Units) -> Block:
    is_within = first is second
    first_powers, second_powers = (np.stack([units.sizes, units.sizes**2]) for units in (first, second))
    by_first, by_second = np.zeros((2, len(first))), np.zeros((2, len(second)))
    squares, pilot = 0.0, np.zeros((len(first.pilot), len(second.pilot)))
    for start, stop in _batches(first):
        skipped = start if is_within else 0  # symmetry supplies the lower triangle
        means = _mean_kernel(first, start, stop, second, skipped)
        if is_within:
            means[:, : stop - start] = np.triu(means[:, : stop - start], 1)
        near, far = first_powers[:, start:stop], second_powers[:, skipped:]
        by_first[:, start:stop] += np.einsum("gh,ph->pg", means, far)
        by_second[:, skipped:] += np.einsum("gh,pg->ph", means, near)
        squares += float(np.einsum("g,g->", np.einsum("gh,gh,h->g", means, means, far[1]), near[1]))
        low, high = np.searchsorted(first.pilot, [start, stop])
        if low < high:
            later = second.pilot >= skipped
            pilot[low:high, later] = means[
                np.ix_(first.pilot[low:high] - start, second.pilot[later] - skipped)
            ]
    if is_within:
        return Block(by_first + by_second, by_first + by_second, 2 * squares, pilot + pilot.T)
    return Block(by_first, by_second, squares, pilot)


def _batches(units: Units) -> Iterator[tuple[int, int]]:
    """Runs of small clusters, or one large one."""
    start = 0
    while start < len(units):
        fitting = int(np.searchsorted(units.starts, units.starts[start] + _BATCH_ROWS, side="right")) - 1
        stop = max(start + 1, fitting)
        yield start, stop
        start = stop


def _mean_kernel(first: Units, start: int, stop: int, second: Units, skipped: int) -> Floats:
    """A[start:stop, skipped:]."""
    bounds = first.starts[start : stop + 1]
    aligned = int(second.starts[skipped]) // PANEL_ROWS * PANEL_ROWS
    near, far = first.rows.take(np.arange(bounds[0], bounds[-1])), second.rows.tail(aligned)
    if len(near) > _BATCH_ROWS:
        sums = far.sums(near, np.ones((1, len(near))))[0]
    else:
        sums = np.stack([part.sum(axis=0) for part in np.split(near.matrix(far), bounds[1:-1] - bounds[0])])
    means: Floats = np.add.reduceat(sums, second.starts[skipped:-1] - aligned, axis=1)
    means *= 1 / first.sizes[start:stop, None]
    means *= 1 / second.sizes[skipped:]
    return means
