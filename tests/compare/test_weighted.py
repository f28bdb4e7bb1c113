"""With weights, everything that `compare` shows follows them, or is left out."""

import pickle
import re

import numpy as np
import pytest

import flashmmd as fm
import weighted_nulls
from flashmmd._report.charts.columns import column_chart
from flashmmd._tables.table import Column, Table


def tables(signs=1):
    """Only the weights make `tilted` differ, and only the weights make `restored` and `kind` agree."""
    rng = np.random.default_rng(0)
    x, y = (
        {name: rng.normal(size=rows) for name in ("tilted", "restored", "plain")} for rows in (3000, 1000)
    )
    x["kind"], y["kind"] = rng.choice(["a", "b"], 3000, p=[0.75, 0.25]), rng.choice(["a", "b"], 1000)
    x["restored"] += 0.5
    x["w"] = np.exp(0.5 * x["tilted"] - 0.5 * x["restored"]) * np.where(x["kind"] == "a", 1, 3) * signs
    return x, y


@pytest.fixture(scope="module")
def result():
    return fm.compare(*tables(), sample_weight="w", n_resamples=499, rng=0)


def test_the_columns_are_tested_and_described_by_weight(result):
    by_name, (x, y) = {column.name: column for column in result.columns}, tables()
    assert {name: column.differs for name, column in by_name.items()} == {
        "kind": False,
        "plain": False,
        "restored": False,
        "tilted": True,
    }
    steps = np.concatenate([x["tilted"], y["tilted"]])[:, None]
    below = np.average(x["tilted"] <= steps, 1, x["w"])
    assert by_name["tilted"].distance == pytest.approx(
        np.abs(below - (y["tilted"] <= steps).mean(1)).max(), abs=1e-4
    )
    assert by_name["tilted"].aspect == "location"
    median = float(re.match(r"median (\S+) in x", by_name["tilted"].description)[1])
    assert np.average(x["tilted"] <= median, weights=x["w"]) == pytest.approx(0.5, abs=0.005)
    share = np.average(x["kind"] == "a", weights=x["w"])
    assert by_name["kind"].distance == pytest.approx(abs(share - np.mean(y["kind"] == "a")), abs=1e-4)
    assert result.notes[0] == "y has no column 'w', so its rows have equal weights."


def test_the_witness_and_the_typical_rows_follow_the_weights(result):
    x, y = tables()
    assert result.witness_kernel.endswith("the columns that differ")
    points = {"tilted": [1.2, -0.8], "restored": [0, 0], "plain": [0, 0], "kind": ["a", "a"]}
    assert np.sign(result.witness(points)).tolist() == [1, -1]
    assert x["tilted"][result.typical_rows[0]].min() > 0.5 > 0 > y["tilted"][result.typical_rows[1]].max()


def test_the_charts_follow_the_weights(result):
    x, findings = tables()[0], result._findings()
    steps = column_chart(findings, 3).marks[0]
    clipped = x["tilted"].clip(steps.edges[0], steps.edges[-1])
    assert steps.heights == pytest.approx(
        np.histogram(clipped, steps.edges, weights=x["w"])[0] / x["w"].sum()
    )
    page = result.to_html()
    assert all(words in page for words in ("given the weights", "flips the signs", "drawn in proportion"))
    assert "MMD²" not in page
    assert result.effect_size is None
    assert pickle.loads(pickle.dumps(result)).to_html() == page


def test_the_overview_is_drawn(result):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    figure = result.plot()
    assert "share of sign flips" in [axes.get_ylabel() for axes in figure.axes]
    pyplot.close(figure)


def test_the_pairs_and_the_separation_follow_the_weights():
    x, y = np.random.default_rng(0).normal(size=(2, 2000, 3))
    is_concordant = x[:, 0] * x[:, 1] > 0
    result = fm.compare(x, y, sample_weight=(1 + 5 * is_concordant, None), n_resamples=199, rng=0)
    assert (result.pairs[0].names, result.pairs[0].differs) == (("0", "1"), True)
    assert result.separation.low > 0.58  # The best possible is 0.68.
    kept = is_concordant | (np.arange(2000) % 6 == 0)
    undone = fm.compare(x[kept], y, sample_weight=(6 - 5 * is_concordant[kept], None), n_resamples=199, rng=0)
    assert not undone.reject
    assert undone.separation.low < 0.5 < undone.pairs[0].adjusted_pvalue


def test_what_negative_weights_cannot_show_is_left_out():
    signs = np.where(np.arange(3000) % 10, 1, -1)
    result = fm.compare(*tables(signs), sample_weight=("w", None), n_resamples=199, rng=0)
    assert [column.name for column in result.columns if column.differs] == ["tilted"]
    assert (result.pairs, result.separation, result.effect_size) == ((), None, None)
    assert result.notes[-1].startswith("As some weights are negative")
    assert (signs[result.typical_rows[0]] > 0).all()
    assert "Scatter plot" not in result.to_html()
    assert "Separation:" not in str(result)
    pytest.importorskip("matplotlib")
    with pytest.raises(ValueError, match="negative weights"):
        result.plot("pairs")


def test_an_evened_column_keeps_missing_cells_and_survives_negative_weights():
    column = Column("c", "number", np.array([1, 2, 2, 9, np.nan, 1, 2, 3]))
    table = Table(
        (column,), (5, 3), ("x", "y"), weights=np.array([0.25, 0.75, -0.25, 0, 0.25, 0.6, -0.2, 0.6])
    )
    evened, sizes = table.evened(column)
    x, y = (np.unique(part, return_counts=True) for part in np.split(evened.values, sizes[:1]))
    np.testing.assert_equal((x[0], x[1] / sizes[0]), ([1, 2, np.nan], [0.25, 0.5, 0.25]))
    np.testing.assert_equal((y[0], y[1] / sizes[1]), ([1, 3], [0.5, 0.5]))


def test_images_and_features_take_weights():
    x, y = np.random.default_rng(0).random((2, 300, 4, 4))
    options = {"sample_weight": (x[:, 0, 0] ** 2, None), "n_resamples": 499, "rng": 0}
    result = fm.compare(x, y, **options)
    assert [column.name for column in result.columns if column.differs] == ["0"]
    assert "Pixels that differ" in result.to_html()
    assert fm.compare(x, y, features=lambda rows: rows[:, 0], **options).columns[0].differs


@pytest.mark.parametrize(
    "name", ["rows split into copies", "two time series", "18 v 22 groups", "y drawn from the rows of x"]
)
def test_rows_that_are_not_independent_are_not_found_to_differ(name):
    x, y, options = weighted_nulls.SYNTHETIC[name](np.random.default_rng(1))
    result = fm.compare(x, y, **options, n_resamples=199, rng=0)
    assert (result.verdict, result.permuted) == ("no difference found", None)
    assert len(result.notes) == 1 + ("groups" not in options)


@pytest.mark.parametrize(
    ("weights", "error", "message"),
    [
        ("wt", ValueError, "weighted by 'wt', but there is no such column"),
        (("w", "w"), ValueError, "y has no column 'w' to weight its rows by"),
        ("kind", TypeError, "Column 'kind' of x weights the rows, but does not hold plain numbers"),
    ],
)
def test_a_bad_column_of_weights_is_refused(weights, error, message):
    with pytest.raises(error, match=message):
        fm.compare(*tables(), sample_weight=weights)
