"""MMD-FUSE."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import flag, one_of, positive_number
from .._base.types import Floats, Rng
from .._engine.statistics import KernelStatistics
from .._kernels.bank import KernelsLike
from .._stats.priors import make_prior
from .._stats.pvalues import Scores
from .._stats.result import TestResult
from .._units.row_labels import DesignLabels
from .driver import Options, run_bank_test
from .resampling import Resampling


def mmd_fuse(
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
) -> TestResult:
    """Run MMD-FUSE, a permutation test of a soft maximum of MMD² over a bank of kernels.

    Parameters
    ----------
    x, y : array_like, sparse matrix or AnnData
        The samples, one row per observation. Further axes are flattened.
    kernels : str, kernel or a list of them, optional
        Family names, each of which gets a grid of bandwidths from the pooled distances, and kernel objects.
        Default ``["laplace", "gaussian"]``.
    features : callable, PyTorch module or scikit-learn transformer, optional
        Compare what it makes of the rows, which may then be anything that it accepts, such as texts. It sees
        chunks of the shuffled pooled rows and, if it needs fitting, a copy is fitted on them.
    obsm : str, optional
        For AnnData, the entry of `obsm` to compare in place of `X`, such as "X_pca".
    metric : {"euclidean", "cosine"}
        "cosine" compares only the rows' directions. It scales each row to length 1, after any `features`, so
        that a squared distance is 2 - 2 cos. A row of zeros is then an error.
    strata : array_like or a pair of them, optional
        A label for each row: ``(labels for x, labels for y)``, or one array over x and then y. Rows are
        permuted only within a stratum, so the test asks whether the samples differ within strata. With
        AnnData, it may name a column of `obs`.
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
        through Nyström features, and within boxes of nearby rows with narrower bandwidths. The level stays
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
    options = Options.among(locals())
    chosen = make_prior(prior, kernels, bandwidths, n_bandwidths)
    rule = _checked_lam(lam, flag(normalize, "normalize"))

    def fuse(run: Resampling) -> Scores:
        """Return log E exp(λ MMD² / norm) under each labelling, where E is the prior's mean over kernels."""
        mmd2, rounding = run.estimates.values, run.estimates.tolerance  # These have a row for each kernel.
        n = run.permutations.smaller_size
        pairs = n * (n - 1)
        named = {"published": float(pairs), "paper": math.sqrt(pairs)}
        hardness = named[rule] if isinstance(rule, str) else rule
        norms = _norms(run, pairs) if normalize else np.ones(len(mmd2))
        weights = chosen.weights(run.statistics.kernels, is_doubled=run.max_pairs is not None)
        with np.errstate(all="ignore"):
            scales = np.where(norms > 0, hardness / norms, 0)[:, None]  # A kernel that is all 0 says nothing.
            fused = chosen.combine(scales * mmd2, weights)
            least = chosen.combine(scales * mmd2[:, :1] - scales * rounding[:, None], weights)[0]
            posterior = chosen.posterior(scales[:, 0] * mmd2[:, 0], weights)
        attributes = {"kernel_weights": posterior, "lam": hardness, "max_pairs": run.max_pairs}
        return Scores(fused, least - 8 * np.spacing(abs(least)), attributes)

    return run_bank_test("MMD-FUSE", x, y, chosen.bank, fuse, options, takes_budget=chosen.is_fixed)


def _norms(run: Resampling, pairs: int) -> Floats:
    """Return each kernel's normaliser, which does not depend on the labels."""
    if run.permutations.is_plain and isinstance(run.statistics, KernelStatistics):
        return np.sqrt(run.statistics.sums_of_squares() / pairs)
    # Under a design the sum of squares no longer follows the null deviation: it counts pairs that no
    # labelling parts, and overlooks that a cluster's pairs move together. Within a budget it would favour
    # the boxes, whose kernels are 0 on most pairs.
    values = run.estimates.values[:, run.permutations.yardsticks]
    deviations = np.hypot.reduce(values, axis=1) / math.sqrt(values.shape[1])
    return np.where(deviations > run.estimates.tolerance, deviations * math.sqrt(pairs), 0)


def _checked_lam(lam: float | str | None, normalize: bool) -> float | str:
    if lam is None:
        return "published" if normalize else "paper"
    return one_of(lam, "lam", ("published", "paper")) if isinstance(lam, str) else positive_number(lam, "lam")
