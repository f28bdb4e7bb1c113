"""The between-group sum of squares of some batches, under random assignments of them to the groups.

Let T hold the mean kernel between each two batches, x mark a group's batches, and c be each batch's chance
of that mark. The group's term is (x - c)' T (x - c) over its number of batches. As in the unbiased MMD², a
row's kernel with itself is left out, and what takes its place cancels any part u_i + u_j of the kernel.
"""

import functools
from dataclasses import dataclass

import numpy as np

from .. import _cpu
from .._base.types import Array, Floats, Ints
from .._units.labellings import pack

_DENSE_SHARE = 1 / 8  # For a group with a larger share of the batches, the native pass beats looking up.


@dataclass(frozen=True)
class BatchTable:
    pairs: Floats  # This is T as (batches, batches, outputs), with a diagonal of zeros and spare room after.
    diagonal: Floats  # This is T's own, as (batches, outputs).
    by_stratum: Floats  # This sums `pairs` over each stratum, as (strata, batches, outputs).
    own_share: float  # The diagonal holds this share of a batch's pairs of rows.


class Relabeller:
    def __init__(self, table: BatchTable, counts: Ints, runner: _cpu.Runner) -> None:
        """`counts` has each group's number of batches in each stratum. The table lists them so."""
        self._table, self._runner = table, runner
        sizes, totals = counts.sum(axis=1), counts.sum(axis=0)
        group, stratum = (np.repeat(codes.ravel(), counts.ravel()) for codes in np.indices(counts.shape))
        # The terms of two groups are proportional, so the smaller one's will do.
        counted = np.flatnonzero(sizes) if len(sizes) > 2 else np.argmin(sizes, keepdims=True)
        # The batches sit stratum by stratum, the counted groups' first. Only those seats need shuffling.
        is_counted = np.isin(group, counted)
        self._observed = seated = np.lexsort((~is_counted, stratum)).astype(np.int16)
        self._seats = [np.flatnonzero(group[seated] == own) for own in counted]
        self._drawn_seats = np.flatnonzero(is_counted[seated])
        self._ends = np.cumsum(totals)[stratum[seated[self._drawn_seats]]]

        chances, share = counts[counted] / totals, table.own_share
        within = table.by_stratum[stratum, np.arange(len(stratum))] + table.diagonal
        effects = within / np.maximum(totals - 2 + 2 * share, 1)[stratum, None]
        own = table.diagonal + 2 * (1 - share) * effects
        self._scores = (1 - 2 * chances[:, stratum, None]) * own
        self._scores -= 2 * np.einsum("gs,sao->gao", chances, table.by_stratum)
        # This is about the size of what each output's sum adds up, which bounds its rounding.
        self.magnitudes: Floats = np.abs(self._scores).max(axis=1).sum(axis=0)

    def sums(self, draws: int, rng: np.random.Generator, with_observed: bool = False) -> Floats:
        """Return the statistic as (draws, outputs), up to a constant. The observed one may be the first."""
        seated = np.repeat(self._observed[:, None], draws, axis=1)
        flat, columns = seated.ravel(), np.arange(draws)
        picks = rng.integers(self._drawn_seats[:, None], self._ends[:, None], (len(self._ends), draws))
        if with_observed:
            picks[:, 0] = self._drawn_seats
        for seat, places in zip(self._drawn_seats.tolist(), picks * draws + columns, strict=True):
            picked = flat[places]
            flat[places] = seated[seat]
            seated[seat] = picked
        total = np.zeros((draws, self._scores.shape[2]))
        for seats, scores in zip(self._seats, self._scores, strict=True):
            batches = seated[seats].astype(np.intp)
            is_dense = len(seats) > _DENSE_SHARE * len(seated)
            sums = self._by_marks(batches, scores) if is_dense else self._by_looking_up(batches, scores)
            total += sums / len(seats)
        return total

    def _by_looking_up(self, batches: Array, scores: Floats) -> Floats:
        pairs = self._table.pairs
        entries, rows = pairs.reshape(-1, pairs.shape[2]), batches * pairs.shape[1]
        sums = scores.take(batches, axis=0).sum(axis=0) / 2
        for at in range(1, len(batches)):
            sums += entries.take(rows[at] + batches[:at], axis=0).sum(axis=0)
        return np.asarray(2 * sums)

    def _by_marks(self, batches: Array, scores: Floats) -> Floats:
        marks, every = np.zeros((batches.shape[1], len(scores)), np.bool_), np.arange(len(scores))
        marks[np.arange(len(marks)), batches] = True
        words = pack(marks)
        both = np.concatenate([self._runner.gram_of_matrix(plane, every, words)[1] for plane in self._planes])
        return np.asarray(2 * both + self._runner.marked_sums(np.ascontiguousarray(scores.T), words)).T

    @functools.cached_property
    def _planes(self) -> Floats:
        count = len(self._observed)
        return np.ascontiguousarray(self._table.pairs[:count, :count].transpose(2, 0, 1))
