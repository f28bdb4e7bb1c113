"""All the labellings of a few rows at a time. Whole, they take a bit per row and labelling."""

from .. import _cpu
from .._base.machine import require_memory
from .._base.types import Words
from .labellings import BLOCK_ROWS, Labellings, RandomLabellings
from .span_labels import HeldLabels, LabelChunks

_CHUNK_ROWS, _CHUNK_BITS, _CHUNK_VALUES = 1 << 17, 1 << 29, 1 << 22


def chunk_rows(columns: int, labellings: int) -> int:
    """A power of two, and whole blocks. It fixes the order of sums, so it ignores the machine."""
    most = min(_CHUNK_ROWS, _CHUNK_BITS // labellings, _CHUNK_VALUES // columns)
    return 1 << (max(most, BLOCK_ROWS).bit_length() - 1)


class LabelStream:
    """Only permutations and swaps can be drawn piecewise. Other labellings, and few rows', are held whole."""

    def __init__(self, labellings: Labellings, rows: int, runner: _cpu.Runner) -> None:
        self._rows, self._runner, count, remedy = rows, runner, labellings.count, "Use fewer resamples."
        self.is_held = not isinstance(labellings, RandomLabellings) or rows <= chunk_rows(1, count)
        require_memory(
            count * (rows / 8 + 8 if self.is_held else 4 * rows / BLOCK_ROWS + BLOCK_ROWS / 4), remedy
        )
        self._labels = (
            HeldLabels(labellings.words(runner, 0, count))
            if self.is_held
            else LabelChunks(runner).chunk(labellings, 0, count)
        )

    def words(self, start: int, stop: int) -> Words:
        """Of these rows. `start` is a multiple of WORD_ROWS, and best of BLOCK_ROWS."""
        return self._labels.of_span(self._runner, range(start, min(stop, self._rows)))
