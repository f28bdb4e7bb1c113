"""The asymptotic null distribution of MMD², from the spectrum of the centred kernel matrix."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._base.arrays import row_chunks
from .._base.checks import one_of
from .._base.seed import Stream
from .._base.sparse import rows_at
from .._base.types import Array, Floats
from .._engine.plan import make_plan
from .._engine.row_sums import kernel_rows
from .._engine.runtime import Runtime
from .._engine.statistics import KernelStatistics
from .._kernels.bank import Bank
from .._kernels.built_in import Kernel
from .._rows.samples import Samples
from .._stats.pvalues import permutation_pvalue
from .._stats.result import TestResult
from .._units.arrangements import Arrangement
from .._units.labellings import GivenLabellings
from .._units.permutations import PERMUTE
from .driver import Options, run_test
from .resampling import Resampling

_MOST_ROWS = 2000  # The spectrum comes from no more rows than this, as it takes cubic time.


def spectrum(rows: Array, kernel: Kernel, runtime: Runtime) -> Floats:
    seen = kernel_rows(rows, kernel, replace(runtime, device="cpu"))
    gram = seen.matrix(seen)
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    eigenvalues = np.linalg.eigvalsh(gram) / len(gram)
    return np.asarray(eigenvalues[eigenvalues > 0])


def spectral_test(x: Any, y: Any, bank: Bank, options: Options) -> TestResult:
    if options.strata is not None or options.groups is not None:
        raise ValueError("The spectral null needs independent rows. With strata or groups, leave out null.")
    if one_of(options.permute, "permute", PERMUTE) == "batches":
        raise ValueError("The spectral null permutes nothing. Leave out permute, or null.")

    def test(samples: Samples, units: Arrangement, runtime: Runtime) -> dict[str, Any]:
        permutations, draws, (m, n) = options.permutations(samples, units), options.resamples, samples.sizes
        observed = GivenLabellings.of(np.arange(m + n)[None] < m)
        plan = make_plan(samples, bank, observed, runtime, may_approximate=False)
        statistics = KernelStatistics(samples, permutations.order, bank, observed, runtime, plan)
        run = Resampling(permutations, statistics, statistics.unbiased())
        rows = rows_at(samples.pooled_as_stored(permutations.order), slice(_MOST_ROWS))
        eigenvalues = spectrum(rows, statistics.kernels[0], runtime)
        rng, values = permutations.seed.generator(Stream.PROBES), np.empty(draws + 1)
        values[0] = run.estimates.values[0, 0]
        for chunk in row_chunks(draws, len(eigenvalues)):
            normal = rng.standard_normal((chunk.stop - chunk.start, len(eigenvalues)))
            values[1:][chunk] = np.einsum("bl,l->b", normal * normal - 1, eigenvalues) * ((m + n) / (m * n))
        pvalue = permutation_pvalue(values, values[0] - run.estimates.tolerance[0])
        asymptotic = {"null_distribution": None, "enumerated": False, "permuted": None}
        return run.result_fields(values, pvalue) | asymptotic

    method = "MMD test, with the asymptotic spectral null"
    return run_test(method, x, y, options, test, takes_blocks=False, holds_data=bank.reads_data)
