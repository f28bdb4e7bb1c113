"""Rows of any kind, stacked so that a batch of them keeps no trace of the sample that each came from."""

import math
import numbers
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.arrays import as_numbers
from .._base.extras import frame_columns, is_instance
from .._base.gpu import DeviceInput
from .._base.machine import require_memory
from .._base.types import Ints
from .._tables.adapters import Source

_MOST_BATCH_ROWS = 256
_LEAST_BATCH_ROWS = 8
_OBJECT_BATCH_ROWS = 64  # their size is unknown, and they may be photographs
_BATCH_VALUES = 1 << 22
_REMEDY = "Use fewer rows, or apply the features map yourself in batches and pass what it returns."


def is_sparse(value: Any) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(value))


@dataclass(frozen=True)
class _Kind:
    description: str
    stack: Callable[[list[Any]], Any]
    take: Callable[[Any, Ints], Any]  # a copy
    select: Callable[[Any, list[Any]], Any] | None = None  # columns by name, for tables


def _stack_tensors(parts: list[Any]) -> Any:
    torch = sys.modules["torch"]
    device = next(part.device for part in parts if torch.is_tensor(part))
    return torch.cat([(p if torch.is_tensor(p) else torch.from_numpy(p.copy())).to(device) for p in parts])


def _stack_polars(parts: list[Any]) -> Any:
    """Categories become text: codes follow first appearance, so low ones would mark the first sample."""
    polars = sys.modules["polars"]
    decoded = [part.with_columns(polars.col(polars.Categorical).cast(polars.String)) for part in parts]
    return polars.concat(decoded, how="vertical_relaxed")


def _stack_arrow(parts: list[Any]) -> Any:
    """Dictionaries are decoded, for the same reason."""
    arrow = sys.modules["pyarrow"]

    def decoded(column: Any) -> Any:
        return column.cast(column.type.value_type) if arrow.types.is_dictionary(column.type) else column

    tables = [arrow.table([decoded(column) for column in part.columns], part.column_names) for part in parts]
    return arrow.concat_tables(tables, promote_options="permissive")


def _stack_dicts(parts: list[Any]) -> Any:
    return {
        key: RawRows.of({f"Column {key!r} ({i})": p[key] for i, p in enumerate(parts)}) for key in parts[0]
    }


_ARRAY = _Kind("an array", np.concatenate, lambda rows, at: rows[at])
_TENSOR = _Kind("a tensor", _stack_tensors, lambda rows, at: rows[at])
_LIST = _Kind(
    "a list of objects",
    lambda parts: [row for part in parts for row in part],
    lambda rows, at: [rows[i] for i in at],
)
_SPARSE = _Kind(
    "a sparse matrix",
    lambda parts: sys.modules["scipy.sparse"].vstack(parts, format="csr"),
    lambda rows, at: rows[at],
)
_PANDAS = _Kind(
    "a pandas data frame",
    lambda parts: sys.modules["pandas"].concat(parts, ignore_index=True),
    # The index would tell the map where each row stood, and so its sample.
    lambda rows, at: rows.take(at).reset_index(drop=True),
    lambda rows, names: rows[names],
)
_POLARS = _Kind(
    "a Polars data frame",
    _stack_polars,
    lambda rows, at: rows[at],
    lambda rows, names: rows[names],
)
_ARROW = _Kind(
    "an Arrow table",
    _stack_arrow,
    lambda rows, at: rows.take(at),
    lambda rows, names: rows.select(names),
)
_DICT = _Kind(
    "a dict of columns",
    _stack_dicts,
    lambda rows, at: {key: column.take(at) for key, column in rows.items()},
    lambda rows, names: {name: rows[name] for name in names},
)


def _read(value: Any, name: str) -> tuple[_Kind, Any]:
    if is_instance(value, "torch", "Tensor") and value.ndim:
        return _TENSOR, value.detach()
    if is_sparse(value):
        return _SPARSE, value
    if is_instance(value, "pandas", "DataFrame"):
        return _PANDAS, value
    if is_instance(value, "polars", "DataFrame"):
        return _POLARS, value
    if is_instance(value, "pyarrow", "Table", "RecordBatch"):
        return _ARROW, sys.modules["pyarrow"].table(value)
    if isinstance(value, Mapping):
        return _DICT, value
    if DeviceInput.of(value) is not None or np.ma.is_masked(value):
        value = as_numbers(value, name)
    if hasattr(value, "__array__") and (array := np.asarray(value)).ndim:
        if array.dtype.names:
            return _DICT, {key: array[key] for key in array.dtype.names}
        if array.ndim > 1 or array.dtype.kind not in "OUT":
            return _ARRAY, array
        return _LIST, array.tolist()
    is_sequence = hasattr(value, "__len__") and hasattr(value, "__getitem__")
    if not is_sequence or isinstance(value, str | bytes) or getattr(value, "ndim", None) == 0:
        raise TypeError(
            f"{name} must be an array, a table or a list with one item per row, not {type(value).__name__}."
        )
    require_memory(16 * len(value), _REMEDY)
    return _LIST, [value[i] for i in range(len(value))]


def _as_block(rows: list[Any]) -> tuple[_Kind, Any]:
    """Lists of numbers that form a rectangle become an array."""
    if all(is_instance(row, "torch", "Tensor") for row in rows):
        if len({(row.shape, row.device) for row in rows}) == 1:
            return _TENSOR, sys.modules["torch"].stack(rows).detach()
    elif all(isinstance(row, numbers.Real | np.bool_ | list | tuple | np.ndarray) for row in rows):
        try:
            return _ARRAY, as_numbers(rows, "rows")
        except (TypeError, ValueError):  # ragged, or not numbers
            pass
    return _LIST, rows


def _length(kind: _Kind, rows: Any, name: str) -> int:
    if kind is _DICT:
        return Source.of(rows, name).rows()
    return len(rows) if kind is _LIST else int(rows.shape[0])


def column_keys(table: Any) -> list[Any]:
    names = frame_columns(table)
    return list(table) if names is None else names


def require_table(value: Any, name: str) -> None:
    if (kind := _read(value, name)[0]).select is None:
        raise TypeError(
            f"With features, columns are chosen from tables only, but {name} is {kind.description}. "
            "Choose them inside the features function."
        )


def with_columns(table: Any, name: str, choose: Callable[[list[Any]], list[Any]]) -> Any:
    """The table with the columns that `choose` picks from its keys."""
    kind, rows = _read(table, name)
    if kind.select is None:
        raise TypeError(f"{name} must be a table, as the samples were, but is {kind.description}.")
    return kind.select(rows, choose(column_keys(rows)))


def _matched_columns(kind: _Kind, parts: dict[str, Any]) -> list[Any]:
    """All in the first one's order."""
    assert kind.select is not None
    keys = {name: column_keys(part) for name, part in parts.items()}
    for name, own in keys.items():
        if len(set(own)) < len(own):
            raise ValueError(f"{name} has two columns of the same name. Rename one.")
        for other, theirs in keys.items():
            if absent := [key for key in theirs if key not in own]:
                raise ValueError(
                    f"{other} has a column {absent[0]!r}, but {name} has none. Remove or add it."
                )
    return [kind.select(part, next(iter(keys.values()))) for part in parts.values()]


@dataclass(frozen=True)
class RawRows:
    """One sample's rows and then the next one's, in a common type."""

    kind: _Kind
    rows: Any
    sizes: tuple[int, ...]

    @classmethod
    def of(cls, samples: dict[str, Any], least: int = 0) -> "RawRows":
        read = {name: _read(value, name) for name, value in samples.items()}
        sizes = tuple(_length(kind, rows, name) for name, (kind, rows) in read.items())
        for name, size in zip(read, sizes, strict=True):
            if size < least:
                state = "has only one row" if size else "is empty"
                needed = "two rows are" if least == 2 else "one row is"
                raise ValueError(f"{name} {state}, but at least {needed} needed.")
        kinds, parts = {kind for kind, _ in read.values()}, {name: rows for name, (_, rows) in read.items()}
        if _LIST in kinds and kinds <= {_LIST, _ARRAY, _TENSOR}:
            # Judged on the pooled rows, as one sample alone may happen to be rectangular.
            return cls(*_as_block(_LIST.stack(list(parts.values()))), sizes)
        if len(kinds) > 1 and kinds != {_ARRAY, _TENSOR}:
            found = " but ".join(f"{name} is {kind.description}" for name, (kind, _) in read.items())
            raise TypeError(f"{found}. Pass both in the same form.")
        kind = _TENSOR if _TENSOR in kinds else kinds.pop()
        if kind.select is not None:
            return cls(kind, kind.stack(_matched_columns(kind, parts)), sizes)
        if len({tuple(part.shape[1:]) for part in parts.values()}) > 1:
            found = " and ".join(f"{tuple(part.shape[1:])} in {name}" for name, part in parts.items())
            raise ValueError(f"Rows have shape {found}. Bring them to one shape, or pass lists of rows.")
        if kind is _ARRAY:
            require_memory(sum(part.nbytes for part in parts.values()), _REMEDY)
        return cls(kind, kind.stack(list(parts.values())), sizes)

    @classmethod
    def of_two(cls, x: Any, y: Any, names: tuple[str, str] = ("x", "y")) -> "RawRows":
        return cls.of(dict(zip(names, (x, y), strict=True)), least=2)

    def __len__(self) -> int:
        return sum(self.sizes)

    @property
    def row_shape(self) -> tuple[int, ...] | None:
        """Of arrays and tensors."""
        return tuple(self.rows.shape[1:]) if self.kind in (_ARRAY, _TENSOR) else None

    @property
    def keys(self) -> list[Any] | None:
        """Of tables."""
        return None if self.kind.select is None else column_keys(self.rows)

    def on_host(self) -> Any:
        return self.rows.cpu() if self.kind is _TENSOR else self.rows

    def take(self, positions: Ints) -> Any:
        return self.kind.take(self.rows, positions)

    def batches(self, order: Ints) -> list[Ints]:
        """Of nearly equal sizes, so that none is left with a single row."""
        size = _OBJECT_BATCH_ROWS if self.kind in (_LIST, _DICT) else _MOST_BATCH_ROWS
        if self.row_shape is not None:
            size = min(size, max(_LEAST_BATCH_ROWS, _BATCH_VALUES // max(1, math.prod(self.row_shape))))
        return np.array_split(order, math.ceil(len(order) / size))
