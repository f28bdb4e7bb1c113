"""Passes over the pairs of rows, in full or within a budget. A space holds the shuffled rows."""

from dataclasses import dataclass, field, replace

import numpy as np

from .._base.sparse import rows_at
from .._base.types import Array, Floats
from .._engine import costs
from .._engine.near.budget import Budget
from .._engine.near.order import reader_of
from .._engine.near.scales import Scales
from .._engine.runtime import Runtime
from .._explain.witness import row_means
from .._kernels.bandwidths import PooledDistances, wide_grid
from .._kernels.built_in import Gaussian, Kernel
from .._methods.resampling import Resampling, plan_test, resample
from .._rows.samples import Samples
from .._units.permutations import Permutations
from .approximate import approximate_row_means
from .kernel_views import KernelView, bank_of
from .views import Scorer, View

_FAMILIES = {"distances": ("laplace", "gaussian"), "ranks": ("laplace",), "whitened": ("gaussian",)}
_COARSE_BANDWIDTHS = 4  # They are few and of one family, as each costs a feature per landmark.
_BRIEF_LABELLINGS = 512  # These are enough to rank kernels.

Passed = tuple[list[KernelView], list[View]]  # The second list has views that come free with the pass.


@dataclass(frozen=True)
class FullPasses:
    permutations: Permutations
    runtime: Runtime
    _kept: dict[str, Resampling] = field(default_factory=dict)  # The rounds of a far tail use these again.

    def over(self, spaces: dict[str, Array], permutations: Permutations, scorer: Scorer) -> Passed:
        if self._kept:
            return [_view(name, run.under(permutations), scorer) for name, run in self._kept.items()], []
        tasks = {name: (Samples.of_pooled(space), bank_of(_FAMILIES[name])) for name, space in spaces.items()}
        plans = [plan_test(samples, permutations, bank, self.runtime) for samples, bank in tasks.values()]
        rows, columns = spaces["distances"].shape
        # The witness and the effect size each take one more pass.
        seconds = 2 * costs.table_seconds(rows**2, columns, [Gaussian(1)]) + sum(p.seconds for p in plans)
        replace(plans[0], seconds=seconds).announce(self.runtime, "For less work, pass max_pairs='auto'.")
        views = []
        for plan, (name, (samples, bank)) in zip(plans, tasks.items(), strict=True):
            run = resample(samples, _without_shuffle(permutations), bank, self.runtime, plan)
            views.append(_view(name, run, scorer))
            if permutations.far_draws:
                self._kept[name] = run
            del run  # This frees its memory before the next pass.
        return views, []

    def brief(self, name: str, space: Array) -> list[KernelView]:
        """Score a few kernels just well enough to choose a witness."""
        few = self.permutations.shortened(_BRIEF_LABELLINGS)
        run = resample(Samples.of_pooled(space), _without_shuffle(few), bank_of(["laplace"]), self.runtime)
        return [_view(name, run, Scorer.of(few, self.runtime))]

    def row_means(self, space: Array, kernel: Kernel, is_nearby: bool) -> Floats:
        """Return each unshuffled row's mean kernel value with each sample."""
        unshuffled = rows_at(space, np.argsort(self.permutations.order))
        return row_means(unshuffled, self.permutations.sample_sizes, kernel, self.runtime)


@dataclass(frozen=True)
class BudgetedPasses:
    """Has the methods of `FullPasses`, for rows that are ordered by box."""

    permutations: Permutations
    budget: Budget
    runtime: Runtime

    def over(self, spaces: dict[str, Array], permutations: Permutations, scorer: Scorer) -> Passed:
        passes = [self._pass(name, s, _FAMILIES[name], permutations, scorer) for name, s in spaces.items()]
        return [view for views, _ in passes for view in views], passes[0][1]

    def brief(self, name: str, space: Array) -> list[KernelView]:
        few = self.permutations.shortened(_BRIEF_LABELLINGS)
        return self._pass(name, space, ("laplace",), few, Scorer.of(few, self.runtime))[0]

    def row_means(self, space: Array, kernel: Kernel, is_nearby: bool) -> Floats:
        order, box_rows = self.permutations.order, self.budget.box_rows if is_nearby else None
        means, in_x = np.empty((2, len(order))), order < self.permutations.sample_sizes[0]
        means[:, order] = approximate_row_means(space, in_x, kernel, box_rows, self.runtime)
        return means

    def _pass(
        self, name: str, space: Array, families: tuple[str, ...], permutations: Permutations, scorer: Scorer
    ) -> Passed:
        banks = bank_of(families[-1:], _COARSE_BANDWIDTHS).with_rule(_coarse_grid), bank_of(families)
        # All spaces have the same boxes, so only the first pass counts their rows.
        counts = families == _FAMILIES["distances"]
        scales = Scales.of(reader_of(space), None, banks, self.budget, permutations, self.runtime, counts)
        coarse = KernelView(name, scales.coarse_kernels, scales.coarse, scales, scorer)
        fine = KernelView(name, scales.fine_kernels, scales.fine, scales, scorer, is_nearby=True)
        boxes = {f"boxes of {size:,} rows": squares for size, squares in scales.box_counts.items()}
        return [coarse, fine], [View("boxes", scorer.statistics(boxes))] if boxes else []


def _coarse_grid(distances: PooledDistances, size: int) -> Floats:
    """Return bandwidths without the narrowest, at which a few landmarks cover little."""
    return wide_grid(distances, size + 1)[1:]


def _without_shuffle(permutations: Permutations) -> Permutations:
    return replace(permutations, order=np.arange(len(permutations.order)))


def _view(name: str, run: Resampling, scorer: Scorer) -> KernelView:
    return KernelView(name, run.statistics.kernels, run.estimates, run.statistics, scorer)
