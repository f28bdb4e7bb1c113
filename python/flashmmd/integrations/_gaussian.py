"""The Gaussian MMD test as alibi-detect and Evidently define it, with a label-blind bandwidth."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.seed import Seed
from .._base.types import Floats, Rng
from .._engine.runtime import Runtime
from .._kernels.bandwidths import median_grid
from .._kernels.bank import Bank, Grid, make_bank
from .._kernels.built_in import Gaussian
from .._methods.guarding import arranged_runs, least_significant
from .._methods.resampling import resample
from .._rows.samples import Samples
from .._stats.pvalues import permutation_pvalue
from .._units.arrangements import Arrangement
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
    pvalue: float

    @classmethod
    def of(
        cls, given: Samples, n_resamples: int, alpha: float, rng: Rng, bank: Bank, runtime: Runtime
    ) -> "MeanMMD":
        """The statistic is of the rows as they are given, and the p-value is that of `permute="auto"`."""
        seed, plain = Seed.from_rng(rng), []

        def test(samples: Samples, units: Arrangement) -> MeanMMD:
            permutations = Permutations.of(
                samples.sizes, n_resamples, alpha, seed.value, units.strata, units.groups
            )
            run = resample(samples, permutations, bank, runtime)
            run.estimates.warn_if_blind(run.statistics.extent)
            values, tolerance = run.estimates.values.mean(axis=0), float(run.estimates.tolerance.mean())
            found = cls(values, tolerance, permutation_pvalue(values, values[0] - tolerance))
            if samples is given:
                plain.append(found)
            return found

        pvalue = least_significant(arranged_runs(test, given, Arrangement("auto"))[0]).pvalue
        return replace(plain[0] if plain else test(given, Arrangement("rows")), pvalue=float(pvalue))

    @property
    def statistic(self) -> float:
        return float(self.values[0])

    def critical_value(self, alpha: float) -> float:
        """The statistic exceeds it exactly when the p-value is below `alpha`."""
        count = len(self.values)
        rank = np.count_nonzero(np.arange(1, count + 1) / count < alpha)
        plain = float(np.sort(self.values[1:])[-rank] + self.tolerance) if rank else math.inf
        if self.pvalue < alpha:
            return min(plain, math.nextafter(self.statistic, -math.inf))
        return max(plain, self.statistic)
