"""Compress Then Test: thin each bin of rows to a coreset, and permute the bins."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._bank import Bank, Grid, KernelsLike, make_bank
from .._checks import whole_number
from .._distances import median_grid
from .._engine.frame import Frame, distance_frame, product_frame
from .._engine.points import Points
from .._engine.runtime import Runtime, open_runtime
from .._engine.statistics import Estimates
from .._input import Samples
from .._kernels import Kernel, Measure, RationalQuadratic, ScaledKernel
from .._limits import MOST_COMPRESSION
from .._machine import require_memory
from .._methods.aggregation import AGG_GRID, aggregate, read_weights
from .._methods.guarding import guarded
from .._methods.permutation import permutation_pvalue, warn_if_blind
from .._remarks import undoing
from .._seed import Seed, Stream
from .._types import Array, Floats, Rng
from .._units.arrangements import Arrangement
from .._units.labellings import require_statistics
from .._units.refusals import refusing
from .bin_sums import bin_sums
from .cheap import BinnedAggResult, BinnedKernelResult, Bins
from .compress import Compression
from .feature_sums import smallest_bandwidth
from .label_stream import batch_rows
from .reader import Reader
from .reference import Reference, require_built_in

# Over typical distances. A kernel wider than this varies too little for float32.
_WIDEST_FLOAT32_BANDWIDTH = 32
_FEWEST_LEFT_OVER = 4096  # rows that stand for a sample's left-over ones
_KERNEL_SECONDS, _COLUMN_SECONDS = 6e-10, 5e-11  # per pair of rows, roughly, in float32


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CttResult(BinnedKernelResult):
    """Adds `coreset_size`: the rows that stood for each bin."""

    coreset_size: int

    def _details(self) -> dict[str, str]:
        details = super()._details()
        if self.coreset_size < self.bin_size:
            details["bins"] += f", compressed to {self.coreset_size:,}"
        return details


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ActtResult(CttResult, BinnedAggResult):
    """With the fields of both `ctt` and `mmd_agg`."""


def _frame(reference: Reference, kernels: tuple[Kernel, ...]) -> Frame:
    """One for the whole bank, since thinning adds its kernels up."""
    extent = reference.extent
    if products := [kernel for kernel in kernels if kernel._measure == Measure.DOT]:
        return product_frame(extent, products)
    smallest = smallest_bandwidth(kernels)
    frame = reference.frame(smallest)

    def suits_float32(kernel: Kernel) -> bool:
        if not isinstance(kernel, ScaledKernel) or (
            isinstance(kernel, RationalQuadratic) and kernel.alpha != 1
        ):
            return False
        distance = frame.unit * len(extent.median) ** (1 if kernel._measure == Measure.L1 else 0.5)
        return bool(kernel.bandwidth <= _WIDEST_FLOAT32_BANDWIDTH * distance)

    return frame if all(map(suits_float32, kernels)) else distance_frame(extent, False, smallest)


def _diagonal_sums(rows: Array, kernels: tuple[Kernel, ...], frame: Frame, runtime: Runtime) -> Floats:
    """Of k(z, z) over these rows, for each kernel."""
    points = Points.of(rows, frame)
    squares = np.einsum("pkr,pkr->pr", points.panels, points.panels, dtype=np.float64).ravel()[: points.rows]
    return np.array(
        [
            runtime.runner.evaluate(
                [spec], squares if kernel._measure == Measure.DOT else np.zeros_like(squares)
            ).sum()
            for kernel, spec in zip(kernels, points.specs(kernels), strict=True)
        ]
    )


def _grams(
    reader: Reader,
    bins: Bins,
    thinning: Compression,
    kernels: tuple[Kernel, ...],
    frame: Frame,
    runtime: Runtime,
) -> Floats:
    """The sums between units over distinct rows, or their estimates from the coresets."""
    batch, binned, sizes = batch_rows(reader.columns, 1), bins.count * bins.size, bins.units.sizes
    require_memory(24 * len(kernels) * len(sizes) ** 2, "Use fewer kernels or bins.")
    # Left-over rows are not thinned. Where they outnumber all the coresets, as many stand for them all.
    kept = np.minimum(sizes, max(bins.count * thinning.coreset_size, _FEWEST_LEFT_OVER))
    kept[: bins.count] = thinning.coreset_size
    pairs = thinning.pairs + float(kept.sum()) ** 2 / 2
    runtime.progress.expect(pairs)
    seconds = pairs * (_KERNEL_SECONDS * len(kernels) + _COLUMN_SECONDS * reader.columns)
    runtime.announce(seconds * (1 if frame.is_float32 else 2), "A lower compression is quicker.")
    spare = np.split(bins.order[binned:], np.cumsum(sizes[bins.count :]))
    left_over = [rows[:count] for rows, count in zip(spare, kept[bins.count :], strict=False)]
    if thinning.levels:
        require_memory(
            4 * kept.sum() * reader.columns * max(8, reader.dtype.itemsize), "Use a lower compression."
        )
        key = bins.permutations.seed.key(Stream.THINNING)
        coresets = thinning.coresets(
            reader.batches(batch // 2, bins.order[:binned]), kernels, frame, key, runtime
        )
        held = np.vstack([coresets, *map(reader.take, left_over)])
        grams = bin_sums(held.__getitem__, np.arange(len(held)), kept, kernels, frame, batch, runtime)
    else:
        grams = bin_sums(
            reader.take,
            np.concatenate([bins.order[:binned], *left_over]),
            kept,
            kernels,
            frame,
            batch,
            runtime,
        )
    weights = sizes / kept
    grams *= np.outer(weights, weights)
    # A row of a coreset stands for several rows, so its pair with itself stands for pairs of distinct ones.
    for number, rows in enumerate(np.split(coresets, bins.count) if thinning.levels else ()):
        grams[:, number, number] += (
            weights[0] * (weights[0] - 1) / 2 * _diagonal_sums(rows, kernels, frame, runtime)
        )
    # A random subset holds this share of its unit's pairs.
    for unit in bins.count + np.flatnonzero(weights[bins.count :] > 1):
        grams[:, unit, unit] *= (1 - 1 / sizes[unit]) / (1 - 1 / kept[unit])
    return grams


def _compress_then_permute(
    samples: Samples,
    bank: Bank,
    compression: int | None,
    n_bins: int,
    n_resamples: int,
    alpha: float,
    seed: Seed,
    runtime: Runtime,
) -> tuple[Bins, Estimates, dict[str, Any]]:
    """The last item has the fields that both results take."""
    g = None if compression is None else whole_number(compression, "compression", 0, MOST_COMPRESSION)
    bins, reader = Bins.of(samples.sizes, n_bins, n_resamples, alpha, seed), Reader.of(samples)
    require_statistics(len(bank.templates), bins.permutations.labellings.count)
    reference = Reference.of(reader, seed)
    kernels = reference.kernels(bank, runtime)
    thinning, frame = Compression.of(bins.count, bins.size, g), _frame(reference, kernels)
    with np.errstate(over="ignore", invalid="ignore"):
        grams = _grams(reader, bins, thinning, kernels, frame, runtime)
        largest = np.array([np.abs(gram).max() for gram in grams])
        overflowed = np.flatnonzero(~np.isfinite(8 * bins.count**2 * largest))
    if overflowed.size:
        raise ValueError(f"{kernels[overflowed[0]]} overflows on these rows. Rescale the data.")
    estimates = bins.estimates(grams, runtime, frame.is_float32)
    warn_if_blind(estimates.is_blind(reference.extent))
    fields = {
        "device": "cpu",
        "engine": "thinning" if thinning.levels else "table",
        "kernels": kernels,
        "kernel_statistics": estimates.values[:, 0].copy(),
        "coreset_size": thinning.coreset_size,
    }
    return bins, estimates, fields


@refusing("compresses random bins of each sample", "always permutes its bins", permutes="batches")
def ctt(
    x: ArrayLike,
    y: ArrayLike,
    kernel: Kernel | str | None = None,
    *,
    compression: int | None = 4,
    n_bins: int = 32,
    permute: str = "auto",
    n_resamples: int = 10_000,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    n_threads: int | None = None,
) -> CttResult:
    """Compress Then Test: an MMD test with one kernel and an exact level, in near-linear time.

    Both samples are shuffled and cut into bins of one size. Kernel thinning compresses each bin to a coreset,
    and whole bins are permuted.

    Parameters
    ----------
    x, y : array_like
        The samples, one row per observation. A `numpy.memmap` is read a batch at a time.
    kernel : kernel or str, optional
        As for `mmd_test`, but not `Precomputed`. The median distance h is that of a random subset of the
        rows, and the default kernel is the paper's exp(-r² / h²).
    compression : int or None
        The paper's g: a bin of b rows keeps about ``2**g * sqrt(b)``. One more takes three to four times as
        long, and comes closer to the full test. None keeps every row: the cheap permutation test, which is
        quadratic.
    n_bins : int
        For both samples together, from 4 to 1024. There are more where that leaves fewer rows over, or where
        one sample is far smaller than the other.
    permute, n_resamples, alpha, rng, progress, n_threads
        As for `mmd_fuse`.

    Returns
    -------
    TestResult
        `statistic` is the unbiased MMD², as estimated from the coresets. It also has
        `kernels`, `kernel_statistics`, `n_bins`, `bin_size`, `coreset_size` and `left_over`: the numbers of
        rows of x and of y that were in no bin, and so never changed sample.

    References
    ----------
    Domingo-Enrich, Dwivedi and Mackey, Compress Then Test, AISTATS 2023; and Cheap Permutation Testing,
    arXiv:2502.07672.
    """
    chosen = "gaussian" if kernel is None else kernel
    bank = make_bank(
        chosen, Grid(median_grid, AGG_GRID.conversions), n_bandwidths=1 if isinstance(chosen, str) else None
    )
    if len(bank.templates) > 1:
        raise ValueError("ctt takes one kernel or family name. For a list, use actt.")
    require_built_in(bank, "ctt")
    seed, method = Seed.from_rng(rng), "Cheap permutation MMD test" if compression is None else "CTT"

    def test(samples: Samples, _: Arrangement) -> CttResult:
        bins, estimates, fields = _compress_then_permute(
            samples, bank, compression, n_bins, n_resamples, alpha, seed, runtime
        )
        values = estimates.values[0]
        pvalue = permutation_pvalue(values, values[0] - estimates.tolerance[0])
        return CttResult(method=method, **fields, **bins.result_fields(values, pvalue))

    with open_runtime("CTT", "cpu", "auto", n_threads, progress) as runtime:
        given = Samples.of_two(x, y, is_streamed=True)
        return guarded(test, given, Arrangement(permute), takes_blocks=False, undo=undoing("batches"))


@refusing("compresses random bins of each sample", "always permutes its bins", permutes="batches")
def actt(
    x: ArrayLike,
    y: ArrayLike,
    kernels: KernelsLike = None,
    *,
    bandwidths: ArrayLike | None = None,
    n_bandwidths: int | None = None,
    weights: str | ArrayLike = "uniform",
    compression: int | None = 4,
    n_bins: int = 32,
    permute: str = "auto",
    n_resamples: int = 10_000,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    n_threads: int | None = None,
) -> ActtResult:
    """Aggregated CTT: compress once with the sum of the kernels, then combine one test per kernel.

    Parameters
    ----------
    x, y, compression, n_bins
        As for `ctt`.
    kernels, bandwidths, n_bandwidths, weights
        As for `mmd_agg`, but not `Precomputed`, and by default the Gaussian family alone. The grid is read
        from a random subset of the rows.
    permute, n_resamples, alpha, rng, progress, n_threads
        As for `mmd_fuse`.

    Returns
    -------
    TestResult
        With the statistic and fields of `mmd_agg`, and `n_bins`, `bin_size`, `coreset_size` and `left_over`.

    References
    ----------
    Domingo-Enrich, Dwivedi and Mackey, Compress Then Test, AISTATS 2023.
    """
    bank = make_bank("gaussian" if kernels is None else kernels, AGG_GRID, bandwidths, n_bandwidths)
    require_built_in(bank, "actt")
    chosen = read_weights(weights, len(bank.templates))
    seed, method = Seed.from_rng(rng), "Cheap permutation MMDAgg" if compression is None else "ACTT"

    def test(samples: Samples, _: Arrangement) -> ActtResult:
        bins, estimates, fields = _compress_then_permute(
            samples, bank, compression, n_bins, n_resamples, alpha, seed, runtime
        )
        statistics, pvalue, by_kernel = aggregate(estimates, fields["kernels"], chosen)
        return ActtResult(method=method, **fields, **by_kernel, **bins.result_fields(statistics, pvalue))

    with open_runtime("ACTT", "cpu", "auto", n_threads, progress) as runtime:
        given = Samples.of_two(x, y, is_streamed=True)
        return guarded(test, given, Arrangement(permute), takes_blocks=False, undo=undoing("batches"))
