"""MMD-FUSE's continuous priors, against numerical integration and optimisation of the formulas."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats
from scipy.spatial.distance import cdist

import flashmmd as fm

M, N = 30, 40
OPTIONS = {"n_resamples": 99, "rng": 0, "engine": "gram", "device": "cpu"}
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(M, 2)), 1.8 * RNG.normal(size=(N, 2))
DISTANCES = cdist(*[np.vstack([X, Y])] * 2)
Q = M * (M - 1)


def unbiased(gram):
    gram = gram * (1 - np.eye(M + N))
    value = gram[:M, :M].sum() / Q + gram[M:, M:].sum() / (N * (N - 1)) - 2 * gram[:M, M:].mean()
    return value, np.sqrt(np.sum(gram**2) / Q)


def term(bandwidth, lam):
    value, norm = unbiased(np.exp(-((DISTANCES / bandwidth) ** 2) / 2))
    return np.exp(lam * value / norm)


def grid_range():
    return [kernel.bandwidth for kernel in fm.mmd_fuse(X, Y, "gaussian", n_bandwidths=2, **OPTIONS).kernels]


@pytest.mark.parametrize("lam", [Q**0.5, Q])
def test_the_uniform_prior_is_an_integral(lam):
    low, high = grid_range()
    expected = np.log(integrate.quad(term, low, high, (lam,))[0] / (high - low))
    found = fm.mmd_fuse(X, Y, "gaussian", prior="continuous", lam=lam, **OPTIONS)
    assert found.statistic == pytest.approx(expected, rel=1e-4)


def test_a_distribution_as_the_prior():
    prior = stats.lognorm(1)
    expected = np.log(prior.expect(lambda h: term(h, Q**0.5), lb=0.02, ub=1e3))
    found = fm.mmd_fuse(X, Y, "gaussian", prior=prior, lam="paper", **OPTIONS)
    assert found.statistic == pytest.approx(expected, rel=3e-3)


def test_the_gamma_form_nears_its_supremum():
    prior, lam = stats.gamma(0.5, scale=1 / (0.5 * grid_range()[0] ** 2)), 3 * Q**0.5

    def objective(logs):
        shape, rate = np.exp(logs)
        posterior = stats.gamma(shape, scale=1 / rate)
        quantiles = posterior.ppf((np.arange(4000) + 0.5) / 4000)
        divergence = np.mean(posterior.logpdf(quantiles) - prior.logpdf(quantiles))
        return lam * unbiased((1 + DISTANCES**2 / (2 * rate)) ** -shape)[0] - divergence

    found = fm.mmd_fuse(X, Y, prior="gamma", normalize=False, lam=lam, **OPTIONS)
    best = found.kernels[np.argmax(found.kernel_weights)]
    start = np.log([best.alpha, best.alpha * best.bandwidth**2])
    assert found.statistic == pytest.approx(objective(start), abs=2e-3)
    supremum = -optimize.minimize(lambda logs: -objective(logs), start, method="Nelder-Mead", tol=1e-2).fun
    assert 0.98 * supremum < found.statistic


@pytest.mark.parametrize("prior", ["continuous", "gamma"])
def test_units_and_ties(prior):
    one, other = (fm.mmd_fuse(scale * X, scale * Y, prior=prior, **OPTIONS) for scale in (1, 1e-20))
    assert one.statistic == pytest.approx(other.statistic)
    assert fm.mmd_fuse([1, 1, 1, 1], [1, 1, 1, 9], prior=prior).pvalue == 1
    assert fm.mmd_fuse([0] * 5, [0] * 5, prior=prior).pvalue == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": "flat"}, "one of"),
        ({"prior": "continuous", "bandwidths": [1]}, "chooses the bandwidths"),
        ({"prior": "continuous", "kernels": fm.Gaussian(1)}, "family names"),
        ({"prior": "gamma", "kernels": "laplace"}, "own bank"),
        ({"prior": stats.norm()}, "positive bandwidths"),
    ],
)
def test_bad_priors(options, message):
    with pytest.raises(ValueError, match=message):
        fm.mmd_fuse(X, Y, **options)
