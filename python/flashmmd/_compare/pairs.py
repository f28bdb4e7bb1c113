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
from .views import Statistic, View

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
    together = contrasts.gauge.statistics({"all correlations": total})
    return (
        [Statistic("one correlation", np.maximum(best, 0), max(float(best[0]), 0)), *together]
        if together
        else []
    )


def _crossings(classes: Array, contrasts: Contrasts) -> list[Statistic]:
    """The interactions in each pair's contingency table, which see dependence that is not monotone."""
    first, second = np.triu_indices(len(classes), 1)
    best, live, evidence = np.full(contrasts.labellings, -np.inf), 0, -math.inf
    for chunk in contrasts.chunks(len(first), len(_INTERACTIONS)):
        crossed = _combined(lambda a, b: a * CLASSES + b, classes, first[chunk], second[chunk])
        z = contrasts.of_shared(contrasts.cells(len(first[chunk]), crossed), _INTERACTIONS)
        found = contrasts.gauge.score(np.square(z).sum(axis=1))
        if count := int(found.varies.sum()):
            best, live = (
                np.logaddexp(best, log_mean_exp(found.scores[found.varies]) + math.log(count)),
                live + count,
            )
            evidence = float(np.logaddexp.reduce(found.evidence[found.varies], initial=evidence))
    return (
        [Statistic("one cross-table", best - math.log(live), evidence - math.log(live), weight=2)]
        if live
        else []
    )


def pairs_view(ranks: Array, classes: Array, contrasts: Contrasts) -> View:
    """Both are (variables, rows). `classes` is uint8, below CLASSES."""
    return View("pairs", _correlations(ranks, contrasts) + _crossings(classes, contrasts))
