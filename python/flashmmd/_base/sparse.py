"""Large sparse matrices, which stay sparse and give dense copies of a few rows or columns at a time."""

import functools
import sys
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from .lazy import LazyArray
from .limits import MOST_DENSE_VALUES
from .machine import require_memory, require_room_to_import
from .types import Array, Ints, Words

_REMEDY = (
    "Use mmd_fuse, mmd_agg, mmd_test or energy_test with the default device and engine, and no budget or "
    "executor. Or keep fewer columns, as TruncatedSVD does, or pass toarray() if the memory allows."
)


def is_sparse(value: Any) -> bool:
    """Return whether the value is one of SciPy's sparse matrices or arrays, without importing SciPy."""
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(value))


def scipy_sparse() -> Any:
    require_room_to_import("scipy.sparse")
    import scipy.sparse

    return scipy.sparse


def _dense(matrix: Any) -> Array:
    rows, columns = map(int, matrix.shape)
    if rows * columns > MOST_DENSE_VALUES:
        raise MemoryError(
            f"This needs a dense copy of {rows:,} sparse rows by {columns:,} columns, but makes none of "
            f"more than {MOST_DENSE_VALUES:,} values. {_REMEDY}"
        )
    require_memory(rows * columns * (matrix.dtype.itemsize + 8), _REMEDY)  # An engine's copy comes next.
    return np.asarray(matrix.toarray(order="C"))


class SparseRows(LazyArray):
    """Holds a CSR matrix whose rows list each column once, in order, and store no zeros."""

    def __init__(self, matrix: Any) -> None:
        """Take a 2-D matrix of any format, or a dense array. The caller's is never changed."""
        self.matrix = scipy_sparse().csr_array(matrix)
        if not (self.matrix.has_canonical_format and self.matrix.data.all()):
            self.matrix = self.matrix.copy()
            self.matrix.sum_duplicates()
            self.matrix.eliminate_zeros()
        self.shape = tuple(map(int, self.matrix.shape))

    @classmethod
    def of(cls, rows: "Array | SparseRows") -> "SparseRows":
        """Return flat rows, in a type that SciPy can hold."""
        if isinstance(rows, SparseRows):
            return rows
        dtype = np.float32 if rows.dtype.char == "e" else rows.dtype.newbyteorder("=")
        return cls(rows.reshape(len(rows), -1).astype(dtype, copy=False))

    @classmethod
    def stacked(cls, parts: Sequence["SparseRows"], dtype: DTypeLike) -> "SparseRows":
        matrices = [part.matrix.astype(dtype, copy=False) for part in parts]
        return cls(matrices[0] if len(parts) == 1 else scipy_sparse().vstack(matrices, format="csr"))

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.stored_values.dtype

    @functools.cached_property
    def by_column(self) -> Any:
        """Return the same matrix in CSC format."""
        return self.matrix.tocsc()

    @property
    def stored_values(self) -> Array:
        return np.asarray(self.matrix.data)

    @property
    def stored_rows(self) -> Ints:
        """Return the row of each stored value."""
        return np.repeat(np.arange(len(self)), np.diff(self.matrix.indptr))

    @property
    def column_counts(self) -> Ints:
        """Return how many values each column stores."""
        return np.bincount(self.matrix.indices, minlength=self.shape[1])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(_dense(self.matrix), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return SparseRows, (self.matrix,)

    def cells(self, rows: Ints, columns: Ints) -> Array:
        chosen = self.matrix[rows]
        return _dense(chosen if np.array_equal(columns, np.arange(self.shape[1])) else chosen[:, columns])

    def take(self, positions: Ints, axis: int) -> Array:
        """Return a dense copy of these rows or columns, as NumPy's `take` does."""
        return _dense(self.by_column[:, positions] if axis else self.matrix[positions])

    def hashes(self, factors: Words) -> Words:
        bits = self.stored_values.astype(np.float64).view(np.uint64)  # A zero would add nothing.
        bits ^= bits >> np.uint64(32)
        bits *= factors[self.matrix.indices]
        return np.asarray(np.diff(np.append(np.uint64(0), np.cumsum(bits))[self.matrix.indptr]))

    def extremes(self) -> Array:
        """Return what `column_extremes` does."""
        matrix = self.matrix
        ends = np.zeros((2, self.shape[1]), self.dtype)
        # A column without zeros starts from one of its own values.
        full = np.flatnonzero(self.column_counts == len(self))
        ends[:, full] = _dense(matrix[[0]][:, full])
        with np.errstate(invalid="ignore"):
            np.minimum.at(ends[0], matrix.indices, matrix.data)
            np.maximum.at(ends[1], matrix.indices, matrix.data)
        return ends

    def with_values(self, values: Array) -> "SparseRows":
        """Return the matrix with other values in place of the stored ones."""
        matrix = self.matrix
        return SparseRows(type(matrix)((values, matrix.indices, matrix.indptr), shape=self.shape))

    def with_columns(self, columns: Ints, values: Array) -> "SparseRows":
        """Return the matrix in the type of `values`, with those in place of these ascending columns."""
        others = self.with_values(self.stored_values.astype(values.dtype))
        if not len(columns):
            return others
        others = others.with_values(np.where(np.isin(self.matrix.indices, columns), 0, others.stored_values))
        new = SparseRows(values).matrix
        placed = type(new)((new.data, columns[new.indices], new.indptr), shape=self.shape)
        return SparseRows(others.matrix + placed)


class SparseColumn(LazyArray):
    """One column of sparse rows, which is dense only while it is read."""

    def __init__(self, rows: SparseRows, position: int) -> None:
        self.rows, self.position, self.shape = rows, position, (len(rows),)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.rows.dtype

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        matrix, values = self.rows.by_column, np.zeros(len(self), dtype or self.dtype)
        stored = slice(*matrix.indptr[self.position : self.position + 2])
        values[matrix.indices[stored]] = matrix.data[stored]
        return values

    def cells(self, rows: Ints, columns: Ints) -> Array:
        return self[rows]

    def __getitem__(self, key: Any) -> Array:
        return cast(Array, np.asarray(self)[key])


def rows_at(array: Any, positions: Ints | slice) -> Array:
    """Return array[positions], but leave sparse rows sparse."""
    return cast(
        Array, SparseRows(array.matrix[positions]) if isinstance(array, SparseRows) else array[positions]
    )


def halves(array: Any, split: int) -> list[Array]:
    """Return the rows before `split`, and the rest."""
    return [rows_at(array, slice(split)), rows_at(array, slice(split, None))]


def columns_at(array: Any, positions: Ints | slice) -> Array:
    """Return array[:, positions], but leave sparse rows sparse."""
    if isinstance(array, SparseRows):
        return cast(Array, SparseRows(array.matrix[:, positions]))
    return cast(Array, array[:, positions])


def columns_of(array: Any) -> list[Array]:
    """Return a view of each column."""
    if isinstance(array, SparseRows):
        return [cast(Array, SparseColumn(array, at)) for at in range(array.shape[1])]
    return list(array.T)
