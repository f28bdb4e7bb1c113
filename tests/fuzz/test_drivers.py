"""Keeps the native fuzz drivers in step with the bindings. `.ci/full fuzz` runs them in earnest."""

import pytest

from flashmmd import _cpu
from fuzz import capsules, native, native_table  # noqa: F401
from fuzz.case import run_case


def test_every_entry_point_has_a_driver():
    assert native.undriven_entry_points() == []


def test_a_new_entry_point_is_noticed(monkeypatch):
    monkeypatch.setattr(_cpu.Runner, "novel", lambda self: None, raising=False)
    assert native.undriven_entry_points() == ["Runner.novel"]


def test_dlpack_shapes_that_are_absent_negative_or_too_large():
    pytest.importorskip("flashmmd._dlpack_probe", reason="only the sanitizer build has it")
    for number in range(500):
        run_case(capsules.dlpack_capsules, 0, number)
