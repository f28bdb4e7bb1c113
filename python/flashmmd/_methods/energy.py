"""The energy test."""

from typing import Any

from numpy.typing import ArrayLike

from .._bank import given_bank
from .._checks import warn
from .._engine.runtime import open_runtime
from .._engine.statistics import Estimates
from .._input import Samples
from .._kernels import Energy
from .._result import KernelTestResult
from .._types import Rng
from .permutation import Permutations, Resampling, permutation_pvalue, warn_if_dependent


def energy_test(
    x: ArrayLike,
    y: ArrayLike,
    *,
    power: float = 1.0,
    n_resamples: int = 2000,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    device: str = "auto",
    engine: str = "auto",
    n_threads: int | None = None,
    executor: Any = None,
) -> KernelTestResult:
    """Permutation test of the energy distance, which has no bandwidth.

    Parameters
    ----------
    x, y : array_like
        The samples, of m and n rows, one per observation. Further axes are flattened.
    power : float
        Of the Euclidean distance, above 0 and at most 2. Small powers suit heavy tails, and 2 sees only
        a difference in means.
    n_resamples, alpha, rng, progress, device, engine, n_threads, executor
        As for `mmd_fuse`.

    Returns
    -------
    TestResult
        `statistic` is m n / (m + n) times V = 2 mean|x - y| - mean|x - x'| - mean|y - y'|, where the means
        include each row paired with itself. `kernel_statistics` holds V.

    References
    ----------
    Székely and Rizzo, Testing for equal distributions in high dimension, InterStat 2004.
    """
    bank = given_bank(Energy(power))
    with open_runtime("Energy test", device, engine, n_threads, progress, executor) as runtime:
        samples = Samples.of_two(x, y)
        plan = Permutations.of(samples.sizes, n_resamples, alpha, rng)
        statistics, unbiased = plan.estimates(samples, bank, runtime)
        # V has the sums of U over larger divisors, so it is rounded no more.
        biased = Estimates(statistics.biased(), unbiased.tolerance)
        # With unequal sizes V follows an outlier from sample to sample, however lost the other rows are.
        if statistics.is_blind(unbiased):
            warn(
                "The statistic varies too little between labellings to rise above rounding, so the p-value "
                "may be too large. Remove extreme outliers, or use a smaller power."
            )
    warn_if_dependent(samples, plan)
    values = biased.values[0]
    pvalue = permutation_pvalue(values, values[0] - biased.tolerance[0])
    scaled = values * (samples.sizes[0] * samples.sizes[1] / samples.rows)
    fields = Resampling(plan, statistics, biased).result_fields(scaled, pvalue)
    return KernelTestResult(method="Energy test", **fields)
