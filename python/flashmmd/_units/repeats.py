"""Finds rows that were recorded more than once: within one sample, or in both."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._base.arrays import column_chunks, released_chunks
from .._base.lazy import LazyArray
from .._base.sparse import rows_at
from .._base.types import Array, Bools, Floats, Ints, Words
from .serial import spread

_ALWAYS_COPIES = 5  # A row that occurs no more often than this may always be a copy.
_RUNNER_UP = 3  # A higher count is held against the count of this rank, from the highest.
_RUNNER_UP_FACTOR = 3  # Beyond this many times that count, the row is a feature of the distribution.
_MOST_SHARE = 0.04  # So is a row that makes up more than this share of its sample.
_LEAST_DISTINCT = 1 / 8  # With a smaller share of distinct rows, a sample is discrete or has collapsed.
_FEWEST_DISTINCT = 5  # Fewer distinct rows than this make a sample plainly discrete.
_BEYOND_CHANCE = 5  # Copies must be this many times as common as ties by chance.
_COPIES_CHANCE = 0.01  # Independent rows pass for copies with at most this probability.
_SHARED_CHANCE = 1e-6  # Setting shared rows aside changes the test, so its probability must be tiny.
_ROWS_LOOKED_AT = 256  # This many rows show how often a column ties.
_FEW_COLUMNS = 8  # This many columns of a wide sample often tell all its rows apart.
_FEWEST_LEFT = 5  # Setting rows aside must leave a sample this many.
_LOPSIDED = 10  # It must also leave one sample no more than this many times the rows of the other.


def fingerprints(*samples: Array) -> Words:
    """Return a hash of each row's values. Stored results hold some, so it must not change."""
    prints, start = np.empty(sum(map(len, samples)), np.uint64), 0
    factors = np.random.default_rng(0).integers(1 << 63, size=samples[0][0].size, dtype=np.uint64)
    factors |= np.uint64(1)
    for sample in samples:
        if isinstance(sample, LazyArray):
            prints[start : start + len(sample)] = sample.hashes(factors)
        for chunk in () if isinstance(sample, LazyArray) else released_chunks(sample):
            rows = sample[chunk].reshape(-1, len(factors))
            bits = np.add(rows, 0.0, dtype=np.float64, casting="unsafe").view(np.uint64)
            bits ^= bits >> np.uint64(32)
            np.einsum("rc,c->r", bits, factors, out=prints[start:][chunk])
        start += len(sample)
    return prints


def row_prints(samples: Sequence[Array]) -> Words:
    """Return a number for each row, equal for equal rows. A few columns are tried first, which is quicker."""
    columns = samples[0][0].size
    are_views = (
        isinstance(rows, np.ndarray) and (rows.flags.c_contiguous or rows.ndim == 2) for rows in samples
    )
    if columns > 4 * _FEW_COLUMNS and all(are_views):
        step = columns // _FEW_COLUMNS
        prints = fingerprints(*(rows.reshape(len(rows), -1)[:, ::step] for rows in samples))
        if np.diff(np.sort(prints)).all():
            return prints
    return fingerprints(*samples)


def _tie_chances(sample: Array, rows: Ints) -> tuple[Floats, Bools]:
    """Return each column's chance that two of these rows tie in it, and whether it holds fractions."""
    chunks = column_chunks(rows_at(sample, rows[spread(len(rows), _ROWS_LOOKED_AT)]))
    chances, has_fractions = zip(*map(_ties_among, chunks), strict=True)
    return np.concatenate(chances), np.concatenate(has_fractions)


def _ties_among(cells: Array) -> tuple[Floats, Bools]:
    some = np.sort(cells.T)
    places = np.arange(some.shape[1])
    starts = np.where(some != np.roll(some, 1, axis=1), places, 0)
    tied_pairs = (places - np.maximum.accumulate(starts, axis=1)).sum(axis=1)
    return tied_pairs / math.comb(len(places), 2), (some != np.floor(some + 0.0)).any(axis=1)


def _is_beyond_chance(seen: Bools, chances: Floats, level: float) -> bool:
    """Return whether more of these independent events happened than Chernoff's bound allows."""
    share, expected = float(seen.mean()) if len(seen) else 0, float(chances.mean()) if len(seen) else 1
    if share <= expected:
        return False
    pairs = ((share, expected), (1 - share, 1 - expected))
    divergence = sum(p * math.log(p / max(q, 1e-300)) for p, q in pairs if p)
    return len(seen) * divergence >= -math.log(level)


@dataclass(frozen=True)
class Repeats:
    prints: Words  # These are the fingerprints of the rows of x and then y.
    repeated: Words  # These occur more than once. Each of them is called a kind.
    counts: Ints  # This counts each sample's rows of each kind, as (2, kinds).
    sizes: tuple[int, ...]

    @classmethod
    def of(cls, prints: Words, sizes: tuple[int, ...]) -> "Repeats | None":
        """Return the repeats, or None if the rows are all different or of very few kinds."""
        ordered = np.sort(prints)
        again = ordered[1:][ordered[1:] == ordered[:-1]]
        if not len(again) or len(prints) - len(again) < 2 * _FEWEST_DISTINCT:
            return None
        repeated = again[np.append(True, again[1:] != again[:-1])]
        pooled, in_x = (
            ascending.searchsorted(repeated, "right") - ascending.searchsorted(repeated)
            for ascending in (ordered, np.sort(prints[: sizes[0]]))
        )
        return cls(prints, repeated, np.array([in_x, pooled - in_x]), sizes)

    @property
    def _distinct(self) -> Ints:
        return np.asarray(self.sizes - np.maximum(self.counts - 1, 0).sum(axis=1))

    def _is_rare(self) -> Bools:
        """Return which kinds are too rare to be a feature of the distribution."""
        highest = np.sort(np.pad(self.counts, [(0, 0), (_RUNNER_UP, 0)]))[:, -_RUNNER_UP]
        sizes = np.array(self.sizes)
        by_share = np.maximum(_MOST_SHARE * sizes, 2 * sizes / self._distinct)
        most = np.minimum(_RUNNER_UP_FACTOR * highest, by_share)
        return np.asarray((self.counts <= np.maximum(most, _ALWAYS_COPIES)[:, None]).all(axis=0))

    def _split_evidence(self, is_repeated: Bools) -> tuple[Bools, Floats]:
        """Return which of these kinds lie in both samples, and their chances of that."""
        counts = self.counts[:, is_repeated]
        shares = np.array(self.sizes)[:, None] / sum(self.sizes)
        return counts.min(axis=0) > 0, 1 - (shares ** counts.sum(axis=0)).sum(axis=0)

    @property
    def are_all_shared(self) -> bool:
        return bool((self.counts[0] == self.counts[1]).all() and self.counts.sum() == len(self.prints))

    def shared(self) -> Bools | None:
        """Return a mask of the rows whose kind is in both samples, or None if chance explains so many."""
        # Copies within a sample would hide the evidence, so only pairs count where they are plenty.
        is_pair = self.counts.sum(axis=0) == 2
        if not _is_beyond_chance(*self._split_evidence(is_pair), _SHARED_CHANCE):
            return None
        return np.isin(self.prints, self.repeated[self._is_rare() & (self.counts.min(axis=0) > 0)])

    def set_aside(self, is_shared: Bools) -> Bools | None:
        """Return the shared rows, sparing a sample that has hardly any others. None if too few remain."""
        is_aside = is_shared.copy()
        parts = np.split(is_aside, self.sizes[:1])
        left = [np.count_nonzero(~part) for part in parts]
        if max(left) < _FEWEST_LEFT:
            return None
        if min(left) < max(_FEWEST_LEFT, max(left) / _LOPSIDED):
            parts[int(np.argmin(left))][:] = False
        return is_aside

    def copies(self) -> Bools | None:
        """Return a mask of the rows that repeat an earlier one, or None unless repeats keep to a sample."""
        if self._distinct.min() < _FEWEST_DISTINCT:
            return None
        is_split, chances = self._split_evidence(is_rare := self._is_rare())
        if len(is_split) < 2 or is_split.mean() > chances.mean() / 2:
            return None
        # A few copies are enough where no other row is repeated at all.
        are_the_only_repeats = is_rare.all() and not is_split.any()
        if not (are_the_only_repeats or _is_beyond_chance(~is_split, 1 - chances, _COPIES_CHANCE)):
            return None
        is_copy = np.isin(self.prints, self.repeated[is_rare])
        for sample in (slice(self.sizes[0]), slice(self.sizes[0], None)):
            is_copy[sample][np.unique(self.prints[sample], return_index=True)[1]] = False
        return is_copy

    def are_accidents(self, samples: Sequence[Array], originals: Sequence[Ints]) -> bool:
        """Return whether the copies come from how the rows were recorded, not from a law with few values."""
        ties, has_fractions = zip(*map(_tie_chances, samples, originals), strict=True)
        by_chance = sum(np.prod(p) * math.comb(size, 2) for p, size in zip(ties, self.sizes, strict=True))
        if sum(self.sizes) - sum(map(len, originals)) <= _BEYOND_CHANCE * by_chance:
            return False
        shares = self._distinct / self.sizes
        if shares.min() >= _LEAST_DISTINCT and self._distinct.min() >= 2 * _FEWEST_DISTINCT:
            return True
        # Both samples may have been logged many times over, if their rows are plainly measurements.
        is_measured = ((np.array(ties) < 0.02) & np.array(has_fractions)).all(axis=0)
        return bool(np.count_nonzero(is_measured) > 1 and shares.min() >= shares.max() / 2)

    def stay_within(self, groups: Ints) -> Bools:
        """Return which rows are in the same group as the first row that equals them."""
        first_rows, kinds = np.unique(self.prints, return_index=True, return_inverse=True)[1:]
        return np.asarray(groups == groups[first_rows[kinds]])
