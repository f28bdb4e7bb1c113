"""What `compare` returns."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._base.types import Array, Floats, Ints
from .._engine.devices import open_runtime
from .._explain.effect import EffectSize
from .._stats.result import TestResult
from .._tables.table import Table
from .findings import ColumnFinding, PairFinding, Separation, ViewFinding
from .text import explanation
from .witnesses import Witness

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class CompareResult(TestResult):
    """A `TestResult` with explanations.

    Attributes
    ----------
    names : two strings
    columns : tuple
        For each column: `name`, `kind`, `encoding`, `pvalue`, `adjusted_pvalue`, `differs`, `aspect`,
        `distance` and `description`.
    column_adjustment : str
        The method behind `adjusted_pvalue`, which is Holm's.
    pairs : tuple
        The pairs of columns whose relation changed most, the strongest first: `names`, `adjusted_pvalue`,
        `differs` and `description`.
    separation
        How well held-out rows can be told apart: `auc`, from 0.5 for guessing to 1, and `low` and `high`, its
        95% interval.
    views : tuple
        For each view: `name`, `description`, `pvalue`, `share` and `evidence`.
    effect_size
        As `flashmmd.effect_size` returns, with a table's columns standardised.
    witness_kernel : str
    typical_rows : two arrays
        Positions within each sample of the rows most typical of it, the most typical first.
    max_pairs : int or None
        The budget that each kernel view kept to; None for the full test.
    """

    names: tuple[str, str]
    columns: tuple[ColumnFinding, ...]
    column_adjustment: str
    views: tuple[ViewFinding, ...]
    effect_size: EffectSize
    witness_kernel: str
    typical_rows: tuple[Ints, Ints]
    pairs: tuple[PairFinding, ...] = ()
    separation: Separation | None = None  # None only in a result from version 1 of the pickles
    max_pairs: int | None = None
    _witness: Witness
    _row_witness: Floats

    def witness(
        self, points: Any = None, *, progress: bool | None = None, n_threads: int | None = None
    ) -> Floats:
        """The witness function of `witness_kernel`: positive where the first sample has more mass.

        `points` has the form of the samples. By default it is their own rows, the first sample's and then
        the second's, each left out of its own sample's mean. Under `max_pairs` those are approximate.
        """
        if points is None:
            return self._row_witness.copy()
        with open_runtime("Witness", "cpu", "gram", n_threads, progress) as runtime:
            return self._witness.at(self._witness.rows.features_of(points), runtime)

    def plot(self, kind: str | None = None, *, ax: Any = None) -> Figure:
        """With matplotlib: an overview, or "null", "scales", "columns", "pairs", "witness" or "images"."""
        from .._report.plots import plot

        return plot(self, kind, ax)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """Write a self-contained report to `path`, or without one return it."""
        from .._report.page import report_html

        page = report_html(self)
        if path is None:
            return page
        Path(path).write_text(page, encoding="utf-8")
        return None

    def __str__(self) -> str:
        return "\n".join([self._summary(), *explanation(self), *self._messages()])

    def _repr_html_(self) -> str:
        from .._report.notebook import notebook_html

        return notebook_html(self)

    @property
    def _table(self) -> Table:
        return self._witness.rows.table

    @property
    def _images(self) -> Array | None:
        return self._witness.rows.images
