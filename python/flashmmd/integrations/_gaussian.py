"""The Gaussian MMD test as alibi-detect and Evidently define it, with a label-blind bandwidth."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.types import Floats
from .._engine.devices import open_runtime
from .._kernels.bandwidths import median_grid
from .._kernels.bank import Bank, Grid, make_bank
from .._kernels.built_in import Gaussian
from .._methods.driver import Options
from .._methods.guarding import arranged_runs, least_significant
from .._methods.resampling import resample
from .._rows.samples import Samples
from .._stats.pvalues import permutation_pvalue
from .._units.arrangements import Arrangement

_GRID = Grid(median_grid, {Gaussian: math.sqrt(0.5)})  # Both hosts write exp(-distance² / median²).


def gaussian_bank(bandwidths: Any) -> Bank:
    """Return a kernel for each bandwidth or, for None, one from the pooled median."""
    return make_bank("gaussian", _GRID, bandwidths, 1 if bandwidths is None else None)


@dataclass(frozen=True)
class MeanMMD:
    """Holds the unbiased MMD² for the mean of several Gaussian kernels, and its p-value."""

    values: Floats  # There is one for each labelling, and the first is the observed one.
    tolerance: float
    pvalue: float

    @classmethod
    def of(cls, x: Any, y: Any, bandwidths: Any, options: Options) -> "MeanMMD":
        """Return the statistic of the rows as they are given, with the p-value of `permute="auto"`."""
        given, bank, plain = Samples.of_two(x, y), gaussian_bank(bandwidths), list[MeanMMD]()

        def test(samples: Samples, units: Arrangement) -> MeanMMD:
            run = resample(samples, options.permutations(samples, units), bank, runtime)
            run.estimates.warn_if_blind(run.statistics.extent)
            values, tolerance = run.estimates.values.mean(axis=0), float(run.estimates.tolerance.mean())
            outcome = cls(values, tolerance, permutation_pvalue(values, values[0] - tolerance))
            if samples is given:
                plain.append(outcome)
            return outcome

        with open_runtime("MMD drift", options.device, options.engine, options.n_threads, None) as runtime:
            pvalue = least_significant(arranged_runs(test, given, Arrangement(options.permute))[0]).pvalue
            return replace(plain[0] if plain else test(given, Arrangement("rows")), pvalue=float(pvalue))

    @property
    def statistic(self) -> float:
        return float(self.values[0])

    def critical_value(self, alpha: float) -> float:
        """Return a value that the statistic exceeds exactly when the p-value is below `alpha`."""
        count = len(self.values)
        rank = np.count_nonzero(np.arange(1, count + 1) / count < alpha)
        plain = float(np.sort(self.values[1:])[-rank] + self.tolerance) if rank else math.inf
        if self.pvalue < alpha:
            return min(plain, math.nextafter(self.statistic, -math.inf))
        return max(plain, self.statistic)
