"""The asymptotic null distribution of MMD², from the spectrum of the centred kernel matrix."""

from typing import Any

import numpy as np

from .._bank import Bank
from .._engine.row_sums import kernel_rows
from .._engine.runtime import Runtime
from .._engine.statistics import KernelStatistics
from .._input import Samples, row_chunks
from .._kernels import Kernel
from .._labels import GivenLabellings
from .._seed import Stream
from .._types import Array, Floats
from .permutation import Permutations, permutation_pvalue, warn_if_dependent

MOST_ROWS = 2000  # the decomposition is cubic


def spectrum(rows: Array, kernel: Kernel, runtime: Runtime) -> Floats:
    block = kernel_rows(rows, kernel, runtime)
    gram = block.matrix(block)
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    eigenvalues = np.linalg.eigvalsh(gram) / len(gram)
    return np.asarray(eigenvalues[eigenvalues > 0])


def spectral_fields(
    samples: Samples, plan: Permutations, draws: int, bank: Bank, runtime: Runtime
) -> dict[str, Any]:
    """The arguments of KernelTestResult, but for `method`."""
    m, n = samples.sizes
    warn_if_dependent(samples, plan, bank)
    observed = GivenLabellings.of(np.arange(m + n)[None] < m)
    statistics = KernelStatistics(samples, plan.order, bank, observed, runtime, is_test=False)
    estimates = statistics.unbiased()
    eigenvalues = spectrum(samples.pooled(plan.order)[:MOST_ROWS], statistics.kernels[0], runtime)
    rng, values = plan.seed.generator(Stream.PROBES), np.empty(draws + 1)
    values[0] = estimates.values[0, 0]
    for chunk in row_chunks(draws, len(eigenvalues)):
        normal = rng.standard_normal((chunk.stop - chunk.start, len(eigenvalues)))
        values[1:][chunk] = np.einsum("bl,l->b", normal * normal - 1, eigenvalues) * ((m + n) / (m * n))
    return {
        **plan.result_fields(values, permutation_pvalue(values, values[0] - estimates.tolerance[0])),
        "null_distribution": None,
        "enumerated": False,
        "device": statistics.device,
        "engine": statistics.engine,
        "kernels": statistics.kernels,
        "kernel_statistics": values[:1].copy(),
    }
