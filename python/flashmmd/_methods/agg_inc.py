"""MMDAggInc, which is MMDAgg on a band of the pairs."""

from typing import Any

from numpy.typing import ArrayLike

from .._base.checks import whole_number
from .._base.limits import MOST_ROWS
from .._base.types import Rng
from .._engine.near.band import band_estimates
from .._engine.reference import Reference, require_distance_kernels
from .._engine.runtime import Runtime
from .._kernels.bank import KernelsLike, make_bank
from .._rows.reader import Reader
from .._rows.samples import Samples
from .._stats.aggregation import AGG_GRID, aggregated_scores, read_weights
from .._stats.result import TestResult
from .._units.arrangements import Arrangement
from .._units.permutations import Permutations
from .._units.refusals import refusing
from .driver import Options, run_test
from .resampling import near_linear_fields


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
    metric: str = "euclidean",
    permute: str = "auto",
    n_resamples: int = 1000,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    n_threads: int | None = None,
) -> TestResult:
    """Run MMDAggInc, which is MMDAgg with incomplete U-statistics, in time linear in the rows.

    Each row of `x` is paired with a random row of `y`, each such pair is compared with the next
    `n_diagonals` only, and the null swaps rows within pairs. With unequal sizes, random rows of the larger
    sample are left over, and the result says so.

    Parameters
    ----------
    x, y : array_like
        The samples, one row per observation. Memory-mapped arrays are read in chunks.
    kernels, bandwidths, n_bandwidths, weights
        As for `mmd_agg`, but functions of a distance only, and by default the Gaussian family alone.
    n_diagonals : int
        The paper's R. Time grows in proportion, and from one less than the sample size the statistic is
        the complete one.
    metric, permute, n_resamples, alpha, rng, progress, n_threads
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
    options = Options.among(locals())
    bank = make_bank("gaussian" if kernels is None else kernels, AGG_GRID, bandwidths, n_bandwidths)
    require_distance_kernels(bank, "mmd_agg_inc", "Use mmd_agg or nystrom_test.")
    weighting = read_weights(weights, len(bank.templates))
    n_diagonals = whole_number(n_diagonals, "n_diagonals", 1, MOST_ROWS)

    def test(samples: Samples, _: Arrangement, runtime: Runtime) -> dict[str, Any]:
        swaps = Permutations.of_pairs(samples.sizes, n_resamples, alpha, options.seed.value)
        reader, size = Reader.of(samples), min(samples.sizes)
        reference = Reference.of(reader, options.seed)
        used, diagonals = reference.kernels(bank, runtime), min(n_diagonals, size - 1)
        estimates = band_estimates(reader, reference, swaps, used, diagonals, runtime)
        estimates.warn_if_blind(reference.extent)
        attributes = near_linear_fields(swaps, used, estimates, aggregated_scores(estimates, used, weighting))
        left_over = tuple(rows - size for rows in samples.sizes)
        return attributes | {"engine": "count", "n_diagonals": diagonals, "left_over": left_over}

    return run_test("MMDAggInc", x, y, options, test, is_streamed=True, takes_blocks=False)
