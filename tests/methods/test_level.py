"""The level is exact. bench/calibration.py is the long version."""

import functools

import numpy as np
import pytest
from scipy import stats

import cases
import flashmmd as fm
import oracle

TESTS = {
    "single": fm.mmd_test,
    "fuse": functools.partial(fm.mmd_fuse, n_bandwidths=3),
    "agg": functools.partial(fm.mmd_agg, n_bandwidths=3),
}


@pytest.mark.parametrize("name", TESTS)
@pytest.mark.parametrize("null", cases.NULLS)
@pytest.mark.hardware
def test_null_pvalues_are_uniform(backend, name, null):
    rng = np.random.default_rng(0)
    pvalues = [
        TESTS[name](*cases.NULLS[null](rng, 25), n_resamples=39, rng=rng, **backend).pvalue for _ in range(80)
    ]
    grid = np.arange(1, 41) / 40
    excess = np.mean(np.array(pvalues)[:, None] <= grid + 1e-12, axis=0) - grid
    bound = stats.kstwo(80).ppf(0.999)
    assert excess.max() < bound
    assert null == "tied" or excess.min() > -bound


@pytest.mark.parametrize("name", TESTS)
@pytest.mark.parametrize("tied", [False, True])
def test_level_holds_over_every_split(backend, name, tied):
    """Not a simulation: of all the ways to split one pooled sample, at most a share p has p-value <= p."""
    rng = np.random.default_rng(1)
    z = rng.integers(3, size=(9, 2)) / 10 if tied else rng.normal(size=(9, 2))
    pvalues = np.array(
        [TESTS[name](z[a], z[~a], rng=0, **backend).pvalue for a in oracle.all_labellings(3, 6)]
    )
    shares = np.mean(pvalues[:, None] <= pvalues, axis=0)
    assert (shares <= pvalues + 1e-12).all()
    assert tied or shares == pytest.approx(pvalues)


@pytest.mark.parametrize("name", TESTS)
def test_tuning_cannot_see_the_labels(backend, name):
    """Moving the boundary between the samples leaves the bank and the engine as they were."""
    z = np.random.default_rng(2).normal(size=(300, 2))
    z[:100] += 3
    first, second = (TESTS[name](z[:m], z[m:], n_resamples=19, rng=0, **backend) for m in (100, 217))
    assert (first.kernels, first.engine) == (second.kernels, second.engine)


def test_pilot_rows_are_not_taken_by_position(monkeypatch):
    from flashmmd._engine.histogram import Pilot

    seen, original = [], Pilot.of

    def spy(points, sample, distances_from):
        seen.append(points.take(sample[:32])[:, 0])
        return original(points, sample, distances_from)

    monkeypatch.setattr(Pilot, "of", spy)
    x, y = np.zeros(500), np.ones(500)
    fm.mmd_test(x, y, engine="count", rng=0)
    fm.permuted_mmd2(np.r_[x, y], np.arange(1000) < 500, fm.Gaussian(1), engine="count", rng=0)
    assert [8 <= np.sum(rows == rows[0]) <= 24 for rows in seen] == [True, True]


@pytest.mark.parametrize("test", [fm.mmd_test, fm.mmd_fuse, fm.mmd_agg])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("m", "n"), [(700, 700), (1300, 41)])
def test_ties_survive_many_tiles(backend, test, dtype, m, n):
    """On two-valued data the statistic depends on one count, so the ties are known."""
    rng = np.random.default_rng(3)
    x, y = (np.where(rng.random((size, 1)) < 0.3, [0.1, 0.7], [0.4, -0.2]).astype(dtype) for size in (m, n))
    result = test(x, y, fm.Gaussian(0.9), n_resamples=199, rng=0, **backend)
    single = fm.mmd_test(x, y, fm.Gaussian(0.9), n_resamples=199, rng=0, **backend)
    ones = np.sum(x[:, 0] == x[0, 0]) + np.sum(y[:, 0] == x[0, 0])
    in_y = np.arange(max(0, ones - m), min(n, ones) + 1)
    in_x = ones - in_y
    split_share = (in_x * (n - in_y) + in_y * (m - in_x)) / (m * n)
    possible = split_share - in_x * (m - in_x) / (m * (m - 1)) - in_y * (n - in_y) / (n * (n - 1))
    possible = np.round(2 * (1 - np.exp(-0.9 / (2 * 0.81))) * possible, 13)
    snapped = possible[
        np.abs(np.r_[single.statistic, single.null_distribution][:, None] - possible).argmin(axis=1)
    ]
    assert np.sum(snapped == snapped[0]) > 2
    assert result.pvalue == np.mean(snapped >= snapped[0])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tolerance_is_far_below_the_null_deviation(backend, dtype):
    """A wide kernel at a large size has the smallest deviation; still no false tie may inflate p."""
    x, y = np.random.default_rng(4).normal(size=(2, 1500, 2)).astype(dtype)
    result = fm.mmd_test(x, y, fm.Gaussian(300), n_resamples=199, rng=0, **backend)
    assert result.pvalue == (1 + np.sum(result.null_distribution >= result.statistic)) / 200
