"""Compares the courses that two dependent samples take from their first row to their last.

Long blocks leave too few to permute. Short ones will do if the samples lie far apart, or run alike.
"""

import math

import numpy as np

from .._base.types import Array, Floats
from .sorting import midranks

_APART_STRETCHES = 8  # So few stretches are long enough to be nearly independent.
_ALIKE_STRETCHES = 16  # This many stretches show the shape of a course.
_BAR_FACTOR = 4.0  # The bar is this many standard errors, times how far the stretches vary beyond noise.
_BAR_RANGE = (5.5, 14)  # A random walk seldom passes the higher end.
_LEAST_COSINE = 0.55  # Two courses are alike from this cosine on.
_LEAST_COSINE_OF_MOVES = 0.45  # Their steps from one stretch to the next must reach this one.


def _course(values: Array, stretches: int) -> Floats:
    """Return the means of (columns, rows) over equal stretches."""
    edges = np.arange(stretches + 1) * values.shape[1] // stretches
    return np.asarray(np.add.reduceat(values, edges[:-1], axis=1, dtype=np.float64) / np.diff(edges))


def cosine(a: Array, b: Array) -> float:
    return float(np.sum(a * b)) / max(math.sqrt(np.sum(a * a) * np.sum(b * b)), 1e-300)


def lie_apart(x: Array, y: Array) -> bool:
    """Return whether, in one of the (columns, rows), the samples lie further apart than they wander.

    This is a t test on the means of a few stretches. The more those vary beyond noise, the higher the bar.
    """
    if min(x.shape[1], y.shape[1]) < _APART_STRETCHES:
        return False
    parts = np.split(midranks(np.concatenate([x, y], axis=1)), [x.shape[1]], axis=1)
    a, b = (_course(ranks, _APART_STRETCHES) for ranks in parts)
    variance = (a.var(axis=1, ddof=1) + b.var(axis=1, ddof=1)) / _APART_STRETCHES
    of_noise = sum(ranks.var(axis=1) / ranks.shape[1] for ranks in parts)
    bar = np.clip(_BAR_FACTOR * np.sqrt(variance / np.maximum(of_noise, 1e-300)), *_BAR_RANGE)
    gaps = np.abs(a.mean(axis=1) - b.mean(axis=1))
    return bool((gaps > bar * np.sqrt(np.maximum(variance, of_noise))).any())


def move_alike(a: Array, b: Array) -> bool:
    """Return whether centred (columns, means) agree in course and in moves. Random walks may in course."""
    return cosine(a, b) > _LEAST_COSINE and cosine(np.diff(a), np.diff(b)) > _LEAST_COSINE_OF_MOVES


def run_alike(x: Array, y: Array) -> bool:
    """Return whether centred (columns, rows) rise and fall together, as those of two years do."""
    if min(x.shape[1], y.shape[1]) < 2 * _ALIKE_STRETCHES:
        return False
    return move_alike(_course(x, _ALIKE_STRETCHES), _course(y, _ALIKE_STRETCHES))
