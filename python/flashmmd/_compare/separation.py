"""How well a classifier tells the samples apart on rows that it has not seen.

It is kernel ridge regression on the columns' ranks, so the units of the columns do not matter.
"""

import math

import numpy as np

from .._base.types import Array, Bools, Floats, Ints
from .._engine.components import as_points
from .._engine.runtime import Runtime
from .._kernels.built_in import Measure
from .findings import Separation
from .ranks import RankSpace, midranks
from .relations import correlation_changes
from .rows import PooledRows

_TRAINING_ROWS, _HELD_OUT_ROWS = 512, 2048  # of each sample, at most
_FEWEST_UNITS = 2  # in each part of each sample
_MOST_PAIRED = 256  # features
_RIDGE, _STEPS = 1.0, 20
_Z = 1.96


def _split(units: Ints, is_first: Bools, rng: np.random.Generator) -> list[list[Ints]] | None:
    """The training rows of each sample, and its held-out ones. A unit lies wholly in one part."""
    codes = np.unique(units, return_inverse=True)[1]
    keys = rng.random(int(codes.max()) + 1)
    is_training = np.zeros(len(keys), np.bool_)
    # Units that both samples hold are shared out like those of either one.
    holders = np.bincount(codes, is_first).astype(np.bool_) + 2 * np.bincount(codes, ~is_first).astype(
        np.bool_
    )
    for kind in (1, 2, 3):
        own = np.flatnonzero(holders == kind)
        is_training[own[np.argsort(keys[own])[: len(own) // 2]]] = True
    parts = [
        [
            rng.permutation(np.flatnonzero((is_training[codes] == trains) & side))[:most]
            for side in (is_first, ~is_first)
        ]
        for trains, most in ((True, _TRAINING_ROWS), (False, _HELD_OUT_ROWS))
    ]
    return (
        parts if all(len(np.unique(codes[own])) >= _FEWEST_UNITS for part in parts for own in part) else None
    )


def _relevance(ranks: Array, split: int, runtime: Runtime) -> Floats:
    """How plainly each feature differs in the training rows, alone or in a pair: 0 unless beyond chance."""
    features = np.ascontiguousarray(ranks.T)
    centred = features - features.mean(axis=1, keepdims=True)
    squares = np.zeros(len(features))
    for scores in (centred, np.abs(centred)):
        gap = scores[:, :split].mean(axis=1) - scores[:, split:].mean(axis=1)
        squares += (
            np.square(gap) / np.maximum(scores.var(axis=1), 1e-9) / (1 / split + 1 / (len(ranks) - split))
        )
    relevance = np.maximum(squares - 2 * math.log(len(features)) - 6, 0)
    if 1 < len(features) <= _MOST_PAIRED:
        changes = correlation_changes(features[:, :split], features[:, split:], runtime)
        np.fill_diagonal(changes, 0)
        relevance += np.maximum(np.square(changes.max(axis=1)) - 4 * math.log(len(features)) - 6, 0)
    return np.asarray(np.sqrt(relevance))


def _kernel(ranks: Array, training: int, runtime: Runtime) -> Array:
    """Laplace, between all the rows and the first `training` of them."""
    rows, centres = as_points(ranks), as_points(ranks[:training])
    distances = runtime.runner.cross_measures(
        rows.panels, rows.rows, centres.panels, centres.rows, Measure.L1
    )
    values = distances.astype(np.float32)
    values *= -1 / max(float(values[:training].mean()), 1e-9)
    return np.asarray(np.exp(values, out=values))


def _solve(gram: Array, targets: Floats) -> Array:
    """By conjugate gradients, which wake no BLAS threads."""
    solution, residual = np.zeros(len(targets)), targets.copy()
    direction, norm = residual.copy(), np.square(residual).sum()
    for _ in range(_STEPS):
        if norm < 1e-9 * len(targets):
            break
        image = np.einsum("ij,j->i", gram, direction.astype(np.float32)) + _RIDGE * direction
        step = norm / np.sum(direction * image)
        solution += step * direction
        residual -= step * image
        norm, last = np.square(residual).sum(), norm
        direction = residual + norm / last * direction
    return solution.astype(np.float32)


def _area(scores: Array, split: int, units: Ints, runtime: Runtime) -> Separation:
    """With DeLong's variance, from the sums over units, in an interval of Wilson's form."""
    pooled, sizes = (
        midranks(scores[None], runtime)[0].astype(np.float64) * len(scores),
        (split, len(scores) - split),
    )
    outranked = [
        (own - midranks(part[None], runtime)[0] * len(part)) / other
        for own, part, other in zip(
            np.split(pooled, [split]), np.split(scores, [split]), sizes[::-1], strict=True
        )
    ]
    auc = float(np.clip(outranked[0].mean(), 0, 1).round(6))
    influence = np.concatenate([(outranked[0] - auc) / sizes[0], (1 - outranked[1] - auc) / sizes[1]])
    codes = np.unique(units, return_inverse=True)[1]
    fewest = min(len(np.unique(own)) for own in np.split(codes, [split]))
    variance = np.square(np.bincount(codes, influence)).sum() * fewest / (fewest - 1)
    trials = auc * (1 - auc) / variance if variance > 1e-12 else fewest
    trials = (
        float(np.clip(trials, fewest, 6 * min(sizes))) / (1 + 2.4 / fewest) ** 2
    )  # as Student's t widens it
    auc = max(auc, 0.5)  # a classifier that does worse is no better than guessing
    middle = (auc + _Z**2 / (2 * trials)) / (1 + _Z**2 / trials)
    half = _Z * math.sqrt(auc * (1 - auc) / trials + (_Z / (2 * trials)) ** 2) / (1 + _Z**2 / trials)
    return Separation(auc, max(0.0, min(auc, middle - half)), min(1.0, max(auc, middle + half)))


def separation(
    rows: PooledRows, units: Ints | None, rng: np.random.Generator, runtime: Runtime
) -> Separation:
    """`units` codes the rows that may depend on each other."""
    sizes, most = rows.table.sizes, 2 * _HELD_OUT_ROWS
    own = [rng.choice(size, min(size, most), replace=False) for size in sizes]
    if units is None and sizes[0] == sizes[1]:
        # One table may be an edited copy of the other, and a row's twin would mislead the classifier.
        own[1], units = own[0], np.tile(np.arange(sizes[0]), 2)
    drawn = np.concatenate([own[0], sizes[0] + own[1]])
    if (parts := _split(drawn if units is None else units[drawn], drawn < sizes[0], rng)) is None:
        return Separation(0.5, 0.0, 1.0)
    (x_train, y_train), (x_held, _) = parts
    chosen, training = drawn[np.concatenate([*parts[0], *parts[1]])], len(x_train) + len(y_train)
    features = rows.features[chosen]
    ranks = RankSpace(features, rows.is_measurement).own(features, runtime)
    kernel, relevance = _kernel(ranks, training, runtime), _relevance(ranks[:training], len(x_train), runtime)
    if relevance.any():
        kernel += _kernel((ranks * relevance.astype(np.float32))[:, relevance > 0], training, runtime)
    targets = np.repeat([len(y_train), -len(x_train)], [len(x_train), len(y_train)]) / training
    scores = np.einsum("ij,j->i", kernel[training:], _solve(kernel[:training], targets))
    return _area(scores, len(x_held), (chosen if units is None else units[chosen])[training:], runtime)
