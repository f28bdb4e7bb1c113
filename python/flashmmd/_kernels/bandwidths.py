"""The distribution of the pooled distances, and the bandwidth rules that read it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .._base.types import Floats

_TINY = 1e-307  # a bandwidth must not underflow


class PooledDistances(Protocol):
    """The distances of all pairs i < j."""

    @property
    def rows(self) -> int: ...

    @property
    def positive_pairs(self) -> int: ...

    def at(self, rank: int) -> float:
        """The positive distance of this rank, counted from 0."""

    def rank_of(self, distance: float) -> int:
        """How many positive distances are smaller."""


@dataclass(frozen=True)
class SortedDistances:
    """Exact, or from a histogram."""

    rows: int
    positive: Floats  # ascending
    cumulative: Floats | None = None  # pairs up to and including each; None means one pair each

    @property
    def positive_pairs(self) -> int:
        if self.cumulative is None or not len(self.positive):
            return len(self.positive)
        return round(float(self.cumulative[-1]))

    def at(self, rank: int) -> float:
        return float(self.positive[min(self._index(rank), len(self.positive) - 1)])

    def rank_of(self, distance: float) -> int:
        index = int(np.searchsorted(self.positive, distance))
        return index if self.cumulative is None or index == 0 else round(self.cumulative[index - 1])

    def _index(self, rank: int) -> int:
        return rank if self.cumulative is None else int(np.searchsorted(self.cumulative, rank, side="right"))


def _listed(distances: PooledDistances) -> tuple[int, int]:
    """The length of MMD-FUSE's list of pairs i <= j, and how many of them are zero."""
    listed = distances.rows * (distances.rows + 1) // 2
    return listed, listed - distances.positive_pairs


def median_distance(distances: PooledDistances) -> float:
    """The median over pairs i <= j; of the positive distances if that is 0; 1 if all rows are equal."""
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
    """Linear, from half the 5% quantile to twice the 95% one, with zeros replaced by the median."""
    median = median_distance(distances)
    listed, zeros = _listed(distances)
    below_median = distances.rank_of(median)

    def quantile(percent: int) -> float:
        rank = listed * percent // 100
        if below_median <= rank < below_median + zeros:
            return median
        return distances.at(rank if rank < below_median else rank - zeros)

    return np.linspace(max(quantile(5) / 2, _TINY), max(2 * quantile(95), _TINY), size)


def agg_grid(distances: PooledDistances, size: int) -> Floats:
    """Geometric, from half the 5% quantile of the positive distances to twice the largest."""
    pairs = distances.positive_pairs
    low, high = (distances.at(pairs // 20), distances.at(pairs - 1)) if pairs else (1.0, 1.0)
    return np.geomspace(max(low / 2, _TINY), max(2 * high, _TINY), size)


def wide_grid(distances: PooledDistances, size: int) -> Floats:
    """Geometric, from a third of the 1% quantile of the positive distances to 1.5 times the 95% one."""
    pairs = distances.positive_pairs
    low, high = (distances.at(pairs // 100), distances.at(pairs * 19 // 20)) if pairs else (1.0, 1.0)
    low, high = max(low / 3, _TINY), max(1.5 * high, _TINY)
    return np.geomspace(low, high, size) if size > 1 else np.sqrt([low]) * np.sqrt(high)
