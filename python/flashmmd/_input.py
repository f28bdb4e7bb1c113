"""From what callers pass to checked, pooled rows."""

import functools
import itertools
import math
import numbers
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ._extras import frame_columns
from ._gpu import DeviceInput
from ._limits import apparent_shape, first_leaf, require_shape
from ._machine import explained_shortage, require_memory
from ._mapped import release, windows
from ._scratch import fits_comfortably, scratch_array, scratch_copy, scratch_file
from ._types import Array, Bools, Ints

LARGEST_VALUE = 1e300  # leaves room for sums of differences
_LARGEST_EXACT_INTEGER = 2**53
_CHUNK_VALUES = 1 << 18
_FOLDED_VALUES = 1024
_STREAMED_ROWS = 4096  # the fewest that a streamed test holds at once
_ROWS_LOOKED_AT = 50_000
_ROW_BYTES = 32  # a few indices
_COLUMN_BYTES = 256  # its extremes and origin, and the padding of the engines' last panel
_LIST_BYTES = 32  # what NumPy notes down for each inner list while it converts them


def row_chunks(rows: int, columns: int, multiple: int = 1) -> Iterator[slice]:
    """Slices of rows small enough for their temporaries to stay in cache."""
    step = multiple * max(1, _CHUNK_VALUES // (multiple * max(columns, 1)))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def as_numbers(value: Any, name: str) -> Array:
    """A real, integer or boolean array; not copied where the input allows."""
    if (on_device := DeviceInput.of(value)) is not None:
        return on_device.to_host()
    torch, sparse = sys.modules.get("torch"), sys.modules.get("scipy.sparse")
    if torch is not None and isinstance(value, torch.Tensor):
        value = value.detach().float() if value.dtype == torch.bfloat16 else value.detach()
    if sparse is not None and sparse.issparse(value):
        raise TypeError(f"{name} is a sparse matrix. Pass {name}.toarray().")
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries. Fill them, or remove their rows.")
    _require_convertible(value, name)
    try:
        with explained_shortage():
            array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: every row needs the same length.") from error
    if array.dtype.kind == "O":
        array = _unbox(array, name)
    if array.dtype.kind == "V" and np.can_cast(array.dtype, np.float32):  # bfloat16 and its kin
        array = scratch_copy(array, np.float32) if array.ndim else array.astype(np.float32)
    if array.dtype.kind not in "biuf":
        content, remedy = {
            "c": ("complex numbers", "Put the real and imaginary parts in separate columns."),
            "U": ("text", "Encode or embed it as numbers."),
            "S": ("text", "Encode or embed it as numbers."),
            "T": ("text", "Encode or embed it as numbers."),
        }.get(array.dtype.kind, (f"values of type {array.dtype}", "Convert them to numbers."))
        raise TypeError(f"{name} holds {content}, but only real numbers can be compared. {remedy}")
    return array


def _require_convertible(value: Any, name: str) -> None:
    """A range, or a list that repeats one row, takes far less memory than its array will."""
    lengths, leaf = first_leaf(value)
    if not lengths:
        return
    shape = apparent_shape(value)
    require_shape(shape, f"{name} has")
    leaf_bytes = getattr(leaf, "nbytes", 1 if isinstance(leaf, bool) else 8)
    inner_lists = math.prod(lengths if len(shape) > len(lengths) else lengths[:-1])
    try:
        require_memory(
            math.prod(lengths) * leaf_bytes + inner_lists * _LIST_BYTES,
            f"Pass {name} as an array, or use fewer rows or columns.",
        )
    except MemoryError:
        # Ragged rows never become an array, and a features map may still read them.
        if all(apparent_shape(row) == shape[1:] for row in itertools.islice(value, _ROWS_LOOKED_AT)):
            raise


def _unbox(array: Array, name: str) -> Array:
    if array.ndim == 0:
        raise TypeError(f"{name} must be an array or a list of rows, not {type(array.item()).__name__}.")
    require_memory(16 * array.size, f"Pass {name} as an array of numbers, not of objects.")
    for index, item in np.ndenumerate(array):
        if not isinstance(item, numbers.Real | np.bool_):
            content = f"the text {item!r}" if isinstance(item, str) else repr(item)
            place = ", column ".join(map(str, index[:2]))
            raise TypeError(f"{name} holds {content} at row {place}. Convert every value to a real number.")
    unboxed = np.array(array.tolist())
    return unboxed.astype(np.float64) if unboxed.dtype.kind == "O" else unboxed


def released_chunks(array: Array) -> Iterator[slice]:
    """As `row_chunks`, for one pass over an array that may be a map of a large file."""
    for window in windows(array):
        for chunk in row_chunks(window.stop - window.start, math.prod(array.shape[1:])):
            yield slice(window.start + chunk.start, window.start + chunk.stop)


def _is_usable(values: Array) -> Bools:
    return np.abs(values) <= (LARGEST_VALUE if values.dtype.itemsize >= 8 else np.finfo(values.dtype).max)


def require_finite(array: Array, name: str) -> None:
    require_shape(array.shape, f"{name} has")
    if array.dtype.kind != "f":
        return
    for chunk in released_chunks(array):
        usable = _is_usable(array[chunk])
        if usable.all():
            continue
        row, column = np.argwhere(~usable.reshape(len(usable), -1))[0]
        value = array[chunk][row].ravel()[column] if array.ndim > 1 else array[chunk][row]
        raise unusable_value(name, value, chunk.start + row, column)


def column_extremes(array: Array) -> Array:
    """The lowest values as one flat row, and the highest as another. NaN spreads to both."""
    columns = math.prod(array.shape[1:])
    fold = max(1, _FOLDED_VALUES // columns)  # rows laid side by side, as NumPy is slow along short ones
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


def unusable_value(name: str, value: float, row: int, column: int) -> ValueError:
    if np.isfinite(value):
        content, remedy = f"{value}, too large a value,", f"Rescale the data to below {LARGEST_VALUE}."
    else:
        content, remedy = "NaN" if np.isnan(value) else "infinity", "Replace it, or remove the row."
    return ValueError(f"{name} has {content} at row {row}, column {column}. {remedy}")


def as_array(value: Any, name: str) -> Array | DeviceInput:
    """As `as_numbers`, but an array on a GPU stays there."""
    on_device = DeviceInput.of(value)
    return as_numbers(value, name) if on_device is None else on_device


def _as_streamed(value: Any, name: str) -> Array:
    """As `as_numbers`, but a large array that is read by slicing, as HDF5's and Zarr's are, goes to disk."""
    dtype, shape = getattr(value, "dtype", None), getattr(value, "shape", ())
    is_lazy = hasattr(value, "chunks") and isinstance(dtype, np.dtype) and dtype.kind in "biuf"
    has_size = is_lazy and len(shape) and all(isinstance(length, numbers.Integral) for length in shape)
    if has_size and not fits_comfortably(math.prod(shape) * value.dtype.itemsize):
        require_shape(tuple(shape), f"{name} has")
        return scratch_copy(value, value.dtype)
    return as_numbers(value, name)


def _as_sample(value: Any, name: str) -> Array | DeviceInput:
    array = as_array(value, name)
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
    x_names, y_names = frame_columns(x), frame_columns(y)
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

    parts: dict[str, Array | DeviceInput]
    is_streamed: bool = False  # never copied whole into memory, so it may exceed it
    copies: int = 0  # of a streamed one, that the caller will keep; they may have to go to disk

    @classmethod
    def of_two(cls, x: Any, y: Any, is_streamed: bool = False, copies: int = 0) -> "Samples":
        first, second = (
            _as_sample(_as_streamed(value, name) if is_streamed else value, name)
            for name, value in (("x", x), ("y", y))
        )
        _require_same_columns(x, y, first.shape[1:], second.shape[1:])
        return cls({"x": first, "y": second}, is_streamed, copies)

    @classmethod
    def of_pooled(cls, z: Any) -> "Samples":
        return cls({"z": _as_sample(z, "z")})

    def __post_init__(self) -> None:
        if len({part.device for part in self.parts.values() if isinstance(part, DeviceInput)}) > 1:
            raise ValueError("x and y are on different GPUs. Move them to the same one.")
        require_shape((self.rows, self.columns), "There are")
        on_host = {name: part for name, part in self.parts.items() if isinstance(part, np.ndarray)}
        # The pooled copy, and the engine's in float64 at most.
        value_bytes = np.result_type(*on_host.values()).itemsize + 8 if on_host else 0
        held_rows = min(self.rows, _STREAMED_ROWS) if self.is_streamed else self.rows
        require_memory(
            self.rows * _ROW_BYTES + self.columns * (held_rows * value_bytes + _COLUMN_BYTES),
            "Use fewer rows or columns.",
        )
        if self.copies and not fits_comfortably(size := sum(part.nbytes for part in on_host.values())):
            scratch_file(self.copies * size).close()  # too small a disk shows now, not after a pass over it
        # A test needs the extremes anyway, and they vouch for every other value.
        if not all(_is_usable(e).all() for e in self.extremes if e.dtype.kind == "f"):
            for name, part in on_host.items():
                require_finite(part, name)

    @functools.cached_property
    def extremes(self) -> list[Array]:
        """For each part on the host, in its own type: each column's lowest value, then its highest."""
        return [column_extremes(part) for part in self.parts.values() if isinstance(part, np.ndarray)]

    @property
    def device(self) -> int | None:
        """The GPU that holds some of the rows."""
        return next((part.device for part in self.parts.values() if isinstance(part, DeviceInput)), None)

    @property
    def is_float32(self) -> bool:
        """Whether the pooled rows are."""
        if self.device is None:
            return common_type([np.asarray(part) for part in self.parts.values()]) == np.float32
        arrays = (part.value if isinstance(part, DeviceInput) else part for part in self.parts.values())
        names = (str(array.dtype).rpartition(".")[2] for array in arrays)
        return (
            np.result_type(*("float32" if name.endswith("float16") else name for name in names)) == np.float32
        )

    @property
    def has_booleans(self) -> bool:
        arrays = (part.value if isinstance(part, DeviceInput) else part for part in self.parts.values())
        return any("bool" in str(array.dtype) for array in arrays)

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(map(len, self.parts.values()))

    @property
    def rows(self) -> int:
        return sum(self.sizes)

    @property
    def columns(self) -> int:
        return math.prod(next(iter(self.parts.values())).shape[1:])

    def places(self, order: Ints | None) -> dict[str, Ints]:
        """Where each part's rows go, so that pooled row i is row order[i] of the parts, stacked."""
        places = np.arange(self.rows)
        if order is not None:
            places[order] = places.copy()
        return dict(zip(self.parts, np.split(places, self.sizes[:-1]), strict=True))

    def on_host(self) -> list[Array]:
        parts = []
        for name, part in self.parts.items():
            if isinstance(part, DeviceInput):
                part = part.to_host()
                require_finite(part, name)
            parts.append(part)
        return parts

    def holding(self, parts: list[Array]) -> "Samples":
        """With other rows in place of these."""
        return replace(self, parts=dict(zip(self.parts, parts, strict=True)))

    def pooled(self, order: Ints | None = None) -> Array:
        """On the host."""
        parts = dict(zip(self.parts, self.on_host(), strict=True))
        allocate = scratch_array if self.is_streamed else np.empty
        pooled: Array = allocate((self.rows, self.columns), common_type(list(parts.values())))
        if order is None:
            for part, target in zip(parts.values(), np.split(pooled, self.sizes[:-1]), strict=True):
                for window in windows(part):
                    target[window].reshape(part[window].shape)[...] = part[window]
                    release(target[window])
            return pooled
        for name, places in self.places(order).items():
            for chunk in released_chunks(parts[name]):
                pooled[places[chunk]] = parts[name][chunk].reshape(-1, self.columns)
        return pooled


def has_huge_integers(array: Array) -> bool:
    """Whether float64 may round some of them."""
    return array.dtype.kind in "iu" and max(int(array.max()), -int(array.min())) >= _LARGEST_EXACT_INTEGER


def common_type(parts: list[Array]) -> np.dtype[Any]:
    dtype = np.result_type(*parts)
    if dtype.kind != "f":
        return np.dtype(np.uint8) if dtype.kind == "b" else dtype
    return np.promote_types(dtype, np.longdouble if any(map(has_huge_integers, parts)) else np.float32)
