"""The engines' one entry point: carries out a plan, and turns the sums into statistics."""

import copy
import functools
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from .._bank import Bank
from .._input import Samples
from .._kernels import DISTANCES, Kernel, Linear, Measure, Precomputed
from .._own_kernels import BlockKernel, DistanceKernel, OwnKernel
from .._remarks import warn
from .._types import Bools, Floats, Ints
from .._units.design import Design
from .._units.design_labellings import of_units, units_of
from .._units.labellings import Labellings
from . import costs
from .backend import Rows
from .centring import null_scores, null_weight_sets, null_weights, scores_from_sums
from .column import ColumnDistances, SortedColumn
from .cpu import CpuBackend, HostRows
from .devices import open_backend
from .exponentials import has_terms
from .frame import SAMPLE_ROWS, Extent, distance_frame, identity_frame, product_frame
from .function_source import FunctionSource
from .gram import MOST_ROWS_FOR_EXACT_QUANTILES, MatrixSource, PointSource, gram_sums
from .plan import Plan, make_plan
from .points import Points
from .runtime import Runtime
from .sums import PairSums, float32_tolerance, require_none_overflows
from .sweep import Sweep
from .table import Pass, RowTotals, UnitTable, fill_sums, ordered_sums
from .table_pilot import TablePilot
from .terms import TermKind, Terms, exact_term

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
        plan: Plan,
    ) -> None:
        bank.require_no_masks(samples.has_booleans)
        costs.require_bytes(plan.bytes)
        try:
            backend = open_backend(plan.device, runtime)
        except RuntimeError as error:
            if runtime.device != "auto":
                raise
            warn(f"Using the CPU. {error}")
            plan = make_plan(
                samples, bank, labellings, replace(runtime, device="cpu"), plan.is_test, plan.may_use_table
            )
            backend = CpuBackend(runtime)
        self.plan, self._backend, self._samples, self._order = plan, backend, samples, random_order
        self._size, self._bank, self._labellings = samples.rows, bank, labellings
        self._rows = backend.load(samples, random_order if plan.is_test else None)
        self._sample = np.arange(min(SAMPLE_ROWS, self._size)) if plan.is_test else random_order[:SAMPLE_ROWS]
        self._sums = PairSums.zeros(len(bank.templates), labellings.count)
        self._goes_fast = not plan.is_exact
        self._passes: list[Pass] = []  # of the table engine
        self._swept: list[int] = []
        self._fast: list[int] = []  # the kernels that were rounded
        self.device = backend.name
        self.engine = self._table_sums() if plan.engine == "table" else self._row_label_sums()
        if bank.own_kernels:  # as gram would, refuse one that is not finite between equal rows
            self._values(*np.zeros((2, 1), np.int64))
        self._narrowed = self._fast  # the kernels whose distances were rounded to float32
        if bank.distances and self._distance_points.frame.is_float32:
            self._narrowed = [k for k, kernel in enumerate(self.kernels) if kernel._measure in DISTANCES]
        require_none_overflows(self.kernels, self._sums.total + self._sums.split.sum(axis=1))

    def under(self, labellings: Labellings) -> "KernelStatistics":
        """The same kernels under other labellings of the same units. A table is not summed again."""
        runtime = self._backend.runtime
        if not self._passes:
            costs.require_workspace(self._size, len(self.kernels), labellings.count, runtime.threads)
            return KernelStatistics(self._samples, self._order, self._bank, labellings, runtime, self.plan)
        other = copy.copy(self)
        other._labellings, other._sums = labellings, PairSums.zeros(len(self.kernels), labellings.count)
        fill_sums(self._passes, labellings, self._size, runtime, other._sums)
        return other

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
        return self._sums.biased(
            rows, marked, self._marked_sums(diagonal, self._labellings), diagonal.sum(axis=1)
        )

    def centred(self, chances: Floats, yardsticks: slice) -> Estimates:
        """For labellings that mark each row with these probabilities: |d - d0|², less its mean."""
        rows, marked, plain = self._size, self._labellings.marked(), self.unbiased()
        values = plain.values
        # The unmarked side's sum is had by subtraction, which loses digits where that side is small.
        tolerance = plain.tolerance * max(1.0, (rows / (rows - marked.max())) ** 2 / 32)
        if (w0 := null_weights(chances)) is not None:
            design = units_of(self._labellings) if self._passes else None
            scores = self._null_scores(w0) if design is None else self._unit_null_scores(w0, design)
            within = self._marked_sums(
                scores, self._labellings if design is None else of_units(self._labellings)
            )
            values -= 2 * (within / marked - (scores.sum(axis=1, keepdims=True) - within) / (rows - marked))
            # The new term is at most twice as large as those of U, taken from no origin.
            tolerance = 3 * np.maximum(tolerance, self._sums.rounding(rows))
        return Estimates(values - values[:, yardsticks].mean(axis=1, keepdims=True), tolerance)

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

    def _row_label_sums(self) -> str:
        """Fill the sums by the engines that read every row's labels. Returns their names."""
        backend, plan, labellings, runtime = self._backend, self.plan, self._labellings, self._backend.runtime
        done: list[int] = []
        if plan.swept:
            self._sweep_sums(list(plan.swept))
            done = self._fast_sums_of_unswept()
        elif self._goes_fast:
            self.kernels, done = backend.fast_sums(
                self._distance_points, self._bank, labellings, self._sample, plan.is_test, self._sums
            )
        else:
            self.kernels = self._choose_bandwidths()
        self._fast = [k for k in done if not self._has_spike(self.kernels[k])]
        rest = sorted(set(range(len(self.kernels))) - {*self._fast, *self._swept})
        if (self._goes_fast or plan.swept) and rest and backend.name == "cpu":
            runtime.announce(
                costs.gram_seconds(self._size, self._samples.columns, len(rest), labellings.count),
                "Some kernels need the gram engine. Pooled ranks or a logarithm may avoid that.",
            )
        own = [k for k in rest if isinstance(self.kernels[k], OwnKernel)]
        gram_sums(self._sources(sorted(set(rest) - set(own))), labellings, backend, self._sums)
        if own:
            self._warn_if_kept_here(own[0], "the gram engine")
            gram_sums(self._sources(own), labellings, CpuBackend(runtime), self._sums)
        served = ((backend.fast_engine, self._fast), ("gram", rest), ("sweep", self._swept))
        return "+".join(sorted({name for name, used in served if used}))

    def _table_sums(self) -> str:
        backend, bank, runtime = self._backend, self._bank, self._backend.runtime
        assert isinstance(backend, CpuBackend)
        passes: list[tuple[Points, Terms]] = []
        if bank.distances:
            pilot = TablePilot.of(self._distance_points, bank.distances, CpuBackend(runtime))
            self.kernels = pilot.kernels(bank)
            smooth = {k: own for k, own in enumerate(self.kernels) if not self._has_spike(own)}
            if terms := [] if self.plan.is_exact else pilot.terms(smooth, bank):
                passes.append((self._distance_points, Terms(terms)))
                self._fast = [k for term in terms if term.spec[0] != TermKind.EXACT for k in term.positions]
        else:
            self.kernels = bank.kernels({})
        left = sorted(set(range(len(self.kernels))) - {k for _, own in passes for k in own.positions})
        sources, design = self._sources(left), units_of(self._labellings)
        passes += [
            (source.points, Terms(list(map(exact_term, source.specs, positions))))
            for source, positions in sources
            if isinstance(source, PointSource)
        ]
        from_caller = [(source, own[0]) for source, own in sources if not isinstance(source, PointSource)]
        pairs = self._size**2 / (1 if design is None else 2)
        runtime.progress.expect(
            sum(costs.term_seconds(pairs, points.columns, terms.specs) for points, terms in passes)
            + sum(source.seconds(0) for source, _ in from_caller)
        )
        if design is None:
            marked = int(self._labellings.marked()[0])
            self._passes += [RowTotals.of(points, terms, marked, backend) for points, terms in passes]
        else:
            self._passes += [UnitTable.of(points, terms, design, backend) for points, terms in passes]
            for source, position in from_caller:
                self._warn_if_kept_here(position, "a table of its own")
                with runtime.step(source.seconds(0)):
                    self._passes.append(UnitTable.of_blocks(source, position, design, runtime))
        fill_sums(self._passes, self._labellings, self._size, runtime, self._sums)
        return "table"

    def _warn_if_kept_here(self, position: int, need: str) -> None:
        if self._backend.runtime.workers is not None and isinstance(self.kernels[position], OwnKernel):
            warn(f"{self.kernels[position]} needs {need}, so it runs here and not on the executor.")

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

    def _fast_sums_of_unswept(self) -> list[int]:
        backend, labellings = self._backend, self._labellings
        if not (left := sorted(set(range(len(self.kernels))) - set(self._swept))):
            return []
        bank = replace(self._bank, entries=tuple(self.kernels[k] for k in left))
        runtime, is_test = replace(backend.runtime, device="cpu"), self.plan.is_test
        plan = make_plan(self._samples, bank, labellings, runtime, is_test, may_sweep=False)
        self._goes_fast = not plan.is_exact
        if not self._goes_fast:
            return []
        if any(map(has_terms, bank.templates)):  # which no caller could foresee
            backend.runtime.announce(
                plan.seconds,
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

    def _marked_sums(self, scores: Floats, labellings: Labellings) -> Floats:
        """From (kernels, rows) to (kernels, labellings)."""
        sums = []
        for start, stop in costs.labelling_chunks(labellings.count):
            words = self._backend.labels_on_host(labellings, start, stop)
            sums.append(self._backend.runtime.runner.marked_sums(scores, words))
        return np.hstack(sums)

    def _unit_null_scores(self, w0: Floats, design: Design) -> Floats:
        by_unit, scores = design.by_unit(w0), np.empty((len(self.kernels), len(design.sizes)))
        for table in self._passes:
            assert isinstance(table, UnitTable)
            sums = table.terms.by_kernel(ordered_sums(table.tables, null_weight_sets(by_unit)))
            scores[table.terms.positions] = scores_from_sums(sums, by_unit, design.sizes)
        return scores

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
