"""MMDAgg, with one exact p-value."""

from typing import Any

from numpy.typing import ArrayLike

from .._bank import KernelsLike, make_bank
from .._checks import one_of
from .._engine.runtime import open_runtime
from .._input import Samples
from .._types import Rng
from .aggregation import AGG_GRID, AggResult, aggregate, read_weights
from .permutation import Permutations, resample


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
        The wild bootstrap needs equal sample sizes. It pairs the rows at random and swaps within pairs.
    n_resamples, alpha, rng, progress, device, engine, n_threads, executor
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
    bank = make_bank(kernels, AGG_GRID, bandwidths, n_bandwidths)
    wild = one_of(resampling, "resampling", ("permutation", "wild")) == "wild"
    chosen = read_weights(weights, len(bank.templates))
    with open_runtime("MMDAgg", device, engine, n_threads, progress, executor) as runtime:
        samples = Samples.of_two(x, y)
        plan = Permutations.of(samples.sizes, n_resamples, alpha, rng, wild=wild)
        run = resample(samples, plan, bank, runtime)
    statistics, pvalue, fields = aggregate(run.estimates, run.statistics.kernels, chosen)
    return AggResult(method="MMDAgg", **fields, **run.result_fields(statistics, pvalue))
