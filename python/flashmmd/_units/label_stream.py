"""Draws all the labellings for a few rows at a time. Whole, they would take a bit per row and labelling."""

from .. import _cpu
from .._base.machine import require_memory
from .._base.types import Words
from .labellings import BLOCK_ROWS, Labellings, RandomLabellings
from .span_labels import HeldLabels, JobLabels, LabelChunks

_CHUNK_ROWS = 1 << 17  # No chunk is longer, however few its columns and labellings.
_CHUNK_BITS = 1 << 29  # This bounds the memory of a chunk's labels.
_CHUNK_VALUES = 1 << 22  # This bounds the memory of its rows.


def chunk_rows(columns: int, labellings: int) -> int:
    """Return a chunk's rows, a power of two. They fix the order of sums, so the machine has no say."""
    most = min(_CHUNK_ROWS, _CHUNK_BITS // labellings, _CHUNK_VALUES // columns)
    return 1 << (max(most, BLOCK_ROWS).bit_length() - 1)


class LabelStream:
    """Only permutations and swaps can be drawn piecewise. Other labellings, and few rows', are held whole."""

    def __init__(self, labellings: Labellings, rows: int, runner: _cpu.Runner) -> None:
        self._rows, self._runner, count = rows, runner, labellings.count
        self.is_held = not isinstance(labellings, RandomLabellings) or rows <= chunk_rows(1, count)
        labelling_bytes = rows / 8 + 8 if self.is_held else 4 * rows / BLOCK_ROWS + BLOCK_ROWS / 4
        require_memory(count * labelling_bytes, "Use fewer resamples.")
        if self.is_held:
            self._labels: JobLabels = HeldLabels(labellings.words(runner, 0, count))
        else:
            self._labels = LabelChunks(runner).chunk(labellings, 0, count)

    def words(self, start: int, stop: int) -> Words:
        """Return the labels of these rows. `start` is a multiple of WORD_ROWS, and best of BLOCK_ROWS."""
        return self._labels.of_span(self._runner, range(start, min(stop, self._rows)))
