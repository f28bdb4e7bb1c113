"""An outlier that hides a plain difference in rounding is reported, whatever the sizes."""

import numpy as np
import pytest

import flashmmd as fm

TESTS = [fm.energy_test, fm.distance_test]


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("sizes", [(20, 44), (44, 20)])
def test_unequal_sizes_do_not_silence_the_warning(test, sizes):
    rng = np.random.default_rng(0)
    x, y = (rng.normal(size=(rows, 3)) for rows in sizes)
    x[0, 0] = 1e30
    with pytest.warns(UserWarning, match="outlier"):
        assert test(x, y + 5, permute="rows", n_resamples=99, rng=0).warnings


@pytest.mark.parametrize("test", TESTS)
def test_true_ties_and_a_mild_outlier_give_no_warning(test):
    rng = np.random.default_rng(0)
    test(rng.poisson(0.5, 20), rng.poisson(0.5, 44), n_resamples=99, rng=0)
    test([1e6, *rng.normal(size=19)], rng.normal(size=44), n_resamples=99, rng=0)
