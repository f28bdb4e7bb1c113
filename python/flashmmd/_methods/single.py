"""The MMD test with one kernel."""

from typing import Any

from .._bank import Grid, is_family, make_bank
from .._checks import one_of
from .._design_labels import DesignLabels
from .._distances import median_grid
from .._engine.runtime import open_runtime
from .._features import embed
from .._input import Samples
from .._kernels import Kernel
from .._result import KernelTestResult
from .._seed import Seed
from .._types import Rng
from .permutation import Permutations, permutation_pvalue, resample
from .spectral import spectral_fields

_GRID = Grid(median_grid, {})


def mmd_test(
    x: Any,
    y: Any,
    kernel: Kernel | str | None = None,
    *,
    features: Any = None,
    strata: DesignLabels = None,
    groups: DesignLabels = None,
    null: str = "permutation",
    n_resamples: int = 2000,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    device: str = "auto",
    engine: str = "auto",
    n_threads: int | None = None,
    executor: Any = None,
) -> KernelTestResult:
    """Permutation test of the unbiased MMD² for one kernel.

    Parameters
    ----------
    x, y : array_like
        The samples, one row per observation. Further axes are flattened.
    kernel : kernel or str, optional
        A kernel, or a family name, whose bandwidth is then the median pooled distance. Default "gaussian".
    null : {"permutation", "spectral"}
        "spectral" draws `n_resamples` values from the statistic's limiting law, so its level is only
        asymptotic. It takes neither `strata` nor `groups`.
    features, strata, groups, n_resamples, alpha, rng, progress, device, engine, n_threads, executor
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
    chosen = "gaussian" if kernel is None else kernel
    bank = make_bank(chosen, _GRID, n_bandwidths=1 if is_family(chosen) else None)
    if len(bank.templates) > 1:
        raise ValueError("mmd_test takes one kernel or family name. For a list, use mmd_fuse or mmd_agg.")
    is_spectral = one_of(null, "null", ("permutation", "spectral")) == "spectral"
    if is_spectral and (strata is not None or groups is not None):
        raise ValueError("The spectral null needs independent rows. With strata or groups, leave out null.")
    with open_runtime("MMD test", device, engine, n_threads, progress, executor) as runtime:
        seed = Seed.from_rng(rng)
        samples = Samples.of_two(*((x, y) if features is None else embed(features, x, y, seed, runtime)))
        plan = Permutations.of(samples.sizes, n_resamples, alpha, seed.value, strata, groups)
        if is_spectral:
            fields = spectral_fields(samples, plan, n_resamples, bank, runtime)
            return KernelTestResult(method="MMD test, with the asymptotic spectral null", **fields)
        run = resample(samples, plan, bank, runtime)
    values = run.estimates.values[0]
    pvalue = permutation_pvalue(values, values[0] - run.estimates.tolerance[0])
    return KernelTestResult(method=plan.title("MMD test"), **run.result_fields(values, pvalue))
