"""Compress Then Test, which thins each batch of rows to a coreset and permutes the batches."""

import functools
from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from .._base.checks import whole_number
from .._base.limits import MOST_COMPRESSION
from .._base.machine import require_statistics
from .._base.types import Rng
from .._engine.coresets import coreset_estimates
from .._engine.estimates import Estimates
from .._engine.reference import Reference, require_built_in
from .._engine.runtime import Runtime
from .._engine.thinning import Compression
from .._kernels.bandwidths import median_grid
from .._kernels.bank import Bank, Grid, KernelsLike, make_bank
from .._kernels.built_in import Kernel
from .._rows.reader import Reader
from .._rows.samples import Samples
from .._stats.aggregation import AGG_GRID, aggregated_scores, read_weights
from .._stats.pvalues import Scores
from .._stats.result import TestResult
from .._units.arrangements import Arrangement
from .._units.refusals import refusing
from .._units.sized_batches import SizedBatches
from .driver import Options, run_test
from .resampling import near_linear_fields

_Score = Callable[[Estimates, tuple[Kernel, ...]], Scores]
_refusing = refusing("compresses random bins of each sample", "always permutes its bins", permutes="batches")


def _compress_then_test(
    method: str, x: Any, y: Any, bank: Bank, score: _Score, g: int | None, n_bins: int, options: Options
) -> TestResult:
    g = None if g is None else whole_number(g, "compression", 0, MOST_COMPRESSION)

    def test(samples: Samples, _: Arrangement, runtime: Runtime) -> dict[str, Any]:
        batches = SizedBatches.of(samples.sizes, n_bins, options.resamples, options.alpha, options.seed)
        require_statistics(len(bank.templates), batches.permutations.labellings.count)
        reader, thinning = Reader.of(samples), Compression.of(batches.count, batches.size, g)
        reference = Reference.of(reader, options.seed)
        kernels = reference.kernels(bank, runtime)
        estimates = coreset_estimates(reader, reference, batches, thinning, kernels, runtime)
        estimates.warn_if_blind(reference.extent)
        attributes = near_linear_fields(batches.permutations, kernels, estimates, score(estimates, kernels))
        attributes["engine"] = "thinning" if thinning.levels else "table"
        return attributes | batches.result_fields() | {"coreset_size": thinning.coreset_size}

    return run_test(
        method, x, y, options, test, is_streamed=True, takes_blocks=False, plain_permute="batches"
    )


@_refusing
def ctt(
    x: ArrayLike,
    y: ArrayLike,
    kernel: Kernel | str | None = None,
    *,
    compression: int | None = 4,
    n_bins: int = 32,
    metric: str = "euclidean",
    permute: str = "auto",
    n_resamples: int = 10_000,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    n_threads: int | None = None,
) -> TestResult:
    """Run Compress Then Test, an MMD test with one kernel and an exact level, in near-linear time.

    Both samples are shuffled and cut into batches of one size. Kernel thinning compresses each batch to a
    coreset, and whole batches are permuted.

    Parameters
    ----------
    x, y : array_like
        The samples, one row per observation. A `numpy.memmap` is read a chunk at a time.
    kernel : kernel or str, optional
        As for `mmd_test`, but not `Precomputed`. The median distance h is that of a random subset of the
        rows, and the default kernel is the paper's exp(-r² / h²).
    compression : int or None
        The paper's g: a batch of b rows keeps about ``2**g * sqrt(b)``. One more takes three to four times as
        long, and comes closer to the full test. None keeps every row: the cheap permutation test, which is
        quadratic.
    n_bins : int
        The number of batches in both samples together, from 4 to 1024. There are more where that leaves fewer
        rows over, or where one sample is far smaller than the other.
    metric, permute, n_resamples, alpha, rng, progress, n_threads
        As for `mmd_fuse`.

    Returns
    -------
    TestResult
        `statistic` is the unbiased MMD², as estimated from the coresets. It also has
        `kernels`, `kernel_statistics`, `n_bins`, `bin_size`, `coreset_size` and `left_over`: the numbers of
        rows of x and of y that were in no batch, and so never changed sample.

    References
    ----------
    Domingo-Enrich, Dwivedi and Mackey, Compress Then Test, AISTATS 2023; and Cheap Permutation Testing,
    arXiv:2502.07672.
    """
    options = Options.among(locals())
    kernel, grid = "gaussian" if kernel is None else kernel, Grid(median_grid, AGG_GRID.conversions)
    bank = make_bank(kernel, grid, n_bandwidths=1 if isinstance(kernel, str) else None)
    if len(bank.templates) > 1:
        raise ValueError("ctt takes one kernel or family name. For a list, use actt.")
    require_built_in(bank, "ctt")

    def score(estimates: Estimates, _: tuple[Kernel, ...]) -> Scores:
        return Scores(estimates.values[0], estimates.values[0, 0] - estimates.tolerance[0])

    method = "Cheap permutation MMD test" if compression is None else "CTT"
    return _compress_then_test(method, x, y, bank, score, compression, n_bins, options)


@_refusing
def actt(
    x: ArrayLike,
    y: ArrayLike,
    kernels: KernelsLike = None,
    *,
    bandwidths: ArrayLike | None = None,
    n_bandwidths: int | None = None,
    weights: str | ArrayLike = "uniform",
    compression: int | None = 4,
    n_bins: int = 32,
    metric: str = "euclidean",
    permute: str = "auto",
    n_resamples: int = 10_000,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    n_threads: int | None = None,
) -> TestResult:
    """Run aggregated CTT, which compresses once with the kernels' sum and combines one test per kernel.

    Parameters
    ----------
    x, y, compression, n_bins
        As for `ctt`.
    kernels, bandwidths, n_bandwidths, weights
        As for `mmd_agg`, but not `Precomputed`, and by default the Gaussian family alone. The grid is read
        from a random subset of the rows.
    metric, permute, n_resamples, alpha, rng, progress, n_threads
        As for `mmd_fuse`.

    Returns
    -------
    TestResult
        With the statistic and fields of `mmd_agg`, and `n_bins`, `bin_size`, `coreset_size` and `left_over`.

    References
    ----------
    Domingo-Enrich, Dwivedi and Mackey, Compress Then Test, AISTATS 2023.
    """
    options = Options.among(locals())
    bank = make_bank("gaussian" if kernels is None else kernels, AGG_GRID, bandwidths, n_bandwidths)
    require_built_in(bank, "actt")
    score = functools.partial(aggregated_scores, weights=read_weights(weights, len(bank.templates)))
    method = "Cheap permutation MMDAgg" if compression is None else "ACTT"
    return _compress_then_test(method, x, y, bank, score, compression, n_bins, options)
