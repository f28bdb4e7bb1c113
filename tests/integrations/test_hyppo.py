"""The hyppo adapters, against hyppo itself."""

import itertools
import pickle

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import hosts

host = hosts.import_for("hyppo", "hyppo.ksample")

from flashmmd.integrations import hyppo as ours  # noqa: E402

CASES = [
    ("MMD", {}),
    ("MMD", {"compute_kernel": "rbf", "gamma": 0.3}),
    ("MMD", {"compute_kernel": "laplacian"}),
    ("MMD", {"compute_kernel": "laplacian", "gamma": 2.0}),
    ("Energy", {}),
]
both = pytest.mark.parametrize("name", ["MMD", "Energy"])


def samples(m, n, columns=3, shift=0.4):
    rng = np.random.default_rng(m)
    return rng.normal(size=(m, columns)), rng.normal(size=(n, columns)) + shift


@pytest.mark.parametrize(("name", "options"), CASES)
@pytest.mark.parametrize("sizes", [(4, 4), (30, 45), (300, 131)])
@pytest.mark.parametrize("is_tied", [False, True])
def test_statistic_is_hyppos(name, options, sizes, is_tied):
    x, y = (part.round() if is_tied else part for part in samples(*sizes))
    expected = getattr(host, name)(**options).statistic(x, y)
    test = getattr(ours, name)(**options)
    assert test.statistic(x, y) == pytest.approx(expected, rel=1e-8)
    assert test.test(x, y, random_state=0).stat == pytest.approx(expected, rel=1e-8)


@both
def test_pvalue_ranks_hyppos_statistic_over_all_labellings(name):
    x, y = samples(4, 5, shift=1)
    z, statistic = np.vstack([x, y]), getattr(host, name)().statistic
    null = np.array([statistic(z[list(c)], np.delete(z, c, 0)) for c in itertools.combinations(range(9), 4)])
    assert getattr(ours, name)().test(x, y).pvalue == np.mean(null >= null[0] - 1e-12)


@both
def test_follows_hyppos_conventions(name):
    test = pickle.loads(pickle.dumps(getattr(ours, name)()))
    x, y = samples(60, 50, 1, shift=3)
    result = test.test(x.ravel(), y.ravel(), 99, -1, False)
    assert isinstance(test, host.base.KSampleTest)
    assert type(result) is host.base.KSampleTestOutput
    assert result == (test.stat, test.pvalue)
    assert result.pvalue == 0.01


@pytest.mark.parametrize("seed", [int, np.random.RandomState, np.random.default_rng])
def test_the_seed_fixes_the_result_for_any_workers(seed):
    x, y = samples(70, 60, shift=0)
    results = [ours.MMD().test(x, y, workers=w, random_state=seed(s)) for s, w in [(1, 1), (1, 2), (2, 1)]]
    assert results[0] == results[1] != results[2]


@pytest.mark.parametrize(
    "change",
    [
        lambda a: a * 1e-20,
        lambda a: a * 1e20,
        lambda a: np.float32(a + 1e5),
        lambda a: np.uint8(a * 20 + 128),
    ],
)
def test_units_offsets_and_types_change_nothing(change):
    x, y = (part.round() for part in samples(40, 30))
    expected = ours.MMD().test(x, y, random_state=0)
    assert ours.MMD().test(change(x), change(y), random_state=0) == pytest.approx(expected, rel=1e-9)


@both
@pytest.mark.parametrize("last", [0, 1])
def test_a_zero_median_gives_no_evidence(name, last):
    assert getattr(ours, name)().test([0] * 5, [0] * 4 + [last]) == pytest.approx((0, 1), abs=1e-12)


def test_the_median_is_close_beyond_exact_quantiles():
    x, y = samples(2100, 2100)
    exact = ours.MMD(gamma=0.5 / np.median(pdist(np.vstack([x, y]))) ** 2)
    assert ours.MMD().statistic(x, y) == pytest.approx(exact.statistic(x, y), rel=0.01)


def test_bad_input_is_named():
    x, y = samples(10, 10)
    with pytest.raises(ValueError, match="compute_kernel must be one of"):
        ours.MMD("poly")
    with pytest.raises(ValueError, match="reps must be from 1"):
        ours.MMD().test(x, y, reps=0)
    y[3, 1] = np.nan
    with pytest.raises(ValueError, match="y has NaN at row 3, column 1"):
        ours.MMD().test(x, y)


def test_the_docs_example():
    assert hosts.run_examples("hyppo")["pvalue"] < 0.01
