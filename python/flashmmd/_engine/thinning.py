"""Compress (Shetty, Dwivedi and Mackey, ICLR 2022) for bins of any size, as a stream of rows.

Each level halves every bin, in a quarter as many calls of Halve as the level before. All bins flow through
the levels together, so a level holds one batch, and its calls can share the threads.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._base.types import Array, Ints
from .._kernels.built_in import Kernel
from .frame import Frame
from .points import Points
from .runtime import Runtime

_FAILURE_PROBABILITY = 0.5  # the paper's delta
_HALVE_PAIRS = 1.3  # kernel values per call, over its size squared


@dataclass(frozen=True)
class Compression:
    bins: int
    size: int  # of a bin
    levels: int
    failure_rate: float  # of a call of Halve, over its size squared

    @classmethod
    def of(cls, bins: int, size: int, g: int | None) -> "Compression":
        """As many halvings as bring a bin nearest to 2^g sqrt(size) rows."""
        if g is None or (levels := size.bit_length() // 2 - g) <= 0:
            return cls(bins, size, 0, 0.0)
        # The paper has the size of a bin's own sample here, which would tell the bins apart.
        sample = bins * size / 2
        return cls(bins, size, levels, _FAILURE_PROBABILITY / (4 ** (g + 1) * levels * sample))

    @property
    def coreset_size(self) -> int:
        return self.size >> self.levels

    @property
    def pairs(self) -> float:
        """About how many kernel values it takes."""
        return sum(_work(self.calls(level)[1]) for level in range(self.levels))

    def calls(self, level: int) -> tuple[Ints, Ints]:
        """Each call's start in the level's input, and half its size. An odd bin's last row is in none."""
        size = self.size >> level
        calls = 4 ** (self.levels - 1 - level)
        edges = size // 2 * np.arange(calls + 1, dtype=np.int64) // calls
        starts = size * np.arange(self.bins, dtype=np.int64)[:, None] + 2 * edges[:-1]
        return starts.ravel(), np.tile(np.diff(edges), self.bins)

    def coresets(
        self, batches: Iterator[Array], kernels: tuple[Kernel, ...], frame: Frame, key: int, runtime: Runtime
    ) -> Array:
        """From the rows, bin after bin, to those that are kept. How they are batched makes no difference."""

        def halved(level: int, batches: Iterator[Array]) -> Iterator[Array]:
            for rows, starts, halves, first in _whole_calls(batches, *self.calls(level), runtime.threads):
                points = Points.of(rows, frame)
                calls = starts, halves, self.failure_rate, key, level, first
                kept = runtime.runner.halve(points.panels, points.rows, points.specs(kernels), *calls)
                rows = rows[kept]
                del points  # every level waits here at once
                yield rows

        for level in range(self.levels):
            batches = halved(level, batches)
        return np.concatenate(list(batches))


def _work(halves: Ints) -> float:
    return _HALVE_PAIRS * float(np.sum((2.0 * halves) ** 2))


def _whole_calls(
    batches: Iterator[Array], starts: Ints, halves: Ints, threads: int
) -> Iterator[tuple[Array, Ints, Ints, int]]:
    """Yields the rows of some calls, their starts among those, their halves, and the first one's number."""
    stops = starts + 2 * halves
    held: list[Array] = []
    done = offset = received = 0
    for batch in batches:
        held.append(batch)
        received += len(batch)
        ready = int(np.searchsorted(stops, received, side="right"))
        if ready < len(starts):
            ready -= (ready - done) % threads  # whole rounds leave no thread idle
        if ready > done:
            end = int(stops[ready - 1])
            calls = starts[done:ready] - offset, halves[done:ready], done
            size, done, offset = end - offset, ready, end
            yield _first_rows(held, size), *calls


def _first_rows(held: list[Array], count: int) -> Array:
    """Takes them out of the list."""
    rows = np.concatenate(held)
    held[:] = [rows[count:].copy()]
    return rows[:count]
