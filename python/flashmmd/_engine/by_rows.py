"""Runs the engines that read every row's labels. A kernel that one cannot resolve falls to the next."""

from dataclasses import replace

import numpy as np

from .._base.types import Bools, Floats
from .._kernels.bank import Bank
from .._kernels.built_in import Kernel
from .._kernels.own import FunctionKernel
from .._units.labellings import Labellings
from . import costs
from .bank_rows import BankRows
from .centring import null_scores, null_weight_sets, scores_from_sums
from .cpu import CpuBackend, HostRows
from .estimates import FEWEST_FOR_SPREAD, NEGLIGIBLE_ROUNDING, Estimates, unbiased
from .far_rows import sums_around_far_rows
from .gram import gram_sums
from .plan import Plan, make_plan
from .sums import PairSums
from .sweep.column import ColumnDistances, SortedColumn
from .sweep.exponentials import has_terms
from .sweep.walks import Sweep


class RowEngines:
    """Fills `sums` on construction, by the sweep engine, then the count engine, then gram."""

    def __init__(self, work: BankRows, plan: Plan, labellings: Labellings, sums: PairSums) -> None:
        self._work, self._labellings, self._sums = work, labellings, sums
        self._swept: list[int] = []
        backend, counted = work.backend, list[int]()
        if plan.swept:
            self._run_sweep(list(plan.swept))
            counted = self._count_the_unswept(plan.may_approximate)
        elif work.may_round:
            work.kernels, counted = self._fast_sums(work.bank, plan.may_approximate, sums)
        else:
            work.kernels = work.exact_kernels()
        self.rounded = [k for k in counted if not work.has_spike(work.kernels[k])]
        rest = work.all_but(self.rounded + self._swept)
        if (work.may_round or plan.swept) and rest and backend.name == "cpu":
            seconds = costs.gram_seconds(work.samples.rows, work.samples.columns, len(rest), labellings.count)
            advice = "Some kernels need the gram engine. Pooled ranks or a logarithm may avoid that."
            work.runtime.announce(seconds, advice)
        functions = [k for k in rest if isinstance(work.kernels[k], FunctionKernel)]
        gram_sums(work.sources([k for k in rest if k not in functions]), labellings, backend, sums)
        if functions:
            work.warn_if_kept_here(functions[0], "the gram engine")
            gram_sums(work.sources(functions), labellings, CpuBackend(work.runtime), sums)
        served = ((backend.fast_engine, self.rounded), ("gram", rest), ("sweep", self._swept))
        self.name = "+".join(sorted({name for name, kernels in served if kernels}))

    def is_sweep_too_coarse(self, estimates: Estimates) -> bool:
        return bool(self._swept and self._rounding_dominates(estimates, self._sums)[self._swept].any())

    def null_scores(self, w0: Floats) -> Floats:
        """Return K w0 as (kernels, rows); see centring.py."""
        work = self._work
        scores = np.empty((len(work.kernels), len(w0)))
        for k in self._swept:
            sums = self._sweep.row_sums(work.kernels[k], null_weight_sets(w0))
            scores[k] = scores_from_sums(sums[None], w0)
        on_host = work.rows if work.backend.name == "cpu" else HostRows(work.rows.on_host())
        for source, positions in work.sources(work.all_but(self._swept), on_host):
            scores[positions] = null_scores(source, w0, work.runtime)
        return scores

    def _fast_sums(
        self, bank: Bank, may_approximate: bool, sums: PairSums
    ) -> tuple[tuple[Kernel, ...], list[int]]:
        """Return the bank's kernels, and the positions of those whose sums the fast path has filled."""
        work, labellings, points = self._work, self._labellings, self._work.distance_points
        kernels, done = work.backend.fast_sums(points, bank, labellings, work.sample, may_approximate, sums)
        if work.backend.name == "cpu":
            done += sums_around_far_rows(work, replace(bank, entries=kernels), done, labellings, sums)
        return kernels, done

    def _run_sweep(self, positions: list[int]) -> None:
        """Choose the whole bank's bandwidths, and fill the sums of the kernels that the sweep resolves."""
        work = self._work
        self._sweep = Sweep(SortedColumn.of(work.float64_points), work.runtime)
        distances = ColumnDistances(self._sweep.column, work.runtime)
        work.kernels = work.bank.kernels(dict.fromkeys(work.bank.wanted_distances, distances))
        sums, is_accurate = self._sweep.sums([work.kernels[k] for k in positions], self._labellings)
        with np.errstate(over="ignore", invalid="ignore"):
            estimates = unbiased(sums, work.samples.rows, self._labellings.marked())
        is_accurate &= np.isfinite(estimates.tolerance)
        kept = np.flatnonzero(is_accurate & ~self._rounding_dominates(estimates, sums)).tolist()
        self._swept = [positions[k] for k in kept]
        self._sums.take(self._swept, sums, kept)

    def _rounding_dominates(self, estimates: Estimates, sums: PairSums) -> Bools:
        """Return for each kernel whether the sweep's own rounding hides what another engine would show.

        This reads all labellings alike, so the level stays exact.
        """
        column, values = self._sweep.column, estimates.values
        if values.shape[1] < FEWEST_FOR_SPREAD:
            return np.zeros(len(values), np.bool_)
        unequal = 1 - column.equal_pairs / column.pairs
        elsewhere = sums.rounding(self._work.samples.rows) * (unequal if unequal < 0.5 else 1)
        with np.errstate(invalid="ignore"):
            deviation = values.std(axis=1)
        is_coarser = sums.walk_rounding > np.maximum(NEGLIGIBLE_ROUNDING * deviation, 2 * elsewhere)
        return np.asarray(is_coarser & (deviation > elsewhere))

    def _count_the_unswept(self, may_approximate: bool) -> list[int]:
        """Return the positions of the kernels that the count engine then resolved."""
        work, labellings = self._work, self._labellings
        if not (left := work.all_but(self._swept)):
            return []
        bank = replace(work.bank, entries=tuple(work.kernels[k] for k in left))
        runtime = replace(work.runtime, device="cpu")
        plan = make_plan(work.samples, bank, labellings, runtime, may_approximate, may_sweep=False)
        work.may_round = not plan.is_exact
        if not work.may_round:
            return []
        if any(map(has_terms, bank.templates)):  # No caller could have foreseen this pass.
            reason = "Some kernels are too narrow or too wide for the sweep, and need a pass over all pairs."
            work.runtime.announce(plan.seconds, reason)
        sums = PairSums.zeros(len(left), labellings.count)
        done = self._fast_sums(bank, may_approximate, sums)[1]
        self._sums.take([left[k] for k in done], sums, done)
        return [left[k] for k in done]
