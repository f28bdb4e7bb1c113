"""A bank of kernels together with the pooled rows, in each form that its kernels read."""

import functools

import numpy as np

from .._base.remarks import warn
from .._base.types import Floats, Ints
from .._kernels.bank import Bank
from .._kernels.built_in import DISTANCES, Kernel, Linear, Measure, Precomputed
from .._kernels.own import BlockKernel, DistanceKernel, FunctionKernel
from .._rows.samples import Samples
from .backend import Backend, Rows
from .estimates import NEGLIGIBLE_ROUNDING
from .frame import SAMPLE_ROWS, Extent, distance_frame, product_frame
from .function_source import FunctionSource
from .gram import MOST_ROWS_FOR_EXACT_QUANTILES, MatrixSource, PointSource, Source
from .plan import Plan
from .points import Points

PROBED_ROWS = 48  # The pairs of this many rows show how a kernel behaves.


class BankRows:
    """Serves the engines, one of which sets `kernels`. `KernelStatistics` explains `random_order`."""

    kernels: tuple[Kernel, ...]

    def __init__(
        self, samples: Samples, random_order: Ints, bank: Bank, backend: Backend, plan: Plan
    ) -> None:
        self.samples, self.bank, self.backend, self.runtime = samples, bank, backend, backend.runtime
        self.is_sparse, held = plan.is_sparse, samples if plan.is_sparse else samples.dense()
        self.rows = backend.load(held, random_order if plan.may_approximate else None)
        # Pilots read these rows, which are a label-blind draw.
        self.sample = (np.arange(samples.rows) if plan.may_approximate else random_order)[:SAMPLE_ROWS].copy()
        self.may_round = not plan.is_exact

    @functools.cached_property
    def extent(self) -> Extent:
        return self.rows.extent(self.sample)

    @functools.cached_property
    def distance_points(self) -> Points:
        may_narrow = self.may_round or self.rows.dtype == np.float32
        return self.rows.points(distance_frame(self.extent, may_narrow, self.bank.smallest_given_bandwidth))

    @functools.cached_property
    def float64_points(self) -> Points:
        """Return the points for a function that may jump at a distance which the rows have exactly."""
        return self.rows.points(distance_frame(self.extent, False, np.inf))

    def exact_kernels(self) -> tuple[Kernel, ...]:
        """Return the bank's kernels, with bandwidths that need no pass of a fast engine."""
        backend, wanted = self.backend, self.bank.wanted_distances
        if not wanted or self.is_sparse or self.samples.rows <= MOST_ROWS_FOR_EXACT_QUANTILES:
            return self.bank.kernels({m: backend.exact_distances(self.distance_points, m) for m in wanted})
        points = self.distance_points
        histograms = backend.survey(points, {m: backend.pilot(points, m, self.sample) for m in wanted})
        distances = {m: h.distances(points.rows, points.frame.unit) for m, h in histograms.items()}
        return self.bank.kernels(distances)

    def all_but(self, positions: list[int]) -> list[int]:
        """Return the positions of the bank's other kernels."""
        return sorted(set(range(len(self.kernels))) - set(positions))

    def sources(self, positions: list[int], rows: Rows | None = None) -> list[tuple[Source, list[int]]]:
        """Group these kernels by the pass that they can share. `rows` may hold the rows on another device."""
        rows = rows or self.rows
        sources: list[tuple[Source, list[int]]] = []
        groups: dict[tuple[Measure, bool], list[int]] = {}
        for k in positions:
            kernel = self.kernels[k]
            if isinstance(kernel, Precomputed):
                sources.append((MatrixSource.of(rows.on_host(), kernel), [k]))
            elif isinstance(kernel, FunctionKernel):
                read = rows.on_host() if isinstance(kernel, BlockKernel) else self.float64_points
                source = FunctionSource(kernel, read, np.arange(self.samples.rows), self.runtime.runner)
                sources.append((source, [k]))
            else:
                groups.setdefault((kernel._measure, isinstance(kernel, Linear)), []).append(k)
        for (measure, _), group in groups.items():
            kernels = [self.kernels[k] for k in group]
            if measure not in DISTANCES:
                points = rows.points(product_frame(self.extent, kernels))
            elif rows is self.rows:
                points = self.distance_points
            else:
                points = rows.points(self.distance_points.frame)
            sources.append((PointSource(points, points.specs(kernels)), group))
        return sources

    def values(self, first: Ints, second: Ints) -> Floats:
        """Return each kernel between rows first[i] and second[i], as (kernels, pairs)."""
        values = np.empty((len(self.kernels), len(first)))
        for source, positions in self.sources(self.all_but([])):
            values[positions] = source.values(self.backend, first, second)
        return values

    def has_spike(self, kernel: Kernel) -> bool:
        """Return whether it singles out a distance that the rows have exactly, which no bin could show."""
        if not isinstance(kernel, DistanceKernel):
            return False
        rows, points = self.sample[:PROBED_ROWS], self.float64_points
        first, second = np.triu_indices(len(rows), 1)
        distances = self.backend.pair_measures(points, kernel._measure, rows[first], rows[second])
        exact, beside = kernel._at(distances * np.array([[1], [1 + 1e-9]]), points.frame.unit)
        return bool((np.abs(exact - beside) > NEGLIGIBLE_ROUNDING * np.abs(exact).max()).any())

    def warn_if_kept_here(self, position: int, need: str) -> None:
        if self.runtime.workers is not None and isinstance(self.kernels[position], FunctionKernel):
            warn(f"{self.kernels[position]} needs {need}, so it runs here and not on the executor.")
