"""The view of how two variables vary together."""

import math
from collections.abc import Callable

import numpy as np

from .._input import row_chunks
from .._methods.calibration import log_mean_exp, normal_scores
from .._scratch import scratch_array
from .._types import Array, Ints
from .contrasts import Contrasts
from .ranks import normal_scores_of
from .views import Statistic, View, scored_squares, statistics_of

MOST_CORRELATED, MOST_CROSSED = 32, 16
CLASSES = 4
_SIGNS = np.array([[1.0, 1, -1, -1], [1, -1, -1, 1], [1, -1, 1, -1]])  # orthogonal over quartiles
_INTERACTIONS = np.kron(_SIGNS, _SIGNS)


def _combined(
    combine: Callable[[Array, Array], Array], variables: Array, first: Ints, second: Ints
) -> Callable[[slice], Array]:
    return lambda own: combine(variables[first[own]], variables[second[own]])


def _correlations(ranks: Array, contrasts: Contrasts) -> list[Statistic]:
    scores = scratch_array(ranks.shape, np.float32)
    for chunk in row_chunks(*ranks.shape):
        scores[chunk] = normal_scores_of(ranks[chunk])
    scores -= scores.mean(axis=1, keepdims=True)
    first, second = np.triu_indices(len(scores), 1)
    best, total = np.full(contrasts.labellings, -np.inf), np.zeros(contrasts.labellings)
    for chunk in contrasts.chunks(len(first), 1):
        z = contrasts.of_values(
            len(first[chunk]), _combined(np.multiply, scores, first[chunk], second[chunk])
        )
        best = np.logaddexp(best, log_mean_exp(normal_scores(np.abs(z))) + math.log(len(z) / len(first) / 2))
        total += np.square(z).sum(axis=0)
    together = statistics_of({"all correlations": total})
    return [Statistic("one correlation", np.maximum(best, 0)), *together] if together else []


def _crossings(classes: Array, contrasts: Contrasts) -> list[Statistic]:
    """The interactions in each pair's contingency table, which see dependence that is not monotone."""
    first, second = np.triu_indices(len(classes), 1)
    best, live = np.full(contrasts.labellings, -np.inf), 0
    for chunk in contrasts.chunks(len(first), len(_INTERACTIONS)):
        crossed = _combined(lambda a, b: a * CLASSES + b, classes, first[chunk], second[chunk])
        z = contrasts.of_shared(contrasts.cells(len(first[chunk]), crossed), _INTERACTIONS)
        scores, varies = scored_squares(np.square(z).sum(axis=1))
        if count := int(varies.sum()):
            best, live = np.logaddexp(best, log_mean_exp(scores[varies]) + math.log(count)), live + count
    return [Statistic("one cross-table", best - math.log(live), weight=2)] if live else []


def pairs_view(ranks: Array, classes: Array, contrasts: Contrasts) -> View:
    """Both are (variables, rows). `classes` is uint8, below CLASSES."""
    return View("pairs", _correlations(ranks, contrasts) + _crossings(classes, contrasts))
