"""The count engine's bins: where to cut them, and how much error they leave.

A bin is a run of slots, and a kernel is replaced by its mean over the bin's pairs. The error that this leaves
in a statistic, over the statistic's null deviation, is at most the root of

    noise / signal = (variance of the kernel within bins) / (its variance, less row and column effects).

Everything here reads the pooled distances only, so it is label-blind.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ... import _cpu
from ..._base.types import Bools, Floats, Ints, KernelSpec
from ..._kernels.built_in import IDENTITY_SPEC
from ..histogram import Histogram, Pilot, slot_starts

MOST_BINS = 2048  # The counts take memory for each bin and labelling.
ALLOWED_ERROR = 0.009  # The promise is 1% of the null deviation.
_PLANNED_ERROR = 0.0065  # Plans aim lower, as the pilot is only a sample.
_HEAVY_TAIL = 30  # Data has a heavy tail if a distance is this many times the median one.
_HEAVY_TAIL_SLACK = 2.25  # The promise is three times looser there, and this keeps well within it.
_LONG_TAIL = 10  # From this ratio on, it matters that the pilot misses the pairs of two far rows.
_LONG_TAIL_CAUTION = 0.6  # Plans then aim lower still, as extra bins cost less than a second pass.
_NARROW_NULL_CAUTION = 1 / 6  # This takes about all the bins.
_PIECE_SLOTS = 8  # Costs are worked out for pieces of this many slots.
_WIDEST_SHARE = 1 / 64  # Where the pilot saw no pair, a bin still spans at most this share of a kernel.
_SLOTS_BELOW = 1024  # Bins reach 8 octaves below the distances seen.
_SLOTS_ABOVE = 256  # They reach 2 octaves above them.
# This widens a slot, so that a jump within rounding of a repeated distance shows as noise.
_ROUNDING_REACH = np.array([[1], [1 - 2e-5], [1 + 2e-5]])
_SMOOTHING = np.array([1, 2, 3, 2, 1]) / 9  # This evens out the pilot's chance counts over nearby pieces.


@dataclass(frozen=True)
class BinnedKernels:
    """Holds what BinnedSums in csrc/cpu/binned_kernels.hpp does."""

    table: Floats  # This has each kernel's mean in each bin.
    total: Floats
    squares: Floats
    noise: Floats
    signal: Floats  # This includes the square of the slack that heavy tails get.

    @property
    def resolved(self) -> Bools:
        """Return whether each kernel's error is within the promise."""
        rounding = self.squares * (4 * np.finfo(np.float64).eps) ** 2
        return np.isfinite(self.squares) & (self.noise <= ALLOWED_ERROR**2 * self.signal + rounding)


def _cut(edges: Ints, parts: Floats) -> Ints:
    """Return the first slot of each bin, given each piece's number of bins. Distance 0 has its own bin."""
    reached = np.concatenate([[0], np.cumsum(np.minimum(parts, _PIECE_SLOTS))])
    step = max(1.0, reached[-1] / (MOST_BINS - 4))
    cuts = np.interp(np.arange(step / 2, reached[-1], step), reached, edges)
    firsts = np.concatenate([[0, 1], np.maximum(np.rint(cuts).astype(np.int64), 1)])
    return np.asarray(firsts[np.append(True, firsts[1:] > firsts[:-1])])


def _within_reach(costs: Floats) -> Floats:
    """Return the costs of the kernels that some choice of bins could resolve."""
    fewest_bins = np.cbrt(costs).sum(axis=1) ** 1.5 / ALLOWED_ERROR
    slots_suffice = costs.sum(axis=1) < (_PIECE_SLOTS * ALLOWED_ERROR) ** 2
    return np.asarray(costs[(fewest_bins < MOST_BINS) & slots_suffice])


@dataclass(frozen=True)
class BinPlanner:
    """Plans bins for the kernels of one distance. A list of bins holds the first slot of each."""

    specs: Sequence[KernelSpec | Callable[[Floats], Floats]]  # A function takes distances in the frame.
    pilot: Pilot
    runner: _cpu.Runner

    def first_bins(self, has_narrow_null: bool = False) -> Ints:
        """Return as few bins as the pilot says should do, since the engine runs faster with fewer."""
        with np.errstate(all="ignore"):
            edges, costs, fewest = self._piece_costs(self.pilot.histogram)
            # Cutting a piece in p divides its noise by p², so the best p goes as the cube root of its cost.
            density = np.cbrt(costs.max(axis=0, initial=0))
            unit_noise = np.where(density > 0, costs / density**2, 0).sum(axis=1).max(initial=0)
            error = _PLANNED_ERROR * (_NARROW_NULL_CAUTION if has_narrow_null else 1)
            error *= _LONG_TAIL_CAUTION if self.pilot.histogram.tail_length > _LONG_TAIL else 1
            return _cut(edges, np.maximum(density * np.sqrt(unit_noise) / error, fewest))

    def finest_bins(self, histogram: Histogram) -> Ints:
        """Return the best MOST_BINS bins, once every distance has been seen."""
        if len(histogram.slots) < MOST_BINS:
            return np.union1d([0], histogram.slots)
        with np.errstate(all="ignore"):
            edges, costs, _ = self._piece_costs(histogram)
            density = np.cbrt(costs.max(axis=0, initial=0))
            return _cut(edges, np.nan_to_num(density * MOST_BINS / density.sum()))

    def bin_kernels(self, histogram: Histogram, bins: Ints | None) -> BinnedKernels:
        """Return the kernels on these bins. Without bins, only the totals, squares and signal are of use."""
        edges = [] if bins is None else [histogram.lowest, histogram.highest]
        slots = np.array([histogram.pairs, histogram.means, *edges])
        bins = np.zeros(1, np.int64) if bins is None else bins
        bin_of_slot = np.searchsorted(bins, histogram.slots, side="right") - 1
        pilot, size = self.pilot.histogram.means, len(self.specs)
        table, sums = np.empty((size, len(bins))), np.empty((size, 4))

        def binned(specs: list[KernelSpec], slots: Floats, pilot: Floats) -> tuple[Floats, Floats]:
            return self.runner.bin_kernels(specs, slots, bin_of_slot, len(bins), self.pilot.cells, pilot)

        if native := self._native:
            table[list(native)], sums[list(native)] = binned(self.native_specs, slots, pilot)
        for k, function in enumerate(self.specs):
            if callable(function):
                values = np.vstack([slots[0], function(slots[1:] * _ROUNDING_REACH[: len(slots) - 1])])
                at_pilot = np.nan_to_num(function(pilot), posinf=0, neginf=0)
                table[[k]], sums[[k]] = binned([IDENTITY_SPEC], values, at_pilot)
        total, squares, noise, signal = sums.T
        slack = _HEAVY_TAIL_SLACK if histogram.tail_length > _HEAVY_TAIL else 1
        return BinnedKernels(table, total, squares, noise, signal * self.pilot.caution * slack**2)

    @property
    def _native(self) -> dict[int, KernelSpec]:
        return {k: spec for k, spec in enumerate(self.specs) if not callable(spec)}

    @property
    def native_specs(self) -> list[KernelSpec]:
        """Return the specs of the kernels that are not Python functions."""
        return list(self._native.values())

    def evaluate(self, distances: Floats) -> Floats:
        values, native = np.empty((len(self.specs), len(distances))), self._native
        values[list(native)] = self.runner.evaluate(self.native_specs, distances)
        for k, function in enumerate(self.specs):
            if callable(function):
                values[k] = np.nan_to_num(function(distances), posinf=0, neginf=0)
        return values

    def _piece_costs(self, histogram: Histogram) -> tuple[Ints, Floats, Floats]:
        """Cut the slots into pieces, and return their edges, their costs and the fewest bins for each.

        A cost is noise over signal if the piece were one bin. Only the kernels within reach have costs.
        """
        nearest = int(histogram.slots[histogram.slots > 0].min(initial=histogram.slots[-1]))
        start = max(nearest - _SLOTS_BELOW, 0)
        stop = min(int(histogram.slots[-1]) + _SLOTS_ABOVE, histogram.slot_map.size)
        edges = np.arange(start - start % _PIECE_SLOTS, stop, _PIECE_SLOTS)
        pieces = np.clip((histogram.slots - edges[0]) // _PIECE_SLOTS, 0, len(edges) - 2)
        pairs = np.bincount(pieces, histogram.pairs * (histogram.slots > 0), len(edges) - 1)
        pairs = np.convolve(pairs, _SMOOTHING, mode="same")

        steps = np.abs(np.diff(self.evaluate(slot_starts(histogram.slot_map, edges))))
        signal = self.bin_kernels(histogram, None).signal
        shares = np.fmax.reduce(steps / steps.sum(axis=1, keepdims=True), axis=0, initial=0)
        return edges, _within_reach(pairs * steps**2 / (12 * signal[:, None])), shares / _WIDEST_SHARE
