"""Two-sample tests for hyppo.

hyppo states them as the U-centred dependence between the rows and their labels. For two samples, that is
the unbiased MMD² times a factor that no labelling changes, so only the reported statistic needs converting.
"""

import abc
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import flag, one_of, positive_number, whole_number
from .._base.limits import MOST_RESAMPLES
from .._base.seed import Seed
from .._base.types import Floats, Rng
from .._engine.devices import open_runtime
from .._engine.estimates import mean_terms, mmd2_from_sums
from .._engine.row_sums import kernel_rows
from .._engine.runtime import Runtime
from .._kernels import built_in as _kernels
from .._kernels.bandwidths import PooledDistances, median_grid
from .._kernels.bank import Grid, family_bank
from .._methods.resampling import resample
from .._methods.single import mmd_test
from .._rows.samples import Samples
from .._units.permutations import Permutations
from ._host import importing

with importing("hyppo", "hyppo>=0.5"):
    from hyppo.ksample.base import KSampleTest, KSampleTestOutput

__all__ = ["MMD", "Energy"]

_LEAST_VARIATION = 1e-13  # A centred sum of squares below this share of the plain one is rounding error.


def _distinct_pairs_median(distances: PooledDistances, size: int) -> Floats:
    """Return the median over pairs i < j, as in hyppo. If that is 0, return that of `median_grid`."""
    pairs = distances.rows * (distances.rows - 1) // 2
    zeros = pairs - distances.positive_pairs
    if pairs // 2 < zeros:
        return median_grid(distances, size)
    middle = ((pairs - 1) // 2, pairs // 2)
    return np.full(size, sum(distances.at(rank - zeros) for rank in middle if rank >= zeros) / 2)


_MEDIAN_BANK = family_bank([_kernels.Gaussian(1)], Grid(median_grid, {}), 1).with_rule(_distinct_pairs_median)


@dataclass(frozen=True)
class _Sums:
    """Holds what hyppo's statistics need of one kernel's pairs i != j, in float64 and without bins."""

    mmd2: float
    weight: float  # This is MMD² over minus the U-centred kernel's sum between the samples.
    balance: float  # This is twice the squared variance of the labels.
    by_row: Floats
    squares: float

    @classmethod
    def of(cls, samples: Samples, kernel: _kernels.Kernel, runtime: Runtime, with_squares: bool) -> "_Sums":
        rows, (m, n) = kernel_rows(samples.pooled(), kernel, runtime), samples.sizes
        membership = np.repeat(np.eye(2), samples.sizes, axis=1)
        (with_x, with_y), squares = rows.sums(rows, membership, leave_out_own=True, with_squares=with_squares)
        mmd2 = float(mmd2_from_sums(with_x[:m].sum(), with_y[m:].sum(), with_y[:m].sum(), m, n))
        weight, balance = sum(mean_terms(1, 1, 1, m, n, is_unbiased=True)), 2 * (m * n / (m + n) ** 2) ** 2
        return cls(mmd2, weight, balance, with_x + with_y, float(squares.sum()))


def _samples(x: ArrayLike, y: ArrayLike) -> Samples:
    """Return the checked samples, widened from float32 as in hyppo, since centring costs digits."""
    parts = Samples.of_two(x, y).on_host()
    x, y = (part.astype(np.float64) if part.dtype == np.float32 else part for part in parts)
    return Samples.of_two(x, y)


def _seed(random_state: Rng | np.random.RandomState) -> Seed:
    if isinstance(random_state, np.random.RandomState):
        return Seed(int(random_state.randint(2**53, dtype=np.int64)))
    return Seed.from_rng(random_state)


class _TwoSampleTest(KSampleTest):  # type: ignore[misc]
    @abc.abstractmethod
    def _measure(self, samples: Samples, seed: Seed, runtime: Runtime) -> tuple[_kernels.Kernel, float]:
        """Return the kernel for these rows, and hyppo's statistic."""

    def _observe(self, samples: Samples, seed: Seed, n_threads: int | None) -> _kernels.Kernel:
        with open_runtime(type(self).__name__, "cpu", "gram", n_threads, None) as runtime:
            kernel, self.stat = self._measure(samples, seed, runtime)
        self.pvalue: float | None = None
        return kernel

    def statistic(self, x: ArrayLike, y: ArrayLike) -> float:
        """Return the statistic of hyppo's class of the same name, with ``bias=False``."""
        self._observe(_samples(x, y), Seed(0), None)
        return self.stat

    def test(
        self,
        x: ArrayLike,
        y: ArrayLike,
        reps: int = 1000,
        workers: int = 1,
        auto: bool = True,
        random_state: Rng | np.random.RandomState = None,
    ) -> Any:
        """Return the statistic and its permutation p-value.

        Parameters
        ----------
        x, y : array_like
            The samples, one row per observation.
        reps : int
            The number of permutations.
        workers : int
            The number of threads, or -1 for all.
        auto : bool
            In hyppo it permits a chi-squared approximation. This test permutes either way.
        random_state : None, int, numpy.random.Generator or numpy.random.RandomState

        Returns
        -------
        hyppo.ksample.base.KSampleTestOutput
            `stat` and `pvalue`, which are also kept as attributes.
        """
        flag(auto, "auto")
        reps = whole_number(reps, "reps", 1, MOST_RESAMPLES)
        n_threads = None if workers == -1 else workers
        samples, seed = _samples(x, y), _seed(random_state)
        kernel = self._observe(samples, seed, n_threads)
        x, y = samples.on_host()
        self.pvalue = mmd_test(x, y, kernel, n_resamples=reps, rng=seed.value, n_threads=n_threads).pvalue
        return KSampleTestOutput(self.stat, self.pvalue)


class MMD(_TwoSampleTest):
    """Stands in for ``hyppo.ksample.MMD``, whose statistic is a normalised MMD².

    Parameters
    ----------
    compute_kernel : {"gaussian", "rbf", "laplacian"}
        exp(-gamma |x - y|²) for the first two, and exp(-gamma |x - y|₁) for the last.
    gamma : float, optional
        By default 1 / (2 median²) of the pooled distances; for "laplacian", 1 / the number of columns.

    References
    ----------
    Gretton, Borgwardt, Rasch, Schölkopf and Smola, A Kernel Two-Sample Test, JMLR 2012.
    """

    def __init__(self, compute_kernel: str = "gaussian", *, gamma: float | None = None) -> None:
        super().__init__()
        self.compute_kernel = one_of(compute_kernel, "compute_kernel", ("gaussian", "rbf", "laplacian"))
        self.gamma = None if gamma is None else positive_number(gamma, "gamma")

    def _kernel(self, samples: Samples, seed: Seed, runtime: Runtime) -> _kernels.Kernel:
        if self.compute_kernel == "laplacian":
            return _kernels.Laplace(samples.columns if self.gamma is None else 1 / self.gamma)
        if self.gamma is not None:
            return _kernels.Gaussian(math.sqrt(0.5 / self.gamma))
        shuffled = Permutations.of(samples.sizes, 1, 0.5, seed.value, is_used=False)
        return resample(samples, shuffled, _MEDIAN_BANK, runtime).statistics.kernels[0]

    def _measure(self, samples: Samples, seed: Seed, runtime: Runtime) -> tuple[_kernels.Kernel, float]:
        kernel = self._kernel(samples, seed, runtime)
        sums = _Sums.of(samples, kernel, runtime, with_squares=True)
        rows, by_row = samples.rows, sums.by_row
        centred_squares = sums.squares - (2 * np.sum(by_row**2) - by_row.sum() ** 2 / (rows - 1)) / (rows - 2)
        if centred_squares <= _LEAST_VARIATION * sums.squares:
            return kernel, 0.0
        return kernel, sums.balance * sums.mmd2 / math.sqrt(sums.weight * centred_squares)


class Energy(_TwoSampleTest):
    """Stands in for ``hyppo.ksample.Energy``, with the Euclidean distance.

    References
    ----------
    Székely and Rizzo, Testing for equal distributions in high dimension, InterStat 2004.
    """

    def __init__(self) -> None:
        super().__init__(compute_distance="euclidean")

    def _measure(self, samples: Samples, seed: Seed, runtime: Runtime) -> tuple[_kernels.Kernel, float]:
        kernel, rows = _kernels.Energy(), samples.rows
        sums = _Sums.of(samples, kernel, runtime, with_squares=False)
        return kernel, 2 * sums.mmd2 / (sums.weight * sums.balance * rows * (rows - 3))
