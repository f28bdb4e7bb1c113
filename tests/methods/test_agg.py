import itertools

import numpy as np
import pytest

import flashmmd as fm
import oracle
from flashmmd._base.seed import Seed, Stream
from flashmmd._units.labellings import random_pairs

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(6, 2)), RNG.normal(1, size=(6, 2))


def min_p(values, weights):
    """The p-values, per kernel and overall, by comparing every pair of labellings."""
    pvalues = np.mean(values[:, None, :] >= values[:, :, None] - 1e-12, axis=2)
    standardised = (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)
    scores = np.dstack([-np.round(pvalues / weights[:, None], 9), np.round(standardised, 7)])
    best = [max(map(tuple, scores[:, b])) for b in range(values.shape[1])]
    return pvalues[:, 0], np.mean([score >= best[0] for score in best])


@pytest.mark.parametrize(
    ("name", "shares"),
    [
        ("uniform", [1, 1, 1, 1]),
        ("decreasing", [1, 1 / 2, 1 / 3, 1 / 4]),
        ("increasing", [1 / 4, 1 / 3, 1 / 2, 1]),
        ("centred", [1 / 2, 1, 1, 1 / 2]),
        ("centred", [1 / 2, 1, 1 / 2]),
    ],
)
def test_pvalues_match_enumeration(exact_backend, name, shares):
    weights = np.tile(shares, 2) / (2 * np.sum(shares))
    result = fm.mmd_agg(X, Y[:5], n_bandwidths=len(shares), weights=name, **exact_backend)
    values = oracle.permuted_mmd2(np.vstack([X, Y[:5]]), oracle.all_labellings(6, 5), result.kernels)
    each, overall = min_p(values, weights)
    assert result.kernel_weights == pytest.approx(weights)
    assert result.kernel_pvalues == pytest.approx(each)
    assert result.pvalue == pytest.approx(overall) == result.kernel_adjusted_pvalues.min()
    assert result.statistic == pytest.approx(-np.min(each / weights), abs=1e-9)
    assert result.pvalue == np.mean(result.null_distribution >= result.statistic)


def test_weights_follow_families_and_bandwidths_not_positions():
    kernels = [fm.Gaussian(2), fm.Energy(), fm.Gaussian(1)]
    assert fm.mmd_agg(X, Y, kernels, weights="decreasing").kernel_weights == pytest.approx(
        [1 / 6, 1 / 2, 1 / 3]
    )


def test_kernel_of_zero_weight_is_left_out():
    result = fm.mmd_agg(X, Y, [fm.Gaussian(0.3), fm.Gaussian(2)], weights=[1, 0])
    assert result.pvalue == fm.mmd_test(X, Y, fm.Gaussian(0.3)).pvalue
    assert result.kernel_adjusted_pvalues[1] == 1


def test_the_bandwidths_follow_the_published_grid(backend):
    z = np.random.default_rng(1).poisson(2, (200, 2)) * 1e-4
    result = fm.mmd_agg(z[:80], z[80:], n_resamples=19, rng=0, **backend)
    for kernels, metric, conversion in (
        (result.kernels[:10], "l1", 1),
        (result.kernels[10:], "l2", 0.5**0.5),
    ):
        distances = oracle.distances(z, metric)[np.triu_indices(200, 1)]
        positive = np.sort(distances[distances > 0])
        grid = conversion * np.geomspace(positive[len(positive) // 20] / 2, 2 * positive[-1], 10)
        assert [kernel.bandwidth for kernel in kernels] == pytest.approx(grid, rel=1e-5)


def test_wild_bootstrap_against_all_swaps(backend):
    kernels = [fm.Gaussian(1), fm.Laplace(2)] + ([fm.Linear()] if backend["engine"] == "gram" else [])
    result = fm.mmd_agg(X, Y, kernels, resampling="wild", rng=3, **backend)
    order = Seed(3).generator(Stream.ROW_ORDER).permutation(12)
    pairs = np.vstack([X, Y])[order[random_pairs(order < 6, Seed(3))]]
    swaps = np.array(list(itertools.product((0, 1), repeat=6)))
    values = np.array(
        [[oracle.paired_mmd2(pairs[range(6), s], pairs[range(6), 1 - s], k) for s in swaps] for k in kernels]
    )
    each, overall = min_p(values, result.kernel_weights)
    assert result.kernel_statistics == pytest.approx(values[:, 0], abs=1e-12 if len(kernels) == 3 else 1e-3)
    assert result.kernel_pvalues == pytest.approx(each)
    assert (result.pvalue, len(result.null_distribution)) == (pytest.approx(overall), 64)


@pytest.mark.parametrize("resampling", ["permutation", "wild"])
def test_few_resamples_still_reject(backend, resampling):
    """Twenty kernels and 99 resamples: without the tie-break, several labellings would share the least p."""
    x, y = np.random.default_rng(2).normal(size=(2, 60, 2))
    assert fm.mmd_agg(x, y + 1.5, resampling=resampling, n_resamples=99, rng=0, **backend).pvalue == 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"resampling": "wild"}, "equal size, but x has 6 rows and y has 5"),
        ({"resampling": "bootstrap"}, "resampling must be one of"),
        ({"weights": "flat"}, "weights must be one of"),
        ({"weights": [1]}, "one weight for each"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        fm.mmd_agg(X, Y[:5], **options)
