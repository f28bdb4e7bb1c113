"""The engines' one entry point: chooses an engine for each kernel and turns the sums into statistics."""

import functools
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from .._bank import Bank
from .._checks import warn
from .._input import Samples
from .._kernels import DISTANCES, Kernel, Linear, Measure, Precomputed
from .._labels import Labellings, RandomLabellings
from .._own_kernels import BlockKernel, DistanceKernel, OwnKernel
from .._types import Bools, Floats, Ints
from . import costs
from .backend import Rows
from .centring import null_scores, null_weight_sets, null_weights, scores_from_sums
from .column import ColumnDistances, SortedColumn
from .cpu import CpuBackend, HostRows
from .devices import choose_backend
from .exponentials import has_terms
from .frame import SAMPLE_ROWS, Extent, distance_frame, identity_frame, product_frame
from .function_source import FunctionSource
from .gram import MOST_ROWS_FOR_EXACT_QUANTILES, MatrixSource, PointSource, gram_sums
from .points import Points
from .runtime import Runtime
from .sums import PairSums, float32_tolerance, require_none_overflows
from .sweep import Sweep

# Rounding is harmless while it stays below this share of the null deviation.
_NEGLIGIBLE_ROUNDING = 0.01
# A fast path errs by under 1% of the plain null deviation, so by about a tenth of one this narrow.
_NARROWEST_FAST_NULL = 1 / 16
_DEVIATION_ROWS = 48
_FEWEST_FOR_SPREAD = 20  # labellings

AnySource: TypeAlias = PointSource | MatrixSource | FunctionSource


@dataclass(frozen=True)
class Estimates:
    values: Floats  # (kernels, labellings)
    tolerance: Floats  # per kernel: values closer than this are tied

    def is_blind(self, extent: Extent) -> bool:
        """Whether rounding hides every kernel's variation between labellings, though the rows vary."""
        some = self.values[:, :256]
        hidden = self.tolerance >= _NEGLIGIBLE_ROUNDING * np.ptp(some, axis=1) / 4
        # With all rows equal but one, the unbiased statistic really is constant.
        return bool(
            hidden.all() and some.shape[1] >= _FEWEST_FOR_SPREAD and np.count_nonzero(extent.gaps) > 2
        )


def _require_distances(kernels: list[Kernel]) -> None:
    for kernel in kernels:
        if kernel._measure not in DISTANCES:
            raise ValueError(
                f"engine='count' serves kernels that are functions of a distance, and {kernel} is not. "
                "Use engine='auto' or 'gram'."
            )


class KernelStatistics:
    """Every kernel of a bank under every labelling. All the quadratic work happens on construction.

    `random_order` is a permutation of the rows that is independent of the labels. A test's labellings
    refer to the rows in that order, and a test may take a faster path unasked. Otherwise the rows stay as
    they are, and the order only picks those that pilots read.
    """

    kernels: tuple[Kernel, ...]
    device: str
    engine: str

    def __init__(
        self,
        samples: Samples,
        random_order: Ints,
        bank: Bank,
        labellings: Labellings,
        runtime: Runtime,
        is_test: bool,
    ) -> None:
        templates = bank.templates
        if runtime.engine == "count":
            _require_distances(templates)
        bank.require_no_masks(samples.has_booleans)
        swept = costs.auto_plan(samples.rows, samples.columns, bank, labellings.count, is_test)[0]
        swept = swept if runtime.engine == "auto" and not runtime.device.startswith("cuda") else []
        holds_labels = bool(swept) or runtime.workers is None or not isinstance(labellings, RandomLabellings)
        costs.require_workspace(samples.rows, len(templates), labellings.count, runtime.threads, holds_labels)
        backend = self._backend = choose_backend(runtime, samples, bank, labellings.count, is_test)
        self._size, self._bank, self._labellings = samples.rows, bank, labellings
        self._rows = backend.load(samples, random_order if is_test else None)
        self._sample = np.arange(min(SAMPLE_ROWS, self._size)) if is_test else random_order[:SAMPLE_ROWS]
        self._sums = PairSums.zeros(len(templates), labellings.count)
        self._goes_fast = False

        self._swept: list[int] = []
        done: list[int] = []
        if swept and backend.name == "cpu":
            self._sweep_sums(swept)
            done = self._fast_sums_of_unswept(samples, is_test)
        elif backend.goes_fast(samples, self._rows, bank, labellings.count, is_test):
            self._goes_fast = True
            self.kernels, done = backend.fast_sums(
                self._distance_points, bank, labellings, self._sample, is_test, self._sums
            )
        else:
            self.kernels = self._choose_bandwidths()
        self._fast = done = [k for k in done if not self._has_spike(self.kernels[k])]
        rest = sorted(set(range(len(templates))) - {*done, *self._swept})
        if (self._goes_fast or swept) and rest and backend.name == "cpu":
            runtime.announce(
                costs.gram_seconds(samples.rows, samples.columns, len(rest), labellings.count),
                "Some kernels need the gram engine. Pooled ranks or a logarithm may avoid that.",
            )
        own = [k for k in rest if isinstance(templates[k], OwnKernel)]
        gram_sums(self._sources(sorted(set(rest) - set(own))), labellings, backend, self._sums)
        if own:
            if runtime.workers is not None:
                warn(
                    f"{self.kernels[own[0]]} needs the gram engine, so it runs here and not on the executor."
                )
            gram_sums(self._sources(own), labellings, CpuBackend(runtime), self._sums)
        if bank.own_kernels:  # as gram would, refuse one that is not finite between equal rows
            self._values(*np.zeros((2, 1), np.int64))
        self._narrowed = done  # the kernels whose distances were rounded to float32
        if bank.distances and self._distance_points.frame.is_float32:
            self._narrowed = [k for k, kernel in enumerate(templates) if kernel._measure in DISTANCES]
        served = ((backend.fast_engine, done), ("gram", rest), ("sweep", self._swept))
        engines = {name for name, used in served if used}
        self.device, self.engine = backend.name, "+".join(sorted(engines))
        require_none_overflows(self.kernels, self._sums.total + self._sums.split.sum(axis=1))

    def unbiased(self) -> Estimates:
        values, tolerance = self._sums.unbiased(self._size, self._labellings.marked())
        if self._narrowed:
            tolerance[self._narrowed] += float32_tolerance(values[self._narrowed], tolerance[self._narrowed])
        return Estimates(values, tolerance)

    def biased(self) -> Floats:
        rows, marked = self._size, self._labellings.marked()
        diagonal = self._values(np.arange(rows), np.arange(rows))
        if (diagonal == diagonal[:, :1]).all():
            return self._sums.biased(rows, marked, diagonal[:, :1] * marked, diagonal[:, 0] * rows)
        return self._sums.biased(rows, marked, self._marked_sums(diagonal), diagonal.sum(axis=1))

    def centred(self, chances: Floats) -> Estimates:
        """For labellings that mark each row with these probabilities: |d - d0|², less its mean over them."""
        rows, marked, plain = self._size, self._labellings.marked(), self.unbiased()
        values = plain.values
        # The unmarked side's sum is had by subtraction, which loses digits where that side is small.
        tolerance = plain.tolerance * max(1.0, (rows / (rows - marked.max())) ** 2 / 32)
        if (w0 := null_weights(chances)) is not None:
            scores = self._null_scores(w0)
            within = self._marked_sums(scores)
            values -= 2 * (within / marked - (scores.sum(axis=1, keepdims=True) - within) / (rows - marked))
            # The new term is at most twice as large as those of U, taken from no origin.
            tolerance = 3 * np.maximum(tolerance, self._sums.rounding(rows))
        return Estimates(values - values.mean(axis=1, keepdims=True), tolerance)

    def paired(self, pairs: Ints) -> Estimates:
        """The wild bootstrap's statistic, for labellings that split each of these pairs."""
        pair_total = self._values(pairs[:, 0], pairs[:, 1]).sum(axis=1)
        return Estimates(self._sums.paired(self._size, pair_total), 2 * self.unbiased().tolerance)

    def sums_of_squares(self) -> Floats:
        """Of each kernel, over the ordered pairs i != j."""
        squares = self._sums.squares.copy()
        # Linear ran on centred rows, which changes this and nothing else.
        if linear := [k for k, kernel in enumerate(self.kernels) if isinstance(kernel, Linear)]:
            points, any_labels = (
                self._rows.points(identity_frame(self._extent)),
                self._backend.labels(self._labellings, 0, 1),
            )
            squares[linear] = self._backend.gram(points, points.specs([Linear()]), any_labels)[2][0, 1]
        require_none_overflows(self.kernels, squares)
        return 2 * squares

    def is_blind(self, estimates: Estimates) -> bool:
        return estimates.is_blind(self._extent)

    def is_too_coarse(self, centred: Estimates) -> bool:
        """Whether a design, such as closely matched pairs, narrows the null beyond a fast path's accuracy."""
        if self._swept and self._drowns(centred, self._sums)[self._swept].any():
            return True
        if not self._fast:
            return False
        rows = min(_DEVIATION_ROWS, self._size)
        first, second = np.triu_indices(rows, 1)
        values = self._values(first, second)[self._fast]
        gram = np.zeros((len(values), rows, rows))
        gram[:, first, second] = gram[:, second, first] = values
        sums = gram.sum(axis=2)
        values -= (sums[:, first] + sums[:, second] - sums.sum(axis=1)[:, None] / (rows - 1)) / (rows - 2)
        marked = self._labellings.marked().mean()
        plain = np.sqrt(2 * np.mean(values**2, axis=1)) * (1 / marked + 1 / (self._size - marked))
        return bool((centred.values[self._fast].std(axis=1) < _NARROWEST_FAST_NULL * plain).any())

    @functools.cached_property
    def _sweep(self) -> Sweep:
        return Sweep(SortedColumn.of(self._float64_points), self._backend.runtime)

    def _sweep_sums(self, positions: list[int]) -> None:
        """Choose the whole bank's bandwidths, and fill the sums of the kernels that the sweep resolves."""
        distances = ColumnDistances(self._sweep.column, self._backend.runtime)
        self.kernels = self._bank.kernels(dict.fromkeys(self._bank.wanted_distances, distances))
        sums, is_accurate = self._sweep.sums([self.kernels[k] for k in positions], self._labellings)
        with np.errstate(over="ignore", invalid="ignore"):
            estimates = Estimates(*sums.unbiased(self._size, self._labellings.marked()))
        is_accurate &= np.isfinite(estimates.tolerance)
        kept = np.flatnonzero(is_accurate & ~self._drowns(estimates, sums)).tolist()
        self._swept = [positions[k] for k in kept]
        self._sums.take(self._swept, sums, kept)

    def _drowns(self, estimates: Estimates, sums: PairSums) -> Bools:
        """By kernel, whether the sweep's own rounding hides what another engine would show.

        This reads all labellings alike, so the level stays exact.
        """
        column, values = self._sweep.column, estimates.values
        if values.shape[1] < _FEWEST_FOR_SPREAD:
            return np.zeros(len(values), np.bool_)
        unequal = 1 - column.equal_pairs / column.pairs
        elsewhere = sums.rounding(self._size) * (unequal if unequal < 0.5 else 1)
        with np.errstate(invalid="ignore"):
            deviation = values.std(axis=1)
        is_coarser = sums.walk_rounding > np.maximum(_NEGLIGIBLE_ROUNDING * deviation, 2 * elsewhere)
        return np.asarray(is_coarser & (deviation > elsewhere))

    def _fast_sums_of_unswept(self, samples: Samples, is_test: bool) -> list[int]:
        backend, labellings = self._backend, self._labellings
        if not (left := sorted(set(range(len(self.kernels))) - set(self._swept))):
            return []
        bank = replace(self._bank, entries=tuple(self.kernels[k] for k in left))
        self._goes_fast = backend.goes_fast(samples, self._rows, bank, labellings.count, is_test)
        if not self._goes_fast:
            return []
        if any(map(has_terms, bank.templates)):  # which no caller could foresee
            backend.runtime.announce(
                costs.distance_seconds(samples.rows, 1, bank, labellings.count)[0],
                "Some kernels are too narrow or too wide for the sweep, and need a pass over all pairs.",
            )
        sums = PairSums.zeros(len(left), labellings.count)
        done = backend.fast_sums(self._distance_points, bank, labellings, self._sample, is_test, sums)[1]
        self._sums.take([left[k] for k in done], sums, done)
        return [left[k] for k in done]

    def _has_spike(self, kernel: Kernel) -> bool:
        """Whether it singles out a distance that the rows have exactly, which no bin could show."""
        if not isinstance(kernel, DistanceKernel):
            return False
        rows, points = self._sample[:_DEVIATION_ROWS], self._float64_points
        first, second = np.triu_indices(len(rows), 1)
        distances = self._backend.pair_measures(points, kernel._measure, rows[first], rows[second])
        exact, beside = kernel._at(distances * np.array([[1], [1 + 1e-9]]), points.frame.unit)
        return bool((np.abs(exact - beside) > _NEGLIGIBLE_ROUNDING * np.abs(exact).max()).any())

    def _choose_bandwidths(self) -> tuple[Kernel, ...]:
        backend, wanted = self._backend, self._bank.wanted_distances
        if not wanted or self._size <= MOST_ROWS_FOR_EXACT_QUANTILES:
            return self._bank.kernels({m: backend.exact_distances(self._distance_points, m) for m in wanted})
        points = self._distance_points
        histograms = backend.survey(points, {m: backend.pilot(points, m, self._sample) for m in wanted})
        return self._bank.kernels(
            {m: h.distances(points.rows, points.frame.unit) for m, h in histograms.items()}
        )

    @functools.cached_property
    def _extent(self) -> Extent:
        return self._rows.extent(self._sample)

    @functools.cached_property
    def _distance_points(self) -> Points:
        may_narrow = self._goes_fast or self._rows.dtype == np.float32
        return self._rows.points(
            distance_frame(self._extent, may_narrow, self._bank.smallest_given_bandwidth)
        )

    @functools.cached_property
    def _float64_points(self) -> Points:
        """For a function that may jump at a distance which the rows have exactly."""
        return self._rows.points(distance_frame(self._extent, False, np.inf))

    def _sources(self, positions: list[int], rows: Rows | None = None) -> list[tuple[AnySource, list[int]]]:
        """On the backend's device, unless `rows` has the same rows elsewhere."""
        rows = rows or self._rows
        sources: list[tuple[AnySource, list[int]]] = []
        groups: dict[tuple[Measure, bool], list[int]] = {}
        for k in positions:
            kernel = self.kernels[k]
            if isinstance(kernel, Precomputed):
                sources.append((MatrixSource.of(rows.on_host(), kernel), [k]))
            elif isinstance(kernel, OwnKernel):
                read = rows.on_host() if isinstance(kernel, BlockKernel) else self._float64_points
                source = FunctionSource(kernel, read, np.arange(self._size), self._backend.runtime.runner)
                sources.append((source, [k]))
            else:
                groups.setdefault((kernel._measure, isinstance(kernel, Linear)), []).append(k)
        for (measure, _), group in groups.items():
            if measure in DISTANCES:
                points = self._distance_points
                points = points if rows is self._rows else rows.points(points.frame)
            else:
                points = rows.points(product_frame(self._extent, (self.kernels[k] for k in group)))
            sources.append((PointSource(points, points.specs([self.kernels[k] for k in group])), group))
        return sources

    def _values(self, first: Ints, second: Ints) -> Floats:
        values = np.empty((len(self.kernels), len(first)))
        for source, positions in self._sources(list(range(len(self.kernels)))):
            values[positions] = source.values(self._backend, first, second)
        return values

    def _marked_sums(self, scores: Floats) -> Floats:
        """From (kernels, rows) to (kernels, labellings)."""
        sums = []
        for start, stop in costs.labelling_chunks(self._labellings.count):
            words = self._backend.labels_on_host(self._labellings, start, stop)
            sums.append(self._backend.runtime.runner.marked_sums(scores, words))
        return np.hstack(sums)

    def _null_scores(self, w0: Floats) -> Floats:
        runtime, scores = self._backend.runtime, np.empty((len(self.kernels), self._size))
        on_host = self._rows if self.device == "cpu" else HostRows(self._rows.on_host())
        for k in self._swept:
            scores[k] = scores_from_sums(
                self._sweep.row_sums(self.kernels[k], null_weight_sets(w0))[None], w0
            )
        sources = self._sources(sorted(set(range(len(self.kernels))) - set(self._swept)), on_host)
        runtime.progress.expect(sum(source.seconds(1) for source, _ in sources))
        for source, positions in sources:
            with runtime.step(source.seconds(1)):
                scores[positions] = null_scores(source, w0, runtime)
        return scores
