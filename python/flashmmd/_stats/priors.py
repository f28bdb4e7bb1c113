"""MMD-FUSE's priors over kernels: on a given bank, continuous in the bandwidth, or Gamma."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import one_of, whole_number
from .._base.limits import MOST_KERNELS
from .._base.machine import require_room_to_import
from .._base.types import Floats
from .._kernels.bandwidths import PooledDistances, fuse_grid
from .._kernels.bank import Bank, Grid, KernelsLike, family_bank, listed_kernels, make_bank
from .._kernels.built_in import Kernel, Laplace, RationalQuadratic
from .scores import log_mean_exp
from .weights import given_weights

_CONVERSIONS: dict[type[Kernel], float] = {Laplace: math.sqrt(0.5)}
_NODES = 48  # A continuous prior is integrated over this many bandwidths.
_GAMMA_SHAPES = tuple(2.0**power for power in range(-2, 5))  # These run from heavy tails to nearly Gaussian.
_GAMMA_BANDWIDTHS = 24  # Each shape is tried at this many bandwidths.
_GAMMA_PRIOR_SHAPE = 0.5  # A small shape makes the prior itself broad.


@dataclass(frozen=True)
class Prior:
    bank: Bank
    # This weighs the bank's kernels once their bandwidths are known. It is label-blind, as they are.
    weigh: Callable[[Sequence[Kernel]], Floats]
    # If so, the kernels are posteriors' means, the best is taken, and `weigh` gives minus their divergence.
    is_maximised: bool = False
    is_fixed: bool = False  # This says that the weights do not depend on the bandwidths.

    def weights(self, kernels: Sequence[Kernel], is_doubled: bool) -> Floats:
        """Return a weight for each kernel. `is_doubled` says that a budget used the bank twice."""
        weights = self.weigh(kernels)
        return np.concatenate([weights, weights]) / 2 if is_doubled else weights

    def combine(self, exponents: Floats, weights: Floats) -> Floats:
        """Return the soft maximum over the kernels of exponents of shape (kernels, labellings)."""
        if self.is_maximised:
            return np.asarray((exponents + weights[:, None]).max(axis=0))
        return np.asarray(log_mean_exp(exponents[weights > 0], weights[weights > 0, None]))

    def posterior(self, exponents: Floats, weights: Floats) -> Floats:
        """Return each kernel's share of the soft maximum under one labelling."""
        if self.is_maximised:
            return np.asarray(np.arange(len(weights)) == np.argmax(exponents + weights), np.float64)
        shares = np.where(weights > 0, weights * np.exp(exponents - exponents[weights > 0].max()), 0)
        return np.asarray(shares / shares.sum())


def make_prior(
    prior: Any, kernels: KernelsLike, bandwidths: ArrayLike | None, n_bandwidths: int | None
) -> Prior:
    if not (isinstance(prior, str) or hasattr(prior, "ppf") or hasattr(prior, "icdf")):
        bank = make_bank(kernels, Grid(fuse_grid, _CONVERSIONS), bandwidths, n_bandwidths)
        size = len(bank.templates)
        weights = given_weights(np.ones(size) if prior is None else prior, "prior", size)
        return Prior(bank, lambda _: weights, is_fixed=True)
    if bandwidths is not None:
        raise ValueError("A continuous prior chooses the bandwidths. Leave out bandwidths, or prior.")
    nodes = None if n_bandwidths is None else whole_number(n_bandwidths, "n_bandwidths", 2, MOST_KERNELS)
    if isinstance(prior, str) and one_of(prior, "prior", ("continuous", "gamma")) == "gamma":
        if kernels is not None:
            raise ValueError("prior='gamma' mixes Gaussian kernels into its own bank. Leave out kernels.")
        return _gamma_prior(nodes or _GAMMA_BANDWIDTHS)
    families = _families(kernels)
    if isinstance(prior, str):
        return _uniform_prior(families, nodes or _NODES)
    return _given_prior(prior, families, nodes or _NODES)


def _families(kernels: KernelsLike) -> list[str] | None:
    if kernels is None:
        return None
    items = listed_kernels(kernels)
    names = [item for item in items if isinstance(item, str)]
    if len(names) < len(items):
        raise ValueError("A continuous prior needs family names, such as 'gaussian', and not fixed kernels.")
    return names


def _bandwidths(kernels: Sequence[Any]) -> Floats:
    return np.array([kernel.bandwidth for kernel in kernels])


def _uniform_prior(families: list[str] | None, nodes: int) -> Prior:
    """Return the uniform prior over the usual grid's range, by Gauss-Legendre quadrature in the log."""
    require_room_to_import("scipy.special")
    from scipy.special import roots_legendre

    def rule(distances: PooledDistances, size: int) -> Floats:
        low, high = np.log(fuse_grid(distances, 2))
        return np.asarray(np.exp(low + (high - low) * (points + 1) / 2))

    def weigh(kernels: Sequence[Kernel]) -> Floats:
        by_family = _bandwidths(kernels).reshape(-1, nodes)
        weights = point_weights * (by_family / by_family[:, -1:])
        return np.asarray((weights / weights.sum(axis=1, keepdims=True) / len(weights)).ravel())

    bank = make_bank(families, Grid(rule, _CONVERSIONS), None, nodes)  # This checks before the slow part.
    points, point_weights = roots_legendre(nodes)
    return Prior(bank, weigh)


def _given_prior(distribution: Any, families: list[str] | None, nodes: int) -> Prior:
    """Return the prior by the midpoint rule in its quantiles, which needs no density and no finite range."""
    quantile = distribution.ppf if hasattr(distribution, "ppf") else distribution.icdf
    bandwidths = np.asarray(quantile((np.arange(nodes) + 0.5) / nodes), np.float64)
    if bandwidths.shape != (nodes,) or not (np.isfinite(bandwidths).all() and bandwidths.min() > 0):
        raise ValueError(
            "prior must be a distribution on positive bandwidths, such as scipy.stats.loguniform(a, b)."
        )
    bank = make_bank(families, Grid(fuse_grid, {}), bandwidths)
    return Prior(bank, lambda kernels: np.full(len(kernels), 1 / len(kernels)))


def _gamma_prior(size: int) -> Prior:
    """Return the Gamma prior. Gamma(a, rate a h²) mixes exp(-g r² / 2) into RationalQuadratic(h, a)."""
    require_room_to_import("scipy.special")
    from scipy.special import digamma, gammaln

    def rule(distances: PooledDistances, size: int) -> Floats:
        low, high = fuse_grid(distances, 2)
        return np.geomspace(low / 2, high, size)

    def weigh(kernels: Sequence[Kernel]) -> Floats:
        a, a0, h = np.repeat(_GAMMA_SHAPES, size), _GAMMA_PRIOR_SHAPE, _bandwidths(kernels)
        # The prior's own mean kernel has the usual grid's smallest bandwidth.
        log_rates = np.log(a / a0) + 2 * (np.log(h) - np.log(2 * h[0]))  # These are over the prior's rate.
        by_shape = (a - a0) * digamma(a) - gammaln(a) + gammaln(a0)
        return np.asarray(-(by_shape + a0 * log_rates + a * np.expm1(-log_rates)))

    templates = [RationalQuadratic(1, shape) for shape in _GAMMA_SHAPES]
    return Prior(family_bank(templates, Grid(rule, {}), size), weigh, is_maximised=True)
