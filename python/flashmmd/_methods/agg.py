"""MMDAgg, with one exact p-value."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._bank import Grid, KernelsLike, make_bank
from .._checks import one_of
from .._distances import agg_grid
from .._engine.runtime import open_runtime
from .._input import Samples
from .._kernels import Gaussian
from .._result import KernelTestResult
from .._types import Floats, Rng
from .permutation import Permutations, permutation_pvalue, resample
from .weights import WEIGHTINGS, given_weights, named_weights

_GRID = Grid(agg_grid, {Gaussian: math.sqrt(0.5)})
# Weighted p-values are rounded to this many decimals; the tie-break fits in between.
_DECIMALS = 10


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AggResult(KernelTestResult):
    """Adds, per kernel, `kernel_weights`, `kernel_pvalues` (each on its own) and `kernel_adjusted_pvalues`
    (allowing for the whole bank; their minimum is `pvalue`)."""

    kernel_weights: Floats
    kernel_pvalues: Floats
    kernel_adjusted_pvalues: Floats

    def _leading_kernel(self) -> int:
        return int(np.lexsort((self.kernel_pvalues, self.kernel_adjusted_pvalues))[0])


def _rank_pvalues(values: Floats, tolerance: float) -> Floats:
    """Each labelling's p-value, were it the observed one."""
    order = np.argsort(values)
    ascending, pvalues = values[order], np.empty(len(values))
    pvalues[order] = len(values) - np.searchsorted(ascending, ascending - tolerance)
    return pvalues / len(values)


def _scores(values: Floats, tolerance: float, pvalues: Floats, weight: float) -> tuple[Floats, float]:
    """Minus the weighted p-values, with ties broken by the standardised statistic; and the least that the
    observed score could be without rounding."""
    scores = -np.round(pvalues / weight, _DECIMALS)
    deviations = values - values.mean()
    if (largest := np.abs(deviations).max()) <= tolerance:
        return scores, scores[0]
    # No deviation exceeds their root sum of squares, so this keeps within half a step of the rounding.
    scale = 0.4 * 10.0**-_DECIMALS / np.sqrt(np.sum((deviations / largest) ** 2))
    return scores + scale * (deviations / largest), scores[0] + scale * (
        (deviations[0] - tolerance) / largest
    )


def mmd_agg(
    x: ArrayLike,
    y: ArrayLike,
    kernels: KernelsLike = None,
    *,
    bandwidths: ArrayLike | None = None,
    n_bandwidths: int | None = None,
    weights: str | ArrayLike = "uniform",
    resampling: str = "permutation",
    n_resamples: int = 4000,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    device: str = "auto",
    engine: str = "auto",
    n_threads: int | None = None,
) -> AggResult:
    """MMDAgg: one MMD test per kernel, combined by their smallest weighted p-value.

    Parameters
    ----------
    x, y, kernels, bandwidths, n_bandwidths
        As for `mmd_fuse`, but the grid is geometric and reaches twice the largest distance.
    weights : {"uniform", "decreasing", "increasing", "centred"} or array_like
        How each family's share is spread over its bandwidths, from small to large; or one weight per kernel.
    resampling : {"permutation", "wild"}
        The wild bootstrap needs equal sample sizes. It pairs the rows at random and swaps within pairs.
    n_resamples, alpha, rng, progress, device, engine, n_threads
        As for `mmd_fuse`.

    Returns
    -------
    TestResult
        `statistic` is minus the smallest p-value over its weight. It also has `kernels`, `kernel_statistics`,
        `kernel_weights`, `kernel_pvalues` and `kernel_adjusted_pvalues`.

    References
    ----------
    Schrab, Kim, Albert, Laurent, Guedj and Gretton, MMD Aggregated Two-Sample Test, JMLR 2023.
    """
    bank = make_bank(kernels, _GRID, bandwidths, n_bandwidths)
    size = len(bank.templates)
    wild = one_of(resampling, "resampling", ("permutation", "wild")) == "wild"
    chosen: str | Floats = (
        one_of(weights, "weights", WEIGHTINGS)
        if isinstance(weights, str)
        else given_weights(weights, "weights", size)
    )
    with open_runtime("MMDAgg", device, engine, n_threads, progress) as runtime:
        samples = Samples.of_two(x, y)
        plan = Permutations.of(samples.sizes, n_resamples, alpha, rng, wild=wild)
        run = resample(samples, plan, bank, runtime)
    kernel_weights = named_weights(chosen, run.statistics.kernels) if isinstance(chosen, str) else chosen

    values, tolerance = run.estimates.values, run.estimates.tolerance
    aggregated = np.full(values.shape[1], -np.inf)
    kernel_pvalues, least_scores = np.empty(size), {}
    for k in range(size):
        pvalues = _rank_pvalues(values[k], tolerance[k])
        kernel_pvalues[k] = pvalues[0]
        if kernel_weights[k] > 1e-100:
            scores, least_scores[k] = _scores(values[k], tolerance[k], pvalues, kernel_weights[k])
            np.maximum(aggregated, scores, out=aggregated)
    adjusted = np.ones(size)
    for k, least in least_scores.items():
        adjusted[k] = permutation_pvalue(aggregated, least)
    return AggResult(
        method="MMDAgg",
        kernel_weights=kernel_weights,
        kernel_pvalues=kernel_pvalues,
        kernel_adjusted_pvalues=adjusted,
        **run.result_fields(aggregated, adjusted.min()),
    )
