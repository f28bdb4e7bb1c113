"""The views that are banks of kernels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._base.types import Floats
from .._engine.estimates import Estimates
from .._kernels.bandwidths import wide_grid
from .._kernels.bank import Bank, Grid, make_bank
from .._kernels.built_in import Gaussian, Kernel, Laplace
from .._methods.resampling import Origin
from .views import Gauge, Scored, Statistic, View

_BANDWIDTHS = 11
# The narrowest kernels see little but a row's nearest neighbour, and their differences only noise.
_TOO_NARROW_FOR_DETAIL = 2
_ROUNDING_MARGIN = 1e3  # a kernel must vary by this many times its rounding


def bank_of(families: Sequence[str], size: int = _BANDWIDTHS) -> Bank:
    return replace(
        make_bank(families, Grid(wide_grid, {Laplace: 0.8}), n_bandwidths=size), skips_error_bound=True
    )


@dataclass(frozen=True)
class KernelView:
    name: str
    kernels: tuple[Kernel, ...]
    scored: Scored
    rounding: Floats  # by kernel, in standard deviations
    gauge: Gauge
    device: str
    engine: str
    is_nearby: bool  # only the pairs within blocks of nearby rows count

    @classmethod
    def of(
        cls,
        name: str,
        kernels: tuple[Kernel, ...],
        estimates: Estimates,
        origin: Origin,
        gauge: Gauge,
        is_nearby: bool = False,
    ) -> "KernelView":
        found = gauge.score(estimates.values, _ROUNDING_MARGIN * estimates.tolerance)
        spread, z_spread = (
            np.ptp(own[:, gauge.yardsticks], axis=1) for own in (estimates.values, found.standardised.z)
        )
        rounding = estimates.tolerance * z_spread / np.where(spread > 0, spread, 1)
        return cls(name, kernels, found, rounding, gauge, origin.device, origin.engine, is_nearby)

    @property
    def _pattern(self) -> str:
        return "nearby {}" if self.is_nearby else "{}"

    def view(self) -> View:
        return View(self.name, _statistics(self.kernels, self.scored, self._pattern))

    def detail(self) -> View:
        """A kernel less its regression on the next wider one passes a single band of frequencies."""
        gaussians = [k for k, kernel in enumerate(self.kernels) if isinstance(kernel, Gaussian)]
        narrow, wide = gaussians[_TOO_NARROW_FOR_DETAIL:-1], gaussians[_TOO_NARROW_FOR_DETAIL + 1 :]
        a, b = self.scored.standardised.z[narrow], self.scored.standardised.z[wide]
        # Clipping keeps one far labelling, as the observed one may be, from setting the slope.
        clipped = (np.clip(z[:, self.gauge.yardsticks], -4, 4) for z in (a, b))
        tame_a, tame_b = (z - z.mean(axis=1, keepdims=True) for z in clipped)
        slope = np.sum(tame_a * tame_b, axis=1) / np.maximum(np.sum(tame_b * tame_b, axis=1), 1e-9)
        rounding = self.rounding[narrow] + np.abs(slope) * self.rounding[wide]
        bands = self.gauge.score(a - slope[:, None] * b, _ROUNDING_MARGIN * rounding)
        return View("detail", _statistics([self.kernels[k] for k in narrow], bands, f"{self._pattern} band"))


def _statistics(kernels: Sequence[Kernel], found: Scored, pattern: str) -> list[Statistic]:
    return [
        Statistic(
            pattern.format(type(kernel).__name__), scores, float(evidence), getattr(kernel, "bandwidth", None)
        )
        for kernel, scores, evidence, is_live in zip(
            kernels, found.scores, found.evidence, found.varies, strict=True
        )
        if is_live
    ]
