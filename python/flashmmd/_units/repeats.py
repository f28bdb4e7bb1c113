"""Finds rows that were recorded more than once: within one sample, or in both."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._base.arrays import released_chunks
from .._base.types import Array, Bools, Floats, Ints, Words
from .serial import spread

# A row is repeated too often to be a copy beyond 3 times the third highest count, or 4% of its sample.
_ALWAYS_COPIES, _RUNNER_UP, _RUNNER_UP_FACTOR, _MOST_SHARE = 5, 3, 3, 0.04
_LEAST_DISTINCT = 1 / 8  # of a sample; with less, its rows are discrete, or it has collapsed onto a few
_FEWEST_DISTINCT, _BEYOND_CHANCE = 5, 5
# Chances, were the repeats those of independent rows. Shared rows change the test, so theirs must be tiny.
_COPIES_CHANCE, _SHARED_CHANCE = 0.01, 1e-6
_ROWS_LOOKED_AT, _FEW_COLUMNS = 256, 8
_FEWEST_LEFT, _LOPSIDED = 5, 10


def fingerprints(*samples: Array) -> Words:
    """A hash of each row's values. Stored results hold some, so it must not change."""
    found, start = np.empty(sum(map(len, samples)), np.uint64), 0
    factors = np.random.default_rng(0).integers(
        1 << 63, size=samples[0][0].size, dtype=np.uint64
    ) | np.uint64(1)
    for sample in samples:
        for chunk in released_chunks(sample):
            rows = sample[chunk].reshape(-1, len(factors))
            bits = np.add(rows, 0.0, dtype=np.float64, casting="unsafe").view(np.uint64)
            bits ^= bits >> np.uint64(32)
            np.einsum("rc,c->r", bits, factors, out=found[start:][chunk])
        start += len(sample)
    return found


def row_prints(samples: Sequence[Array]) -> Words:
    """Equal for equal rows."""
    prints = None
    if samples[0][0].size > 4 * _FEW_COLUMNS and all(
        own.flags.c_contiguous or own.ndim == 2 for own in samples
    ):
        step = samples[0][0].size // _FEW_COLUMNS  # a few columns may already tell all the rows apart
        prints = fingerprints(*(own.reshape(len(own), -1)[:, ::step] for own in samples))
    if prints is None or not np.diff(np.sort(prints)).all():
        prints = fingerprints(*samples)
    return prints


def _tie_chances(sample: Array, rows: Ints) -> tuple[Floats, Bools]:
    """For each column: the chance that two of these rows tie in it, and whether it holds fractions."""
    some = np.sort(sample[rows[spread(len(rows), _ROWS_LOOKED_AT)]].reshape(-1, sample[0].size).T)
    places = np.arange(some.shape[1])
    starts = np.where(some != np.roll(some, 1, axis=1), places, 0)
    tied_pairs = (places - np.maximum.accumulate(starts, axis=1)).sum(axis=1)
    return tied_pairs / math.comb(len(places), 2), (some != np.floor(some + 0.0)).any(axis=1)


def _is_beyond_chance(seen: Bools, chances: Floats, level: float) -> bool:
    """Whether more of these independent events happened than Chernoff's bound allows."""
    share, expected = float(seen.mean()) if len(seen) else 0, float(chances.mean()) if len(seen) else 1
    if share <= expected:
        return False
    pairs = ((share, expected), (1 - share, 1 - expected))
    return len(seen) * sum(
        own * math.log(own / max(other, 1e-300)) for own, other in pairs if own
    ) >= -math.log(level)


@dataclass(frozen=True)
class Repeats:
    prints: Words  # of the rows of x and then y
    repeated: Words  # those that occur more than once, which are the kinds
    counts: Ints  # (2, kinds): the rows of each sample
    sizes: tuple[int, ...]

    @classmethod
    def of(cls, prints: Words, sizes: tuple[int, ...]) -> "Repeats | None":
        """None if the rows are all different, or of very few kinds."""
        ordered = np.sort(prints)
        again = ordered[1:][ordered[1:] == ordered[:-1]]
        if not len(again) or len(prints) - len(again) < 2 * _FEWEST_DISTINCT:
            return None
        repeated = again[np.append(True, again[1:] != again[:-1])]
        pooled, in_x = (
            own.searchsorted(repeated, "right") - own.searchsorted(repeated)
            for own in (ordered, np.sort(prints[: sizes[0]]))
        )
        return cls(prints, repeated, np.array([in_x, pooled - in_x]), sizes)

    @property
    def _distinct(self) -> Ints:
        return np.asarray(self.sizes - np.maximum(self.counts - 1, 0).sum(axis=1))

    def _shares(self) -> Floats:
        return np.asarray(np.array(self.sizes)[:, None] / sum(self.sizes))

    def _is_rare(self) -> Bools:
        """Which kinds are too rare to be a feature of the distribution."""
        highest = np.sort(np.pad(self.counts, [(0, 0), (_RUNNER_UP, 0)]))[:, -_RUNNER_UP]
        usual = np.array(self.sizes) / self._distinct
        most = np.minimum(
            _RUNNER_UP_FACTOR * highest, np.maximum(_MOST_SHARE * np.array(self.sizes), 2 * usual)
        )
        return np.asarray((self.counts <= np.maximum(most, _ALWAYS_COPIES)[:, None]).all(axis=0))

    def _split_evidence(self, is_repeated: Bools) -> tuple[Bools, Floats]:
        """Which of these kinds lie in both samples, and their chances of that."""
        counts = self.counts[:, is_repeated]
        return counts.min(axis=0) > 0, 1 - (self._shares() ** counts.sum(axis=0)).sum(axis=0)

    @property
    def are_all_shared(self) -> bool:
        return bool((self.counts[0] == self.counts[1]).all() and self.counts.sum() == len(self.prints))

    def shared(self) -> Bools | None:
        """The rows whose kind is in both samples, if chance does not explain so many."""
        # Copies within a sample would hide the evidence, so only pairs count where they are plenty.
        is_pair = self.counts.sum(axis=0) == 2
        if not _is_beyond_chance(*self._split_evidence(is_pair), _SHARED_CHANCE):
            return None
        return np.isin(self.prints, self.repeated[self._is_rare() & (self.counts.min(axis=0) > 0)])

    def set_aside(self, is_shared: Bools) -> Bools | None:
        """The shared rows, but for those of a sample that has hardly any others. None if too few remain."""
        is_aside = is_shared.copy()
        parts = np.split(is_aside, self.sizes[:1])
        left = [np.count_nonzero(~own) for own in parts]
        if max(left) < _FEWEST_LEFT:
            return None
        if min(left) < max(_FEWEST_LEFT, max(left) / _LOPSIDED):
            parts[int(np.argmin(left))][:] = False
        return is_aside

    def copies(self) -> Bools | None:
        """The rows that repeat an earlier one of their sample, if repeats stay within samples."""
        if self._distinct.min() < _FEWEST_DISTINCT:
            return None
        is_split, chances = self._split_evidence(is_rare := self._is_rare())
        if len(is_split) < 2 or is_split.mean() > chances.mean() / 2:
            return None
        # A few copies are enough where no other row is repeated at all.
        if (is_split.any() or not is_rare.all()) and not _is_beyond_chance(
            ~is_split, 1 - chances, _COPIES_CHANCE
        ):
            return None
        is_copy = np.isin(self.prints, self.repeated[is_rare])
        for own, prints in zip(
            np.split(is_copy, self.sizes[:1]), np.split(self.prints, self.sizes[:1]), strict=True
        ):
            own[np.unique(prints, return_index=True)[1]] = False
        return is_copy

    def are_accidents(self, samples: Sequence[Array], originals: Sequence[Ints]) -> bool:
        """Whether the copies come from how the rows were recorded, and not from a law with few values."""
        ties, has_fractions = zip(*map(_tie_chances, samples, originals), strict=True)
        by_chance = sum(np.prod(own) * math.comb(size, 2) for own, size in zip(ties, self.sizes, strict=True))
        if sum(self.sizes) - sum(map(len, originals)) <= _BEYOND_CHANCE * by_chance:
            return False
        shares = self._distinct / self.sizes
        if shares.min() >= _LEAST_DISTINCT and self._distinct.min() >= 2 * _FEWEST_DISTINCT:
            return True
        # Both samples may have been logged many times over, if their rows are plainly measurements.
        is_measured = np.all(
            [(own < 0.02) & fractions for own, fractions in zip(ties, has_fractions, strict=True)], axis=0
        )
        return bool(np.count_nonzero(is_measured) > 1 and shares.min() >= shares.max() / 2)

    def stay_within(self, groups: Ints) -> Bools:
        """Which rows are in the group of the first row that equals them."""
        return np.asarray(
            groups == groups[np.take(*np.unique(self.prints, return_index=True, return_inverse=True)[1:])]
        )
