"""A chunk of labellings, in the form that goes to the workers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from .. import _cpu
from .._base.types import Words
from .labellings import BLOCK_ROWS, WORD_ROWS, Labellings, RandomLabellings, pack

if TYPE_CHECKING:
    from .. import _cuda


def _words_of(span: range) -> slice:
    return slice(span.start // WORD_ROWS, -(-span.stop // WORD_ROWS))


@dataclass(frozen=True)
class HeldLabels:
    """Labellings that are held whole, since they cannot be drawn for some rows without all the others."""

    words: Words

    @classmethod
    def none(cls, rows: int) -> HeldLabels:
        return cls(np.zeros((-(-rows // WORD_ROWS), 0), np.uint64))

    @property
    def count(self) -> int:
        return int(self.words.shape[1])

    def of_span(self, runner: _cpu.Runner, span: range) -> Words:
        return self.words[_words_of(span)]

    def on_gpu(self, runner: _cuda.Runner) -> _cuda.DeviceArray:
        return runner.upload(np.ascontiguousarray(self.words))


@dataclass(frozen=True)
class SeededLabels:
    """Permutations or swaps, which each job draws for its own rows."""

    key: int
    first: int
    count: int
    rows: int
    observed: Words
    seats: NDArray[np.uint32] | None  # Only swaps have these.
    marks: NDArray[np.uint16] | None  # Permutations mark this many rows in each block, as (blocks, count).

    def of_span(self, runner: _cpu.Runner, span: range) -> Words:
        # The copies are aligned, which arrays from the network need not be.
        observed = self.observed[_words_of(span)].copy()
        if self.seats is not None:
            seats = self.seats[span.start : span.stop].copy()
            return runner.random_labels(self.key, self.first, self.count, len(span), observed, seats)
        assert self.marks is not None
        block, end = span.start // BLOCK_ROWS, -(-span.stop // BLOCK_ROWS)
        start, rows = block * BLOCK_ROWS, min(end * BLOCK_ROWS, self.rows) - block * BLOCK_ROWS
        words = runner.labels_of_blocks(self.key, self.first, block, rows, self.marks[block:end].copy())
        words = words[_words_of(range(span.start - start, span.stop - start))]
        if self.first == 0:
            words[:, :1] = observed
        return words

    def on_gpu(self, runner: _cuda.Runner) -> _cuda.DeviceArray:
        seats = None if self.seats is None else self.seats.copy()
        return runner.random_labels(self.key, self.first, self.count, self.rows, self.observed.copy(), seats)


JobLabels = HeldLabels | SeededLabels


class LabelChunks:
    """Keeps what the chunks of one set of labellings have in common."""

    def __init__(self, runner: _cpu.Runner) -> None:
        self._runner = runner
        self._marks: tuple[RandomLabellings, NDArray[np.uint16]] | None = None

    def chunk(self, labellings: Labellings, start: int, stop: int) -> JobLabels:
        if not isinstance(labellings, RandomLabellings):
            return HeldLabels(labellings.words(self._runner, start, stop))
        rows, observed, marks = len(labellings.observed), pack(labellings.observed[None]), None
        if labellings.seats is None:
            if self._marks is None or self._marks[0] is not labellings:
                by_block = self._runner.marks_by_block(labellings.key, labellings.count, rows, observed)
                self._marks = labellings, by_block
            marks = np.ascontiguousarray(self._marks[1][:, start:stop])
        return SeededLabels(labellings.key, start, stop - start, rows, observed, labellings.seats, marks)
