"""MMD-FUSE."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._bank import KernelsLike
from .._checks import flag, one_of, positive_number
from .._engine.statistics import KernelStatistics
from .._result import KernelTestResult
from .._types import Floats, Rng
from .._units.row_labels import DesignLabels
from .driver import Options, Outcome, Scores, run_test
from .permutation import Resampling
from .priors import Prior, make_prior


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FuseResult(KernelTestResult):
    """Adds `kernel_weights`, the posterior over the kernels; `lam`, the λ that was used; and `max_pairs`,
    the budget that was kept to, or None for the full test."""

    kernel_weights: Floats
    lam: float
    max_pairs: int | None = None

    def _details(self) -> dict[str, str]:
        budget = {} if self.max_pairs is None else {"budget": f"{self.max_pairs:,} pairs, not all of them"}
        return super()._details() | budget

    def _leading_kernel(self) -> int:
        return int(np.argmax(self.kernel_weights))


def _log_mean_exp(exponents: Floats, prior: Floats) -> Floats:
    """Down each column. With expm1, a small λ loses no digits."""
    largest = exponents.max(axis=0)
    below = exponents - largest
    mean = np.einsum("k,kb->b", prior, np.exp(below))
    logarithm = np.log(mean)
    if (close := mean > 0.5).any():
        logarithm[close] = np.log1p(np.einsum("k,kb->b", prior, np.expm1(below[:, close])))
    return np.asarray(largest + logarithm)


def _penalised_maximum(exponents: Floats, minus_divergences: Floats) -> Floats:
    return np.asarray((exponents + minus_divergences[:, None]).max(axis=0))


def _checked_lam(lam: float | str | None, normalize: bool) -> float | str:
    if lam is None:
        return "published" if normalize else "paper"
    return one_of(lam, "lam", ("published", "paper")) if isinstance(lam, str) else positive_number(lam, "lam")


def _norms(run: Resampling, pairs: int) -> Floats:
    if run.permutations.is_plain and isinstance(run.statistics, KernelStatistics):
        return np.sqrt(run.statistics.sums_of_squares() / pairs)
    # Under a design the sum of squares no longer follows the null deviation: it counts pairs that no
    # labelling parts, and overlooks that a cluster's pairs move together. Within a budget it would favour
    # the blocks, whose kernels are 0 on most pairs.
    values = run.estimates.values[:, run.permutations.yardsticks]
    deviations = np.hypot.reduce(values, axis=1) / math.sqrt(values.shape[1])
    return np.where(deviations > run.estimates.tolerance, deviations * math.sqrt(pairs), 0)


def _fuse(prior: Prior, normalize: bool, lam: float | str, run: Resampling) -> Scores:
    pairs = run.permutations.smaller_size * (run.permutations.smaller_size - 1)
    lam = {"published": float(pairs), "paper": math.sqrt(pairs)}[lam] if isinstance(lam, str) else lam
    size, weights = len(run.statistics.kernels), prior.weigh(run.statistics.kernels)
    weights = weights if len(weights) == size else np.tile(weights / 2, 2)  # a budget uses the bank twice
    norms = _norms(run, pairs) if normalize else np.ones(size)
    used = np.full(size, True) if prior.is_maximised else weights > 0
    combine = _penalised_maximum if prior.is_maximised else _log_mean_exp
    with np.errstate(all="ignore"):
        scales = np.where(norms > 0, lam / norms, 0)[used, None]  # a kernel that is 0 everywhere says nothing
        exponents = scales * run.estimates.values[used]
        fused = combine(exponents, weights[used])
        least = combine(exponents[:, :1] - scales * run.estimates.tolerance[used, None], weights[used])[0]
        posterior = np.zeros(size)
        if prior.is_maximised:
            posterior[np.argmax(exponents[:, 0] + weights)] = 1
        else:
            posterior[used] = weights[used] * np.exp(exponents[:, 0] - exponents[:, 0].max())
        fields = {"kernel_weights": posterior / posterior.sum(), "lam": lam}
        return Scores(fused, least - 8 * np.spacing(abs(least)), fields)


def _result(outcome: Outcome) -> FuseResult:
    return FuseResult(max_pairs=outcome.max_pairs, **outcome.fields)


def mmd_fuse(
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
    normalize: bool = True,
    lam: float | str | None = None,
    prior: Any = None,
    max_pairs: float | str | None = None,
    n_resamples: int | None = None,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    device: str = "auto",
    engine: str = "auto",
    n_threads: int | None = None,
    executor: Any = None,
) -> FuseResult:
    """MMD-FUSE: a permutation test of a soft maximum of MMD² over a bank of kernels.

    Parameters
    ----------
    x, y : array_like
        The samples, one row per observation. Further axes are flattened.
    kernels : str, kernel or a list of them, optional
        Family names, each of which gets a grid of bandwidths from the pooled distances, and kernel objects.
        Default ``["laplace", "gaussian"]``.
    features : callable, PyTorch module or scikit-learn transformer, optional
        Compare what it makes of the rows, which may then be anything that it accepts, such as texts. It sees
        batches of the shuffled pooled rows and, if it needs fitting, a copy is fitted on them.
    strata : array_like or a pair of them, optional
        A label for each row: ``(labels for x, labels for y)``, or one array over x and then y. Rows are
        permuted only within a stratum, so the test asks whether the samples differ within strata.
    groups : array_like or a pair of them, optional
        Likewise, the cluster that each row belongs to, such as a patient. Clusters are permuted whole, so
        their rows may be dependent. Each must lie in one sample and in one stratum.
    permute : {"auto", "rows", "batches"}
        What changes sample. "rows" is the published test. "batches" permutes a few hundred random batches of
        rows, which gives the same statistic and an exact level in a fraction of the time. "auto" takes
        batches beyond 4,096 rows in all, unless rows are as fast or `engine` is given. It alone checks the
        data, and allows for copies, shared rows, dependent neighbours and numbers of two precisions.
    bandwidths : array_like, optional
        Bandwidths for each named family, in place of the grid.
    n_bandwidths : int, optional
        The size of each family's grid. Default 10; with 1, it is the median distance.
    normalize : bool
        Whether to divide each MMD² by its kernel's root sum of squares over the pooled pairs, scaled by Q.
        With `strata` or `groups`, the divisor is √Q times its standard deviation over the labellings.
    lam : float, "published" or "paper", optional
        How hard the maximum is. With n the smaller sample size and Q = n(n - 1), "published" is Q, as behind
        the published power figures, and "paper" is √Q. Default "published" if `normalize`, else "paper".
    prior : array_like, "continuous", "gamma" or a SciPy distribution, optional
        A non-negative weight for each kernel of the bank. Default uniform. "continuous" is uniform over the
        whole range of each family's grid, and a distribution is one over the bandwidth; `n_bandwidths` is
        then the number of quadrature nodes. "gamma" takes the best Gamma mixture of Gaussian kernels, which
        is a rational quadratic kernel, less its divergence from a Gamma prior.
    max_pairs : number or "auto", optional
        A budget of work, in pairs of rows. If there are more pairs, the bank is used twice: on all the rows
        through Nyström features, and within blocks of nearby rows with narrower bandwidths. The level stays
        exact, the time is linear in the budget, and memory-mapped arrays are read in chunks. "auto" is the
        budget that `compare` uses. By default the test is the full one.
    n_resamples : int, optional
        The number of random permutations. If there are no more labellings than this, all are used. By default
        it is 2,000 and, where those cannot reach `alpha` and the p-value looks small, as many more as do.
    alpha : float
        The level of the test.
    rng : None, int or numpy.random.Generator
    progress : bool, optional
        By default a bar appears after a second, in a terminal or notebook.
    device : {"auto", "cpu", "cuda", "cuda:N"}
    engine : {"auto", "gram", "count"}
        "count" bins the distances, and is far faster for banks. The level is exact with either. "auto" may
        instead sum a table between batches or groups or, on one column, sweep the sorted rows.
    n_threads : int, optional
        By default OpenMP's limit, capped by the container's CPU quota.
    executor : Dask Client or concurrent.futures.Executor, optional
        Runs the full test's passes over the pairs as jobs. `n_threads` is then per job, and by default 1.

    Returns
    -------
    TestResult
        `statistic` is λ·FUSE. It also has `kernels`, `kernel_statistics`, `kernel_weights`, `lam` and
        `max_pairs`.
        With `strata` or `groups`, each kernel's statistic measures the difference beyond what the strata's
        proportions explain, and is centred on its mean over the labellings.

    References
    ----------
    Biggs, Schrab and Gretton, MMD-FUSE, NeurIPS 2023.

    Examples
    --------
    >>> import numpy as np, flashmmd
    >>> rng = np.random.default_rng(0)
    >>> flashmmd.mmd_fuse(rng.normal(size=(500, 3)), 1.3 * rng.normal(size=(400, 3)), rng=0).reject
    True
    """
    chosen = make_prior(prior, kernels, bandwidths, n_bandwidths)
    normalize = flag(normalize, "normalize")
    score = functools.partial(_fuse, chosen, normalize, _checked_lam(lam, normalize))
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
    refusal = (
        None if chosen.is_fixed else "A continuous prior needs the full test. Leave out max_pairs, or prior."
    )
    return run_test(
        "MMD-FUSE", x, y, chosen.bank, score, options, _result, max_pairs=max_pairs, budget_refusal=refusal
    )
