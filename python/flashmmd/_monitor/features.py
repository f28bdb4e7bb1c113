"""Passes windows through `features`. A file cannot hold that, so it holds a few rows and their features."""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.extras import is_instance, require
from .._base.remarks import note
from .._base.sparse import is_sparse
from .._base.types import Array
from .._engine.devices import open_runtime
from .._features import Embedding, maps
from .._features.raw_rows import RawRows, table_keys, with_columns
from .._rows.annotated import annotated_matrix, is_annotated
from .._tables.adapters import Source
from .._units.serial import spread
from .reading import as_source, positions

_PROBE_ROWS = 8  # This many rows tell two maps apart, and add little to the file.
_TOLERANCE = 1e-3  # A feature may move by this share of its size, as it does on another device.
_FRAMES = {"pandas": "DataFrame", "polars": "DataFrame", "pyarrow": "Table"}


@dataclass(frozen=True)
class Probe:
    """What recognises a features map. These attributes' names are part of the stored format."""

    name: str
    columns: tuple[str, ...] | None  # The map is given these columns of a table.
    rows: str | None  # This is JSON, or None if the rows cannot be stored.
    values: tuple[tuple[float, ...], ...]

    @classmethod
    def of(cls, features: Any, window: Any, columns: Sequence[str] | None) -> "Probe":
        raw = RawRows.of({"The history": window})
        rows = raw.take(spread(len(raw), _PROBE_ROWS))
        values = embedded(features, rows).astype(np.float64).tolist()
        kept = None if columns is None else tuple(columns)
        try:
            probe = cls(_name(features), kept, json.dumps(_packed(rows)), tuple(map(tuple, values)))
            probe.require_same(features)
        except (TypeError, ValueError, NotImplementedError, ImportError):
            note(
                "No rows could be stored on which features repeats its values, so a saved monitor knows it "
                f"only by its name, {_name(features)}, and by its number of features."
            )
            return cls(_name(features), kept, None, tuple(map(tuple, values)))
        return probe

    def require_same(self, features: Any) -> None:
        cause = None
        if self.rows is None:
            cause = None if _name(features) == self.name else f"it is named {_name(features)}"
        else:
            try:
                found, stored = embedded(features, _unpacked(json.loads(self.rows))), np.array(self.values)
            except ImportError:
                raise
            except Exception as error:  # Another map may fail in any way on rows that it was not made for.
                cause = f"on rows of the history it fails with {error!r}"
            else:
                sizes = np.abs(stored).max(axis=0)
                slack = _TOLERANCE * (sizes + _TOLERANCE * sizes.max())
                if found.shape != stored.shape or (np.abs(found - stored) > slack).any():
                    cause = "it gives other values for rows of the history"
        if cause:
            raise ValueError(
                f"features is not the map that the monitor was fitted with, {self.name}: {cause}. Pass that "
                "map, or fit a new monitor. If you know it to be the same, pass verify=False."
            )


def _name(features: Any) -> str:
    return str(getattr(features, "__qualname__", type(features).__qualname__))


def check_features(features: Any, is_fitted: bool = False) -> None:
    maps.check_features(features)
    if not maps.can_map_new_rows(features):
        raise TypeError("features has only fit_transform, but a monitor must map new rows. Use another map.")
    if is_fitted and is_instance(features, "sklearn.base", "BaseEstimator") and maps.needs_fitting(features):
        raise ValueError(
            "features is not fitted. Pass the copy that fitting left in the monitor's `features`."
        )


def fitted(features: Any, windows: Sequence[Any]) -> Any:
    """Return a copy of the map that is fitted to these windows."""
    raw = RawRows.of({f"Window {at}": window for at, window in enumerate(windows)})
    return maps.fitted_copy(features, np.random.default_rng(0), lambda: raw.take(np.arange(len(raw))))


def embedded(features: Any, rows: Any) -> Array:
    with open_runtime("Features", "cpu", "auto", None, False) as runtime:
        return Embedding(maps.as_map(features), 0, 0, None, None).at(rows, runtime)


def selected(table: Any, label: str, names: Sequence[str], ignored: Sequence[str] | None) -> Any:
    """Return the table with only these columns, in this order. An AnnData gives its matrix."""
    if is_annotated(table):
        places = positions(as_source(table, label), names, ignored)
        return annotated_matrix(table if places == list(range(table.shape[1])) else table[:, places], label)
    keys = table_keys(table, label)
    return with_columns(table, [keys[at] for at in positions(Source.of(table, label), names, ignored)])


def _packed(rows: Any) -> Any:
    """Return rows as JSON values, from which `_unpacked` makes the same kind of container."""
    if isinstance(rows, dict):
        return {"form": "dict", "data": [[name, _packed(column)] for name, column in rows.items()]}
    if isinstance(rows, list):
        return {"form": "list", "data": rows}
    if form := next((name for name, frame in _FRAMES.items() if is_instance(rows, name, frame)), None):
        arrow = require("pyarrow", "cli", "Storing rows of a data frame")
        table, sink = rows.to_arrow() if form == "polars" else arrow.table(rows), arrow.BufferOutputStream()
        with arrow.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        return {"form": form, "data": base64.b64encode(sink.getvalue()).decode()}
    form = "sparse" if is_sparse(rows) else "torch" if is_instance(rows, "torch", "Tensor") else "numpy"
    array = np.asarray(rows.toarray() if form == "sparse" else rows.cpu() if form == "torch" else rows)
    if array.dtype.hasobject:
        raise TypeError("Objects cannot be stored.")
    data = base64.b64encode(array.tobytes()).decode()
    return {"form": form, "dtype": array.dtype.str, "shape": array.shape, "data": data}


def _unpacked(packed: Any) -> Any:
    form, data, purpose = packed["form"], packed["data"], "Recognising the features of this monitor"
    if form in ("dict", "list"):
        return data if form == "list" else {name: _unpacked(column) for name, column in data}
    if form in _FRAMES:
        table = require("pyarrow", "cli", purpose).ipc.open_stream(base64.b64decode(data)).read_all()
        table.validate(full=True)
        if form == "polars":
            return require("polars", "test", purpose).from_arrow(table)
        return table.to_pandas() if form == "pandas" else table
    array = np.frombuffer(base64.b64decode(data), packed["dtype"]).reshape(packed["shape"]).copy()
    if form == "sparse":
        from scipy.sparse import csr_matrix

        return csr_matrix(array)
    return require("torch", "torch", purpose).from_numpy(array) if form == "torch" else array
