"""The asymptotic null distribution of MMD², from the spectrum of the centred kernel matrix."""

from typing import Any

import numpy as np

from .._bank import Bank
from .._checks import one_of
from .._engine.plan import make_plan
from .._engine.row_sums import kernel_rows
from .._engine.runtime import Runtime
from .._engine.statistics import KernelStatistics
from .._input import Samples, row_chunks
from .._kernels import Kernel, Precomputed
from .._result import KernelTestResult
from .._seed import Seed, Stream
from .._types import Array, Floats
from .._units.arrangements import Arrangement
from .._units.labellings import GivenLabellings
from .._units.permutations import PERMUTE, USUAL_RESAMPLES, Permutations
from .driver import Options
from .guarding import guarded
from .permutation import permutation_pvalue

MOST_ROWS = 2000  # the decomposition is cubic


def spectrum(rows: Array, kernel: Kernel, runtime: Runtime) -> Floats:
    block = kernel_rows(rows, kernel, runtime)
    gram = block.matrix(block)
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    eigenvalues = np.linalg.eigvalsh(gram) / len(gram)
    return np.asarray(eigenvalues[eigenvalues > 0])


def spectral_test(x: Any, y: Any, bank: Bank, options: Options) -> KernelTestResult:
    if options.strata is not None or options.groups is not None:
        raise ValueError("The spectral null needs independent rows. With strata or groups, leave out null.")
    if one_of(options.permute, "permute", PERMUTE) == "batches":
        raise ValueError("The spectral null permutes nothing. Leave out permute, or null.")
    draws = USUAL_RESAMPLES if options.n_resamples is None else options.n_resamples
    seed = Seed.from_rng(options.rng)

    def test(samples: Samples, _: Arrangement) -> KernelTestResult:
        permutations = Permutations.of(samples.sizes, draws, options.alpha, seed.value)
        fields = _fields(samples, permutations, draws, bank, runtime)
        return KernelTestResult(method="MMD test, with the asymptotic spectral null", **fields)

    with options.runtime("MMD test") as runtime:
        given, holds_data = (
            options.samples(x, y, seed, runtime),
            not isinstance(bank.templates[0], Precomputed),
        )
        return guarded(test, given, Arrangement(options.permute), takes_blocks=False, holds_data=holds_data)


def _fields(
    samples: Samples, permutations: Permutations, draws: int, bank: Bank, runtime: Runtime
) -> dict[str, Any]:
    m, n = samples.sizes
    observed = GivenLabellings.of(np.arange(m + n)[None] < m)
    statistics = KernelStatistics(
        samples,
        permutations.order,
        bank,
        observed,
        runtime,
        make_plan(samples, bank, observed, runtime, is_test=False),
    )
    estimates = statistics.unbiased()
    eigenvalues = spectrum(samples.pooled(permutations.order)[:MOST_ROWS], statistics.kernels[0], runtime)
    rng, values = permutations.seed.generator(Stream.PROBES), np.empty(draws + 1)
    values[0] = estimates.values[0, 0]
    for chunk in row_chunks(draws, len(eigenvalues)):
        normal = rng.standard_normal((chunk.stop - chunk.start, len(eigenvalues)))
        values[1:][chunk] = np.einsum("bl,l->b", normal * normal - 1, eigenvalues) * ((m + n) / (m * n))
    return {
        **permutations.result_fields(values, permutation_pvalue(values, values[0] - estimates.tolerance[0])),
        "null_distribution": None,
        "enumerated": False,
        "permuted": None,
        "device": statistics.device,
        "engine": statistics.engine,
        "kernels": statistics.kernels,
        "kernel_statistics": values[:1].copy(),
    }
