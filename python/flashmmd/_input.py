"""From what callers pass to checked, pooled rows."""

import math
import numbers
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._machine import require_memory
from ._types import Array, Ints

MOST_ROWS = 2**31 - 1
_LARGEST_VALUE = 1e300  # leaves room for sums of differences
_LARGEST_EXACT_INTEGER = 2**53
_CHUNK_VALUES = 1 << 18


def row_chunks(rows: int, columns: int, multiple: int = 1) -> Iterator[slice]:
    """Slices of rows small enough for their temporaries to stay in cache."""
    step = multiple * max(1, _CHUNK_VALUES // (multiple * max(columns, 1)))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def as_numbers(value: Any, name: str) -> Array:
    """A real, integer or boolean array; not copied where the input allows."""
    torch, sparse = sys.modules.get("torch"), sys.modules.get("scipy.sparse")
    if torch is not None and isinstance(value, torch.Tensor):
        value = value.detach().float() if value.dtype == torch.bfloat16 else value.detach()
    if sparse is not None and sparse.issparse(value):
        raise TypeError(f"{name} is a sparse matrix. Pass {name}.toarray().")
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries. Fill them, or remove their rows.")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: every row needs the same length.") from error
    if array.dtype.kind == "O":
        array = _unbox(array, name)
    if array.dtype.kind == "V" and np.can_cast(array.dtype, np.float32):  # bfloat16 and its kin
        array = array.astype(np.float32)
    if array.dtype.kind not in "biuf":
        content, remedy = {
            "c": ("complex numbers", "Put the real and imaginary parts in separate columns."),
            "U": ("text", "Encode or embed it as numbers."),
            "S": ("text", "Encode or embed it as numbers."),
            "T": ("text", "Encode or embed it as numbers."),
        }.get(array.dtype.kind, (f"values of type {array.dtype}", "Convert them to numbers."))
        raise TypeError(f"{name} holds {content}, but only real numbers can be compared. {remedy}")
    return array


def _unbox(array: Array, name: str) -> Array:
    if array.ndim == 0:
        raise TypeError(f"{name} must be an array or a list of rows, not {type(array.item()).__name__}.")
    for index, item in np.ndenumerate(array):
        if not isinstance(item, numbers.Real | np.bool_):
            content = f"the text {item!r}" if isinstance(item, str) else repr(item)
            place = ", column ".join(map(str, index[:2]))
            raise TypeError(f"{name} holds {content} at row {place}. Convert every value to a real number.")
    unboxed = np.array(array.tolist())
    return unboxed.astype(np.float64) if unboxed.dtype.kind == "O" else unboxed


def require_finite(array: Array, name: str) -> None:
    if array.dtype.kind != "f":
        return
    limit = _LARGEST_VALUE if array.dtype.itemsize >= 8 else np.finfo(array.dtype).max
    for chunk in row_chunks(len(array), math.prod(array.shape[1:])):
        usable = np.abs(array[chunk]) <= limit
        if usable.all():
            continue
        row, column = np.argwhere(~usable.reshape(len(usable), -1))[0]
        value = array[chunk][row].ravel()[column] if array.ndim > 1 else array[chunk][row]
        if np.isfinite(value):
            content, remedy = f"{value}, too large a value,", f"Rescale the data to below {_LARGEST_VALUE}."
        else:
            content, remedy = "NaN" if np.isnan(value) else "infinity", "Replace it, or remove the row."
        raise ValueError(f"{name} has {content} at row {chunk.start + row}, column {column}. {remedy}")


def _as_sample(value: Any, name: str) -> Array:
    array = as_numbers(value, name)
    if array.ndim == 0:
        raise ValueError(f"{name} is a single number, but at least two rows are needed.")
    if len(array) < 2:
        state = "has only one row" if len(array) else "is empty"
        raise ValueError(f"{name} {state} (shape {array.shape}), but at least two rows are needed.")
    if array.size == 0:
        raise ValueError(f"{name} is empty: it has no columns (shape {array.shape}).")
    return array


def _require_same_columns(x: Any, y: Any, x_shape: tuple[int, ...], y_shape: tuple[int, ...]) -> None:
    if math.prod(x_shape) != math.prod(y_shape):
        raise ValueError(
            f"x has {math.prod(x_shape)} columns and y has {math.prod(y_shape)}. "
            "Both need the same columns, with one row per observation."
        )
    x_axes, y_axes = ([length for length in shape if length > 1] for shape in (x_shape, y_shape))
    if min(len(x_axes), len(y_axes)) > 1 and x_axes != y_axes:
        raise ValueError(
            f"Rows of x have shape {x_shape} and rows of y {y_shape}. Put their axes in the same order."
        )
    x_names, y_names = (getattr(table, "column_names", getattr(table, "columns", None)) for table in (x, y))
    if x_names is not None and y_names is not None:
        for position, (x_name, y_name) in enumerate(zip(x_names, y_names, strict=True)):
            if x_name != y_name:
                raise ValueError(
                    f"Column {position} is {x_name!r} in x but {y_name!r} in y. Select the same columns in "
                    "the same order, or pass arrays to match them by position."
                )


@dataclass(frozen=True)
class Samples:
    """One or two checked arrays, read as one sequence of flat rows."""

    parts: dict[str, Array]

    @classmethod
    def of_two(cls, x: Any, y: Any) -> "Samples":
        first, second = _as_sample(x, "x"), _as_sample(y, "y")
        _require_same_columns(x, y, first.shape[1:], second.shape[1:])
        return cls({"x": first, "y": second})

    @classmethod
    def of_pooled(cls, z: Any) -> "Samples":
        return cls({"z": _as_sample(z, "z")})

    def __post_init__(self) -> None:
        remedy = "Use fewer rows or columns."
        # The pooled copy, the engine's copy in float64 at most, and a few indices per row.
        itemsize = np.result_type(*self.parts.values()).itemsize
        require_memory(self.rows * (self.columns * (itemsize + 8) + 32), remedy)
        if self.rows > MOST_ROWS:
            raise ValueError(
                f"There are {self.rows:,} rows, but at most {MOST_ROWS:,} are supported. {remedy}"
            )
        for name, part in self.parts.items():
            require_finite(part, name)

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(map(len, self.parts.values()))

    @property
    def rows(self) -> int:
        return sum(self.sizes)

    @property
    def columns(self) -> int:
        return math.prod(next(iter(self.parts.values())).shape[1:])

    def pooled(self, order: Ints | None = None) -> Array:
        """Row i of the result is row order[i] of the parts, stacked."""
        pooled = np.empty((self.rows, self.columns), self._dtype())
        places = np.arange(self.rows)
        if order is not None:
            places[order] = places.copy()
        for part in self.parts.values():
            for chunk in row_chunks(len(part), self.columns):
                pooled[places[chunk]] = part[chunk].reshape(-1, self.columns)
            places = places[len(part) :]
        return pooled

    def _dtype(self) -> np.dtype[Any]:
        dtype = np.result_type(*self.parts.values())
        if dtype.kind != "f":
            return np.dtype(np.uint8) if dtype.kind == "b" else dtype
        for part in self.parts.values():
            if part.dtype.kind in "iu" and max(int(part.max()), -int(part.min())) > _LARGEST_EXACT_INTEGER:
                return np.dtype(np.longdouble)
        return np.promote_types(dtype, np.float32)
