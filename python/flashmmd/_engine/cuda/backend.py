"""A GPU as a Backend."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from ... import _cpu
from ..._base import gpu
from ..._base.arrays import has_huge_integers, slices
from ..._base.types import Array, Floats, Ints, KernelSpec, TermSpec, Words
from ..._kernels.bandwidths import PooledDistances
from ..._kernels.bank import Bank
from ..._kernels.built_in import Kernel, Measure
from ..._rows.samples import Samples
from ..._units.labellings import Labellings
from .. import costs
from ..backend import Backend, NativeSums, Rows
from ..count.bins import BinPlanner
from ..cpu import CpuBackend
from ..gram import MOST_ROWS_FOR_EXACT_QUANTILES
from ..histogram import Histogram, Pilot
from ..points import Points
from ..runtime import Runtime
from ..sums import PairSums
from . import table
from .planes import RoundedKernel, Rounding, round_kernels, rounded_sums
from .rows import DevicePoints, DeviceRows, UploadedRows

if TYPE_CHECKING:
    from ... import _cuda

_MARKED_VALUES = 1 << 24  # This many coordinates of marked rows are gathered at once.


class _Passes(Backend, Protocol):
    @property
    def has_tensor_cores(self) -> bool: ...

    def slot_histogram(
        self, points: Points, measure: Measure, slot_map: _cpu.SlotMap
    ) -> tuple[Words, Words]: ...

    def plane_sums(
        self, points: Points, specs: list[KernelSpec], roundings: list[Rounding], labels: Any
    ) -> tuple[Ints, Ints]: ...


class TensorCores:
    """The fast path for permuting rows, for a backend that makes its two passes on one GPU or on many."""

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

        groups: list[dict[int, RoundedKernel]] = []
        for measure, histogram in histograms.items():
            positions = [k for k, kernel in enumerate(kernels) if kernel._measure == measure]
            planner = BinPlanner(
                points.specs([kernels[k] for k in positions]), pilots[measure], self.runtime.runner
            )
            rounded, sums.squares[positions] = round_kernels(planner, histogram)
            if group := {
                k: kernel
                for k, kernel in zip(positions, rounded, strict=True)
                if kernel and self.has_tensor_cores
            }:
                groups.append(group)

        marked = np.broadcast_to(labellings.marked(), labellings.count)
        for start, stop in self.runtime.progress.track(
            costs.labelling_chunks(labellings.count if groups else 0)
        ):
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

    @property
    def has_tensor_cores(self) -> bool:
        return gpu.facts(self.runner.device).has_tensor_cores

    def load(self, samples: Samples, order: Ints | None) -> Rows:
        on_host = (part for part in samples.parts.values() if isinstance(part, np.ndarray))
        if samples.device is None and any(part.itemsize > 8 or has_huge_integers(part) for part in on_host):
            return UploadedRows(samples.pooled(order), self.runner)
        return DeviceRows(*samples.on_gpu(self.runner, order), self.runner)

    def held(self, points: Points) -> DevicePoints:
        return DevicePoints.uploaded(points, self.runner)

    def labels(self, labellings: Labellings, start: int, stop: int) -> _cuda.DeviceArray:
        words = labellings.words(self.runner, start, stop)
        return self.runner.upload(np.ascontiguousarray(words)) if isinstance(words, np.ndarray) else words

    def labels_on_host(self, labellings: Labellings, start: int, stop: int) -> Words:
        return self.runner.download(self.labels(labellings, start, stop))

    def pair_measures(self, points: Points, measure: Measure, first: Ints, second: Ints) -> Floats:
        return self.runner.pair_measures(points.panels, points.rows, measure, first, second)

    def pilot(self, points: Points, measure: Measure, sample: Ints) -> Pilot:
        return Pilot.of(points, sample, lambda rows: self.between(points.subset(rows), points, measure))

    def between(self, a: Points, b: Points, measure: Measure) -> Floats:
        return self.runner.cross_measures(*self.held(a).native, *self.held(b).native, measure)

    def farthest(self, a: Points, b: Points, measure: Measure) -> Floats:
        return self.runner.largest_measures(*self.held(a).native, *self.held(b).native, measure)

    def survey_runs(
        self, points: Points, pilots: dict[Measure, Pilot], run_rows: int
    ) -> dict[Measure, Histogram]:
        histograms = {}
        for measure, pilot in pilots.items():
            slots = pilot.histogram.slot_map
            counts = self.runner.slot_histogram(
                *points.native, measure, slots.factor, *slots.fine_keys, run_rows=run_rows
            )
            histograms[measure] = Histogram.from_counts(slots, *counts)
        return histograms

    def unit_table(
        self, points: Points, terms: list[TermSpec], starts: Ints, weights: Floats | None = None
    ) -> tuple[Any, Floats]:
        return table.unit_table(self.held(points), terms, starts, range(len(starts) - 1), weights)

    def tables_on_host(self, tables: Any) -> Floats:
        return tables if isinstance(tables, np.ndarray) else self.runner.download(tables)

    def permute_tables(self, tables: Any, words: Words) -> tuple[Floats, Floats]:
        held = self.runner.upload(tables) if isinstance(tables, np.ndarray) else tables
        return self.runner.permute_tables(held, self.runner.upload(np.ascontiguousarray(words)))

    def sums_by_row(self, points: Points, terms: list[TermSpec], starts: Ints) -> tuple[Floats, Floats]:
        return table.sums_by_column(self.held(points), self.held(points), terms, starts, table.Pairs.DISTINCT)

    def sums_of_marked(
        self,
        points: Points,
        terms: list[TermSpec],
        scores: Floats,
        labellings: Labellings,
        start: int,
        stop: int,
    ) -> tuple[Floats, Floats]:
        count = int(labellings.marked()[0])
        marked = self.runner.marked_rows(self.labels(labellings, start, stop), points.rows, count)
        within, scored = np.empty((2, len(scores), len(marked)))
        for chunk in slices(len(marked), max(1, _MARKED_VALUES // (count * points.columns))):
            within[:, chunk] = table.sums_within_runs(
                self.held(points).subset(marked[chunk].ravel()), terms, count
            )
            scored[:, chunk] = [by_row[marked[chunk]].sum(axis=1) for by_row in scores]
        return within, scored

    def slot_histogram(self, points: Points, measure: Measure, slot_map: _cpu.SlotMap) -> tuple[Words, Words]:
        return self.runner.slot_histogram(
            points.panels, points.rows, measure, slot_map.factor, *slot_map.fine_keys
        )

    def plane_sums(
        self, points: Points, specs: list[KernelSpec], roundings: list[Rounding], labels: _cuda.DeviceArray
    ) -> tuple[Ints, Ints]:
        return self.runner.plane_sums(points.panels, points.rows, specs, roundings, labels)

    def exact_distances(self, points: Points, measure: Measure) -> PooledDistances:
        """Sort them on the host, as only a few thousand rows ever need this."""
        return CpuBackend(self.runtime).exact_distances(points.on_host(), measure)

    def gram(self, points: Points, specs: list[KernelSpec], labels: _cuda.DeviceArray) -> NativeSums:
        return self.runner.gram(points.panels, points.rows, specs, labels)

    def gram_of_matrix(self, matrix: Array, index: Ints, labels: _cuda.DeviceArray) -> NativeSums:
        return self.runner.gram_of_matrix(self.runner.upload(np.ascontiguousarray(matrix)), index, labels)
