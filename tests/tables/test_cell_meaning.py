"""A cell means the same in a file, a data frame and an array, however it is written."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import flashmmd as fm
from flashmmd._cli.files.load import load
from flashmmd._tables.pooling import conform, pool_tables
from flashmmd._tables.precision import match_precision
from flashmmd._tables.text.request import Request
from verdict_cases import as_bfloat16

RNG = np.random.default_rng(0)
THIRDS, NORMAL = np.arange(60) % 7 / 3, RNG.normal(size=400)


def pooled(x, y):
    table = pool_tables({"a": x}, {"a": y})
    return table.columns[0], " ".join(table.notes)


@pytest.mark.parametrize(
    ("values", "written", "words"),
    [
        (THIRDS, np.float32, "float32"),
        (THIRDS, np.float16, "float16"),
        (THIRDS, as_bfloat16, "bfloat16"),
        (THIRDS, lambda own: np.float64(np.float32(own)), "rounded"),
        (THIRDS + 33, lambda own: own.round(4), "4 decimals"),
        (THIRDS, lambda own: np.float32(own.round(2)), "2 decimals"),
        (NORMAL, lambda own: own.round(1), "1 decimal,"),
        (170 + 10 * NORMAL, lambda own: np.rint(own).astype(int), "whole numbers"),
        (
            np.exp(NORMAL),
            lambda own: np.array([float(f"{value:.3g}") for value in own]),
            "3 significant digits",
        ),
        (np.maximum(NORMAL, 0), lambda own: np.where(own > 0, own, 0.3 - 0.2 - 0.1), "made equal"),
        (np.arange(60) % 5 / 10, lambda own: own + 0.7 - 0.7, "made equal"),
    ],
)
def test_one_precision_for_arrays_and_tables(values, written, words):
    given_values = values.copy()
    (x, y), notes = match_precision(values, written(values))
    assert (x == y).all()
    assert words in " ".join(notes)
    assert (values == given_values).all()
    column, note = pooled(values, written(values))
    assert (column.values == np.r_[x, y]).all()
    assert words in note


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (NORMAL, np.rint(NORMAL)),
        (NORMAL[:200].round(2), NORMAL[200:].round(2)),
        (RNG.integers(200, size=99) + 0.0, RNG.integers(5000, size=99) + 0.0),
        (np.full(50, 100.5), 100.5 + NORMAL / 20),
        (
            np.r_[np.zeros(50), 1e-7 * RNG.random(50), [9.97e36] * 9],
            np.r_[np.zeros(50), 1e-7 * RNG.random(50)],
        ),
        (np.array([0, 100, 200]), np.array([10.5, 130.2])),
    ],
)
def test_real_detail_is_kept(x, y):
    matched, notes = match_precision(x, y)
    assert matched[0] is x
    assert matched[1] is y
    assert not notes


@settings(max_examples=80)
@given(st.data())
def test_any_finite_arrays_stay_finite_and_keep_their_order(data):
    def sample():
        dtype = np.dtype(data.draw(st.sampled_from(["f2", "f4", "f8", "i2", "u8", "?"])))
        limits = {"min_value": -1e300, "max_value": 1e300} if dtype == "f8" else {}
        elements = arrays.from_dtype(
            dtype, **({"allow_nan": False, "allow_infinity": False, **limits} if dtype.kind == "f" else {})
        )
        return data.draw(arrays.arrays(dtype, st.integers(2, 30), elements=elements))

    given_samples = sample(), sample()
    for before, after in zip(given_samples, match_precision(*given_samples)[0], strict=True):
        ordered = after[np.argsort(before, kind="stable")]
        assert np.isfinite(after).all()
        assert (ordered[1:] >= ordered[:-1]).all()


@pytest.mark.parametrize(
    ("x", "y", "levels"),
    [
        (["<=50K", ">50K"] * 2, ["<=50K.", ">50K."], ("<=50K", ">50K")),
        (["New York", "Rome"] * 2, [" new_york", "\uff32OME"], ("New York", "Rome")),
        (["male", "Male", "Male"], ["male", "Male"], ("Male",)),
        (["10", "2.5", "x"] * 2, ["10.0", "2.5", "x"], ("10", "2.5", "x")),
        (["", "a", "n/a"], [None, "a"], ("a",)),
        (["A+", "1.5", "-1", "1-2", "3.1"], ["3.10", "A-", "15", "1", "12", "x"], None),
        (["Aa", "aa", "NA", None], ["Aa", "aa", "NA", None], ("Aa", "NA", "aa")),
    ],
)
def test_spellings_of_one_category_are_joined(x, y, levels):
    column, note = pooled(x, y)
    assert column.levels == (levels or tuple(sorted({*x, *y})))
    assert ("spellings" in note) == (len(column.levels) < len({*x, *y} - {None}))


@pytest.mark.parametrize(
    "cells",
    [
        [f"{value:.2f}" for value in NORMAL[:39]] + ["?"],
        ["1", "2", "3", "?"] * 10,
        [f"${1000 * value:,.2f}" for value in np.abs(NORMAL[:40])],
        (np.datetime64("2020-01-01") + RNG.integers(900, size=40)).astype(str).tolist(),
        [f"{day}/03/2021" for day in RNG.integers(10, 30, 40)],
        ["1", "2", "3"] * 13 + ["4+"],
    ],
)
def test_a_frame_is_read_as_its_file(tmp_path, cells):
    pandas = pytest.importorskip("pandas")
    paths = [str(tmp_path / name) for name in ("a.csv", "b.csv")]
    for path, own in zip(paths, (cells[:20], cells[20:]), strict=True):
        pandas.DataFrame({"a": own, "b": 1}).to_csv(path, index=False)
    loaded = load(Request(paths=paths))
    tables = pool_tables(loaded.x, loaded.y), pool_tables(*map(pandas.read_csv, paths))
    of_file, of_frame = (table.columns[0] for table in tables)
    assert (of_file.kind, of_file.levels, of_file.origin) == (of_frame.kind, of_frame.levels, of_frame.origin)
    assert (of_file.kind == "category") == ("4+" in cells)
    np.testing.assert_array_equal(of_file.values, of_frame.values)
    points = conform(tables[1], pandas.read_csv(paths[1]))[0]
    np.testing.assert_array_equal(points, of_frame.values[20:])


def test_the_halves_of_a_mixed_column_are_alike():
    cells = np.array([1, 2, 3] * 33 + ["4+"], object)
    assert fm.compare({"a": cells[:50]}, {"a": cells[50:]}, rng=0).verdict == "no difference found"


def test_codes_stay_categories():
    pandas = pytest.importorskip("pandas")
    numerals = list(map(str, range(30)))
    for cells in (
        pandas.Categorical(numerals),
        [f"0{code}" for code in numerals],
        ["1", "2"],
        [*numerals, *"abcde"],
        [*numerals, "52a"],
    ):
        assert pooled(cells, cells)[0].kind == "category"


def test_a_stray_word_among_measurements_is_named():
    cells = [f"{value:.2f}" for value in NORMAL]
    with pytest.raises(ValueError, match=r"y, row 3: 'error' in column 'a' is not a number.*drop='a'"):
        pooled(cells, [*cells[:3], "error", *cells])
