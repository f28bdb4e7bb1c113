"""The Nyström and random-Fourier-feature tests."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._bank import Bank, Grid, KernelsLike, make_bank
from .._checks import one_of, whole_number
from .._distances import PooledDistances
from .._engine.runtime import Runtime, open_runtime
from .._engine.statistics import Estimates
from .._input import Samples
from .._kernels import Kernel
from .._limits import MOST_FOURIER_FEATURES, MOST_LANDMARKS
from .._methods.calibration import TIE, Standardised, log_mean_exp
from .._methods.guarding import guarded
from .._methods.permutation import permutation_pvalue
from .._remarks import cannot_tell, undoing
from .._result import KernelTestResult
from .._seed import Seed, Stream
from .._types import Floats, Rng
from .._units.arrangements import Arrangement
from .._units.labellings import require_statistics
from .._units.permutations import PERMUTE, Permutations
from .._units.refusals import refusing
from .cheap import BinnedResult, Bins
from .feature_sums import BLOCK_FEATURES, FeatureSums
from .fourier import FourierSums, spectral_family
from .label_stream import LabelStream, batch_rows
from .nystrom import NystromSums
from .reader import Reader
from .reference import Reference, require_built_in

_DEFAULT_FAMILY, _DEFAULT_BANDWIDTHS = "gaussian", 6
_USUAL_BINS = 256
_SMALLEST_BANDWIDTH = 1e-307

# From the reference, the kernels, the features per kernel, the labellings, the runtime and the seed.
_MakeSums = Callable[[Reference, tuple[Kernel, ...], int, int, Runtime, Seed], FeatureSums]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FeatureResult(KernelTestResult):
    """Adds `n_features`, the most that a kernel had, and `kernel_weights`, their shares of the evidence."""

    n_features: int
    kernel_weights: Floats

    def _leading_kernel(self) -> int:
        return int(np.argmax(self.kernel_weights))

    def _details(self) -> dict[str, str]:
        return {**super()._details(), "features": f"{self.n_features:,} per kernel"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BinnedFeatureResult(BinnedResult, FeatureResult):
    """Of a test on features that permutes bins."""


def _grid(distances: PooledDistances, size: int) -> Floats:
    """Geometric, from half the 1% quantile of the positive distances to their 90% quantile."""
    pairs = distances.positive_pairs
    low, high = (distances.at(pairs // 100), distances.at(pairs * 9 // 10)) if pairs else (1.0, 1.0)
    return np.geomspace(max(low / 2, _SMALLEST_BANDWIDTH), max(high, _SMALLEST_BANDWIDTH), size)


def _bank(kernels: KernelsLike, bandwidths: ArrayLike | None, n_bandwidths: int | None) -> Bank:
    bank = make_bank(
        _DEFAULT_FAMILY if kernels is None else kernels, Grid(_grid, {}), bandwidths, n_bandwidths
    )
    if n_bandwidths is not None:
        return bank
    return Bank(
        tuple(e if isinstance(e, Kernel) else replace(e, size=_DEFAULT_BANDWIDTHS) for e in bank.entries)
    )


def _default_features(rows: int) -> int:
    """A block more for each hundredfold in rows, so that the time stays near linear."""
    return BLOCK_FEATURES * max(4, math.ceil((math.log10(rows) + 3) / 2))


def _in_stored_order(permutations: Permutations) -> Permutations:
    """A row's features ignore its position, so the rows need no shuffle."""
    positions = np.empty_like(permutations.order)
    positions[permutations.order] = np.arange(len(positions))
    return permutations.rearranged(positions)


def _add_rows(
    sums: FeatureSums, reader: Reader, permutations: Permutations, count: int, runtime: Runtime
) -> None:
    size = batch_rows(reader.columns, count)
    labels = permutations.batches or LabelStream(permutations.labellings, reader.rows, runtime.runner)
    runtime.progress.expect(sums.seconds(reader.rows))
    for start, rows in zip(range(0, reader.rows, size), reader.batches(size), strict=True):
        with runtime.step(sums.seconds(len(rows))):
            if isinstance(labels, LabelStream):
                sums.add(rows, labels.words(start, start + size))
            else:
                sums.add_by_unit(rows, labels.unit_of_row[start : start + size])


def _fuse(estimates: Estimates, reference: Reference) -> tuple[Floats, Floats]:
    """Each labelling's statistic, and each kernel's share of the observed one."""
    standardised = Standardised.of(estimates.values, estimates.tolerance)
    # With all rows equal but one, the statistic really is constant.
    rows_vary = np.count_nonzero(reference.extent.gaps) > 2 and estimates.values.shape[1] >= 20
    if rows_vary and not standardised.varies.any():
        cannot_tell(
            "The features do not vary on these rows, so the test cannot see a difference. Bring the "
            "bandwidths nearer to the distances between rows."
        )
    scores = standardised.scores()
    weights = np.exp(scores[:, 0] - scores[:, 0].max())
    return log_mean_exp(scores), weights / weights.sum()


def _test(
    method: str,
    make_sums: _MakeSums,
    x: Any,
    y: Any,
    bank: Bank,
    n_features: int | None,
    n_bins: int | None,
    permute: str,
    n_resamples: int,
    alpha: float,
    rng: Rng,
    progress: bool | None,
    n_threads: int | None,
) -> FeatureResult:
    if one_of(permute, "permute", PERMUTE) == "rows" and n_bins is not None:
        raise ValueError("n_bins permutes batches of rows, but permute='rows'. Leave out one of the two.")
    n_bins = _USUAL_BINS if permute == "batches" and n_bins is None else n_bins
    seed = Seed.from_rng(rng)

    def test(samples: Samples, units: Arrangement) -> FeatureResult:
        bins = None if n_bins is None else Bins.of(samples.sizes, n_bins, n_resamples, alpha, seed)
        if bins is None:
            permutations = _in_stored_order(
                Permutations.of(samples.sizes, n_resamples, alpha, seed.value, units.strata, units.groups)
            )
            count = permutations.labellings.count
        else:
            permutations, count = bins.permutations, len(bins.units.observed)
        require_statistics(len(bank.templates), permutations.labellings.count)
        reader = Reader.of(samples)
        reference = Reference.of(reader, seed)
        kernels = reference.kernels(bank, runtime)
        sums = make_sums(
            reference, kernels, n_features or _default_features(reader.rows), count, runtime, seed
        )
        _add_rows(sums, reader, permutations, count, runtime)
        estimates = (
            sums.estimates(permutations.labellings.marked())
            if bins is None
            else sums.batch_estimates(permutations)
        )
        fused, weights = _fuse(estimates, reference)
        return (FeatureResult if bins is None else BinnedFeatureResult)(
            method=method,
            device="cpu",
            engine="features",
            kernels=kernels,
            kernel_statistics=estimates.values[:, 0].copy(),
            kernel_weights=weights,
            n_features=sums.size,
            **(bins or permutations).result_fields(fused, permutation_pvalue(fused, fused[0] - TIE)),
        )

    with open_runtime(method, "cpu", "auto", n_threads, progress) as runtime:
        given, undo = Samples.of_two(x, y, is_streamed=True), undoing("rows" if n_bins is None else "batches")
        return guarded(test, given, Arrangement(permute), takes_blocks=n_bins is None, undo=undo)


@refusing("draws the labels of a few rows at a time")
def nystrom_test(
    x: Any,
    y: Any,
    kernels: KernelsLike = None,
    *,
    bandwidths: ArrayLike | None = None,
    n_bandwidths: int | None = None,
    n_features: int | None = None,
    n_bins: int | None = None,
    permute: str = "auto",
    n_resamples: int = 2000,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    n_threads: int | None = None,
) -> FeatureResult:
    """A near-linear permutation test on Nyström features, fused over a bank of kernels.

    The features of a row are its kernel values at landmarks drawn from the pooled rows. Their number affects
    the power, never the level.

    Parameters
    ----------
    x, y : array_like
        The samples, one row per observation. They are read in batches, so a `numpy.memmap` may exceed memory.
    kernels : str, kernel or a list of them, optional
        Family names, each of which gets a geometric grid of bandwidths, and kernel objects other than
        `Precomputed`. Default "gaussian".
    bandwidths : array_like, optional
        Bandwidths for each named family, in place of the grid.
    n_bandwidths : int, optional
        The size of each family's grid. Default 6; with 1, it is the median distance.
    n_features : int, optional
        The number of landmarks, at most 4,096. Default 128 up to 100,000 pooled rows, and 32 more for each
        further factor of 100. There are never more than distinct rows.
    n_bins : int, optional
        Permute about this many bins of rows, of both samples together, in place of single rows. That is
        several times faster and slightly less powerful. A few rows may be left over, and never change sample.
    permute : {"auto", "rows", "batches"}
        "batches" stands for 256 bins, unless `n_bins` is given. Without either, rows are permuted.
    n_resamples : int
        The number of random permutations. If there are no more labellings than this, all are used.
    alpha : float
        The level of the test.
    rng : None, int or numpy.random.Generator
    progress : bool, optional
        By default a bar appears after a second, in a terminal or notebook.
    n_threads : int, optional
        By default OpenMP's limit, capped by the container's CPU quota.

    Returns
    -------
    TestResult
        `statistic` is minus the log of the harmonic mean of the kernels' approximate p-values. It also has
        `kernels`, `kernel_statistics`, `kernel_weights` and `n_features`; with bins, `n_bins`, `bin_size` and
        `left_over`. A kernel's statistic is its features' biased MMD², less its mean over the labellings.

    References
    ----------
    Chatalic, Letizia, Schreuder and Rosasco, arXiv:2502.13570.

    Domingo-Enrich, Dwivedi and Mackey, Cheap Permutation Testing, arXiv:2502.07672.

    Examples
    --------
    >>> import numpy as np, flashmmd
    >>> rng = np.random.default_rng(0)
    >>> flashmmd.nystrom_test(rng.normal(size=(900, 3)), 1.3 * rng.normal(size=(800, 3)), rng=0).reject
    True
    """
    bank = _bank(kernels, bandwidths, n_bandwidths)
    require_built_in(bank, "nystrom_test")
    if n_features is not None:
        n_features = whole_number(n_features, "n_features", 1, MOST_LANDMARKS)
    return _test(
        "Nyström test",
        lambda reference, kernels, size, count, runtime, _: NystromSums(
            reference, kernels, size, count, runtime
        ),
        *(x, y, bank, n_features, n_bins, permute, n_resamples, alpha, rng, progress, n_threads),
    )


@refusing("draws the labels of a few rows at a time")
def rff_test(
    x: Any,
    y: Any,
    kernels: KernelsLike = None,
    *,
    bandwidths: ArrayLike | None = None,
    n_bandwidths: int | None = None,
    n_features: int | None = None,
    n_bins: int | None = None,
    permute: str = "auto",
    n_resamples: int = 2000,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    n_threads: int | None = None,
) -> FeatureResult:
    """A near-linear permutation test on random Fourier features, fused over a bank of kernels.

    Parameters
    ----------
    x, y, bandwidths, n_bandwidths, n_bins, permute, n_resamples, alpha, rng, progress, n_threads
        As in `nystrom_test`.
    kernels : str, kernel or a list of them, optional
        Of the families Gaussian, Laplace, IMQ, rational quadratic, and Matérn on "l2". Default "gaussian".
    n_features : int, optional
        Per kernel: a cosine and a sine for each frequency, so it is rounded up to an even number. Default 128
        up to 100,000 pooled rows, and 32 more for each further factor of 100.

    Returns
    -------
    TestResult
        As from `nystrom_test`.

    References
    ----------
    Zhao and Meng, FastMMD, arXiv:1405.2664.

    Choi and Kim, arXiv:2407.08976.

    Examples
    --------
    >>> import numpy as np, flashmmd
    >>> rng = np.random.default_rng(0)
    >>> flashmmd.rff_test(rng.normal(size=(900, 3)), 1.3 * rng.normal(size=(800, 3)), rng=0).reject
    True
    """
    bank = _bank(kernels, bandwidths, n_bandwidths)
    require_built_in(bank, "rff_test")
    for template in bank.templates:
        spectral_family(template)
    if n_features is not None:
        n_features = whole_number(n_features, "n_features", 1, MOST_FOURIER_FEATURES)
    return _test(
        "Random Fourier feature test",
        lambda reference, kernels, size, count, runtime, seed: FourierSums(
            reference, kernels, size, count, runtime, seed.generator(Stream.PROBES)
        ),
        *(x, y, bank, n_features, n_bins, permute, n_resamples, alpha, rng, progress, n_threads),
    )
