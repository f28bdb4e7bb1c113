"""Kernels that are the caller's own Python functions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import as_numbers, has_huge_integers
from .._base.checks import positive_number
from .._base.types import Array, Floats, KernelSpec
from .built_in import Kernel, Measure, require_kernel_metric


@dataclass(frozen=True)
class FunctionKernel(Kernel):
    function: Callable[..., ArrayLike]

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"{type(self).__name__} takes a function, not {self.function!r}.")

    def _spec(self, unit: float, columns: int) -> KernelSpec:
        raise TypeError(
            f"This test evaluates its kernels in native code, so it cannot use {self}. Pass a built-in "
            "kernel, or use mmd_test, mmd_fuse or mmd_agg on all pairs."
        )

    def _describe(self) -> dict[str, Any]:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return {"name": type(self).__name__, **vars(self), "function": str(name)}

    def _checked(self, returned: ArrayLike, shape: tuple[int, ...], expected: str) -> Floats:
        values = as_numbers(returned, f"The result of {self}")
        if values.shape != shape:
            raise ValueError(f"{self} returned shape {values.shape}, not {shape}. It must return {expected}.")
        return np.asarray(values, np.float64)


@dataclass(frozen=True)
class DistanceKernel(FunctionKernel):
    """Your own function of t = distance / `bandwidth`. The count engine runs it as fast as any other kernel.

    Parameters
    ----------
    function : callable
        From a one-dimensional float64 array of t to the kernel's values, element by element. It is also
        asked about distances beyond those in the data, and need be finite only on those in it.
    bandwidth : float or None
        With None, a test chooses bandwidths from the pooled distances, as for a family name.
    metric : {"l2", "l1"}

    Examples
    --------
    >>> import numpy as np, flashmmd as fm
    >>> round(fm.mmd2([0, 1, 2], [1, 3, 4, 6, 7], fm.DistanceKernel(lambda t: np.exp(-t * t / 2))), 6)
    0.186117
    """

    bandwidth: float | None = 1.0
    metric: str = "l2"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bandwidth is not None:
            self._set("bandwidth", positive_number(self.bandwidth, "bandwidth"))
        require_kernel_metric(self.metric)

    @property
    def _measure(self) -> Measure:
        return Measure[self.metric.upper()]

    def _at(self, distances: Floats, unit: float) -> Floats:
        """Return the kernel's values at these distances, which are in multiples of `unit`."""
        assert self.bandwidth is not None
        with np.errstate(all="ignore"):
            t = distances.ravel() * unit / self.bandwidth  # This order gives exactly 1 at the bandwidth.
            return self._checked(self.function(t), t.shape, "a value for each t").reshape(distances.shape)


@dataclass(frozen=True)
class BlockKernel(FunctionKernel):
    """Your own symmetric function of two arrays of rows. The gram engine runs it tile by tile.

    Parameters
    ----------
    function : callable
        From arrays `a` and `b` of shapes (p, columns) and (q, columns) to the (p, q) kernel values. They are
        float64 copies, unless they hold integers too large for that.

    Examples
    --------
    >>> import flashmmd as fm
    >>> round(fm.mmd2([0, 1, 2], [1, 3, 4, 6, 7], fm.BlockKernel(lambda a, b: a @ b.T)), 6)
    8.766667
    """

    @property
    def bandwidth(self) -> None:
        return None

    @property
    def _measure(self) -> Measure:
        return Measure.BLOCK

    def _between(self, a: Array, b: Array, dtype: np.dtype[Any]) -> Floats:
        values = self.function(a.astype(dtype), b.astype(dtype))
        return self._checked(values, (len(a), len(b)), "a value for each row of a and each row of b")


def block_type(rows: Array) -> np.dtype[Any]:
    """Return a dtype in which subtracting rows cannot overflow or lose digits."""
    return rows.dtype if has_huge_integers(rows) else np.promote_types(rows.dtype, np.float64)
