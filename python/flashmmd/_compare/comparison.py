"""Runs the test in each arrangement of the rows, and explains its verdict."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.remarks import note
from .._base.seed import Seed, Stream
from .._base.types import Floats, Ints
from .._engine.near.budget import Budget
from .._engine.runtime import Runtime
from .._explain.effect import EffectSize, pooled_effect_size
from .._explain.witness import typical_rows
from .._methods.driver import settled_permute
from .._methods.guarding import least_significant, permuted_units, weight_fields
from .._rows.samples import Samples
from .._tables.table import Table
from .._units.arrangements import Arrangement
from .._units.design import Blocks
from .._units.flips import SignFlips
from .._units.permutations import Permutations
from .._units.row_labels import read_labels
from .._units.weights import effective_sizes
from .evidence import Viewer
from .kernel_views import bank_of
from .relations import changed_pairs
from .rows import PooledRows
from .separation import separation

_TYPICAL_ROWS = 16  # This many images fill a square grid.
_EFFECT_ROWS = 10_000  # Under a budget, the effect size takes at most this many rows of each sample.
_STRATA_NOTE = (
    "The p-values of the test and its columns allow for the strata. Everything else, such as the sizes of "
    "the differences, compares the samples as they are."
)
_BUDGET_NOTE = (
    "To save time, each pass looked at up to {:,} pairs of rows. Every row was used, and the p-value is "
    "still exact, but the typical rows are approximate, and the effect size comes from at most {:,} random "
    "rows of each sample. For the full test, pass max_pairs=None (--max-pairs all)."
)
_WEIGHTS_NOTE = (
    "With weights, the effect size and the search for rare rows are left out. The separation, the pairs of "
    "columns and the scatter plots come from rows drawn in proportion to their weights."
)
_NEGATIVE_WEIGHTS_NOTE = (
    "As some weights are negative, the separation, the effect size, the list of pairs of columns, the search "
    "for rare rows and the scatter plots are left out."
)


def _typicality(with_x: Floats, with_y: Floats, table: Table) -> Floats:
    """Return the witness over its noise, which grows as the root of the density and would drown rare rows."""
    m, n = table.sizes if table.weights is None else effective_sizes(table.weights, table.sizes)
    scores = (with_x - with_y) / np.sqrt(np.maximum(np.abs(with_x) / m + np.abs(with_y) / n, 1e-300))
    if table.weights is None:
        return np.asarray(scores)
    # A row that adds nothing to its sample is not typical of it.
    return np.where(table.weights > 0, scores, np.repeat([-np.inf, np.inf], table.sizes))


def _unit_codes(groups: Any, sizes: tuple[int, ...]) -> Ints | None:
    if groups is None:
        return None
    return groups.codes if isinstance(groups, Blocks) else read_labels(groups, "groups", sizes).codes


@dataclass(frozen=True)
class Comparison:
    rows: PooledRows
    groups: Any  # These are the caller's, for all the rows.
    max_pairs: int | str | None
    n_resamples: int | None
    alpha: float
    seed: Seed
    runtime: Runtime

    def result_fields(self, plain: Arrangement, guarded: Arrangement) -> dict[str, Any]:
        """Return the result's attributes. If the arrangements differ, the larger p-values count."""
        rows, sizes = self.rows, self.rows.table.sizes
        guarded_rows = rows.take(guarded.rows, guarded.weights)
        runs = [] if guarded is plain else [self._viewer(guarded_rows, guarded).run()]
        viewer = self._viewer(guarded_rows if guarded is plain else rows.take(plain.rows), plain)
        runs.insert(0, viewer.run())
        pvalues = np.max([[run.columns.pvalues, run.columns.adjusted_pvalues()] for run in runs], axis=0)
        columns, kernel_views = runs[0].columns.findings(*pvalues.tolist()), runs[0].kernel_views
        if plain.rows is not None:  # Some rows were set aside, but the witness needs them all.
            del viewer  # This frees its copies of the rows before new ones are made.
            viewer = self._viewer(rows, Arrangement("auto"), is_used=False)
            kernel_views = viewer.brief_views()
        witness, (with_x, with_y) = viewer.witness(kernel_views, np.array([c.differs for c in columns]))
        budget, chosen = viewer.budget, least_significant(runs)
        del viewer

        alpha = chosen.fields["alpha"]
        if plain.strata is not None:
            note(_STRATA_NOTE)
        if chosen.pvalue <= alpha and not witness.is_clear:
            note("No kind of row stands out clearly, so the typical rows may be mere chance.")
        units = _unit_codes(guarded.groups, guarded_rows.table.sizes)
        rng = self.seed.generator(Stream.EXPLANATIONS)
        separated = guarded_rows, units
        if plain.twins is not None and guarded.permuted != "blocks":
            separated = rows, plain.twins  # Rows in both samples make them more alike, so those count too.
        elif plain.strata is None and guarded.strata is not None:
            separated = guarded_rows, guarded.strata  # The classifier must not learn where a row stands.
        if plain.weights is not None:
            note(_WEIGHTS_NOTE if rows.table.can_draw else _NEGATIVE_WEIGHTS_NOTE)
        explained: dict[str, Any] = {"pairs": (), "separation": None}
        if rows.table.can_draw and plain.can_tell:
            level = alpha * (chosen.pvalue <= alpha)
            explained["pairs"] = changed_pairs(guarded_rows, units, level, rng, self.runtime)
            explained["separation"] = separation(*separated, rng, self.runtime)
        return chosen.fields | {
            **explained,
            **weight_fields(rows.table.weights, sizes),
            "permuted": permuted_units(runs[-1].fields["permuted"], guarded),
            "sample_sizes": sizes,
            "names": rows.table.names,
            "columns": columns,
            "column_adjustment": "Holm",
            "effect_size": self._effect_size(budget) if plain.weights is None else None,
            "witness_kernel": str(witness),
            "typical_rows": typical_rows(_typicality(with_x, with_y, rows.table), sizes, _TYPICAL_ROWS),
            "max_pairs": None if budget is None else budget.max_pairs,
            "_witness": witness,
            "_row_witness": with_x - with_y,
        }

    def _viewer(self, rows: PooledRows, arrangement: Arrangement, is_used: bool = True) -> Viewer:
        if arrangement.weights is not None:
            draws = rows.table.sizes, self.n_resamples, self.alpha, self.seed
            return Viewer(rows, SignFlips.of_weights(arrangement, *draws), None, self.runtime)
        pooled, bank = Samples({"z": rows.features}, is_streamed=True), bank_of(["laplace"])
        permute = settled_permute(arrangement.permute, pooled, bank, self.max_pairs, self.runtime)
        options = (
            self.n_resamples,
            self.alpha,
            self.seed.value,
            arrangement.strata,
            arrangement.groups,
            permute,
        )
        permutations = Permutations.of(rows.table.sizes, *options, is_used=is_used)
        budget = Budget.of(self.max_pairs, len(rows.features), self.runtime, permutations.batches is not None)
        return Viewer(rows, permutations, budget, self.runtime)

    def _effect_size(self, budget: Budget | None) -> EffectSize:
        """Under a budget, use a random subset, which leaves the estimate unbiased and widens its interval."""
        sizes = self.rows.table.sizes
        clusters = _unit_codes(self.groups, sizes)
        if budget is None:
            return pooled_effect_size(self.rows.standardised(), sizes, self.runtime, clusters)
        note(_BUDGET_NOTE.format(budget.max_pairs, _EFFECT_ROWS))
        subsets = self.rows.table.draw(_EFFECT_ROWS, self.seed.generator(Stream.SPLIT))
        for start, size, subset in zip((0, sizes[0]), sizes, subsets, strict=True):
            if clusters is not None and np.ptp(clusters[subset]) == 0:  # An interval needs two clusters.
                subset[-1] = start + np.argmax(clusters[start : start + size] != clusters[subset[0]])
        chosen, counts = np.sort(np.concatenate(subsets)), tuple(map(len, subsets))
        clusters = None if clusters is None else clusters[chosen]
        return pooled_effect_size(self.rows.standardised(chosen), counts, self.runtime, clusters)
