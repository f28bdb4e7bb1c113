"""Calls that return, raise or are interrupted leave nothing behind."""

import json
from pathlib import Path

import pytest

from support import linux_only

pytestmark = [pytest.mark.process, linux_only]

# Free lists settle slowly, and libc keeps the 8 MB stack of a thread that has ended.
# Nothing else may grow at all.
SLACK = {
    "resident bytes": 8 << 20,
    "mapped bytes": 24 << 20,
    "allocated bytes": 512 << 10,
    "traced bytes": 32 << 10,
}


@pytest.fixture
def leaked(run_python, tmp_path):
    def run(mix, count, preparation=""):
        done = run_python(
            f"import json, sys; sys.path.insert(0, {str(Path(__file__).parent)!r}); import leaks\n"
            f"{preparation}\nprint(json.dumps(leaks.growth(leaks.{mix}(), {count})))",
            TMPDIR=str(tmp_path),
            PYTHONWARNINGS="ignore",
            MALLOC_ARENA_MAX="1",  # or a thread that first allocates after the warm-up maps 64 MB
        )
        return {name: gain for name, gain in json.loads(done.stdout).items() if gain > SLACK.get(name, 0)}

    return run


def test_fifty_calls_leak_nothing(leaked):
    assert leaked("quick_calls", 50) == {}


@pytest.mark.slow
def test_a_thousand_calls_of_every_kind_leak_nothing(leaked):
    assert leaked("broad_calls", 1000) == {}


def test_every_kind_of_leak_would_show(leaked):
    planted = """
import tempfile, threading
from flashmmd._base import progress as progress_module
kept, close = [], progress_module.Progress.__exit__
def close_and_leak(*arguments):
    close(*arguments)
    kept.append((np.ones(1 << 18), leaks.X, tempfile.mkstemp()))
    threading.Thread(target=threading.Event().wait, daemon=True).start()
progress_module.Progress.__exit__ = close_and_leak
"""
    found = leaked("quick_calls", 5, planted)
    assert set(found) == {*SLACK, "open files", "threads", "temporary files", "references"}
