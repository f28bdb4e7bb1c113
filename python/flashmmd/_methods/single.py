"""The MMD test with one kernel."""

from typing import Any

from .._base.checks import one_of
from .._base.types import Rng
from .._kernels.bandwidths import median_grid
from .._kernels.bank import Grid, is_family, make_bank
from .._kernels.built_in import Kernel
from .._stats.pvalues import Scores
from .._stats.result import TestResult
from .._units.row_labels import DesignLabels
from .driver import Options, run_bank_test
from .resampling import Resampling
from .spectral import spectral_test


def _score(run: Resampling) -> Scores:
    values = run.estimates.values[0]
    return Scores(values, values[0] - run.estimates.tolerance[0])


def mmd_test(
    x: Any,
    y: Any,
    kernel: Kernel | str | None = None,
    *,
    features: Any = None,
    obsm: str | None = None,
    metric: str = "euclidean",
    strata: DesignLabels = None,
    groups: DesignLabels = None,
    permute: str = "auto",
    null: str = "permutation",
    n_resamples: int | None = None,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    device: str = "auto",
    engine: str = "auto",
    n_threads: int | None = None,
    executor: Any = None,
) -> TestResult:
    """Run a permutation test of the unbiased MMD² for one kernel.

    Parameters
    ----------
    x, y : array_like
        The samples, one row per observation. Further axes are flattened.
    kernel : kernel or str, optional
        A kernel, or a family name, whose bandwidth is then the median pooled distance. Default "gaussian".
    null : {"permutation", "spectral"}
        "spectral" draws `n_resamples` values from the statistic's limiting law, so its level is only
        asymptotic. It takes no strata, groups or batches.
    obsm, metric
        As for `mmd_fuse`.
    features, strata, groups, permute, n_resamples, alpha, rng, progress, device, engine, n_threads, executor
        As for `mmd_fuse`.

    Returns
    -------
    TestResult
        `statistic` is the unbiased MMD². It also has `kernels` and `kernel_statistics`, of length 1.
        With `strata` or `groups`, it is centred as in `mmd_fuse`.

    References
    ----------
    Gretton, Borgwardt, Rasch, Schölkopf and Smola, A Kernel Two-Sample Test, JMLR 2012.
    """
    options = Options.among(locals())
    kernel = "gaussian" if kernel is None else kernel
    bank = make_bank(kernel, Grid(median_grid, {}), n_bandwidths=1 if is_family(kernel) else None)
    if len(bank.templates) > 1:
        raise ValueError("mmd_test takes one kernel or family name. For a list, use mmd_fuse or mmd_agg.")
    if one_of(null, "null", ("permutation", "spectral")) == "spectral":
        return spectral_test(x, y, bank, options)
    return run_bank_test("MMD test", x, y, bank, _score, options)
