"""Keys are left out, other columns that may separate the samples trivially are named, and no others are."""

import numpy as np
import pytest

import flashmmd as fm
from flashmmd._tables.giveaways import giveaways
from flashmmd._tables.keys import find_keys
from flashmmd._tables.pooling import pool_tables

RNG = np.random.default_rng(0)
DAYS = np.datetime64("2020-01-01") + np.arange(100)


def named(x, y):
    """The keys, and the warnings about other columns."""
    table = pool_tables(x, y)
    keys = find_keys(table)
    return keys, [text for text in giveaways(table, keys) if "looks like" not in text]


@pytest.mark.parametrize(
    ("name", "x", "y", "reason"),
    [
        ("a", range(50), range(50, 90), "row number: 0 to 49 in x, 50 to 89 in y"),
        ("a", range(1, 51), RNG.permutation(80) + 1, "row number: 1 to 50 in x, 1 to 80 in y"),
        ("a", range(0, 150, 3), range(200, 400, 7), "identifier"),
        ("a", RNG.permutation(300)[:200], 300 + RNG.permutation(300)[:200], "identifier"),
        ("a", [*range(0, 900, 9), 1500, 1700], [20, *range(901, 1800, 9)], "identifier"),
        ("patientId", [3, 8, 5] * 10, [11, 19] * 10, "identifier"),
        ("a", [f"u{i}" for i in range(30)], [f"u{i}" for i in range(30, 60)], "identifier or free text"),
        ("a", [f"p{i // 5}" for i in range(50)], [f"p{i // 5}" for i in range(50, 100)], "identifier"),
        ("a", DAYS[:50], DAYS[49:], "time stamps: 2020-01-01 to 2020-02-19 in x"),
        ("a", DAYS[:9].astype(str).repeat(5), DAYS[9:20].astype(str).repeat(5), "time stamps"),
        ("a", RNG.choice(DAYS[:52], 200), RNG.choice(DAYS[48:], 200), "time stamps"),
        ("a", DAYS[:70], DAYS[30:], "time stamps"),
        ("a", np.arange(50) / 100, np.arange(50, 100) / 100, "row number"),
        ("created", 1.7e9 + RNG.random(30), 1.8e9 + RNG.random(30), "time stamps"),
        ("year", [2010, 2011] * 10, [2012, 2013] * 10, "time stamps"),
    ],
)
def test_keys_are_found_with_their_reason(name, x, y, reason):
    keys, warnings = named({name: x}, {name: y})
    assert reason in keys[name]
    assert not warnings


@pytest.mark.parametrize(
    ("x", "y", "reason"),
    [
        (["old"] * 20, ["new"] * 20, "'old' in x, 'new' in y"),
        ([1.5] * 20, [2.5] * 20, "1.5 in x, 2.5 in y"),
        (RNG.random(20), [None] * 20, "missing in every row of y"),
        ([[1, 2]] * 20, [None] * 20, "missing in every row of y"),
        ([f"I{10 + i % 15}" for i in range(99)], [f"J{10 + i % 15}" for i in range(99)], "hardly a value"),
        (list("abcdef") * 9, list("ghijkl") * 9, "hardly a value that is in both"),
    ],
)
def test_real_differences_that_may_be_trivial_get_a_warning(x, y, reason):
    keys, (warning,) = named({"a": x}, {"a": y})
    assert not keys
    assert reason in warning


@pytest.mark.parametrize("as_array", [False, True])
def test_a_key_is_left_out_unless_it_is_asked_for(as_array):
    rng = np.random.default_rng(0)
    x, y = (np.c_[start + np.arange(60), rng.normal(size=(60, 2))] for start in (0, 60))
    if not as_array:
        x, y = ({str(j): column for j, column in enumerate(own.T)} for own in (x, y))
    result = fm.compare(x, y, rng=0)
    assert [column.name for column in result.columns] == ["1", "2"]
    assert "Column '0' was left out" in result.notes[0]
    assert "columns=" in result.notes[0]
    assert result.witness(x).shape == (60,)
    with pytest.warns(fm.FlashmmdWarning, match="row number"):
        assert fm.compare(x, y, columns=[0, 1], rng=0).columns[0].differs
    with pytest.warns(fm.FlashmmdWarning, match="row number"):
        assert fm.compare(x, y, drop=[1, 2], rng=0).reject


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (RNG.choice(DAYS[:20], 50), RNG.choice(DAYS[80:], 50)),
        (np.sort(RNG.integers(500, size=200)), np.sort(600 + RNG.integers(500, size=200))),
        (RNG.normal(0, 1, 500), RNG.normal(50, 1, 500)),
        (RNG.normal(3000, 300, 100).round(), RNG.normal(9000, 300, 100).round()),
        (RNG.normal(3e6, 3e5, 2000).round(), RNG.normal(9e6, 3e5, 2000).round()),
        (RNG.poisson(2, 100), RNG.poisson(60, 100)),
        (RNG.choice(DAYS[::2], 50), RNG.choice(DAYS[1::2], 50)),
        (np.sort(RNG.normal(3e5, 5e4, 200).round()), np.sort(RNG.normal(4.5e5, 5e4, 200).round())),
        (DAYS[0] - RNG.integers(7000, size=200), DAYS[0] - RNG.integers(8700, 15_700, 200)),
        (["<=50K", "p"] * 50, [">50K", "p"] * 50),
        (["A+", "1.5", "-1", "1-2", "p"] * 50, ["A-", "15", "1", "12", "p"] * 50),
        (["p", "q"] * 50 + ["Rome"], ["p", "q"] * 50 + ["rome"]),
        ([None] * 99 + [1.0], [None] * 100),
        (["p"] * 3, ["q"] * 3),
    ],
)
def test_ordinary_columns_are_no_keys_and_get_no_warning(x, y):
    assert named({"a": x}, {"a": y}) == ({}, [])


@pytest.mark.parametrize("name", ["response_time", "price_index"])
def test_a_word_in_its_name_makes_no_key(name):
    rng = np.random.default_rng(0)
    x, y = (rng.normal(mean, 4e3, 200).round() for mean in (3e4, 4.5e4))
    x, y = (np.sort(own) + 0.5 for own in (x, y)) if "time" in name else (x, y)
    assert named({name: x}, {name: y}) == ({}, [])


def test_the_gaps_of_a_text_key_are_still_compared():
    rng = np.random.default_rng(0)
    x, y = (
        {"mail": [None if rng.random() < gaps else f"{gaps}@{i}" for i in range(200)], "v": rng.random(200)}
        for gaps in (0.05, 0.65)
    )
    result = fm.compare(x, y, rng=0)
    assert (result.columns[0].differs, result.columns[0].aspect) == (True, "missing cells")
    assert np.isfinite(result.witness(x)).all()


@pytest.mark.slow
def test_small_random_splits_have_no_keys():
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
        assert named(x, y) == ({}, [])


@pytest.fixture
def read(data):
    pandas = pytest.importorskip("pandas")
    return lambda name, **options: pandas.read_csv(data / name, **options)


def test_the_wine_files_have_no_keys(read):
    assert named(*(read(f"winequality-{colour}.csv", sep=";") for colour in ("red", "white"))) == ({}, [])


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
def test_real_files_have_only_their_known_keys(read, file, options, by, levels, others):
    frame = read(file, **options)
    keys, warnings = named(*(frame[frame[by] == level].drop(columns=by) for level in levels))
    assert (set(keys), warnings) == (others, [])
