"""Pairs of samples whose weighted distributions are equal. bench/weights.py measures the level on them."""

import functools

import numpy as np
from scipy.signal import lfilter

import cases

MAGIC_SIZE, HIGGS_MASS = 2, 25  # These columns steer the prescales.


def shifted(rng, shift, m, n=1000, columns=3):
    """Draw x from a law that is shifted in its first column, with the importance weights that undo that."""
    x, y = rng.normal(size=(m, columns)), rng.normal(size=(n, columns))
    x[:, 0] += shift
    return x, y, {"sample_weight": (np.exp(-shift * x[:, 0]), None)}


def narrowed(rng, scale, m):
    x, y = rng.normal(size=(m, 3)), rng.normal(size=(1000, 3))
    weights = np.exp(x[:, 0] ** 2 * (1 - scale**2) / 2)
    x[:, 0] *= scale
    return x, y, {"sample_weight": (weights, None)}


def turned(rng):
    """The weights follow a direction that mixes all of ten columns."""
    x, y, options = narrowed(rng, 0.5, 1000)
    rotation = np.linalg.qr(rng.normal(size=(10, 10)))[0]
    return *(np.hstack([rows, rng.normal(size=(1000, 7))]) @ rotation for rows in (x, y)), options


def unrelated(rng, draw, m, n=1000):
    return rng.normal(size=(m, 3)), rng.normal(size=(n, 3)), {"sample_weight": (draw(rng, m), None)}


def both_weighted(rng):
    (x, _, first), (y, _, second) = shifted(rng, 0.5, 300), shifted(rng, -0.5, 300)
    return x, y, {"sample_weight": (first["sample_weight"][0], second["sample_weight"][0])}


def subtracted(rng, signal, background, m):
    """Mix in a background, and take it away again with a fifth of the rows."""
    kinds = rng.choice(3, m, p=[0.6, 0.2, 0.2])
    x = np.where(kinds[:, None] == 0, signal[:m], background[:m])
    return x, signal[m : m + 1000], {"sample_weight": (np.where(kinds == 2, -1.0, 1.0), None)}


def negative(rng):
    return subtracted(rng, rng.normal(size=(1560, 3)), rng.normal(1, 0.7, size=(560, 3)), 560)


def rare_events(rng):
    """The smaller sample often has none in a column, and so does not know how much that varies."""
    x, y = (1.0 * (rng.random((rows, 2)) < 0.01) for rows in (1500, 200))
    return x, y, {"sample_weight": (rng.exponential(size=1500), None)}


def copies(rng):
    """Each row of x is split into one to four copies, the more of them the heavier it is."""
    x, y, options = shifted(rng, 0.6, 320, 600)
    counts = np.clip(np.ceil(2 * (weights := options["sample_weight"][0])), 1, 4).astype(int)
    rows = rng.permutation(np.repeat(np.arange(len(x)), counts))
    return x[rows], y, {"sample_weight": ((weights / counts)[rows], None)}


def series(rng, is_y_dependent=True):
    x, y = lfilter([0.8], [1, -0.6], rng.normal(size=(2, 1020, 3)), axis=1)[:, 20:]
    y = y if is_y_dependent else rng.normal(size=y.shape)
    x[:, 0] += 0.4
    return x, y, {"sample_weight": (np.exp(-0.4 * x[:, 0]), None)}


def clusters(rng):
    groups = np.repeat(np.arange(40), rng.integers(10, 40, 40))
    z, in_x = rng.normal(size=(len(groups), 3)) + rng.normal(size=(40, 3))[groups], groups < 18
    return z[in_x], z[~in_x], {"sample_weight": (rng.exponential(size=in_x.sum()), None), "groups": groups}


def own_subset(rng):
    """y is what remains of x when each row is kept in proportion to its weight."""
    x = rng.normal(size=(800, 3))
    weights = 1 / (1 + np.exp(-2 * x[:, 0]))
    return x, x[rng.random(800) < weights], {"sample_weight": (weights, None)}


@functools.cache
def _events(name):
    """Return the signal's rows and the background's, with each column scaled to unit deviation."""
    if name == "MAGIC":
        cells = np.loadtxt(cases.data_folder() / "magic04.data", delimiter=",", dtype=str)
        rows, is_signal = cells[:, :-1].astype(float), cells[:, -1] == "g"
    else:
        cells = np.loadtxt(cases.data_folder() / "higgs_7000.tsv")
        rows, is_signal = cells[:, 1:], cells[:, 0] == 1
    rows = rows / rows.std(axis=0)
    return rows[is_signal], rows[~is_signal]


def prescaled(rng, name, column):
    """Keep from 5% to all of the events, by their rank in one column, and weight them back."""
    rows = rng.permutation(np.concatenate(_events(name)))
    y, pool = rows[:1000], rows[1000:]
    chances = 20 ** (pool[:, column].argsort().argsort() / len(pool) - 1)
    kept = np.flatnonzero(rng.random(len(pool)) < chances)[:420]
    return pool[kept], y, {"sample_weight": (1 / chances[kept], None)}


def magic_subtracted(rng):
    return subtracted(rng, *map(rng.permutation, _events("MAGIC")), 560)


_with = functools.partial
SYNTHETIC = {
    "importance weights, shift 0.5": _with(shifted, shift=0.5, m=260),
    "importance weights, shift 1": _with(shifted, shift=1, m=550),
    "shift 1, one column": _with(shifted, shift=1, m=550, columns=1),
    "importance weights, shift 1.5": _with(shifted, shift=1.5, m=1500),
    "importance weights, deviation 0.7": _with(narrowed, scale=0.7, m=300),
    "both samples shifted and weighted": both_weighted,
    "lognormal weights, sigma 1.5": _with(unrelated, draw=lambda rng, m: rng.lognormal(0, 1.5, m), m=1500),
    "Pareto weights, infinite variance": _with(unrelated, draw=lambda rng, m: 1 + rng.pareto(1.8, m), m=700),
    "20% negative weights": negative,
    "few rows": _with(unrelated, draw=lambda rng, m: rng.random(m), m=80),
    "rare events, 1,500 v 200": rare_events,
    "rows split into copies": copies,
    "two time series": series,
    "a time series v independent rows": _with(series, is_y_dependent=False),
    "18 v 22 groups": clusters,
    "y drawn from the rows of x": own_subset,
}
REAL = {
    "MAGIC, prescaled": _with(prescaled, name="MAGIC", column=MAGIC_SIZE),
    "HIGGS, prescaled": _with(prescaled, name="HIGGS", column=HIGGS_MASS),
    "MAGIC, 20% negative": magic_subtracted,
}
# Here x has no rows in a region that holds 5% or more of the distribution.
UNCOVERED = {
    "importance weights, shift 2": _with(shifted, shift=2, m=2000),
    "importance weights, deviation 0.5": _with(narrowed, scale=0.5, m=1000),
    "importance weights, deviation 0.4": _with(narrowed, scale=0.4, m=1000),
    "deviation 0.5, turned in 10 columns": turned,
}
