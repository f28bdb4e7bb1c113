"""compare's input, invariances and result."""

import json
import pickle

import numpy as np
import pytest
from scipy import stats

import cases
import flashmmd as fm
from flashmmd._compare.ranks import midranks
from support import on_cpu

QUICK = {"n_resamples": 199, "rng": 0}


@pytest.fixture
def samples():
    rng = np.random.default_rng(0)
    return rng.normal(size=(150, 4)), 1.2 * rng.normal(size=(110, 4))


@pytest.mark.hardware
def test_engines_agree(backend, samples):
    expected = fm.compare(*samples, engine="gram", device="cpu", **QUICK)
    found = fm.compare(*samples, **QUICK, **backend)
    assert np.corrcoef(found.null_distribution, expected.null_distribution)[0, 1] > 0.98


@pytest.mark.parametrize("columns", [4, 70])
def test_threads_do_not_change_the_result(columns):
    x, y = np.random.default_rng(0).normal(size=(2, 700, columns))
    one, two = (fm.compare(x, y, n_threads=threads, **QUICK).to_dict() for threads in (1, 2))
    assert one == two


@pytest.mark.parametrize("scale", [1e-20, 1e20])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_units_do_not_matter(samples, scale, dtype):
    expected = fm.compare(*samples, **QUICK)
    found = fm.compare(*((scale * sample).astype(dtype) for sample in samples), **QUICK)
    assert np.corrcoef(found.null_distribution, expected.null_distribution)[0, 1] > 0.99
    assert [c.pvalue for c in found.columns] == [c.pvalue for c in expected.columns]


def test_a_table_of_numbers_is_tested_as_its_array(samples):
    tables = (
        {f"c{j}": sample[:, j] for j in order}
        for sample, order in zip(samples, [range(4), [2, 0, 3, 1]], strict=True)
    )
    assert fm.compare(*tables, **QUICK).statistic == fm.compare(*samples, **QUICK).statistic


@pytest.mark.parametrize(
    ("x", "y"), [([1, 1, 1, 1], [1, 1, 1, 9]), ([0] * 5, [0] * 5), ([[3, 1]] * 40, [[3, 1]] * 39 + [[4, 0]])]
)
def test_ties_count_as_ties(x, y):
    assert fm.compare(x, y, rng=0).pvalue == 1


def test_overwhelming_evidence_in_one_view_reaches_the_smallest_pvalue():
    x, y = np.random.default_rng(0).normal(size=(2, 300, 200))
    y[:, 7] += 0.9
    assert fm.compare(x, y, **QUICK).pvalue == 1 / 200


def test_an_outlier_hides_nothing(samples):
    x, y = samples
    x[0, 0] = 1e30
    result = fm.compare(x, y + np.eye(4)[0], **QUICK)
    assert {view.name for view in result.views if view.pvalue < 0.01} >= {"distances", "whitened", "means"}


def test_columns_of_arrays_are_chosen_by_position(samples):
    x, y = samples
    result = fm.compare(x, y, drop=[0, "2"], **QUICK)
    assert [column.name for column in result.columns] == ["1", "3"]
    assert result.statistic == fm.compare(x[:, 1::2], y[:, 1::2], **QUICK).statistic
    assert result.witness(x[:5]).shape == (5,)


@pytest.mark.parametrize(("option", "draw"), [("strata", cases.confounded), ("groups", cases.clustered)])
def test_a_design_may_name_a_column(option, draw):
    x, y, design = draw(np.random.default_rng(0), 60)
    tables = [
        {**dict(enumerate(rows.T)), "unit": own} for rows, own in zip((x, y), design[option], strict=True)
    ]
    result = fm.compare(*tables, **{option: "unit"}, **QUICK)
    assert [column.name for column in result.columns] == ["0", "1", "2"]
    assert result.statistic == fm.compare(x, y, **design, **QUICK).statistic


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"x": [0, 1, np.nan]}, ValueError, "NaN at row 2"),
        ({"x": {"a": [1, 2]}}, TypeError, "x is a table but y is not"),
        ({"strata": "site"}, TypeError, "needs tables"),
        ({"names": "ab"}, TypeError, "two strings"),
        ({"names": ("a", "a")}, ValueError, "different names"),
        ({"drop": 3}, ValueError, "3"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        fm.compare(**{"x": [0, 1, 2], "y": [1, 2, 3], **arguments})


def test_warnings_are_issued_and_kept():
    rng = np.random.default_rng(0)
    x, y = ({"id": [start] * 60, "v": rng.normal(size=60)} for start in (0, 60))
    with pytest.warns(UserWarning, match="drop='id'") as issued:
        result = fm.compare(x, y, **QUICK)
    assert result.warnings == tuple(str(warning.message) for warning in issued)
    assert issued[0].filename == __file__


@pytest.mark.parametrize("space", ["the rows", "columns' ranks", "whitened", "columns that differ"])
def test_the_witness_at_points_matches_that_at_the_rows(space):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 300, 3))
    if space == "the rows":
        x[:, 1:], y[:, 1:] = x[:, 1:] / 100, y[:, 1:] / 100
        y += [1, 0.003, 0.003]
    elif space == "columns that differ":
        y[:, 1] += 1
    elif space == "columns' ranks":
        x, y = np.exp(6 * x), np.exp(6 * (y + 0.5))
    else:
        x[:, 1], y[:, 1] = x[:, 0] + x[:, 1] / 100, y[:, 0] + (y[:, 1] + 1) / 100
    result = fm.compare(x, y, **QUICK)
    assert space in result.witness_kernel
    left_out, at_points = result.witness()[:300], result.witness(x)
    # A row's own term is 1 / 300, and the mean of the others is at most 1.
    assert np.all((at_points - left_out > 0) & (at_points - left_out < 1 / 300 + 1e-5))
    with pytest.raises(ValueError, match="one row per point"):
        result.witness(x[0])


def test_a_pickled_result_still_scores_new_rows_of_a_table():
    rng = np.random.default_rng(0)
    x, y = cases.mixed_table(rng, 80), cases.mixed_table(rng, 70)
    result = fm.compare(x, y, **QUICK)
    copy = pickle.loads(pickle.dumps(result))
    np.testing.assert_array_equal(copy.witness(y), result.witness(y))
    assert copy.to_dict() == json.loads(json.dumps(result.to_dict(), allow_nan=False))


def test_printed_names_cannot_steer_a_terminal():
    rng = np.random.default_rng(0)
    printed = str(fm.compare({"\x1b[2J": rng.random(50)}, {"\x1b[2J": rng.random(50) + 0.5}, **QUICK))
    assert "\x1b" not in printed
    assert "\\x1b[2J" in printed


def test_midranks_match_scipy():
    values = np.random.default_rng(0).integers(9, size=(3, 50))
    with on_cpu() as runtime:
        for own in (values.astype("u1"), values - 4.5, values + 2**60, (values + 2**30).astype("i4")):
            np.testing.assert_allclose(
                midranks(own, runtime), (stats.rankdata(values, axis=1) - 0.5) / 50, 1e-6
            )


@pytest.mark.parametrize("outlier", [1e3, 1e30])
def test_one_far_cell_does_not_erase_a_table_s_column(outlier):
    rng = np.random.default_rng(0)
    x, y = ({"a": rng.normal(size=200) + shift, "b": rng.choice(list("pq"), 200)} for shift in (0, 2))
    clean = fm.compare(x, y, **QUICK).effect_size.estimate
    x["a"][0] = outlier
    result = fm.compare(x, y, **QUICK)
    assert result.columns[0].differs
    assert result.effect_size.estimate == pytest.approx(clean, rel=0.15)
