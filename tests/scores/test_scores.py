import dataclasses
import json
import pickle

import numpy as np
import pytest
from scipy.linalg import sqrtm
from scipy.spatial.distance import cdist

import flashmmd as fm
from support import slow


def _embeddings(rng, m=150, n=90, shift=0.3, d=12):
    return np.abs(rng.normal(size=(m, d))), np.abs(rng.normal(shift * (np.arange(d) % 2), size=(n, d)))


def _dense_kid(x, y):
    xx, yy, xy = ((a @ b.T / x.shape[1] + 1) ** 3 for a, b in ((x, x), (y, y), (x, y)))
    return sum(k[~np.eye(len(k), dtype=bool)].mean() for k in (xx, yy)) - 2 * xy.mean()


def _dense_cmmd(x, y):
    x, y = (rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (x, y))
    xx, yy, xy = (np.exp(-cdist(a, b, "sqeuclidean") / 200).mean() for a, b in ((x, x), (y, y), (x, y)))
    return 1000 * (xx + yy - 2 * xy)


@pytest.mark.parametrize(("score", "dense"), [(fm.kid, _dense_kid), (fm.cmmd, _dense_cmmd)])
@pytest.mark.parametrize("sizes", [(150, 90), (2, 70), (64, 64)])
@pytest.mark.parametrize("standard_error", [True, False])
def test_kernel_scores_match_dense_formulas(score, dense, sizes, standard_error):
    x, y = (rows.astype(np.float32) for rows in _embeddings(np.random.default_rng(0), *sizes))
    found = score(x, y, standard_error=standard_error, device="cpu")
    assert found.value == pytest.approx(dense(x.astype(float), y.astype(float)), rel=1e-8)
    assert (found.standard_error is not None) == standard_error


@pytest.mark.cuda
@pytest.mark.parametrize("score", [fm.kid, fm.cmmd])
def test_kernel_scores_on_a_gpu(score):
    x, y = _embeddings(np.random.default_rng(0))
    found, expected = (score(x, y, device=device) for device in ("cuda", "cpu"))
    assert (found.value, found.standard_error) == pytest.approx((expected.value, expected.standard_error))


@pytest.mark.parametrize("score", [fm.kid, fm.cmmd])
@pytest.mark.parametrize(("shift", "most"), [slow(0, 1.5), (1.5, 1.15)])
def test_standard_error_matches_simulation(score, shift, most):
    rng = np.random.default_rng(1)
    found = [score(*_embeddings(rng, 90, 60, shift)) for _ in range(200)]
    typical = np.sqrt(np.mean([each.standard_error**2 for each in found]))
    assert 0.85 < typical / np.std([each.value for each in found]) < most


def test_the_interval_of_kid_covers_the_value_for_the_whole_population():
    rng = np.random.default_rng(1)
    x, y = _embeddings(rng, 1000, 1000, shift=1.5)
    truth = _dense_kid(x, y)
    drawn = ((rng.choice(x, 90, replace=False), rng.choice(y, 60, replace=False)) for _ in range(100))
    found = [fm.kid(*samples, confidence=0.8) for samples in drawn]
    assert 0.7 < np.mean([each.low <= truth <= each.high for each in found]) < 0.95
    assert f"80% confidence, the true KID lies between {found[0].low:.3g} and" in str(found[0])
    assert fm.kid(x[:50], y[:50], standard_error=False).low is None
    with pytest.raises(ValueError, match="confidence must lie strictly between 0 and 1"):
        fm.kid(x, y, confidence=95)


def test_a_negative_kid_and_the_bias_of_cmmd_are_explained():
    x, y = _embeddings(np.random.default_rng(0), shift=1.5)
    assert fm.kid(x, x).value < 0 == fm.kid(x, x).low
    assert ["below 0" in str(fm.kid(x, other)) for other in (x, y)] == [True, False]
    assert "biased upward, by up to 0.18 at these sizes" in str(fm.cmmd(x, y))


def test_kid_on_subsets_repeats_and_nears_kid_on_all_rows():
    x, y = _embeddings(np.random.default_rng(2))
    found = fm.kid(x, y, subset_size=40)
    assert found == fm.kid(x, y, n_subsets=100, subset_size=40, rng=found.seed)
    assert found.standard_error is None
    assert "not a standard error" in str(found)
    seeded = fm.kid(x, y, subset_size=40, rng=0)
    assert seeded.value == pytest.approx(fm.kid(x, y).value, abs=0.35 * seeded.subset_deviation)
    with pytest.raises(ValueError, match="subset_size is 1,000, but x has only 150 rows"):
        fm.kid(x, y, n_subsets=5)


def test_cmmd_ignores_the_length_of_rows():
    x, y = _embeddings(np.random.default_rng(3))
    assert fm.cmmd(x * 1e200, y * 1e-200).value == pytest.approx(fm.cmmd(x, y).value)
    assert fm.cmmd(x, x).value == pytest.approx(0, abs=1e-10)
    y[7] = 0
    with pytest.raises(ValueError, match="Row 7 of y is all zeros"):
        fm.cmmd(x, y)


def test_fid_matches_the_matrix_square_root():
    rng = np.random.default_rng(4)
    x, y = (rows @ rng.normal(size=(12, 12)) for rows in _embeddings(rng, 5000, 90))
    a, b = np.cov(x.T), np.cov(y.T)
    expected = np.sum((x.mean(0) - y.mean(0)) ** 2) + np.trace(a + b - 2 * sqrtm(a @ b).real)
    assert fm.fid(x, y).value == pytest.approx(expected, rel=1e-9)
    assert fm.fid([0, 2], [4, 7, 10]).value == pytest.approx(36 + (3 - 2**0.5) ** 2)


def test_fid_keeps_its_digits():
    x, y = np.random.default_rng(5).integers(256, size=(2, 60, 5))
    expected = fm.fid(x / 1, y / 1).value
    assert fm.fid(x.astype(np.uint8), y.astype(np.uint8)).value == pytest.approx(expected, rel=1e-12)
    assert fm.fid(x + 2**60, y + 2**60).value == pytest.approx(expected, rel=1e-12)
    assert fm.fid(x * 1e-100, y * 1e-100).value * 1e200 == pytest.approx(expected, rel=1e-12)
    assert fm.fid(np.ones((5, 2)), np.ones((7, 2))).value == 0
    with pytest.raises(ValueError, match="overflows"):
        fm.fid(x * 1e200, y * 1e200)


def test_fid_with_singular_covariances():
    x = np.random.default_rng(6).normal(size=(20, 50))
    with pytest.warns(UserWarning, match="50 columns, but x has 20 rows and y has 20 rows"):
        found = fm.fid(x, 2 * x)
    assert found.value == pytest.approx(np.sum(x.mean(0) ** 2) + x.var(0, ddof=1).sum(), rel=1e-12)
    repeated = np.tile(x, (4, 1))
    assert fm.fid(repeated, repeated).value < 1e-11


@pytest.mark.parametrize(
    "score", [fm.kid, fm.cmmd, fm.fid, lambda x, y: fm.kid(x, y, subset_size=9, n_subsets=2)]
)
def test_a_score_is_a_plain_read_only_number_and_refuses_nan(score):
    x, y = _embeddings(np.random.default_rng(7))
    found = score(x, y)
    assert pickle.loads(pickle.dumps(found)) == found
    assert json.loads(json.dumps(found.to_dict())) == found.to_dict()
    assert float(found) == found.value == found.to_dict()["value"]
    assert f"{found:.3f}" == f"{found.value:.3f}"
    assert f"{found.name} = {found.value:.6g}" in str(found)
    with pytest.raises(dataclasses.FrozenInstanceError):
        found.value = 0
    y[3, 2] = np.nan
    with pytest.raises(ValueError, match="y has NaN at row 3, column 2"):
        score(x, y)


@pytest.mark.parametrize("standard_error", [True, False])
def test_kid_overflow_is_an_error(standard_error):
    x, y = _embeddings(np.random.default_rng(8))
    with pytest.raises(ValueError, match="overflows"):
        fm.kid(x * 1e60, y, standard_error=standard_error)


def test_a_score_serves_as_a_distance():
    x, y = _embeddings(np.random.default_rng(9), shift=1)
    result = fm.distance_test(x, y, fm.fid, n_resamples=39, rng=0)
    assert (result.statistic, result.pvalue) == pytest.approx((fm.fid(x, y).value, 1 / 40))
