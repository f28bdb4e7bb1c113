"""A GPU as a Backend."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from ... import _cpu
from ..._base.types import Array, Floats, Ints, KernelSpec, Words
from ..._kernels.bandwidths import PooledDistances
from ..._kernels.bank import Bank
from ..._kernels.built_in import Kernel, Measure
from ..._rows.samples import Samples
from ..._units.labellings import Labellings
from .. import costs
from ..backend import Backend, NativeSums, Rows
from ..count.bins import BinPlanner
from ..gram import MOST_ROWS_FOR_EXACT_QUANTILES
from ..histogram import Histogram, Pilot
from ..points import Points
from ..runtime import Runtime
from ..sums import PairSums
from .planes import RoundedKernel, Rounding, round_kernels, rounded_sums
from .quantiles import SelectedDistances
from .rows import DeviceRows, UploadedRows

if TYPE_CHECKING:
    from ... import _cuda

# Below this, one limb would gain nothing on two.
FEWEST_ROWS_FOR_ONE_LIMB = 4096


class _Passes(Backend, Protocol):
    def slot_histogram(
        self, points: Points, measure: Measure, slot_map: _cpu.SlotMap
    ) -> tuple[Words, Words]: ...

    def plane_sums(
        self, points: Points, specs: list[KernelSpec], roundings: list[Rounding], labels: Any
    ) -> tuple[Ints, Ints]: ...


class TensorCores:
    """The fast path, for a backend that makes its two passes on one GPU or on many."""

    fast_engine = "gram"

    def survey(self: _Passes, points: Points, pilots: dict[Measure, Pilot]) -> dict[Measure, Histogram]:
        histograms = {}
        for measure, pilot in pilots.items():
            slot_map = pilot.histogram.slot_map
            counts = self.slot_histogram(points, measure, slot_map)
            histograms[measure] = Histogram.from_counts(slot_map, *counts)
        return histograms

    def fast_sums(
        self: _Passes,
        points: Points,
        bank: Bank,
        labellings: Labellings,
        sample: Ints,
        may_approximate: bool,
        sums: PairSums,
    ) -> tuple[tuple[Kernel, ...], list[int]]:
        pilots = {measure: self.pilot(points, measure, sample) for measure in bank.distances}
        histograms = self.survey(points, pilots)
        if self.runtime.engine == "gram" and points.rows <= MOST_ROWS_FOR_EXACT_QUANTILES:
            kernels = bank.kernels({m: self.exact_distances(points, m) for m in bank.wanted_distances})
        else:
            kernels = bank.kernels(
                {m: h.distances(points.rows, points.frame.unit) for m, h in histograms.items()}
            )

        allow_one_limb = may_approximate and points.rows >= FEWEST_ROWS_FOR_ONE_LIMB
        groups: list[dict[int, RoundedKernel]] = []
        for measure, histogram in histograms.items():
            positions = [k for k, kernel in enumerate(kernels) if kernel._measure == measure]
            planner = BinPlanner(
                points.specs([kernels[k] for k in positions]), pilots[measure], self.runtime.runner
            )
            rounded, sums.squares[positions] = round_kernels(planner, histogram, allow_one_limb)
            if group := {k: kernel for k, kernel in zip(positions, rounded, strict=True) if kernel}:
                groups.append(group)

        marked = np.broadcast_to(labellings.marked(), labellings.count)
        for start, stop in costs.labelling_chunks(labellings.count if groups else 0):
            labels = self.labels(labellings, start, stop)
            for group in groups:
                found = rounded_sums(
                    list(group.values()), points, labels, marked[start:stop], self.plane_sums
                )
                rows = list(group)
                sums.split[rows, start:stop], sums.both[rows, start:stop], sums.total[rows] = found
        return kernels, [k for group in groups for k in group]


@dataclass(frozen=True)
class CudaBackend(TensorCores):
    runtime: Runtime
    runner: _cuda.Runner

    @property
    def name(self) -> str:
        return f"cuda:{self.runner.device}"

    def load(self, samples: Samples, order: Ints | None) -> Rows:
        if samples.device is None:
            return UploadedRows(samples.pooled(order), self.runner)
        return DeviceRows.of(samples, order, self.runner)

    def labels(self, labellings: Labellings, start: int, stop: int) -> _cuda.DeviceArray:
        words = labellings.words(self.runner, start, stop)
        return self.runner.upload(np.ascontiguousarray(words)) if isinstance(words, np.ndarray) else words

    def labels_on_host(self, labellings: Labellings, start: int, stop: int) -> Words:
        return self.runner.download(self.labels(labellings, start, stop))

    def pair_measures(self, points: Points, measure: Measure, first: Ints, second: Ints) -> Floats:
        return self.runner.pair_measures(points.panels, points.rows, measure, first, second)

    def pilot(self, points: Points, measure: Measure, sample: Ints) -> Pilot:
        return Pilot.of(
            points,
            sample,
            lambda rows: self.runner.landmark_measures(points.panels, points.rows, measure, rows),
        )

    def slot_histogram(self, points: Points, measure: Measure, slot_map: _cpu.SlotMap) -> tuple[Words, Words]:
        return self.runner.slot_histogram(
            points.panels, points.rows, measure, slot_map.factor, *slot_map.fine_keys
        )

    def plane_sums(
        self, points: Points, specs: list[KernelSpec], roundings: list[Rounding], labels: _cuda.DeviceArray
    ) -> tuple[Ints, Ints]:
        return self.runner.plane_sums(points.panels, points.rows, specs, roundings, labels)

    def exact_distances(self, points: Points, measure: Measure) -> PooledDistances:
        return SelectedDistances(points, measure, self.runner)

    def gram(self, points: Points, specs: list[KernelSpec], labels: _cuda.DeviceArray) -> NativeSums:
        return self.runner.gram(points.panels, points.rows, specs, labels)

    def gram_of_matrix(self, matrix: Array, index: Ints, labels: _cuda.DeviceArray) -> NativeSums:
        return self.runner.gram_of_matrix(self.runner.upload(np.ascontiguousarray(matrix)), index, labels)
