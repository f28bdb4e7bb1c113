"""Sums up a window of any length in a fixed number of values, which use all of its rows."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._base.arrays import slices
from .._base.types import Array, Floats, Ints
from .fields import Field

WAVES = 128  # This many Fourier features of the ranks show relations that are not correlations.
_MOST_PAIRED = 128  # The covariances of more ranks than this would outweigh the rest of a summary.
_CHUNK_ROWS = 2048  # The waves of this many rows stay in cache.
_LEAST_SPREAD = 0.02  # This is added to a spread before its logarithm is taken.
_TAIL = 0.05  # A column's `low` and `high` leave out this share at each end.


class Summary(NamedTuple):
    """Views of one summary, or of a stack of them. Their order is part of the stored format."""

    shares: Floats  # This is each slot's share of its column's present cells.
    # The next six have one value for each column.
    missing: Floats
    ties: Floats  # This is the chance that two cells are equal.
    spread: Floats
    low: Floats
    median: Floats
    high: Floats
    covariances: Floats  # These are of the ranks within the window, and fill an upper triangle by rows.
    waves: Floats


def rank_owners(fields: Sequence[Field]) -> Ints:
    """Return the column behind each rank. A category has an indicator for each marked slot instead."""
    return np.repeat(np.arange(len(fields)), [len(f.marked) if f.is_category else 1 for f in fields])


def draw_frequencies(fields: Sequence[Field]) -> Floats:
    """Return (ranks, waves). Half of the waves mix all the ranks, and the others only two or three."""
    rng, ranks = np.random.default_rng(0), len(rank_owners(fields))
    places = rng.random((ranks, WAVES)).argsort(axis=0)
    mixed = np.minimum(np.resize([ranks, 2, ranks, 3], WAVES), max(ranks, 1))
    frequencies = rng.normal(size=(ranks, WAVES)) * (places < mixed) * 2 / np.sqrt(mixed)
    return np.asarray(frequencies * (len(fields) > 1))


@dataclass(frozen=True, eq=False)
class Layout:
    fields: tuple[Field, ...]
    frequencies: Floats

    @functools.cached_property
    def starts(self) -> Ints:
        """Where each column's slots start among the shares, and last where they end."""
        return np.cumsum([0, *(field.size for field in self.fields)])

    @functools.cached_property
    def owners(self) -> Ints:
        return rank_owners(self.fields)

    @functools.cached_property
    def pairs(self) -> Ints:
        """The two ranks of each covariance, as (2, covariances)."""
        return np.array(np.triu_indices(min(len(self.owners), _MOST_PAIRED)))

    @functools.cached_property
    def ends(self) -> list[int]:
        """Where each part of a `Summary` ends."""
        sizes = self.starts[-1], *[len(self.fields)] * 6, self.pairs.shape[1], 2 * WAVES
        return list(np.cumsum(sizes).tolist())

    def slots_of(self, column: int) -> slice:
        return slice(self.starts[column], self.starts[column + 1])

    def split(self, numbers: Floats) -> Summary:
        return Summary(*(numbers[..., a:b] for a, b in zip([0, *self.ends], self.ends, strict=False)))

    def summarise(self, values: Sequence[Array], slots: Sequence[Ints]) -> Floats:
        """Return the summary of a window, from each column's values and slots."""
        numbers, rows = np.zeros(self.ends[-1]), len(values[0])
        summary, rank_of_slot = self.split(numbers), []
        for at, field in enumerate(self.fields):
            counts = np.bincount(slots[at], minlength=field.size + 1)
            shares = counts[:-1] / max(rows - counts[-1], 1)
            summary.shares[self.slots_of(at)], summary.missing[at] = shares, counts[-1] / rows
            if field.is_category:
                ranks = [2 * ((np.arange(field.size) == slot) - shares[slot]) for slot in field.marked]
            else:
                ranks = [math.sqrt(12) * (np.cumsum(shares) - shares / 2 - 0.5)]
                _measure(summary, at, field, np.sort(values[at])[: rows - counts[-1]])
            rank_of_slot += [np.append(rank, 0).astype(np.float32) for rank in ranks]
        paired, frequencies = min(len(self.owners), _MOST_PAIRED), self.frequencies.astype(np.float32)
        for chunk in slices(rows, _CHUNK_ROWS):
            matrix = np.empty((len(self.owners), chunk.stop - chunk.start), np.float32)
            for line, rank, owner in zip(matrix, rank_of_slot, self.owners, strict=True):
                rank.take(slots[owner][chunk], out=line)
            summary.covariances[:] += (matrix[:paired] @ matrix[:paired].T)[tuple(self.pairs)]
            phases = frequencies.T @ matrix
            summary.waves[:] += np.concatenate([np.cos(phases).sum(axis=1), np.sin(phases).sum(axis=1)])
        summary.covariances[:] /= rows
        summary.waves[:] /= rows
        return numbers


def _measure(summary: Summary, at: int, field: Field, ordered: Array) -> None:
    """Fill in what the slots are too coarse for, from a column's present cells."""
    if not (cells := len(ordered)):
        return
    cut = int(_TAIL * cells)
    low, median, high = ordered[[cut, (cells - 1) // 2, -1 - cut]].clip(-1e300, 1e300)
    summary.low[at], summary.median[at], summary.high[at] = low, median, high
    if field.deviation:
        runs = np.diff(np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]])))
        summary.ties[at] = (runs * (runs - 1)).sum() / max(cells * (cells - 1), 1)
        width = np.abs(ordered.clip(low, high) - median).mean()
        summary.spread[at] = math.log(_LEAST_SPREAD * field.deviation + width + 5e-324) - math.log(
            field.deviation
        )
