"""MMD-Split and MMD-O: one Gaussian bandwidth, chosen on training rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.types import Array, Rng
from .._engine.devices import open_runtime
from .._engine.runtime import Runtime
from .._kernels.bandwidths import fuse_grid, median_distance
from .._rows.samples import Samples
from .._units.permutations import Permutations
from .._units.refusals import SPLITS_ROWS, refusing
from .criterion import GaussianCriterion
from .gaussians import held_out_fields
from .held_out import LearnedResult, train_and_test

_SPLIT_BANDWIDTHS = 100
# A scan finds the best of the criterion's peaks. Each later pass narrows its bracket to a quarter.
_SEARCH_PASSES = (32, 9, 9, 9)
# Below the distance to about this many neighbours, the criterion rests on a few pairs and is mostly noise.
_FEWEST_NEIGHBOURS = 10
_STARTING_ROWS = 1024  # of each sample
_TINY = 1e-307


class BandwidthResult(LearnedResult):
    """Adds `bandwidth`, that of the chosen `Gaussian`, in the units of the data."""

    bandwidth: float

    def _details(self) -> dict[str, str]:
        return {**super()._details(), "kernel": f"Gaussian(bandwidth={self.bandwidth:.4g})"}


@dataclass(frozen=True)
class _FittedBandwidth:
    bandwidth: float

    def test(self, x: Array, y: Array, permutations: Permutations, runtime: Runtime) -> dict[str, Any]:
        return held_out_fields([(1.0, Samples.of_two(x, y), self.bandwidth)], permutations, runtime)


def _best_on_grid(criterion: GaussianCriterion, runtime: Runtime) -> float:
    grid = fuse_grid(criterion.distances(), _SPLIT_BANDWIDTHS)
    return float(grid[criterion(grid).argmax()])


def _optimum(criterion: GaussianCriterion, runtime: Runtime) -> float:
    distances = criterion.distances()
    if not (pairs := distances.positive_pairs):
        return 1.0
    near = distances.at(int(pairs * min(_FEWEST_NEIGHBOURS / criterion.rows, 0.05)))
    low, high = max(near / 3, _TINY), max(2 * distances.at(pairs * 99 // 100), _TINY)
    for size in _SEARCH_PASSES:
        grid = np.geomspace(low, high, size)
        best = int(criterion(grid).argmax())
        low, high = grid[max(best - 1, 0)], grid[min(best + 1, size - 1)]
    return float(grid[best])


def starting_bandwidth(x: Array, y: Array, encode: Callable[[Array], Array], runtime: Runtime) -> float:
    """For gradient ascent on the encoded rows. A kernel wider than the median sees little but the mean."""
    x, y = x[:_STARTING_ROWS], y[:_STARTING_ROWS]
    criterion = GaussianCriterion(encode(np.concatenate([x, y])), len(x), runtime)
    return min(_optimum(criterion, runtime), median_distance(criterion.distances()))


def _trainer(
    choose: Callable[[GaussianCriterion, Runtime], float],
) -> Callable[[Array, Array, np.random.Generator, Runtime], _FittedBandwidth]:
    def train(x: Array, y: Array, rng: np.random.Generator, runtime: Runtime) -> _FittedBandwidth:
        pooled = np.concatenate([x, y]).reshape(len(x) + len(y), -1)
        return _FittedBandwidth(choose(GaussianCriterion(pooled, len(x), runtime), runtime))

    return train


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
) -> BandwidthResult:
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
        `statistic` is the unbiased MMD² of the held-out rows. It also has `bandwidth`, `train_rows` and
        ``retest(x, y)``.

    References
    ----------
    Biggs, Schrab and Gretton, MMD-FUSE, NeurIPS 2023. Sutherland et al., Generative Models and Model
    Criticism via Optimized Maximum Mean Discrepancy, ICLR 2017.
    """
    with open_runtime("MMD-Split", device, engine, n_threads, progress) as runtime:
        fitted, fields = train_and_test(
            "MMD-Split",
            x,
            y,
            _trainer(_best_on_grid),
            train_size,
            n_resamples,
            alpha,
            rng,
            runtime,
            permute=permute,
        )
    return BandwidthResult(**fields, bandwidth=fitted.bandwidth)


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
) -> BandwidthResult:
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
    with open_runtime("MMD-O", device, engine, n_threads, progress) as runtime:
        fitted, fields = train_and_test(
            "MMD-O", x, y, _trainer(_optimum), train_size, n_resamples, alpha, rng, runtime, permute=permute
        )
    return BandwidthResult(**fields, bandwidth=fitted.bandwidth)
