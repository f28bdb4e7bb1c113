"""Measures how much consecutive rows resemble each other, at every scale.

Sums of b consecutive independent scores have variance b. Dependence makes it larger, and it stops growing,
per row, once b is beyond the reach of the dependence.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from .._base.types import Array, Bools, Floats, Ints

_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)  # Ranks among these are quick to find, and resist outliers.
_QUANTILE_ROWS = 256  # This many rows give the quantiles.
_FEWEST_SUMS = 4  # A scale with fewer sums shows nothing.
# The rest are in standard deviations. Independent rows pass the first two about once in 2,000 times.
_PLAIN_OVERALL = 4.0
_PLAIN_IN_ONE_COLUMN = 4.6
_STILL_LINKED = 2.0  # This much evidence extends the dependence to the next scale.
_LINKED_AGAIN = 3.5  # This much is needed after a scale that showed none.
_ONE_COLUMN_HANDICAP = 0.8  # The best of many columns stands out by about this much by chance.


def spread(count: int, most: int) -> Ints:
    """Return at most this many evenly spaced positions below `count`."""
    return np.arange(count) if count <= most else np.arange(most) * (count - 1) // (most - 1)


def coarse_ranks(cells: Array) -> Array:
    """Return each (columns, rows) cell's rank among a few quantiles, then its distance from the middle."""
    some = np.sort(cells[:, spread(cells.shape[1], _QUANTILE_ROWS)])
    ranks = np.zeros(cells.shape, np.int8)
    for share in _QUANTILES:
        quantile = some[:, int(share * some.shape[1]), None]
        ranks += (cells > quantile).view(np.int8) - (cells < quantile).view(np.int8)
    return np.concatenate([ranks, np.abs(ranks)]).astype(np.float32)


def _normal_deviates(z: Floats, skewness: Floats) -> Floats:
    """Return the root of the deviance in a gamma distribution so skewed. It errs low in sparse columns."""
    half = np.maximum(skewness, 1e-2) / 2
    scaled = np.maximum(z, 0) * half
    return np.asarray(np.sqrt(2 * np.maximum(scaled - np.log1p(scaled), 0)) / half)


@dataclass(frozen=True)
class Profile:
    """Holds sums over the rows as (scales, 2, columns): of the ranks, and of their distances from the middle.

    Scale j is that of sums of 2^j rows. The profiles of two samples add up.
    """

    excess: Floats  # The sums' variance exceeds that of independent rows by this.
    variance: Floats  # This is the variance of `excess` among independent rows.
    third_moment: Floats
    links: Floats  # This is the correlation between consecutive sums, times their number.
    pairs: Floats  # This is that number.
    scores: tuple[Array, ...]  # These are the scores of each sample.

    @classmethod
    def of(cls, scores: Array, scales: int) -> "Profile":
        """Return the profile of centred scores of shape (2 * columns, rows)."""
        rows = scores.shape[1]
        squares = np.square(scores)
        energy = squares.sum(axis=1, dtype=np.float64)
        is_live = energy > 1e-3
        # In a sparse column, a few rows carry all the variance and may be neighbours by chance.
        events = np.maximum(energy**2, 1) / np.maximum(np.einsum("cr,cr->c", squares, squares), 1e-9)
        sizes = 2.0 ** np.arange(scales)[:, None]
        counts = rows // sizes * (rows // sizes >= _FEWEST_SUMS)
        squared, linked = np.zeros((2, scales, len(scores)))
        sums = scores
        for scale in range(np.count_nonzero(counts)):
            squared[scale] = np.einsum("cr,cr->c", sums, sums)
            linked[scale] = np.einsum("cr,cr->c", sums[:, 1:], sums[:, :-1])
            sums = sums[:, :-1:2] + sums[:, 1::2]
        pairs = np.maximum(counts - 1, 0) * is_live
        unit = np.where(is_live, rows / np.maximum(energy, 1e-3), 0)
        expected = counts - (2 * counts - 1) * sizes / rows
        variance = pairs * (3 - 2 / sizes)
        skewness = 3.3 * (1 - 1 / sizes) / np.sqrt(np.maximum(pairs, 1)) + np.sqrt(counts) / events
        excess = ((squared + linked) * unit / sizes - expected) * (pairs > 0)
        links = (linked / np.maximum(squared, 1e-9) * counts + 1) * (pairs > 0)
        by_scale = np.reshape([excess, variance, skewness * variance**1.5, links, pairs], (5, scales, 2, -1))
        excess, variance, third_moment, links, pairs = by_scale
        return cls(excess, variance, third_moment, links, pairs, (scores,))

    def __add__(self, other: "Profile") -> "Profile":
        return Profile(*(getattr(self, field.name) + getattr(other, field.name) for field in fields(self)))

    @functools.cached_property
    def _overlap(self) -> Floats:
        """Return how many columns move as one, on average, in each half."""
        some = np.concatenate([s[:, spread(s.shape[1], _QUANTILE_ROWS)] for s in self.scores], axis=1)
        lengths = np.sqrt(np.square(some).sum(axis=1, keepdims=True))
        halves = (some / np.where(lengths > 1e-2, lengths, np.inf)).reshape(2, -1, some.shape[1])
        shared = np.square(np.einsum("hcr,hdr->hcd", halves, halves)).sum(axis=(1, 2), dtype=np.float64)
        return np.asarray(np.maximum(shared / np.maximum(halves.any(axis=2).sum(axis=1), 1), 1))

    @functools.cached_property
    def deviates(self) -> tuple[Floats, Floats]:
        """Return the evidence of dependence at any scale: in each column, and over each half of them."""
        variance = np.maximum(self.variance, 1e-9)
        by_column = _normal_deviates(self.excess / np.sqrt(variance), self.third_moment / variance**1.5)
        total = variance.sum(axis=2)
        z, skewness = self.excess.sum(axis=2) / np.sqrt(total), 2 * self.third_moment.sum(axis=2) / total**1.5
        if z.max() > _PLAIN_OVERALL * 2 / 3:  # Less is nothing, even if the columns are unrelated.
            z, skewness = z / np.sqrt(self._overlap), skewness * np.sqrt(self._overlap)
        return by_column.max(axis=0), _normal_deviates(z, skewness).max(axis=0)

    @property
    def strength(self) -> float:
        """Return the strength of the evidence. Above 1, the rows are plainly dependent."""
        by_column, overall = self.deviates
        return float(max(by_column.max() / _PLAIN_IN_ONE_COLUMN, overall.max() / _PLAIN_OVERALL))

    @property
    def neighbour_correlation(self) -> float:
        """Return the highest correlation between consecutive rows, among the suspect columns."""
        return float((self.links[0] / np.maximum(self.pairs[0], 1))[self.suspects()].max())

    def suspects(self) -> Bools:
        """Return a (2, columns) mask of the columns that show the dependence best."""
        by_column = self.deviates[0]
        return np.asarray(by_column >= min(by_column.max() / 2, _STILL_LINKED + 1))

    def longest_scale(self) -> int:
        """Return the last scale at which consecutive sums are still correlated."""
        links, pairs = self.links * self.suspects(), np.maximum(self.pairs * self.suspects(), 1e-9)
        overlap = np.minimum(self._overlap, np.maximum(self.suspects().sum(axis=1), 1))
        overall = links.sum(axis=2) / np.sqrt(pairs.sum(axis=2) * overlap)
        by_column = links / np.sqrt(pairs) - _ONE_COLUMN_HANDICAP
        evidence = np.maximum(overall.max(axis=1), by_column.max(axis=(1, 2)))
        scale = int(np.flatnonzero(evidence >= min(evidence.max(), _LINKED_AGAIN))[-1])
        while scale + 1 < len(evidence) and evidence[scale + 1] > _STILL_LINKED:
            scale += 1
        return scale


def profiles(series: Sequence[Array]) -> list[Profile]:
    scales = int(math.log2(max(scores.shape[1] for scores in series) / _FEWEST_SUMS)) + 1
    return [Profile.of(scores, scales) for scores in series]
