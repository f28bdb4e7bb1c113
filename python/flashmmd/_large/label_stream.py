"""All the labellings of a few rows at a time. Whole, they take a bit per row and labelling."""

import numpy as np

from .. import _cpu
from .._labels import Labellings, RandomLabellings, pack
from .._machine import require_memory
from .._types import Words

BLOCK_ROWS = 4096  # kLabelBlockRows in csrc/core/labels.hpp
_WORD_ROWS = 64
_BATCH_ROWS, _BATCH_BITS, _BATCH_VALUES = 1 << 17, 1 << 29, 1 << 22


def batch_rows(columns: int, labellings: int) -> int:
    """A power of two, and whole blocks. It fixes the order of sums, so it ignores the machine."""
    most = min(_BATCH_ROWS, _BATCH_BITS // labellings, _BATCH_VALUES // columns)
    return 1 << (max(most, BLOCK_ROWS).bit_length() - 1)


class LabelStream:
    """Only permutations and swaps can be drawn piecewise. Other labellings, and few rows', are held whole."""

    def __init__(self, labellings: Labellings, rows: int, runner: _cpu.Runner) -> None:
        self._rows, self._runner, count, remedy = rows, runner, labellings.count, "Use fewer resamples."
        self._random: RandomLabellings | None = None
        if not isinstance(labellings, RandomLabellings) or rows <= batch_rows(1, count):
            require_memory(count * (rows / 8 + 8), remedy)
            self._whole: Words = labellings.words(runner, 0, count)
            return
        require_memory(count * (2 * rows / BLOCK_ROWS + BLOCK_ROWS / 4 + 16), remedy)
        self._random, self._observed = labellings, pack(labellings.observed[None])
        if labellings.seats is None:
            self._marks = runner.marks_by_block(labellings.key, count, rows, self._observed)

    def words(self, start: int, stop: int) -> Words:
        """Of these rows. `start` is a multiple of BLOCK_ROWS, as is `stop` unless it reaches the end."""
        labellings, stop = self._random, min(stop, self._rows)
        words = slice(start // _WORD_ROWS, -(-stop // _WORD_ROWS))
        if labellings is None:
            return self._whole[words]
        key, observed = labellings.key, self._observed[words]
        if labellings.seats is not None:
            seats = np.ascontiguousarray(labellings.seats[start:stop])
            return self._runner.random_labels(key, 0, labellings.count, stop - start, observed, seats)
        marks = self._marks[start // BLOCK_ROWS : -(-stop // BLOCK_ROWS)]
        return self._runner.labels_of_blocks(key, start // BLOCK_ROWS, stop - start, observed, marks)
