"""The progress bar, and the notice of long work."""

import sys

import numpy as np
import pytest
import tqdm

import flashmmd as fm
from flashmmd._base.progress import Progress
from flashmmd._engine.devices import open_runtime

X, Y = np.random.default_rng(0).normal(size=(2, 50, 2))


@pytest.fixture
def shown(monkeypatch):
    """The title and the position of the real bar after each of its updates."""
    states, update = [], tqdm.tqdm.update

    def record(bar, step):
        update(bar, step)
        states.append((bar.desc, round(bar.n, 9)))

    monkeypatch.setattr(tqdm.tqdm, "update", record)
    return states


def positions(states):
    return [position for _, position in states]


def test_each_item_gets_an_equal_part_of_the_bar(shown):
    with Progress("Test", True) as bar:
        assert list(bar.track(iter("abcd"))) == list("abcd")
        assert positions(shown) == [0.25, 0.5, 0.75, 1]


def test_a_native_call_fills_the_part_of_its_item(shown):
    with Progress("Test", True) as bar:
        for _ in bar.track("ab"):
            bar.report(0.5)
        assert positions(shown) == [0.25, 0.5, 0.75, 1]


def test_an_inner_loop_divides_the_part_of_its_item(shown):
    with Progress("Test", True) as bar:
        for inner in bar.track(["ab", "abcd"]):
            list(bar.track(inner))
    assert shown == [("Test", at) for at in (0.25, 0.5, 0.5, 0.625, 0.75, 0.875, 1, 1, 1)]


def test_a_second_native_call_within_an_item_does_not_move_the_bar_back(shown):
    with Progress("Test", True) as bar:
        for _ in bar.track("ab"):
            bar.report(0.8)
            bar.report(0.2)
    assert shown == [("Test", at) for at in (0.4, 0.4, 0.5, 0.9, 0.9, 1, 1)]


def test_the_bar_restarts_for_each_new_pass(shown):
    with Progress("Test", True) as bar:
        bar.report(0.9)
        list(bar.track("ab"))
        bar.report(0.3)
    assert positions(shown) == [0.9, 0.5, 1, 0.3, 1]
    assert [title for title, _ in shown] == ["Test", *["Test, pass 2"] * 2, *["Test, pass 3"] * 2]


def test_a_loop_that_is_left_early_gives_the_whole_bar_back(shown):
    with Progress("Test", True) as bar:
        for _ in bar.track(range(10)):
            break
        bar.report(0.5)
    assert positions(shown) == [0.5, 1]


def test_counted_items_are_made_one_at_a_time():
    items = iter(range(5))
    with Progress("Test", False) as bar:
        assert (next(bar.track(items, 5)), next(items)) == (0, 1)
        assert list(bar.track([])) == []


def test_an_error_leaves_the_bar_where_it_was(shown):
    with pytest.raises(ZeroDivisionError), Progress("Test", True) as bar:
        [1 / item for item in bar.track([1, 0])]
    assert positions(shown) == [0.5]


@pytest.mark.parametrize(
    ("is_terminal", "is_long", "progress", "is_shown"),
    [
        (True, True, None, True),
        (True, False, None, False),
        (False, True, None, False),
        (True, True, False, False),
    ],
)
def test_by_default_only_long_work_in_a_terminal_gets_a_bar(
    monkeypatch, capsys, is_terminal, is_long, progress, is_shown
):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setattr("flashmmd._base.progress._DELAY_SECONDS", 0 if is_long else 1e9)
    fm.distance_test(X, Y, lambda a, b: abs(a.mean() - b.mean()), n_resamples=39, progress=progress)
    printed = capsys.readouterr()
    assert (printed.out, "%" in printed.err) == ("", is_shown)


@pytest.mark.parametrize(
    ("seconds", "progress", "is_said"), [(1200, True, True), (100, True, False), (1200, None, False)]
)
def test_long_work_is_announced_with_its_time_on_these_threads(capsys, seconds, progress, is_said):
    with open_runtime("Test", "cpu", "auto", 2, progress) as runtime:
        runtime.announce(seconds, "Wait.")
        said = capsys.readouterr().err
    assert bool(said) == ("10 minutes" in said) == ("Wait." in said) == is_said


def test_the_notice_of_a_long_full_test_names_the_budget(monkeypatch, capsys):
    monkeypatch.setattr("flashmmd._engine.runtime._LONG_SECONDS", 0)
    fm.mmd_fuse(X, Y, progress=True)
    assert "max_pairs" in capsys.readouterr().err
