"""The work on pairs of rows: all of them, or within a budget. Spaces hold the shuffled rows."""

from dataclasses import dataclass, field, replace

import numpy as np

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
from .views import Gauge, View

_FAMILIES = {"distances": ("laplace", "gaussian"), "ranks": ("laplace",), "whitened": ("gaussian",)}
_COARSE_BANDWIDTHS = 4  # of one family, as each costs a feature per landmark
_BRIEF_LABELLINGS = 512  # enough to rank kernels


def _coarse_grid(distances: PooledDistances, size: int) -> Floats:
    """Without the narrow end, where a few landmarks cover little."""
    return wide_grid(distances, size + 1)[1:]


@dataclass(frozen=True)
class FullPasses:
    permutations: Permutations
    runtime: Runtime
    _kept: dict[str, Resampling] = field(default_factory=dict)  # for the rounds of a far tail

    def over(
        self, spaces: dict[str, Array], permutations: Permutations, gauge: Gauge
    ) -> tuple[list[KernelView], list[View]]:
        if self._kept:
            return [
                _kernel_view(name, run.under(permutations), gauge) for name, run in self._kept.items()
            ], []
        problems = {
            name: (Samples.of_pooled(space), bank_of(_FAMILIES[name])) for name, space in spaces.items()
        }
        plans = [plan_test(samples, permutations, bank, self.runtime) for samples, bank in problems.values()]
        seconds, found = [own.seconds for own in plans], []
        explanations = 2 * costs.table_seconds(
            len(permutations.order) ** 2, spaces["distances"].shape[1], [Gaussian(1)]
        )
        replace(plans[0], seconds=sum(seconds) + explanations).announce(
            self.runtime, "For less work, pass max_pairs='auto'."
        )
        for plan, (name, (samples, bank)) in zip(plans, problems.items(), strict=True):
            run = resample(samples, _in_place(permutations), bank, self.runtime, plan)
            found.append(_kernel_view(name, run, gauge))
            if permutations.far_draws:
                self._kept[name] = run
            del run
        return found, []

    def brief(self, name: str, space: Array) -> list[KernelView]:
        """Enough to choose a witness by."""
        permutations = self.permutations.shortened(_BRIEF_LABELLINGS)
        run = resample(Samples.of_pooled(space), _in_place(permutations), bank_of(["laplace"]), self.runtime)
        return [_kernel_view(name, run, Gauge.of(permutations, self.runtime))]

    def row_means(self, space: Array, kernel: Kernel, is_nearby: bool) -> Floats:
        return row_means(
            space[np.argsort(self.permutations.order)], self.permutations.sample_sizes, kernel, self.runtime
        )


@dataclass(frozen=True)
class BudgetedPasses:
    """The rows are in nearby order."""

    permutations: Permutations
    budget: Budget
    runtime: Runtime

    def over(
        self, spaces: dict[str, Array], permutations: Permutations, gauge: Gauge
    ) -> tuple[list[KernelView], list[View]]:
        """Also the boxes, which are the same in every space."""
        found: list[KernelView] = []
        boxes: dict[str, Floats] = {}
        for index, (name, space) in enumerate(spaces.items()):
            scales = self._scales(space, _FAMILIES[name], permutations, with_cells=index == 0)
            found += _kernel_views(name, scales, gauge)
            boxes |= {f"boxes of {size:,} rows": squares for size, squares in scales.cells.items()}
        return found, [View("boxes", gauge.statistics(boxes))] if boxes else []

    def brief(self, name: str, space: Array) -> list[KernelView]:
        permutations = self.permutations.shortened(_BRIEF_LABELLINGS)
        return _kernel_views(
            name,
            self._scales(space, ("laplace",), permutations, with_cells=False),
            Gauge.of(permutations, self.runtime),
        )

    def row_means(self, space: Array, kernel: Kernel, is_nearby: bool) -> Floats:
        order, block_rows = self.permutations.order, self.budget.block_rows if is_nearby else None
        means, in_x = np.empty((2, len(order))), order < self.permutations.sample_sizes[0]
        means[:, order] = approximate_row_means(space, in_x, kernel, block_rows, self.runtime)
        return means

    def _scales(
        self,
        space: Array,
        families: tuple[str, ...],
        permutations: Permutations,
        with_cells: bool,
    ) -> Scales:
        banks = bank_of(families[-1:], _COARSE_BANDWIDTHS).with_rule(_coarse_grid), bank_of(families)
        return Scales.of(reader_of(space), None, banks, self.budget, permutations, self.runtime, with_cells)


def _in_place(permutations: Permutations) -> Permutations:
    return replace(permutations, order=np.arange(len(permutations.order)))


def _kernel_view(name: str, run: Resampling, gauge: Gauge) -> KernelView:
    return KernelView.of(name, run.statistics.kernels, run.estimates, run.statistics, gauge)


def _kernel_views(name: str, scales: Scales, gauge: Gauge) -> list[KernelView]:
    return [
        KernelView.of(name, scales.coarse_kernels, scales.coarse, scales, gauge),
        KernelView.of(name, scales.fine_kernels, scales.fine, scales, gauge, is_nearby=True),
    ]
