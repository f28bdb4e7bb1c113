"""`max_pairs=` on mmd_fuse and compare."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from scipy import stats

import cases
import flashmmd as fm
from flashmmd._engine.near import budget
from flashmmd._units import label_stream
from support import slow

BOTH = pytest.mark.parametrize("test", [fm.mmd_fuse, fm.compare])


def normal(m, n, columns=2):
    rng = np.random.default_rng(0)
    return rng.normal(size=(m, columns)), rng.normal(size=(n, columns))


@BOTH
def test_a_budget_that_covers_every_pair_is_the_full_test(test):
    x, y = normal(60, 40)
    full = test(x, y, max_pairs=None, rng=0)
    for limit in (4950, 1e9, 10**400, np.inf, "auto"):
        result = test(x, y, max_pairs=limit, rng=0)
        assert result.max_pairs is None
        assert np.array_equal(result.null_distribution, full.null_distribution)
    assert test(x, y, max_pairs=4949, rng=0).max_pairs == 4949


@pytest.mark.parametrize("per_row", [4, 5.5, 25, 192, 1000, 1e5])
def test_the_plan_keeps_to_the_budget_and_uses_most_of_it(per_row):
    runtime = type("Runtime", (), {"executor": None, "device": "auto", "engine": "auto"})
    plan = budget.Budget.of(int(per_row * 10**6), 10**6, runtime, False)
    assert plan.landmarks > 0
    assert per_row / 2 <= (plan.box_rows - 1) / 2 + plan.landmarks <= per_row


@BOTH
def test_bad_budgets_are_refused(test):
    x, y = normal(100, 100)
    for limit, error, message in [
        (10, ValueError, "at least 800"),
        (np.nan, ValueError, "at least 1"),
        ("all", TypeError, "None for all pairs"),
        (True, TypeError, "must be a number"),
    ]:
        with pytest.raises(error, match=message):
            test(x, y, max_pairs=limit)
    with ThreadPoolExecutor(1) as pool:
        for option in ({"engine": "gram"}, {"executor": pool}):
            with pytest.raises(ValueError, match="is for the full test"):
                test(x, y, max_pairs=1000, **option)


def test_fuse_refuses_what_a_budget_cannot_serve():
    x, y = normal(100, 100)
    with pytest.raises(ValueError, match="continuous prior"):
        fm.mmd_fuse(x, y, prior="gamma", max_pairs=1000)
    with pytest.raises(ValueError, match="functions of a distance"):
        fm.mmd_fuse(x, y, fm.Polynomial(), max_pairs=1000)


def test_compare_moves_to_a_budget_and_says_so(monkeypatch):
    monkeypatch.setattr(budget, "_MOST_ROWS_IN_FULL", 1000)
    monkeypatch.setattr(budget, "_LEAST_AUTO_PAIRS", 0)
    x, y = normal(1500, 1000, 4)
    y[:, 2] += 0.4
    result = fm.compare(x, y, n_resamples=199, rng=0)
    assert result.max_pairs == 192 * 2500
    assert "480,000 pairs" in str(result)
    assert "480,000 pairs" in result.to_html()
    assert [column.name for column in result.columns if column.differs] == ["2"]
    assert result.to_dict()["max_pairs"] == 480_000
    assert np.corrcoef(result.witness(), result.witness(np.vstack([x, y])))[0, 1] > 0.9
    assert x[result.typical_rows[0], 2].max() < 0 < y[result.typical_rows[1], 2].min()
    assert fm.compare(x[:600], y[:600], engine="gram", n_resamples=19, rng=0).max_pairs is None
    assert fm.mmd_fuse(x, y, n_resamples=19, rng=0).max_pairs is None


@BOTH
def test_blocks_see_a_ripple_that_a_subsample_of_equal_cost_misses(test):
    x, y = cases.ripple(np.random.default_rng(0), 12_000, 1.0)
    result = test(x, y, max_pairs=10**6, n_resamples=199, rng=0)
    assert result.pvalue == 1 / 200
    assert test(x[:700], y[:700], n_resamples=199, rng=0).pvalue > 0.02
    if test is fm.compare:
        excess = np.prod(np.sin(40 * np.pi * np.vstack([x, y])), axis=1)
        assert np.corrcoef(result.witness(), excess)[0, 1] < -0.3


@pytest.mark.parametrize("test", [fm.mmd_fuse, slow(fm.compare)])
def test_chunks_threads_and_units_change_nothing(test, monkeypatch):
    x, y = normal(5000, 4500)
    run = partial(test, max_pairs=2e5, n_resamples=99, rng=0)
    whole = run(x, y, n_threads=1)
    assert np.array_equal(run(x, y, n_threads=3).null_distribution, whole.null_distribution)
    assert abs(run(x * 2.0**-70, y * 2.0**-70).pvalue - whole.pvalue) <= 0.02
    monkeypatch.setattr(label_stream, "_CHUNK_ROWS", 4096)
    assert np.corrcoef(run(x, y).null_distribution, whole.null_distribution)[0, 1] > 0.99


@BOTH
def test_constant_rows_and_a_wild_one(test):
    assert test(np.ones((90, 20)), np.ones((70, 20)), max_pairs=2000, rng=0).pvalue == 1
    x, y = normal(200, 200)
    x[0] = 1e30
    assert test(x, y + 1, max_pairs=10**4, n_resamples=99, rng=0).pvalue == 0.01


def test_typical_rows_see_a_difference_in_spread_of_wide_rows():
    x, y = normal(2000, 2000, 50)
    result = fm.compare(x, 1.06 * y, max_pairs=4e5, n_resamples=99, rng=0)
    for rows, typical, (low, high) in zip((x, y), result.typical_rows, [(0, 0.15), (0.85, 1)], strict=True):
        quantiles = stats.rankdata(np.linalg.norm(rows, axis=1))[typical[:5]] / 2000
        assert low <= quantiles.min() <= quantiles.max() <= high


@pytest.mark.parametrize("test", [fm.ctt, fm.actt, fm.mmd_agg_inc, partial(fm.mmd_fuse, max_pairs=1e4)])
def test_warns_when_the_kernel_is_blind(test):
    x, y = normal(200, 200, 3)
    with pytest.warns(UserWarning, match="vary too little"):
        test(x, y + 1, fm.Gaussian(1e-6), n_resamples=99, rng=0)
