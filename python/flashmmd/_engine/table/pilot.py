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
from ..backend import Backend, remoteness
from ..count.counter import Counter
from ..cpu import CpuBackend
from ..frame import SAMPLE_ROWS
from ..histogram import Histogram
from ..points import Points
from ..terms import Term, exact_term, exponential_term
from .moments import moment_term

_SAMPLED_PAIRS = 1 << 20  # This many pairs give the quantiles to well within 1%.
_SHORTEST_RUN = 16  # The pairs lie within runs of rows, and shorter runs would waste the vector lanes.
_PILOT_ROWS = 1024  # These first rows show how a kernel varies, apart from its row and column effects.
_HOPS = 3  # The search for the largest distance takes this many steps.
_REMOTE_ROWS = 32  # Each step starts from this many rows.
# These errors of a statistic are allowed, over its null deviation: usually, where any kernels of about these
# shapes will do, and where strata narrow the null.
_ALLOWED_ERROR = 0.003
_LOOSE_ERROR = 0.02
_NARROW_NULL_ERROR = 0.0005
# Beyond this many median distances, float32 no longer shows how a far row's distances differ.
_LONGEST_FLOAT32_TAIL = 2e5
_SMALLEST_FLOAT32_MEAN = 1e-9  # A kernel with a smaller mean is summed in float64.
# Each kind of term takes about this many vector operations for a pair.
_EXPONENTIAL_COST = 18
_EXACT_COST = 60
_FUNCTION_COST = 1000


@dataclass(frozen=True, kw_only=True)
class _SampledDistances(SortedDistances):
    largest: Callable[[], float]  # A sample would miss the largest distance.

    def at(self, rank: int) -> float:
        found = super().at(rank)
        return max(found, self.largest()) if rank == self.positive_pairs - 1 else found


@dataclass(frozen=True)
class TablePilot:
    points: Points
    backend: Backend
    counter: Counter  # This has the first rows, on the host, with their pilots.
    histograms: dict[Measure, Histogram]  # These count the pairs within short runs of the shuffled rows.
    remoteness: dict[Measure, Floats]  # This is each row's distance from the centre.

    @classmethod
    def of(cls, points: Points, measures: Sequence[Measure], backend: Backend) -> "TablePilot":
        first, sample = points.span(0, _PILOT_ROWS).on_host(), np.arange(min(SAMPLE_ROWS, points.rows))
        pilots = {measure: CpuBackend(backend.runtime).pilot(first, measure, sample) for measure in measures}
        histograms = backend.survey_runs(
            points, pilots, max(_SHORTEST_RUN, 2 * _SAMPLED_PAIRS // points.rows)
        )
        reach = {measure: remoteness(backend, points, sample, measure) for measure in measures}
        return cls(points, backend, Counter(first, pilots, backend.runtime), histograms, reach)

    def kernels(self, bank: Bank) -> tuple[Kernel, ...]:
        return bank.kernels({measure: self._distances(measure) for measure in bank.wanted_distances})

    def _distances(self, measure: Measure) -> PooledDistances:
        points = self.points
        found = self.histograms[measure].distances(points.rows, points.frame.unit)
        return _SampledDistances(**vars(found), largest=functools.partial(self._largest, measure))

    def _largest(self, measure: Measure) -> float:
        """Return what is nearly always the largest distance, by hops from remote rows to their farthest."""
        points = self.points
        reach, is_tried = self.remoteness[measure], np.zeros(points.rows, np.bool_)
        for hop in range(_HOPS):
            rows = np.argsort(np.where(is_tried, 0, -reach), kind="stable")[:_REMOTE_ROWS]
            is_tried[rows], farthest = True, self.backend.farthest(points.subset(rows), points, measure)
            reach = np.maximum(reach, farthest) if hop else farthest
        return float(reach.max()) * points.frame.unit

    def terms(self, kernels: dict[int, Kernel], bank: Bank) -> list[Term]:
        """Return terms for the kernels at these positions. A Python function may get none."""
        error = (
            _LOOSE_ERROR
            if bank.skips_error_bound
            else _NARROW_NULL_ERROR
            if bank.has_narrow_null
            else _ALLOWED_ERROR
        )
        groups = {m: {k: own for k, own in kernels.items() if own._measure == m} for m in self.histograms}
        with np.errstate(all="ignore"):  # Whatever overflows is left to an exact term.
            return [term for m, group in groups.items() if group for term in self._terms(group, m, error)]

    def _terms(self, kernels: dict[int, Kernel], measure: Measure, allowed_error: float) -> list[Term]:
        histogram, planner = self.histograms[measure], self.counter.planner(list(kernels.values()), measure)
        # An outlier in either sample of pairs would inflate its variance, and is seldom in both.
        sums = [
            (planner.bin_kernels(own, None), own.pairs.sum()) for own in (histogram, planner.pilot.histogram)
        ]
        deviations = np.sqrt(np.minimum(*(found.signal / pairs for found, pairs in sums)))
        means, typical = sums[0][0].total / sums[0][1], planner.evaluate(np.array([histogram.median]))[:, 0]
        bound = 2.001 * float(self.remoteness[measure].max())  # No distance exceeds this.
        suits_float32 = bound < _LONGEST_FLOAT32_TAIL * histogram.median

        singles: dict[int, Term] = {}
        single_costs: Floats = np.full(len(kernels), float(_FUNCTION_COST))
        for index, (position, kernel) in enumerate(kernels.items()):
            if isinstance(kernel, DistanceKernel):
                continue
            spec, term = self.points.specs([kernel])[0], None
            if suits_float32 and means[index] > _SMALLEST_FLOAT32_MEAN:
                term = exponential_term(kernel, spec, position, is_wide=typical[index] > 0.5)
            singles[position], single_costs[index] = (
                term or exact_term(spec, position),
                _EXPONENTIAL_COST if term else _EXACT_COST,
            )
        fit = functools.partial(moment_term, planner.evaluate, list(kernels), measure, histogram)
        shared = fit(bound, deviations, allowed_error, single_costs)
        if shared is None:
            return list(singles.values())
        return [shared, *(term for position, term in singles.items() if position not in shared.positions)]
