"""The count engine on the pairs whose rows stand close together (csrc/core/near_pairs.hpp)."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ... import _cpu
from ..._base.types import Floats, Ints, KernelSpec, Words
from ..._kernels.built_in import Kernel, Measure
from .. import costs
from ..estimates import Estimates
from ..frame import Frame
from ..histogram import Histogram
from ..points import Points
from ..runtime import Runtime
from ..sums import FLOAT64_ROUNDING, PairSums, require_none_overflows


class NearPairs(NamedTuple):
    """Rows form units, and pair with those from `nearest` to `farthest` units on."""

    unit: int
    nearest: int
    farthest: int


def positions_by_measure(kernels: Sequence[Kernel], measures: Iterable[Measure]) -> dict[Measure, list[int]]:
    return {m: [k for k, kernel in enumerate(kernels) if kernel._measure == m] for m in measures}


class NearSums:
    """Replaces a kernel by its mean over each chunk's pairs in a bin, which is label-blind."""

    def __init__(
        self,
        kernels: Sequence[Kernel],
        frame: Frame,
        binnings: Mapping[Measure, tuple[_cpu.SlotMap, Ints]],
        pairs: NearPairs,
        labellings: int,
        count_both: bool,
        runtime: Runtime,
    ) -> None:
        self.kernels, self.frame, self.sums = kernels, frame, PairSums.zeros(len(kernels), labellings)
        self._binnings, self._pairs, self._count_both, self._runtime = binnings, pairs, count_both, runtime
        self.size, self.is_float32 = np.zeros(len(kernels)), frame.is_float32  # `size` sums |k|.

    def groups(self, points: Points) -> dict[Measure, tuple[list[int], list[KernelSpec]]]:
        """Return the positions and the native descriptions of each distance's kernels."""
        by_measure = positions_by_measure(self.kernels, self._binnings)
        return {m: (ks, points.specs([self.kernels[k] for k in ks])) for m, ks in by_measure.items()}

    def add(self, points: Points, words: Words, leading_rows: int) -> None:
        """Add the pairs whose first row is among the leading ones."""
        runner, sums, near = self._runtime.runner, self.sums, (*self._pairs, leading_rows)
        binnings = {int(m): (slot_map, bins.tolist()) for m, (slot_map, bins) in self._binnings.items()}
        chunks = costs.labelling_chunks(words.shape[1], costs.LABELLING_CHUNK // 2)
        for start, stop in self._runtime.progress.track(chunks):
            chunk = np.ascontiguousarray(words[:, start:stop])
            counts = runner.count(*points.native, binnings, chunk, self._count_both, near)
            for measure, (positions, specs) in self.groups(points).items():
                table, pairs = self._table(counts, measure, specs)
                sums.split[positions, start:stop] += counts.weigh(runner, measure, False, table)
                if self._count_both:
                    sums.both[positions, start:stop] += counts.weigh(runner, measure, True, table)
                if start == 0:
                    sums.total[positions] += np.einsum("kb,b->k", table, pairs)
                    self.size[positions] += np.einsum("kb,b->k", np.abs(table), pairs)

    def estimates(self, values: Floats, scale: float) -> Estimates:
        """Return `values` with their tolerance. They must weigh no pair by more than `scale`."""
        require_none_overflows(self.kernels, values)
        estimates = Estimates(values, FLOAT64_ROUNDING * scale * self.size)
        return estimates.allowing_for_float32() if self.is_float32 else estimates

    def _table(
        self, counts: _cpu.PairCounts, measure: Measure, specs: list[KernelSpec]
    ) -> tuple[Floats, Floats]:
        """Return each kernel's mean in each bin, and the bins' numbers of pairs."""
        slot_map, bins = self._binnings[measure]
        histogram = Histogram.from_counts(slot_map, *counts.histogram(measure))
        bin_of_slot = np.searchsorted(bins, histogram.slots, side="right") - 1
        values = self._runtime.runner.evaluate(specs, histogram.means) * histogram.pairs
        pairs = np.bincount(bin_of_slot, histogram.pairs, len(bins)).astype(np.float64)
        table = np.array([np.bincount(bin_of_slot, row, len(bins)) for row in values]) / np.maximum(pairs, 1)
        return table, pairs
