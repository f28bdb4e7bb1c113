"""Pooled rows from samples that may be larger than memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._input import Samples, common_type
from .._types import Array, Ints


@dataclass(frozen=True)
class Reader:
    """Row i is row i of x stacked on y, flattened, in one type for both."""

    parts: tuple[Array, ...]
    rows: int
    columns: int
    dtype: np.dtype[Any]

    @classmethod
    def of(cls, samples: Samples) -> "Reader":
        parts = [np.asarray(part) for part in samples.parts.values()]
        return cls(tuple(parts), samples.rows, samples.columns, common_type(parts))

    def take(self, positions: Ints) -> Array:
        found, start = np.empty((len(positions), self.columns), self.dtype), 0
        for part in self.parts:
            places = np.flatnonzero((positions >= start) & (positions < start + len(part)))
            found[places] = part[positions[places] - start].reshape(-1, self.columns)
            start += len(part)
        return found

    def batches(self, size: int, order: Ints | None = None) -> Iterator[Array]:
        """The rows `order`, or all of them as they stand, `size` at a time."""
        rows = self.rows if order is None else len(order)
        for start in range(0, rows, size):
            stop = min(start + size, rows)
            yield self.take(np.arange(start, stop) if order is None else order[start:stop])

    def extremes(self) -> tuple[Array, Array]:
        """Each column's lowest and highest value."""
        lowest = [part.min(axis=0).reshape(-1).astype(self.dtype) for part in self.parts]
        highest = [part.max(axis=0).reshape(-1).astype(self.dtype) for part in self.parts]
        return np.min(lowest, axis=0), np.max(highest, axis=0)
