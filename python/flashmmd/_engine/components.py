"""Finds the principal axes of a sample of rows."""

import numpy as np

from .._base.machine import require_room_to_import
from .._base.types import Array, Floats
from .._kernels.built_in import Measure
from .frame import Frame
from .points import Points
from .runtime import Runtime

_SPARE = 8  # Carrying this many more axes makes the leading ones converge sooner.
_ITERATIONS = 2  # Rough axes will do.
_LEAST_VARIANCE = 1e-9  # An axis with a smaller share of the largest variance is only rounding.


def as_points(rows: Array, *, is_float32: bool = True) -> Points:
    return Points.of(rows, Frame(np.zeros(rows.shape[1], rows.dtype), 1.0, is_float32, 1.0))


def products(a: Points, b: Points, runtime: Runtime) -> Floats:
    """Return a b'. Unlike BLAS, this obeys n_threads and rounds alike for every row and thread count."""
    return runtime.runner.cross_measures(*a.native, *b.native, Measure.DOT)


def whitener(centred: Floats, most: int) -> Floats:
    """Return the whitening map as (components, columns), with the largest component first."""
    require_room_to_import("scipy.linalg")
    from scipy.linalg import eigh

    # At these sizes this driver wakes no BLAS threads, which would then spin against ours.
    variances, axes = eigh(np.einsum("ni,nj->ij", centred, centred) / len(centred), driver="ev")
    kept = np.flatnonzero(variances > _LEAST_VARIANCE * variances[-1])[::-1][:most]
    return np.asarray((axes[:, kept] / np.sqrt(variances[kept])).T)


def leading_whitener(centred: Floats, components: int, runtime: Runtime) -> Floats:
    """Return the same by subspace iteration, which starts from the first rows. Their order must be random."""
    rows, columns = as_points(centred), as_points(centred.T)

    def orthonormal(axes: Floats) -> Floats:
        return np.asarray(np.einsum("ki,ij->kj", whitener(axes.T, len(axes)), axes))

    axes = centred[: components + _SPARE]
    for _ in range(_ITERATIONS):
        projected = products(as_points(orthonormal(axes)), rows, runtime)
        axes = products(as_points(orthonormal(projected)), columns, runtime)
    axes = orthonormal(axes)
    rotation = whitener(products(rows, as_points(axes), runtime), components)
    return np.asarray(np.einsum("ki,ij->kj", rotation, axes))
