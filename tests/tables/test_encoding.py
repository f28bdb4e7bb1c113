"""The encoding is bounded, faithful and blind to which sample a row is in."""

import pickle

import numpy as np
import pytest

from flashmmd._tables.encoding import Encoding
from flashmmd._tables.pooling import conform, pool_tables, table_of_array


def encode(columns, standardised=False):
    table = pool_tables({n: c[:2] for n, c in columns.items()}, {n: c[2:] for n, c in columns.items()})
    encoding = Encoding.fit(table)
    method = encoding.standardised if standardised else encoding.matrix
    return method([column.values for column in table.columns]), encoding, table


def test_numbers_are_their_own_encoding():
    array = np.random.default_rng(0).normal(size=(30, 40))
    matrix, encoding, _ = encode(dict(enumerate(array.T)))
    np.testing.assert_array_equal(matrix, array)
    assert encoding.is_measurement.all()


def test_each_kind_of_column_has_its_encoding():
    matrix, encoding, _ = encode(
        {
            "a": [1.0, None, 9.0, 2.0],
            "b": [True, False, False, False],
            "c": ["q", "p", "q", "q"],
            "d": ["q", None, "p", "q"],
            "e": [5, 5, 5, 5],
            "f": [5, 5, None, 5],
        }
    )
    assert matrix.tolist() == [
        [1, 0, 1, 1, 0, 1, 0, 0],
        [2, 1, 0, 0, 0, 0, 1, 0],
        [9, 0, 0, 1, 1, 0, 0, 1],
        [2, 0, 0, 1, 0, 1, 0, 0],
    ]
    assert encoding.is_measurement.tolist() == [True] + [False] * 7
    assert encoding.descriptions[3:5] == ("3 levels (missing is one), one-hot", "constant")


def test_constant_tables_become_one_column_of_zeros():
    matrix, encoding, _ = encode({"a": ["p"] * 4, "b": [None] * 4})
    assert (matrix.tolist(), encoding.is_measurement.tolist()) == ([[0]] * 4, [False])


@pytest.mark.parametrize("standardised", [False, True])
def test_the_order_of_rows_changes_no_bit(standardised):
    rng = np.random.default_rng(1)
    columns = {
        "real": np.where(rng.random(600) < 0.1, np.nan, rng.standard_cauchy(600)),
        "tied levels": np.repeat(np.arange(100), 6).astype(str),
        "few levels": rng.choice(["p", "q", "r", None], 600),
        "huge": rng.integers(2**62, size=600),
        "stamp": rng.integers(2**60, size=600).view("M8[ns]"),
    }
    order = rng.permutation(600)
    shuffled = encode({name: cells[order] for name, cells in columns.items()}, standardised)[0]
    np.testing.assert_array_equal(shuffled, encode(columns, standardised)[0][order])


def test_many_levels_stay_as_far_apart_as_one_hot_ones():
    levels = [f"user{i}" for i in range(300)]
    matrix, _, _ = encode({"a": levels + levels[-8:]})
    assert matrix.shape[1] == 24
    squares = np.square(matrix[:300, None] - matrix[:300]).sum(axis=2)[np.triu_indices(300, 1)]
    assert squares.mean() == pytest.approx(2, abs=0.1)
    assert np.quantile(squares, 0.01) > 0.75
    assert (matrix[292:300, :8] == np.eye(8)).all()


def test_codes_are_the_same_in_another_process(run_python):
    code = """
        from flashmmd._tables.encoding import Encoding
        from flashmmd._tables.pooling import pool_tables
        x = {"a": list("abcdefghijklmnopqrst")}
        table = pool_tables(x, x)
        print(Encoding.fit(table).matrix([table.columns[0].values]).tolist())
    """
    assert run_python(code, PYTHONHASHSEED="1").stdout == run_python(code, PYTHONHASHSEED="2").stdout


@pytest.mark.parametrize("scale", [1e-300, 1, 1e299])
def test_numbers_are_standardised_in_any_units(scale):
    cells = np.array([1.0, 4.0, np.nan, -3.0, 2.0, 2.5])
    matrix, _, _ = encode({"a": cells * scale}, standardised=True)
    filled = np.nan_to_num(cells, nan=2.0)
    np.testing.assert_allclose(matrix[:, 0], (filled - 2) / np.nanstd(cells))
    np.testing.assert_array_equal(matrix[:, 1], np.isnan(cells))


def test_narrow_integers_do_not_wrap():
    array = np.array([[-128], [127], [127], [127]], np.int8)
    table = table_of_array(array, (2, 2), ("x", "y"))
    matrix = Encoding.fit(table).standardised([table.columns[0].values])
    np.testing.assert_allclose(matrix, (array - 127.0) / array.std())


def test_new_points_after_pickling():
    _, encoding, table = encode({"a": [1, 2, 3, 9], "b": list("pqpq"), "c": list("pqrp")})
    points = conform(table, {"a": [None, 7], "b": ["new", "q"], "c": ["new", None]})
    assert pickle.loads(pickle.dumps(encoding)).matrix(points).tolist() == [
        [2.5, 0.5, 0, 0, 0],
        [7, 1, 0, 0, 0],
    ]
