"""Compares the courses that two dependent samples take from their first row to their last.

Long blocks leave too few to permute. These are the two cases in which short ones will do.
"""

import math

import numpy as np

from .._base.types import Array, Floats
from .sorting import midranks

_APART_STRETCHES, _ALIKE_STRETCHES = 8, 16
_BAR_FACTOR, _BARS = 4.0, (5.5, 14)  # in standard errors
_LEAST_COSINE, _LEAST_COSINE_OF_MOVES = 0.55, 0.45


def _course(values: Array, stretches: int) -> Floats:
    """The means of (columns, rows) over equal stretches."""
    edges = np.arange(stretches + 1) * values.shape[1] // stretches
    return np.asarray(np.add.reduceat(values, edges[:-1], axis=1, dtype=np.float64) / np.diff(edges))


def cosine(a: Array, b: Array) -> float:
    return float(np.sum(a * b)) / max(math.sqrt(np.sum(a * a) * np.sum(b * b)), 1e-300)


def lie_apart(x: Array, y: Array) -> bool:
    """Whether, in one of the (columns, rows), the samples are further apart than their wandering can explain.

    It is a t test on the means of a few stretches. The more those vary beyond noise, the higher the bar, up
    to one that a random walk seldom passes.
    """
    if min(x.shape[1], y.shape[1]) < _APART_STRETCHES:
        return False
    parts = np.split(midranks(np.concatenate([x, y], axis=1)), [x.shape[1]], axis=1)
    a, b = (_course(own, _APART_STRETCHES) for own in parts)
    variance = (a.var(axis=1, ddof=1) + b.var(axis=1, ddof=1)) / _APART_STRETCHES
    of_noise = sum(own.var(axis=1) / own.shape[1] for own in parts)
    bar = np.clip(_BAR_FACTOR * np.sqrt(variance / np.maximum(of_noise, 1e-300)), *_BARS)
    return bool(
        (np.abs(a.mean(axis=1) - b.mean(axis=1)) > bar * np.sqrt(np.maximum(variance, of_noise))).any()
    )


def move_alike(a: Array, b: Array) -> bool:
    """Of centred (columns, means). Unrelated random walks may have similar courses, but not moves."""
    return cosine(a, b) > _LEAST_COSINE and cosine(np.diff(a), np.diff(b)) > _LEAST_COSINE_OF_MOVES


def run_alike(x: Array, y: Array) -> bool:
    """Whether centred (columns, rows) rise and fall together, as two years do, or two subsets of one file."""
    if min(x.shape[1], y.shape[1]) < 2 * _ALIKE_STRETCHES:
        return False
    return move_alike(_course(x, _ALIKE_STRETCHES), _course(y, _ALIKE_STRETCHES))
