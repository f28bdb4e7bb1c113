"""Principal axes of a sample of rows."""

import numpy as np

from .._base.machine import require_room_to_import
from .._base.types import Array, Floats
from .._kernels.built_in import Measure
from .frame import Frame
from .points import Points
from .runtime import Runtime

_SPARE, _ITERATIONS = 8, 2
_LEAST_VARIANCE = 1e-9  # of the largest


def as_points(rows: Array, *, is_float32: bool = True) -> Points:
    return Points.of(rows, Frame(np.zeros(rows.shape[1], rows.dtype), 1.0, is_float32, 1.0))


def products(a: Points, b: Points, runtime: Runtime) -> Floats:
    """a b'. Unlike BLAS, this obeys n_threads and rounds alike for every row and any thread count."""
    return runtime.runner.cross_measures(a.panels, a.rows, b.panels, b.rows, Measure.DOT)


def whitener(centred: Floats, most: int) -> Floats:
    """(components, columns), the largest first."""
    require_room_to_import("scipy.linalg")
    from scipy.linalg import eigh

    # At these sizes this driver wakes no BLAS threads, which would then spin against ours.
    variances, axes = eigh(np.einsum("ni,nj->ij", centred, centred) / len(centred), driver="ev")
    kept = np.flatnonzero(variances > _LEAST_VARIANCE * variances[-1])[::-1][:most]
    return np.asarray((axes[:, kept] / np.sqrt(variances[kept])).T)


def leading_whitener(centred: Floats, components: int, runtime: Runtime) -> Floats:
    """By subspace iteration from the first rows, which are in random order."""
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
