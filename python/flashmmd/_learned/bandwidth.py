"""MMD-Split and MMD-O choose one Gaussian bandwidth. The ARD and deep kernels start from their search."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.types import Array, Rng
from .._engine.runtime import Runtime
from .._kernels.bandwidths import fuse_grid, median_distance
from .._kernels.bank import given_bank
from .._kernels.built_in import Gaussian
from .._methods.driver import Options
from .._methods.resampling import resample
from .._rows.samples import Samples
from .._stats.pvalues import permutation_pvalue
from .._units.permutations import Permutations
from .._units.refusals import SPLITS_ROWS, refusing
from .criterion import GaussianCriterion
from .held_out import LearnedResult, train_and_test

_SPLIT_BANDWIDTHS = 100  # MMD-Split was published with this many.
_SEARCH_PASSES = (32, 9, 9, 9)  # A scan finds the best peak, and each later pass narrows it to a quarter.
_FEWEST_NEIGHBOURS = 10  # A kernel that reaches fewer rests on a few pairs, so its criterion is mostly noise.
_STARTING_ROWS = 1024  # This many rows of each sample place the start of a gradient ascent well enough.
_TINY = 1e-307  # A bandwidth must not underflow.


def gaussian_test(
    terms: Iterable[tuple[float, Samples, float]], permutations: Permutations, runtime: Runtime
) -> dict[str, Any]:
    """Test with a weighted sum of Gaussian kernels, and return the result's attributes.

    A term holds a weight, its own encoding of the unshuffled rows, and a bandwidth.
    """
    values, tolerance = np.zeros(permutations.labellings.count), 0.0
    devices, engines = set(), set()
    for weight, samples, bandwidth in terms:
        run = resample(samples, permutations, given_bank(Gaussian(bandwidth)), runtime)
        values += weight * run.estimates.values[0]  # MMD² is linear in the kernel.
        tolerance += weight * run.estimates.tolerance[0]
        devices.add(run.statistics.device)
        engines.add(run.statistics.engine)
    attributes = permutations.result_fields(values, permutation_pvalue(values, values[0] - tolerance))
    return attributes | {"device": "+".join(sorted(devices)), "engine": "+".join(sorted(engines))}


@dataclass(frozen=True)
class FittedBandwidth:
    bandwidth: float

    def test(self, x: Array, y: Array, permutations: Permutations, runtime: Runtime) -> dict[str, Any]:
        term = (1.0, Samples.of_two(x, y), self.bandwidth)
        return gaussian_test([term], permutations, runtime) | {"bandwidth": self.bandwidth}


def _best_on_grid(criterion: GaussianCriterion) -> float:
    grid = fuse_grid(criterion.distances(), _SPLIT_BANDWIDTHS)
    return float(grid[criterion.best(grid)])


def _best_by_search(criterion: GaussianCriterion) -> float:
    distances = criterion.distances()
    if not (pairs := distances.positive_pairs):
        return 1.0
    near = distances.at(int(pairs * min(_FEWEST_NEIGHBOURS / criterion.rows, 0.05)))
    low, high = max(near / 3, _TINY), max(2 * distances.at(pairs * 99 // 100), _TINY)
    for size in _SEARCH_PASSES:
        grid = np.geomspace(low, high, size)
        best = criterion.best(grid)
        low, high = grid[max(best - 1, 0)], grid[min(best + 1, size - 1)]
    return float(grid[best])


def starting_bandwidth(x: Array, y: Array, encode: Callable[[Array], Array], runtime: Runtime) -> float:
    """Return the encoded rows' best bandwidth up to the median. A wider one sees little but their mean."""
    x, y = x[:_STARTING_ROWS], y[:_STARTING_ROWS]
    rows, seen = np.concatenate([x, y]), dict[bytes, int]()
    # A network may round equal rows differently, and that noise would pass for their distance.
    firsts = [seen.setdefault(row.tobytes(), at) for at, row in enumerate(rows)]
    criterion = GaussianCriterion(encode(rows)[firsts], len(x), runtime)
    return min(_best_by_search(criterion), median_distance(criterion.distances()))


def _train(
    choose: Callable[[GaussianCriterion], float], x: Array, y: Array, rng: object, runtime: Runtime
) -> FittedBandwidth:
    pooled = np.concatenate([x, y]).reshape(len(x) + len(y), -1)
    return FittedBandwidth(choose(GaussianCriterion(pooled, len(x), runtime)))


@refusing(SPLITS_ROWS)
def mmd_split(
    x: ArrayLike,
    y: ArrayLike,
    *,
    train_size: float = 0.5,
    permute: str = "auto",
    n_resamples: int = 2000,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    device: str = "auto",
    engine: str = "auto",
    n_threads: int | None = None,
) -> LearnedResult:
    """MMD-Split: pick the best of 100 Gaussian bandwidths on some rows, and test on the rest.

    The bandwidths are evenly spaced, by MMD-FUSE's rule. The best has the largest power criterion: the
    unbiased MMD² over its estimated standard deviation.

    Parameters
    ----------
    x, y : array_like
        The samples, one row per observation. Further axes are flattened.
    train_size : float
        The share of each sample, drawn at random, on which the kernel is learned.
    permute, n_resamples, alpha, rng, progress, device, engine, n_threads
        As for `mmd_fuse`.

    Returns
    -------
    TestResult
        `statistic` is the unbiased MMD² of the held-out rows. It also has `bandwidth`, in the data's units,
        `train_rows` and ``retest(x, y)``.

    References
    ----------
    Biggs, Schrab and Gretton, MMD-FUSE, NeurIPS 2023. Sutherland et al., Generative Models and Model
    Criticism via Optimized Maximum Mean Discrepancy, ICLR 2017.
    """
    options = Options.among(locals())
    return train_and_test("MMD-Split", x, y, partial(_train, _best_on_grid), train_size, options)


@refusing(SPLITS_ROWS)
def mmd_optimized(
    x: ArrayLike,
    y: ArrayLike,
    *,
    train_size: float = 0.5,
    permute: str = "auto",
    n_resamples: int = 2000,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    device: str = "auto",
    engine: str = "auto",
    n_threads: int | None = None,
) -> LearnedResult:
    """MMD-O: optimise a Gaussian bandwidth on some rows, and test on the rest.

    It maximises the power criterion over the logarithm of the bandwidth, by a scan that it then refines.
    So it reaches far narrower kernels than `mmd_split`, and needs no starting point or learning rate.

    Parameters
    ----------
    x, y, train_size
        As for `mmd_split`.
    permute, n_resamples, alpha, rng, progress, device, engine, n_threads
        As for `mmd_fuse`.

    Returns
    -------
    TestResult
        As for `mmd_split`.

    References
    ----------
    Liu, Xu, Lu, Zhang, Gretton and Sutherland, Learning Deep Kernels for Non-Parametric Two-Sample Tests,
    ICML 2020.
    """
    options = Options.among(locals())
    return train_and_test("MMD-O", x, y, partial(_train, _best_by_search), train_size, options)
