"""Controls the errors of several tests together. Holm's and BY hold under any dependence between them."""

import math

import numpy as np

from .._base.types import Floats


def holm(pvalues: Floats) -> Floats:
    """Return p-values adjusted to bound the chance of any false alarm."""
    order, adjusted = np.argsort(pvalues), np.empty(len(pvalues))
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(pvalues), 0, -1))
    return np.minimum(adjusted, 1)


def benjamini_hochberg(pvalues: Floats) -> Floats:
    """Return p-values adjusted to bound the expected share of false alarms, if no two tests oppose."""
    order, adjusted = np.argsort(pvalues), np.empty(len(pvalues))
    scaled = pvalues[order] * (len(pvalues) / np.arange(1, len(pvalues) + 1))
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return np.minimum(adjusted, 1)


def benjamini_yekutieli(pvalues: Floats) -> Floats:
    """Return p-values adjusted to bound the expected share of false alarms."""
    return benjamini_hochberg(pvalues * (1 / np.arange(1, len(pvalues) + 1)).sum())


CORRECTIONS = {"holm": holm, "by": benjamini_yekutieli}


def strictest_level(correction: str, alpha: float, tests: int) -> float:
    """Return the level that a p-value must reach when it is the only small one."""
    return alpha / tests / (sum(1 / rank for rank in range(1, tests + 1)) if correction == "by" else 1)


def share_of_alpha(position: int) -> float:
    """Return the share for a stream's test, from 1. Shares add up to 1, yet fall nearly as 1 / position."""
    return 1 / math.log2(position + 1) - 1 / math.log2(position + 2)
