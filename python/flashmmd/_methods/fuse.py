"""MMD-FUSE."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._bank import Bank, KernelsLike
from .._checks import flag, one_of, positive_number
from .._design_labels import DesignLabels
from .._distances import wide_grid
from .._engine import costs
from .._engine.runtime import Runtime, open_runtime
from .._engine.statistics import KernelStatistics
from .._features import embed
from .._input import Samples
from .._large.budget import Budget, check_max_pairs
from .._large.label_stream import LabelStream
from .._large.nearby import nearby_positions
from .._large.reader import Reader
from .._large.reference import require_distance_kernels
from .._large.scales import Scales
from .._result import KernelTestResult
from .._seed import Seed
from .._types import Floats, Rng
from .permutation import (
    Permutations,
    Resampling,
    permutation_pvalue,
    resample,
    warn_if_blind,
    warn_if_dependent,
)
from .priors import Prior, make_prior

_MOST_MERGED_ROWS = 4096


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


def _choose_lam(lam: float | str | None, normalize: bool, pairs: int) -> float:
    if lam is None:
        lam = "published" if normalize else "paper"
    if isinstance(lam, str):
        return float(pairs) if one_of(lam, "lam", ("published", "paper")) == "published" else math.sqrt(pairs)
    return positive_number(lam, "lam")


def _norms(run: Resampling, pairs: int) -> Floats:
    if run.plan.is_plain and isinstance(run.statistics, KernelStatistics):
        return np.sqrt(run.statistics.sums_of_squares() / pairs)
    # Under a design the sum of squares no longer follows the null deviation: it counts pairs that no
    # labelling parts, and overlooks that a cluster's pairs move together. Within a budget it would favour
    # the blocks, whose kernels are 0 on most pairs.
    deviations = np.hypot.reduce(run.estimates.values, axis=1) / math.sqrt(run.plan.labellings.count)
    return np.where(deviations > run.estimates.tolerance, deviations * math.sqrt(pairs), 0)


def _resample_within(
    budget: Budget, samples: Samples, plan: Permutations, prior: Prior, runtime: Runtime
) -> Resampling:
    """The bank twice: over all rows by features, then within blocks with its families' grids shrunk."""
    require_distance_kernels(prior.bank, "A budget", "Leave out max_pairs, or use nystrom_test.")
    if not prior.is_fixed:
        raise ValueError("A continuous prior needs the full test. Leave out max_pairs, or prior.")
    reader = Reader.of(samples)
    plan = plan.rearranged(nearby_positions(reader, plan.order, budget.block_rows, runtime))
    labels, banks = (
        LabelStream(plan.labellings, reader.rows, runtime.runner),
        (prior.bank, prior.bank.with_rule(wide_grid)),
    )
    scales = Scales.of(reader, plan.order, banks, budget, plan, labels, runtime)
    warn_if_blind(scales.estimates.is_blind(scales.extent))
    warn_if_dependent(samples, plan)
    return Resampling(plan, scales, scales.estimates)


def _has_few_distinct_rows(samples: Samples) -> bool:
    """A guess at whether the count engine will merge them (csrc/cpu/duplicates.cpp)."""
    if not 2**15 < samples.rows <= 2**24:
        return False
    step, seen = samples.rows // 2**15, set()
    for part in samples.parts.values():
        for row in part[::step] if isinstance(part, np.ndarray) else ():
            seen.add(hash(row.tobytes()))
            if len(seen) > _MOST_MERGED_ROWS:
                return False
    return True


def _announce_if_long(samples: Samples, plan: Permutations, bank: Bank, runtime: Runtime) -> None:
    if runtime.device.startswith("cuda") or samples.device is not None:
        return
    problem = samples.rows, samples.columns, bank, plan.labellings.count
    swept, seconds = costs.auto_plan(*problem, is_test=True)
    if runtime.engine != "auto":
        seconds = costs.distance_seconds(*problem)[runtime.engine == "gram"]
    elif len(swept) == len(bank.templates):
        return runtime.announce(seconds, "For less work, pass fewer resamples.")
    if runtime.engine == "gram" or not _has_few_distinct_rows(samples):
        runtime.announce(seconds, "For less work pass max_pairs='auto', or for more machines executor=.")


def mmd_fuse(
    x: Any,
    y: Any,
    kernels: KernelsLike = None,
    *,
    features: Any = None,
    strata: DesignLabels = None,
    groups: DesignLabels = None,
    bandwidths: ArrayLike | None = None,
    n_bandwidths: int | None = None,
    normalize: bool = True,
    lam: float | str | None = None,
    prior: Any = None,
    max_pairs: float | str | None = None,
    n_resamples: int = 2000,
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
        exact, the time is linear in the budget, and memory-mapped arrays are read in batches. "auto" is the
        budget that `compare` uses. By default the test is the full one.
    n_resamples : int
        The number of random permutations. If there are no more labellings than this, all are used.
    alpha : float
        The level of the test.
    rng : None, int or numpy.random.Generator
    progress : bool, optional
        By default a bar appears after a second, in a terminal or notebook.
    device : {"auto", "cpu", "cuda", "cuda:N"}
    engine : {"auto", "gram", "count"}
        "count" bins the distances, and is far faster for banks. The level is exact with either. On one
        column, "auto" may instead sweep the sorted rows, which is exact and takes linear time.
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
    normalize, limit = flag(normalize, "normalize"), check_max_pairs(max_pairs)
    with open_runtime("MMD-FUSE", device, engine, n_threads, progress, executor) as runtime:
        seed = Seed.from_rng(rng)
        x, y = (x, y) if features is None else embed(features, x, y, seed, runtime)
        samples = Samples.of_two(x, y, is_streamed=limit is not None)
        budget = Budget.of(limit, samples.rows, runtime)
        plan = Permutations.of(samples.sizes, n_resamples, alpha, seed.value, strata, groups)
        pairs = plan.smaller_size * (plan.smaller_size - 1)
        lam = _choose_lam(lam, normalize, pairs)
        if budget is None:
            samples = Samples.of_two(x, y) if samples.is_streamed else samples
            _announce_if_long(samples, plan, chosen.bank, runtime)
            run = resample(samples, plan, chosen.bank, runtime)
        else:
            run = _resample_within(budget, samples, plan, chosen, runtime)
        size = len(run.statistics.kernels)
        norms = _norms(run, pairs) if normalize else np.ones(size)

    weights = chosen.weigh(run.statistics.kernels)
    weights = weights if budget is None else np.tile(weights / 2, 2)
    used = np.full(size, True) if chosen.is_maximised else weights > 0
    combine = _penalised_maximum if chosen.is_maximised else _log_mean_exp
    with np.errstate(all="ignore"):
        scales = np.where(norms > 0, lam / norms, 0)[used, None]  # a kernel that is 0 everywhere says nothing
        exponents = scales * run.estimates.values[used]
        fused = combine(exponents, weights[used])
        least = combine(exponents[:, :1] - scales * run.estimates.tolerance[used, None], weights[used])
        posterior = np.zeros(size)
        if chosen.is_maximised:
            posterior[np.argmax(exponents[:, 0] + weights)] = 1
        else:
            posterior[used] = weights[used] * np.exp(exponents[:, 0] - exponents[:, 0].max())
    pvalue = permutation_pvalue(fused, least[0] - 8 * np.spacing(abs(least[0])))
    return FuseResult(
        method=plan.title("MMD-FUSE"),
        kernel_weights=posterior / posterior.sum(),
        lam=lam,
        max_pairs=None if budget is None else budget.max_pairs,
        **run.result_fields(fused, pvalue),
    )
