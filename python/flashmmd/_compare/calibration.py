"""Puts unlike statistics on one scale, minus the log of a p-value.

Arrays have the labellings on their last axis. Every function treats all of them alike, the observed one
included, so the approximations here can cost power but never the level.
"""

import math

import numpy as np

from .._types import Array, Bools, Floats

# Scores closer than this are tied. Rounding moves them far less, and chance ties are too rare to matter.
TIE = 1e-4
_SKEWNESS_RANGE = (0.02, 4.0)
_NARROWEST = 1e-9  # a deviation, as a share of the range


def _tamed(values: Array) -> Array:
    """With the largest lowered to the second largest: a real difference must not widen its own yardstick."""
    tamed = np.partition(values, -2, axis=-1)
    tamed[..., -1] = tamed[..., -2]
    return tamed


def standardised(values: Array, tolerance: Array | float) -> Array:
    """Zeros for a statistic that varies by no more than `tolerance`."""
    spread = np.ptp(values, axis=-1, keepdims=True)
    is_live = spread > np.asarray(tolerance)[..., None]
    scaled = (values - values.min(axis=-1, keepdims=True)) * (is_live / np.where(is_live, spread, 1))
    tamed = _tamed(scaled)
    scaled -= tamed.mean(axis=-1, keepdims=True)
    return np.asarray(scaled / np.maximum(tamed.std(axis=-1, keepdims=True), _NARROWEST))


def varies(z: Array) -> Bools:
    return np.asarray(z.any(axis=-1))


def normal_scores(z: Array) -> Array:
    """Near minus the log of the normal distribution's upper tail, by a bound on Mills' ratio."""
    above = np.maximum(z, 0)
    tail = above * above / 2 + np.log(math.sqrt(math.pi / 2) * (above + np.sqrt(above * above + 8 / math.pi)))
    # Below the mean, all that matters is that the order is kept.
    return np.asarray(tail / (1 + above - z))


def gamma_scores(z: Array) -> Array:
    """For standardised statistics, from the gamma distribution with the same skewness."""
    tamed = _tamed(z)
    skewness = np.clip(np.mean(tamed * tamed * tamed, axis=-1, keepdims=True), *_SKEWNESS_RANGE)
    above = np.maximum(z, 0)
    excess = above * (skewness / 2)
    # The signed root of the deviance is nearly normal, far into the tail.
    root = np.sqrt(2 * np.maximum(excess - np.log1p(excess), 0)) * (2 / skewness)
    return normal_scores(root + (z - above) + skewness / 6)


def log_mean_exp(scores: Array, weights: Array | None = None) -> Floats:
    """Down the first axis. Of scores, it gives that of the harmonic mean of their p-values."""
    largest = scores.max(axis=0)
    return np.asarray(largest + np.log(np.average(np.exp(scores - largest), axis=0, weights=weights)))


def rank_scores(values: Floats) -> Floats:
    """Minus the log of each labelling's permutation p-value, extrapolated for the one that leads."""
    order = np.argsort(values)
    ascending, scores = values[order], np.empty(len(values))
    scores[order] = np.log(len(values) / (len(values) - np.searchsorted(ascending, ascending - TIE)))
    # Otherwise overwhelming evidence in one view would merely tie with the leaders of the others.
    scores[order[-1]] += max(0.0, ascending[-1] - ascending[-2] - math.log(2))
    return scores


def observed_pvalues(scores: Array) -> Floats:
    return np.asarray(np.mean(scores >= scores[..., :1] - TIE, axis=-1))
