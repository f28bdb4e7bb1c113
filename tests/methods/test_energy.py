import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

import flashmmd as fm


def _classical(x, y, power):
    between, first, second = ((cdist(a, b) ** power).mean() for a, b in ((x, y), (x, x), (y, y)))
    return len(x) * len(y) / (len(x) + len(y)) * (2 * between - first - second)


def test_matches_scipy_in_one_dimension(exact_backend):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=70), rng.exponential(size=31)
    result, expected = (
        fm.energy_test(x, y, n_resamples=30, rng=0, **exact_backend),
        stats.energy_distance(x, y) ** 2,
    )
    assert result.kernel_statistics[0] == pytest.approx(expected, rel=1e-10)
    assert result.statistic == pytest.approx(70 * 31 / 101 * expected, rel=1e-10)


@pytest.mark.parametrize("power", [0.5, 1, 2])
@pytest.mark.parametrize("m", [3, 5, 7])
def test_matches_enumeration(exact_backend, m, power):
    pooled = np.random.default_rng(m).integers(3, size=(10, 2)) / 10
    splits = itertools.combinations(range(10), m)
    null = np.array([_classical(pooled[list(own)], np.delete(pooled, own, 0), power) for own in splits])
    result = fm.energy_test(pooled[:m], pooled[m:], power=power, rng=0, **exact_backend)
    np.testing.assert_allclose(np.sort(result.null_distribution), np.sort(null), atol=1e-12)
    assert result.pvalue == np.mean(null >= null[0] - 1e-10)


@pytest.mark.parametrize("m", [300, 120])
def test_count_engine_agrees_with_gram(m):
    x, y = np.split(np.random.default_rng(1).normal(size=(600, 4)), [m])
    count, gram = (fm.energy_test(x, y, n_resamples=200, rng=0, engine=name) for name in ("count", "gram"))
    assert count.engine == "count"
    deviation = gram.null_distribution.std()
    assert np.sqrt(np.mean((count.null_distribution - gram.null_distribution) ** 2)) < 0.01 * deviation
    assert count.statistic == pytest.approx(_classical(x, y, 1), abs=0.03 * deviation)


@pytest.mark.parametrize("power", [0, 2.5])
def test_power_must_give_a_distance(power):
    with pytest.raises(ValueError, match="power must be"):
        fm.energy_test([0, 1], [2, 3], power=power)
