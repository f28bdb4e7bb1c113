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

MOST_BINS = 2048
_PLANNED_ERROR = 0.0065
ALLOWED_ERROR = 0.009
# The promise is three times looser on heavy tails: data with a distance this many times the median one.
_HEAVY_TAIL, _HEAVY_TAIL_SLACK = 30, 2.25
# The pilot misses the pairs of two far rows, and extra bins cost less than a second pass.
_LONG_TAIL, _LONG_TAIL_CAUTION = 10, 0.6
_NARROW_NULL_CAUTION = 1 / 6  # takes about all the bins
_PIECE_SLOTS = 8
# Where the pilot saw no pair, a bin still spans no more than this share of a kernel's range.
_WIDEST_SHARE = 1 / 64
_SLOTS_BELOW, _SLOTS_ABOVE = 1024, 256  # 8 and 2 octaves beyond the distances seen
# Widens a slot, so that a jump within rounding of a repeated distance shows as noise.
_ROUNDING_REACH = np.array([[1], [1 - 2e-5], [1 + 2e-5]])
_SMOOTHING = np.array([1, 2, 3, 2, 1]) / 9


@dataclass(frozen=True)
class BinnedKernels:
    """See BinnedSums in csrc/cpu/binned_kernels.hpp."""

    table: Floats  # (kernels, bins)
    total: Floats
    squares: Floats
    noise: Floats
    signal: Floats  # times the square of the slack that heavy tails get

    @property
    def resolved(self) -> Bools:
        """Whether each kernel's error is within the promise."""
        rounding = self.squares * (4 * np.finfo(np.float64).eps) ** 2
        return np.isfinite(self.squares) & (self.noise <= ALLOWED_ERROR**2 * self.signal + rounding)


def _cut(edges: Ints, parts: Floats) -> Ints:
    """The first slot of each bin, given each piece's number of bins. Distance 0 has a bin of its own."""
    reached = np.concatenate([[0], np.cumsum(np.minimum(parts, _PIECE_SLOTS))])
    step = max(1.0, reached[-1] / (MOST_BINS - 4))
    cuts = np.interp(np.arange(step / 2, reached[-1], step), reached, edges)
    firsts = np.concatenate([[0, 1], np.maximum(np.rint(cuts).astype(np.int64), 1)])
    return np.asarray(firsts[np.append(True, firsts[1:] > firsts[:-1])])


def _within_reach(costs: Floats) -> Floats:
    """The costs of the kernels that some choice of bins could resolve."""
    fewest_bins = np.cbrt(costs).sum(axis=1) ** 1.5 / ALLOWED_ERROR
    return np.asarray(
        costs[(fewest_bins < MOST_BINS) & (costs.sum(axis=1) < (_PIECE_SLOTS * ALLOWED_ERROR) ** 2)]
    )


@dataclass(frozen=True)
class BinPlanner:
    """For the kernels of one distance. Bins are given by the first slot of each."""

    specs: Sequence[KernelSpec | Callable[[Floats], Floats]]  # a function takes distances in the frame
    pilot: Pilot
    runner: _cpu.Runner

    def first_bins(self, has_narrow_null: bool = False) -> Ints:
        """From the pilot: as few bins as should do, since the engine runs faster with fewer."""
        with np.errstate(all="ignore"):
            edges, costs, fewest = self._piece_costs(self.pilot.histogram)
            # Cutting a piece in p divides its noise by p², so the best p goes as the cube root of its cost.
            density = np.cbrt(costs.max(axis=0, initial=0))
            unit_noise = np.where(density > 0, costs / density**2, 0).sum(axis=1).max(initial=0)
            error = _PLANNED_ERROR * (_NARROW_NULL_CAUTION if has_narrow_null else 1)
            error *= _LONG_TAIL_CAUTION if self.pilot.histogram.tail_length > _LONG_TAIL else 1
            return _cut(edges, np.maximum(density * np.sqrt(unit_noise) / error, fewest))

    def finest_bins(self, histogram: Histogram) -> Ints:
        """The best that MOST_BINS bins can do, once every distance has been seen."""
        if len(histogram.slots) < MOST_BINS:
            return np.union1d([0], histogram.slots)
        with np.errstate(all="ignore"):
            edges, costs, _ = self._piece_costs(histogram)
            density = np.cbrt(costs.max(axis=0, initial=0))
            return _cut(edges, np.nan_to_num(density * MOST_BINS / density.sum()))

    def bin_kernels(self, histogram: Histogram, bins: Ints | None) -> BinnedKernels:
        """Without bins, only the totals, the squares and the signal are of use."""
        edges = [] if bins is None else [histogram.lowest, histogram.highest]
        slots = np.array([histogram.pairs, histogram.means, *edges])
        bins = np.zeros(1, np.int64) if bins is None else bins
        bin_of_slot = np.searchsorted(bins, histogram.slots, side="right") - 1
        pilot, table, sums = (
            self.pilot.histogram.means,
            np.empty((len(self.specs), len(bins))),
            np.empty((len(self.specs), 4)),
        )

        def binned(specs: list[KernelSpec], slots: Floats, pilot: Floats) -> tuple[Floats, Floats]:
            return self.runner.bin_kernels(specs, slots, bin_of_slot, len(bins), self.pilot.cells, pilot)

        if native := self._native:
            table[list(native)], sums[list(native)] = binned(self.native_specs, slots, pilot)
        for k, function in enumerate(self.specs):
            if callable(function):
                values = np.vstack([slots[0], function(slots[1:] * _ROUNDING_REACH[: len(slots) - 1])])
                table[[k]], sums[[k]] = binned(
                    [IDENTITY_SPEC], values, np.nan_to_num(function(pilot), posinf=0, neginf=0)
                )
        total, squares, noise, signal = sums.T
        slack = _HEAVY_TAIL_SLACK if histogram.tail_length > _HEAVY_TAIL else 1
        return BinnedKernels(table, total, squares, noise, signal * self.pilot.caution * slack**2)

    @property
    def _native(self) -> dict[int, KernelSpec]:
        return {k: spec for k, spec in enumerate(self.specs) if not callable(spec)}

    @property
    def native_specs(self) -> list[KernelSpec]:
        """All of them, where no kernel is a Python function."""
        return list(self._native.values())

    def evaluate(self, distances: Floats) -> Floats:
        values, native = np.empty((len(self.specs), len(distances))), self._native
        values[list(native)] = self.runner.evaluate(self.native_specs, distances)
        for k, function in enumerate(self.specs):
            if callable(function):
                values[k] = np.nan_to_num(function(distances), posinf=0, neginf=0)
        return values

    def _piece_costs(self, histogram: Histogram) -> tuple[Ints, Floats, Floats]:
        """Cut the slots into pieces. Returns their edges; noise / signal if each piece were one bin, for
        the kernels within reach; and the fewest bins that each piece should get."""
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
