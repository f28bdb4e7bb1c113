"""The charts show the data."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

import flashmmd as fm
from flashmmd._report.axes import fractions
from flashmmd._report.chart import Boxes, Dots, Line, Steps
from flashmmd._report.charts.columns import column_chart, histogram
from flashmmd._report.charts.images import image_grids, pixel_map
from flashmmd._report.charts.null import null_chart
from flashmmd._report.charts.rows import witness_charts
from flashmmd._report.charts.scales import scale_charts
from flashmmd._report.findings import Evidence, ViewFinding
from flashmmd._report.palette import SAMPLES
from flashmmd._tables.table import Column, Table

BLUE, ORANGE = (list(bytes.fromhex(colour[1:])) for colour in SAMPLES)


def chart_of(result, name):
    return column_chart(result._findings(), [column.name for column in result.columns].index(name))


def marks(chart, kind):
    return [mark for mark in chart.marks if isinstance(mark, kind)]


def labels(axis):
    return [label for _, label in axis.ticks]


@pytest.mark.parametrize("observed", [-3.0, 2.0, 12.0, 5e4])
def test_the_null_stays_readable_wherever_the_statistic_is(mixed, observed):
    null = np.append(np.random.default_rng(0).exponential(size=999), observed)
    chart = null_chart(dataclasses.replace(mixed._findings(), statistic=observed, null_distribution=null))
    (bars,) = marks(chart, Boxes)
    assert bars.top.sum() == pytest.approx(1)
    assert np.count_nonzero(bars.top) > 12
    assert 0 < fractions(chart.x, chart.marks[-1].x)[0] < 1
    assert ("50,000" in labels(chart.x)) == (observed == 5e4)


def test_small_scores_stay_visible_beside_huge_ones(mixed):
    curve = (*(Evidence("a", *point) for point in [(1, 3), (0.1, 0), (10, 4000)]), Evidence("b", 1, 2))
    views = ViewFinding("raw", "", 0.1, 1, curve), ViewFinding("flat", "", 1, 0, (Evidence("gap", None, 5),))
    curves, bars = scale_charts(dataclasses.replace(mixed._findings(), views=views))
    assert [line.label for line in marks(curves, Line)] == ["raw, a", "raw, b"]
    heights = fractions(curves.y, curves.marks[0].y)
    assert heights[0] == 0
    assert 0.1 < heights[1] < heights[2] < 1
    assert (labels(bars.y), bars.marks[0].right.tolist()) == (["gap"], [5])


def test_an_outlier_is_folded_in_and_reported(mixed):
    chart = chart_of(mixed, "price")
    assert chart.x.end < 10
    assert "1000000000" in chart.caption
    assert [steps.heights.sum() for steps in marks(chart, Steps)] == pytest.approx([1, 1])


def test_missing_cells_get_their_share(mixed):
    chart = chart_of(mixed, "gappy")
    values = next(column.values for column in mixed._findings().table.columns if column.name == "gappy")
    shares = [np.isnan(part).mean() for part in np.split(values, [200])]
    assert [bar.top[0] for bar in marks(chart, Boxes)] == shares
    assert [1 - steps.heights.sum() for steps in marks(chart, Steps)] == pytest.approx(shares)
    assert labels(chart.x)[-1] == "missing"


def test_values_are_labelled_as_the_user_wrote_them(mixed):
    assert labels(chart_of(mixed, "stars").y) == list("01234")
    assert labels(chart_of(mixed, "paid").y) == ["False", "True"]
    assert any(label.startswith("2021") for label in labels(chart_of(mixed, "day").x))
    towns = chart_of(mixed, "town")
    assert labels(towns.y)[0] == "town 7"
    assert "The other 31" in towns.caption


def test_rounded_values_make_no_comb():
    values = np.tile(np.arange(50) / 10, 200)
    heights = (
        histogram(
            Column("c", "number", values),
            values,
            Table((), (5000, len(values) - 5000), ("x", "y")),
            ("x", "y"),
        )
        .marks[0]
        .heights
    )
    assert np.ptp(heights[:-1]) == 0


STEPS = np.arange(60)


@pytest.mark.parametrize(
    "values",
    [
        STEPS * 1e298 - 3e299,
        STEPS * 1e-300,
        1 + STEPS * 2.0**-52,
        2**62 + STEPS,
        np.where(STEPS < 45, 0, STEPS**4),
        np.where(STEPS < 30, np.nan, STEPS),
        np.where(STEPS < 30, np.inf, STEPS),
        np.datetime64("2024-02-28T23:00", "ms") + STEPS,
        np.datetime64("2024-02-28T23:00", "s") + STEPS * 600,
        np.datetime64("1700-01-01", "s") + STEPS * 10**8,
        STEPS.astype("timedelta64[h]").astype("timedelta64[s]"),
    ],
    ids=lambda values: str(values[29]),
)
@pytest.mark.filterwarnings("ignore::UserWarning")  # that the column is a giveaway
def test_extreme_columns_stay_within_their_axes(values):
    table = pd.DataFrame({"value": values, "other": STEPS % 7})
    result = fm.compare(table[:30], table[30:], columns=list(table), n_resamples=50, rng=0)
    chart, (scatter,) = chart_of(result, "value"), witness_charts(result._findings())
    placed = [(chart.x, steps.edges) for steps in marks(chart, Steps)]
    placed += [(scatter.x, dots.x) for dots in scatter.marks]
    for axis in (chart.x, scatter.x):
        assert len(set(labels(axis))) == len(axis.ticks) > 0
        placed.append((axis, np.array([at for at, _ in axis.ticks])))
    assert all(np.all(np.abs(fractions(axis, at) - 0.5) <= 0.501) for axis, at in placed)


@pytest.mark.parametrize("columns", [1, 2])
def test_rows_take_the_colour_of_the_sample_they_are_typical_of(columns):
    x, y = np.random.default_rng(0).normal(size=(2, 100, columns))
    (chart,) = witness_charts(fm.compare(x - 2, y + 2, n_resamples=100, rng=0)._findings())
    dots = {mark.colour: mark for mark in marks(chart, Dots)}
    assert dots[SAMPLES[0]].x.max() < 0 < dots[SAMPLES[1]].x.min()
    assert [dots[colour].label for colour in SAMPLES] == ["typical of x", "typical of y"]


def test_the_map_marks_the_planted_pixels(images):
    expected = np.full((6, 9, 3), 240)
    expected[1:3, 5:8] = BLUE
    np.testing.assert_array_equal(pixel_map(images._findings()).pixels, expected)


@pytest.mark.parametrize("channel_axis", [1, 3])
def test_a_colour_pixel_is_found_wherever_the_channels_are(channel_axis):
    x, y = np.random.default_rng(0).random((2, 30, 5, 6, 3))
    y[:, 1, 4, 2] += 2
    result = fm.compare(*(np.moveaxis(stack, 3, channel_axis) for stack in (x, y)), n_resamples=200, rng=0)
    assert pixel_map(result._findings()).pixels[1, 4].tolist() == ORANGE
    assert "row 1, column 4, blue" in result.to_html()


@pytest.mark.parametrize(
    ("channels", "dark", "bright"),
    [
        ((), 0, 255),
        ((3,), 0.0, 1.0),
        ((4,), 0, 255),
        ((3,), -1.0, 1.0),
        ((1,), 1000, 60_000),
        ((), False, True),
    ],
)
def test_grids_share_one_brightness_scale(channels, dark, bright):
    x, y = (np.full((10, 5, 6, *channels), value) for value in (dark, bright))
    if channels == (4,):
        x[..., 3] = bright
    first, second = (grid.pixels for grid in image_grids(fm.compare(x, y, n_resamples=50, rng=0)._findings()))
    assert (first[0, 0].tolist(), second[0, 0].tolist()) == (BLUE, ORANGE)
    assert (first[5, 5].tolist(), second[5, 5].tolist()) == ([0] * 3, [255] * 3)
