"""Error control over several tests. All of it holds under any dependence between them."""

import math
from dataclasses import dataclass

import numpy as np

from .._compare.columns import holm
from .._result import TestResult
from .._types import Bools, Floats


def _benjamini_yekutieli(pvalues: Floats) -> Floats:
    order, adjusted = np.argsort(pvalues), np.empty(len(pvalues))
    ranks = np.arange(1, len(pvalues) + 1)
    scaled = pvalues[order] * (len(pvalues) * (1 / ranks).sum() / ranks)
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return np.minimum(adjusted, 1)


CORRECTIONS = {"holm": holm, "by": _benjamini_yekutieli}


def strictest_level(correction: str, alpha: float, tests: int) -> float:
    """What a p-value must reach when it is the only small one."""
    return alpha / tests / (sum(1 / rank for rank in range(1, tests + 1)) if correction == "by" else 1)


def share_of_alpha(position: int) -> float:
    """For a stream's tests, from 1. The shares add up to 1, yet fall barely faster than 1 / position."""
    return 1 / math.log2(position + 1) - 1 / math.log2(position + 2)


@dataclass(frozen=True, eq=False, repr=False)
class BatchResults:
    """The outcome of testing several batches. Every sequence has one entry per batch.

    Attributes
    ----------
    reject : ndarray of bool
        Whether ``adjusted_pvalues <= alpha``.
    pvalues, adjusted_pvalues : ndarray
    results : tuple of TestResult
        Each batch's own test, whose verdict is not adjusted.
    alpha : float
    correction : str
    """

    results: tuple[TestResult, ...]
    alpha: float
    correction: str

    @property
    def pvalues(self) -> Floats:
        return np.array([result.pvalue for result in self.results])

    @property
    def adjusted_pvalues(self) -> Floats:
        return CORRECTIONS[self.correction](self.pvalues)

    @property
    def reject(self) -> Bools:
        return self.adjusted_pvalues <= self.alpha

    def __repr__(self) -> str:
        return (
            f"BatchResults(batches={len(self.results)}, drifted={np.flatnonzero(self.reject).tolist()}, "
            f"alpha={self.alpha:g}, correction={self.correction!r})"
        )
