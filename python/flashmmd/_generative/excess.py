"""A permutation test of whether the first of two samples has an excess of low ratios, below any cutoff."""

import math

import numpy as np

from .._base.seed import Seed
from .._base.types import Floats
from .._engine import costs
from .._engine.runtime import Runtime
from .._methods.far_tail import follow_tail
from .._stats.pvalues import permutation_pvalue
from .._stats.result import TestResult
from .._units.arrangements import Arrangement
from .._units.labellings import unpack
from .._units.permutations import Permutations

# A row with a higher ratio resembles several training rows about equally, so it is no copy of one. Counting
# such rows would accuse generators that only blur, or that keep to the commonest kinds of row.
_HIGHEST_CUTOFF = 2 / 3
_INNOCENT_ODDS = 2  # Such generators also raise the odds of a low ratio, though seldom by this factor.
_CUTOFF_STEP = 1.25  # Each cutoff takes in about this many times the rows of the one before.
_CUTOFF_COST = 5  # Raising the suspects' cutoff by 1 must gain this much evidence. A row adds about 0.7.
_ROUNDING = 1e-9  # Statistics this close are ties.


def _evidence(hits: Floats, below: Floats, size: Floats | int, rows: int) -> Floats:
    """Return the log likelihood ratio for `hits` of a sample's rows among those `below` a cutoff.

    The sample has `size` of all the `rows`. The result fades to 0 as its odds ratio falls to an innocent one.
    """
    cells = (
        (hits, below * size),
        (below - hits, below * (rows - size)),
        (size - hits, (rows - below) * size),
        (rows - size - below + hits, (rows - below) * (rows - size)),
    )
    terms = (seen * np.log(np.maximum(seen, 1) * rows / np.maximum(due, 1)) for seen, due in cells)
    a, b, c, d = (seen + 0.5 for seen, _ in cells)
    log_odds = np.log(np.maximum(a * d / (b * c), _INNOCENT_ODDS))
    evidence = sum(terms) * (1 - np.log(_INNOCENT_ODDS) / log_odds) ** 2
    return np.where(hits * rows > below * size, evidence, 0.0)


def best_cutoff(first: Floats, second: Floats) -> float:
    """Return the cutoff below which the first sample's excess is plainest, short of stray rows far above."""
    cutoffs = np.union1d(0, first[first <= _HIGHEST_CUTOFF])
    hits, others = (np.sort(part).searchsorted(cutoffs, "right").astype(float) for part in (first, second))
    evidence = _evidence(hits, hits + others, len(first), len(first) + len(second))
    merit = np.where(evidence >= evidence.max() / 2, evidence - _CUTOFF_COST * cutoffs, -np.inf)
    return float(cutoffs[merit.argmax()])


def excess_test(
    ratios: list[Floats],
    units: Arrangement,
    n_resamples: int | None,
    alpha: float,
    seed: Seed,
    runtime: Runtime,
) -> TestResult:
    """Return the test whose statistic is the most evidence at any of a grid of label-blind cutoffs."""
    sizes = tuple(map(len, ratios))
    permutations = Permutations.of(sizes, n_resamples, alpha, seed.value, units.strata, units.groups)
    pooled, is_first = np.concatenate(ratios)[permutations.order], permutations.order < sizes[0]
    low = np.sort(pooled[pooled <= _HIGHEST_CUTOFF])
    steps = math.ceil(math.log(max(len(low), 1), _CUTOFF_STEP))
    cutoffs = (
        np.unique(low[np.geomspace(1, len(low), 1 + steps).round().astype(int) - 1]) if len(low) else low
    )
    # The last line counts all the rows, as blocks may change the samples' sizes.
    is_below = (pooled <= np.append(cutoffs, np.inf)[:, None]).astype(np.float64)
    below, runner = is_below.sum(axis=1, keepdims=True), runtime.runner
    marks_first = unpack(permutations.labellings.words(runner, 0, 1), len(pooled))[0, 0] == is_first[0]

    def statistics(drawn: Permutations) -> list[tuple[Floats, float]]:
        values = np.empty(drawn.labellings.count)
        for start, stop in runtime.progress.track(costs.labelling_chunks(len(values))):
            marked = runner.marked_sums(is_below, drawn.labellings.words(runner, start, stop))
            hits = marked if marks_first else below - marked
            values[start:stop] = _evidence(hits, below, hits[-1], len(pooled)).max(axis=0)
        return [(values, values[0] - _ROUNDING * (1 + values[0]))]

    [(values, least)] = statistics(permutations)
    first = np.array([permutation_pvalue(values, least)])
    pvalues, drawn = follow_tail(first, permutations, statistics, runtime)
    return TestResult(**permutations.result_fields(values, pvalues[0]), extra_resamples=drawn)
