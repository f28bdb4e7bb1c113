"""Runs every view on the shuffled rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.machine import require_memory
from .._base.scratch import scratch_array
from .._base.sparse import SparseRows, columns_at, rows_at
from .._base.types import Array, Bools, Floats, Ints
from .._engine.near.budget import Budget
from .._engine.near.order import nearby_positions, reader_of
from .._engine.runtime import Runtime
from .._methods.far_tail import follow_tail
from .._stats.pvalues import permutation_pvalue
from .._stats.scores import TIE
from .._units.label_stream import chunk_rows
from .._units.permutations import Permutations
from .columns import ColumnTests
from .contrasts import Contrasts
from .kernel_views import KernelView
from .pairs import pairs_view
from .passes import BudgetedPasses, FullPasses
from .ranks import ColumnRanks, midranks, pooled_ranks, transposed
from .rare import RareScores, rare_sets
from .row_views import isolation_distances, isolation_view, means_view
from .rows import PooledRows
from .views import View, fuse, fuse_far
from .whitening import WhitenedSpace
from .witnesses import FOCUSED, Witness

_NEIGHBOURS = 1024  # Each row seeks its nearest neighbours among this many others.
_FEWEST_NEIGHBOURS = 100  # Under a budget there are fewer, but the nearest 1% must still be one row.
_MOST_FOCUSED = 0.75  # If a larger share of the features differs, leaving out the rest gains little.
_CLEAR_Z = 3.0  # The best of a few dozen kernels seldom stands out this far by chance.


@dataclass(frozen=True)
class Run:
    """One run of the test. `fields` are attributes for the result."""

    pvalue: float
    fields: dict[str, Any]
    columns: ColumnTests
    kernel_views: list[KernelView]


class Viewer:
    """Prepares the rows for the views without reading a label, so it serves any labellings of its units."""

    def __init__(
        self, rows: PooledRows, permutations: Permutations, budget: Budget | None, runtime: Runtime
    ) -> None:
        if budget is None:  # This counts the shuffled rows, their ranks, and the engine's copies of either.
            remedy = "Pass max_pairs='auto', or use fewer rows or columns."
            stored = rows.features.stored_values if isinstance(rows.features, SparseRows) else rows.features
            require_memory(2 * stored.nbytes + 12 * stored.size, remedy)
        ranks, shuffle = pooled_ranks(rows.features, rows.is_measurement, runtime), permutations.order
        neighbours = np.arange(min(len(shuffle), _NEIGHBOURS))
        self._passes: FullPasses | BudgetedPasses = FullPasses(permutations, runtime)
        if budget is not None:
            positions = nearby_positions(reader_of(ranks), shuffle, budget.box_rows, runtime)
            permutations = permutations.rearranged(positions)
            neighbours = np.flatnonzero(positions < max(_FEWEST_NEIGHBOURS, 2 * budget.landmarks))
            self._passes = BudgetedPasses(permutations, budget, runtime)
            del positions
        self._rows, self._permutations, self.budget, self._runtime = rows, permutations, budget, runtime
        ranks = _reordered(ranks, permutations.order)
        features = _reordered(rows.features, permutations.order)
        self._spaces = {"distances": features, "ranks": ranks}
        self._ranks: Any = ColumnRanks(features, runtime) if isinstance(features, SparseRows) else ranks
        whole = WhitenedSpace.fit(rows.features, shuffle, rows.is_measurement, runtime)
        self._whitening = whole and whole.for_kernels()
        self._components, from_centre = np.empty((len(ranks), 0), np.float32), None
        if whole and self._whitening:
            leading = self._whitening.components
            self._spaces["whitened"] = whitened = self._whitening.transform(features, runtime)
            self._components = whitened[:, :leading]
            self._remainder = whole.remainder(leading, features, runtime)
            distances = isolation_distances(whitened, leading, neighbours, runtime)
            self._isolation, from_centre = midranks(distances, runtime), np.sqrt(distances[0])
        self._rare = rare_sets(rows, permutations.order, from_centre)

    def run(self) -> Run:
        permutations = self._permutations
        views, columns, kernel_views = self._views(permutations)
        statistics, findings = fuse(views, permutations.labellings.count)
        first = np.array([permutation_pvalue(statistics, statistics[0] - TIE)])
        (pvalue,), drawn = follow_tail(first, permutations, self._far_statistics, self._runtime)
        fields = {
            "method": permutations.title("Compare"),
            "device": max(view.device for view in kernel_views),  # This is a GPU if any view used one.
            "engine": "+".join(sorted({name for view in kernel_views for name in view.engine.split("+")})),
            "views": findings,
            "extra_resamples": drawn,
        }
        fields |= permutations.result_fields(statistics, pvalue)
        return Run(float(pvalue), fields, columns, kernel_views)

    def _views(self, permutations: Permutations) -> tuple[list[View], ColumnTests, list[KernelView]]:
        """Return all the views, and the two parts of them that explanations need."""
        contrasts, ranks = Contrasts(permutations, self._runtime), self._ranks
        rare = RareScores.of(self._rare, contrasts)
        columns = ColumnTests(self._rows, ranks, rare, contrasts)
        views = [*columns.views(), rare.view(), pairs_view(self._rows, ranks, self._components, contrasts)]
        if self._whitening:
            views.append(means_view(self._components, self._remainder, contrasts))
            views.append(isolation_view(self._isolation, contrasts))
        kernel_views, further = self._passes.over(self._spaces, permutations, contrasts.scorer)
        views += [*further, *(view.detail() for view in kernel_views if view.name == "distances")]
        return views + [view.view() for view in kernel_views], columns, kernel_views

    def _far_statistics(self, permutations: Permutations) -> list[tuple[Floats, float]]:
        fused = fuse_far(self._views(permutations)[0])
        return [(fused, fused[0] - TIE)]

    def brief_views(self) -> list[KernelView]:
        """Return enough kernels to choose a witness from, without running the test."""
        names = "distances", "ranks"
        return [view for name in names for view in self._passes.brief(name, self._spaces[name])]

    def witness(self, kernel_views: list[KernelView], column_differs: Bools) -> tuple[Witness, Floats]:
        """Return the clearest kernel's witness, and each row's mean kernel value with each sample."""
        spaces, focus = dict(self._spaces), self._rows.features_from(column_differs)
        # A few columns' difference can drown among the others in every kernel of the test.
        if 0 < len(focus) <= spaces["ranks"].shape[1] * _MOST_FOCUSED:
            ranks = spaces["ranks"]
            spaces[FOCUSED] = (
                columns_at(ranks, focus) if isinstance(ranks, SparseRows) else transposed(ranks, focus).T
            )
            kernel_views = kernel_views + self._passes.brief(FOCUSED, spaces[FOCUSED])
        # A focused witness is easier to read, so it counts double.
        best = max(kernel_views, key=lambda view: view.scored.observed_z.max() * (1 + (view.name == FOCUSED)))
        z = best.scored.observed_z
        kernel, is_clear = best.kernels[int(z.argmax())], bool(z.max() > _CLEAR_Z)
        witness = Witness(best.name, kernel, is_clear, self._rows, self._whitening, focus)
        return witness, self._passes.row_means(spaces[best.name], kernel, best.is_nearby)


def _reordered(rows: Array, order: Ints) -> Array:
    if isinstance(rows, SparseRows):
        return rows_at(rows, order)
    copy, size = scratch_array(rows.shape, rows.dtype), chunk_rows(rows.shape[1], 1)
    for start, chunk in zip(range(0, len(rows), size), reader_of(rows).chunks(size, order), strict=True):
        copy[start : start + size] = chunk
    return copy
