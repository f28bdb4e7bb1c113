"""Permutation tests of scores, which are numbers for each row that no labelling changes."""

from typing import Any

import numpy as np

from .._base.machine import require_statistics
from .._base.types import Array, Floats
from .._engine.costs import labelling_chunks
from .._engine.runtime import Runtime
from .._stats.pvalues import permutation_pvalue
from .._units.permutations import Permutations

_PLAIN_ADDITIONS = 2048  # The native sum adds this many rows before it compensates for rounding.
_FARTHEST_SCORE = 10  # A score is clipped at this multiple of the 90% quantile of distances from the median.


def shuffled_rows(x: Array, y: Array, permutations: Permutations) -> Array:
    """Return the flat pooled rows, shuffled so that a model cannot read their labels from their places."""
    return np.concatenate([x, y]).reshape(len(x) + len(y), -1)[permutations.order]


def mean_differences(scores: Floats, permutations: Permutations, runtime: Runtime) -> tuple[Floats, Floats]:
    """Return x's mean less y's for each labelling and column of `scores`, and each column's rounding."""
    (m, n), count = permutations.sample_sizes, permutations.labellings.count
    require_statistics(scores.shape[1], count)
    centred, runner = np.ascontiguousarray((scores - np.median(scores, axis=0)).T), runtime.runner
    spans = runtime.progress.track(labelling_chunks(count))
    chunks = (permutations.labellings.words(runner, start, stop) for start, stop in spans)
    sums = np.hstack([runner.marked_sums(centred, words) for words in chunks]).T
    marked_less_rest = sums / min(m, n) - (centred.sum(axis=1) - sums) / max(m, n)
    additions = min(m + n, _PLAIN_ADDITIONS) + 8
    error = additions * np.finfo(np.float64).eps * np.abs(centred).sum(axis=1) * (1 / m + 1 / n)
    return (marked_less_rest if m <= n else -marked_less_rest), error


def score_test(
    scores: Floats, permutations: Permutations, runtime: Runtime, two_sided: bool
) -> dict[str, Any]:
    """Test the difference in mean score of the shuffled rows, and return the result's attributes."""
    # Without clipping, one wild score would be all that the means see.
    centre = np.median(scores)
    if reach := _FARTHEST_SCORE * np.quantile(np.abs(scores - centre), 0.9, method="lower"):
        scores = np.clip(scores, centre - reach, centre + reach)
    differences, error = mean_differences(scores[:, None], permutations, runtime)
    statistics = np.abs(differences[:, 0]) if two_sided else differences[:, 0]
    pvalue = permutation_pvalue(statistics, statistics[0] - error[0])
    return permutations.result_fields(statistics, pvalue) | {"engine": "score"}
