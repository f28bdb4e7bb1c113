"""The samplers against their formulas."""

import numpy as np
import pytest
from scipy import stats

from flashmmd import datasets


def test_the_gaussian_mixture_has_one_wider_corner():
    x, y = datasets.gaussian_mixture(40_000, std=2, rng=0)
    for sample, widest in ((x, 1), (y, 2)):
        corner, noise = (sample < 0).all(axis=1), sample - 20 * np.sign(sample)
        assert corner.mean() == pytest.approx(0.25, abs=0.01)
        assert (noise[corner].std(), noise[~corner].std()) == pytest.approx((widest, 1), rel=0.02)


@pytest.mark.parametrize("d", [1, 2])
def test_perturbed_uniform_has_the_published_density(d):
    def g(u):
        bumps = (np.exp(-1 / np.maximum(1 - (4 * u + shift) ** 2, 1e-9)) for shift in (3, 1))
        return next(bumps) - next(bumps)

    x, y = datasets.perturbed_uniform(60_000, d=d, amplitude=0.7, waves=3, random_signs=False, rng=0)
    fine = (np.arange(2400) + 0.5) / 2400
    axis = sum(g(3 * fine - nu) for nu in (1, 2, 3)).reshape(24, -1).mean(axis=1)
    density = 1 + 0.7 * np.e**d * (axis if d == 1 else np.outer(axis, axis))
    for sample, expected in ((x, density), (y, np.ones_like(density))):
        counts = np.histogramdd(sample, 24, [(0, 1)] * d)[0].ravel()
        assert stats.chisquare(counts, expected.ravel() * 60_000 / expected.sum()).pvalue > 1e-3


def test_signs_are_redrawn():
    firsts = [
        np.mean(datasets.perturbed_uniform(2000, amplitude=1, rng=seed)[0] < 0.25) for seed in range(12)
    ]
    assert min(firsts) < 0.15 < 0.35 < max(firsts)


@pytest.mark.parametrize("null", [False, True])
def test_blobs_have_the_published_covariances(null):
    x, y = datasets.blobs(90_000, null=null, rng=0)
    published = np.array([-20, -22, -24, -26, 0, 20, 22, 24, 26]) / 1000
    for sample, covariances in ((x, 0 * published), (y, published * (not null))):
        blob = np.clip(np.rint(sample), 0, 2) @ [3, 1]
        for i, c in enumerate(covariances):
            np.testing.assert_allclose(np.cov(sample[blob == i].T), [[0.03, c], [c, 0.03]], atol=0.002)


@pytest.mark.parametrize("null", [False, True])
def test_hdgm_has_the_published_correlations(null):
    x, y = datasets.hdgm(20_000, d=150, null=null, rng=0)
    for sample, strength in ((x, 0), (y, 0.5 * (not null))):
        upper = sample.mean(axis=1) > 0.25
        found = [np.corrcoef(sample[mode, :2].T)[0, 1] for mode in (~upper, upper)]
        assert found == pytest.approx([strength, -strength], abs=0.04)


def test_an_amplitude_that_makes_the_density_negative_is_refused():
    with pytest.raises(ValueError, match="negative"):
        datasets.perturbed_uniform(5, amplitude=2)
