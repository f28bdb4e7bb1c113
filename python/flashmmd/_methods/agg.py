"""MMDAgg, with one exact p-value."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._bank import KernelsLike, make_bank
from .._checks import one_of
from .._types import Floats, Rng
from .._units.row_labels import DesignLabels
from .aggregation import AGG_GRID, AggResult, aggregated_scores, kernel_weights, read_weights
from .calibration import TIE, Standardised
from .driver import Options, Outcome, Scores, run_test
from .far_tail import PROMISING
from .permutation import Resampling

_USUAL_RESAMPLES = 4000


def _score(weights: str | Floats, run: Resampling) -> Scores:
    values, least, fields = aggregated_scores(run.estimates, run.statistics.kernels, weights)
    # A kernel's adjusted p-value stops near that of its rank, over its weight.
    floor = 1 / (len(values) * min(weight for weight in fields["kernel_weights"] if weight > 0))
    return Scores(values, least, fields, promising=min(max(PROMISING, 2 * floor), 0.5))


def _far_score(weights: str | Floats, run: Resampling) -> Scores:
    """Ranks stop at the number of labellings, so each kernel's p-value is extrapolated from its moments."""
    found = Standardised.of(run.estimates.values, run.estimates.tolerance, run.permutations.yardsticks)
    scores = (
        found.scores() + np.log(np.maximum(kernel_weights(weights, run.statistics.kernels), 1e-300))[:, None]
    )
    return Scores(scores.max(axis=0), scores[:, 0] - TIE)


def _result(outcome: Outcome) -> AggResult:
    alone = np.minimum(outcome.fields["kernel_pvalues"], outcome.pvalues)  # which a far tail may have lowered
    outcome.fields.update(kernel_pvalues=alone, kernel_adjusted_pvalues=outcome.pvalues)
    return AggResult(**outcome.fields)


def mmd_agg(
    x: Any,
    y: Any,
    kernels: KernelsLike = None,
    *,
    features: Any = None,
    strata: DesignLabels = None,
    groups: DesignLabels = None,
    permute: str = "auto",
    bandwidths: ArrayLike | None = None,
    n_bandwidths: int | None = None,
    weights: str | ArrayLike = "uniform",
    resampling: str = "permutation",
    n_resamples: int | None = None,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    device: str = "auto",
    engine: str = "auto",
    n_threads: int | None = None,
    executor: Any = None,
) -> AggResult:
    """MMDAgg: one MMD test per kernel, combined by their smallest weighted p-value.

    Parameters
    ----------
    x, y, kernels, bandwidths, n_bandwidths
        As for `mmd_fuse`, but the grid is geometric and reaches twice the largest distance.
    weights : {"uniform", "decreasing", "increasing", "centred"} or array_like
        How each family's share is spread over its bandwidths, from small to large; or one weight per kernel.
    resampling : {"permutation", "wild"}
        The wild bootstrap needs equal sample sizes. It pairs the rows at random and swaps within pairs,
        so it takes no strata, groups or batches.
    features, strata, groups, permute, n_resamples, alpha, rng, progress, device, engine, n_threads, executor
        As for `mmd_fuse`, but with 4,000 resamples by default.

    Returns
    -------
    TestResult
        `statistic` is minus the smallest p-value over its weight. It also has `kernels`, `kernel_statistics`,
        `kernel_weights`, `kernel_pvalues` and `kernel_adjusted_pvalues`.

    References
    ----------
    Schrab, Kim, Albert, Laurent, Guedj and Gretton, MMD Aggregated Two-Sample Test, JMLR 2023.
    """
    bank = make_bank(kernels, AGG_GRID, bandwidths, n_bandwidths)
    wild = one_of(resampling, "resampling", ("permutation", "wild")) == "wild"
    chosen = read_weights(weights, len(bank.templates))
    score, far_score = functools.partial(_score, chosen), functools.partial(_far_score, chosen)
    options = Options(
        features,
        strata,
        groups,
        permute,
        n_resamples,
        alpha,
        rng,
        progress,
        device,
        engine,
        n_threads,
        executor,
    )
    return run_test(
        "MMDAgg",
        x,
        y,
        bank,
        score,
        options,
        _result,
        far_score=far_score,
        usual_resamples=_USUAL_RESAMPLES,
        wild=wild,
    )
