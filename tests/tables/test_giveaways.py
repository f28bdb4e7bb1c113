"""Columns that separate the samples trivially are named, and no others."""

import numpy as np
import pytest

from flashmmd._tables.giveaways import giveaways
from flashmmd._tables.pooling import pool_tables

RNG = np.random.default_rng(0)
DAYS = np.datetime64("2020-01-01") + np.arange(100)


def reasons(x, y, name="a"):
    return [giveaway.reason for giveaway in giveaways(pool_tables({name: x}, {name: y}))]


@pytest.mark.parametrize(
    ("name", "x", "y", "reason"),
    [
        ("a", range(50), range(50, 90), "row number: 0 to 49 in x, 50 to 89 in y"),
        ("a", range(1, 51), RNG.permutation(80) + 1, "row number: 1 to 50 in x, 1 to 80 in y"),
        ("a", range(0, 150, 3), range(200, 400, 7), "identifier"),
        ("a", RNG.permutation(300)[:200], 300 + RNG.permutation(300)[:200], "identifier"),
        ("patientId", [3, 8, 5] * 10, [11, 19] * 10, "identifier"),
        ("a", [f"u{i}" for i in range(30)], [f"u{i}" for i in range(30, 60)], "60 different values"),
        ("a", DAYS[:50], DAYS[49:], "times that do not overlap: 2020-01-01 to 2020-02-19 in x"),
        ("a", DAYS[:9].astype(str).repeat(5), DAYS[9:20].astype(str).repeat(5), "none of its 20 values"),
        ("created", 1.7e9 + RNG.random(30), 1.8e9 + RNG.random(30), "times that do not overlap"),
        ("a", [2010, 2011] * 10, [2012, 2013] * 10, "years that do not overlap"),
        ("a", ["old"] * 20, ["new"] * 20, "'old' in x, 'new' in y"),
        ("a", [1.5] * 20, [2.5] * 20, "1.5 in x, 2.5 in y"),
        ("a", RNG.random(20), [None] * 20, "missing in every row of y"),
        ("a", [[1, 2]] * 20, [None] * 20, "missing in every row of y"),
        ("a", ["<=50K", ">50K"] * 9, ["<=50K.", ">50K."] * 9, "'<=50K' in x but '<=50K.' in y; '>50K' in x"),
        ("a", ["New York", "Rome", "Oslo"] * 30, ["new_york", "Rome", "Oslo"] * 30, "'new_york' in y"),
    ],
)
def test_named(name, x, y, reason):
    (found,) = giveaways(pool_tables({name: x}, {name: y}))
    assert found.column == name
    assert reason in found.reason


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (range(50), range(50)),
        (RNG.normal(0, 1, 500), RNG.normal(50, 1, 500)),
        (RNG.normal(3000, 300, 100).round(), RNG.normal(9000, 300, 100).round()),
        (RNG.normal(3e6, 3e5, 2000).round(), RNG.normal(9e6, 3e5, 2000).round()),
        (RNG.poisson(2, 100), RNG.poisson(60, 100)),
        (DAYS[::2], DAYS[1::2]),
        (["<=50K", "p"] * 50, [">50K", "p"] * 50),
        (["A+", "1.5", "-1", "1-2", "p"] * 50, ["A-", "15", "1", "12", "p"] * 50),
        (["p", "q"] * 50 + ["Rome"], ["p", "q"] * 50 + ["rome"]),
        ([None] * 99 + [1.0], [None] * 100),
        (["p"] * 3, ["q"] * 3),
    ],
)
def test_quiet(x, y):
    assert reasons(x, y) == []


def test_quiet_on_small_random_splits():
    rng = np.random.default_rng(1)
    for rows in rng.integers(4, 17, 200):
        columns = {
            "id": rng.integers(0, 20, rows),
            "year": rng.integers(2000, 2004, rows),
            "day": rng.choice(DAYS, rows),
            "level": rng.choice(["p", "q", None], rows),
            "rare": np.where(rng.random(rows) < 0.7, np.nan, 1.0),
        }
        x, y = ({name: cells[half::2] for name, cells in columns.items()} for half in (0, 1))
        assert giveaways(pool_tables(x, y)) == []


@pytest.fixture
def read(data):
    pandas = pytest.importorskip("pandas")
    return lambda name, **options: pandas.read_csv(data / name, **options)


def named(x, y):
    return {giveaway.column: giveaway.reason for giveaway in giveaways(pool_tables(x, y))}


def test_adult(read):
    found = named(
        *(read(f"adult-{part}.csv", header=None, skipinitialspace=True) for part in ("train", "test"))
    )
    assert list(found) == ["14"]
    assert "'<=50K' in x but '<=50K.' in y" in found["14"]


def test_wine(read):
    assert named(*(read(f"winequality-{colour}.csv", sep=";") for colour in ("red", "white"))) == {}


@pytest.mark.parametrize(
    ("file", "options", "by", "levels", "others"),
    [
        ("beijing_pm25.csv", {}, "year", (2010, 2011), {"No"}),
        ("bike_hour.csv", {}, "yr", (0, 1), {"instant", "dteday"}),
        ("bike_hour.csv", {"parse_dates": ["dteday"]}, "yr", (0, 1), {"instant", "dteday"}),
        ("penguins.csv", {}, "species", ("Adelie", "Gentoo"), set()),
        ("penguins_raw.csv", {"parse_dates": ["Date Egg"]}, "Sex", ("MALE", "FEMALE"), set()),
        ("abalone.csv", {"header": None}, 0, ("M", "I"), set()),
        ("magic04.data", {"header": None}, 10, ("g", "h"), set()),
    ],
)
def test_real_splits(read, file, options, by, levels, others):
    frame = read(file, **options)
    assert set(named(*(frame[frame[by] == level] for level in levels))) == {str(by), *others}
