"""Turns what callers pass into checked NumPy arrays, and walks large arrays in chunks."""

import math
import numbers
from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from .gpu import DeviceInput, host_items
from .limits import require_shape
from .machine import explained_shortage, require_copies
from .mapped import windows
from .scratch import scratch_copy
from .sparse import SparseRows, is_sparse
from .types import Array, Bools

LARGEST_VALUE = 1e300  # This leaves room for sums of differences.
LARGEST_EXACT_INTEGER = 2**53  # Float64 holds every integer below this.
MOST_READ_WHOLE = 1 << 22  # A sparse sample of no more cells is one chunk, and is read as a dense array.
_CHUNK_VALUES = 1 << 18  # The temporaries of this many values stay in cache.
_FOLDED_VALUES = 1024  # NumPy is slow along short rows, so they are laid side by side up to this length.


def slices(count: int, size: int) -> Iterator[slice]:
    """Yield consecutive slices of this size that cover `count` items. The last may be shorter."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def row_chunks(rows: int, columns: int, multiple: int = 1) -> Iterator[slice]:
    """Yield slices of rows that are small enough for their temporaries to stay in cache."""
    return slices(rows, multiple * max(1, _CHUNK_VALUES // (multiple * max(columns, 1))))


def as_numbers(value: Any, name: str) -> Array:
    """Return the value as a real, integer or boolean array on the host, without a copy if possible."""
    if is_sparse(value):
        value = _as_sparse(value, name)
    value = value.to_host() if isinstance(value, DeviceInput) else host_items(value)
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries. Fill them, or remove their rows.")
    try:
        with explained_shortage():
            array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: every row needs the same length.") from error
    if array.dtype.kind == "O":
        array = _unbox(array, name)
    if array.dtype.kind == "V" and np.can_cast(array.dtype, np.float32):  # Such as bfloat16.
        array = scratch_copy(array, np.float32) if array.ndim else array.astype(np.float32)
    if array.dtype.kind not in "biuf":
        content, remedy = f"values of type {array.dtype}", "Convert them to numbers."
        if array.dtype.kind == "c":
            content, remedy = "complex numbers", "Put the real and imaginary parts in separate columns."
        elif array.dtype.kind in "UST":
            content, remedy = "text", "Encode or embed it as numbers."
        raise TypeError(f"{name} holds {content}, but only real numbers can be compared. {remedy}")
    return array


def _as_sparse(value: Any, name: str) -> Array | SparseRows:
    """Return a small sparse matrix as an array, and a large one as flat rows that stay sparse."""
    require_shape(tuple(map(int, value.shape)), f"{name} has")
    as_numbers(np.empty(0, value.dtype), name)  # This refuses complex numbers.
    if math.prod(map(int, value.shape)) <= MOST_READ_WHOLE:
        return np.asarray(value if isinstance(value, SparseRows) else value.toarray(order="C"))
    if isinstance(value, SparseRows):
        return value
    return SparseRows(value if value.ndim == 2 else value.tocoo().reshape(value.shape[0], -1))


def _unbox(array: Array, name: str) -> Array:
    if array.ndim == 0:
        raise TypeError(f"{name} must be an array or a list of rows, not {type(array.item()).__name__}.")
    require_copies(array.size, f"Pass {name} as an array of numbers, not of objects.")
    for index, item in np.ndenumerate(array):
        if not isinstance(item, numbers.Real | np.bool_):
            content = f"the text {item!r}" if isinstance(item, str) else repr(item)
            place = ", column ".join(map(str, index[:2]))
            raise TypeError(f"{name} holds {content} at row {place}. Convert every value to a real number.")
    unboxed = np.array(array.tolist())
    return unboxed.astype(np.float64) if unboxed.dtype.kind == "O" else unboxed


def released_chunks(array: Array) -> Iterator[slice]:
    """Yield slices as `row_chunks` does, and release a mapped file's pages once they have been read."""
    for window in windows(array):
        for chunk in row_chunks(window.stop - window.start, math.prod(array.shape[1:])):
            yield slice(window.start + chunk.start, window.start + chunk.stop)


def is_usable(values: Array) -> Bools:
    return np.abs(values) <= (LARGEST_VALUE if values.dtype.itemsize >= 8 else np.finfo(values.dtype).max)


def require_finite(array: Array, name: str) -> None:
    require_shape(array.shape, f"{name} has")
    if array.dtype.kind != "f":
        return
    if isinstance(array, SparseRows):
        if not (usable := is_usable(array.stored_values)).all():
            at = int(usable.argmin())
            place = array.stored_rows[at], array.matrix.indices[at]
            raise unusable_value(name, array.stored_values[at], *place)
        return
    for chunk in released_chunks(array):
        usable = is_usable(array[chunk])
        if usable.all():
            continue
        row, column = np.argwhere(~usable.reshape(len(usable), -1))[0]
        value = array[chunk][row].ravel()[column] if array.ndim > 1 else array[chunk][row]
        raise unusable_value(name, value, chunk.start + row, column)


def column_extremes(array: Array) -> Array:
    """Return each column's lowest value in one flat row, and its highest in another. NaN spreads to both."""
    if isinstance(array, SparseRows):
        return array.extremes()
    columns = math.prod(array.shape[1:])
    fold = max(1, _FOLDED_VALUES // columns)
    ends = np.repeat(array[:1].reshape(1, columns), 2, axis=0)
    with np.errstate(invalid="ignore"):
        for chunk in released_chunks(array):
            rows = array[chunk]
            folded = len(rows) - len(rows) % fold if rows.flags.c_contiguous else 0
            for piece in (rows[:folded].reshape(-1, fold * columns), rows[folded:]):
                for end, extreme in zip(ends, (np.minimum, np.maximum), strict=True):
                    if len(piece):
                        extreme(end, extreme.reduce(extreme.reduce(piece).reshape(-1, columns)), out=end)
    return ends


def column_chunks(array: Array) -> Iterator[Array]:
    """Yield the flat rows' cells as dense (rows, columns) arrays: a few columns at a time if sparse."""
    if isinstance(array, SparseRows):
        for chunk in row_chunks(array.shape[1], len(array)):
            yield array.take(np.arange(chunk.start, chunk.stop), axis=1)
    else:
        yield array.reshape(len(array), -1)


def unusable_value(name: str, value: float, row: int, column: int) -> ValueError:
    if np.isfinite(value):
        content, remedy = f"{value}, too large a value,", f"Rescale the data to below {LARGEST_VALUE}."
    else:
        content, remedy = "NaN" if np.isnan(value) else "infinity", "Replace it, or remove the row."
    return ValueError(f"{name} has {content} at row {row}, column {column}. {remedy}")


def as_array(value: Any, name: str) -> Array | DeviceInput:
    """Return what `as_numbers` does, but leave an array on a GPU where it is, and a large matrix sparse."""
    if is_sparse(value) or isinstance(value, SparseRows):
        return cast(Array, _as_sparse(value, name))
    on_device = DeviceInput.of(value)
    return as_numbers(value, name) if on_device is None else on_device


def has_huge_integers(array: Array) -> bool:
    """Return whether the array holds integers that float64 may round."""
    array = array.extremes() if isinstance(array, SparseRows) else array
    return array.dtype.kind in "iu" and max(int(array.max()), -int(array.min())) >= LARGEST_EXACT_INTEGER


def common_type(parts: list[Array]) -> np.dtype[Any]:
    """Return the dtype in which the parts can be pooled without losing digits."""
    dtype = np.result_type(*(part.dtype for part in parts))
    if dtype.kind != "f":
        return np.dtype(np.uint8) if dtype.kind == "b" else dtype
    return np.promote_types(dtype, np.longdouble if any(map(has_huge_integers, parts)) else np.float32)
