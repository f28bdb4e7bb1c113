"""Runs every view on the shuffled rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._engine import costs
from .._engine.runtime import Runtime
from .._labels import Labellings
from .._machine import require_memory
from .._methods.permutation import Permutations
from .._types import Array, Ints
from .columns import ColumnTests, level_cells
from .contrasts import Contrasts
from .findings import ColumnFinding
from .kernel_views import KernelView, bank_of
from .pairs import CLASSES, MOST_CORRELATED, MOST_CROSSED, pairs_view
from .ranks import RankSpace, midranks
from .row_views import isolation_view, means_view
from .rows import PooledRows
from .views import View
from .whitening import WhitenedSpace
from .witnesses import FOCUSED, Witness

_FAMILIES = {"distances": ("laplace", "gaussian"), "ranks": ("laplace",), "whitened": ("gaussian",)}
_MOST_FOCUSED = 0.75  # of the features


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


@dataclass(frozen=True)
class AllViews:
    views: list[View]
    columns: tuple[ColumnFinding, ...]
    column_adjustment: str
    witness: Witness
    witness_rows: Array  # the unshuffled rows in the witness's space
    device: str
    engine: str

    @classmethod
    def of(cls, rows: PooledRows, plan: Permutations, runtime: Runtime) -> "AllViews":
        # The shuffled rows, their ranks, and the engine's two copies of either.
        require_memory(rows.features.size * (2 * rows.features.itemsize + 12), "Use fewer rows or columns.")
        shuffled, contrasts = rows.features[plan.order], Contrasts.of(plan, runtime)
        ranks = RankSpace(shuffled, rows.is_measurement).own(shuffled)
        spaces = {"distances": shuffled, "ranks": ranks}
        column_tests = ColumnTests(rows, ranks, contrasts)
        columns, adjustment = column_tests.findings()
        views, components = column_tests.views(), np.empty((len(shuffled), 0), np.float32)
        if whitening := WhitenedSpace.fit(shuffled, rows.is_measurement, runtime):
            spaces["whitened"] = whitened = whitening.transform(shuffled, runtime)
            components = whitened[:, : whitening.components]
            views += [
                means_view(components, contrasts),
                isolation_view(whitened, whitening.components, contrasts),
            ]
        views.append(pairs_view(*_pair_variables(rows, ranks, components, plan), contrasts))
        del contrasts, column_tests

        kernel_views = _kernel_views(spaces, plan, runtime)
        views += [kernel_views[0].detail(), *(found.view() for found in kernel_views)]
        focus = rows.features_from(np.array([column.differs for column in columns]))
        candidates = [*kernel_views]
        # A few columns' difference can drown among the others in every kernel of the test.
        if 0 < len(focus) <= ranks.shape[1] * _MOST_FOCUSED:
            spaces[FOCUSED] = ranks[:, focus]
            brief = plan if plan.enumerated else replace(plan, labellings=_Leading(plan.labellings))
            candidates.append(KernelView.of(FOCUSED, spaces[FOCUSED], bank_of(["laplace"]), brief, runtime))
        witness = Witness.of(candidates, rows, whitening, focus)
        device = max(found.device for found in kernel_views)  # a GPU, if any view used one
        engines = {engine for found in kernel_views for engine in found.engine.split("+")}
        witness_rows = spaces[witness.view][np.argsort(plan.order)]
        return cls(views, columns, adjustment, witness, witness_rows, device, "+".join(sorted(engines)))


def _kernel_views(spaces: dict[str, Array], plan: Permutations, runtime: Runtime) -> list[KernelView]:
    rows, columns = spaces["distances"].shape
    seconds = [
        costs.count_seconds(rows, space.shape[1], len(_FAMILIES[name]), plan.labellings.count)
        for name, space in spaces.items()
    ]
    explanations = 4 * costs.gram_seconds(rows, columns, 1, 0)
    found = []
    for index, (name, space) in enumerate(spaces.items()):
        runtime.progress.reserve(sum(seconds[index + 1 :]) + explanations)
        found.append(KernelView.of(name, space, bank_of(_FAMILIES[name]), plan, runtime))
    runtime.progress.reserve(explanations / 2)
    return found


def _pair_variables(
    rows: PooledRows, ranks: Array, components: Array, plan: Permutations
) -> tuple[Array, Array]:
    """The ranks to correlate and the classes to cross. The number of pairs stays bounded."""
    features = rows.feature_of_column
    measured = features[features >= 0]
    correlated = (
        ranks[:, measured].T
        if len(measured) <= MOST_CORRELATED
        else midranks(components.T[:MOST_CORRELATED].copy())
    )
    varying = np.flatnonzero(rows.column_varies)
    classes = np.empty((len(varying) if len(varying) <= MOST_CROSSED else 0, len(ranks)), np.uint8)
    for own, j in zip(classes, varying, strict=False):
        if features[j] >= 0:
            own[:] = np.minimum(ranks[:, features[j]] * CLASSES, CLASSES - 1)
        else:
            own[:] = level_cells(rows.table.columns[j], CLASSES)[plan.order]
    return correlated, classes
