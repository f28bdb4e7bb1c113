"""The held-out test of a weighted sum of Gaussian kernels, each on its own encoding of the rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._engine.runtime import Runtime
from .._kernels.bank import given_bank
from .._kernels.built_in import Gaussian
from .._methods.resampling import resample
from .._rows.samples import Samples
from .._stats.pvalues import permutation_pvalue
from .._units.permutations import Permutations


def held_out_fields(
    terms: Iterable[tuple[float, Samples, float]], permutations: Permutations, runtime: Runtime
) -> dict[str, Any]:
    """A term is a weight, the unshuffled rows and a bandwidth. MMD² is linear in the kernel."""
    values, tolerance = np.zeros(permutations.labellings.count), 0.0
    devices, engines = set(), set()
    for weight, samples, bandwidth in terms:
        run = resample(samples, permutations, given_bank(Gaussian(bandwidth)), runtime)
        statistics, estimates = run.statistics, run.estimates
        values += weight * estimates.values[0]
        tolerance += weight * estimates.tolerance[0]
        devices.add(statistics.device)
        engines.add(statistics.engine)
    fields = permutations.result_fields(values, permutation_pvalue(values, values[0] - tolerance))
    return fields | {"device": "+".join(sorted(devices)), "engine": "+".join(sorted(engines))}
