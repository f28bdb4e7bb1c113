import itertools
import re

import numpy as np
import pytest
from scipy import stats

import flashmmd as fm
from flashmmd._learned import location_features
from flashmmd._learned.location_features import MeanEmbedding, SmoothCharacteristic, criterion

both = pytest.mark.parametrize("test", [fm.me_test, fm.scf_test])


def samples(m, n, d=2, seed=0):
    rng = np.random.default_rng(seed)
    return 30 * rng.normal(size=(m, d)) + 120, 30 * rng.normal(size=(n, d)) + 100


def features(result, rows):
    """From the public attributes alone."""
    if hasattr(result, "locations"):
        return np.exp(-((rows[:, None] - result.locations) ** 2).sum(axis=2) / (2 * result.width**2))
    centred = rows - result.center
    phases = centred @ result.frequencies.T
    envelope = np.exp(-(centred**2).sum(axis=1, keepdims=True) / (2 * result.width**2))
    return envelope * np.hstack([np.sin(phases), np.cos(phases)])


def hotelling(a, b):
    """The textbook T², with the covariance within samples."""
    m, n, difference = len(a), len(b), a.mean(axis=0) - b.mean(axis=0)
    within = ((m - 1) * np.cov(a.T) + (n - 1) * np.cov(b.T)) / (m + n - 2)
    return m * n / (m + n) * difference @ np.linalg.solve(within, difference)


def with_two_features(test, *data, **options):
    count = {"n_locations": 2} if test is fm.me_test else {"n_frequencies": 1}
    return test(*data, rng=0, **count, **options)


@pytest.mark.parametrize("family", [MeanEmbedding(), SmoothCharacteristic()])
def test_gradients_match_finite_differences(family):
    rng = np.random.default_rng(0)
    rows, labels, points = rng.normal(size=(50, 3)), np.arange(50) < 20, rng.normal(size=(4, 3))

    def value(points, log_width):
        return criterion(family.features(rows, points, np.exp(log_width))[0], labels)[0]

    values, pull_back = family.features(rows, points, np.exp(0.3))
    in_points, in_log_width = pull_back(criterion(values, labels)[1])
    steps = 1e-6 * np.eye(12).reshape(12, 4, 3)
    expected = [(value(points + step, 0.3) - value(points - step, 0.3)) / 2e-6 for step in steps]
    np.testing.assert_allclose(in_points.ravel(), expected, rtol=1e-5, atol=1e-7)
    assert in_log_width == pytest.approx((value(points, 0.300001) - value(points, 0.299999)) / 2e-6, rel=1e-5)


@both
def test_the_pvalue_is_that_of_hotelling_over_all_labellings(test):
    result = with_two_features(test, *samples(100, 70))
    x, y = samples(6, 4, seed=1)
    values = features(result, np.vstack([x, y]))
    subsets = map(list, itertools.combinations(range(10), 6))
    squares = np.array([hotelling(values[own], np.delete(values, own, axis=0)) for own in subsets])
    found = result.retest(x, y)
    assert found.pvalue == np.mean(squares >= squares[0])
    assert found.statistic == pytest.approx(10 * squares[0] / (8 + squares[0]))
    assert found.enumerated


@both
def test_two_values_give_pearsons_statistic_and_count_ties(test):
    rng = np.random.default_rng(0)
    result = test(rng.random(80) < 0.8, rng.random(80) < 0.3, rng=0)
    found = result.retest([1, 1, 0, 1, 1, 1], [0, 1, 0, 0, 1, 0])
    table = [[5, 1], [2, 4]]
    assert found.degrees_of_freedom == 1
    assert found.statistic == pytest.approx(stats.chi2_contingency(table, correction=False)[0])
    assert found.pvalue == pytest.approx(stats.fisher_exact(table)[1])


@both
def test_the_chi_squared_law_says_it_is_asymptotic(test):
    exact, law = (with_two_features(test, *samples(60, 90), null=null) for null in ("permutation", "chi2"))
    assert law.statistic == pytest.approx(exact.statistic)
    assert law.pvalue == pytest.approx(stats.chi2.sf(exact.statistic, 2))
    assert law.null_distribution is None
    assert re.search("asymptotic|approximate", str(law))


@both
def test_the_chi_squared_law_warns_where_it_rejects_too_often(test):
    result = test(*samples(200, 200), null="chi2", rng=0)
    with pytest.warns(UserWarning, match="null='permutation'"):
        result.retest(*samples(100, 5, seed=1))


@both
def test_the_ascent_improves_on_its_start(test, monkeypatch):
    x, y = np.random.default_rng(0).normal(size=(2, 600, 20))
    y[:, 0] += 1
    optimised = with_two_features(test, x, y)
    monkeypatch.setattr(location_features, "_MOST_STEPS", 0)
    assert optimised.statistic > 1.5 * with_two_features(test, x, y).statistic
    assert optimised.reject


def test_a_location_finds_the_difference():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(1000, 1100, size=(2, 2000, 2))
    y[rng.random(2000) < 0.15] = [1070, 1020]
    result = fm.me_test(x, y, n_locations=1, rng=0)
    assert np.linalg.norm(result.locations - [1070, 1020], axis=1).min() < 3


@both
@pytest.mark.parametrize(("unit", "offset"), [(1e-200, 0), (1e200, 0)])
def test_origin_and_units_change_nothing(test, unit, offset):
    x, y = fm.datasets.blobs(300, rng=2)
    plain, moved = test(x, y, rng=0), test(x * unit + offset, y * unit + offset, rng=0)
    assert (moved.statistic, moved.width / unit) == pytest.approx((plain.statistic, plain.width))
    assert moved.pvalue == plain.pvalue


@both
def test_integer_images_give_points_shaped_like_them(test):
    x, y = (rows.clip(0, 255).astype(np.uint8).reshape(-1, 2, 3) for rows in samples(60, 45, d=6))
    result = test(x, y, rng=0)
    assert result.to_dict() == test(x.astype(float), y.astype(float), rng=0).to_dict()
    points = result.to_dict()["locations" if test is fm.me_test else "frequencies"]
    assert np.shape(points) == (10, 2, 3)


@both
def test_equal_rows_give_no_evidence_under_the_chi_squared_law(test):
    assert test(np.full((30, 2), 0.1), np.full((20, 2), 0.1), null="chi2", rng=0).pvalue == 1


@both
def test_an_outlier_does_not_hide_a_difference(test):
    x, y = samples(400, 400)
    x[[5, 50, 150, 300]] = 1e150
    assert test(x, y, rng=0).pvalue < 0.01


@both
def test_fewer_rows_than_features_leave_some_power(test):
    x, y = np.random.default_rng(0).normal(size=(2, 10))
    assert test(x, y + 50, rng=0).reject


def test_bad_options_are_explained():
    with pytest.raises(ValueError, match="'permutation', 'chi2'"):
        fm.me_test(*samples(20, 20), null="normal")
    with pytest.raises(ValueError, match="n_frequencies"):
        fm.scf_test(*samples(20, 20), n_frequencies=0)
