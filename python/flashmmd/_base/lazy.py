"""Arrays that are read a few cells at a time, as they lie on a GPU or are sparse."""

import abc
import math
from typing import Any

import numpy as np

from .types import Array, Ints, Words


class LazyArray(abc.ABC):
    """Offers the checks of the data as much of NumPy's interface as they use. Indexing copies to the host."""

    shape: tuple[int, ...]
    base = None  # It is no view of a mapped file.

    @property
    @abc.abstractmethod
    def dtype(self) -> np.dtype[Any]: ...

    @abc.abstractmethod
    def cells(self, rows: Ints, columns: Ints) -> Array:
        """Return these flat columns of these rows."""

    def hashes(self, factors: Words) -> Words:
        """Return each row's hash, as `fingerprints` defines it. Only a whole sample has these."""
        raise NotImplementedError

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Array:
        """Take any index of rows, alone or with integer indices of all the other axes."""
        chosen, *places = key if isinstance(key, tuple) else (key,)
        rows = (
            np.arange(*chosen.indices(len(self)))
            if isinstance(chosen, slice)
            else np.arange(len(self))[chosen]
        )
        if not places:
            columns, shape = np.arange(self.size // len(self)), (*np.shape(rows), *self.shape[1:])
        else:
            columns = np.asarray(np.ravel_multi_index(tuple(places), self.shape[1:]))
            shape = np.broadcast_shapes(np.shape(rows), columns.shape)
        return self.cells(np.ravel(rows), columns.ravel()).reshape(shape)
