"""Turns a statistic under every labelling into its permutation p-value."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._base.types import Floats

PROMISING = 0.005  # A p-value this small is worth following into a far tail.


def permutation_pvalue(statistics: Floats, least_observed: float) -> float:
    """Return the share of labellings, the observed one among them, that reach the observed statistic.

    `least_observed` is that statistic less its rounding error, so that true ties count as ties.
    """
    if not (np.isfinite(statistics).all() and np.isfinite(least_observed)):
        raise ValueError("The statistic overflowed. Rescale the data, or use milder options.")
    return (1 + np.count_nonzero(statistics[1:] >= least_observed)) / len(statistics)


@dataclass(frozen=True)
class Scores:
    """A test's statistic under each labelling, the observed one first."""

    values: Floats
    # The observed statistic less its rounding error. An aggregated test has one of these for each kernel.
    least: Floats | float
    attributes: dict[str, Any] = field(default_factory=dict)  # These go into the result.
    promising: float = PROMISING  # This must not depend on the labels.

    def pvalues(self) -> Floats:
        """Return a p-value for each of `least`. The smallest is the test's."""
        return np.array([permutation_pvalue(self.values, least) for least in np.atleast_1d(self.least)])

    def attributes_given(self, pvalues: Floats) -> dict[str, Any]:
        """Return the attributes, with the final p-values of the kernels if each has its own."""
        if "kernel_pvalues" not in self.attributes:
            return self.attributes
        alone = np.minimum(self.attributes["kernel_pvalues"], pvalues)  # A far tail may have gone lower.
        return self.attributes | {"kernel_pvalues": alone, "kernel_adjusted_pvalues": pvalues}
