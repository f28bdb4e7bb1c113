"""The power criterion and its gradients, against dense formulas, enumeration and simulation."""

import itertools

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

import flashmmd as fm
from flashmmd._learned.ard import log_weight_gradient
from flashmmd._learned.criterion import GaussianCriterion, mmd2_and_variance
from flashmmd._learned.deep import deep_criterion
from support import on_cpu


def gaussian(z, bandwidth=1.0):
    return np.exp(-cdist(z, z, "sqeuclidean") / (2 * bandwidth**2))


def dense_moments(k, m):
    n = len(k) - m
    mmd2 = (k[:m, :m].sum() - m) / (m * (m - 1)) + (k[m:, m:].sum() - n) / (n * (n - 1))
    witness = k[:, :m].mean(axis=1) - k[:, m:].mean(axis=1)
    variance = 4 * witness[:m].var() / m + 4 * witness[m:].var() / n
    return mmd2 - 2 * k[:m, m:].mean(), variance * 2 * m * n / (m + n)


def dense_criterion(k, m):
    mmd2, variance = dense_moments(k, m)
    return mmd2 / np.sqrt(variance + 1e-8)


def tiled_moments(z, m, bandwidths):
    with on_cpu() as runtime:
        return mmd2_and_variance(GaussianCriterion(z, m, runtime).sums(bandwidths), m)


def central_differences(function, point):
    steps = 1e-6 * np.eye(point.size).reshape(-1, *point.shape)
    return np.reshape([(function(point + h) - function(point - h)) / 2e-6 for h in steps], point.shape)


@pytest.mark.parametrize(("m", "n"), [(2, 2), (7, 30), (301, 250)])
def test_tiled_moments_match_the_dense_ones(isa, m, n):
    z = np.random.default_rng(0).normal(size=(m + n, 3)) + 1e4
    z[m:, 0] += 1
    expected = np.transpose([dense_moments(gaussian(z, h), m) for h in (0.3, 1, 5)])
    np.testing.assert_allclose(tiled_moments(z, m, [0.3, 1, 5]), expected, rtol=1e-8, atol=1e-14)


def test_variance_is_that_of_liu_et_al_averaged_over_pairings():
    n, z = 5, np.random.default_rng(1).normal(size=(10, 2))
    published = []
    for pairing in itertools.permutations(range(n, 2 * n)):
        k = gaussian(z[[*range(n), *pairing]])
        h = k[:n, :n] + k[n:, n:] - k[:n, n:] - k[n:, :n]
        published.append(4 / n**3 * (h.sum(axis=1) ** 2).sum() - 4 / n**4 * h.sum() ** 2)
    assert tiled_moments(z, n, [1.0])[1][0] == pytest.approx(np.mean(published), rel=1e-10)


def test_variance_predicts_the_spread_for_unequal_sizes():
    m, n, rng = 60, 240, np.random.default_rng(2)
    draws = (np.vstack([rng.normal(size=(m, 1)), rng.normal(1.5, 2, (n, 1))]) for _ in range(600))
    mmd2, variance = np.hstack([tiled_moments(z, m, [1.0]) for z in draws])
    assert variance.mean() * (m + n) / (2 * m * n) == pytest.approx(mmd2.var(), rel=0.2)


def test_ard_gradient():
    z = np.random.default_rng(3).normal(size=(19, 4))
    criterion, gradient = log_weight_gradient(z, 7)
    assert criterion == pytest.approx(dense_criterion(gaussian(z), 7))
    expected = central_differences(lambda w: dense_criterion(gaussian(z * np.exp(w)), 7), np.zeros(4))
    np.testing.assert_allclose(gradient, expected, atol=1e-7)


def test_deep_gradients():
    torch = pytest.importorskip("torch")
    features, rows = np.split(np.random.default_rng(4).normal(size=(13, 5)), [3], axis=1)

    def dense(features=features, rows=rows, epsilon=0.3):
        return dense_criterion(((1 - epsilon) * gaussian(features) + epsilon) * gaussian(rows), 5)

    criterion, gradients = deep_criterion(torch.tensor(features), torch.tensor(rows), 0.3, 5)
    assert criterion == pytest.approx(dense())
    points = {"features": features, "rows": rows, "epsilon": np.array(0.3)}
    for gradient, (name, point) in zip(gradients, points.items(), strict=True):
        expected = central_differences(lambda value, name=name: dense(**{name: value}), point)
        np.testing.assert_allclose(gradient.numpy(), expected, atol=1e-7)


def training_rows(result, x, y):
    return np.vstack([x[result.train_rows[0]], y[result.train_rows[1]]]), len(result.train_rows[0])


def test_split_picks_the_best_of_the_published_grid():
    x, y = fm.datasets.gaussian_mixture(160, std=3, rng=5)
    result = fm.mmd_split(x, y[:120], rng=0)
    z, m = training_rows(result, x, y)
    distances = np.concatenate([pdist(z), np.zeros(len(z))])
    distances = np.sort(np.where(distances > 0, distances, np.median(distances)))
    grid = np.linspace(distances[len(distances) // 20] / 2, 2 * distances[len(distances) * 19 // 20], 100)
    assert result.bandwidth == pytest.approx(max(grid, key=lambda h: dense_criterion(gaussian(z, h), m)))


def test_optimized_finds_the_peak():
    x, y = fm.datasets.gaussian_mixture(240, std=4, rng=6)
    result = fm.mmd_optimized(x, y[:200], rng=0)
    z, m = training_rows(result, x, y)
    best = max(dense_criterion(gaussian(z, h), m) for h in np.geomspace(0.3, 100, 200))
    assert dense_criterion(gaussian(z, result.bandwidth), m) > best * (1 - 1e-4)
