"""Marks and helpers that the tests share."""

import sys

import pytest

from flashmmd._engine.devices import open_runtime

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses /proc, signals or fork")


def slow(*values, **options):
    """Return a case that only `pytest -m slow` runs."""
    return pytest.param(*values, marks=pytest.mark.slow, **options)


def slow_but(cases, *quick):
    """Return the cases, with all but the quick ones marked slow."""
    assert all(case in cases for case in quick)
    return [case if case in quick else slow(case) for case in cases]


def on_cpu(threads=None, engine="auto"):
    """Open a runtime without a progress bar, for tests of what lies below the public functions."""
    return open_runtime("", "cpu", engine, threads, False)
