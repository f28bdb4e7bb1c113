"""The same data gives the same table from every library."""

import dataclasses
import datetime as dt
import itertools
from decimal import Decimal

import numpy as np
import pytest

from flashmmd._tables.adapters import Source, is_table
from flashmmd._tables.pooling import pool_tables

pd, pl, pa = (pytest.importorskip(name) for name in ("pandas", "polars", "pyarrow"))

EAST = dt.timezone(dt.timedelta(hours=2))
DATA = {
    "real": [1.5, None, -2.0, 0.25],
    "whole": [3, 1, None, 2],
    "huge": [2**62 + 1, 2**62, 2**62 + 3, 2**62 + 2],
    "flag": [True, None, False, True],
    "text": ["pear", "", None, "äpple"],
    "day": [dt.date(2020, 1, 2), None, dt.date(1960, 5, 1), dt.date(9999, 12, 31)],
    "stamp": [dt.datetime(2020, 1, 1, 8, 30, 0, 250), dt.datetime(1969, 1, 1, 0, 0, 0, 5), None, None],
    "zoned": [dt.datetime(2020, 1, 1, hour, tzinfo=EAST) for hour in (1, 2, 3)] + [None],
    "clock": [dt.time(8, 30), dt.time(0, 0, 1, 500_000), None, dt.time(23, 59)],
    "wait": [dt.timedelta(days=3), dt.timedelta(seconds=-1.5), None, dt.timedelta(0)],
    "price": [Decimal("0.10"), Decimal("19.99"), None, Decimal("3.30")],
    "vector": [[1.0, 2.0], [3.0, 4.0], None, [5.0, 6.0]],
    "nothing": [None] * 4,
}


def pandas_nullable(data):
    types = {"real": "Float64", "whole": "Int8", "flag": "boolean", "text": "string"}
    return pd.DataFrame({name: pd.Series(cells, dtype=types.get(name)) for name, cells in data.items()})


def structured(data):
    array = np.empty(4, [(name, object) for name in data])
    for (name, cells), row in itertools.product(data.items(), range(4)):
        array[name][row] = cells[row]
    return array


BUILDERS = {
    "pandas": pd.DataFrame,
    "pandas, nullable": pandas_nullable,
    "pandas, objects": lambda data: pd.DataFrame(data, dtype=object),
    "pandas on Arrow": lambda data: pa.table(data).to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": pl.DataFrame,
    "Arrow": pa.table,
    "Arrow, chunked": lambda data: pa.concat_tables([pa.table(data)[:1], pa.table(data)[1:]]),
    "Arrow batch": pa.RecordBatch.from_pydict,
    "dict of series": lambda data: {name: pl.Series(cells) for name, cells in data.items()},
    "structured": structured,
}


def assert_same(actual, expected):
    for one, other in zip(actual.columns, expected.columns, strict=True):
        np.testing.assert_equal(dataclasses.asdict(one), dataclasses.asdict(other))
        assert one.values.dtype == np.float64
    assert (actual.sizes, actual.notes) == (expected.sizes, expected.notes)


def test_each_column_gets_its_kind_and_shows_its_values():
    table = pool_tables(DATA, DATA)
    shown = {c.name: (c.kind, *(c.show(value) for value in c.values[:3])) for c in table.columns}
    assert shown == {
        "clock": ("date", "08:30:00", "00:00:01.5", "missing"),
        "day": ("date", "2020-01-02", "missing", "1960-05-01"),
        "flag": ("boolean", "True", "missing", "False"),
        "huge": ("number", str(2**62 + 1), str(2**62), str(2**62 + 3)),
        "nothing": ("number", "missing", "missing", "missing"),
        "price": ("number", "0.1", "19.99", "missing"),
        "real": ("number", "1.5", "missing", "-2"),
        "stamp": ("date", "2020-01-01 08:30:00.00025", "1969-01-01 00:00:00.000005", "missing"),
        "text": ("category", "pear", "missing", "missing"),
        "vector[0]": ("number", "1", "3", "missing"),
        "vector[1]": ("number", "2", "4", "missing"),
        "wait": ("number", "3 days", "-1.5 s", "missing"),
        "whole": ("number", "3", "1", "missing"),
        "zoned": ("date", "2019-12-31 23:00:00 UTC", "2020-01-01 00:00:00 UTC", "2020-01-01 01:00:00 UTC"),
    }


@pytest.mark.parametrize("library", BUILDERS)
def test_every_library_agrees(library):
    frame = BUILDERS[library](DATA)
    assert is_table(frame)
    assert Source.of(frame, "x").names == list(DATA)
    assert_same(pool_tables(frame, frame), pool_tables(DATA, DATA))
    assert_same(pool_tables(DATA, frame), pool_tables(DATA, DATA))


@pytest.mark.parametrize(
    "column",
    [
        pd.Categorical(["b", None, "a"], categories=["unused", "b", "a"]),
        pl.Series(["b", None, "a"], dtype=pl.Categorical),
        pl.Series(["b", None, "a"], dtype=pl.Enum(["unused", "b", "a"])),
        pa.chunked_array([pa.array(["b", None]).dictionary_encode(), pa.array(["a"]).dictionary_encode()]),
        pa.DictionaryArray.from_arrays(pa.array([0, 1, 2], pa.uint8()), ["b", None, "a", "unused"]),
        pa.array(["b", None, "a"], getattr(pa, "string_view", pa.large_string)()),
        np.ma.array([b"b", b"c", b"a"], mask=[0, 1, 0]),
        ["b", pd.NA, "a"],
        ["b", float("nan"), "a"],
    ],
)
def test_ways_to_store_categories(column):
    plain = {"c": ["b", None, "a"]}
    assert_same(pool_tables({"c": column}, plain), pool_tables(plain, plain))


@pytest.mark.parametrize(
    "column",
    [
        np.array(["2020-01", "NaT", "2021-03"], "M8[M]"),
        np.array(["2020-01-01", "NaT", "2021-03-01"], "M8[ns]"),
        [np.datetime64("2020-01-01"), pd.NaT, pd.Timestamp("2021-03-01")],
        pd.PeriodIndex(["2020-01", None, "2021-03"], freq="M"),
        pa.array([dt.date(2020, 1, 1), None, dt.date(2021, 3, 1)], pa.date64()),
    ],
)
def test_ways_to_store_dates(column):
    plain = {"d": [dt.date(2020, 1, 1), None, dt.date(2021, 3, 1)]}
    assert_same(pool_tables({"d": column}, plain), pool_tables(plain, plain))


VECTORS = np.arange(24.0).reshape(2, 12)


@pytest.mark.parametrize(
    "table",
    [
        {"e": VECTORS},
        pd.DataFrame({"e": list(VECTORS)}),
        pl.DataFrame({"e": VECTORS}),
        pa.table({"e": pa.FixedSizeListArray.from_arrays(VECTORS.ravel(), 12)}),
        np.array([(row,) for row in VECTORS], [("e", float, 12)]),
    ],
)
def test_vectors_expand(table):
    pooled = pool_tables(table, {"e": VECTORS.tolist()})
    assert [column.name for column in pooled.columns] == [f"e[{i}]" for i in range(12)]
    np.testing.assert_array_equal(np.transpose([c.values for c in pooled.columns]), np.tile(VECTORS, (2, 1)))


def test_two_series_match_whatever_their_names():
    table = pool_tables(pd.Series([1, 2], name="before"), pl.Series("after", [3, 4]))
    assert table.columns[0].values.tolist() == [1, 2, 3, 4]
    assert "'before' with 'after'" in table.notes[0]
    assert pool_tables(pd.Series([1, 2]), pl.Series([3, 4])).notes == ()


def test_an_index_is_ignored_with_a_note():
    frame = pd.DataFrame({"a": [1, 2]})
    table = pool_tables(frame, frame.set_axis(["p", "q"]), names=("old", "new"))
    assert [column.name for column in table.columns] == ["a"]
    assert "index of new was ignored" in table.notes[0]


def test_what_is_not_a_table():
    assert not any(map(is_table, [np.zeros((3, 2)), [[1, 2]], "a.csv", None]))
    with pytest.raises(TypeError, match=r"y must be a table .* not ndarray"):
        pool_tables({"a": [1, 2]}, np.zeros((2, 1)))
    with pytest.raises(TypeError, match=r"collect\(\)"):
        pool_tables(pl.LazyFrame({"a": [1, 2]}), {"a": [1, 2]})


@pytest.mark.parametrize(("library", "absent"), [("pandas", "polars pyarrow"), ("polars", "pandas pyarrow")])
def test_a_library_needs_no_other(run_python, library, absent):
    run_python(f"""
        import datetime, sys
        from flashmmd._tables.pooling import pool_tables
        data = dict(a=[1, None], b=["p", None], c=[datetime.datetime(2020, 1, 1), None], d=[True, None])
        pool_tables(data, data)
        assert not {{"pandas", "polars", "pyarrow"}} & set(sys.modules)
        sys.modules.update(dict.fromkeys({absent.split()}))
        from {library} import DataFrame
        kinds = [column.kind for column in pool_tables(DataFrame(data), data).columns]
        assert kinds == ["number", "category", "date", "boolean"]
    """)
