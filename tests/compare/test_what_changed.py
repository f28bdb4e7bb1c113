"""The pairs of columns whose relation changed, and the separation."""

import numpy as np
import pytest
from scipy.stats import norm

import flashmmd as fm
import verdict_cases as known
from support import slow

QUICK = {"n_resamples": 199, "rng": 0}


def differing_pairs(result):
    return [pair.names for pair in result.pairs if pair.differs]


@pytest.mark.parametrize(
    ("case", "names"), [(known.correlation(33), ("7", "32")), (known.reversed_effect(17), ("n3", "plan"))]
)
def test_the_pair_is_named_and_drawn(case, names):
    result = fm.compare(*case(np.random.default_rng(0))[:2], **QUICK)
    assert differing_pairs(result) == [names]
    assert result.pairs[0].description in str(result)
    assert result.to_dict()["pairs"][0]["names"] == list(names)
    assert f"Scatter plot: {result.pairs[0].description}".replace("'", "&#x27;") in result.to_html()


def test_a_relation_that_is_not_monotone_is_named():
    x, y = known.normal(np.random.default_rng(0), 500, 4)
    y[:, 2] = np.sort(y[:, 2])[np.argsort(np.argsort(np.abs(y[:, 0]) + 0.5 * x[:, 3]))]
    assert differing_pairs(fm.compare(x, y, **QUICK)) == [("0", "2")]


@pytest.mark.parametrize("trials", [8, slow(20)])
def test_changes_in_single_columns_name_no_pair(trials):
    rng, named = np.random.default_rng(0), 0
    for _ in range(trials):
        x, y = known.normal(rng, 300, 4) + rng.normal(size=(2, 300, 1))
        result = fm.compare(x, np.c_[y[:100, :2] + 2, np.exp(y[:100, 2:])], **QUICK)
        assert result.reject
        named += bool(differing_pairs(result))
    assert named <= 1 + trials // 20


@pytest.mark.parametrize("shift", [slow(0), 0.5, slow(2)])
def test_the_separation_nears_that_of_the_best_classifier_in_any_units(shift):
    x, y = known.normal(np.random.default_rng(0), 2000, 4)
    y[:, 0] += shift
    found = fm.compare(x, y, **QUICK).separation
    assert found.auc == pytest.approx(norm.cdf(shift / 2**0.5), abs=0.05)
    assert found.low <= found.auc <= found.high < found.low + 0.06
    assert fm.compare(x * [1, 1e6, 1e-6, 1], y * [1, 1e6, 1e-6, 1], **QUICK).separation == found


@pytest.mark.parametrize("trials", [20, slow(60)])
def test_its_interval_holds_a_half_where_nothing_differs(trials):
    rng = np.random.default_rng(1)
    lows = [
        fm.compare(*known.normal(rng, 60, 3), n_resamples=19, rng=rng).separation.low for _ in range(trials)
    ]
    assert np.mean(np.array(lows) > 0.5) <= 0.1
    assert np.median(lows) > 0.3


@pytest.mark.slow
def test_planted_changes_in_the_adult_table_are_sized_and_named(data):
    rng, table = np.random.default_rng(0), known.adult(data)[0]
    x, y = ({name: table[name].to_numpy()[start : start + 1500] for name in table} for start in (0, 1500))
    assert (
        fm.compare(x, {name: rng.permutation(own) for name, own in y.items()}, **QUICK).separation.auc > 0.85
    )
    assert 0.52 < fm.compare(x, y | {0: y[0] + 3}, **QUICK).separation.auc < 0.65
    result = fm.compare(x, y | {9: rng.permutation(y[9])}, **QUICK)
    assert differing_pairs(result)[0] == ("7", "9")
    assert result.effect_size.low <= 0
    assert all("MMD²" not in text for text in (str(result), result.to_html(), result._repr_html_()))


@pytest.mark.parametrize("columns", [100, 101])
def test_adjusted_pvalues_go_below_the_floor(columns):
    x, y = known.normal(np.random.default_rng(0), 200, columns)
    y[:, 3] += 5
    result = fm.compare(x, y, rng=0)
    assert result.columns[3].adjusted_pvalue < 1e-10
    assert result.separation.auc > 0.99


def test_rare_values_are_described():
    result = fm.compare(*known.sentinels(10)(np.random.default_rng(0))[:2], rng=0)
    (column,) = (column for column in result.columns if column.differs)
    assert (column.aspect, column.description) == ("rare values", "at most -999 in 0% of x, 1% of y")
