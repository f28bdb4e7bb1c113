"""Reads pooled rows from samples that may be larger than memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.arrays import common_type, slices
from .._base.machine import available_memory
from .._base.mapped import WINDOW_BYTES, is_mapped, release, window_rows
from .._base.sparse import SparseRows
from .._base.types import Array, Ints
from .reordering import by_window, reordered_on_disk
from .samples import Samples


@dataclass(frozen=True)
class Reader:
    """Returns copies of rows. Row i is row i of x stacked on y, flattened, and in one dtype for both."""

    parts: tuple[Array, ...]
    rows: int
    columns: int
    dtype: np.dtype[Any]
    _bounds: Array  # The rows of this are the extremes of every part.

    @classmethod
    def of(cls, samples: Samples) -> "Reader":
        parts = (samples.stacked(),) if samples.is_sparse else tuple(map(np.asarray, samples.parts.values()))
        dtype = common_type(samples.extremes)
        bounds = np.concatenate([ends.astype(dtype) for ends in samples.extremes])
        return cls(parts, samples.rows, samples.columns, dtype, bounds)

    def take(self, positions: Ints) -> Array:
        return self._gather(positions, releases=True)

    def chunks(self, size: int, order: Ints | None = None) -> Iterator[Array]:
        """Yield the rows `order`, or else all rows as they stand, in chunks of `size`."""
        if order is None:
            yield from (self._run(chunk.start, chunk.stop) for chunk in slices(self.rows, size))
        elif len(order) > size and self._outgrows_cache():
            yield from reordered_on_disk(self.take, self.rows, order, size)
        else:
            # Every chunk touches most pages, so releasing them in between would only fault them in again.
            yield from (self._gather(order[chunk], releases=False) for chunk in slices(len(order), size))
            for part in self.parts:
                release(part)

    def extremes(self) -> tuple[Array, Array]:
        """Return each column's lowest value, and its highest."""
        return self._bounds.min(axis=0), self._bounds.max(axis=0)

    def _outgrows_cache(self) -> bool:
        mapped = sum(part.nbytes for part in self.parts if is_mapped(part))
        return mapped > 0 and 2 * mapped > available_memory()

    def _run(self, start: int, stop: int) -> Array:
        if isinstance(self.parts[0], SparseRows):
            return self.parts[0][start:stop]
        copied, filled = np.empty((stop - start, self.columns), self.dtype), 0
        for part in self.parts:
            if len(rows := part[max(start, 0) : max(stop, 0)]):
                copied[filled : filled + len(rows)].reshape(rows.shape)[...] = rows
                release(rows)
            filled, start, stop = filled + len(rows), start - len(part), stop - len(part)
        return copied

    def _gather(self, positions: Ints, releases: bool) -> Array:
        if len(positions) and not 0 <= positions.min() <= positions.max() < self.rows:
            raise IndexError(f"Positions must lie among the {self.rows:,} rows.")
        if isinstance(self.parts[0], SparseRows):
            return self.parts[0].take(positions, axis=0)
        gathered, start = np.empty((len(positions), self.columns), self.dtype), 0
        # NumPy moves a row at once if it sees the row as a single item.
        row_type = np.dtype((np.void, self.columns * self.dtype.itemsize))
        slots = gathered.view(row_type)[:, 0]

        def fill(places: Ints, part: Array, rows: Ints) -> None:
            # take() would first copy the whole array, unless that is contiguous and aligned.
            values = part.take(rows, axis=0) if part.flags.c_contiguous and part.flags.aligned else part[rows]
            flat = np.ascontiguousarray(values, self.dtype).reshape(len(rows), self.columns)
            slots[places] = flat.view(row_type)[:, 0]

        for part in self.parts:
            places = np.flatnonzero((positions >= start) & (positions < start + len(part)))
            rows = positions[places] - start
            if releases and is_mapped(part) and part.nbytes > WINDOW_BYTES:
                for window, chosen in by_window(rows, len(part), window_rows(part)):
                    fill(places[chosen], part, rows[chosen])
                    release(part[window])
            else:
                fill(places, part, rows)
            start += len(part)
        return gathered
