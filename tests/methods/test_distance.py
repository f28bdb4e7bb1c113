import itertools
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

import flashmmd as fm
from flashmmd._base.seed import Seed
from flashmmd._methods.sliced import directions


def _mean_gap(a, b):
    return abs(a.mean() - b.mean())


@pytest.mark.parametrize(("m", "n"), [(41, 23), (23, 41), (30, 30)])
def test_sliced_distance_matches_scipy_under_every_labelling(m, n):
    rng = np.random.default_rng(m)
    x, y = rng.poisson(2, (m, 3)), rng.normal(2, size=(n, 3))
    lines = np.vstack(list(directions(18, 3, Seed(5))))
    np.testing.assert_allclose(np.linalg.norm(lines, axis=1), 1)

    def sliced(a, b):
        return np.mean([stats.wasserstein_distance(a @ line, b @ line) for line in lines])

    native = fm.distance_test(x, y, n_directions=18, n_resamples=70, rng=5)
    called = fm.distance_test(x, y, sliced, n_resamples=70, rng=5)
    assert native.statistic == pytest.approx(sliced(x, y), rel=1e-12)
    np.testing.assert_allclose(native.null_distribution, called.null_distribution, rtol=1e-12)
    assert native.pvalue == called.pvalue


def test_a_shift_gives_its_mean_projection():
    """A uniform direction in three dimensions has a uniform coordinate."""
    x = np.random.default_rng(0).normal(size=(20, 3))
    result = fm.distance_test(x, x + np.array([0, 2, 0]), n_directions=4000, n_resamples=20, rng=0)
    assert result.statistic == pytest.approx(1, abs=0.03)


def test_more_resamples_extend_the_same_null():
    x, y = np.random.default_rng(0).normal(size=(2, 20))
    native = fm.distance_test(x, y, n_resamples=4200, rng=0)
    called = fm.distance_test(
        x, y, lambda a, b: np.abs(np.sort(a) - np.sort(b)).mean(), n_resamples=4200, rng=0
    )
    np.testing.assert_allclose(native.null_distribution, called.null_distribution)


@pytest.mark.parametrize("seed", range(8))
def test_rounding_does_not_break_ties(seed):
    whole = np.random.default_rng(seed).integers(5, size=9)
    splits = [(whole[list(own)], np.delete(whole, own)) for own in itertools.combinations(range(9), 4)]
    gaps = [abs(Fraction(int(a.sum()), 4) - Fraction(int(b.sum()), 5)) for a, b in splits]
    areas = [round(20 * stats.wasserstein_distance(a, b)) for a, b in splits]
    x, y = np.split(whole / 10 + 0.7, [4])
    for distance, null in (
        (_mean_gap, gaps),
        (None, areas),
        (lambda a, b: np.float32(_mean_gap(a, b)), gaps),
    ):
        assert fm.distance_test(x, y, distance, rng=0).pvalue == np.mean([value >= null[0] for value in null])


@pytest.mark.parametrize("m", [3, 6])
def test_an_asymmetric_distance_matches_scipy(m):
    x, y = np.split(np.random.default_rng(m).normal(size=9), [m])

    def excess(a, b):
        return a.max() - b.mean()

    expected = stats.permutation_test((x, y), excess, alternative="greater")
    result = fm.distance_test(x, y, excess)
    assert (result.statistic, result.pvalue) == pytest.approx((expected.statistic, expected.pvalue))


def test_every_call_gets_fresh_float_rows_in_one_shuffled_order():
    pooled, calls = np.arange(120, dtype=np.uint8).reshape(30, 2, 2), []

    def record(a, b):
        assert (a.shape, b.shape, a.dtype) == ((18, 2, 2), (12, 2, 2), np.float64)
        calls.extend([a[:, 0, 0].tolist(), b[:, 0, 0].tolist()])
        a[:] = b[:] = -1
        return 0

    assert fm.distance_test(pooled[:18], pooled[18:], record, n_resamples=20, rng=0).pvalue == 1
    assert len(calls) == 2 * 21
    assert sorted(calls[0]) == pooled[:18, 0, 0].tolist() != calls[0]
    assert sorted(calls[-2] + calls[-1]) == pooled[:, 0, 0].tolist()
    precedes = {pair for call in calls for pair in itertools.combinations(call, 2)}
    assert not any((second, first) in precedes for first, second in precedes)


@pytest.mark.parametrize(
    ("distance", "error", "message"),
    [
        (lambda a, b: np.nan, ValueError, "NaN for the observed"),
        (lambda a, b: 1 if a.max() < 5 else np.nan, ValueError, "NaN for relabelling 1"),
        (lambda a, b: np.inf, ValueError, "inf for"),
        (lambda a, b: a - b, TypeError, r"shape \(4,\)"),
        (lambda a, b: None, TypeError, "NoneType"),
        (stats.ks_2samp, TypeError, "statistic"),
        ("wasserstein", TypeError, "function of two samples"),
    ],
)
def test_bad_distances_are_explained(distance, error, message):
    with pytest.raises(error, match=message):
        fm.distance_test([1, 2, 3, 4], [5, 6, 7, 8], distance)


def test_directions_need_the_default_distance():
    with pytest.raises(ValueError, match="n_directions"):
        fm.distance_test([1, 2], [3, 4], _mean_gap, n_directions=5)
