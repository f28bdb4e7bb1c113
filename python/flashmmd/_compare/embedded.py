"""`compare` with `features=`: the columns are the features, and the rows behind them stay within reach."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .._base.record import updated
from .._base.types import Array, Floats
from .._engine.devices import open_runtime
from .._features import Embedding
from .._features.raw_rows import RawRows, with_columns
from .result import CompareResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class EmbeddedResult(CompareResult):
    """A `CompareResult` whose `columns` are features. A pickled or copied one leaves the map behind."""

    _embedding: Embedding | None
    _raw_shape: tuple[int, ...] | None  # of a row of an array
    _raw_keys: list[Any] | None  # the columns of a table that the map saw
    _raw_images: Array | None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_embedding": None}  # it may be a lambda, or a very large model

    def witness(
        self, points: Any = None, *, progress: bool | None = None, n_threads: int | None = None
    ) -> Floats:
        """As for any comparison. `points` has the form of the samples, and is passed through `features`."""
        if points is None:
            return super().witness()
        if self._embedding is None or self._embedding.map is None:
            cause = (
                "A pickled or copied result does not keep its features map. Run compare again"
                if self._embedding is None
                else "The features have only fit_transform, which cannot map new rows. Use a transformer "
                "that has transform"
            )
            raise ValueError(f"{cause}, or call witness() without points for the samples' own rows.")
        with open_runtime("Witness", "cpu", "gram", n_threads, progress) as runtime:
            return self._witness.at(self._embedding.at(self._read(points), runtime), runtime)

    def plot(self, kind: str | None = None, *, ax: Any = None) -> Figure:
        """As for any comparison. "images" shows the original images, and the other kinds their features."""
        if kind != "images" or self._raw_images is None:
            return super().plot(kind, ax=ax)
        rows = replace(self._witness.rows, images=self._raw_images)
        return CompareResult.plot(updated(self, _witness=replace(self._witness, rows=rows)), kind, ax=ax)

    def _read(self, points: Any) -> RawRows:
        if self._raw_keys is not None:
            points = with_columns(points, "points", _all_of(self._raw_keys))
        raw = RawRows.of({"points": points}, least=1)
        if self._raw_shape is not None and raw.row_shape != self._raw_shape:
            raise ValueError(
                f"points needs one row per point, each of shape {self._raw_shape} as in the samples. For a "
                "single point, pass [point]."
            )
        return raw


def _all_of(wanted: list[Any]) -> Callable[[list[Any]], list[Any]]:
    def choose(keys: list[Any]) -> list[Any]:
        if absent := [key for key in wanted if key not in keys]:
            raise ValueError(f"points lacks {absent[0]!r}. It needs every column that features was given.")
        return wanted

    return choose
