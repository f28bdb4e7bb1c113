"""Columns of a table too large to hold at once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.scratch import scratch_array
from .._base.types import Ints


@dataclass(frozen=True)
class DeferredColumn:
    """Stands in for an Arrow array, which is read anew whenever it is needed."""

    type: Any
    length: int
    read: Callable[[], Any]  # This returns an Arrow array or, for vectors, a matrix.

    def __len__(self) -> int:
        return self.length

    def slice(self, start: int, length: int) -> "DeferredColumn":
        return DeferredColumn(self.type, length, lambda: self.read()[start : start + length])

    def take(self, rows: Ints) -> "DeferredColumn":
        return DeferredColumn(self.type, len(rows), lambda: _take(self.read(), rows))


def in_memory(column: Any) -> Any:
    return column.read() if isinstance(column, DeferredColumn) else column


def _take(values: Any, rows: Ints) -> Any:
    if not isinstance(values, np.ndarray):
        return values.take(rows)
    taken = scratch_array((len(rows), values.shape[1]), values.dtype, "F")
    for element, source in zip(taken.T, values.T, strict=True):
        element[:] = source[rows]
    return taken
