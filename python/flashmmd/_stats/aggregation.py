"""Makes one exact p-value from a test for each kernel, by their smallest weighted p-value."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import one_of
from .._base.types import Floats
from .._engine.estimates import Estimates
from .._kernels.bandwidths import agg_grid
from .._kernels.bank import Grid
from .._kernels.built_in import Gaussian, Kernel
from .pvalues import PROMISING, Scores
from .weights import WEIGHTINGS, given_weights, named_weights

AGG_GRID = Grid(agg_grid, {Gaussian: math.sqrt(0.5)})
_DECIMALS = 10  # Weighted p-values are rounded to this many decimals, and the tie-break fits in between.
_NO_EVIDENCE = -1e300  # A kernel without weight gets this score.


def _rank_pvalues(values: Floats, tolerance: float) -> Floats:
    """Return the p-value that each labelling would have if it were the observed one."""
    order = np.argsort(values)
    ascending, pvalues = values[order], np.empty(len(values))
    pvalues[order] = len(values) - np.searchsorted(ascending, ascending - tolerance)
    return pvalues / len(values)


def _scores(values: Floats, tolerance: float, pvalues: Floats, weight: float) -> tuple[Floats, float]:
    """Return minus the weighted p-values, and the least that the observed one could be without rounding.

    The standardised statistic breaks ties.
    """
    scores = -np.round(pvalues / weight, _DECIMALS)
    deviations = values - values.mean()
    if (largest := np.abs(deviations).max()) <= tolerance:
        return scores, scores[0]
    # No deviation exceeds their root sum of squares, so this keeps within half a step of the rounding.
    scale = 0.4 * 10.0**-_DECIMALS / np.sqrt(np.sum((deviations / largest) ** 2))
    least = scores[0] + scale * ((deviations[0] - tolerance) / largest)
    return scores + scale * (deviations / largest), least


def read_weights(weights: str | ArrayLike, size: int) -> str | Floats:
    """Return `weights=` checked, before any work is done."""
    if isinstance(weights, str):
        return one_of(weights, "weights", WEIGHTINGS)
    return given_weights(weights, "weights", size)


def kernel_weights(weights: str | Floats, kernels: tuple[Kernel, ...]) -> Floats:
    return named_weights(weights, kernels) if isinstance(weights, str) else weights


def aggregated_scores(estimates: Estimates, kernels: tuple[Kernel, ...], weights: str | Floats) -> Scores:
    """Return minus the smallest of the kernels' weighted p-values, under each labelling."""
    weights, values, tolerance = kernel_weights(weights, kernels), estimates.values, estimates.tolerance
    aggregated = np.full(values.shape[1], -np.inf)
    kernel_pvalues, least = np.empty(len(kernels)), np.full(len(kernels), _NO_EVIDENCE)
    for k, weight in enumerate(weights):
        pvalues = _rank_pvalues(values[k], tolerance[k])
        kernel_pvalues[k] = pvalues[0]
        if weight > 1e-100:
            scores, least[k] = _scores(values[k], tolerance[k], pvalues, weight)
            np.maximum(aggregated, scores, out=aggregated)
    # A kernel's adjusted p-value stops near that of its rank, over its weight.
    floor = 1 / (len(aggregated) * weights[weights > 0].min())
    attributes = {"kernel_weights": weights, "kernel_pvalues": kernel_pvalues}
    return Scores(aggregated, least, attributes, promising=min(max(PROMISING, 2 * floor), 0.5))
