"""The CPUs of an executor's workers as a Backend. Whatever is not a pass over all pairs stays here."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import _cpu
from ..._base.types import Array, Floats, Ints, KernelSpec, TermSpec, Words
from ..._kernels.built_in import Measure
from ..._units.labellings import Labellings
from ..._units.span_labels import HeldLabels, JobLabels, LabelChunks
from .. import costs
from ..backend import NativeSums
from ..count.counter import Counter, Counts
from ..cpu import CpuBackend
from ..histogram import Histogram, Pilot
from ..points import Points
from . import cpu_jobs, tiles
from .totals import Result
from .workers import Job, Workers

_ROWS_PER_TOTAL = 256  # This is kColumnsPerTotal in csrc/cpu/table.hpp.


@dataclass(frozen=True)
class _AddedCounts:
    """The sum of the jobs' PairCounts."""

    arrays: Mapping[int, Result]  # For each distance, this has the arrays that cpu_jobs.count returns.
    labellings: int

    def histogram(self, measure: int, /) -> tuple[Words, Words]:
        return self.arrays[measure][0], self.arrays[measure][1]

    def weigh(self, runner: _cpu.Runner, measure: int, both: bool, table: Floats, /) -> Floats:
        return runner.weigh_lines(self.arrays[measure][2][int(both)], self.labellings, table)


@dataclass(frozen=True)
class _ClusterCounter(Counter):
    workers: Workers[Any]
    chunks: LabelChunks

    def count_chunk(
        self, bins: Mapping[Measure, Ints], labellings: Labellings, start: int, stop: int, count_both: bool
    ) -> Counts:
        return self._count(bins, self.chunks.chunk(labellings, start, stop), count_both)

    def survey(self, near: tuple[int, int, int, int] | None = None) -> dict[Measure, Histogram]:
        assert near is None
        return self.histograms(self._count(self.single_bins(), HeldLabels.none(self.points.rows), False))

    def _count(self, bins: Mapping[Measure, Ints], labels: JobLabels, count_both: bool) -> Counts:
        binnings, seconds = self.binnings(bins), self.seconds(labels.count)
        job = functools.partial(cpu_jobs.count, binnings=binnings, count_both=count_both)
        parts = tiles.tiles(self.points.rows, tiles.job_count(seconds, self.workers.slots()))
        total = self.workers.total(job, parts, labels, [self.points.panels], is_exact=True)
        size = cpu_jobs.ARRAYS_PER_DISTANCE
        by_distance = {m: total[k * size : (k + 1) * size] for k, m in enumerate(binnings)}
        return _AddedCounts(by_distance, labels.count)


@dataclass(frozen=True)
class ClusterBackend(CpuBackend):
    workers: Workers[Any]
    table_speed = 1  # A job sums the table this many times as fast as a core.

    def labels(self, labellings: Labellings, start: int, stop: int) -> JobLabels:
        return self._chunks.chunk(labellings, start, stop)

    def gram(self, points: Points, specs: list[KernelSpec], labels: JobLabels) -> NativeSums:
        seconds = costs.gram_seconds(points.rows, points.columns, len(specs), labels.count)
        parts = self._parts(points.rows, seconds)
        return self._sums(self._gram_job(points.rows, specs), parts, labels, [points.panels])

    def gram_of_matrix(self, matrix: Array, index: Ints, labels: JobLabels) -> NativeSums:
        parts = self._parts(len(index), costs.gram_seconds(len(index), 1, 1, labels.count))
        return self._sums(self._matrix_job(), parts, labels, [matrix, index])

    def counter(self, points: Points, pilots: dict[Measure, Pilot]) -> Counter:
        return _ClusterCounter(points, pilots, self.runtime, self.workers, self._chunks)

    def unit_table(
        self, points: Points, terms: list[TermSpec], starts: Ints, weights: Floats | None = None
    ) -> tuple[Floats, Floats]:
        job = self._table_job("unit_table", points, terms, starts)
        pairs = np.diff(starts) * (points.rows - starts[:-1] - np.diff(starts) / 2)
        return self._joined(job, points, terms, pairs, 1, axis=1, weights=weights)

    def sums_by_row(self, points: Points, terms: list[TermSpec], starts: Ints) -> tuple[Floats, Floats]:
        job = self._table_job("sums_by_row", points, terms, starts)
        pairs = np.full(-(-points.rows // _ROWS_PER_TOTAL), float(_ROWS_PER_TOTAL * points.rows))
        return self._joined(job, points, terms, pairs, _ROWS_PER_TOTAL, axis=2)

    def _joined(
        self,
        job: Job,
        points: Points,
        terms: list[TermSpec],
        pairs: Floats,
        step: int,
        axis: int,
        weights: Floats | None = None,
    ) -> tuple[Floats, Floats]:
        """Join the jobs' sums, which equal local ones as none is split. `pairs` has each step's work."""
        seconds = costs.term_seconds(pairs.sum(), points.columns, terms) / self.table_speed
        parts = tiles.even_ranges(pairs, tiles.job_count(seconds, self.workers.slots()), step)
        arrays = [points.panels] if weights is None else [points.panels, weights]
        sums, totals = zip(*self.workers.each(job, parts, arrays), strict=True)
        return np.concatenate(sums, axis=axis), np.concatenate(totals)

    @functools.cached_property
    def _chunks(self) -> LabelChunks:
        return LabelChunks(self.runtime.runner)

    def _parts(self, rows: int, seconds: float) -> Sequence[Any]:
        return tiles.tiles(rows, tiles.job_count(seconds))

    def _table_job(self, name: str, points: Points, terms: list[TermSpec], starts: Ints) -> Job:
        return functools.partial(getattr(cpu_jobs, name), rows=points.rows, terms=terms, starts=starts)

    def _gram_job(self, rows: int, specs: list[KernelSpec]) -> Job:
        return functools.partial(cpu_jobs.gram, specs=specs)

    def _matrix_job(self) -> Job:
        return cpu_jobs.gram_of_matrix

    def _sums(self, job: Job, parts: Sequence[Any], labels: JobLabels, arrays: list[Array]) -> NativeSums:
        split, both, moments = self.workers.total(job, parts, labels, arrays, is_exact=False)
        return split, both, moments
