"""The Nyström and random-Fourier-feature tests."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import one_of, whole_number
from .._base.limits import MOST_FOURIER_FEATURES, MOST_LANDMARKS
from .._base.machine import require_statistics
from .._base.types import Rng
from .._engine.estimates import Estimates
from .._engine.features.fourier import FourierSums, spectral_family
from .._engine.features.nystrom import NystromSums
from .._engine.features.sums import BLOCK_FEATURES, FeatureSums, sum_columns
from .._engine.reference import Reference, require_built_in
from .._engine.runtime import Runtime
from .._kernels.bandwidths import feature_grid
from .._kernels.bank import Bank, Grid, KernelsLike, make_bank
from .._kernels.built_in import Kernel
from .._rows.reader import Reader
from .._rows.samples import Samples
from .._stats.pvalues import Scores
from .._stats.result import TestResult
from .._stats.scores import TIE, Standardised, log_mean_exp
from .._units.arrangements import Arrangement
from .._units.label_stream import LabelStream, chunk_rows
from .._units.permutations import PERMUTE, Permutations
from .._units.refusals import refusing
from .._units.sized_batches import SizedBatches
from .driver import Options, run_test
from .resampling import near_linear_fields

_GRID = Grid(feature_grid, {}, usual_size=6)
_USUAL_BATCHES = 256  # The option permute="batches" stands for this many.

# This takes the reference, the kernels, the features per kernel, the labellings and the runtime.
_MakeSums = Callable[[Reference, tuple[Kernel, ...], int, int, Runtime], FeatureSums]


def _default_features(rows: int) -> int:
    """Return a block of features more for each hundredfold in rows, which keeps the time near linear."""
    return BLOCK_FEATURES * max(4, math.ceil((math.log10(rows) + 3) / 2))


def _in_stored_order(permutations: Permutations) -> Permutations:
    """Return the labellings of the rows as they are stored. Features ignore a row's position."""
    positions = np.empty_like(permutations.order)
    positions[permutations.order] = np.arange(len(positions))
    return permutations.rearranged(positions)


def _add_rows(sums: FeatureSums, reader: Reader, permutations: Permutations, runtime: Runtime) -> None:
    size = chunk_rows(reader.columns, sums.columns)
    labels = permutations.batches or LabelStream(permutations.labellings, reader.rows, runtime.runner)
    starts = runtime.progress.track(range(0, reader.rows, size))
    for start, rows in zip(starts, reader.chunks(size), strict=True):
        if isinstance(labels, LabelStream):
            sums.add(rows, labels.words(start, start + size))
        else:
            sums.add_by_unit(rows, labels.unit_of_row[start : start + size])


def _fuse(estimates: Estimates) -> Scores:
    """Return minus the log of the harmonic mean of the kernels' approximate p-values."""
    scores = Standardised.of(estimates.values, estimates.tolerance).scores()
    fused, shares = log_mean_exp(scores), np.exp(scores[:, 0] - scores[:, 0].max())
    return Scores(fused, fused[0] - TIE, {"kernel_weights": shares / shares.sum()})


def _test(
    method: str,
    make_sums: _MakeSums,
    x: Any,
    y: Any,
    bank: Bank,
    n_features: int | None,
    n_bins: int | None,
    options: Options,
) -> TestResult:
    if one_of(options.permute, "permute", PERMUTE) == "rows" and n_bins is not None:
        raise ValueError("n_bins permutes batches of rows, but permute='rows'. Leave out one of the two.")
    n_bins = _USUAL_BATCHES if options.permute == "batches" and n_bins is None else n_bins

    def test(samples: Samples, units: Arrangement, runtime: Runtime) -> dict[str, Any]:
        if n_bins is None:
            permutations, layout = _in_stored_order(options.permutations(samples, units)), {}
        else:
            batches = SizedBatches.of(samples.sizes, n_bins, options.resamples, options.alpha, options.seed)
            permutations, layout = batches.permutations, batches.result_fields()
        require_statistics(len(bank.templates), permutations.labellings.count)
        reader = Reader.of(samples)
        reference = Reference.of(reader, options.seed)
        kernels = reference.kernels(bank, runtime)
        size = n_features or _default_features(reader.rows)
        sums = make_sums(reference, kernels, size, sum_columns(permutations), runtime)
        _add_rows(sums, reader, permutations, runtime)
        estimates = sums.estimates_under(permutations)
        estimates.warn_if_blind(reference.extent)
        attributes = near_linear_fields(permutations, kernels, estimates, _fuse(estimates))
        return attributes | layout | {"engine": "features", "n_features": sums.size}

    plain = "rows" if n_bins is None else "batches"
    return run_test(
        method, x, y, options, test, is_streamed=True, takes_blocks=n_bins is None, plain_permute=plain
    )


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
    metric: str = "euclidean",
    permute: str = "auto",
    n_resamples: int = 2000,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    n_threads: int | None = None,
) -> TestResult:
    """Run a near-linear permutation test on Nyström features, fused over a bank of kernels.

    The features of a row are its kernel values at landmarks drawn from the pooled rows. Their number affects
    the power, never the level.

    Parameters
    ----------
    x, y : array_like
        The samples, one row per observation. They are read in chunks, so a `numpy.memmap` may exceed memory.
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
        Permute about this many batches of rows, in both samples together, in place of single rows. That is
        several times faster and slightly less powerful. A few rows may be left over, and never change sample.
    metric : {"euclidean", "cosine"}
        As for `mmd_fuse`.
    permute : {"auto", "rows", "batches"}
        "batches" stands for 256 batches, unless `n_bins` is given. Without either, rows are permuted.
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
        `kernels`, `kernel_statistics`, `kernel_weights` and `n_features`; in batches, `n_bins`, `bin_size`
        and `left_over`. A kernel's statistic is its features' biased MMD², less its mean over the labellings.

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
    options = Options.among(locals())
    bank = make_bank("gaussian" if kernels is None else kernels, _GRID, bandwidths, n_bandwidths)
    require_built_in(bank, "nystrom_test")
    if n_features is not None:
        n_features = whole_number(n_features, "n_features", 1, MOST_LANDMARKS)
    return _test("Nyström test", NystromSums, x, y, bank, n_features, n_bins, options)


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
    metric: str = "euclidean",
    permute: str = "auto",
    n_resamples: int = 2000,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    n_threads: int | None = None,
) -> TestResult:
    """Run a near-linear permutation test on random Fourier features, fused over a bank of kernels.

    Parameters
    ----------
    x, y, bandwidths, n_bandwidths, n_bins, metric, permute, n_resamples, alpha, rng, progress, n_threads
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
    options = Options.among(locals())
    bank = make_bank("gaussian" if kernels is None else kernels, _GRID, bandwidths, n_bandwidths)
    require_built_in(bank, "rff_test")
    for template in bank.templates:
        spectral_family(template)
    if n_features is not None:
        n_features = whole_number(n_features, "n_features", 1, MOST_FOURIER_FEATURES)
    make_sums = functools.partial(FourierSums, seed=options.seed)
    return _test("Random Fourier feature test", make_sums, x, y, bank, n_features, n_bins, options)
