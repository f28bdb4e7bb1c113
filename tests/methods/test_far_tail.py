"""An `alpha` that the default number of resamples cannot reach."""

import json

import numpy as np
import pytest

import flashmmd as fm
from flashmmd._methods.far_tail import follow_tail
from flashmmd._units.labellings import host_words
from flashmmd._units.permutations import LONGEST_ROUND, Permutations
from support import on_cpu, slow

X, Y = np.random.default_rng(0).normal(size=(2, 200, 3))
TESTS = [fm.mmd_fuse, fm.mmd_agg, fm.mmd_test, fm.energy_test, fm.compare]


UNITS = {
    "rows": {},
    "batches": {"permute": "batches"},
    "strata": {"strata": np.arange(400) % 2},
    "groups": {"groups": np.arange(400) // 3 + (np.arange(400) >= 200)},
}


@pytest.mark.parametrize(
    ("test", "units"),
    [
        (test, name) if name == "rows" or test is fm.mmd_test else slow(test, name)
        for test in TESTS
        for name in UNITS
    ],
)
def test_a_plain_difference_reaches_alpha(test, units):
    found = test(X, Y + np.array([1.5, 0, 0]), alpha=2e-4, rng=0, **UNITS[units])
    assert found.reject
    assert found.pvalue == 1 / (1 + found.extra_resamples) <= 2e-5
    assert len(json.dumps(found.to_dict())) < 120_000
    assert f"{found.extra_resamples + len(found.null_distribution):,}" in str(found)
    if test is fm.compare:
        assert [column.differs for column in found.columns] == [True, False, False]
    if test is fm.mmd_agg:
        assert found.kernel_adjusted_pvalues.min() == found.pvalue


@pytest.mark.parametrize("test", [fm.mmd_fuse, slow(fm.compare)])
@pytest.mark.parametrize("permute", ["rows", slow("batches")])
def test_a_budget_reaches_alpha_too(test, permute):
    assert test(X, Y + 1, alpha=4e-4, max_pairs=20_000, permute=permute, rng=0).reject


@pytest.mark.parametrize("test", TESTS)
def test_a_null_draws_no_more(test):
    found, ordinary = test(X, Y, alpha=3e-7, rng=0), test(X, Y, rng=0)
    assert (found.extra_resamples, found.pvalue) == (0, ordinary.pvalue)


def test_a_moderate_difference_stops_early_near_its_pvalue():
    expected = fm.mmd_test(X, Y + 0.25, n_resamples=200_000, rng=0).pvalue
    found = fm.mmd_test(X, Y + 0.25, alpha=1e-7, rng=0)
    assert 0 < found.extra_resamples <= 2 * LONGEST_ROUND
    assert expected / 3 < found.pvalue < 3 * expected


def test_a_kernel_of_small_weight_is_followed():
    x, y = np.random.default_rng(0).normal(size=(2, 400, 2))
    options = {"bandwidths": [0.01, 0.5, 2, 8], "weights": [0.01, 0.33, 0.33, 0.33]}
    found = fm.mmd_agg(x, np.round(y * 5) / 5, "gaussian", alpha=1e-4, rng=0, **options)
    assert found.reject
    assert (found.kernel_pvalues <= found.kernel_adjusted_pvalues).all()


def test_few_labellings_are_enumerated():
    found = fm.mmd_test(X[:8], Y[:9] + 9, alpha=1e-4)
    assert (found.enumerated, found.pvalue) == (True, 1 / 24_310)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (200, {"alpha": 1e-4, "n_resamples": 2000}, "With n_resamples=2000"),
        (200, {"alpha": 1e-9}, "With n_resamples=2000"),
        (10, {"alpha": 1e-6}, "allow only 184756 labellings"),
    ],
)
def test_an_alpha_out_of_reach_warns(rows, options, message):
    with pytest.warns(UserWarning, match=message):
        assert not fm.mmd_test(X[:rows], Y[:rows] + 9, **options).reject


def test_rounds_share_their_yardsticks_and_nothing_else():
    drawn = Permutations.of((100, 100), None, 1e-5, 0)
    first, second = (drawn.far_round(number, 500) for number in (0, 1))
    a, b = (host_words(own.labellings, 0, own.labellings.count).T for own in (first, second))
    assert np.array_equal(a[:-500], b[:-500])
    assert np.array_equal(a[0], host_words(drawn.labellings, 0, 1)[:, 0])
    assert (
        len(np.unique(np.vstack([a[:1], a[first.yardsticks], a[-500:], b[-500:]]), axis=0)) == 1 + 2047 + 1000
    )


def test_the_pvalue_is_valid_at_every_level():
    """Under the null, the chance that a draw reaches the observed statistic is itself uniform."""
    rng, drawn, trials, share = (
        np.random.default_rng(0),
        Permutations.of((50, 50), None, 4e-4, 0),
        3000,
        0.015,
    )
    pvalues = []
    with on_cpu(1) as runtime:
        for chance in rng.uniform(0, share, trials):
            first = np.array([(1 + rng.binomial(2000, chance)) / 2001])

            def statistic(own, chance=chance):
                return [(rng.random(own.labellings.count), 1 - chance)]

            pvalues.append(follow_tail(first, drawn, statistic, runtime)[0][0])
    for level in (1e-4, 4e-4, 1e-3, 0.005):
        expected = trials * level / share
        assert abs(np.count_nonzero(np.less_equal(pvalues, level)) - expected) < 3.5 * expected**0.5
