"""The distribution of the pooled distances, and the bandwidth rules that read it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .._base.types import Floats

_TINY = 1e-307  # No bandwidth goes below this, so that none underflows.


class PooledDistances(Protocol):
    """Answers questions about the distances of all pairs i < j."""

    @property
    def rows(self) -> int: ...

    @property
    def positive_pairs(self) -> int: ...

    def at(self, rank: int) -> float:
        """Return the positive distance of this rank, counted from 0."""

    def rank_of(self, distance: float) -> int:
        """Return how many positive distances are smaller than this one."""


@dataclass(frozen=True)
class SortedDistances:
    """Holds the distances themselves, or a histogram of them."""

    rows: int
    positive: Floats  # These are in ascending order.
    cumulative: Floats | None = None  # This counts the pairs up to and including each. None means one each.

    @property
    def positive_pairs(self) -> int:
        if self.cumulative is None or not len(self.positive):
            return len(self.positive)
        return round(float(self.cumulative[-1]))

    def at(self, rank: int) -> float:
        index = rank if self.cumulative is None else int(np.searchsorted(self.cumulative, rank, side="right"))
        return float(self.positive[min(index, len(self.positive) - 1)])

    def rank_of(self, distance: float) -> int:
        index = int(np.searchsorted(self.positive, distance))
        return index if self.cumulative is None or index == 0 else round(self.cumulative[index - 1])


def _listed(distances: PooledDistances) -> tuple[int, int]:
    """Return the length of MMD-FUSE's list of pairs i <= j, and how many of its distances are zero."""
    listed = distances.rows * (distances.rows + 1) // 2
    return listed, listed - distances.positive_pairs


def median_distance(distances: PooledDistances) -> float:
    """Return the median over pairs i <= j. If that is 0, use the positive distances, or else return 1."""
    if not distances.positive_pairs:
        return 1.0
    listed, zeros = _listed(distances)
    if listed // 2 < zeros:
        listed, zeros = distances.positive_pairs, 0
    middle = ((listed - 1) // 2, listed // 2)
    return sum(distances.at(rank - zeros) for rank in middle if rank >= zeros) / 2


def median_grid(distances: PooledDistances, size: int) -> Floats:
    return np.full(size, max(median_distance(distances), _TINY))


def fuse_grid(distances: PooledDistances, size: int) -> Floats:
    """Return a linear grid from half the 5% quantile to twice the 95% one. Zeros count as the median."""
    median = median_distance(distances)
    listed, zeros = _listed(distances)
    below_median = distances.rank_of(median)

    def quantile(percent: int) -> float:
        rank = listed * percent // 100
        if below_median <= rank < below_median + zeros:
            return median
        return distances.at(rank if rank < below_median else rank - zeros)

    return np.linspace(max(quantile(5) / 2, _TINY), max(2 * quantile(95), _TINY), size)


def _grid_ends(distances: PooledDistances, low: int, high: int, factors: tuple[float, float]) -> list[float]:
    """Return two percentiles of the positive distances. Divide the first, and multiply the second."""
    pairs = distances.positive_pairs
    ends = [distances.at(min(pairs * percent // 100, pairs - 1)) if pairs else 1.0 for percent in (low, high)]
    return [max(ends[0] / factors[0], _TINY), max(ends[1] * factors[1], _TINY)]


def agg_grid(distances: PooledDistances, size: int) -> Floats:
    """Return a geometric grid from half the 5% quantile of the positive distances to twice the largest."""
    low, high = _grid_ends(distances, 5, 100, (2, 2))
    return np.geomspace(low, high, size)


def feature_grid(distances: PooledDistances, size: int) -> Floats:
    """Return a geometric grid from half the 1% quantile of the positive distances to their 90% quantile."""
    low, high = _grid_ends(distances, 1, 90, (2, 1))
    return np.geomspace(low, high, size)


def wide_grid(distances: PooledDistances, size: int) -> Floats:
    """Return a geometric grid from a third of the positive distances' 1% quantile to 1.5 times their 95%."""
    low, high = _grid_ends(distances, 1, 95, (3, 1.5))
    return np.geomspace(low, high, size) if size > 1 else np.sqrt([low]) * np.sqrt(high)
