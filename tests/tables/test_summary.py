"""A column's distance and description."""

import datetime as dt

import numpy as np
import pytest
from scipy.stats import ks_2samp

from flashmmd._tables.pooling import pool_tables, table_of_array
from flashmmd._tables.summary import describe
from flashmmd._tables.table import Column

DAYS = [dt.date(2020, 1, day) for day in range(1, 7)]


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32])
def test_distance_is_kolmogorovs(dtype):
    array = np.random.default_rng(0).uniform(0, 30, (90, 5)).astype(dtype)
    for column in table_of_array(array, (40, 50), ("x", "y")).columns:
        expected = ks_2samp(column.values[:40], column.values[40:], method="asymp").statistic
        assert describe(column, (40, 50), ("x", "y"), "")[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("x", "y", "aspect", "distance", "description"),
    [
        ([7.9, 7, 9], [6.8, 6, 7], "location", 2 / 3, "median 7.9 in red, 6.8 in white"),
        (DAYS[:4], DAYS[4:], "location", 1, "median 2020-01-02 in red, 2020-01-05 in white"),
        ([1, 2, 3, 4, 5], [-9, 0, 3, 6, 9], "spread", 0.4, "middle half 2 to 4 in red, 0 to 6 in white"),
        ([0, 0, 0, 0], [0, 0, 0, 5], "location", 0.25, "at most 0 in 100% of red, 75% of white"),
        ([1, 1, 3, 3], [1, 2, 2, 2], "shape", 0.5, "at most 2 in 50% of red, 100% of white"),
        ([1, 2, None, None], [1, 2], "missing cells", 0.5, "missing in 50% of red, 0% of white"),
        ([None, None], [1, 2], "location", 1, "missing in 100% of red, 0% of white"),
        ([4, 4], [4, 4], "", 0, "always 4"),
        (list("ppqr"), list("qqqr"), "frequencies", 0.5, "'p' in 50% of red, 0% of white"),
        (["p", None], ["p", "p"], "missing cells", 0.5, "missing in 50% of red, 0% of white"),
        ([True, False], [False, False], "frequencies", 0.5, "True in 50% of red, 0% of white"),
        ([True] + [False] * 999, [False, False], "frequencies", 0.001, "True in 0.1% of red, 0.0% of white"),
    ],
)
def test_each_aspect_has_its_distance_and_description(x, y, aspect, distance, description):
    table = pool_tables({"a": x}, {"a": y}, names=("red", "white"))
    assert describe(table.columns[0], table.sizes, table.names, aspect) == (
        pytest.approx(distance),
        description,
    )


def test_distance_is_kolmogorov_smirnov_with_ties():
    rng = np.random.default_rng(0)
    for _ in range(50):
        x, y = rng.integers(0, 9, 13), rng.integers(rng.integers(-3, 6), rng.integers(6, 13), 8)
        expected = max(abs(np.mean(x <= step) - np.mean(y <= step)) for step in range(-3, 13))
        column = Column("a", "number", np.concatenate([x, y]))
        assert describe(column, (13, 8), ("x", "y"), "shape")[0] == pytest.approx(expected)
