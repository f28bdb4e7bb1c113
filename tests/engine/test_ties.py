"""True ties count as ties, and nothing else does."""

import numpy as np
import pytest

import flashmmd as fm


@pytest.mark.parametrize("test", [fm.mmd_test, fm.mmd_fuse, fm.mmd_agg])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("m", "n"), [(700, 700), (1300, 41)])
@pytest.mark.every_isa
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
