"""Runs every view on the shuffled rows."""

from dataclasses import dataclass

import numpy as np

from .._engine.runtime import Runtime
from .._large.budget import Budget
from .._large.label_stream import batch_rows
from .._large.nearby import nearby_positions, reader_of
from .._machine import require_memory
from .._methods.permutation import Permutations
from .._scratch import scratch_array
from .._types import Array, Floats, Ints
from .columns import ColumnTests, level_cells
from .contrasts import Contrasts
from .findings import ColumnFinding
from .pairs import CLASSES, MOST_CORRELATED, MOST_CROSSED, pairs_view
from .passes import BudgetedPasses, FullPasses
from .ranks import RankSpace, midranks, transposed
from .row_views import isolation_view, means_view
from .rows import PooledRows
from .views import View
from .whitening import WhitenedSpace
from .witnesses import FOCUSED, Witness, clearest

_NEIGHBOURS, _FEWEST_NEIGHBOURS = 1024, 100  # the rows among which each row seeks its own
_MOST_FOCUSED = 0.75  # of the features


@dataclass(frozen=True)
class AllViews:
    views: list[View]
    columns: tuple[ColumnFinding, ...]
    column_adjustment: str
    witness: Witness
    row_means: Floats  # the witness's two terms at the unshuffled rows
    device: str
    engine: str

    @classmethod
    def of(cls, rows: PooledRows, plan: Permutations, budget: Budget | None, runtime: Runtime) -> "AllViews":
        if budget is None:  # the shuffled rows, their ranks, and the engine's two copies of either
            remedy = "Pass max_pairs='auto', or use fewer rows or columns."
            require_memory(rows.features.size * (2 * rows.features.itemsize + 12), remedy)
        ranks, shuffle = RankSpace(rows.features, rows.is_measurement).own(rows.features), plan.order
        drawn = np.arange(min(len(shuffle), _NEIGHBOURS))
        if budget is not None:
            positions = nearby_positions(reader_of(ranks), shuffle, budget.block_rows, runtime)
            plan = plan.rearranged(positions)
            drawn = np.flatnonzero(positions < max(_FEWEST_NEIGHBOURS, 2 * budget.landmarks))
            del positions
        ranks, contrasts = _gathered(ranks, plan.order), Contrasts.of(plan, runtime)
        column_tests = ColumnTests(rows, ranks, contrasts)
        columns, adjustment = column_tests.findings()
        spaces = {"distances": _gathered(rows.features, plan.order), "ranks": ranks}
        views, components = column_tests.views(), np.empty((len(ranks), 0), np.float32)
        if whitening := WhitenedSpace.fit(rows.features, shuffle, rows.is_measurement, runtime):
            spaces["whitened"] = whitened = whitening.transform(spaces["distances"], runtime)
            components = whitened[:, : whitening.components]
            views += [
                means_view(components, contrasts),
                isolation_view(whitened, whitening.components, drawn, contrasts),
            ]
        views.append(pairs_view(*_pair_variables(rows, ranks, components, plan), contrasts))
        passes = (
            FullPasses(plan, runtime)
            if budget is None
            else BudgetedPasses(plan, budget, contrasts.labels, runtime)
        )
        del contrasts, column_tests

        kernel_views, further = passes.over(spaces)
        views += further
        views += [found.detail() for found in kernel_views if found.name == "distances"]
        views += [found.view() for found in kernel_views]
        focus = rows.features_from(np.array([column.differs for column in columns]))
        candidates = [*kernel_views]
        # A few columns' difference can drown among the others in every kernel of the test.
        if 0 < len(focus) <= ranks.shape[1] * _MOST_FOCUSED:
            spaces[FOCUSED] = transposed(ranks, focus).T
            candidates += passes.brief(FOCUSED, spaces[FOCUSED])
        best = clearest(candidates)
        witness = Witness.of(best, rows, whitening, focus)
        device = max(found.device for found in kernel_views)  # a GPU, if any view used one
        engines = {engine for found in kernel_views for engine in found.engine.split("+")}
        means = passes.row_means(spaces[best.name], witness.kernel, best.is_nearby)
        return cls(views, columns, adjustment, witness, means, device, "+".join(sorted(engines)))


def _gathered(rows: Array, order: Ints) -> Array:
    found, size = scratch_array(rows.shape, rows.dtype), batch_rows(rows.shape[1], 1)
    for start, batch in zip(range(0, len(rows), size), reader_of(rows).batches(size, order), strict=True):
        found[start : start + size] = batch
    return found


def _pair_variables(
    rows: PooledRows, ranks: Array, components: Array, plan: Permutations
) -> tuple[Array, Array]:
    """The ranks to correlate and the classes to cross. The number of pairs stays bounded."""
    features = rows.feature_of_column
    measured = features[features >= 0]
    correlated = (
        transposed(ranks, measured)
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
