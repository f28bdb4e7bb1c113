"""Histograms of the pooled distances over slots (csrc/core/slots.hpp): from a pilot, or from every pair."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .. import _cpu
from .._base.types import Bools, Floats, Ints
from .._kernels.bandwidths import SortedDistances
from .points import Points

_LANDMARKS = 32  # A pilot takes the distances from this many rows.
_BULK_SAMPLE = 4096  # This many distances show where the fine slots should go.
_FINE_RANGE = 40  # The fine slots span this ratio of distances, or six octaves with their margins.
_CELL_MASK = 0xFFFF  # A slot sums these low bits of its keys.
_CLAMPED_KEY = 3.39e38  # A key above this stands for any distance beyond float32.
IRREGULAR = 0.7310585786  # This factor keeps the distances of integer data off the edges of slots.


def _key_distances(keys: NDArray[np.uint32], slot_map: _cpu.SlotMap) -> Floats:
    return keys.view(np.float32).astype(np.float64) / slot_map.factor


def slot_starts(slot_map: _cpu.SlotMap, slots: Ints) -> Floats:
    return _key_distances(slot_map.first_keys(slots), slot_map)


@dataclass(frozen=True)
class Histogram:
    """Has an entry for each occupied slot, in ascending order. Distances are in the frame's units."""

    slot_map: _cpu.SlotMap
    slots: Ints
    pairs: Floats
    means: Floats
    # A slot's distances lie between these. Both are the mean where the slot holds one repeated distance.
    lowest: Floats
    highest: Floats

    @classmethod
    def from_counts(
        cls, slot_map: _cpu.SlotMap, pairs: NDArray[np.uint64], low_bits: NDArray[np.uint64]
    ) -> "Histogram":
        slots = np.flatnonzero(pairs != 0)
        pairs, low_bits = pairs[slots], low_bits[slots]
        first, last = slot_map.first_keys(slots), slot_map.first_keys(slots + 1) - np.uint32(1)
        mean_bits = low_bits / pairs
        lowest, highest = _key_distances(first, slot_map), _key_distances(last, slot_map)
        means = lowest + (highest - lowest) * (mean_bits - (first & _CELL_MASK)) / (last - first)
        # Many different keys rarely average to a whole key; one key, give or take rounding, does.
        repeated = np.abs(mean_bits - np.rint(mean_bits)) < 0.01
        lowest, highest = np.where(repeated, means, lowest), np.where(repeated, means, highest)
        highest[means * slot_map.factor > _CLAMPED_KEY] = np.inf
        return cls(slot_map, slots, pairs.astype(np.float64), means, lowest, highest)

    def distances(self, rows: int, unit: float) -> SortedDistances:
        """Return the distances in the data's units, scaled up to all the pairs of `rows` rows."""
        scale, (positive, reached) = rows * (rows - 1) / 2 / self.pairs.sum(), self._positive
        return SortedDistances(rows, positive * unit, reached * scale)

    @property
    def median(self) -> float:
        """Return the median of the positive distances, or 0 if there are none."""
        positive, reached = self._positive
        return float(positive[np.searchsorted(reached, reached[-1] / 2)]) if len(positive) else 0.0

    @property
    def tail_length(self) -> float:
        """Return the largest distance over the median."""
        return float(self.means[-1]) / self.median if self.median else 1.0

    @functools.cached_property
    def _positive(self) -> tuple[Floats, Floats]:
        """Return the positive distances, and the number of pairs up to each."""
        start = int(self.slots[0] == 0)
        return self.means[start:], np.cumsum(self.pairs[start:])


@dataclass(frozen=True)
class Pilot:
    """The distances from a few random rows to all the others. No outlying row escapes it."""

    histogram: Histogram
    cells: NDArray[np.uint16]  # These are positions in the histogram, as (landmarks, other rows).
    caution: float  # The signal that the cells show is multiplied by this.

    @classmethod
    def of(cls, points: Points, sample: Ints, distances_from: Callable[[Ints], Floats]) -> "Pilot":
        landmarks = sample[: min(_LANDMARKS, points.rows // 2)]
        distances = distances_from(landmarks)
        caution = 1.0
        if (differs := _differ_from_majority(distances)) is not None:
            landmarks, caution = _varied(landmarks, sample, differs)
            distances = distances_from(landmarks)
        slot_map = _slot_map(distances[:, sample[: _BULK_SAMPLE // _LANDMARKS]], points.frame.typical_gap)
        slots = np.delete(slot_map.slots(distances), landmarks, axis=1)
        del distances

        pairs = sum(np.bincount(part.ravel(), minlength=slot_map.size) for part in _bounded_parts(slots))
        occupied = np.flatnonzero(pairs != 0)
        positions = np.zeros(slot_map.size, np.uint16)
        positions[occupied] = np.arange(len(occupied))
        lowest = slot_starts(slot_map, occupied)
        highest = np.minimum(slot_starts(slot_map, occupied + 1), _CLAMPED_KEY / slot_map.factor)
        highest[occupied == 0] = 0
        counts, means = np.asarray(pairs, np.float64)[occupied], (lowest + highest) / 2
        cells = np.concatenate([positions.take(part) for part in _bounded_parts(slots)])
        return cls(Histogram(slot_map, occupied, counts, means, lowest, highest), cells, caution)


def _differ_from_majority(distances: Floats) -> Bools | None:
    """Return which rows differ from a landmark of which most rows are copies, or None if there is none."""
    differs: Bools = distances[np.count_nonzero(distances, axis=1).argmin()] > 0
    return differs if differs.mean() < 0.5 else None


def _varied(landmarks: Ints, sample: Ints, differs: Bools) -> tuple[Ints, float]:
    """Return landmarks with a row that differs in each half, as the signal comes from such rows.

    Also return the factor that makes up for their holding more than their share.
    """
    varied, spare = landmarks.copy(), sample[len(landmarks) :]
    halves, spare = np.split(varied, [len(varied) // 2]), spare[differs[spare]]
    for half in halves:
        if len(half) > 1 and len(spare) and not differs[half].any():
            half[-1], spare = spare[0], spare[1:]
    held = min(float(differs[half].mean()) for half in halves if len(half))
    return varied, min(1.0, float(differs.mean()) / held) if held else 1.0


def _bounded_parts(slots: NDArray[np.uint16]) -> list[NDArray[np.uint16]]:
    """Return the slots a few landmarks at a time, since indexing widens them to 64 bits."""
    step = max(1, (1 << 18) // slots.shape[1])
    return [slots[start : start + step] for start in range(0, len(slots), step)]


def _slot_map(distances: Floats, typical_gap: float) -> _cpu.SlotMap:
    """Return a map whose fine slots lie where most of these distances do."""
    positive = np.sort(distances[distances > 0]) if distances.any() else np.ones(1)
    trimmed = len(positive) // 500
    # Over a wide range, they go to the long distances: wide kernels have the least signal to spare.
    high = min(positive[-1 - trimmed], _FINE_RANGE * positive[len(positive) // 2])
    low = max(positive[trimmed], high / _FINE_RANGE)
    # With many columns the distances crowd together, and even their tails need fine slots.
    margin = min(np.sqrt(high / low), 1.25)
    return _cpu.SlotMap(IRREGULAR / typical_gap, low / margin, high * margin)
