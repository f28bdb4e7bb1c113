"""The energy test."""

from typing import Any

from .._base.types import Rng
from .._engine.statistics import KernelStatistics
from .._kernels.bank import given_bank
from .._kernels.built_in import Energy
from .._stats.pvalues import Scores
from .._stats.result import TestResult
from .._units.row_labels import DesignLabels
from .driver import Options, run_bank_test
from .resampling import Resampling


def _score(run: Resampling) -> Scores:
    assert isinstance(run.statistics, KernelStatistics)
    m, n = run.permutations.sample_sizes
    # V has the sums of U over larger divisors, so it is rounded no more.
    values = (run.statistics.biased() if run.permutations.is_plain else run.estimates.values)[0]
    scale, least = m * n / (m + n), values[0] - run.estimates.tolerance[0]
    return Scores(scale * values, scale * least, {"kernel_statistics": values[:1].copy()})


def energy_test(
    x: Any,
    y: Any,
    *,
    features: Any = None,
    obsm: str | None = None,
    metric: str = "euclidean",
    strata: DesignLabels = None,
    groups: DesignLabels = None,
    permute: str = "auto",
    power: float = 1.0,
    n_resamples: int | None = None,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    device: str = "auto",
    engine: str = "auto",
    n_threads: int | None = None,
    executor: Any = None,
) -> TestResult:
    """Run a permutation test of the energy distance, which has no bandwidth.

    Parameters
    ----------
    x, y : array_like
        The samples, of m and n rows, one per observation. Further axes are flattened.
    power : float
        The exponent of the Euclidean distance, in (0, 2]. Small powers suit heavy tails, and 2 sees only
        a difference in means.
    obsm, metric
        As for `mmd_fuse`.
    features, strata, groups, permute, n_resamples, alpha, rng, progress, device, engine, n_threads, executor
        As for `mmd_fuse`.

    Returns
    -------
    TestResult
        `statistic` is m n / (m + n) times V = 2 mean|x - y| - mean|x - x'| - mean|y - y'|, where the means
        include each row paired with itself. `kernel_statistics` holds V. With `strata` or `groups`, V is the
        unbiased estimate, centred as in `mmd_fuse`.

    References
    ----------
    Székely and Rizzo, Testing for equal distributions in high dimension, InterStat 2004.
    """
    options = Options.among(locals())
    return run_bank_test("Energy test", x, y, given_bank(Energy(power)), _score, options)
