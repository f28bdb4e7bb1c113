"""Runs every view on the shuffled rows."""

from dataclasses import dataclass

import numpy as np

from .._engine.runtime import Runtime
from .._large.budget import Budget
from .._large.label_stream import batch_rows
from .._large.nearby import nearby_positions, reader_of
from .._machine import require_memory
from .._methods.calibration import TIE
from .._methods.far_tail import follow_tail
from .._methods.permutation import permutation_pvalue
from .._scratch import scratch_array
from .._types import Array, Floats, Ints
from .._units.permutations import Permutations
from .columns import ColumnTests, level_cells
from .contrasts import Contrasts
from .findings import ColumnFinding, ViewFinding
from .kernel_views import KernelView
from .pairs import CLASSES, MOST_CORRELATED, MOST_CROSSED, pairs_view
from .passes import BudgetedPasses, FullPasses
from .ranks import RankSpace, midranks, transposed
from .row_views import isolation_ranks, isolation_view, means_view
from .rows import PooledRows
from .views import View, fuse, fuse_far
from .whitening import WhitenedSpace
from .witnesses import FOCUSED, Witness, clearest

_NEIGHBOURS, _FEWEST_NEIGHBOURS = 1024, 100  # the rows among which each row seeks its own
_MOST_FOCUSED = 0.75  # of the features


class Viewer:
    """What the views read of the rows. It is label-blind, and serves any labellings of the same units."""

    def __init__(
        self, rows: PooledRows, permutations: Permutations, budget: Budget | None, runtime: Runtime
    ) -> None:
        if budget is None:  # the shuffled rows, their ranks, and the engine's two copies of either
            remedy = "Pass max_pairs='auto', or use fewer rows or columns."
            require_memory(rows.features.size * (2 * rows.features.itemsize + 12), remedy)
        ranks, shuffle = (
            RankSpace(rows.features, rows.is_measurement).own(rows.features, runtime),
            permutations.order,
        )
        drawn = np.arange(min(len(shuffle), _NEIGHBOURS))
        if budget is not None:
            positions = nearby_positions(reader_of(ranks), shuffle, budget.block_rows, runtime)
            permutations = permutations.rearranged(positions)
            drawn = np.flatnonzero(positions < max(_FEWEST_NEIGHBOURS, 2 * budget.landmarks))
            del positions
        ranks = _gathered(ranks, permutations.order)
        self.rows, self.permutations, self.runtime = rows, permutations, runtime
        self.spaces = {"distances": _gathered(rows.features, permutations.order), "ranks": ranks}
        self.whitening = WhitenedSpace.fit(rows.features, shuffle, rows.is_measurement, runtime)
        self._components = np.empty((len(ranks), 0), np.float32)
        if self.whitening:
            self.spaces["whitened"] = whitened = self.whitening.transform(self.spaces["distances"], runtime)
            self._components = whitened[:, : self.whitening.components]
            self._isolation = isolation_ranks(whitened, self.whitening.components, drawn, runtime)
        self.passes = (
            FullPasses(permutations, runtime)
            if budget is None
            else BudgetedPasses(permutations, budget, runtime)
        )

    def views(self, permutations: Permutations) -> tuple[list[View], ColumnTests, list[KernelView]]:
        """All of them; and again, for explanations, the tests of the columns and the banks of kernels."""
        contrasts, ranks = Contrasts.of(permutations, self.runtime), self.spaces["ranks"]
        column_tests = ColumnTests(self.rows, ranks, contrasts)
        views = column_tests.views()
        if self.whitening:
            views += [means_view(self._components, contrasts), isolation_view(self._isolation, contrasts)]
        views.append(
            pairs_view(
                *_pair_variables(self.rows, ranks, self._components, permutations, self.runtime), contrasts
            )
        )
        kernel_views, further = self.passes.over(self.spaces, permutations, contrasts.gauge)
        views += further
        views += [found.detail() for found in kernel_views if found.name == "distances"]
        return views + [found.view() for found in kernel_views], column_tests, kernel_views

    def far_statistics(self, permutations: Permutations) -> list[tuple[Floats, float]]:
        """For the test's p-value, and then each column's adjusted one."""
        views, column_tests, _ = self.views(permutations)
        fused = fuse_far(views)
        return [(fused, fused[0] - TIE), *column_tests.against_the_largest()]


@dataclass(frozen=True)
class AllViews:
    statistics: Floats  # by labelling
    pvalue: float
    extra_resamples: int
    views: tuple[ViewFinding, ...]
    columns: tuple[ColumnFinding, ...]
    column_adjustment: str
    witness: Witness
    row_means: Floats  # the witness's two terms at the unshuffled rows
    device: str
    engine: str

    @classmethod
    def of(cls, viewer: Viewer) -> "AllViews":
        views, column_tests, kernel_views = viewer.views(viewer.permutations)
        statistics, findings = fuse(views, viewer.permutations.labellings.count)
        adjusted, adjustment = column_tests.adjusted_pvalues()
        first = np.append(permutation_pvalue(statistics, statistics[0] - TIE), adjusted)
        pvalues, drawn = follow_tail(first, viewer.permutations, viewer.far_statistics, viewer.runtime)
        columns = column_tests.findings(pvalues[1:])
        rows, spaces, candidates = viewer.rows, dict(viewer.spaces), [*kernel_views]
        focus = rows.features_from(np.array([column.differs for column in columns]))
        # A few columns' difference can drown among the others in every kernel of the test.
        if 0 < len(focus) <= spaces["ranks"].shape[1] * _MOST_FOCUSED:
            spaces[FOCUSED] = transposed(spaces["ranks"], focus).T
            candidates += viewer.passes.brief(FOCUSED, spaces[FOCUSED])
        best = clearest(candidates)
        witness = Witness.of(best, rows, viewer.whitening, focus)
        device = max(found.device for found in kernel_views)  # a GPU, if any view used one
        engines = {engine for found in kernel_views for engine in found.engine.split("+")}
        means = viewer.passes.row_means(spaces[best.name], witness.kernel, best.is_nearby)
        return cls(
            statistics,
            pvalues[0],
            drawn,
            findings,
            columns,
            adjustment,
            witness,
            means,
            device,
            "+".join(sorted(engines)),
        )


def _gathered(rows: Array, order: Ints) -> Array:
    found, size = scratch_array(rows.shape, rows.dtype), batch_rows(rows.shape[1], 1)
    for start, batch in zip(range(0, len(rows), size), reader_of(rows).batches(size, order), strict=True):
        found[start : start + size] = batch
    return found


def _pair_variables(
    rows: PooledRows, ranks: Array, components: Array, permutations: Permutations, runtime: Runtime
) -> tuple[Array, Array]:
    """The ranks to correlate and the classes to cross. The number of pairs stays bounded."""
    features = rows.feature_of_column
    measured = features[features >= 0]
    correlated = (
        transposed(ranks, measured)
        if len(measured) <= MOST_CORRELATED
        else midranks(components.T[:MOST_CORRELATED], runtime)
    )
    varying = np.flatnonzero(rows.column_varies)
    classes = np.empty((len(varying) if len(varying) <= MOST_CROSSED else 0, len(ranks)), np.uint8)
    for own, j in zip(classes, varying, strict=False):
        if features[j] >= 0:
            own[:] = np.minimum(ranks[:, features[j]] * CLASSES, CLASSES - 1)
        else:
            own[:] = level_cells(rows.table.columns[j], CLASSES)[permutations.order]
    return correlated, classes
