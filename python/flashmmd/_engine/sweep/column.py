"""One column in sorted order, and the exact quantiles of its distances."""

import math
from dataclasses import dataclass

import numpy as np

from ..._base.types import Floats, Ints
from ..points import Points
from ..runtime import Runtime

_FEWEST_LISTED = 1024  # A search lists at least this many distances in each step.


@dataclass(frozen=True)
class SortedColumn:
    order: Ints  # This is the row at each position.
    values: Floats  # These are in the frame's units, by position.
    distinct: Floats
    starts: Ints  # This has the first position of each distinct value, and then the number of rows.
    unit: float

    @classmethod
    def of(cls, points: Points) -> "SortedColumn":
        """Sort the rows. Equal ones only ever count together, so their order changes nothing."""
        unsorted = points.panels.reshape(-1)[: points.rows]
        order = np.argsort(unsorted)
        values = unsorted[order]
        starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1], True])
        distinct = values if len(starts) > len(values) else values[starts[:-1]]
        return cls(order, values, distinct, starts, points.frame.unit)

    @property
    def rows(self) -> int:
        return len(self.values)

    @property
    def pairs(self) -> int:
        return self.rows * (self.rows - 1) // 2

    @property
    def equal_pairs(self) -> int:
        copies = np.diff(self.starts)
        return int((copies * (copies - 1)).sum()) // 2

    @property
    def interquartile_range(self) -> float:
        return float(self.values[-1 - self.rows // 4] - self.values[self.rows // 4])


class ColumnDistances:
    """Serves as PooledDistances by selection, in a few linear passes for each rank."""

    def __init__(self, column: SortedColumn, runtime: Runtime) -> None:
        self._values, self._unit, self._runner = column.values, column.unit, runtime.runner
        self._zeros, self.rows = column.equal_pairs, column.rows
        self.positive_pairs = column.pairs - self._zeros
        # This counts the positive distances up to each key, which narrows every later search.
        self._counts = {0.0: 0, float(self._values[-1] - self._values[0]): self.positive_pairs}

    def at(self, rank: int) -> float:
        rank, most = min(rank, self.positive_pairs - 1), max(_FEWEST_LISTED, self.rows // 4)
        while True:
            low = max(distance for distance, count in self._counts.items() if count <= rank)
            high = min(distance for distance, count in self._counts.items() if count > rank)
            if (just_below := math.nextafter(high, 0)) == low:
                return high * self._unit
            stride = -(-(self._counts[high] - self._counts[low]) // most)
            sample = self._runner.distances_between(self._values, low, high, stride, most)
            middle = (rank - self._counts[low]) // stride
            if stride == 1:
                return float(np.partition(sample, middle)[middle]) * self._unit
            # The rank all but surely lies between these two distances. If not, they narrow it anyway.
            margin = 3 * math.isqrt(most) // 2
            ranks = np.clip([middle - margin, middle + margin], 0, len(sample) - 1)
            lower, upper = np.partition(sample, ranks)[ranks].tolist()
            self._count(math.nextafter(lower, 0))
            self._count(upper if upper < high else just_below)

    def rank_of(self, distance: float) -> int:
        return self._count(math.nextafter(distance / self._unit, 0))

    def _count(self, distance: float) -> int:
        if distance not in self._counts:
            self._counts[distance] = self._runner.pairs_within(self._values, distance) - self._zeros
        return self._counts[distance]
