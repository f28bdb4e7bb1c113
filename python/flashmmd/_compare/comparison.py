"""From the rows as they were read to the verdict and its explanations."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.remarks import note
from .._base.seed import Seed, Stream
from .._base.types import Ints
from .._engine.near.budget import Budget
from .._engine.runtime import Runtime
from .._explain.effect import EffectSize, pooled_effect_size
from .._explain.witness import typical_rows
from .._methods.driver import settled_permute
from .._methods.guarding import least_significant, permuted_units
from .._rows.samples import Samples
from .._units.arrangements import Arrangement
from .._units.design import Blocks
from .._units.permutations import Permutations
from .._units.row_labels import read_labels
from .approximate import EFFECT_ROWS, subset_effect_size
from .evidence import Tested, Viewer, clearest_witness
from .kernel_views import bank_of
from .relations import changed_pairs
from .rows import PooledRows
from .separation import separation

_TYPICAL_ROWS = 16
_STRATA_NOTE = (
    "The p-values of the test and its columns allow for the strata. The separation, the pairs, the "
    "effect size, the witness and the descriptions compare the samples as they are."
)
_BUDGET_NOTE = (
    "Every row was used, but each kernel view took {budget}. The p-value is still exact. The witness is "
    "approximate, and the effect size comes from at most {rows:,} random rows of each sample. For the full "
    "test, pass max_pairs=None (--max-pairs all)."
)


def _unit_codes(groups: Any, sizes: tuple[int, ...]) -> Ints | None:
    if groups is None:
        return None
    return groups.codes if isinstance(groups, Blocks) else read_labels(groups, "groups", sizes).codes


@dataclass(frozen=True)
class Comparison:
    rows: PooledRows
    ways: list[Arrangement]  # in which to run the test
    groups: Any  # the caller's, for all the rows
    limit: int | str | None  # of pairs
    n_resamples: int | None
    alpha: float
    seed: Seed
    runtime: Runtime

    def _viewer(self, rows: PooledRows, way: Arrangement, is_used: bool = True) -> Viewer:
        pooled = Samples({"z": rows.features}, is_streamed=True)
        permute = settled_permute(way.permute, pooled, bank_of(["laplace"]), self.limit, self.runtime)
        permutations = Permutations.of(
            rows.table.sizes,
            self.n_resamples,
            self.alpha,
            self.seed.value,
            way.strata,
            way.groups,
            permute,
            is_used=is_used,
        )
        budget = Budget.of(self.limit, len(rows.features), self.runtime, permutations.batches is not None)
        return Viewer(rows, permutations, budget, self.runtime)

    def result_fields(self) -> dict[str, Any]:
        """The verdict and the columns take the runs' larger p-values. The witness is of all the rows."""
        rows, first, last = self.rows, self.ways[0], self.ways[-1]
        subsets = [rows.take(way.rows) for way in self.ways]
        guarded = [Tested.of(self._viewer(subsets[-1], last))] if last is not first else []
        viewer = self._viewer(subsets[0], first)
        runs = [Tested.of(viewer), *guarded]
        tests = [run.column_tests for run in runs]
        columns = tests[0].findings(
            np.max([own.pvalues for own in tests], axis=0),
            np.max([own.adjusted_pvalues() for own in tests], axis=0),
        )
        kernel_views = runs[0].kernel_views
        if first.rows is not None:
            del viewer
            viewer = self._viewer(rows, Arrangement("auto"), is_used=False)
            kernel_views = viewer.kernel_views()
        witness, (with_x, with_y) = clearest_witness(
            viewer, kernel_views, np.array([own.differs for own in columns])
        )
        budget, chosen, sizes = viewer.budget, least_significant(runs), rows.table.sizes
        del viewer

        if first.strata is not None:
            note(_STRATA_NOTE)
        if (rejects := chosen.pvalue <= chosen.fields["alpha"]) and not witness.is_clear:
            note("No kernel tells the samples apart clearly, so the typical rows may be mere chance.")
        # The witness's noise grows as the root of the density, and would drown a rare kind of row.
        typicality = (with_x - with_y) / np.sqrt(np.maximum(with_x / sizes[0] + with_y / sizes[1], 1e-300))
        units, rng = (
            _unit_codes(last.groups, subsets[-1].table.sizes),
            self.seed.generator(Stream.EXPLANATIONS),
        )
        separated = subsets[-1], units
        if first.twins is not None and last.permuted != "blocks":
            separated = rows, first.twins  # rows in both samples make them more alike, so those count too
        elif first.strata is None and last.strata is not None:
            separated = subsets[-1], last.strata  # otherwise the classifier would learn the stretch of a row
        return chosen.fields | {
            "permuted": permuted_units(runs[-1].fields["permuted"], last),
            "sample_sizes": sizes,
            "names": rows.table.names,
            "columns": columns,
            "column_adjustment": "Holm",
            "pairs": changed_pairs(
                subsets[-1], units, chosen.fields["alpha"] if rejects else None, rng, self.runtime
            ),
            "separation": separation(*separated, rng, self.runtime),
            "effect_size": self._effect_size(budget),
            "witness_kernel": str(witness),
            "typical_rows": typical_rows(typicality, sizes, _TYPICAL_ROWS),
            "max_pairs": None if budget is None else budget.max_pairs,
            "_witness": witness,
            "_row_witness": with_x - with_y,
        }

    def _effect_size(self, budget: Budget | None) -> EffectSize:
        sizes = self.rows.table.sizes
        clusters = _unit_codes(self.groups, sizes)
        if budget is None:
            return pooled_effect_size(self.rows.standardised(), sizes, self.runtime, clusters)
        note(_BUDGET_NOTE.format(budget=budget, rows=EFFECT_ROWS))
        return subset_effect_size(self.rows, self.seed, self.runtime, clusters)
