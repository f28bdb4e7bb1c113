"""Measures how well a classifier tells the samples apart on rows that it has not seen.

The classifier is kernel ridge regression on the columns' ranks, so the units of the columns do not matter.
"""

import math

import numpy as np

from .._base.arrays import column_chunks
from .._base.sparse import SparseRows, columns_at, rows_at
from .._base.types import Array, Bools, Floats, Ints
from .._engine.components import as_points
from .._engine.runtime import Runtime
from .._kernels.built_in import Measure
from .._report.findings import Separation
from .ranks import midranks, pooled_ranks
from .relations import correlation_changes
from .rows import PooledRows

_TRAINING_ROWS = 512  # Training costs the square of this many rows of each sample.
_HELD_OUT_ROWS = 2048  # This many of each sample give the AUC to about 0.01.
_MOST_PAIRED = 256  # Looking at the pairs of more features would take too long.
_RIDGE = 1.0  # This equals a kernel's diagonal, which keeps the system well conditioned.
_STEPS = 20  # So conjugate gradients need few steps.
_Z = 1.96  # This gives a 95% interval.


def _split(units: Ints, in_x: Bools, rng: np.random.Generator) -> list[Ints] | None:
    """Return each sample's training rows and then its held-out ones, or None if a part lacks two units."""
    codes = np.unique(units, return_inverse=True)[1]
    keys = rng.random(int(codes.max()) + 1)
    is_training = np.zeros(len(keys), np.bool_)
    # Half the units train, among those of the first sample, those of the second, and those that both hold.
    holders = (np.bincount(codes, in_x) > 0) + 2 * (np.bincount(codes, ~in_x) > 0)
    for kind in (1, 2, 3):
        alike = np.flatnonzero(holders == kind)
        is_training[alike[np.argsort(keys[alike])[: len(alike) // 2]]] = True
    parts = [
        rng.permutation(np.flatnonzero(in_part & in_sample))[:most]
        for in_part, most in ((is_training[codes], _TRAINING_ROWS), (~is_training[codes], _HELD_OUT_ROWS))
        for in_sample in (in_x, ~in_x)
    ]
    return parts if all(len(np.unique(codes[part])) >= 2 for part in parts) else None


def _squared_gaps(ranks: Array, split: int) -> Floats:
    """Return for each feature the squared gaps in location and in spread, in standard errors."""
    features = np.ascontiguousarray(ranks.T)
    centred = features - features.mean(axis=1, keepdims=True)
    squares = np.zeros(len(features))
    for scores in (centred, np.abs(centred)):
        gap = scores[:, :split].mean(axis=1) - scores[:, split:].mean(axis=1)
        squares += gap**2 / np.maximum(scores.var(axis=1), 1e-9) / (1 / split + 1 / (len(ranks) - split))
    return squares


def _relevance(ranks: Array, split: int, runtime: Runtime) -> Floats:
    """Return how plainly each feature differs in the training rows, alone or in a pair. Chance gets 0."""
    squares = np.concatenate([_squared_gaps(chunk, split) for chunk in column_chunks(ranks)])
    relevance = np.maximum(squares - 2 * math.log(len(squares)) - 6, 0)
    if 1 < len(squares) <= _MOST_PAIRED:
        features = np.ascontiguousarray(np.asarray(ranks).T)
        changes = correlation_changes(features[:, :split], features[:, split:], runtime)
        np.fill_diagonal(changes, 0)
        relevance += np.maximum(np.square(changes.max(axis=1)) - 4 * math.log(len(features)) - 6, 0)
    return np.asarray(np.sqrt(relevance))


def _kernel(ranks: Array, training: int, runtime: Runtime) -> Array:
    """Return a Laplace kernel between all the rows and the first `training` of them."""
    a, b = as_points(ranks), as_points(rows_at(ranks, slice(training)))
    values = a.measures(b, Measure.L1, runtime.runner).astype(np.float32)
    values *= -1 / max(float(values[:training].mean()), 1e-9)
    return np.asarray(np.exp(values, out=values))


def _solve(gram: Array, targets: Floats) -> Array:
    """Solve the ridge regression by conjugate gradients, which wake no BLAS threads."""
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
    """Return the AUC, with an interval of Wilson's form from DeLong's variance over the units."""
    m, n = split, len(scores) - split
    pooled = midranks(scores[None], runtime)[0].astype(np.float64) * len(scores)
    # These are the shares of the other sample that each row outranks.
    x_wins = (pooled[:m] - midranks(scores[None, :m], runtime)[0] * m) / n
    y_wins = (pooled[m:] - midranks(scores[None, m:], runtime)[0] * n) / m
    auc = float(np.clip(x_wins.mean(), 0, 1).round(6))
    influence = np.concatenate([(x_wins - auc) / m, (1 - y_wins - auc) / n])
    codes = np.unique(units, return_inverse=True)[1]
    fewest = min(len(np.unique(part)) for part in np.split(codes, [split]))
    variance = np.square(np.bincount(codes, influence)).sum() * fewest / (fewest - 1)
    trials = auc * (1 - auc) / variance if variance > 1e-12 else fewest
    # The divisor widens the interval for few units, as Student's t does.
    trials = float(np.clip(trials, fewest, 6 * min(m, n))) / (1 + 2.4 / fewest) ** 2
    auc = max(auc, 0.5)  # A classifier that does worse is no better than guessing.
    middle = (auc + _Z**2 / (2 * trials)) / (1 + _Z**2 / trials)
    half = _Z * math.sqrt(auc * (1 - auc) / trials + (_Z / (2 * trials)) ** 2) / (1 + _Z**2 / trials)
    return Separation(auc, max(0.0, min(auc, middle - half)), min(1.0, max(auc, middle + half)))


def separation(
    rows: PooledRows, units: Ints | None, rng: np.random.Generator, runtime: Runtime
) -> Separation:
    """Train and score the classifier. Rows with the same code in `units` may depend on each other."""
    (m, n), (x_rows, y_rows) = rows.table.sizes, rows.table.draw(2 * _HELD_OUT_ROWS, rng)
    if units is None and m == n:
        # One table may be an edited copy of the other, and a row's twin would mislead the classifier.
        y_rows, units = m + x_rows, np.tile(np.arange(m), 2)
    drawn = np.concatenate([x_rows, y_rows])
    if (parts := _split(drawn if units is None else units[drawn], drawn < m, rng)) is None:
        return Separation(0.5, 0.0, 1.0)
    x_train, y_train, x_held, _ = parts
    chosen, training = drawn[np.concatenate(parts)], len(x_train) + len(y_train)
    ranks = pooled_ranks(rows_at(rows.features, chosen), rows.is_measurement, runtime)
    kernel = _kernel(ranks, training, runtime)
    relevance = _relevance(rows_at(ranks, slice(training)), len(x_train), runtime)
    if relevance.any():
        kept, weights = (
            columns_at(ranks, np.flatnonzero(relevance)),
            relevance[relevance > 0].astype(np.float32),
        )
        if isinstance(kept, SparseRows):
            kernel += _kernel(
                kept.with_values(kept.stored_values * weights[kept.matrix.indices]), training, runtime
            )
        else:
            kernel += _kernel(kept * weights, training, runtime)
    targets = np.repeat([len(y_train), -len(x_train)], [len(x_train), len(y_train)]) / training
    scores = np.einsum("ij,j->i", kernel[training:], _solve(kernel[:training], targets))
    return _area(scores, len(x_held), (chosen if units is None else units[chosen])[training:], runtime)
