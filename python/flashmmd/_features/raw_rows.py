"""Stacks rows of any kind, so that a batch of them keeps no trace of the sample that each came from."""

import math
import numbers
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.arrays import as_numbers
from .._base.extras import is_instance
from .._base.gpu import host_copy
from .._base.machine import require_copies, require_memory
from .._base.sparse import SparseRows, is_sparse
from .._base.types import Ints
from .._rows.annotated import annotated_matrix, matched_matrices
from .._tables.adapters import Container, Source, frame_container

_BATCH_VALUES = 1 << 22  # A batch has about this many values, which a network's layers multiply many times.
_BATCH_ROWS = 8, 256  # Its rows stay within these limits, which suit most networks.
_OBJECT_BATCH_ROWS = 64  # The size of objects is unknown, and they may be photographs.
_REMEDY = "Use fewer rows, or apply the features map yourself in batches and pass what it returns."


def _stack_tensors(parts: list[Any]) -> Any:
    torch = sys.modules["torch"]
    device = next(part.device for part in parts if torch.is_tensor(part))
    return torch.cat([(p if torch.is_tensor(p) else torch.from_numpy(p.copy())).to(device) for p in parts])


_ARRAY = Container("an array", np.concatenate)
_TENSOR = Container("a tensor", _stack_tensors)
_SPARSE = Container("a sparse matrix", lambda parts: sys.modules["scipy.sparse"].vstack(parts, format="csr"))
_LIST = Container(
    "a list", lambda parts: [r for p in parts for r in p], lambda rows, at: [rows[i] for i in at]
)
_DICT = Container(
    "a dict of columns",
    lambda parts: {
        k: RawRows.of({f"Column {k!r} ({i})": p[k] for i, p in enumerate(parts)}) for k in parts[0]
    },
    lambda rows, at: {key: column.take(at) for key, column in rows.items()},
    lambda table: table.items(),
    lambda table, keys: {key: table[key] for key in keys},
)


def _read(value: Any, name: str) -> tuple[Container, Any]:
    if is_instance(value, "torch", "Tensor") and value.ndim:
        return _TENSOR, value.detach()
    if is_sparse(value):
        return _SPARSE, value
    if container := frame_container(value):
        return container, value
    if isinstance(value, Mapping):
        return _DICT, value
    value = as_numbers(value, name) if np.ma.is_masked(value) else host_copy(value)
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
    require_copies(len(value), _REMEDY)
    return _LIST, [value[i] for i in range(len(value))]


def _as_rectangle(rows: list[Any]) -> tuple[Container, Any]:
    """Return the rows as an array or a tensor if they form one, and otherwise as they are."""
    if all(is_instance(row, "torch", "Tensor") for row in rows):
        if len({(row.shape, row.device) for row in rows}) == 1:
            return _TENSOR, sys.modules["torch"].stack(rows).detach()
    elif all(isinstance(row, numbers.Real | np.bool_ | list | tuple | np.ndarray) for row in rows):
        try:
            return _ARRAY, as_numbers(rows, "rows")
        except (TypeError, ValueError):  # The rows are ragged, or are not numbers.
            pass
    return _LIST, rows


def _length(kind: Container, rows: Any, name: str) -> int:
    if kind is _DICT:
        return Source.of(rows, name).rows()
    return len(rows) if kind is _LIST else int(rows.shape[0])


def table_keys(table: Any, name: str) -> list[Any]:
    """Return the names of the table's columns as it has them, which need not be strings."""
    kind, rows = _read(annotated_matrix(table, name), name)
    if kind.items is None:
        raise TypeError(
            f"{name} must be a table to have its columns chosen by name, but is {kind.description}. Other "
            "samples' columns can be chosen inside the features function."
        )
    return [key for key, _ in kind.items(rows)]


def with_columns(table: Any, keys: list[Any]) -> Any:
    kind, rows = _read(table, "The table")
    return kind.select(rows, keys)


def _matched_columns(tables: dict[str, Any]) -> list[Any]:
    """Return the tables with their columns in the first one's order."""
    keys = {name: table_keys(table, name) for name, table in tables.items()}
    for name, present in zip(keys, map(set, keys.values()), strict=True):
        if len(present) < len(keys[name]):
            raise ValueError(f"{name} has two columns of the same name. Rename one.")
        for other in keys:
            if absent := [key for key in keys[other] if key not in present]:
                raise ValueError(
                    f"{other} has a column {absent[0]!r}, but {name} has none. Remove or add it."
                )
    return [with_columns(table, next(iter(keys.values()))) for table in tables.values()]


@dataclass(frozen=True)
class RawRows:
    """One sample's rows and then the next one's, in a common type."""

    kind: Container
    rows: Any
    sizes: tuple[int, ...]

    @classmethod
    def of(cls, samples: dict[str, Any], least: int = 0) -> "RawRows":
        read = {
            name: _read(value, name) for name, value in zip(samples, matched_matrices(samples), strict=True)
        }
        sizes = tuple(_length(kind, rows, name) for name, (kind, rows) in read.items())
        for name, size in zip(read, sizes, strict=True):
            if size < least:
                state = "has only one row" if size else "is empty"
                needed = "two rows are" if least == 2 else "one row is"
                raise ValueError(f"{name} {state}, but at least {needed} needed.")
        kinds, parts = {kind for kind, _ in read.values()}, {name: rows for name, (_, rows) in read.items()}
        if _LIST in kinds and kinds <= {_LIST, _ARRAY, _TENSOR}:
            # The pooled rows decide, as one sample alone may happen to be rectangular.
            return cls(*_as_rectangle(_LIST.stack(list(parts.values()))), sizes)
        if kinds == {_ARRAY, _SPARSE}:
            kinds = {_SPARSE}
            parts = {
                name: p if is_sparse(p) else SparseRows.of(as_numbers(p, name)).matrix
                for name, p in parts.items()
            }
        if len(kinds) > 1 and kinds != {_ARRAY, _TENSOR}:
            found = " but ".join(f"{name} is {kind.description}" for name, (kind, _) in read.items())
            raise TypeError(f"{found}. Pass both in the same form.")
        kind = _TENSOR if _TENSOR in kinds else kinds.pop()
        if kind.items is not None:
            return cls(kind, kind.stack(_matched_columns(parts)), sizes)
        if len({tuple(part.shape[1:]) for part in parts.values()}) > 1:
            found = " and ".join(f"{tuple(part.shape[1:])} in {name}" for name, part in parts.items())
            raise ValueError(f"Rows have shape {found}. Bring them to one shape, or pass lists of rows.")
        if kind is _ARRAY:
            require_memory(sum(part.nbytes for part in parts.values()), _REMEDY)
        return cls(kind, kind.stack(list(parts.values())), sizes)

    def __len__(self) -> int:
        return sum(self.sizes)

    @property
    def row_shape(self) -> tuple[int, ...] | None:
        return tuple(self.rows.shape[1:]) if self.kind in (_ARRAY, _TENSOR) else None

    @property
    def keys(self) -> list[Any] | None:
        return None if self.kind.items is None else table_keys(self.rows, "The table")

    def on_host(self) -> Any:
        return self.rows.cpu() if self.kind is _TENSOR else self.rows

    def take(self, positions: Ints) -> Any:
        return self.kind.take(self.rows, positions)

    def batches(self, order: Ints) -> list[Ints]:
        """Cut `order` into batches of nearly equal size, so that none is left with a single row."""
        size = _OBJECT_BATCH_ROWS if self.kind in (_LIST, _DICT) else _BATCH_ROWS[1]
        if self.row_shape is not None:
            size = np.clip(_BATCH_VALUES // max(1, math.prod(self.row_shape)), *_BATCH_ROWS)
        return np.array_split(order, math.ceil(len(order) / size))
