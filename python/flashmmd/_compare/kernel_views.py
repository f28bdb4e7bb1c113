"""The views that are banks of kernels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._bank import Bank, Grid, make_bank
from .._distances import wide_grid
from .._engine.runtime import Runtime
from .._engine.statistics import Estimates
from .._input import Samples
from .._kernels import Gaussian, Kernel, Laplace
from .._methods.calibration import Standardised
from .._methods.permutation import Origin, Permutations
from .._types import Array, Floats
from .views import Statistic, View

_BANDWIDTHS = 11
# The narrowest kernels see little but a row's nearest neighbour, and their differences only noise.
_TOO_NARROW_FOR_DETAIL = 2
_ROUNDING_MARGIN = 1e3  # a kernel must vary by this many times its rounding


def bank_of(families: Sequence[str], size: int = _BANDWIDTHS) -> Bank:
    return replace(make_bank(families, Grid(wide_grid, {Laplace: 0.8}), n_bandwidths=size), is_loose=True)


@dataclass(frozen=True)
class KernelView:
    name: str
    kernels: tuple[Kernel, ...]
    standardised: Standardised
    rounding: Floats  # by kernel, in standard deviations
    device: str
    engine: str
    is_nearby: bool  # only the pairs within blocks of nearby rows count

    @classmethod
    def of(cls, name: str, shuffled: Array, bank: Bank, plan: Permutations, runtime: Runtime) -> "KernelView":
        in_place = replace(plan, order=np.arange(len(shuffled)))
        statistics, estimates = in_place.estimates(Samples.of_pooled(shuffled), bank, runtime)
        return cls.of_estimates(name, statistics.kernels, estimates, statistics)

    @classmethod
    def of_estimates(
        cls,
        name: str,
        kernels: tuple[Kernel, ...],
        estimates: Estimates,
        origin: Origin,
        is_nearby: bool = False,
    ) -> "KernelView":
        found = Standardised.of(estimates.values, _ROUNDING_MARGIN * estimates.tolerance)
        spread = np.ptp(estimates.values, axis=1)
        rounding = estimates.tolerance * np.ptp(found.z, axis=1) / np.where(spread > 0, spread, 1)
        return cls(name, kernels, found, rounding, origin.device, origin.engine, is_nearby)

    @property
    def _pattern(self) -> str:
        return "nearby {}" if self.is_nearby else "{}"

    def view(self) -> View:
        return View(self.name, _statistics(self.kernels, self.standardised, self._pattern))

    def detail(self) -> View:
        """A kernel less its regression on the next wider one passes a single band of frequencies."""
        gaussians = [k for k, kernel in enumerate(self.kernels) if isinstance(kernel, Gaussian)]
        narrow, wide = gaussians[_TOO_NARROW_FOR_DETAIL:-1], gaussians[_TOO_NARROW_FOR_DETAIL + 1 :]
        a, b = self.standardised.z[narrow], self.standardised.z[wide]
        # Clipping keeps one far labelling, as the observed one may be, from setting the slope.
        tame_a, tame_b = (np.clip(z, -4, 4) - np.clip(z, -4, 4).mean(axis=1, keepdims=True) for z in (a, b))
        slope = np.sum(tame_a * tame_b, axis=1) / np.maximum(np.sum(tame_b * tame_b, axis=1), 1e-9)
        rounding = self.rounding[narrow] + np.abs(slope) * self.rounding[wide]
        bands = Standardised.of(a - slope[:, None] * b, _ROUNDING_MARGIN * rounding)
        return View("detail", _statistics([self.kernels[k] for k in narrow], bands, f"{self._pattern} band"))


def _statistics(kernels: Sequence[Kernel], found: Standardised, pattern: str) -> list[Statistic]:
    return [
        Statistic(pattern.format(type(kernel).__name__), scores, getattr(kernel, "bandwidth", None))
        for kernel, scores, is_live in zip(kernels, found.scores(), found.varies, strict=True)
        if is_live
    ]
