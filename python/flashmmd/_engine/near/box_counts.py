"""Sees middle scales, by how unevenly the marks fall into the boxes of each size in the nearby order."""

import numpy as np

from ..._base.types import Floats, Ints, Words
from ..._units.labellings import WORD_ROWS, Labellings
from ..runtime import Runtime
from ..table.passes import unit_sums

_FEWEST_BOXES = 4  # A size with fewer boxes is left out.


class BoxCounts:
    """Sums a chi-squared statistic for each size, which is MMD² for the kernel "both are in one box"."""

    def __init__(self, rows: int, smallest: int, chunk_rows: int, marked: Ints, runtime: Runtime) -> None:
        """Start the sums for boxes from `smallest` rows up, in powers of two."""
        self._smallest, self._chunk_rows, self._runtime = max(smallest, WORD_ROWS), chunk_rows, runtime
        self._rows, self._share = rows, marked / rows
        self._squares: dict[int, Floats] = {}
        self._by_chunk: list[Floats] = []

    def add(self, rows: int, words: Words, excess: Floats | None) -> None:
        self._add(rows, self._runtime.runner.cell_marks(words, self._smallest // WORD_ROWS), excess)

    def add_by_unit(
        self, unit_of_row: Ints, units: int, labellings: Labellings, excess: Floats | None
    ) -> None:
        boxes = np.arange(len(unit_of_row)) // self._smallest
        counts = np.bincount(boxes * units + unit_of_row, minlength=(boxes[-1] + 1) * units)
        marks = unit_sums(counts.reshape(-1, units).astype(np.float64), labellings, self._runtime.runner)
        self._add(len(unit_of_row), marks, excess)

    def _add(self, rows: int, surplus: Floats, excess: Floats | None) -> None:
        """Add a chunk of rows. `surplus` starts as the marked rows in each of its smallest boxes."""
        starts = np.arange(0, rows, self._smallest)
        surplus -= np.diff(starts, append=rows)[:, None] * self._share
        if excess is not None:
            surplus -= np.add.reduceat(excess, starts)[:, None]
        self._by_chunk.append(self._climb(surplus, self._smallest, self._chunk_rows, self._squares))

    def statistics(self) -> dict[int, Floats]:
        """Return the statistics, keyed by the rows in a box."""
        squares = dict(self._squares)
        self._climb(np.concatenate(self._by_chunk), self._chunk_rows, self._rows, squares)
        scale = self._share * (1 - self._share)
        sizes = (size for size in squares if size * _FEWEST_BOXES <= self._rows)
        return {size: squares[size] / (size * scale) for size in sizes}

    @staticmethod
    def _climb(surplus: Floats, size: int, stop: int, squares: dict[int, Floats]) -> Floats:
        """Add to `squares` for each size below `stop`, merging boxes in twos. Return the last surplus."""
        while size < stop:
            squares[size] = squares.get(size, 0) + np.einsum("cb,cb->b", surplus, surplus)
            merged = surplus[::2].copy()
            merged[: len(surplus) // 2] += surplus[1::2]
            surplus, size = merged, 2 * size
        return surplus
