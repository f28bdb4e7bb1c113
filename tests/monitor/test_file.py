"""The file keeps everything through kills, full disks and rivals, and a damaged one is refused."""

import contextlib
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading

import numpy as np
import pytest

import flashmmd as fm
from streams import fahrenheit, orders
from support import linux_only


def contents(path):
    monitor = fm.Monitor.load(path)
    return monitor.windows, [entry["name"] for entry in monitor.log]


def execute(path, statement):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def test_a_loaded_monitor_gives_the_same_results_and_keeps_the_log(monitor, tmp_path):
    monitor.check(orders(100), name="before saving \ud800")
    monitor.accept(fahrenheit(101))
    monitor.save(path := tmp_path / "odd ?name#%41")
    loaded = fm.Monitor.load(path)
    assert (
        loaded.check(fahrenheit(102), name="a").to_dict()
        == monitor.check(fahrenheit(102), name="a").to_dict()
    )
    loaded.save(tmp_path / "copy")
    assert contents(path) == contents(tmp_path / "copy") == (monitor.windows, ["before saving \ud800", "a"])


def test_two_copies_lose_none_of_each_others_windows(monitor, path):
    other = fm.Monitor.load(path)
    assert monitor.accept(orders(100), name="mine")
    assert [other.accept(orders(seed), name="theirs") for seed in (101, 100)] == [True, False]
    monitor.save(path)
    assert contents(path)[0][-3:] == ("window 38", "mine", "theirs")


def test_a_new_fit_replaces_the_history_and_leaves_the_old_log_in_the_file(monitor, path):
    monitor.check(orders(100))
    refit, before = fm.Monitor.fit([orders(seed) for seed in range(19)]), path.read_bytes()
    with pytest.raises(FileExistsError, match="holds another monitor"):
        refit.save(path)
    assert path.read_bytes() == before
    refit.save(path, replace=True)
    assert (len(contents(path)[0]), contents(path)[1], len(monitor.log)) == (19, [], 1)
    with pytest.raises(ValueError, match="now holds another fit"):
        monitor.accept(orders(101))


@pytest.mark.slow
def test_the_size_does_not_grow_with_the_rows(tmp_path):
    rng = np.random.default_rng(0)
    for rows in (100, 5000):
        history = {
            "x": rng.normal(size=19 * rows),
            "word": (rng.zipf(1.1, 19 * rows) % 9999).astype("U4") + "th",
        }
        fm.Monitor.fit(history, window=rows).save(tmp_path / str(rows))
    assert os.path.getsize(tmp_path / "5000") <= os.path.getsize(tmp_path / "100") + 4096


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("PRAGMA user_version = 2", "version 2 .* Upgrade flashmmd"),
        ("PRAGMA application_id = 7", "not a monitor's file"),
        ("DROP TABLE checks", "is damaged: its tables"),
        ("CREATE TRIGGER t AFTER INSERT ON checks BEGIN DELETE FROM windows; END", "is damaged: its tables"),
        ("UPDATE fit SET numbers = zeroblob(length(numbers))", "is damaged: .* checksum"),
    ],
)
def test_a_newer_or_damaged_file_is_refused_and_left_as_it_is(monitor, path, statement, words):
    execute(path, statement)
    before = path.read_bytes()
    for action in (fm.Monitor.load, monitor.save, lambda _: monitor.accept(orders(100))):
        with pytest.raises(ValueError, match=words):
            action(path)
    assert path.read_bytes() == before


def test_other_files_are_neither_read_nor_replaced(monitor, path, tmp_path):
    (tmp_path / "half").write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    (tmp_path / "table").write_text("a,b\n" * 100)
    (tmp_path / "byte").write_text("a")
    execute(tmp_path / "database", "CREATE TABLE mine (a)")
    for name in ("half", "table", "byte", "database"):
        before = (tmp_path / name).read_bytes()
        for action in (fm.Monitor.load, monitor.save):
            with pytest.raises(ValueError, match="is damaged" if name == "half" else "not a monitor's file"):
                action(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
    with pytest.raises(FileNotFoundError, match="no monitor at"):
        fm.Monitor.load(tmp_path / "absent")


def test_a_report_replaces_only_a_report(monitor, path, tmp_path):
    (tmp_path / "table").write_text("a,b\n")
    for other in (path, tmp_path / "table"):
        before = other.read_bytes()
        with pytest.raises(ValueError, match="which is not a report"):
            monitor.to_html(other)
        assert other.read_bytes() == before
    monitor.to_html(page := tmp_path / "page")
    monitor.check(orders(100))
    monitor.to_html(page)
    assert page.read_bytes() == monitor.to_html().encode()


def test_checks_and_acceptances_at_once_are_each_recorded_once(path):
    barrier = threading.Barrier(3)

    def work(own):
        monitor = fm.Monitor.load(path)
        for seed in (100, own, 101, own + 1):
            barrier.wait(60)
            monitor.check(orders(seed), name=str(seed))
            barrier.wait(60)
            monitor.accept(orders(seed), name=str(seed))

    threads = [threading.Thread(target=work, args=(own,)) for own in (200, 300, 400)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    windows, log = contents(path)
    assert sorted(windows[39:]) == sorted(log) == ["100", "101", "200", "201", "300", "301", "400", "401"]


# The rest runs in a process of its own, which may fork and may limit the size of its files.
_PRELUDE = """
import os, resource, shutil, signal, sys
sys.path.insert(0, {tests!r})
import flashmmd as fm
from streams import orders
path = {path!r}
def contents():
    monitor = fm.Monitor.load(path)
    return monitor.windows, [entry["name"] for entry in monitor.log]
"""


def run(path, code, *wrapper):
    prelude = _PRELUDE.format(tests=os.path.dirname(os.path.dirname(__file__)), path=str(path))
    return subprocess.run([*wrapper, sys.executable, "-c", prelude + code], capture_output=True, text=True)


@linux_only
@pytest.mark.slow
def test_processes_that_check_at_once_lose_nothing(path):
    done = run(
        path,
        """
for child in range(4):
    if not os.fork():
        monitor = fm.Monitor.load(path)
        for seed in (*range(100, 104), *range(200 + 4 * child, 204 + 4 * child)):
            monitor.check(orders(seed), name=str(seed))
        os._exit(0)
assert [os.wait()[1] for _ in range(4)] == [0] * 4
""",
    )
    assert done.returncode == 0, done.stderr
    assert sorted(map(int, contents(path)[1])) == [*range(100, 104), *range(200, 216)]


@linux_only
@pytest.mark.slow
@pytest.mark.process
def test_a_full_disk_or_a_kill_in_the_middle_of_a_write_loses_nothing(monitor, path):
    """A limit on files' size refuses a write as a full disk does or, by its signal, kills the writer."""
    monitor.check(orders(100), name="earlier")
    done = run(
        path,
        """
shutil.copy(path, path + ".clean")
before, size, refit = contents(), os.path.getsize(path), fm.Monitor.fit([orders(seed) for seed in range(50)])
actions = {
    "check": lambda: fm.Monitor.load(path).check(orders(101), name="n" * 9000),
    "accept": lambda: fm.Monitor.load(path).accept(orders(101), name="n" * 9000),
    "fit": lambda: refit.save(path, replace=True),
}
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
for name, action in actions.items():
    for kills in (False, True):
        half_written = 0
        for limit in (600, 9000, size // 2, size + 4096):
            shutil.copy(path + ".clean", path)
            if not (child := os.fork()):
                signal.signal(signal.SIGXFSZ, signal.SIG_DFL if kills else signal.SIG_IGN)
                resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
                try:
                    action()
                except OSError as error:
                    os._exit(7 if "Cannot write to" in str(error) else 1)
                os._exit(0)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            assert status == (-signal.SIGXFSZ if kills else 7), (name, limit, status)
            half_written += open(path, "rb").read() != open(path + ".clean", "rb").read()
            assert contents() == before, (name, limit)
        assert half_written or not kills, name
    action()
    assert contents() != before
""",
    )
    assert done.returncode == 0, done.stderr


def test_a_database_that_is_full_names_the_cause(monitor, path, monkeypatch):
    connect, before = sqlite3.connect, path.read_bytes()

    def full(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA max_page_count = 1")  # SQLite then fails as it does on a full disk.
        return connection

    monkeypatch.setattr(sqlite3, "connect", full)
    with pytest.raises(OSError, match=r"disk is full\. Nothing in it was changed"):
        monitor.accept(orders(100), name="n" * 9000)
    assert (path.read_bytes(), len(monitor.windows)) == (before, 39)


@linux_only
@pytest.mark.slow
@pytest.mark.process
@pytest.mark.skipif(shutil.which("strace") is None, reason="needs strace")
@pytest.mark.parametrize("call", ["pwrite64", "fdatasync,fsync", "unlink,unlinkat"])
def test_a_check_killed_at_each_of_its_writes_is_recorded_whole_or_not_at_all(monitor, path, call):
    monitor.check(orders(100), name="earlier")
    clean, windows = path.read_bytes(), monitor.windows
    for turn in range(1, 100):
        path.write_bytes(clean)
        killer = ["strace", "-o", os.devnull, f"--trace={call}", f"--inject={call}:signal=KILL:when={turn}"]
        done = run(path, "fm.Monitor.load(path).check(orders(101), name='new')", *killer)
        assert done.returncode in (0, -signal.SIGKILL), done.stderr
        assert contents(path) in [(windows, ["earlier"]), (windows, ["earlier", "new"])]
        fm.Monitor.load(path).check(orders(101), name="new")
        assert contents(path) == (windows, ["earlier", "new"])
        if done.returncode == 0:
            break
    assert 1 < turn < 99
