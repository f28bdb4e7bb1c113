"""The built-in kernels. Their formulas are evaluated in csrc/core/kernels.hpp."""

import dataclasses
import enum
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import as_numbers, require_finite, row_chunks
from .._base.checks import one_of, positive_number, real_number, whole_number
from .._base.limits import require_shape
from .._base.machine import require_copies
from .._base.types import Array, KernelSpec

MATERN_ORDERS = (0.5, 1.5, 2.5, 3.5, 4.5)


class Measure(enum.IntEnum):
    """What a kernel reads from a pair of rows."""

    L1 = 0
    L2 = 1
    DOT = 2
    MATRIX = 3
    BLOCK = 4


DISTANCES = (Measure.L1, Measure.L2)


class _Formula(enum.IntEnum):
    GAUSSIAN = 0
    MATERN = 1
    RATIONAL_QUADRATIC = 2
    ENERGY = 3
    POLYNOMIAL = 4


# This passes on values that are already a kernel's.
IDENTITY_SPEC: KernelSpec = (_Formula.POLYNOMIAL, Measure.DOT, 1.0, 1.0, 0.0)


def require_kernel_metric(metric: object) -> None:
    if isinstance(metric, str) and metric == "cosine":
        raise ValueError(
            "A kernel's metric must be one of 'l2', 'l1'. The cosine metric scales the rows for all kernels "
            "at once, so leave it out here, and pass metric='cosine' to the function that takes the kernel."
        )
    one_of(metric, "metric", ("l2", "l1"))


@dataclass(frozen=True)
class Kernel:
    @property
    def _measure(self) -> Measure:
        return Measure.L2

    def _spec(self, unit: float, columns: int) -> KernelSpec:
        """Return the native description, for rows that have been divided by `unit`."""
        raise NotImplementedError

    def _describe(self) -> dict[str, Any]:
        return {"name": type(self).__name__, **dataclasses.asdict(self)}

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def __str__(self) -> str:
        (_, name), *options = self._describe().items()
        listed = (f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={v!r}" for k, v in options)
        return f"{name}({', '.join(listed)})"


@dataclass(frozen=True)
class ScaledKernel(Kernel):
    """A kernel that is a function of the distance over `bandwidth`."""

    bandwidth: float

    def __post_init__(self) -> None:
        self._set("bandwidth", positive_number(self.bandwidth, "bandwidth"))

    def _shape(self) -> tuple[_Formula, float]:
        raise NotImplementedError

    def _spec(self, unit: float, columns: int) -> KernelSpec:
        formula, shape = self._shape()
        return formula, self._measure, min(unit / self.bandwidth, sys.float_info.max), shape, 0.0


@dataclass(frozen=True)
class UnscaledKernel(Kernel):
    bandwidth: ClassVar[None] = None


@dataclass(frozen=True)
class Gaussian(ScaledKernel):
    """The Gaussian kernel exp(-t² / 2), where t is the Euclidean distance over `bandwidth`."""

    def _shape(self) -> tuple[_Formula, float]:
        return _Formula.GAUSSIAN, 0.0


@dataclass(frozen=True)
class Laplace(ScaledKernel):
    """The Laplace kernel exp(-t), where t is the L1 (city-block) distance over `bandwidth`."""

    @property
    def _measure(self) -> Measure:
        return Measure.L1

    def _shape(self) -> tuple[_Formula, float]:
        return _Formula.MATERN, 0.5


@dataclass(frozen=True)
class IMQ(ScaledKernel):
    """The inverse multiquadric (1 + t²)^(-1/2), where t is the Euclidean distance over `bandwidth`."""

    def _shape(self) -> tuple[_Formula, float]:
        return _Formula.RATIONAL_QUADRATIC, 0.5


@dataclass(frozen=True)
class RationalQuadratic(ScaledKernel):
    """The kernel (1 + t² / (2 alpha))^(-alpha), where t is the Euclidean distance over `bandwidth`."""

    alpha: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("alpha", positive_number(self.alpha, "alpha"))

    def _shape(self) -> tuple[_Formula, float]:
        return _Formula.RATIONAL_QUADRATIC, self.alpha


@dataclass(frozen=True)
class Matern(ScaledKernel):
    """The Matérn kernel of order `nu` (0.5, 1.5, 2.5, 3.5 or 4.5) on the "l2" or "l1" distance."""

    nu: float = 1.5
    metric: str = "l2"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("nu", real_number(self.nu, "nu"))
        if self.nu not in MATERN_ORDERS:
            raise ValueError(f"nu must be one of {MATERN_ORDERS}, not {self.nu}.")
        require_kernel_metric(self.metric)

    @property
    def _measure(self) -> Measure:
        return Measure[self.metric.upper()]

    def _shape(self) -> tuple[_Formula, float]:
        return _Formula.MATERN, self.nu


@dataclass(frozen=True)
class Energy(UnscaledKernel):
    """Minus the Euclidean distance to a `power` in (0, 2]. Its MMD² is the energy distance."""

    power: float = 1.0

    def __post_init__(self) -> None:
        self._set("power", positive_number(self.power, "power"))
        if self.power > 2:
            raise ValueError(f"power must be at most 2, not {self.power}: above that, MMD² is no distance.")

    def _spec(self, unit: float, columns: int) -> KernelSpec:
        return _Formula.ENERGY, self._measure, unit, self.power, 0.0


@dataclass(frozen=True)
class _ProductKernel(UnscaledKernel):
    @property
    def _measure(self) -> Measure:
        return Measure.DOT


@dataclass(frozen=True)
class Linear(_ProductKernel):
    """The inner product x·y. It sees only a difference in means."""

    def _spec(self, unit: float, columns: int) -> KernelSpec:
        return _Formula.POLYNOMIAL, self._measure, unit * unit, 1.0, 0.0


@dataclass(frozen=True)
class Polynomial(_ProductKernel):
    """The kernel (gamma x·y + coef0)^degree. By default `gamma` is 1 over the number of columns."""

    degree: int = 3
    gamma: float | None = None
    coef0: float = 1.0

    def __post_init__(self) -> None:
        self._set("degree", whole_number(self.degree, "degree", 1, 100))
        self._set("gamma", None if self.gamma is None else positive_number(self.gamma, "gamma"))
        self._set("coef0", real_number(self.coef0, "coef0"))

    def _spec(self, unit: float, columns: int) -> KernelSpec:
        gamma = 1 / columns if self.gamma is None else self.gamma
        return _Formula.POLYNOMIAL, self._measure, gamma * unit * unit, self.degree, self.coef0


class Precomputed(UnscaledKernel):
    """A symmetric matrix of kernel values. The samples are then row indices into it.

    A float32 or float64 matrix is not copied.
    """

    gram: Array

    def __init__(self, gram: ArrayLike) -> None:
        matrix = as_numbers(gram, "gram")
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.size == 0:
            raise ValueError(
                f"gram must be a square matrix over the pooled rows, not of shape {matrix.shape}."
            )
        require_shape(matrix.shape, "gram has")
        if matrix.dtype not in (np.float32, np.float64):
            require_copies(matrix.size, "Pass gram as float32 or float64.")
            matrix = matrix.astype(np.float64)
        require_finite(matrix, "gram")
        _require_symmetric(matrix)
        self._set("gram", matrix)

    @property
    def _measure(self) -> Measure:
        return Measure.MATRIX

    def _describe(self) -> dict[str, Any]:
        return {"name": "Precomputed", "rows": len(self.gram)}

    __eq__ = object.__eq__
    __hash__ = object.__hash__
    __repr__ = Kernel.__str__


def _require_symmetric(matrix: Array) -> None:
    rounding = 1e-4 * max(matrix.max(), -matrix.min())  # It may have been computed in float32.
    for chunk in row_chunks(len(matrix), len(matrix), multiple=64):
        differs = np.abs(matrix[chunk, chunk.start :] - matrix[chunk.start :, chunk].T) > rounding
        if differs.any():
            i, j = np.argwhere(differs)[0] + chunk.start
            raise ValueError(
                f"gram is not symmetric: entry ({i}, {j}) is {matrix[i, j]} but ({j}, {i}) is "
                f"{matrix[j, i]}. It must hold the kernel between all pooled rows, not between x and y."
            )


def smallest_bandwidth(kernels: Sequence[Kernel]) -> float:
    return min((kernel.bandwidth for kernel in kernels if isinstance(kernel, ScaledKernel)), default=np.inf)
