import itertools
import math

import numpy as np
import pytest
from scipy import stats

import flashmmd as fm

pytestmark = pytest.mark.filterwarnings("ignore:As these samples allow only")


def _distances(rows, centre):
    return np.linalg.norm(rows - centre, axis=1)


def _anderson_darling(a, b):
    """Scholz and Stephens (1987), equation 6."""
    values, counts = np.unique(np.concatenate([a, b]), return_counts=True)
    values, counts, rows = values[:-1], counts[:-1], counts.sum()
    below = counts.cumsum()
    return sum(
        (
            counts * (rows * (s[:, None] <= values).sum(0) - len(s) * below) ** 2 / (below * (rows - below))
        ).sum()
        / (rows * len(s))
        for s in (a, b)
    )


def _kolmogorov_smirnov(a, b):
    return max(abs((a <= value).mean() - (b <= value).mean()) for value in [*a, *b])


@pytest.mark.filterwarnings("ignore:p-value (capped|floored)", "ignore:.*midrank")
@pytest.mark.parametrize("tied", [False, True])
def test_statistics_match_scipy(isa, tied):
    rng = np.random.default_rng(1)
    x, y = (rng.poisson(1, (n, 2)) + 1000 if tied else rng.normal(size=(n, 3)) for n in (90, 37))
    ks, ad = (
        fm.heller_test(x, y, n_centers=19, univariate=name, n_resamples=30, rng=0) for name in ("ks", "ad")
    )
    pairs = [(_distances(x, centre), _distances(y, centre)) for centre in ks.centers]
    expected = [stats.ks_2samp(*pair, method="asymp").statistic for pair in pairs]
    np.testing.assert_allclose(ks.center_statistics, expected)
    np.testing.assert_allclose(ad.center_statistics, [_anderson_darling(*pair) for pair in pairs])
    # SciPy standardises A² by its null mean, 1, and a deviation that depends only on the sizes.
    standardised = np.array([stats.anderson_ksamp(pair, midrank=False).statistic for pair in pairs])
    deviation = (ad.center_statistics - 1) / standardised
    np.testing.assert_allclose(deviation, deviation[0])
    assert deviation[0] == pytest.approx(math.sqrt(2 * (math.pi**2 - 9) / 3), rel=0.03)


@pytest.mark.parametrize("combine", ["max", "sum"])
@pytest.mark.parametrize(("name", "statistic"), [("ad", _anderson_darling), ("ks", _kolmogorov_smirnov)])
def test_pvalue_matches_enumeration(name, statistic, combine):
    pooled = np.random.default_rng(2).integers(3, size=(8, 2))
    result = fm.heller_test(pooled[:5], pooled[5:], univariate=name, combine=combine, rng=1)
    distances = [_distances(pooled, centre) for centre in result.centers]
    null = np.array(
        [
            getattr(np, combine)([statistic(d[list(first)], np.delete(d, first)) for d in distances])
            for first in itertools.combinations(range(8), 5)
        ]
    )
    assert result.centers.shape == (8, 2)
    assert result.statistic == pytest.approx(null[0])
    np.testing.assert_allclose(np.sort(result.null_distribution), np.sort(null))
    assert result.pvalue == np.mean(null >= null[0] - 1e-9)


def test_sees_a_change_of_scale_without_moments():
    x, y = np.random.default_rng(4).standard_cauchy((2, 200, 5))
    assert fm.heller_test(x, 2 * y, n_resamples=199, rng=0).pvalue == 1 / 200


@pytest.mark.parametrize("option", [{"n_centers": 0}, {"univariate": "t"}, {"combine": "min"}])
def test_bad_options_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        fm.heller_test([0, 1], [2, 3], **option)
