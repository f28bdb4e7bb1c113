"""The power criterion: MMD² over its standard deviation where the samples differ.

Everything is a function of `sums`, of shape (..., 2, m + n): each pooled row's kernel values summed over the
other rows of x, and over the other rows of y. The m rows of x come first.
"""

import numpy as np

from .._base.machine import require_copies
from .._base.types import Array, Floats
from .._engine.cpu import CpuBackend
from .._engine.estimates import mean_terms
from .._engine.frame import SAMPLE_ROWS, Extent, distance_frame
from .._engine.gram import MOST_ROWS_FOR_EXACT_QUANTILES
from .._engine.points import Points
from .._engine.row_sums import fixed_order
from .._engine.runtime import Runtime
from .._kernels.bandwidths import PooledDistances
from .._kernels.built_in import Gaussian, Measure

_LEAST_VARIANCE = 1e-8  # Liu et al. add this, so that the criterion never divides by 0.


def membership(m: int, n: int) -> Floats:
    """Return the indicators of x's rows and of y's, with shape (2, m + n)."""
    return np.repeat(np.eye(2), (m, n), axis=1)


def _mmd2_weights(m: int, n: int) -> Floats:
    """Return the weight of each sum in MMD². A pair between the samples lies in two of the sums."""
    in_x, in_y, between = mean_terms(1, 1, 1, m, n, is_unbiased=True)
    return np.repeat([[in_x, -between / 2], [-between / 2, in_y]], (m, n), axis=1)


def _variance_weights(m: int, n: int) -> Floats:
    return np.repeat(8 / (m + n) * np.array([n / m, m / n]), (m, n))


def _centred_witness(sums: Floats, m: int) -> Floats:
    """Return the witness less its mean over each sample, which also removes a constant diagonal."""
    witness: Floats = sums[..., 0, :] / m - sums[..., 1, :] / (sums.shape[-1] - m)
    for part in (witness[..., :m], witness[..., m:]):
        part -= part.mean(axis=-1, keepdims=True)
    return witness


def mmd2_and_variance(sums: Floats, m: int) -> tuple[Floats, Floats]:
    """Return the unbiased MMD², and its first-order variance times the harmonic mean of m and n.

    For m = n, that is the estimate of Liu et al. averaged over all ways to pair the rows.
    """
    n = sums.shape[-1] - m
    variance = (_centred_witness(sums, m) ** 2 * _variance_weights(m, n)).sum(axis=-1)
    return (sums * _mmd2_weights(m, n)).sum(axis=(-2, -1)), variance


def criterion_and_gradient(sums: Floats, m: int) -> tuple[float, Floats]:
    """Return one kernel's criterion, and its gradient with respect to `sums`."""
    n = sums.shape[-1] - m
    mmd2, variance = mmd2_and_variance(sums, m)
    deviation = np.sqrt(variance + _LEAST_VARIANCE)
    of_deviation = np.outer([1 / m, -1 / n], _centred_witness(sums, m) * _variance_weights(m, n)) / deviation
    return float(mmd2 / deviation), (_mmd2_weights(m, n) - mmd2 / deviation * of_deviation) / deviation


class GaussianCriterion:
    """Computes the criterion of Gaussian kernels on flat pooled rows, in linear memory."""

    def __init__(self, rows: Array, m: int, runtime: Runtime) -> None:
        self._m, self._runtime, self._order = m, runtime, fixed_order(len(rows))
        self.rows = len(rows)
        extent = Extent.of(rows, self._order[:SAMPLE_ROWS])
        self._points = Points.of(rows, distance_frame(extent, rows.dtype == np.float32, np.inf))

    def distances(self) -> PooledDistances:
        """Return the distances among all the rows or, if they are many, among a random subset."""
        some = self._points.subset(self._order[:MOST_ROWS_FOR_EXACT_QUANTILES])
        return CpuBackend(self._runtime).exact_distances(some, Measure.L2)

    def sums(self, bandwidths: list[float]) -> Floats:
        require_copies(2 * len(bandwidths) * self.rows, "Use a smaller train_size.")
        panels, rows, sides = self._points.panels, self.rows, membership(self._m, self.rows - self._m)
        specs = self._points.specs([Gaussian(bandwidth) for bandwidth in bandwidths])
        return self._runtime.runner.kernel_sums(panels, rows, panels, rows, specs, sides, True, False)[0]

    def best(self, bandwidths: Floats) -> int:
        """Return the position of the bandwidth with the largest criterion."""
        mmd2, variance = mmd2_and_variance(self.sums(bandwidths.tolist()), self._m)
        return int(np.argmax(mmd2 / np.sqrt(variance + _LEAST_VARIANCE)))
