"""How a history is cut, which columns are watched, and what a cell means later on."""

import datetime

import numpy as np
import pytest

import flashmmd as fm
from streams import at_fault, orders

pd, pl, pa = (pytest.importorskip(name) for name in ("pandas", "polars", "pyarrow"))
RNG = np.random.default_rng(0)
HOURS = pd.DataFrame({"at": pd.date_range("2024-01-01 05:00", periods=15_000, freq="h")}).assign(
    value=RNG.normal(size=15_000)
)


@pytest.mark.parametrize(
    ("window", "names"),
    [
        ("7D", ("2024-01-01 05:00:00", "2024-01-08", "2024-01-15")),
        (datetime.timedelta(days=10), ("2024-01-01 05:00:00", "2024-01-11", "2024-01-21")),
        ("1M", ("2024-01-01 05:00:00", "2024-02-01", "2024-03-01")),
        (499, ("2024-01-01 05:00:00", "2024-01-22", "2024-02-11 19:00:00")),
    ],
)
def test_a_history_in_any_order_is_cut_by_time(window, names):
    monitor = fm.Monitor.fit(HOURS.sample(frac=1, random_state=0), window=window, time="at")
    assert (monitor.windows[:3], monitor.columns) == (names, ("value",))


@pytest.mark.parametrize(
    ("history", "options", "error", "words"),
    [
        (HOURS[:1000], {"window": 100}, ValueError, "at least 19 windows, but it has 10 .* about 900 rows"),
        (HOURS, {"window": 500, "alpha": 0.01}, ValueError, "at least 99 windows"),
        (HOURS, {"window": 2}, ValueError, "at most 5,000"),
        (HOURS, {}, TypeError, "Say how to cut"),
        ([HOURS] * 20, {"window": 5}, TypeError, "list of windows already"),
        (HOURS, {"window": "7D"}, ValueError, "must name a column of dates"),
        (HOURS, {"window": "7 moons", "time": "at"}, ValueError, "such as '30s'"),
        (HOURS, {"window": 1.5}, TypeError, "a number of rows or a period"),
        (HOURS, {"window": "7D", "time": "value"}, TypeError, "must hold dates"),
        (HOURS, {"window": "7D", "time": "att"}, ValueError, "Did you mean 'at'"),
        (HOURS.shift(), {"window": "7D", "time": "at"}, ValueError, "missing in 1 rows"),
        (HOURS[["at"]], {"window": 500}, ValueError, "only names or orders"),
        (HOURS[:0], {"window": 5}, ValueError, "is empty"),
        ([HOURS[:9]] * 19 + [HOURS[["at"]]], {}, ValueError, "Window 19 has other columns"),
    ],
)
def test_a_bad_history_is_refused(history, options, error, words):
    with pytest.raises(error, match=words):
        fm.Monitor.fit(history, **options)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        (lambda w: w.drop(columns="total"), ValueError, "it lacks 'total'"),
        (lambda w: w.assign(tax=1), ValueError, "it also has 'tax'"),
        (lambda w: w.to_numpy(), TypeError, "holds the text"),
        (lambda w: w[["items", "total"]].to_numpy(), ValueError, "other columns"),
        (lambda w: w.assign(total="high"), TypeError, "numbers in the history, but text .* such as 'high'"),
        (lambda w: w.assign(total=["?!", *w.total[1:]]), ValueError, "row 0: '\\?!' in column 'total'"),
        (lambda w: w[:1], ValueError, "only one row"),
        (lambda w: w[:0], ValueError, "is empty"),
    ],
)
def test_a_bad_window_is_refused_and_changes_nothing(monitor, path, change, error, words):
    before = path.read_bytes()
    for action in (monitor.check, monitor.accept):
        with pytest.raises(error, match=words):
            action(change(pd.DataFrame(orders(100))))
    assert path.read_bytes() == before


def test_what_only_orders_the_rows_raises_no_alarm():
    def day(number):
        rows, rng = 100 + number % 7, np.random.default_rng(number)
        start = np.datetime64("2024-10-20") + number
        return orders(number, rows) | {
            "No": 200 * number + np.arange(rows),
            "line": np.arange(rows),
            "token": [f"{value:x}" for value in rng.integers(1 << 60, size=rows)],
            "created": start + rng.integers(86_400, size=rows).astype("m8[s]"),
            "last seen": start - rng.integers(9, size=rows),
            "clock": 1.7e9 + 86_400 * (number + rng.random(rows)),
            "load": np.full(rows, number // 2),
            "export": [f"run-{number}"] * rows,
            "year": np.full(rows, start.item().year),
            "month": np.full(rows, start.item().month),
            "born": np.datetime64("1960-01-01") + rng.integers(15_000, size=rows),
            "rate": np.full(rows, rng.normal()),
        }

    monitor = fm.Monitor.fit([day(number) for number in range(39)])
    assert set(monitor.columns) == {*orders(0), "born", "rate"}
    assert "Column 'year' was left out, as it looks like a part of the date." in " ".join(monitor.notes)
    assert not monitor.check(day(100)).reject
    assert not monitor.check({name: day(100)[name] for name in monitor.columns}).reject
    asked = fm.Monitor.fit([day(number) for number in range(19)], columns=["No", "total"])
    assert list(at_fault(asked.check(day(100)))) == ["No"]


def _odd(seed, rows=60):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "code": rng.choice(["007", "12", "A1"], rows, p=[0.5, 0.49, 0.01]),
            "postcode": pd.Categorical([f"{number:05}" for number in rng.zipf(1.3, rows) % 3000]),
            "price": np.round(rng.normal(1500, 300, rows), 1),
            "tenth": rng.integers(4, size=rows) / 10,
            "paid": rng.random(rows) < 0.5,
            "born": np.datetime64("1960-01-01") + rng.integers(15_000, size=rows),
            "comment": [None] * rows,
        }
    )


@pytest.fixture(scope="module")
def odd():
    return fm.Monitor.fit([_odd(seed) for seed in range(60)])


@pytest.mark.parametrize(
    "form",
    [
        pl.from_pandas,
        pa.table,
        lambda w: w.iloc[:, ::-1].rename(columns=str.upper),
        lambda w: w.assign(code=w.code.astype(int), postcode=w.postcode.astype(int).astype(float)),
        lambda w: w.assign(price=w.price.astype("f4"), tenth=w.tenth.astype("f4"), comment=np.nan),
        lambda w: w.assign(price=[f"{price:.1f}".replace(".", ",") for price in w.price], comment="NA"),
        lambda w: w.assign(paid=w.paid.map({True: "Yes", False: "no"}), tenth=w.tenth.astype("category")),
        lambda w: w.assign(paid=w.paid.astype(float), born=w.born.dt.strftime("%d.%m.%Y")),
        lambda w: w.assign(born=w.born.dt.tz_localize("UTC")),
    ],
)
def test_the_same_cells_in_another_form_get_the_same_scores(odd, form):
    window = _odd(100).query("code != 'A1'")
    found, expected = odd.check(form(window.reset_index(drop=True))), odd.check(window)
    np.testing.assert_allclose(found.column_scores, expected.column_scores, atol=1e-4)
    assert (found.statistic, found.reject) == (pytest.approx(expected.statistic, abs=1e-4), False)


def test_a_column_that_was_blank_may_fill(odd):
    assert at_fault(odd.check(_odd(100).assign(comment="late"))) == {"comment": "missing cells"}


def test_the_windows_of_a_history_may_differ_in_type():
    windows = [_odd(seed).drop(columns="postcode") for seed in range(30)]
    windows[3]["price"], windows[4]["code"] = None, "007"
    retyped = [window.copy() for window in windows]
    retyped[4]["code"], retyped[5]["paid"], retyped[7] = (
        7,
        windows[5].paid.astype(str),
        windows[7].iloc[:, ::-1],
    )
    retyped[6]["price"], retyped[8]["born"] = windows[6].price.astype(str), windows[8].born.astype(str)
    window = _odd(100).drop(columns="postcode")
    scores = [fm.Monitor.fit(history).check(window).column_scores for history in (windows, retyped)]
    np.testing.assert_allclose(*scores, atol=1e-9)


def test_the_history_settles_text_that_a_window_leaves_ambiguous():
    rng = np.random.default_rng(0)
    weight, day = (
        rng.integers(1000, 2000, 2000),
        pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(366, size=2000), "D"),
    )
    history = {"weight": [f"1.{w - 1000:03},5" for w in weight], "day": list(day.strftime("%d/%m/%Y"))}
    monitor = fm.Monitor.fit(history, window=100)
    result = monitor.check({"weight": ["1.250"] * 100, "day": ["01/02/2020"] * 100})
    assert [column.description.split()[0] for column in result.columns] == ["2020-02-01", "1250"]


def test_levels_that_differ_only_in_case_stay_apart_if_the_history_has_both():
    genes = np.random.default_rng(0).choice(["AA", "Aa", "aa"], 2000)
    assert fm.Monitor.fit({"gene": genes}, window=100).check({"gene": ["aa"] * 100}).reject


def test_a_column_of_vectors_is_watched_by_element():
    rows = np.random.default_rng(0).normal(size=(2100, 3))
    monitor = fm.Monitor.fit({"v": rows[:2000]}, window=100)
    assert list(at_fault(monitor.check({"v": list(rows[2000:] + np.array([0, 3, 0]))}))) == ["v[1]"]
    with pytest.raises(ValueError, match="vectors of length 3"):
        monitor.check({"v": rows[:, :2]})


def test_a_unit_in_the_cells_must_stay_and_may_be_stuck():
    weights = np.random.default_rng(0).normal(70, 9, 600)
    monitor = fm.Monitor.fit({"weight": [f"{weight:.1f} kg" for weight in weights]}, window=30)
    assert at_fault(monitor.check({"weight": ["70 kg"] * 30})) == {"weight": "repeats"}
    with pytest.raises(ValueError, match="in kg in the history, but in lb in the window"):
        monitor.check({"weight": [f"{weight:.1f} lb" for weight in weights[:30]]})


def test_a_stuck_duration_is_no_time_of_day():
    seconds = np.random.default_rng(0).integers(60, 900, 600).astype("m8[s]")
    result = fm.Monitor.fit({"lap": seconds}, window=30).check({"lap": ["0:01:30"] * 30})
    assert at_fault(result) == {"lap": "repeats"}


@pytest.mark.slow
@pytest.mark.parametrize("features", [None, lambda rows: rows @ np.array([[1, 0], [2, 1], [3, 0.5]])])
def test_an_anndatas_variables_are_matched_by_name(features):
    anndata, sparse = map(pytest.importorskip, ("anndata", "scipy.sparse"))
    rows = np.random.default_rng(0).poisson([0.2, 1, 5], (630, 3)).astype(float)
    cells = anndata.AnnData(sparse.csr_matrix(rows), var=pd.DataFrame(index=list("abc")))
    monitor = fm.Monitor.fit(cells[:600], window=30, features=features)
    expected = fm.Monitor.fit(rows[:600], window=30, features=features).check(rows[600:])
    np.testing.assert_allclose(monitor.check(cells[600:, ::-1]).column_scores, expected.column_scores)
    with pytest.raises(ValueError, match="it lacks 'c'"):
        monitor.check(cells[600:, :2])


@pytest.mark.slow
def test_a_few_columns_of_a_huge_sparse_matrix():
    sparse = pytest.importorskip("scipy.sparse")
    few = sparse.random(40_000, 2, 0.3, random_state=0)
    rows = sparse.hstack([few, sparse.csr_matrix((40_000, 10_000))], format="csr")
    found, expected = (
        fm.Monitor.fit(r[:38_000], window=2000, columns=[0, 1]).check(r[38_000:])
        for r in (rows, few.toarray())
    )
    np.testing.assert_array_equal(found.column_scores, expected.column_scores)
