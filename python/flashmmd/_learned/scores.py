"""Permutation tests of fixed scores: numbers per row that no labelling changes."""

from typing import Any

import numpy as np

from .._base.machine import require_statistics
from .._base.types import Array, Floats
from .._engine.costs import labelling_chunks
from .._engine.runtime import Runtime
from .._stats.pvalues import permutation_pvalue
from .._units.labellings import unpack
from .._units.permutations import Permutations

_TILE_WORDS = 8  # of 64 rows each
_TILE_LABELLINGS = 256
_FARTHEST_SCORE = 10  # times the 90% quantile of the pooled scores' distances from their median
_EPS = float(np.finfo(np.float64).eps)
RAN_ON = {"device": "cpu", "engine": "score"}


def shuffled_rows(x: Array, y: Array, permutations: Permutations) -> Array:
    """Flattened. A model that sees the rows in this order cannot read their labels from their places."""
    return np.concatenate([x, y]).reshape(len(x) + len(y), -1)[permutations.order]


def mean_differences(scores: Floats, permutations: Permutations, runtime: Runtime) -> tuple[Floats, Floats]:
    """From (shuffled rows, scores) to x's mean less y's, (labellings, scores), and its rounding error."""
    (m, n), count = permutations.sample_sizes, permutations.labellings.count
    require_statistics(scores.shape[1], count)
    scores = scores - np.median(scores, axis=0)
    sums = np.zeros((count, scores.shape[1]))
    for start, stop in labelling_chunks(count):
        words, chunk = permutations.labellings.words(runtime.runner, start, stop), sums[start:stop]
        for word in range(0, len(words), _TILE_WORDS):
            tile = scores[64 * word : 64 * (word + _TILE_WORDS)]
            for first in range(0, stop - start, _TILE_LABELLINGS):
                some = slice(first, first + _TILE_LABELLINGS)
                marks = unpack(words[word : word + _TILE_WORDS, some], len(tile))
                chunk[some] += marks.astype(np.float64) @ tile
    marked_less_rest = sums / min(m, n) - (scores.sum(axis=0) - sums) / max(m, n)
    additions = min(m + n, 64 * _TILE_WORDS) + (m + n) / (64 * _TILE_WORDS) + 8
    error = additions * _EPS * np.abs(scores).sum(axis=0) * (1 / m + 1 / n)
    return (marked_less_rest if m <= n else -marked_less_rest), error


def score_test(
    scores: Floats, permutations: Permutations, runtime: Runtime, two_sided: bool
) -> dict[str, Any]:
    """The result's fields for the difference in mean score."""
    # Without this, one wild score would be all that the means see.
    centre = np.median(scores)
    if reach := _FARTHEST_SCORE * np.quantile(np.abs(scores - centre), 0.9, method="lower"):
        scores = np.clip(scores, centre - reach, centre + reach)
    differences, error = mean_differences(scores[:, None], permutations, runtime)
    statistics = np.abs(differences[:, 0]) if two_sided else differences[:, 0]
    pvalue = permutation_pvalue(statistics, statistics[0] - error[0])
    return permutations.result_fields(statistics, pvalue) | RAN_ON
