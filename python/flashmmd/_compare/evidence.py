"""Runs every view on the shuffled rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.machine import require_memory
from .._base.scratch import scratch_array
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
from .pairs import PairVariables
from .passes import BudgetedPasses, FullPasses
from .ranks import RankSpace, midranks, transposed
from .rare import RareScores, rare_sets
from .row_views import isolation_distances, isolation_view, means_view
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
        self.rows, self.permutations, self.budget, self.runtime = rows, permutations, budget, runtime
        self.spaces = {"distances": _gathered(rows.features, permutations.order), "ranks": ranks}
        whole = WhitenedSpace.fit(rows.features, shuffle, rows.is_measurement, runtime)
        self.whitening = whole and whole.for_kernels()
        self._components, from_centre = np.empty((len(ranks), 0), np.float32), None
        if whole and self.whitening:
            leading = self.whitening.components
            self.spaces["whitened"] = whitened = self.whitening.transform(self.spaces["distances"], runtime)
            self._components = whitened[:, :leading]
            self._remainder = whole.remainder(leading, self.spaces["distances"], runtime)
            distances = isolation_distances(whitened, leading, drawn, runtime)
            self._isolation, from_centre = midranks(distances, runtime), np.sqrt(distances[0])
        self._rare = rare_sets(rows, permutations.order, from_centre)
        self.passes = (
            FullPasses(permutations, runtime)
            if budget is None
            else BudgetedPasses(permutations, budget, runtime)
        )

    def views(self, permutations: Permutations) -> tuple[list[View], ColumnTests, list[KernelView]]:
        """All of them; and again, for explanations, the tests of the columns and the banks of kernels."""
        contrasts, ranks = Contrasts.of(permutations, self.runtime), self.spaces["ranks"]
        rare = RareScores.of(self._rare, contrasts)
        column_tests = ColumnTests(self.rows, ranks, rare, contrasts)
        views = [*column_tests.views(), rare.view()]
        if self.whitening:
            views.append(means_view(self._components, self._remainder, contrasts))
            views.append(isolation_view(self._isolation, contrasts))
        # They are made anew each time, as they would otherwise stay in memory throughout the passes.
        views.append(
            PairVariables.of(self.rows, ranks, self._components, permutations.order, self.runtime).view(
                contrasts
            )
        )
        kernel_views, further = self.passes.over(self.spaces, permutations, contrasts.gauge)
        views += further
        views += [found.detail() for found in kernel_views if found.name == "distances"]
        return views + [found.view() for found in kernel_views], column_tests, kernel_views

    def kernel_views(self) -> list[KernelView]:
        """Enough to choose a witness by, without a test."""
        return [
            view
            for name, space in self.spaces.items()
            if name != "whitened"
            for view in self.passes.brief(name, space)
        ]

    def far_statistics(self, permutations: Permutations) -> list[tuple[Floats, float]]:
        fused = fuse_far(self.views(permutations)[0])
        return [(fused, fused[0] - TIE)]


@dataclass(frozen=True)
class Tested:
    """One run of the test."""

    fields: dict[str, Any]  # for the result
    column_tests: ColumnTests
    kernel_views: list[KernelView]

    @classmethod
    def of(cls, viewer: Viewer) -> "Tested":
        permutations = viewer.permutations
        views, column_tests, kernel_views = viewer.views(permutations)
        statistics, findings = fuse(views, permutations.labellings.count)
        first = np.array([permutation_pvalue(statistics, statistics[0] - TIE)])
        (pvalue,), drawn = follow_tail(first, permutations, viewer.far_statistics, viewer.runtime)
        fields = {
            "method": permutations.title("Compare"),
            "device": max(found.device for found in kernel_views),  # a GPU, if any view used one
            "engine": "+".join(
                sorted({engine for found in kernel_views for engine in found.engine.split("+")})
            ),
            "views": findings,
            "extra_resamples": drawn,
        }
        return cls(fields | permutations.result_fields(statistics, pvalue), column_tests, kernel_views)

    @property
    def pvalue(self) -> float:
        return float(self.fields["pvalue"])


def clearest_witness(
    viewer: Viewer, kernel_views: list[KernelView], differs: Bools
) -> tuple[Witness, Floats]:
    """With its two terms at the unshuffled rows. `differs` marks the columns that do."""
    rows, spaces, candidates = viewer.rows, dict(viewer.spaces), [*kernel_views]
    focus = rows.features_from(differs)
    # A few columns' difference can drown among the others in every kernel of the test.
    if 0 < len(focus) <= spaces["ranks"].shape[1] * _MOST_FOCUSED:
        spaces[FOCUSED] = transposed(spaces["ranks"], focus).T
        candidates += viewer.passes.brief(FOCUSED, spaces[FOCUSED])
    best = clearest(candidates)
    witness = Witness.of(best, rows, viewer.whitening, focus)
    return witness, viewer.passes.row_means(spaces[best.name], witness.kernel, best.is_nearby)


def _gathered(rows: Array, order: Ints) -> Array:
    found, size = scratch_array(rows.shape, rows.dtype), chunk_rows(rows.shape[1], 1)
    for start, batch in zip(range(0, len(rows), size), reader_of(rows).chunks(size, order), strict=True):
        found[start : start + size] = batch
    return found
