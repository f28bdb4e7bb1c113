"""A features map cannot be stored, so loading asks for it and notices another."""

import importlib

import numpy as np
import pytest
from scipy import sparse

import flashmmd as fm
from streams import at_fault
from support import slow_but

ROWS = np.random.default_rng(0).normal(size=(1050, 2))


def _frame(module, maker):
    def make(rows):
        pytest.importorskip("pyarrow")
        return getattr(pytest.importorskip(module), maker)({"a": rows[:, 0], "b": rows[:, 1]})

    return make, lambda table: np.c_[np.asarray(table["a"]), np.asarray(table["b"])]


FORMS = {
    "array": (lambda rows: rows.reshape(-1, 1, 2), lambda rows: rows[:, 0]),
    "sparse": (sparse.csr_matrix, lambda rows: rows.toarray()),
    "texts": (lambda rows: [f"{a} {b}" for a, b in rows], lambda texts: np.loadtxt(texts, ndmin=2)),
    "dict": (lambda rows: {"a": rows[:, 0], "b": list(rows[:, 1])}, lambda t: np.c_[t["a"], t["b"]]),
    "pandas": _frame("pandas", "DataFrame"),
    "polars": _frame("polars", "DataFrame"),
    "arrow": _frame("pyarrow", "table"),
    "torch": (lambda rows: pytest.importorskip("torch").tensor(rows), lambda rows: rows.numpy()),
}


@pytest.mark.parametrize("form", slow_but(FORMS, "array", "sparse", "texts", "dict", "pandas"))
def test_loading_needs_the_same_map(form, tmp_path):
    (make, read), path = FORMS[form], tmp_path / "m"

    def scaled(factor):
        return lambda rows: factor * read(rows)

    monitor, window = (
        fm.Monitor.fit(make(ROWS[:1000]), window=50, features=scaled(1)),
        make(ROWS[1000:] * [1, 9]),
    )
    monitor.save(path)
    result = fm.Monitor.load(path, features=read).check(window)
    assert (list(at_fault(result)), result.statistic) == (["feature 1"], monitor.check(window).statistic)
    with pytest.raises(ValueError, match=r"Monitor\.load\(path, features=\.\.\.\)"):
        fm.Monitor.load(path)
    with pytest.raises(ValueError, match="gives other values"):
        fm.Monitor.load(path, features=scaled(1.02))
    with pytest.raises(ValueError, match="fails with ZeroDivisionError"):
        fm.Monitor.load(path, features=lambda rows: 1 / 0)
    unverified = fm.Monitor.load(path, features=lambda rows: read(rows)[:, 0], verify=False)
    with pytest.raises(ValueError, match="output of features has other columns"):
        unverified.check(window)


def test_a_map_of_objects_is_known_by_its_name(tmp_path):
    def parts(numbers):
        return [(number.real, number.imag) for number in numbers]

    monitor = fm.Monitor.fit([complex(*row) for row in ROWS], window=50, features=parts)
    assert "only by its name" in monitor.notes[0]
    monitor.save(tmp_path / "m")
    assert fm.Monitor.load(tmp_path / "m", features=parts).windows == monitor.windows
    with pytest.raises(ValueError, match="it is named"):
        fm.Monitor.load(tmp_path / "m", features=lambda numbers: parts(numbers))


def test_a_transformer_is_fitted_to_windows_that_are_not_history(tmp_path):
    pytest.importorskip("sklearn")
    scaler = importlib.import_module("sklearn.preprocessing").StandardScaler
    monitor = fm.Monitor.fit(ROWS[:1000], window=40, features=scaler())
    assert monitor.windows[0] == "rows 200 to 239"
    np.testing.assert_allclose(monitor.features.mean_, ROWS[:200].mean(axis=0))
    monitor.save(tmp_path / "m")
    assert fm.Monitor.load(tmp_path / "m", features=monitor.features).check(ROWS[1000:] + 3).reject
    with pytest.raises(ValueError, match="features is not fitted"):
        fm.Monitor.load(tmp_path / "m", features=scaler())


def test_the_map_gets_the_chosen_columns_in_the_historys_order():
    table = {
        "b": ROWS[:, 0],
        "at": np.arange(1050).astype("M8[h]"),
        "id": np.arange(1050),
        "a": ROWS[:, 1] + 9,
    }

    def stacked(columns):
        assert list(columns) == ["b", "a"]
        return np.column_stack(list(columns.values()))

    monitor = fm.Monitor.fit(table, window="2D", time="at", drop="id", features=stacked)
    result = monitor.check({name: table[name][48:96] for name in ("a", "at", "b")})
    assert (result.name, result.similar) == ("1970-01-03", ("1970-01-03",))


def test_a_monitor_without_features_takes_none(path):
    with pytest.raises(ValueError, match="fitted without features"):
        fm.Monitor.load(path, features=np.abs)
