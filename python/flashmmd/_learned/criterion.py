"""The power criterion: MMD² over its standard deviation where the samples differ.

Everything is a function of `sums`, of shape (..., 2, m + n): each pooled row's kernel values summed over the
other rows of x, and over the other rows of y. The m rows of x come first.
"""

from collections.abc import Sequence

import numpy as np

from .._base.machine import require_memory
from .._base.types import Array, Floats
from .._engine import costs
from .._engine.cpu import CpuBackend
from .._engine.frame import SAMPLE_ROWS, Extent, distance_frame
from .._engine.gram import MOST_ROWS_FOR_EXACT_QUANTILES
from .._engine.points import Points
from .._engine.row_sums import fixed_order
from .._engine.runtime import Runtime
from .._kernels.bandwidths import PooledDistances
from .._kernels.built_in import Gaussian, Measure

_LEAST_VARIANCE = 1e-8  # as in Liu et al.


def membership(m: int, n: int) -> Floats:
    """Of shape (2, m + n): the indicators of x's rows and of y's."""
    return np.repeat(np.eye(2), (m, n), axis=1)


def _mmd2_weights(m: int, n: int) -> Floats:
    across = -1 / (m * n)
    return np.repeat([[1 / (m * (m - 1)), across], [across, 1 / (n * (n - 1))]], (m, n), axis=1)


def _variance_weights(m: int, n: int) -> Floats:
    return np.repeat(8 / (m + n) * np.array([n / m, m / n]), (m, n))


def _centred_witness(sums: Floats, m: int) -> Floats:
    """Less its mean over each sample, which also removes a constant diagonal."""
    witness: Floats = sums[..., 0, :] / m - sums[..., 1, :] / (sums.shape[-1] - m)
    for part in (witness[..., :m], witness[..., m:]):
        part -= part.mean(axis=-1, keepdims=True)
    return witness


def mmd2_and_variance(sums: Floats, m: int) -> tuple[Floats, Floats]:
    """The unbiased MMD², and its first-order variance times the harmonic mean of m and n.

    For m = n, that is the estimate of Liu et al. averaged over all ways to pair the rows.
    """
    n = sums.shape[-1] - m
    variance = (_centred_witness(sums, m) ** 2 * _variance_weights(m, n)).sum(axis=-1)
    return (sums * _mmd2_weights(m, n)).sum(axis=(-2, -1)), variance


def power_criterion(sums: Floats, m: int) -> Floats:
    mmd2, variance = mmd2_and_variance(sums, m)
    return np.asarray(mmd2 / np.sqrt(variance + _LEAST_VARIANCE))


def criterion_and_gradient(sums: Floats, m: int) -> tuple[float, Floats]:
    """For one kernel. The gradient is with respect to `sums`."""
    n = sums.shape[-1] - m
    mmd2, variance = mmd2_and_variance(sums, m)
    deviation = np.sqrt(variance + _LEAST_VARIANCE)
    of_deviation = np.outer([1 / m, -1 / n], _centred_witness(sums, m) * _variance_weights(m, n)) / deviation
    return float(mmd2 / deviation), (_mmd2_weights(m, n) - mmd2 / deviation * of_deviation) / deviation


class GaussianCriterion:
    """The criterion of Gaussian kernels on flat pooled rows, in memory that is linear in their number."""

    def __init__(self, rows: Array, m: int, runtime: Runtime) -> None:
        self._m, self._runtime, self._order = m, runtime, fixed_order(len(rows))
        extent = Extent.of(rows, self._order[:SAMPLE_ROWS])
        self._points = Points.of(rows, distance_frame(extent, rows.dtype == np.float32, np.inf))

    @property
    def rows(self) -> int:
        return self._points.rows

    def distances(self) -> PooledDistances:
        """Among all the rows or, if they are many, a random subset."""
        some = self._points.subset(self._order[:MOST_ROWS_FOR_EXACT_QUANTILES])
        return CpuBackend(self._runtime).exact_distances(some, Measure.L2)

    def seconds(self, bandwidths: int) -> float:
        """The work of one pass, for the progress bar."""
        return 2 * costs.gram_seconds(self.rows, self._points.columns, bandwidths, 2)

    def sums(self, bandwidths: Sequence[float]) -> Floats:
        require_memory(48 * len(bandwidths) * self.rows, "Use a smaller train_size.")
        panels, rows = self._points.panels, self.rows
        specs = self._points.specs([Gaussian(bandwidth) for bandwidth in bandwidths])
        return self._runtime.runner.kernel_sums(
            panels, rows, panels, rows, specs, membership(self._m, rows - self._m), True, False
        )[0]

    def __call__(self, bandwidths: Floats) -> Floats:
        return power_criterion(self.sums(bandwidths.tolist()), self._m)
