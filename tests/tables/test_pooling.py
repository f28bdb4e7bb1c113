"""Matching columns, reconciling their types, and refusing what cannot be compared."""

import datetime as dt
import re

import numpy as np
import pytest

from flashmmd._tables.pooling import conform, pool_tables, pooled_labels, table_of_array


def pooled(x, y):
    table = pool_tables({"a": x}, {"a": y})
    return table.columns[0], " ".join(table.notes)


def names(table):
    return [column.name for column in table.columns]


def test_order_ignores_position_and_case():
    x = {"c10": [1, 2], "B": [3, 4], "c2": [5, 6], "a": [7, 8], 3: [9, 0]}
    y = {" A ": [0, 1], "3": [2, 3], "C2": [4, 5], "b": [6, 7], "c10": [8, 9]}
    table = pool_tables(x, y)
    assert names(table) == ["3", "a", "B", "c2", "c10"]
    assert table.columns[1].values.tolist() == [7, 8, 0, 1]
    assert "'a' with ' A '" in table.notes[0]
    assert names(pool_tables(y, x)) == ["3", " A ", "b", "C2", "c10"]


def test_names_that_differ_only_in_case_stay_apart():
    table = pool_tables({"t": [1, 2], "T": [3, 4]}, {"T": [5, 6], "t": [7, 8]})
    assert {c.name: c.values.tolist() for c in table.columns} == {"T": [3, 4, 5, 6], "t": [1, 2, 7, 8]}
    both = {"ab": [1, 2], "AB": [3, 4]}
    with pytest.raises(ValueError, match="only x has 'AB', 'ab'; only y has 'Ab'"):
        pool_tables(both, {"Ab": [1, 2]})
    with pytest.raises(ValueError, match="any of 'AB', 'ab'"):
        pool_tables(both, both, drop="Ab")


def test_columns_and_drop_choose_by_name():
    x, y = {"age": [1, 2], 7: [1, 2], "odd": [{}, {}]}, {"Age": [3, 4], 7: [3, 4]}
    assert names(pool_tables(x, y, columns="AGE")) == ["age"]
    assert names(pool_tables(x, y, drop=["odd", 7])) == ["age"]
    assert names(pool_tables(x, y, columns=("age", 7), drop="Age")) == ["7"]
    with pytest.raises(ValueError, match=r"only x has 'odd'.*drop=\['odd'\]"):
        pool_tables(x, y)
    with pytest.raises(ValueError, match=r"drop names 'agee'.*Did you mean 'age'\?"):
        pool_tables(x, y, drop="agee")
    with pytest.raises(ValueError, match="No columns are left"):
        pool_tables(x, y, columns=[])


UTC_DAY, DAY = dt.datetime(2020, 1, 1, tzinfo=dt.timezone.utc), dt.datetime(2020, 1, 1)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([1, 2, 3], ["4", "five", "6"], "numbers in x but text or categories in y ('five' at row 1)"),
        ([True, False], [0, 2], "True and False in x but numbers in y"),
        ([DAY, DAY], [1, 2], "dates in x but numbers in y"),
        ([DAY, DAY], [UTC_DAY, UTC_DAY], "a time zone in y but none in x"),
        ([None, DAY, UTC_DAY], [DAY, DAY], "a time zone at row 2 but none at row 1"),
        ([1, 2], [1j, 2], "of y holds complex numbers"),
        (np.array([1j, 2]), [1, 2], "of x holds complex numbers"),
        ([1, {"k": 1}], [1, 2], "a dict at row 1"),
        ([1, [2]], [1, 2], "a list at row 1"),
        ([object(), object()], [1, 2], "object at row 0"),
        ([["p"], ["q"]], [1, 2], "lists of things other than numbers"),
        ([[1], [2, 3]], [1, 2], "different lengths (1 at row 0, 2 at row 1)"),
        ([[[1]], [[2]]], [1, 2], "one flat vector"),
        ([[1], [2]], [[1, 2], [3, 4]], "length 1 in x but 2 in y"),
        ([[1], [2]], [1, 2], "vectors in x but numbers in y"),
        ([1.0, 1e305], [1, 2], "too large a value at row 1"),
        ([1, 10**400], [1, 2], "too large a value at row 1"),
    ],
)
def test_unusable_cells_are_located(x, y, message):
    with pytest.raises((TypeError, ValueError), match=f"Column 'a' .*{re.escape(message)}.*drop='a'"):
        pooled(x, y)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ({}, "x is empty: it has no columns"),
        ({"a": []}, "x is empty"),
        ({"a": [1]}, "x has only one row"),
        ({"a": [1, 2], "b": [1]}, "'a' has 2 rows but 'b' has 1"),
        ({"a": "text"}, "one value per row, not str"),
        ({"a": np.float64(1)}, "one value per row"),
        ({"a": [1, 2], 0: [1, 2], "0": [3, 4]}, "x has 2 columns named '0'"),
        ({"b": [1, 2]}, "no column to compare in common"),
    ],
)
def test_unusable_tables_are_explained(x, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pool_tables(x, {"a": [1, 2], 0: [3, 4]})


def test_an_empty_column_takes_the_other_kind():
    for cells, kind in [(["p", "q"], "category"), ([DAY, DAY], "date"), ([True, False], "boolean")]:
        column, _ = pooled([np.nan, np.nan], cells)
        assert (column.kind, np.isnan(column.values).tolist()) == (kind, [True, True, False, False])
    assert names(pool_tables({"a": [None, None]}, {"a": [[1, 2], [3, 4]]})) == ["a[0]", "a[1]"]


def test_retyping_is_noted():
    column, note = pooled([1.0, "a"], ["1", "b"])
    assert (column.levels, "several types" in note) == (("1", "a", "b"), True)
    column, note = pooled([True, False], [1, 0])
    assert (column.kind, "0 and 1 were read" in note) == ("boolean", True)
    column, note = pooled(np.float32([0.1, 0.2]), [0.1, 0.2])
    assert (len(set(column.values)), "rounded to float32" in note) == (2, True)


def test_infinities_are_the_extremes():
    column, note = pooled([np.inf, 1.0, None], [-np.inf, 3.0])
    assert [column.show(value) for value in np.sort(column.values)] == ["-inf", "1", "3", "inf", "missing"]
    assert not np.isinf(column.values).any()
    assert "Infinities" in note
    table = pool_tables({"a": [np.inf, 1.0]}, {"a": [2.0, 3.0]})
    assert conform(table, {"a": [np.inf]})[0][0] == table.columns[0].values[0]


@pytest.mark.parametrize(
    "cells",
    [
        np.array([2**63 - 1, -(2**63), 0, 2**63 - 2, 1, -(2**63) + 1, 2**63 - 1, 2**53 + 1]),
        np.array([2**64 - 1, 2**64 - 2, 0, 5, 2**63, 2**63 + 1], np.uint64),
        np.array([10**30 + 1, 10**30, 7, 10**30 + 2]),
        np.array([1_700_000_000 * 10**9 + 1, 0, 1_700_000_000 * 10**9, -1, -2, 0]).view("M8[ns]"),
    ],
)
def test_order_and_ties_survive_float64(cells):
    column, _ = pooled(cells[:2], cells[2:])
    ranks = [np.unique(values, return_inverse=True)[1] for values in (column.values, cells)]
    np.testing.assert_array_equal(*ranks)


def test_nanoseconds_are_shown():
    stamps = np.datetime64("2024-05-06T07:08:09", "ns") + np.arange(4)
    column, _ = pooled(stamps[:2], stamps[2:])
    assert column.show(column.values[3]) == "2024-05-06 07:08:09.000000003"


def test_labels_get_one_code_across_both_tables():
    labels = pooled_labels({"Site": ["b", "a", "b"]}, {"site": ["c", "b"]}, "site", ("x", "y"))
    assert (labels.codes.tolist(), labels.names) == ([1, 0, 1, 2, 1], ["a", "b", "c"])
    labels = pooled_labels({"id": [2**60, 2**60 + 1]}, {"id": [2.0**60, 5.0]}, "id", ("x", "y"))
    assert labels.codes.tolist() == [1, 2, 1, 0]
    with pytest.raises(ValueError, match="missing in 1 of those of new, first at row 1"):
        pooled_labels({"s": [1, 2]}, {"s": [1, None]}, "s", ("old", "new"))
    with pytest.raises(ValueError, match="new has no column 's'"):
        pooled_labels({"s": [1, 2]}, {"t": [1, 2]}, "s", ("old", "new"))


def test_an_array_is_not_copied():
    array = np.arange(48, dtype=np.uint8).reshape(4, 12)
    table = table_of_array(array, (2, 2), ("x", "y"))
    assert names(table) == list(map(str, range(12)))
    assert all(np.shares_memory(column.values, array[:, i]) for i, column in enumerate(table.columns))


def test_new_points_are_read_as_the_samples_were():
    x = {
        "c": ["q", "p"],
        "d": [DAY, None],
        "e": [[1, 2], [3, 4]],
        "f": [True, False],
        "n": [2**60, 2**60 + 1],
    }
    table = pool_tables(x, x)
    for values, column in zip(conform(table, x), table.columns, strict=True):
        np.testing.assert_array_equal(values, column.values[:2])
    point = {"C": ["a"], "d": [DAY + dt.timedelta(1)], "e": [None], "f": [1], "n": [2**60 + 9], "extra": [{}]}
    np.testing.assert_array_equal(np.ravel(conform(table, point)), [2, 86_400, np.nan, np.nan, 1, 9])
    for change, message in [
        ({"n": ["many"]}, "numbers in the samples but text or categories in the points"),
        ({"e": [[1, 2, 3]]}, "vectors of length 2"),
        ({"d": [UTC_DAY]}, "time zone"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            conform(table, point | change)
    with pytest.raises(ValueError, match="points lacks 'd', 'e', 'f', 'n'"):
        conform(table, {"c": ["p"]})
