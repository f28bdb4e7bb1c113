"""What the table engine learns before its pass, from a label-blind sample of about a million pairs."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._bank import Bank
from .._distances import PooledDistances, SortedDistances
from .._kernels import Kernel, Measure
from .._own_kernels import DistanceKernel
from .._types import Floats
from .count import Counter
from .cpu import CpuBackend
from .frame import SAMPLE_ROWS
from .histogram import Histogram
from .moments import moment_term
from .points import Points
from .terms import Term, exact_term, exponential_term

_SAMPLED_PAIRS, _SMALLEST_BLOCK = 1 << 20, 16
_PILOT_ROWS, _REMOTE_ROWS = 1024, 256
# Of a statistic, over its null deviation.
_ALLOWED_ERROR, _LOOSE_ERROR, _NARROW_NULL_ERROR = 0.003, 0.02, 0.0005
# Beyond this many median distances, float32 no longer shows how a far row's distances differ.
_LONGEST_FLOAT32_TAIL = 1e5
_SMALLEST_FLOAT32_MEAN = 1e-9
# Vector operations for each pair and kernel.
_EXPONENTIAL_COST, _EXACT_COST, _FUNCTION_COST = 18, 60, 1000


@dataclass(frozen=True)
class TablePilot:
    counter: Counter  # of all the rows, with pilots from the first ones
    histograms: dict[Measure, Histogram]  # of the pairs within short runs of the shuffled rows
    largest: dict[Measure, float]  # distance between the rows that lie farthest out
    bounds: dict[Measure, float]  # which no distance exceeds

    @classmethod
    def of(cls, points: Points, measures: Sequence[Measure], backend: CpuBackend) -> "TablePilot":
        first, sample = points.span(0, _PILOT_ROWS), np.arange(min(SAMPLE_ROWS, points.rows))
        counter = Counter(points, {m: backend.pilot(first, m, sample) for m in measures}, backend.runtime)
        largest, bounds = {}, {}
        for measure in measures:
            remoteness = backend.remoteness(points, sample, measure)
            remote = points.subset(np.argsort(-remoteness, kind="stable")[:_REMOTE_ROWS])
            largest[measure] = float(backend.between(remote, remote, measure).max())
            bounds[measure] = 2.001 * float(remoteness.max())
        block_rows = max(_SMALLEST_BLOCK, 2 * _SAMPLED_PAIRS // points.rows)
        return cls(counter, counter.survey((block_rows, 0, 0, points.rows)), largest, bounds)

    def kernels(self, bank: Bank) -> tuple[Kernel, ...]:
        return bank.kernels({measure: self._distances(measure) for measure in bank.wanted_distances})

    def _distances(self, measure: Measure) -> PooledDistances:
        points = self.counter.points
        found = self.histograms[measure].distances(points.rows, points.frame.unit)
        if found.cumulative is None or not len(found.positive):
            return found
        largest = max(self.largest[measure] * points.frame.unit, found.positive[-1])
        cumulative = np.append(np.minimum(found.cumulative, found.cumulative[-1] - 1), found.cumulative[-1])
        return SortedDistances(points.rows, np.append(found.positive, largest), cumulative)

    def terms(self, kernels: dict[int, Kernel], bank: Bank) -> list[Term]:
        """For kernels by their positions. A Python function that no polynomial resolves gets no term."""
        error = (
            _LOOSE_ERROR if bank.is_loose else _NARROW_NULL_ERROR if bank.has_narrow_null else _ALLOWED_ERROR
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
        suits_float32 = self.largest[measure] < _LONGEST_FLOAT32_TAIL * histogram.median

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
        shared = fit(self.bounds[measure], deviations, allowed_error, own_costs)
        if shared is None:
            return list(own.values())
        return [shared, *(term for position, term in own.items() if position not in shared.positions)]
