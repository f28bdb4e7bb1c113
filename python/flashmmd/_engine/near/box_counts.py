"""Middle scales: how unevenly the marks fall into the boxes of the nearby order, at each size of box."""

import numpy as np

from ..._base.types import Floats, Ints, Words
from ..._units.labellings import WORD_ROWS, Labellings
from ..runtime import Runtime
from ..table.passes import unit_sums

_FEWEST_CELLS = 4


def _merged(surplus: Floats) -> Floats:
    """Neighbouring cells, two at a time."""
    merged = surplus[::2].copy()
    merged[: len(surplus) // 2] += surplus[1::2]
    return merged


class CellSums:
    """A chi-squared statistic for each size: MMD² for the kernel "both rows are in one box"."""

    def __init__(self, rows: int, smallest: int, chunk_rows: int, marked: Ints, runtime: Runtime) -> None:
        """The sizes are powers of two."""
        self._smallest, self._chunk_rows, self._runtime = max(smallest, WORD_ROWS), chunk_rows, runtime
        self._rows, self._share = rows, marked / rows
        self._squares: dict[int, Floats] = {}
        self._batches: list[Floats] = []

    def add(self, rows: int, words: Words, excess: Floats | None) -> None:
        self._add(rows, self._runtime.runner.cell_marks(words, self._smallest // WORD_ROWS), excess)

    def add_by_unit(
        self, unit_of_row: Ints, units: int, labellings: Labellings, excess: Floats | None
    ) -> None:
        boxes = np.arange(len(unit_of_row)) // self._smallest
        counts = np.bincount(boxes * units + unit_of_row, minlength=(boxes[-1] + 1) * units).reshape(
            -1, units
        )
        self._add(
            len(unit_of_row), unit_sums(counts.astype(np.float64), labellings, self._runtime.runner), excess
        )

    def _add(self, rows: int, surplus: Floats, excess: Floats | None) -> None:
        """`surplus` starts as the marked rows of each smallest box."""
        starts = np.arange(0, rows, self._smallest)
        surplus -= np.diff(starts, append=rows)[:, None] * self._share
        if excess is not None:
            surplus -= np.add.reduceat(excess, starts)[:, None]
        self._batches.append(self._climb(surplus, self._smallest, self._chunk_rows, self._squares))

    def statistics(self) -> dict[int, Floats]:
        """By rows per box."""
        squares = dict(self._squares)
        self._climb(np.concatenate(self._batches), self._chunk_rows, self._rows, squares)
        scale = self._share * (1 - self._share)
        return {
            size: own / (size * scale) for size, own in squares.items() if size * _FEWEST_CELLS <= self._rows
        }

    @staticmethod
    def _climb(surplus: Floats, size: int, stop: int, squares: dict[int, Floats]) -> Floats:
        while size < stop:
            squares[size] = squares.get(size, 0) + np.einsum("cb,cb->b", surplus, surplus)
            surplus, size = _merged(surplus), 2 * size
        return surplus
