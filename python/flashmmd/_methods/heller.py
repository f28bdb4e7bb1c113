"""The Heller-Heller test, which combines univariate tests of the distances to centre points."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import one_of, whole_number
from .._base.limits import MOST_PROBES
from .._base.machine import require_copies
from .._base.seed import Seed, Stream
from .._base.types import Floats, Rng
from .._engine.cdf_gaps import GapNorm, SortedWalks, exact_points, probe_chunks
from .._engine.points import Points
from .._engine.runtime import Runtime
from .._kernels.built_in import Measure
from .._rows.samples import Samples
from .._stats.pvalues import permutation_pvalue
from .._stats.result import TestResult
from .._units.arrangements import Arrangement
from .._units.refusals import READS_ROWS, refusing
from .driver import Options, run_test

# The centres move by this share of the typical gap between rows. That gives them the continuous law which
# consistency needs. It also leaves only equal rows equally far from a centre, so rounding decides no ties.
_JITTER = 1e-3


def _kolmogorov_smirnov_weights(ordered: Floats) -> Floats:
    """Return 1 at the end of each run of ties, and 0 elsewhere."""
    return (np.diff(ordered, axis=1, append=ordered[:, -1:]) > 0).astype(np.float64)


def _anderson_darling_weights(ordered: Floats) -> Floats:
    """Return, at the end of each run of ties, its length over the product of the rows on either side."""
    rows = ordered.shape[1]
    passed = np.arange(1.0, rows + 1)
    last_end = np.maximum.accumulate(_kolmogorov_smirnov_weights(ordered) * passed, axis=1)
    return np.asarray(np.diff(last_end, axis=1, prepend=0) / (passed * np.maximum(rows - passed, 1)))


_UNIVARIATE = {
    "ad": ("Anderson-Darling", _anderson_darling_weights, GapNorm.SQUARES),
    "ks": ("Kolmogorov-Smirnov", _kolmogorov_smirnov_weights, GapNorm.LARGEST),
}


def _centres(points: Points, count: int, seed: Seed) -> Floats:
    """Return the first rows, moved slightly. The rows are shuffled, so this is a label-blind draw."""
    require_copies(count * points.columns, "Use fewer centres.")
    noise = seed.generator(Stream.PROBES).standard_normal((count, points.columns))
    return np.asarray(points.take(np.arange(count)) + _JITTER * points.frame.typical_gap * noise)


@refusing("ranks all the rows together", READS_ROWS)
def heller_test(
    x: ArrayLike,
    y: ArrayLike,
    *,
    n_centers: int = 100,
    univariate: str = "ad",
    combine: str = "max",
    metric: str = "euclidean",
    permute: str = "auto",
    n_resamples: int = 2000,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    n_threads: int | None = None,
) -> TestResult:
    """Run a permutation test that compares the two samples' Euclidean distances to centre points.

    It reads only the ranks of the distances, so it has no bandwidth and needs no moments. Its time is
    nearly linear in the number of rows.

    Parameters
    ----------
    x, y : array_like
        The samples, one row per observation. Further axes are flattened.
    n_centers : int
        The centres are random pooled rows, each moved very slightly. There are never more than rows.
    univariate : {"ad", "ks"}
        The statistic at each centre: Anderson-Darling's A², or Kolmogorov-Smirnov's D.
    combine : {"max", "sum"}
        How those statistics are combined, under permutations that the centres share.
    metric, permute, n_resamples, alpha, rng, progress, n_threads
        As for `mmd_fuse`.

    Returns
    -------
    TestResult
        It also has `centers` and `center_statistics`.

    References
    ----------
    Heller and Heller, Multivariate tests of association based on univariate tests, NeurIPS 2016.
    """
    options = Options.among(locals())
    n_centers = whole_number(n_centers, "n_centers", 1, MOST_PROBES)
    name, weigh, norm = _UNIVARIATE[one_of(univariate, "univariate", _UNIVARIATE)]
    merge = np.maximum if one_of(combine, "combine", ("max", "sum")) == "max" else np.add

    def test(samples: Samples, units: Arrangement, runtime: Runtime) -> dict[str, Any]:
        permutations = options.permutations(samples, units)
        points = exact_points(samples.pooled_as_stored(permutations.order))
        centres = _centres(points, min(n_centers, samples.rows), options.seed)
        walks = SortedWalks(points, permutations.labellings, runtime)
        values, observed = np.zeros(permutations.labellings.count), []
        for chunk in runtime.progress.track(probe_chunks(len(centres))):
            norms = walks.norms(centres[chunk], Measure.L2, weigh, norm) / math.prod(samples.sizes)
            values = merge(values, merge.reduce(norms))
            observed.append(norms[:, 0].copy())
        # No term is negative, so rounding is relative to the statistic, and a true 0 is exact.
        rounding = (samples.rows + len(centres)) * np.finfo(np.float64).eps
        return permutations.result_fields(values, permutation_pvalue(values, values[0] * (1 - rounding))) | {
            "engine": "sorting",
            "centers": centres * points.frame.unit + points.frame.origin.astype(np.float64),
            "center_statistics": np.concatenate(observed),
        }

    return run_test(f"Heller-Heller test ({combine} of {name})", x, y, options, test)
