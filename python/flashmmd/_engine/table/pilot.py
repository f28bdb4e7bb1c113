"""What the table engine learns before its pass, from a label-blind sample of about a million pairs."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..._base.types import Floats
from ..._kernels.bandwidths import PooledDistances, SortedDistances
from ..._kernels.bank import Bank
from ..._kernels.built_in import Kernel, Measure
from ..._kernels.own import DistanceKernel
from ..count.counter import Counter
from ..cpu import CpuBackend
from ..frame import SAMPLE_ROWS
from ..histogram import Histogram
from ..points import Points
from ..terms import Term, exact_term, exponential_term
from .moments import moment_term

_SAMPLED_PAIRS, _SMALLEST_BLOCK = 1 << 20, 16
_PILOT_ROWS, _SPAN_ROWS = 1024, 4096
_HOPS, _REMOTE_ROWS = 3, 32
# Of a statistic, over its null deviation.
_ALLOWED_ERROR, _LOOSE_ERROR, _NARROW_NULL_ERROR = 0.003, 0.02, 0.0005
# Beyond this many median distances, float32 no longer shows how a far row's distances differ.
_LONGEST_FLOAT32_TAIL = 2e5
_SMALLEST_FLOAT32_MEAN = 1e-9
# Vector operations for each pair and kernel.
_EXPONENTIAL_COST, _EXACT_COST, _FUNCTION_COST = 18, 60, 1000


@dataclass(frozen=True, kw_only=True)
class _SampledDistances(SortedDistances):
    largest: Callable[[], float]  # which a sample misses

    def at(self, rank: int) -> float:
        found = super().at(rank)
        return max(found, self.largest()) if rank == self.positive_pairs - 1 else found


@dataclass(frozen=True)
class TablePilot:
    counter: Counter  # of all the rows, with pilots from the first ones
    histograms: dict[Measure, Histogram]  # of the pairs within short runs of the shuffled rows
    remoteness: dict[Measure, Floats]  # each row's distance from the centre

    @classmethod
    def of(cls, points: Points, measures: Sequence[Measure], backend: CpuBackend) -> "TablePilot":
        first, sample = points.span(0, _PILOT_ROWS), np.arange(min(SAMPLE_ROWS, points.rows))
        counter = Counter(points, {m: backend.pilot(first, m, sample) for m in measures}, backend.runtime)
        block_rows = max(_SMALLEST_BLOCK, 2 * _SAMPLED_PAIRS // points.rows)
        remoteness = {measure: backend.remoteness(points, sample, measure) for measure in measures}
        return cls(counter, counter.survey((block_rows, 0, 0, points.rows)), remoteness)

    def kernels(self, bank: Bank) -> tuple[Kernel, ...]:
        return bank.kernels({measure: self._distances(measure) for measure in bank.wanted_distances})

    def _distances(self, measure: Measure) -> PooledDistances:
        points = self.counter.points
        found = self.histograms[measure].distances(points.rows, points.frame.unit)
        return _SampledDistances(**vars(found), largest=functools.partial(self._largest, measure))

    def _largest(self, measure: Measure) -> float:
        """Nearly always the largest distance: it hops from remote rows to those farthest from them."""
        points, backend = self.counter.points, CpuBackend(self.counter.runtime)
        reach, is_tried = self.remoteness[measure], np.zeros(points.rows, np.bool_)
        for hop in range(_HOPS):
            rows = np.argsort(np.where(is_tried, 0, -reach), kind="stable")[:_REMOTE_ROWS]
            is_tried[rows], starts = True, points.subset(rows)
            spans = (points.span(row, row + _SPAN_ROWS) for row in range(0, points.rows, _SPAN_ROWS))
            found = np.concatenate([backend.between(starts, span, measure).max(axis=0) for span in spans])
            reach = np.maximum(reach, found) if hop else found
        return float(reach.max()) * points.frame.unit

    def terms(self, kernels: dict[int, Kernel], bank: Bank) -> list[Term]:
        """For kernels by their positions. A Python function that no polynomial resolves gets no term."""
        error = (
            _LOOSE_ERROR
            if bank.skips_error_bound
            else _NARROW_NULL_ERROR
            if bank.has_narrow_null
            else _ALLOWED_ERROR
        )
        groups = {m: {k: own for k, own in kernels.items() if own._measure == m} for m in self.histograms}
        with np.errstate(all="ignore"):  # whatever overflows is left to an exact term
            return [term for m, group in groups.items() if group for term in self._terms(group, m, error)]

    def _terms(self, kernels: dict[int, Kernel], measure: Measure, allowed_error: float) -> list[Term]:
        histogram, planner = self.histograms[measure], self.counter.planner(list(kernels.values()), measure)
        # An outlier in either sample of pairs would inflate its variance, and is seldom in both.
        sums = [
            (planner.bin_kernels(own, None), own.pairs.sum()) for own in (histogram, planner.pilot.histogram)
        ]
        deviations = np.sqrt(np.minimum(*(found.signal / pairs for found, pairs in sums)))
        means, typical = sums[0][0].total / sums[0][1], planner.evaluate(np.array([histogram.median]))[:, 0]
        bound = 2.001 * float(self.remoteness[measure].max())  # which no distance exceeds
        suits_float32 = bound < _LONGEST_FLOAT32_TAIL * histogram.median

        own: dict[int, Term] = {}
        own_costs: Floats = np.full(len(kernels), float(_FUNCTION_COST))
        for index, (position, kernel) in enumerate(kernels.items()):
            if isinstance(kernel, DistanceKernel):
                continue
            spec, term = self.counter.points.specs([kernel])[0], None
            if suits_float32 and means[index] > _SMALLEST_FLOAT32_MEAN:
                term = exponential_term(kernel, spec, position, is_wide=typical[index] > 0.5)
            own[position], own_costs[index] = (
                term or exact_term(spec, position),
                _EXPONENTIAL_COST if term else _EXACT_COST,
            )
        fit = functools.partial(moment_term, planner.evaluate, list(kernels), measure, histogram)
        shared = fit(bound, deviations, allowed_error, own_costs)
        if shared is None:
            return list(own.values())
        return [shared, *(term for position, term in own.items() if position not in shared.positions)]
