"""The witness function shows where one sample has more mass than the other."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import LARGEST_VALUE
from .._base.extras import frame_columns
from .._base.types import Array, Floats, Ints
from .._engine.devices import open_runtime
from .._engine.row_sums import kernel_rows
from .._engine.runtime import Runtime
from .._kernels.built_in import Kernel, Precomputed, ScaledKernel
from .._rows.samples import Samples, as_host_rows, is_cosine
from .kernel_choice import choose_kernel

_FARTHEST_POINT = 1e100  # Beyond this many bandwidths, every bounded kernel has long been flat.


def witness(
    x: ArrayLike,
    y: ArrayLike,
    points: ArrayLike | None = None,
    kernel: Kernel | str | None = None,
    *,
    metric: str = "euclidean",
    progress: bool | None = None,
    n_threads: int | None = None,
) -> Floats:
    """Return the mean kernel value between each point and the rows of `x`, minus that for `y`.

    It is positive where `x` has more mass than `y`, and negative where it has less.

    Parameters
    ----------
    x, y : array_like
        The samples, one row per observation. Further axes are flattened.
    points : array_like, optional
        Where to evaluate it, one row per point. By default at the rows of `x` and then of `y`, with each
        row left out of its own sample's mean, as it would otherwise vote for its own side.
    kernel : kernel or str, optional
        A kernel, or a family name, whose bandwidth is then the median pooled distance. Default "gaussian".
    metric, progress, n_threads
        As for `mmd_fuse`.

    Returns
    -------
    ndarray of float64, with one value per point

    References
    ----------
    Gretton, Borgwardt, Rasch, Schölkopf and Smola, A Kernel Two-Sample Test, JMLR 2012.

    Examples
    --------
    >>> import flashmmd as fm
    >>> fm.witness([0, 1, 2], [2, 3, 4], [0, 4], fm.Gaussian(1.0)).round(2).tolist()
    [0.53, -0.53]
    """
    samples = Samples.of_two(x, y)
    queries = None if points is None else _as_points(points, x, samples)
    if is_cosine(metric) and queries is not None and len(queries):
        queries = Samples({"points": queries}).unit_length().pooled_as_stored()
    pooled = samples.under(metric).pooled_as_stored()
    with open_runtime("Witness", "cpu", "gram", n_threads, progress) as runtime:
        chosen = choose_kernel(kernel, pooled, runtime, samples.has_booleans)
        if queries is None:
            return row_witness(pooled, samples.sizes, chosen, runtime, may_narrow=False)
        return point_witness(pooled, samples.sizes, queries, chosen, runtime, may_narrow=False)


def _as_points(points: Any, x: Any, samples: Samples) -> Array:
    if isinstance(points, Kernel | str):
        raise TypeError(f"The third argument is points, not the kernel. Pass kernel={points!r}.")
    array = as_host_rows(points, "points")
    row_shape = samples.parts["x"].shape[1:]
    axes, row_axes = ([length for length in shape if length > 1] for shape in (array.shape[1:], row_shape))
    is_transposed = min(len(axes), len(row_axes)) > 1 and axes != row_axes
    if array.ndim == 0 or (len(array) and (math.prod(array.shape[1:]) != samples.columns or is_transposed)):
        raise ValueError(
            f"points has shape {array.shape}, but needs one row per point, each of shape {row_shape} as in "
            "x. For a single point, pass [point]."
        )
    names = frame_columns(x), frame_columns(points)
    if None not in names and names[0] != names[1]:
        raise ValueError(
            "points and x name their columns differently. Select the same columns in the same order, or "
            "pass an array to match them by position."
        )
    return array if array.ndim == 2 else array.reshape(len(array), samples.columns)


def row_witness(
    pooled: Array, sizes: tuple[int, ...], kernel: Kernel, runtime: Runtime, may_narrow: bool = True
) -> Floats:
    """Return the witness at the pooled rows, each left out of its own sample's mean."""
    return np.asarray(np.subtract(*row_means(pooled, sizes, kernel, runtime, may_narrow)))


def row_means(
    pooled: Array, sizes: tuple[int, ...], kernel: Kernel, runtime: Runtime, may_narrow: bool = True
) -> Floats:
    """Return the two means whose difference is `row_witness`, with shape (2, rows)."""
    rows = kernel_rows(pooled, kernel, runtime, may_narrow, data_rows=len(pooled))
    in_sample = np.repeat(np.eye(2), sizes, axis=1)
    sums, _ = rows.sums(rows, in_sample, leave_out_own=True)
    return np.asarray(sums / (np.array(sizes)[:, None] - in_sample))


def point_witness(
    pooled: Array,
    sizes: tuple[int, ...],
    points: Array,
    kernel: Kernel,
    runtime: Runtime,
    may_narrow: bool = True,
) -> Floats:
    """Return the witness at new points."""
    if not len(points):
        return np.empty(0)
    m, n = sizes
    if isinstance(kernel, Precomputed) and points.dtype.kind not in "iu":
        raise TypeError("With a Precomputed kernel, points must be integer row indices into its matrix.")
    stacked = Samples({"x and y": pooled, "points": points}).pooled_as_stored()
    is_wide = isinstance(stacked, np.ndarray) and stacked.dtype.kind == "f" and stacked.dtype.itemsize >= 8
    if isinstance(kernel, ScaledKernel) and is_wide:
        # An absurdly far point would otherwise force a unit in which the samples' distances underflow.
        margin = min(_FARTHEST_POINT * kernel.bandwidth, LARGEST_VALUE)
        data, queries = stacked[: m + n], stacked[m + n :]
        np.clip(queries, data.min(axis=0) - margin, data.max(axis=0) + margin, out=queries)
    rows = kernel_rows(stacked, kernel, runtime, may_narrow, data_rows=m + n)
    weights = np.repeat([[1 / m, -1 / n]], sizes, axis=1)
    sums, _ = rows.take(np.arange(m + n, len(rows))).sums(rows.take(np.arange(m + n)), weights)
    return np.array(sums[0])


def typical_rows(row_witness: Floats, sizes: tuple[int, ...], count: int) -> tuple[Ints, Ints]:
    """Return the positions within each sample of the rows most typical of it, the most typical first."""
    at_x, at_y = np.split(row_witness, [sizes[0]])
    return _lowest(-at_x, count), _lowest(at_y, count)


def _lowest(values: Floats, count: int) -> Ints:
    last = min(count, len(values)) - 1
    candidates = np.flatnonzero(~(values > np.partition(values, last)[last]))
    return np.asarray(candidates[np.argsort(values[candidates], kind="stable")[:count]])
