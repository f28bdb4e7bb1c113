"""The Gaussian MMD test as alibi-detect and Evidently define it, with a label-blind bandwidth."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._bank import Bank, Grid, make_bank
from .._distances import median_grid
from .._engine.runtime import Runtime
from .._input import Samples
from .._kernels import Gaussian
from .._methods.permutation import permutation_pvalue, resample, warn_if_blind, warn_if_dependent
from .._types import Floats
from .._units.permutations import Permutations

# Both hosts write the kernel as exp(-distance² / median²).
_GRID = Grid(median_grid, {Gaussian: math.sqrt(0.5)})


def gaussian_bank(bandwidths: Any) -> Bank:
    """One kernel for each bandwidth, or for None one from the pooled median."""
    return make_bank("gaussian", _GRID, bandwidths, 1 if bandwidths is None else None)


@dataclass(frozen=True)
class MeanMMD:
    """The unbiased MMD² of the mean of a bank's kernels."""

    values: Floats  # by labelling; 0 is the observed one
    tolerance: float

    @classmethod
    def of(cls, samples: Samples, permutations: Permutations, bank: Bank, runtime: Runtime) -> "MeanMMD":
        run = resample(samples, permutations, bank, runtime)
        warn_if_blind(run.is_blind)
        warn_if_dependent(samples, permutations)
        estimates = run.estimates
        return cls(estimates.values.mean(axis=0), float(estimates.tolerance.mean()))

    @property
    def statistic(self) -> float:
        return float(self.values[0])

    @property
    def pvalue(self) -> float:
        return float(permutation_pvalue(self.values, self.statistic - self.tolerance))

    def critical_value(self, alpha: float) -> float:
        """The statistic exceeds it exactly when the p-value is below `alpha`."""
        count = len(self.values)
        rank = np.count_nonzero(np.arange(1, count + 1) / count < alpha)
        return float(np.sort(self.values[1:])[-rank] + self.tolerance) if rank else math.inf
