"""MMDAggInc: MMDAgg on a band of the pairs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._bank import KernelsLike, make_bank
from .._checks import whole_number
from .._engine import costs
from .._engine.count import Counter
from .._engine.cpu import CpuBackend
from .._engine.frame import SAMPLE_ROWS
from .._engine.points import Points
from .._engine.runtime import Runtime, open_runtime
from .._engine.statistics import Estimates
from .._input import Samples
from .._kernels import Kernel
from .._limits import MOST_ROWS
from .._machine import require_memory
from .._methods.aggregation import AGG_GRID, AggResult, aggregate, read_weights
from .._methods.guarding import guarded
from .._methods.permutation import warn_if_blind
from .._seed import Seed
from .._types import Ints, Rng
from .._units.arrangements import Arrangement
from .._units.labellings import BLOCK_ROWS, Labellings
from .._units.permutations import Permutations
from .._units.refusals import refusing
from .feature_sums import smallest_bandwidth
from .label_stream import LabelStream, batch_rows
from .near_sums import NearPairs, NearSums
from .reader import Reader
from .reference import Reference, require_distance_kernels


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AggIncResult(AggResult):
    """Adds `n_diagonals`, as used, and `left_over`: how many rows of each sample were not."""

    n_diagonals: int
    left_over: tuple[int, ...]

    def _details(self) -> dict[str, str]:
        details = {**super()._details(), "diagonals": f"{self.n_diagonals:,}"}
        if any(self.left_over):
            details["left over"] = f"{max(self.left_over):,} random rows of the larger sample were not used"
        return details


def _band_estimates(
    reader: Reader,
    order: Ints,
    reference: Reference,
    kernels: tuple[Kernel, ...],
    diagonals: int,
    labellings: Labellings,
    runtime: Runtime,
) -> Estimates:
    """Rows 2i and 2i + 1 of `order` are a pair, which each labelling splits."""
    frame = reference.frame(smallest_bandwidth(kernels))
    points, sample = Points.of(reference.rows, frame), np.arange(min(SAMPLE_ROWS, len(reference.rows)))
    measures = sorted({kernel._measure for kernel in kernels})
    pilots = {measure: CpuBackend(runtime).pilot(points, measure, sample) for measure in measures}
    counter = Counter(points, pilots, runtime)
    binnings = {
        m: (p.histogram.slot_map, counter.planner(kernels, m).first_bins()) for m, p in pilots.items()
    }
    band = NearPairs(2, 1, diagonals)
    near = NearSums(kernels, frame, binnings, band, labellings.count, False, runtime)
    runtime.progress.expect(band.seconds(len(order), reader.columns, len(measures), labellings.count))

    labels, start = LabelStream(labellings, len(order), runtime.runner), 0
    overlap = -(-2 * diagonals // BLOCK_ROWS) * BLOCK_ROWS
    window = np.empty((0, reader.columns), reader.dtype)
    size = max(batch_rows(reader.columns, labellings.count), overlap)
    # A window's rows and its labels are each held twice, and its points once.
    row_bytes = reader.columns * (2 * reader.dtype.itemsize + 4) + labellings.count / 4
    require_memory(min(size + overlap, len(order)) * row_bytes, "Use fewer diagonals, resamples or columns.")
    for batch in reader.batches(size, order):
        window = np.concatenate([window, batch])
        stop = start + len(window)
        if leading := len(window) - (overlap if stop < len(order) else 0):
            near.add(Points.of(window, frame), labels.words(start, stop), leading)
        window, start = window[leading:], start + leading
    design = diagonals * (len(order) // 2) - diagonals * (diagonals + 1) // 2
    return near.estimates((near.sums.total[:, None] - 2 * near.sums.split) / design, 3 / design)


@refusing("pairs the rows at random", "swaps rows within pairs")
def mmd_agg_inc(
    x: ArrayLike,
    y: ArrayLike,
    kernels: KernelsLike = None,
    *,
    bandwidths: ArrayLike | None = None,
    n_bandwidths: int | None = None,
    weights: str | ArrayLike = "uniform",
    n_diagonals: int = 200,
    permute: str = "auto",
    n_resamples: int = 1000,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    n_threads: int | None = None,
) -> AggIncResult:
    """MMDAggInc: MMDAgg with incomplete U-statistics, in time linear in the rows.

    Each row of `x` is paired with a random row of `y`, each such pair is compared with the next
    `n_diagonals` only, and the null swaps rows within pairs. With unequal sizes, random rows of the larger
    sample are left over, and the result says so.

    Parameters
    ----------
    x, y : array_like
        The samples, one row per observation. Memory-mapped arrays are read in batches.
    kernels, bandwidths, n_bandwidths, weights
        As for `mmd_agg`, but functions of a distance only, and by default the Gaussian family alone.
    n_diagonals : int
        The paper's R. Time grows in proportion, and from one less than the sample size the statistic is
        the complete one.
    permute, n_resamples, alpha, rng, progress, n_threads
        As for `mmd_fuse`.

    Returns
    -------
    TestResult
        As from `mmd_agg`, with `n_diagonals` and `left_over`.

    References
    ----------
    Schrab, Kim, Guedj and Gretton, Efficient Aggregated Kernel Tests using Incomplete U-statistics,
    NeurIPS 2022.
    """
    bank = make_bank("gaussian" if kernels is None else kernels, AGG_GRID, bandwidths, n_bandwidths)
    require_distance_kernels(bank, "mmd_agg_inc", "Use mmd_agg or nystrom_test.")
    chosen = read_weights(weights, len(bank.templates))
    n_diagonals = whole_number(n_diagonals, "n_diagonals", 1, MOST_ROWS)
    seed = Seed.from_rng(rng)

    def test(samples: Samples, _: Arrangement) -> AggIncResult:
        permutations, reader = (
            Permutations.of_pairs(samples.sizes, n_resamples, alpha, seed.value),
            Reader.of(samples),
        )
        costs.require_workspace(
            BLOCK_ROWS, len(bank.templates), permutations.labellings.count, runtime.threads
        )
        size, reference = min(samples.sizes), Reference.of(reader, permutations.seed)
        found, diagonals = reference.kernels(bank, runtime), min(n_diagonals, size - 1)
        estimates = _band_estimates(
            reader, permutations.order, reference, found, diagonals, permutations.labellings, runtime
        )
        warn_if_blind(estimates.is_blind(reference.extent))
        statistics, pvalue, fields = aggregate(estimates, found, chosen)
        return AggIncResult(
            method="MMDAggInc",
            device="cpu",
            engine="count",
            kernels=found,
            kernel_statistics=estimates.values[:, 0].copy(),
            n_diagonals=diagonals,
            left_over=tuple(own - size for own in samples.sizes),
            **fields,
            **permutations.result_fields(statistics, pvalue),
        )

    with open_runtime("MMDAggInc", "cpu", "count", n_threads, progress) as runtime:
        return guarded(test, Samples.of_two(x, y, is_streamed=True), Arrangement(permute), takes_blocks=False)
