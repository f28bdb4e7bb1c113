"""What a check finds, and how often it alarms for nothing."""

import json
import pickle

import numpy as np
import pytest
from scipy import stats

import flashmmd as fm
from streams import at_fault, fahrenheit, faulty, orders
from support import slow


@pytest.mark.parametrize(
    ("column", "change", "aspect", "words"),
    [
        ("celsius", lambda v: np.full(150, 14.5), "repeats", "14.5 in 100% of this window"),
        ("celsius", lambda v: np.where(np.arange(150) < 60, 14.5, v), "repeats", "14.5 in 4"),
        ("celsius", lambda v: 1.8 * v + 32, "location", "median 5"),
        ("celsius", lambda v: 15 + (v - 15) / 3, "spread", "middle 90% 1"),
        ("celsius", lambda v: v * np.nan, "missing cells", "missing in 100% of this window"),
        ("celsius", lambda v: np.where(np.arange(150) < 15, -999, v), "new values", "-999 in 1"),
        (
            "payment",
            lambda v: np.where(np.arange(150) < 15, "cash", v),
            "new values",
            "'cash' in 10% of this",
        ),
        ("returned", lambda v: ~v, "frequencies", "'True' in "),
    ],
)
def test_a_fault_is_named_in_plain_words(monitor, column, change, aspect, words):
    result = monitor.check(faulty(100, **{column: change}))
    assert (result.verdict, result.pvalue, at_fault(result)) == ("differ", 1 / 40, {column: aspect})
    assert result.statistic > result.threshold
    assert words in str(result)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["similar"] == list(result.similar)


def test_an_ordinary_window_is_quiet(monitor):
    result = monitor.check(orders(100), name="Monday")
    assert (result.verdict, at_fault(result), result.pairs) == ("no difference found", {}, ())
    assert "Monday is as usual" in str(result)
    assert result.pvalue == (1 + np.sum(result.null_distribution >= result.statistic)) / 40
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


def test_a_broken_relation_names_both_columns_and_gives_spearmans_correlation(monitor):
    window = faulty(100, total=np.random.default_rng(0).permutation)
    result = monitor.check(window)
    assert (result.reject, at_fault(result), result.pairs[0].names) == (True, {}, ("items", "total"))
    expected = stats.spearmanr(window["items"], window["total"]).statistic
    found = float(result.pairs[0].description.split("correlation ")[1].split()[0])
    assert found == pytest.approx(expected, abs=0.02)  # The slots tie some values.


def test_a_relation_without_correlation_shows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=8400)
    rows = np.c_[x, x**2 + 0.1 * rng.normal(size=len(x))]
    window = np.c_[rows[8000:, 0], rng.permutation(rows[8000:, 1])]
    result = fm.Monitor.fit(rows[:8000], window=400).check(window)
    assert result.reject
    assert "go together differently" in str(result)


def test_a_small_move_of_many_columns_shows():
    rows = np.random.default_rng(0).normal(size=(2100, 40))
    result = fm.Monitor.fit(rows[:2000], window=100).check(rows[2000:] + 0.2)
    assert result.reject
    assert result.column_scores.max() < result.statistic


def test_a_window_is_judged_against_its_own_season():
    rng = np.random.default_rng(0)

    def week(number, error=0):
        season = 10 * np.sin(2 * np.pi * number / 20) + rng.normal(size=(3, 80))
        return {"heat": season[0] + error, "light": season[1], "growth": season[2]}

    monitor = fm.Monitor.fit([week(number) for number in range(60)])
    winter = monitor.check(week(75))
    assert not winter.reject
    assert {int(name.split()[1]) % 20 for name in winter.similar} <= {14, 15, 16}
    assert list(at_fault(monitor.check(week(75, error=10)))) == ["heat"]  # That heat is usual in spring.


@pytest.mark.parametrize("sign", [1, -1])
def test_passing_a_limit_is_an_alarm_but_a_record_is_not(sign):
    rng = np.random.default_rng(0)
    wander = np.repeat(rng.uniform(40, 80, 40), 100) + rng.normal(0, 15, 4000)
    limited = fm.Monitor.fit({"humidity": sign * wander.clip(max=100)}, window=100)
    usual = rng.normal(75, 15, 100).clip(max=100)
    assert not limited.check({"humidity": sign * usual}).reject
    result = limited.check({"humidity": sign * np.where(usual > 92, usual + 9, usual)})
    assert at_fault(result) == {"humidity": "new values"}
    free = fm.Monitor.fit({"humidity": sign * wander}, window=100)
    records = np.append(usual[8:], wander.max() + rng.uniform(1, 9, 8))
    assert free.check({"humidity": sign * records}).columns[0].aspect != "new values"


@pytest.mark.parametrize(("streams", "low", "high"), [(3, 0, 0.16), slow(60, 0.025, 0.07)])
def test_the_level_holds_for_windows_of_any_size(streams, low, high):
    rng, alarms = np.random.default_rng(0), []
    for _ in range(streams):
        monitor = fm.Monitor.fit(rng.normal(size=(39 * 120, 2)), window=120)
        alarms += [[monitor.check(rng.normal(size=(n, 2))).reject for n in (120, 20, 240)] for _ in range(15)]
    rates = np.mean(alarms, axis=0)
    assert rates[0] >= low
    assert rates.max() <= high


def test_a_very_short_window_cannot_tell_and_is_not_accepted(monitor):
    with pytest.warns(fm.FlashmmdWarning, match="The window has 5 rows"):
        assert monitor.check(orders(100, rows=5)).verdict == "cannot tell"
    with pytest.raises(ValueError, match="says too little"):
        monitor.accept(orders(100, rows=5))


@pytest.mark.parametrize(
    "change",
    [
        {"celsius": lambda v: v + 6},
        {"payment": lambda v: np.where(np.arange(150) < 9, "cash", v)},
        {"total": lambda v: np.where(np.arange(150) < 9, np.nan, v)},
        {"total": lambda v: v[::-1]},
    ],
)
def test_accepting_a_change_quiets_it_and_nothing_else(monitor, change):
    other = faulty(103, items=lambda items: items + 3)
    before, highest = monitor.check(other), monitor.check(other).null_distribution.max()
    assert monitor.check(faulty(102, **change)).reject
    assert [monitor.accept(faulty(seed, **change)) for seed in (100, 101, 100)] == [True, True, False]
    assert not monitor.check(faulty(102, **change)).reject
    assert monitor.threshold <= highest
    assert monitor.check(other).column_scores[1] == pytest.approx(before.column_scores[1], rel=0.25)
    assert "items" in at_fault(monitor.check(other))


def test_a_window_of_the_history_is_recognised(monitor):
    assert "holds these very cells" in monitor.check(orders(3)).notes[0]


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_the_units_do_not_matter(factor):
    rows = np.random.default_rng(0).normal(size=(1050, 2))
    scores = [
        fm.Monitor.fit(r[:1000], window=50).check(r[1000:]).column_scores for r in (rows, factor * rows)
    ]
    np.testing.assert_allclose(*scores, atol=1e-6)


def test_the_log_has_each_window_once(monitor):
    for window in (orders(100), fahrenheit(101), dict(reversed(orders(100).items()))):
        monitor.check(window)
    monitor.check(orders(102), record=False)
    assert [entry["verdict"] for entry in monitor.log] == ["no difference found", "differ"]
    assert pickle.loads(pickle.dumps(monitor)).log == monitor.log


@pytest.mark.slow
def test_beijing_weather(data):
    table = pytest.importorskip("pandas").read_csv(data / "beijing_pm25.csv")
    monitor = fm.Monitor.fit(table[: 156 * 168], window=168)
    weeks = [table[168 * week : 168 * (week + 1)] for week in range(156, 260)]
    assert np.mean([monitor.check(week).reject for week in weeks]) <= 0.1
    for column, change in (
        ("TEMP", lambda week: 1.8 * week.TEMP + 32),
        ("PRES", lambda week: week.PRES + 30),
        ("TEMP", lambda week: week.TEMP.iloc[0]),
        ("pm2.5", np.nan),
    ):
        assert (
            np.mean([column in at_fault(monitor.check(w.assign(**{column: change}))) for w in weeks]) >= 0.9
        )
