"""MMDAgg, with one exact p-value."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import one_of
from .._base.types import Rng
from .._kernels.bank import KernelsLike, make_bank
from .._stats.aggregation import AGG_GRID, aggregated_scores, kernel_weights, read_weights
from .._stats.pvalues import Scores
from .._stats.result import TestResult
from .._stats.scores import TIE, Standardised
from .._units.row_labels import DesignLabels
from .driver import Options, run_bank_test
from .resampling import Resampling


def mmd_agg(
    x: Any,
    y: Any,
    kernels: KernelsLike = None,
    *,
    features: Any = None,
    obsm: str | None = None,
    metric: str = "euclidean",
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
) -> TestResult:
    """Run MMDAgg, which combines one MMD test per kernel by their smallest weighted p-value.

    Parameters
    ----------
    x, y, kernels, bandwidths, n_bandwidths
        As for `mmd_fuse`, but the grid is geometric and reaches twice the largest distance.
    weights : {"uniform", "decreasing", "increasing", "centred"} or array_like
        How each family's share is spread over its bandwidths, from small to large; or one weight per kernel.
    resampling : {"permutation", "wild"}
        The wild bootstrap needs equal sample sizes. It pairs the rows at random and swaps within pairs,
        so it takes no strata, groups or batches.
    obsm, metric
        As for `mmd_fuse`.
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
    options = Options.among(locals())
    bank = make_bank(kernels, AGG_GRID, bandwidths, n_bandwidths)
    wild = one_of(resampling, "resampling", ("permutation", "wild")) == "wild"
    weighting = read_weights(weights, len(bank.templates))

    def score(run: Resampling) -> Scores:
        return aggregated_scores(run.estimates, run.statistics.kernels, weighting)

    def far_score(run: Resampling) -> Scores:
        """Ranks stop at the number of labellings, so extrapolate each kernel's p-value from its moments."""
        estimates = run.estimates
        standardised = Standardised.of(estimates.values, estimates.tolerance, run.permutations.yardsticks)
        log_weights = np.log(np.maximum(kernel_weights(weighting, run.statistics.kernels), 1e-300))
        scores = standardised.scores() + log_weights[:, None]
        return Scores(scores.max(axis=0), scores[:, 0] - TIE)

    return run_bank_test(
        "MMDAgg", x, y, bank, score, options, far_score=far_score, usual_resamples=4000, wild=wild
    )
