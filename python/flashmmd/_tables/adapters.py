"""The one place that knows pandas, Polars and Arrow. It never imports them itself."""

import operator
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.extras import is_instance
from .._base.gpu import host_items
from .._base.types import Ints
from .cells import Cells, UnusableCells, empty, from_codes, from_numpy, from_objects, from_ticks
from .deferred import DeferredColumn


@dataclass(frozen=True)
class Container:
    """How to handle one kind of sample. Stacked rows keep no trace of the sample that each came from."""

    description: str
    stack: Callable[[list[Any]], Any]
    take: Callable[[Any, Ints], Any] = operator.getitem  # This copies some rows.
    items: Callable[[Any], Iterable[tuple[Any, Any]]] | None = None  # Only tables have named columns.
    select: Callable[[Any, list[Any]], Any] = operator.getitem  # This picks a table's columns by name.


def _stack_polars(parts: list[Any]) -> Any:
    """Stack with categories as text. Their codes follow first appearance, so low ones would mark x."""
    polars = sys.modules["polars"]
    decoded = [part.with_columns(polars.col(polars.Categorical).cast(polars.String)) for part in parts]
    return polars.concat(decoded, how="vertical_relaxed")


def _stack_arrow(parts: list[Any]) -> Any:
    """Stack with dictionaries decoded, for the same reason."""
    arrow, tables = sys.modules["pyarrow"], []
    for part in parts:
        columns = [
            c.cast(c.type.value_type) if arrow.types.is_dictionary(c.type) else c for c in part.columns
        ]
        tables.append(arrow.table(columns, part.column_names))
    return arrow.concat_tables(tables, promote_options="permissive")


_FRAMES = {
    ("pandas", "DataFrame"): Container(
        "a pandas data frame",
        lambda parts: sys.modules["pandas"].concat(parts, ignore_index=True),
        lambda rows, at: rows.take(at).reset_index(drop=True),  # The index would give a row's sample away.
        lambda frame: frame.items(),
    ),
    ("polars", "DataFrame"): Container(
        "a Polars data frame", _stack_polars, items=lambda f: f.to_dict().items()
    ),
    ("pyarrow", "Table", "RecordBatch"): Container(
        "an Arrow table",
        _stack_arrow,
        lambda rows, at: rows.take(at),
        lambda frame: zip(frame.column_names, frame.columns, strict=True),
        lambda frame, names: frame.select(names),
    ),
}


def frame_container(value: Any) -> Container | None:
    """Return how to handle this library's data frames, or None if the value is not one."""
    return next((container for classes, container in _FRAMES.items() if is_instance(value, *classes)), None)


def _is_series(value: Any) -> bool:
    return is_instance(value, "pandas", "Series") or is_instance(value, "polars", "Series")


def is_table(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.names is not None
    is_frame = frame_container(value) is not None or is_instance(value, "polars", "LazyFrame")
    return is_frame or isinstance(value, Mapping) or _is_series(value)


def name_as_text(name: Any) -> str:
    return ".".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name)


@dataclass(frozen=True)
class Source:
    """A table whose columns are read on demand, so that those left out may hold anything."""

    label: str  # This is the sample's name.
    names: list[str]
    columns: list[Any]
    is_series: bool
    has_own_index: bool

    @classmethod
    def of(cls, table: Any, label: str) -> "Source":
        if not is_table(table):
            raise TypeError(
                f"{label} must be a table with named columns (a data frame, an Arrow table or a dict of "
                f"columns), not {type(table).__name__}. Give its columns names, or use arrays throughout."
            )
        named = _named_columns(table, label)
        has_own_index = is_instance(table, "pandas", "DataFrame", "Series") and not _is_default(table.index)
        names = [name_as_text(name) for name, _ in named]
        return cls(label, names, [column for _, column in named], _is_series(table), has_own_index)

    def rows(self) -> int:
        if not self.columns:
            raise ValueError(f"{self.label} is empty: it has no columns.")
        for name, column in zip(self.names, self.columns, strict=True):
            is_sized = isinstance(column, Sequence | DeferredColumn) or hasattr(column, "__array__")
            if not is_sized or isinstance(column, str | bytes) or getattr(column, "ndim", None) == 0:
                raise TypeError(
                    f"Column {name!r} of {self.label} must be a list or an array with one value per row, "
                    f"not {type(column).__name__}."
                )
            if len(column) != len(self.columns[0]):
                raise ValueError(
                    f"In {self.label}, column {self.names[0]!r} has {len(self.columns[0]):,} rows but "
                    f"{name!r} has {len(column):,}. Every column needs the same length."
                )
        return len(self.columns[0])

    def read(self, position: int, way_out: str = ".") -> Cells:
        """Return a column's cells. `way_out` ends the message of any error."""
        try:
            return _read(self.columns[position])
        except UnusableCells as cause:
            raise cause.error(f"Column {self.names[position]!r} of {self.label} {cause}{way_out}") from None


def _is_default(index: Any) -> bool:
    return index.name is None and bool(index.equals(sys.modules["pandas"].RangeIndex(len(index))))


def _named_columns(table: Any, label: str) -> list[tuple[Any, Any]]:
    if _is_series(table):
        return [("value" if table.name is None or table.name == "" else table.name, table)]
    if isinstance(table, np.ndarray):
        if table.ndim != 1:
            raise ValueError(f"{label} is a structured array of shape {table.shape}. Pass {label}.ravel().")
        return [(name, table[name]) for name in table.dtype.names or ()]
    if is_instance(table, "polars", "LazyFrame"):
        raise TypeError(f"{label} is a Polars LazyFrame, which has no rows yet. Call its collect() first.")
    container = frame_container(table)
    return list(container.items(table) if container and container.items else table.items())


def _read(column: Any) -> Cells:
    if isinstance(column, DeferredColumn):
        return _read(column.read())
    if is_instance(column, "pandas", "Series"):
        return _read_pandas(column)
    is_extension = is_instance(column, "pandas.api.extensions", "ExtensionArray")
    if is_extension or is_instance(column, "pandas", "Index"):
        return _read_pandas(sys.modules["pandas"].Series(column))
    if is_instance(column, "polars", "Series"):
        return _read_polars(column)
    if is_instance(column, "pyarrow", "Array", "ChunkedArray"):
        return read_arrow(column)
    if isinstance(column, Sequence):
        return from_objects(host_items(column))
    return from_numpy(np.asanyarray(host_items(column)))


def _read_pandas(series: Any) -> Cells:
    pandas, dtype = sys.modules["pandas"], series.dtype
    if isinstance(dtype, np.dtype):
        return from_numpy(series.to_numpy())
    if isinstance(dtype, pandas.CategoricalDtype):
        return from_codes(series.cat.codes.to_numpy(), dtype.categories.tolist())
    if isinstance(dtype, pandas.StringDtype):
        codes, labels = series.factorize()
        return from_codes(codes, labels.tolist(), is_text=True)
    if is_instance(dtype, "pandas", "ArrowDtype"):
        return read_arrow(series.array.__arrow_array__())
    if isinstance(dtype, pandas.PeriodDtype):
        return from_numpy(series.dt.to_timestamp().to_numpy())
    missing = series.isna().to_numpy(bool)
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return from_ticks("zoned date", series.array.asi8, dtype.unit, missing)
    if hasattr(dtype, "numpy_dtype"):  # These are nullable numbers and booleans.
        return from_numpy(series.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0)), missing)
    return from_numpy(np.asarray(series), missing)


def _read_polars(series: Any) -> Cells:
    polars, dtype = sys.modules["polars"], series.dtype
    missing = series.is_null().to_numpy()
    if missing.all():
        return empty(len(series))
    if dtype in (polars.String, polars.Categorical, polars.Enum):
        text = series.cast(polars.String)
        labels = text.drop_nulls().unique()
        codes = text.cast(polars.Enum(labels)).to_physical().cast(polars.Int64).fill_null(-1)
        return from_codes(codes.to_numpy(), labels.to_list(), is_text=dtype == polars.String)
    if dtype.is_temporal():
        ticks = series.to_physical().fill_null(0).to_numpy()
        if dtype == polars.Date:
            return from_numpy(ticks.astype("M8[D]"), missing)
        if dtype == polars.Time:
            return from_ticks("time of day", ticks, "ns", missing)
        if dtype == polars.Duration:
            return from_ticks("duration", ticks, dtype.time_unit, missing)
        return from_ticks("zoned date" if dtype.time_zone else "date", ticks, dtype.time_unit, missing)
    if dtype == polars.Boolean:
        return from_numpy(series.fill_null(False).to_numpy(), missing)
    if dtype.is_float() or (dtype.is_integer() and "128" not in str(dtype)):
        return from_numpy(series.fill_null(0).to_numpy(), missing)
    if dtype == polars.Array and dtype.inner.is_float() and not missing.any():
        return from_numpy(series.to_numpy())
    return from_objects(series.to_list())


def read_arrow(array: Any) -> Cells:
    arrow = sys.modules["pyarrow"]
    types, dtype = arrow.types, array.type
    if array.null_count == len(array):
        return empty(len(array))
    if getattr(dtype, "extension_name", None) == "pandas.period":
        return _read_pandas(array.to_pandas())
    if isinstance(array, arrow.ChunkedArray):
        # When they are joined, plain strings may outgrow their offsets, and categories their codes.
        if types.is_dictionary(dtype):
            array = array.cast(arrow.dictionary(arrow.int32(), dtype.value_type))
        array = (array.cast(arrow.large_string()) if types.is_string(dtype) else array).combine_chunks()
    if types.is_string(dtype) or types.is_large_string(dtype):
        array = array.dictionary_encode()
    if types.is_dictionary(array.type):
        codes = array.indices.cast(arrow.int64()).fill_null(-1)
        return from_codes(codes.to_numpy(), array.dictionary.to_pylist(), not types.is_dictionary(dtype))
    if types.is_list(dtype) or types.is_large_list(dtype) or types.is_fixed_size_list(dtype):
        return from_objects(array.to_numpy(zero_copy_only=False))
    missing = array.is_null().to_numpy(zero_copy_only=False)
    if types.is_floating(dtype) or types.is_date(dtype):
        return from_numpy(array.to_numpy(zero_copy_only=False), missing)
    if types.is_integer(dtype) or types.is_boolean(dtype):
        filled = array.fill_null(False if types.is_boolean(dtype) else 0)
        return from_numpy(filled.to_numpy(zero_copy_only=False), missing)
    if types.is_timestamp(dtype) or types.is_duration(dtype) or types.is_time(dtype):
        ticks = array.view(arrow.int32() if types.is_time32(dtype) else arrow.int64()).fill_null(0).to_numpy()
        if types.is_timestamp(dtype):
            return from_ticks("zoned date" if dtype.tz else "date", ticks, dtype.unit, missing)
        return from_ticks("time of day" if types.is_time(dtype) else "duration", ticks, dtype.unit, missing)
    return from_objects(array.to_pylist())
