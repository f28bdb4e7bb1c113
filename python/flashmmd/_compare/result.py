"""What `compare` returns."""

import dataclasses
import os
from typing import TYPE_CHECKING, Any

from .._base.extras import require
from .._base.types import Array, Floats, Ints
from .._engine.devices import open_runtime
from .._explain.effect import EffectSize
from .._features import Embedding
from .._report.findings import ColumnFinding, Findings, PairFinding, Separation, ViewFinding
from .._report.wording import printed_paragraphs
from .._stats.result import TestResult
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
    separation: Separation | None = None  # Only a result from version 1 of the pickles has None.
    max_pairs: int | None = None
    _witness: Witness
    _row_witness: Floats
    _embedding: Embedding | None  # Only a result with `features` has this. Pickling makes it None.
    _raw_images: Array | None = None  # These are the images behind the features.

    def witness(
        self, points: Any = None, *, progress: bool | None = None, n_threads: int | None = None
    ) -> Floats:
        """Return the witness function of `witness_kernel`, which is positive where x has more mass.

        `points` has the form of the samples, and passes through `features` if they did. By default it is
        their own rows, each left out of its own sample's mean. Under `max_pairs` those are approximate.
        """
        if points is None:
            return self._row_witness.copy()
        with open_runtime("Witness", "cpu", "gram", n_threads, progress) as runtime:
            if not hasattr(self, "_embedding"):
                return self._witness.at(self._witness.rows.features_of(points), runtime)
            if self._embedding is None:
                raise ValueError(
                    "A pickled or copied result does not keep its features map. Run compare again, or call "
                    "witness() without points for the samples' own rows."
                )
            return self._witness.at(self._witness.rows.scaled(self._embedding.at(points, runtime)), runtime)

    def plot(self, kind: str | None = None, *, ax: Any = None) -> "Figure":
        """Draw an overview, or the kind "null", "scales", "columns", "pairs", "witness" or "images"."""
        require("matplotlib.axes", "plot", "Unlike to_html(), plot()")
        from .._report.plots import plot

        findings = self._findings()
        if kind == "images" and self._raw_images is not None:
            findings = dataclasses.replace(findings, images=self._raw_images)
        return plot(findings, kind, ax)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """Write a self-contained report to `path`, or without one return it."""
        from .._report.page import report_html
        from .._report.scaffold import deliver

        return deliver(report_html(self._findings()), path)

    def __str__(self) -> str:
        body = "\n\n".join([self._summary(), *printed_paragraphs(self._findings())])
        return "\n".join([body, *self._messages()])

    def _repr_html_(self) -> str:
        from .._report.page import notebook_html

        return notebook_html(self._findings())

    def __getstate__(self) -> dict[str, Any]:
        """Leave the features map behind, since it may be a lambda or a very large model."""
        return {name: None if name == "_embedding" else value for name, value in vars(self).items()}

    def _findings(self) -> Findings:
        """Return what a report needs: the attributes that `Findings` names, and the rows."""
        meaning = f"If both came from one source, a difference this large would show up in {self._chance()}."
        if not self.reject:
            caveat = "That does not prove them alike: more rows may reveal a small difference."
            meaning = self._obstacle or f"{meaning} {caveat}"
        rows = self._witness.rows
        fields: dict[str, Any] = {"meaning": meaning, "row_witness": self._row_witness}
        fields |= {"table": rows.table, "images": rows.images, "pixels": rows.pixels}
        shared = (field.name for field in dataclasses.fields(Findings) if field.name not in fields)
        return Findings(**{name: getattr(self, name) for name in shared} | fields)
