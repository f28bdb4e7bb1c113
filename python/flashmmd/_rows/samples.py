"""Checks the samples that callers pass, and pools their rows."""

import functools
import math
import numbers
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from .._base import arrays, gpu
from .._base.arrays import as_array, as_numbers, common_type, require_finite
from .._base.checks import one_of
from .._base.extras import frame_columns
from .._base.gpu import DeviceInput
from .._base.limits import MOST_DENSE_VALUES, require_shape
from .._base.machine import require_memory
from .._base.mapped import release, windows
from .._base.scratch import fits_comfortably, scratch_array, scratch_copy, scratch_file
from .._base.sparse import SparseRows, is_sparse, rows_at
from .._base.types import Array, Ints
from .annotated import annotated_matrix, is_annotated, matched_matrices

if TYPE_CHECKING:
    from .. import _cuda

_STREAMED_ROWS = 4096  # A streamed test holds at least this many rows at once.
MOST_NARROW = 256  # A dense row of this many columns takes 2 kB, and the engines are far faster on those.
METRICS = ("euclidean", "cosine")
_ROW_BYTES = 32  # Each row needs a few indices.
_COLUMN_BYTES = 256  # Each column needs its extremes, its origin, and padding in the engines' last panel.


def _as_streamed(value: Any, name: str) -> Array:
    """Return what `as_numbers` does, but copy a large lazy array, such as HDF5's or Zarr's, to disk."""
    dtype, shape = getattr(value, "dtype", None), getattr(value, "shape", ())
    is_lazy = hasattr(value, "chunks") and isinstance(dtype, np.dtype) and dtype.kind in "biuf"
    has_size = is_lazy and len(shape) and all(isinstance(length, numbers.Integral) for length in shape)
    if has_size and not fits_comfortably(math.prod(shape) * value.dtype.itemsize):
        require_shape(tuple(shape), f"{name} has")
        return scratch_copy(value, value.dtype)
    return as_host_rows(value, name)


def as_host_rows(value: Any, name: str) -> Array:
    """Return what `as_numbers` does, but read AnnData too, and leave a large matrix sparse."""
    value = annotated_matrix(value, name)
    is_kept = is_sparse(value) or isinstance(value, SparseRows)
    return cast(Array, as_array(value, name)) if is_kept else as_numbers(value, name)


def as_sample(value: Any, name: str) -> Array | DeviceInput:
    array = as_array(annotated_matrix(value, name), name)
    if array.ndim == 0:
        raise ValueError(f"{name} is a single number, but at least two rows are needed.")
    if len(array) < 2:
        state = "has only one row" if len(array) else "is empty"
        raise ValueError(f"{name} {state} (shape {array.shape}), but at least two rows are needed.")
    if array.size == 0:
        raise ValueError(f"{name} is empty: it has no columns (shape {array.shape}).")
    return array


def require_same_columns(x: Any, y: Any, x_shape: tuple[int, ...], y_shape: tuple[int, ...]) -> None:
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


def is_cosine(metric: object) -> bool:
    """Return whether `metric=` asks for rows of unit length."""
    return one_of(metric, "metric", METRICS) == "cosine"


def _in_one_form(parts: dict[str, Array | DeviceInput]) -> dict[str, Array | DeviceInput]:
    """Make all the parts sparse, unless most of their cells are dense already."""
    sparse = sum(part.size for part in parts.values() if isinstance(part, SparseRows))
    dense = sum(part.size for part in parts.values()) - sparse
    if not sparse or not dense:
        return parts
    on_host = {name: as_host_rows(part, name) for name, part in parts.items()}
    is_mostly_dense = sparse <= min(dense, MOST_DENSE_VALUES) and dense > arrays.MOST_READ_WHOLE
    convert: Any = np.asarray if is_mostly_dense else SparseRows.of
    return {name: convert(part) for name, part in on_host.items()}


def _unit_sparse_rows(part: SparseRows) -> SparseRows:
    values, row_of = part.stored_values.astype(np.float64), part.stored_rows
    values /= np.maximum.reduceat(np.abs(values), part.matrix.indptr[:-1])[row_of]
    return part.with_values(values / np.sqrt(np.bincount(row_of, np.square(values)))[row_of])


def unit_rows(part: Array | DeviceInput, name: str) -> Array | DeviceInput:
    """Return flat rows of length 1. A row of zeros has no direction, and is refused."""
    scaled: Array | DeviceInput
    if isinstance(part, DeviceInput):
        array = Samples({name: part}).on_gpu(part.runner)[0]
        scaled, zeros = DeviceInput(array, part.device, tuple(array.shape)), part.runner.normalise(array)
    elif isinstance(part, SparseRows):
        counts = np.diff(part.matrix.indptr)
        scaled, zeros = (_unit_sparse_rows(part), -1) if counts.all() else (part, int(counts.argmin()))
    else:
        scaled, zeros = scratch_copy(part, np.float64).reshape(len(part), -1), -1
        for chunk in arrays.released_chunks(scaled):
            largest = np.abs(scaled[chunk]).max(axis=1, keepdims=True)
            if not largest.all():
                zeros = chunk.start + int(largest.argmin())
                break
            scaled[chunk] /= largest  # Now the squares neither overflow nor vanish.
            scaled[chunk] /= np.linalg.norm(scaled[chunk], axis=1, keepdims=True)
    if zeros >= 0:
        raise ValueError(
            f"Row {zeros} of {name} is all zeros, so it cannot be scaled to unit length. Check the "
            "embedding, or remove the row."
        )
    return scaled


@dataclass(frozen=True)
class Samples:
    """Holds one or two checked arrays, which are read as one sequence of flat rows."""

    parts: dict[str, Array | DeviceInput]
    is_streamed: bool = False  # If so, the rows are never copied whole into memory, and may exceed it.
    copies: int = 0  # The caller will keep this many copies of streamed rows, on disk if need be.

    @classmethod
    def of_two(cls, x: Any, y: Any, is_streamed: bool = False, copies: int = 0) -> "Samples":
        first, second = matched_matrices({"x": x, "y": y})
        first = as_sample(_as_streamed(first, "x") if is_streamed else first, "x")
        second = as_sample(_as_streamed(second, "y") if is_streamed else second, "y")
        named = None if is_annotated(x) and is_annotated(y) else y  # Two AnnData are matched already.
        require_same_columns(x, named, first.shape[1:], second.shape[1:])
        return cls({"x": first, "y": second}, is_streamed, copies)

    @classmethod
    def of_pooled(cls, z: Any) -> "Samples":
        return cls({"z": as_sample(z, "z")})

    def __post_init__(self) -> None:
        if len({part.device for part in self.parts.values() if isinstance(part, DeviceInput)}) > 1:
            raise ValueError("x and y are on different GPUs. Move them to the same one.")
        require_shape((self.rows, self.columns), "There are")
        object.__setattr__(self, "parts", _in_one_form(self.parts))
        on_host = {name: part for name, part in self.parts.items() if isinstance(part, np.ndarray)}
        # Each value goes into the pooled copy, and into the engine's, which is float64 at most.
        value_bytes = np.result_type(*on_host.values()).itemsize + 8 if on_host else 0
        held_rows = min(self.rows, _STREAMED_ROWS) if self.is_streamed else self.rows
        column_bytes = held_rows * value_bytes + _COLUMN_BYTES
        require_memory(self.rows * _ROW_BYTES + self.columns * column_bytes, "Use fewer rows or columns.")
        if self.copies and not fits_comfortably(size := sum(part.nbytes for part in on_host.values())):
            scratch_file(self.copies * size).close()  # This finds a full disk before any long work.
        # A test needs the extremes anyway, and they vouch for every other value.
        if not all(arrays.is_usable(e).all() for e in self.extremes if e.dtype.kind == "f"):
            for name, part in self.parts.items():
                if not isinstance(part, DeviceInput):
                    require_finite(part, name)

    @functools.cached_property
    def extremes(self) -> list[Array]:
        """Return the `column_extremes` of each part that is on the host."""
        return [
            arrays.column_extremes(part) for part in self.parts.values() if not isinstance(part, DeviceInput)
        ]

    @property
    def device(self) -> int | None:
        """Return the GPU that holds some of the rows, or None."""
        return next((part.device for part in self.parts.values() if isinstance(part, DeviceInput)), None)

    @property
    def is_float32(self) -> bool:
        """Return whether the pooled rows are float32."""
        if self.device is None:
            return common_type(self.extremes) == np.float32
        dtypes = (np.dtype("f4") if part.dtype == np.float16 else part.dtype for part in self.parts.values())
        return np.result_type(*dtypes) == np.float32

    @property
    def is_sparse(self) -> bool:
        return all(isinstance(part, SparseRows) for part in self.parts.values())

    @property
    def stays_sparse(self) -> bool:
        """Return whether the passes over all pairs should read sparse rows, and make no dense copy."""
        return self.is_sparse and (self.columns > MOST_NARROW or self.rows * self.columns > MOST_DENSE_VALUES)

    @property
    def stored_values(self) -> int:
        """Return how many values the sparse parts hold."""
        parts: list[Any] = [*self.parts.values()]
        return sum(len(part.stored_values) for part in parts if isinstance(part, SparseRows))

    @property
    def has_booleans(self) -> bool:
        given = (part.value if isinstance(part, DeviceInput) else part for part in self.parts.values())
        return any("bool" in str(array.dtype) for array in given)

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
        """Return where each part's rows go, so that pooled row i is row order[i] of the stacked parts."""
        places = np.arange(self.rows)
        if order is not None:
            places[order] = places.copy()
        return dict(zip(self.parts, np.split(places, self.sizes[:-1]), strict=True))

    def on_host(self) -> list[Array]:
        parts = [as_numbers(part, name) for name, part in self.parts.items()]
        for (name, given), part in zip(self.parts.items(), parts, strict=True):
            if isinstance(given, DeviceInput):
                require_finite(part, name)
        return parts

    def for_checks(self) -> tuple[list[Array], list[Array]]:
        """Return the parts, for code that reads few of their cells, and their `column_extremes`."""
        parts = list(self.parts.values())
        if self.device is None:
            return cast(list[Array], parts), self.extremes
        if not all(isinstance(part, DeviceInput) for part in parts) or parts[0].dtype != parts[-1].dtype:
            return self.holding(self.on_host()).for_checks()
        runner, extremes = gpu.open_runner(self.device), []
        for name, part in self.parts.items():
            ends = runner.summarise(Samples({name: part}).on_gpu(runner)[0], np.arange(2))[0][:2]
            extremes.append(ends.astype(part.dtype))
        return cast(list[Array], parts), extremes

    def on_gpu(
        self, runner: "_cuda.Runner", order: Ints | None = None
    ) -> tuple["_cuda.DeviceArray", np.dtype[Any]]:
        """Return the pooled rows as floats on the runner's GPU, and the type that they stand for."""
        dtype = np.result_type(
            *(
                np.promote_types(p.dtype, np.float32) if p.dtype.kind == "f" else p.dtype
                for p in self.parts.values()
            )
        )
        pooled = gpu.native().DeviceArray(runner, (self.rows, self.columns), gpu.stored_type(dtype))
        for name, places in self.places(order).items():
            part = self.parts[name]
            if isinstance(part, DeviceInput):
                source = part.source(runner)
            else:
                flat = np.asarray(part).reshape(len(part), -1)
                source = runner.upload(np.ascontiguousarray(flat, gpu.stored_type(part.dtype)))
            is_float = part.dtype.kind == "f"
            largest = arrays.LARGEST_VALUE if is_float else arrays.LARGEST_EXACT_INTEGER - 1
            position, value = runner.gather(source, places, largest, pooled)
            if position >= 0 and is_float:
                raise arrays.unusable_value(name, value, *divmod(position, self.columns))
            if position >= 0:
                raise ValueError(
                    f"{name} has integers of 2**53 or more, which the GPU would round. Subtract their "
                    "offset, or pass both samples as NumPy arrays."
                )
        return pooled, np.dtype(np.uint8) if dtype.kind == "b" else dtype

    def unit_length(self) -> "Samples":
        """Return the samples with each row scaled to length 1, wherever they are."""
        return replace(self, parts={name: unit_rows(part, name) for name, part in self.parts.items()})

    def under(self, metric: str) -> "Samples":
        """Return the samples as a public function's `metric=` wants them."""
        return self.unit_length() if is_cosine(metric) else self

    def dense(self) -> "Samples":
        """Return the samples with arrays in place of any sparse rows."""
        return self.holding(np.split(self.pooled(), np.cumsum(self.sizes[:-1]))) if self.is_sparse else self

    def holding(self, parts: list[Array]) -> "Samples":
        """Return the same samples with other rows in place of these."""
        return replace(self, parts=dict(zip(self.parts, parts, strict=True)))

    def stacked(self, order: Ints | None = None) -> Array:
        """Return sparse parts as one `SparseRows`, as they stand or in this order."""
        stacked = SparseRows.stacked(
            cast(list[SparseRows], [*self.parts.values()]), common_type(self.extremes)
        )
        return cast(Array, stacked) if order is None else rows_at(stacked, order)

    def pooled_as_stored(self, order: Ints | None = None) -> Array:
        """Return what `pooled` does, but as `SparseRows` if the rows stay sparse."""
        return self.stacked(order) if self.stays_sparse else self.pooled(order)

    def pooled(self, order: Ints | None = None) -> Array:
        """Return the pooled rows as an array on the host, as they stand or in this order."""
        if self.is_sparse:
            return np.asarray(self.stacked(order))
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
            for chunk in arrays.released_chunks(parts[name]):
                pooled[places[chunk]] = parts[name][chunk].reshape(-1, self.columns)
        return pooled
