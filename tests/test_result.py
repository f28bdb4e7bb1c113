import dataclasses
import json
import pickle

import numpy as np
import pytest

import flashmmd as fm

X, Y = np.random.default_rng(0).normal(size=(2, 30, 2))
TESTS = [fm.mmd_test, fm.mmd_fuse, fm.mmd_agg]


@pytest.mark.parametrize(
    ("test", "resamples", "kernels"),
    [(fm.mmd_test, 2000, 1), (fm.mmd_fuse, 2000, 20), (fm.mmd_agg, 4000, 20)],
)
def test_contents(test, resamples, kernels):
    result = test(X, Y)
    assert isinstance(result, fm.TestResult)
    assert (len(result.null_distribution), len(result.kernels)) == (resamples, kernels)
    assert result.kernel_statistics == pytest.approx(fm.mmd2(X, Y, result.kernels), abs=1e-3)
    plain = result.to_dict()
    assert (
        json.loads(json.dumps(plain, allow_nan=False))
        == plain
        == pickle.loads(pickle.dumps(result)).to_dict()
    )
    assert plain["reject"] is result.reject
    assert plain["kernels"][-1] == {"name": "Gaussian", "bandwidth": result.kernels[-1].bandwidth}


@pytest.mark.parametrize("rng", [None, 2**70, np.random.default_rng(1)])
def test_reported_seed_repeats_the_test(rng):
    result = fm.mmd_fuse(X, Y, rng=rng)
    assert fm.mmd_fuse(X, Y, rng=result.seed).to_dict() == result.to_dict()


def test_frozen():
    result = fm.mmd_test(X, Y)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.pvalue = 0
    with pytest.raises(ValueError, match="read-only"):
        result.null_distribution[0] = 0


def test_reject_includes_equality():
    result = fm.mmd_test(X, Y + 9, n_resamples=19, rng=0)
    assert (result.pvalue, result.reject) == (0.05, True)


@pytest.mark.parametrize("test", TESTS)
def test_printed_form(test):
    different, alike = str(test(X, Y + 9, n_resamples=99, rng=0)), str(test(X, X, rng=0))
    assert "the samples differ (p = 0.01" in different
    assert "at most about 1 test in 100" in different
    assert "no difference found" in alike
    assert "does not prove" in alike
