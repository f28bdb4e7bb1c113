import numpy as np
import pytest

import flashmmd as fm

X, Y = np.random.default_rng(0).normal(size=(2, 30, 2))
TESTS = [fm.mmd_test, fm.mmd_fuse, fm.mmd_agg]


@pytest.mark.parametrize(
    ("test", "resamples", "kernels"),
    [(fm.mmd_test, 2000, 1), (fm.mmd_fuse, 2000, 20), (fm.mmd_agg, 4000, 20)],
)
def test_defaults_and_the_statistics_of_the_kernels(test, resamples, kernels):
    result = test(X, Y)
    assert isinstance(result, fm.TestResult)
    assert (len(result.null_distribution), len(result.kernels)) == (resamples, kernels)
    assert result.kernel_statistics == pytest.approx(fm.mmd2(X, Y, result.kernels), abs=1e-3)
    assert result.to_dict()["kernels"][-1] == {"name": "Gaussian", "bandwidth": result.kernels[-1].bandwidth}


@pytest.mark.parametrize("rng", [None, 2**70, np.random.default_rng(1)])
def test_reported_seed_repeats_the_test(rng):
    result = fm.mmd_fuse(X, Y, rng=rng)
    assert fm.mmd_fuse(X, Y, rng=result.seed).to_dict() == result.to_dict()


def test_reject_includes_equality():
    result = fm.mmd_test(X, Y + 9, n_resamples=19, rng=0)
    assert (result.pvalue, result.reject) == (0.05, True)


@pytest.mark.parametrize("test", TESTS)
def test_the_printed_result_gives_the_verdict_and_its_meaning(test):
    different, alike = str(test(X, Y + 9, n_resamples=99, rng=0)), str(test(X, X, rng=0))
    assert "the samples differ (p = 0.01" in different
    assert "at most about 1 test in 100" in different
    assert "no difference found" in alike
    assert "does not prove" in alike
