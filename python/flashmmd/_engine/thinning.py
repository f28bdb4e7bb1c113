"""Runs Compress (Shetty, Dwivedi and Mackey, ICLR 2022) on batches of any size, as a stream of rows.

Each level halves every batch, in a quarter as many calls of Halve as the level before. All batches flow
through the levels together, so a level holds one chunk of rows, and its calls can share the threads.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._base.types import Array, Ints
from .._kernels.built_in import Kernel
from .frame import Frame
from .points import Points
from .runtime import Runtime

_FAILURE_PROBABILITY = 0.5  # This is the paper's delta.
_HALVE_PAIRS = 1.3  # A call of Halve takes this many kernel values, times its size squared.


@dataclass(frozen=True)
class Compression:
    batches: int
    size: int  # Each batch holds this many rows.
    levels: int
    failure_rate: float  # A call of Halve may fail with this probability, times its size squared.

    @classmethod
    def of(cls, batches: int, size: int, g: int | None) -> "Compression":
        """Plan as many halvings as bring a batch nearest to 2^g sqrt(size) rows."""
        if g is None or (levels := size.bit_length() // 2 - g) <= 0:
            return cls(batches, size, 0, 0.0)
        # The paper has the size of a batch's own sample here, which would tell the batches apart.
        sample = batches * size / 2
        return cls(batches, size, levels, _FAILURE_PROBABILITY / (4 ** (g + 1) * levels * sample))

    @property
    def coreset_size(self) -> int:
        return self.size >> self.levels

    @property
    def pairs(self) -> float:
        """Return about how many kernel values the thinning takes."""
        halves = (self.calls(level)[1] for level in range(self.levels))
        return sum(_HALVE_PAIRS * float(np.sum((2.0 * half) ** 2)) for half in halves)

    def calls(self, level: int) -> tuple[Ints, Ints]:
        """Return each call's start in the level's input, and half its size. An odd last row is in none."""
        size = self.size >> level
        calls = 4 ** (self.levels - 1 - level)
        edges = size // 2 * np.arange(calls + 1, dtype=np.int64) // calls
        starts = size * np.arange(self.batches, dtype=np.int64)[:, None] + 2 * edges[:-1]
        return starts.ravel(), np.tile(np.diff(edges), self.batches)

    def coresets(
        self, chunks: Iterator[Array], kernels: tuple[Kernel, ...], frame: Frame, key: int, runtime: Runtime
    ) -> Array:
        """Return the rows that are kept of these, batch after batch. The chunks' sizes do not matter."""

        def halved(level: int, chunks: Iterator[Array]) -> Iterator[Array]:
            for rows, starts, halves, first in _whole_calls(chunks, *self.calls(level), runtime.threads):
                points = Points.of(rows, frame)
                calls = starts, halves, self.failure_rate, key, level, first
                kept = runtime.runner.halve(points.panels, points.rows, points.specs(kernels), *calls)
                rows = rows[kept]
                del points  # Every level waits here at once, so each frees its memory.
                yield rows

        for level in range(self.levels):
            chunks = halved(level, chunks)
        return np.concatenate(list(chunks))


def _whole_calls(
    chunks: Iterator[Array], starts: Ints, halves: Ints, threads: int
) -> Iterator[tuple[Array, Ints, Ints, int]]:
    """Yield the rows of some calls, their starts among those, their halves, and the first one's number."""
    stops = starts + 2 * halves
    held: list[Array] = []
    done = offset = received = 0
    for chunk in chunks:
        held.append(chunk)
        received += len(chunk)
        ready = int(np.searchsorted(stops, received, side="right"))
        if ready < len(starts):
            ready -= (ready - done) % threads  # Whole rounds leave no thread idle.
        if ready > done:
            end = int(stops[ready - 1])
            calls = starts[done:ready] - offset, halves[done:ready], done
            size, done, offset = end - offset, ready, end
            yield _first_rows(held, size), *calls


def _first_rows(held: list[Array], count: int) -> Array:
    """Return the first rows, and take them out of the list."""
    rows = np.concatenate(held)
    held[:] = [rows[count:].copy()]
    return rows[:count]
