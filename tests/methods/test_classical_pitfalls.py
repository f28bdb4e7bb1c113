"""The faults of other tools, for the Heller-Heller, energy and distance tests."""

import json
import pickle
import tracemalloc
from functools import partial

import numpy as np
import pytest

import cases
from flashmmd._methods.distance import distance_test
from flashmmd._methods.energy import energy_test
from flashmmd._methods.heller import heller_test

TESTS = {
    "heller": heller_test,
    "heller-ks": partial(heller_test, univariate="ks", combine="sum"),
    "energy": energy_test,
    "sliced": distance_test,
    "callable": partial(distance_test, distance=lambda a, b: np.abs(a[:, None] - b).mean()),
}
each_test = pytest.mark.parametrize("test", TESTS.values(), ids=TESTS)
X, Y = np.array([0, 1, 2]), np.array([1, 3, 4, 6, 7])


@each_test
@pytest.mark.parametrize(
    "convert",
    [
        lambda v: v * 1e-20,
        lambda v: v * 1e20,
        lambda v: (v + 100_000).astype(np.float32),
        lambda v: (v * 32).astype(np.uint8),
        lambda v: v + 2**52,
    ],
)
def test_units_offsets_and_types_change_nothing(test, convert):
    assert test(convert(X), convert(Y), rng=0).pvalue == test(X, Y, rng=0).pvalue


@each_test
def test_pvalue_extremes(test):
    assert test(np.arange(20), np.arange(100, 120), n_resamples=99, rng=0).pvalue == 0.01
    assert test([1, 1, 1, 1], [1, 1, 1, 9], rng=0).pvalue == 1
    assert test(np.full((40, 3), 0.1), np.full((23, 3), 0.1), n_resamples=99, rng=0).pvalue == 1


@each_test
def test_bad_rows_are_named(test):
    with pytest.raises(ValueError, match="x has NaN at row 3, column 0"):
        test(np.array([0, 1, 2, np.nan]), Y)
    with pytest.raises(ValueError, match="two rows"):
        test([0], Y)


@each_test
def test_results_repeat_and_serialise(test):
    x, y = np.random.default_rng(0).normal(size=(2, 70, 3))
    one = test(x, y[:50], n_resamples=200, n_threads=1)
    two = pickle.loads(pickle.dumps(test(x, y[:50], n_resamples=200, n_threads=2, rng=one.seed)))
    assert json.loads(json.dumps(one.to_dict(), allow_nan=False)) == two.to_dict()
    assert "70 v 50" in str(two)


@each_test
def test_dependent_rows_are_permuted_in_blocks(test):
    x, y = np.repeat(np.random.default_rng(0).normal(size=(2, 50, 2)), 4, axis=1) + np.random.default_rng(
        1
    ).normal(size=(2, 200, 2))
    assert test(x, y, n_resamples=20, rng=0).permuted == "blocks"


@each_test
@pytest.mark.parametrize("null", ["sorted", "tied", "unequal"])
def test_level(test, null):
    rng = np.random.default_rng(7)
    pvalues = np.array(
        [test(*cases.NULLS[null](rng, 20), n_resamples=19, rng=rng).pvalue for _ in range(200)]
    )
    assert (0.05 if null == "tied" else 0.15) < np.mean(pvalues <= 0.25) < 0.35


@pytest.mark.parametrize("test", [heller_test, distance_test])
def test_memory_is_linear(test):
    x, y = np.random.default_rng(0).normal(size=(2, 20_000, 8))
    tracemalloc.start()
    try:
        test(x, y, n_resamples=63, rng=0)
        assert tracemalloc.get_traced_memory()[1] < 60e6
    finally:
        tracemalloc.stop()
