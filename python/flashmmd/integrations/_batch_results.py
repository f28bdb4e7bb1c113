"""What `DriftDetector.test_many` returns."""

from dataclasses import dataclass

import numpy as np

from .._base.types import Bools, Floats
from .._stats.multiplicity import CORRECTIONS
from .._stats.result import TestResult


@dataclass(frozen=True, eq=False, repr=False)
class BatchResults:
    """Holds each batch's own test in `results`, with verdicts that are not adjusted, and adjusts them."""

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
