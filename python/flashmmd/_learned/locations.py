"""The ME and SCF tests, which compare the samples at a few learned locations or frequencies."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import row_chunks
from .._base.checks import one_of, whole_number
from .._base.limits import MOST_LOCATIONS
from .._base.machine import require_copies, require_room_to_import
from .._base.remarks import warn
from .._base.types import Array, Floats, Rng
from .._engine.runtime import Runtime
from .._methods.driver import Options
from .._stats.pvalues import permutation_pvalue
from .._units.permutations import Permutations
from .._units.refusals import READS_ROWS, SPLITS_ROWS, refusing
from .estimators import labelled_rows
from .held_out import LearnedResult, train_and_test
from .location_features import Family, MeanEmbedding, SmoothCharacteristic, optimise
from .scores import mean_differences, shuffled_rows
from .standardise import Standardiser

_LEAST_DEVIATION = 1e-7  # Features reach 1, so a combination that varies less is too near to rounding.
_MOST_EXCESS_VARIANCE = 0.25  # The chi-squared law fits while the variance exceeds its own by this share.
_TIE = 1e-6  # Statistics this close are tied. Their null deviation is above 1 at any size.


def _whitened(features: Floats) -> Floats:
    """Return uncorrelated combinations with variance 1 over the pooled rows, which is label-blind."""
    reach = np.abs(features).max(axis=0)
    scaled = features / np.where(reach > 0, reach, 1)
    basis, singular_values, _ = np.linalg.svd(scaled - scaled.mean(axis=0), full_matrices=False)
    root_rows = np.sqrt(len(features))
    rank = int(np.count_nonzero(singular_values > _LEAST_DEVIATION * root_rows))
    # With as many features as rows, every labelling would have the same statistic.
    return np.asarray(root_rows * basis[:, : min(rank, len(features) // 2)])


def _warn_if_far_from_chi2(white: Floats, m: int, n: int) -> None:
    """Warn if heavy-tailed features and a small sample add much to the statistic's null variance."""
    freedom = white.shape[1]
    excess_kurtosis = ((white**2).sum(axis=1) ** 2).mean() - freedom * (freedom + 2)
    if excess_kurtosis * (1 / m + 1 / n - 6 / (m + n)) > _MOST_EXCESS_VARIANCE * 2 * freedom:
        warn(
            f"With {m:,} v {n:,} rows, the chi-squared law fits these features badly and the p-value may be "
            "far too small. Use null='permutation'."
        )


@dataclass(frozen=True)
class FittedPoints:
    family: Family
    standardiser: Standardiser
    points: Floats  # These and the width apply to standardised rows.
    width: float
    null: str

    def test(self, x: Array, y: Array, permutations: Permutations, runtime: Runtime) -> dict[str, Any]:
        rows = shuffled_rows(x, y, permutations)
        chunks = (self.standardiser(rows[chunk]) for chunk in runtime.progress.track(row_chunks(*rows.shape)))
        white = _whitened(np.vstack([self.family.features(c, self.points, self.width)[0] for c in chunks]))
        size, freedom = len(x) * len(y) / len(rows), white.shape[1]
        if self.null == "permutation":
            scores = white if freedom else np.zeros((len(rows), 1))  # Equal rows leave no feature.
            statistics = size * (mean_differences(scores, permutations, runtime)[0] ** 2).sum(axis=1)
            pvalue = permutation_pvalue(statistics, statistics[0] - _TIE * (1 + statistics[0]))
            attributes = permutations.result_fields(statistics, pvalue)
        else:
            require_room_to_import("scipy.special")
            from scipy.special import chdtrc

            _warn_if_far_from_chi2(white, len(x), len(y))
            in_x = permutations.order < len(x)
            statistic = size * ((white[in_x].mean(axis=0) - white[~in_x].mean(axis=0)) ** 2).sum()
            pvalue = max(chdtrc(freedom, statistic), np.finfo(np.float64).tiny) if freedom else 1.0
            attributes = permutations.result_fields(np.array([statistic]), pvalue)
            attributes |= {"null_distribution": None, "enumerated": False, "permuted": None}
        attributes |= {"engine": "score", "degrees_of_freedom": freedom}
        return attributes | self._in_data_units(x.shape[1:])

    def _in_data_units(self, shape: tuple[int, ...]) -> dict[str, Any]:
        """Return the result's attributes for the points and the width."""
        origin, unit = self.standardiser.origin, self.standardiser.unit
        width = float(self.width * unit)
        if isinstance(self.family, MeanEmbedding):
            locations = (origin + unit * self.points).astype(np.float64)
            return {"width": width, "locations": locations.reshape(-1, *shape)}
        frequencies, center = (self.points / width).reshape(-1, *shape), origin.astype(np.float64)
        return {"width": width, "frequencies": frequencies, "center": center.reshape(shape)}


def _run(
    family: Family, x: ArrayLike, y: ArrayLike, count: int, null: str, train_size: float, options: Options
) -> LearnedResult:
    is_permuted = one_of(null, "null", ("permutation", "chi2")) == "permutation"

    def train(x: Array, y: Array, rng: np.random.Generator, runtime: Runtime) -> FittedPoints:
        rows, labels = labelled_rows(x, y, rng)
        require_copies(2 * count * (len(rows) + rows[0].size), "Use fewer locations, frequencies or rows.")
        standardiser = Standardiser.of(rows, per_column=False)
        points, width = optimise(family, standardiser(rows), labels, count, rng, runtime)
        return FittedPoints(family, standardiser, points, width, null)

    return train_and_test(family.method, x, y, train, train_size, options, True, is_permuted)


@refusing(SPLITS_ROWS, READS_ROWS)
def me_test(
    x: ArrayLike,
    y: ArrayLike,
    *,
    n_locations: int = 10,
    null: str = "permutation",
    train_size: float = 0.5,
    permute: str = "auto",
    n_resamples: int = 2000,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
) -> LearnedResult:
    """Mean embedding test: learn locations where the samples' densities differ, and test them on other rows.

    Each location v gives a feature exp(-|row - v|² / (2 width²)). Time is linear in the number of rows.

    Parameters
    ----------
    x, y : array_like
        The samples, one row per observation. Further axes are flattened.
    n_locations : int
    null : {"permutation", "chi2"}
        Permutations give an exact level. The published chi-squared law is only asymptotic.
    train_size : float
        The share of each sample that chooses the locations and the width. The rest is tested.
    permute, n_resamples, alpha, rng, progress
        As for `mmd_fuse`.

    Returns
    -------
    TestResult
        `statistic` is Hotelling's, m n / (m + n) d' S⁻¹ d, for the difference d in mean features and their
        covariance S over the pooled rows. It also has `locations`, shaped like rows, and `width`, both in
        the data's units; `degrees_of_freedom`, the rank of S; `train_rows` and `retest`.

    References
    ----------
    Jitkrittum, Szabó, Chwialkowski and Gretton, Interpretable Distribution Features with Maximum Testing
    Power, NeurIPS 2016.
    """
    options, count = Options.among(locals()), whole_number(n_locations, "n_locations", 1, MOST_LOCATIONS)
    return _run(MeanEmbedding(), x, y, count, null, train_size, options)


@refusing(SPLITS_ROWS, READS_ROWS)
def scf_test(
    x: ArrayLike,
    y: ArrayLike,
    *,
    n_frequencies: int = 10,
    null: str = "permutation",
    train_size: float = 0.5,
    permute: str = "auto",
    n_resamples: int = 2000,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
) -> LearnedResult:
    """Smooth characteristic function test: learn frequencies at which the samples differ, and test them.

    With u = row - center, each frequency v gives two features: exp(-|u|² / (2 width²)) times sin(v·u) and
    cos(v·u). Time is linear in the number of rows.

    Parameters
    ----------
    x, y : array_like
        The samples, one row per observation. Further axes are flattened.
    n_frequencies : int
    null, train_size, permute, n_resamples, alpha, rng, progress
        As for `me_test`.

    Returns
    -------
    TestResult
        `statistic` is as for `me_test`. It also has `frequencies`, in radians per unit of the data and
        shaped like rows; `center` and `width`; `degrees_of_freedom`, `train_rows` and `retest`.

    References
    ----------
    Chwialkowski, Ramdas, Sejdinovic and Gretton, Fast Two-Sample Testing with Analytic Representations of
    Probability Measures, NeurIPS 2015.

    Jitkrittum, Szabó, Chwialkowski and Gretton, Interpretable Distribution Features with Maximum Testing
    Power, NeurIPS 2016.
    """
    options, count = Options.among(locals()), whole_number(n_frequencies, "n_frequencies", 1, MOST_LOCATIONS)
    return _run(SmoothCharacteristic(), x, y, count, null, train_size, options)
