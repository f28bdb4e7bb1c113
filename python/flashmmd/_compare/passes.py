"""The work on pairs of rows: all of them, or within a budget. Spaces hold the rows in the plan's order."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._distances import PooledDistances, wide_grid
from .._engine import costs
from .._engine.runtime import Runtime
from .._explain.witness import row_means
from .._kernels import Kernel
from .._labels import Labellings, RandomLabellings
from .._large.budget import Budget
from .._large.label_stream import LabelStream
from .._large.near_sums import NearPairs
from .._large.nearby import reader_of
from .._large.scales import Scales
from .._methods.permutation import Permutations
from .._types import Array, Floats, Ints
from .approximate import approximate_row_means
from .kernel_views import KernelView, bank_of
from .views import View, statistics_of

_FAMILIES = {"distances": ("laplace", "gaussian"), "ranks": ("laplace",), "whitened": ("gaussian",)}
_COARSE_BANDWIDTHS = 4  # of one family, as each costs a feature per landmark


@dataclass(frozen=True)
class _Leading:
    """The first labellings, which are enough to rank kernels."""

    whole: Labellings

    @property
    def count(self) -> int:
        return min(self.whole.count, 512)

    def marked(self) -> Ints:
        return self.whole.marked()[: self.count]

    def words(self, runner: Any, start: int, stop: int) -> Any:
        return self.whole.words(runner, start, stop)


def _brief(plan: Permutations) -> Permutations:
    if isinstance(plan.labellings, RandomLabellings):  # which can be streamed, unlike _Leading
        return replace(plan, labellings=replace(plan.labellings, count=_Leading(plan.labellings).count))
    return plan if plan.enumerated else replace(plan, labellings=_Leading(plan.labellings))


def _coarse_grid(distances: PooledDistances, size: int) -> Floats:
    """Without the narrow end, where a few landmarks cover little."""
    return wide_grid(distances, size + 1)[1:]


@dataclass(frozen=True)
class FullPasses:
    plan: Permutations
    runtime: Runtime

    def over(self, spaces: dict[str, Array]) -> tuple[list[KernelView], list[View]]:
        rows, columns = spaces["distances"].shape
        seconds = [self._seconds(name, space) for name, space in spaces.items()]
        explanations, found = 4 * costs.gram_seconds(rows, columns, 1, 0), []
        if not self.runtime.device.startswith("cuda"):
            self.runtime.announce(sum(seconds) + explanations, "For less work, pass max_pairs='auto'.")
        for index, (name, space) in enumerate(spaces.items()):
            self.runtime.progress.reserve(sum(seconds[index + 1 :]) + explanations)
            found.append(KernelView.of(name, space, bank_of(_FAMILIES[name]), self.plan, self.runtime))
        self.runtime.progress.reserve(explanations / 2)
        return found, []

    def brief(self, name: str, space: Array) -> list[KernelView]:
        """Enough to choose a witness by."""
        return [KernelView.of(name, space, bank_of(["laplace"]), _brief(self.plan), self.runtime)]

    def row_means(self, space: Array, kernel: Kernel, is_nearby: bool) -> Floats:
        return row_means(space[np.argsort(self.plan.order)], self.plan.sample_sizes, kernel, self.runtime)

    def _seconds(self, name: str, space: Array) -> float:
        (rows, columns), count = space.shape, self.plan.labellings.count
        swept, seconds = costs.auto_plan(rows, columns, bank_of(_FAMILIES[name]), count, is_test=True)
        if swept and self.runtime.engine == "auto":
            return seconds
        return costs.count_seconds(rows, columns, len(_FAMILIES[name]), count)


@dataclass(frozen=True)
class BudgetedPasses:
    """The plan's order is a nearby order."""

    plan: Permutations
    budget: Budget
    labels: LabelStream
    runtime: Runtime

    def over(self, spaces: dict[str, Array]) -> tuple[list[KernelView], list[View]]:
        """Also the boxes, which are the same in every space."""
        blocks, count = NearPairs(self.budget.block_rows, 0, 0), self.plan.labellings.count
        # The features take about as long as the blocks.
        seconds = [
            2 * blocks.seconds(len(space), space.shape[1], len(_FAMILIES[name]), count)
            for name, space in spaces.items()
        ]
        found: list[KernelView] = []
        boxes: dict[str, Floats] = {}
        for index, (name, space) in enumerate(spaces.items()):
            self.runtime.progress.reserve(sum(seconds[index + 1 :]) + seconds[-1])
            scales = self._scales(space, _FAMILIES[name], self.plan, self.labels, with_cells=index == 0)
            found += _kernel_views(name, scales)
            boxes |= {f"boxes of {size:,} rows": squares for size, squares in scales.cells.items()}
        self.runtime.progress.reserve(0)
        return found, [View("boxes", statistics_of(boxes))] if boxes else []

    def brief(self, name: str, space: Array) -> list[KernelView]:
        plan = _brief(self.plan)
        labels = LabelStream(plan.labellings, len(space), self.runtime.runner)
        return _kernel_views(name, self._scales(space, ("laplace",), plan, labels, with_cells=False))

    def row_means(self, space: Array, kernel: Kernel, is_nearby: bool) -> Floats:
        order, block_rows = self.plan.order, self.budget.block_rows if is_nearby else None
        means, in_x = np.empty((2, len(order))), order < self.plan.sample_sizes[0]
        means[:, order] = approximate_row_means(space, in_x, kernel, block_rows, self.runtime)
        return means

    def _scales(
        self,
        space: Array,
        families: tuple[str, ...],
        plan: Permutations,
        labels: LabelStream,
        with_cells: bool,
    ) -> Scales:
        banks = bank_of(families[-1:], _COARSE_BANDWIDTHS).with_rule(_coarse_grid), bank_of(families)
        return Scales.of(reader_of(space), None, banks, self.budget, plan, labels, self.runtime, with_cells)


def _kernel_views(name: str, scales: Scales) -> list[KernelView]:
    return [
        KernelView.of_estimates(name, scales.coarse_kernels, scales.coarse, scales),
        KernelView.of_estimates(name, scales.fine_kernels, scales.fine, scales, is_nearby=True),
    ]
