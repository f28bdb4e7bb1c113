"""Weights over a bank's kernels."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import as_numbers
from .._base.types import Floats
from .._kernels.built_in import Kernel, ScaledKernel
from .._kernels.own import FunctionKernel

# Each takes the ranks 1 to L of a family's bandwidths, and L.
WEIGHTINGS: dict[str, Callable[[Floats, int], Floats]] = {
    "uniform": lambda rank, size: np.ones(size),
    "decreasing": lambda rank, size: 1 / rank,
    "increasing": lambda rank, size: 1 / (size + 1 - rank),
    "centred": lambda rank, size: 1 / (np.abs((size + 1) / 2 - rank) + (1 if size % 2 else 0.5)),
}


def given_weights(weights: ArrayLike, name: str, kernels: int) -> Floats:
    values = as_numbers(weights, name)
    if values.shape != (kernels,):
        raise ValueError(
            f"{name} needs one weight for each of the {kernels} kernels, but has shape {values.shape}."
        )
    values = values.astype(np.float64)
    if not (np.isfinite(values).all() and values.min() >= 0 and values.max() > 0):
        raise ValueError(f"{name} must be finite and non-negative, with at least one positive weight.")
    values /= values.max()
    return np.asarray(values / values.sum())


def named_weights(weighting: str, kernels: Sequence[Kernel]) -> Floats:
    """Return a weight for each kernel. Those that differ only in bandwidth share one family's equal part."""
    families: dict[object, list[tuple[float, int]]] = {}
    for position, kernel in enumerate(kernels):
        family: object = kernel
        if isinstance(kernel, FunctionKernel):  # Its function need not be hashable.
            family = id(kernel.function), kernel._measure
        elif isinstance(kernel, ScaledKernel):
            family = dataclasses.replace(kernel, bandwidth=1)
        families.setdefault(family, []).append((getattr(kernel, "bandwidth", None) or 0.0, position))
    weights = np.empty(len(kernels))
    for members in families.values():
        shares = WEIGHTINGS[weighting](np.arange(1.0, len(members) + 1), len(members))
        weights[[position for _, position in sorted(members)]] = shares / shares.sum() / len(families)
    return weights
