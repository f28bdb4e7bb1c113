"""Pooled rows from samples that may be larger than memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.arrays import common_type
from .._base.machine import available_memory
from .._base.mapped import WINDOW_BYTES, is_mapped, release, window_rows
from .._base.types import Array, Ints
from .reordering import by_window, reordered_on_disk
from .samples import Samples


@dataclass(frozen=True)
class Reader:
    """Row i is row i of x stacked on y, flattened, in one type for both. What it returns is a copy."""

    parts: tuple[Array, ...]
    rows: int
    columns: int
    dtype: np.dtype[Any]
    _bounds: Array  # the extremes of every part, as rows

    @classmethod
    def of(cls, samples: Samples) -> "Reader":
        parts = tuple(np.asarray(part) for part in samples.parts.values())
        dtype = common_type(samples.extremes)
        bounds = np.concatenate([ends.astype(dtype) for ends in samples.extremes])
        return cls(parts, samples.rows, samples.columns, dtype, bounds)

    def take(self, positions: Ints) -> Array:
        return self._gather(positions, releases=True)

    def chunks(self, size: int, order: Ints | None = None) -> Iterator[Array]:
        """The rows `order`, or all of them as they stand, `size` at a time."""
        if order is None:
            for start in range(0, self.rows, size):
                yield self._run(start, min(start + size, self.rows))
        elif len(order) > size and self._outgrows_cache():
            yield from reordered_on_disk(self.take, self.rows, order, size)
        else:
            # Every batch touches most pages, so releasing them in between would only fault them in again.
            for start in range(0, len(order), size):
                yield self._gather(order[start : start + size], releases=False)
            for part in self.parts:
                release(part)

    def extremes(self) -> tuple[Array, Array]:
        """Each column's lowest and highest value."""
        return self._bounds.min(axis=0), self._bounds.max(axis=0)

    def _outgrows_cache(self) -> bool:
        mapped = sum(part.nbytes for part in self.parts if is_mapped(part))
        return mapped > 0 and 2 * mapped > available_memory()

    def _run(self, start: int, stop: int) -> Array:
        found, filled = np.empty((stop - start, self.columns), self.dtype), 0
        for part in self.parts:
            if len(rows := part[max(start, 0) : max(stop, 0)]):
                found[filled : filled + len(rows)].reshape(rows.shape)[...] = rows
                release(rows)
            filled, start, stop = filled + len(rows), start - len(part), stop - len(part)
        return found

    def _gather(self, positions: Ints, releases: bool) -> Array:
        if len(positions) and not 0 <= positions.min() <= positions.max() < self.rows:
            raise IndexError(f"Positions must lie among the {self.rows:,} rows.")
        found, start = np.empty((len(positions), self.columns), self.dtype), 0
        # As single items, whole rows are moved at once.
        row_type = np.dtype((np.void, self.columns * self.dtype.itemsize))
        slots = found.view(row_type)[:, 0]

        def fill(places: Ints, part: Array, rows: Ints) -> None:
            # take() would first copy all of any other array.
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
        return found
