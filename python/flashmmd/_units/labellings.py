"""Labellings of the pooled rows.

The statistics are symmetric in the two samples, so a labelling is stored as the set of rows in its *smaller*
sample, its marked rows. The larger sample's sums can then be had by subtraction without losing digits.
(Under `groups=` it is the sample that is smaller on average.)
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .. import _cpu
from .._base import gpu, machine
from .._base.arrays import row_chunks
from .._base.machine import STATISTIC_BYTES, require_copies, require_memory
from .._base.seed import Seed, Stream
from .._base.types import Array, Bools, Ints, Words

if TYPE_CHECKING:
    from .. import _cuda

    Runner = _cpu.Runner | _cuda.Runner

WORD_ROWS = 64  # A word holds the marks of this many rows, as in csrc/core/labels.hpp.
BLOCK_ROWS = 4096  # The generator there can draw the marks of this many rows without the others.


def pack(marks: Array) -> Words:
    """Return (labellings, rows) booleans in the native layout, which is (rows / 64, labellings) words."""
    labellings, rows = marks.shape
    packed = np.zeros((labellings, -(-rows // WORD_ROWS) * 8), np.uint8)
    packed[:, : -(-rows // 8)] = np.packbits(marks, axis=1, bitorder="little")
    return np.ascontiguousarray(packed.view("<u8").T)


def unpack(words: Words, rows: int) -> Bools:
    packed = np.ascontiguousarray(words.T).view(np.uint8)
    return np.unpackbits(packed, axis=1, count=rows, bitorder="little").view(np.bool_)


class Labellings(Protocol):
    @property
    def count(self) -> int: ...

    def marked(self) -> Ints:
        """Return how many rows each labelling marks. One number may stand for all."""

    def words(self, runner: Runner, start: int, stop: int) -> Any:
        """Return labellings start to stop - 1, packed, on the host or the runner's GPU. 64 divides start."""


@dataclass(frozen=True)
class GivenLabellings:
    in_first: Array | gpu.DeviceInput  # This is (labellings, rows) of 0 and 1.
    rows: int
    first_sizes: Ints  # This is -1 for a labelling with any other entry.

    @classmethod
    def of(cls, in_first: Array | gpu.DeviceInput) -> GivenLabellings:
        rows = in_first.shape[-1]
        if isinstance(in_first, gpu.DeviceInput):
            runner = gpu.open_runner(in_first.device)
            return cls(in_first, rows, runner.label_sums(in_first.source(runner)))
        in_first = np.atleast_2d(in_first)
        require_memory(STATISTIC_BYTES * len(in_first), "Use fewer labellings.")
        sizes = []
        for chunk in row_chunks(len(in_first), rows):
            ones = np.count_nonzero(in_first[chunk] == 1, axis=1)
            sizes.append(np.where(ones == np.count_nonzero(in_first[chunk], axis=1), ones, -1))
        return cls(in_first, rows, np.concatenate(sizes))

    @property
    def count(self) -> int:
        return len(self.first_sizes)

    def marked(self) -> Ints:
        return np.asarray(np.minimum(self.first_sizes, self.rows - self.first_sizes))

    def words(self, runner: Runner, start: int, stop: int) -> Any:
        inverted = 2 * self.first_sizes[start:stop] > self.rows
        if isinstance(self.in_first, gpu.DeviceInput):
            holder = gpu.open_runner(self.in_first.device)
            words = holder.given_labels(self.in_first.source(holder), start, inverted.view(np.uint8))
            return words if getattr(runner, "device", None) == holder.device else holder.download(words)
        in_first, chunks = self.in_first[start:stop], row_chunks(stop - start, self.rows)
        return np.hstack([pack(in_first[chunk] != inverted[chunk, None]) for chunk in chunks])


@dataclass(frozen=True)
class RandomLabellings:
    """The observed labelling, then random permutations of it or, with `seats`, random swaps within pairs."""

    observed: Bools
    count: int
    key: int
    seats: NDArray[np.uint32] | None = None  # For each row, this is twice its pair's number, plus 0 or 1.

    def marked(self) -> Ints:
        return np.array([np.count_nonzero(self.observed)])

    def words(self, runner: Runner, start: int, stop: int) -> Any:
        observed = pack(self.observed[None])
        return runner.random_labels(self.key, start, stop - start, len(self.observed), observed, self.seats)


@dataclass(frozen=True)
class EnumeratedLabellings:
    """Every labelling of some kind, the observed one first."""

    rows: int
    marked_rows: Ints  # Each row of this lists the rows that one labelling marks.

    @property
    def count(self) -> int:
        return len(self.marked_rows)

    def marked(self) -> Ints:
        return np.array([self.marked_rows.shape[1]])

    def words(self, runner: Runner, start: int, stop: int) -> Words:
        marks = np.zeros((stop - start, self.rows), np.bool_)
        np.put_along_axis(marks, self.marked_rows[start:stop], True, axis=1)
        return pack(marks)


@dataclass(frozen=True)
class JoinedLabellings:
    """One sequence of labellings after another. 64 divides the length of the first."""

    head: Labellings
    tail: Labellings

    @property
    def count(self) -> int:
        return self.head.count + self.tail.count

    def marked(self) -> Ints:
        head, tail = self.head.marked(), self.tail.marked()
        return head if len(head) == 1 else np.concatenate([head, tail])

    def words(self, runner: Runner, start: int, stop: int) -> Words:
        joint = self.head.count
        spans = ((self.head, start, min(stop, joint)), (self.tail, max(start - joint, 0), stop - joint))
        return np.hstack([host_words(*span, runner) for span in spans if span[1] < span[2]])


def on_cpu(runner: Runner | None = None) -> _cpu.Runner:
    """Return the runner itself if it is a CPU's, and otherwise a new one for the CPU."""
    if isinstance(runner, _cpu.Runner):
        return runner
    return _cpu.Runner(machine.instruction_set(), machine.default_threads(), None)


def host_words(labellings: Labellings, start: int, stop: int, runner: Runner | None = None) -> Words:
    words: Words = labellings.words(on_cpu(runner), start, stop)
    return words


def smaller_sample(in_first: Bools) -> Bools:
    return in_first if 2 * np.count_nonzero(in_first) <= len(in_first) else ~in_first


def subsets(is_chosen: Bools) -> Ints:
    """Return every subset of as many positions as are chosen, one in each row, with the chosen ones first."""
    size = int(np.count_nonzero(is_chosen))
    count = math.comb(len(is_chosen), size)
    require_copies(count * size, "Use fewer resamples than there are labellings.")
    combinations = itertools.combinations(np.argsort(~is_chosen, kind="stable").tolist(), size)
    return np.fromiter(itertools.chain.from_iterable(combinations), np.int64, count * size).reshape(-1, size)


def permutations(in_first: Bools, n_resamples: int, seed: Seed) -> Labellings:
    """Return the observed labelling and `n_resamples` random ones, or all if there are no more than that."""
    observed = smaller_sample(in_first)
    rows, marked = len(observed), int(np.count_nonzero(observed))
    # There are at least 2^marked labellings, which spares computing a huge binomial coefficient.
    if marked >= n_resamples.bit_length() or math.comb(rows, marked) > n_resamples:
        return RandomLabellings(observed, n_resamples + 1, seed.key(Stream.LABELS))
    return EnumeratedLabellings(rows, subsets(observed))


def random_pairs(in_first: Bools, seed: Seed) -> Ints:
    """Return the row of x and the row of y in each pair. Pairing ignores their order, which may be sorted."""
    rng = seed.generator(Stream.PAIRING)
    return np.column_stack([rng.permutation(np.flatnonzero(side)) for side in (in_first, ~in_first)])


def pair_swaps(in_first: Bools, pairs: Ints, n_resamples: int, seed: Seed) -> Labellings:
    """Return what `permutations` does, but for the wild bootstrap, which swaps rows within pairs."""
    n = len(pairs)
    if n >= n_resamples.bit_length():
        seats = np.argsort(pairs.ravel()).astype(np.uint32)
        return RandomLabellings(in_first, n_resamples + 1, seed.key(Stream.LABELS), seats)
    require_copies(2**n * n, "Use fewer resamples than there are labellings.")
    swapped = np.arange(2**n)[:, None] >> np.arange(n) & 1
    return EnumeratedLabellings(2 * n, pairs[np.arange(n), swapped])
