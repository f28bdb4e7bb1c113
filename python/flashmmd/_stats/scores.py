"""Puts unlike statistics on one scale, minus the log of a p-value.

Arrays have the labellings on their last axis. Every function treats all of them alike, the observed one
included, or reads only independent yardsticks. So the approximations here can cost power but never the level.
"""

import math
from dataclasses import dataclass

import numpy as np

from .._base.types import Array, Bools, Floats

# Scores closer than this are tied. Rounding moves them far less, and chance ties are too rare to matter.
TIE = 1e-4
_SKEWNESS_RANGE = (0.02, 4.0)  # The gamma approximation is used within this range.
_TAIL_LABELLINGS = 10  # This many runners-up give the rate at which the tail falls.
_CAUTION = 1.5  # The tail is taken to fall this many times more slowly than they show.
_NARROWEST = 1e-9  # No deviation is taken to be a smaller share of the range.


def _tamed_moments(values: Array) -> tuple[Array, Array, Array]:
    """Return the mean, deviation and skewness, with the largest value lowered to the second largest.

    Otherwise a real difference would widen its own yardstick.
    """
    tamed, largest = values.copy(), values.argmax(axis=-1)[..., None]
    np.put_along_axis(tamed, largest, -np.inf, axis=-1)
    np.put_along_axis(tamed, largest, tamed.max(axis=-1, keepdims=True), axis=-1)
    mean = tamed.mean(axis=-1, keepdims=True)
    tamed -= mean
    powers = np.square(tamed)
    deviation = np.maximum(np.sqrt(powers.mean(axis=-1, keepdims=True)), _NARROWEST)
    powers *= tamed
    return mean, deviation, powers.mean(axis=-1, keepdims=True) / deviation**3


@dataclass(frozen=True)
class Standardised:
    z: Array  # This is 0 for a statistic that does not vary.
    skewness: Array
    varies: Bools

    @classmethod
    def of(cls, values: Array, tolerance: Array | float, yardsticks: slice = slice(None)) -> "Standardised":
        """Standardise the values by the moments of the labellings `yardsticks`."""
        lowest = values[..., yardsticks].min(axis=-1, keepdims=True)
        spread = values[..., yardsticks].max(axis=-1, keepdims=True) - lowest
        varies = spread > np.asarray(tolerance)[..., None]
        z = values - lowest
        z /= np.where(varies, spread, np.inf)
        mean, deviation, skewness = _tamed_moments(z[..., yardsticks])
        z -= mean
        z /= deviation
        return cls(z, skewness, varies[..., 0])

    def scores(self) -> Array:
        """Return minus the log of each value's p-value in the gamma distribution with the same skewness."""
        half = np.clip(self.skewness, *_SKEWNESS_RANGE) / 2
        # The signed root of the deviance is nearly normal, far into the tail.
        root = np.maximum(self.z, 0)
        root *= half
        root -= np.log1p(root)
        np.sqrt(np.maximum(root, 0, out=root), out=root)
        root *= math.sqrt(2) / half
        root += np.minimum(self.z, 0)
        root += half / 3
        return normal_scores(root)


def normal_scores(z: Array) -> Array:
    """Return nearly minus the log of the normal distribution's upper tail, by a bound on Mills' ratio."""
    above = np.maximum(z, 0)
    squares = np.square(above)
    tail = np.sqrt(squares + 8 / math.pi)
    tail += above
    np.log(tail, out=tail)
    squares /= 2
    tail += squares
    tail += math.log(math.pi / 2) / 2
    # Below the mean, all that matters is that the order is kept.
    above -= z
    above += 1
    tail /= above
    return np.asarray(tail)


def log_mean_exp(scores: Array, weights: Array | None = None) -> Array:
    """Return a soft maximum down the first axis. Of scores, that is the harmonic mean of their p-values."""
    largest = scores.max(axis=0)
    below = scores - largest

    def average(terms: Array) -> Array:
        return np.asarray(terms.mean(0) if weights is None else (terms * weights).sum(0) / weights.sum(0))

    mean = average(np.exp(below))
    # Scores that are very close together, as under a small λ, would lose their digits beside 1.
    logarithm = np.asarray(np.log(mean))
    if scores.dtype == np.float64 and (is_close := mean > 0.5).any():
        np.log1p(average(np.expm1(below)), out=logarithm, where=is_close)
    return np.asarray(largest + logarithm)


def rank_scores(values: Floats) -> Floats:
    """Return minus the log of each labelling's permutation p-value, extrapolated for the one that leads."""
    order = np.argsort(values)
    ascending, scores = values[order], np.empty(len(values))
    scores[order] = np.log(len(values) / (len(values) - np.searchsorted(ascending, ascending - TIE)))
    # Otherwise overwhelming evidence in one view would merely tie with the leaders of the others.
    scores[order[-1]] += max(0.0, ascending[-1] - ascending[-2] - math.log(2))
    return scores


def observed_pvalues(scores: Array) -> Floats:
    return np.asarray(np.mean(scores >= scores[..., :1] - TIE, axis=-1))


def log_lead(scores: Array) -> Floats:
    """Return how far, as a logarithm, the observed p-value lies below the least that ranks can show.

    Scores near minus the log of a p-value have an exponential tail, where the leader's margin is exponential
    too. Its rate is taken from the runners-up, and with caution. Only this function is not exact.
    """
    if scores.shape[-1] <= 2 * _TAIL_LABELLINGS:
        return np.zeros(scores.shape[:-1])
    top = np.sort(np.partition(scores[..., 1:], -1 - _TAIL_LABELLINGS)[..., -1 - _TAIL_LABELLINGS :])
    scale = np.maximum(1, (top[..., 1:] - top[..., :1]).mean(axis=-1))
    return np.asarray(np.maximum(scores[..., 0] - top[..., -1] - TIE, 0) / (_CAUTION * scale), np.float64)
