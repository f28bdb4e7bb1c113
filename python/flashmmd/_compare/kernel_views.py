"""The views that are banks of kernels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._engine.estimates import Estimates
from .._kernels.bandwidths import wide_grid
from .._kernels.bank import Bank, Grid, make_bank
from .._kernels.built_in import Gaussian, Kernel, Laplace
from .._methods.resampling import Origin
from .views import Scored, Scorer, View

_TOO_NARROW_FOR_DETAIL = 2  # The narrowest kernels see only nearest neighbours, and differ only by noise.
_ROUNDING_MARGIN = 1e3  # A kernel counts only if it varies by this many times its rounding error.


def bank_of(families: Sequence[str], size: int = 11) -> Bank:
    bank = make_bank(families, Grid(wide_grid, {Laplace: 0.8}), n_bandwidths=size)
    return replace(bank, skips_error_bound=True)


class KernelView:
    """A bank's scores in one space. If `is_nearby`, only the pairs of rows within a box counted."""

    def __init__(
        self,
        name: str,
        kernels: tuple[Kernel, ...],
        estimates: Estimates,
        origin: Origin,
        scorer: Scorer,
        is_nearby: bool = False,
    ) -> None:
        self.name, self.kernels, self.is_nearby, self._scorer = name, kernels, is_nearby, scorer
        self.device, self.engine = origin.device, origin.engine
        self.scored = scorer.score(estimates.values, _ROUNDING_MARGIN * estimates.tolerance)
        spread, z_spread = (np.ptp(v[:, scorer.reference], axis=1) for v in (estimates.values, self.scored.z))
        self._z_rounding = estimates.tolerance * z_spread / np.where(spread > 0, spread, 1)

    def view(self) -> View:
        return self._named(self.name, self.kernels, self.scored)

    def detail(self) -> View:
        """Return a view of what each Gaussian kernel sees that the next wider one does not."""
        gaussians = [k for k, kernel in enumerate(self.kernels) if isinstance(kernel, Gaussian)]
        narrow, wide = gaussians[_TOO_NARROW_FOR_DETAIL:-1], gaussians[_TOO_NARROW_FOR_DETAIL + 1 :]
        z = self.scored.z
        # Clipping keeps one far labelling, as the observed one may be, from setting the regression's slope.
        clipped = (np.clip(z[kernels][:, self._scorer.reference], -4, 4) for kernels in (narrow, wide))
        a, b = (values - values.mean(axis=1, keepdims=True) for values in clipped)
        slope = np.sum(a * b, axis=1) / np.maximum(np.sum(b * b, axis=1), 1e-9)
        rounding = self._z_rounding[narrow] + np.abs(slope) * self._z_rounding[wide]
        bands = self._scorer.score(z[narrow] - slope[:, None] * z[wide], _ROUNDING_MARGIN * rounding)
        return self._named("detail", [self.kernels[k] for k in narrow], bands, " band")

    def _named(self, name: str, kernels: Sequence[Kernel], scored: Scored, suffix: str = "") -> View:
        prefix = "nearby " * self.is_nearby
        labels = ((prefix + type(k).__name__ + suffix, getattr(k, "bandwidth", None)) for k in kernels)
        return View(name, scored.statistics(labels))
