"""Warnings and notes, which reach the result of the test that is running."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class FlashmmdWarning(UserWarning):
    """A reason to distrust a result. A test also lists these in its result's `warnings`."""

    __module__ = "flashmmd"


@dataclass
class Remarks:
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    obstacle: str = ""  # This says why the test could not have found a difference.

    def result_fields(self) -> dict[str, Any]:
        notes = tuple(dict.fromkeys(self.notes))
        return {"warnings": tuple(self.warnings), "notes": notes, "_obstacle": self.obstacle}


_current: ContextVar[Remarks | None] = ContextVar("remarks", default=None)


@contextlib.contextmanager
def collecting() -> Iterator[Remarks]:
    """Yield the remarks that are made meanwhile. A test that runs inside another shares that one's."""
    remarks = _current.get() or Remarks()
    token = _current.set(remarks)
    try:
        yield remarks
    finally:
        _current.reset(token)


def note(*messages: str) -> None:
    """Record what was done to the data unasked."""
    if (remarks := _current.get()) is not None:
        remarks.notes += messages


def warn(message: str) -> None:
    """Warn at the caller's line, but only once in a test."""
    if (remarks := _current.get()) is not None:
        if message in remarks.warnings:
            return
        remarks.warnings.append(message)
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, FlashmmdWarning, stacklevel=level)


def cannot_tell(reason: str) -> None:
    """Warn, and make the verdict "cannot tell" unless the test rejects all the same."""
    if (remarks := _current.get()) is not None:
        remarks.obstacle = reason
    warn(reason)


def how_to_undo(permute: str = "rows") -> str:
    """Return the sentence that ends a note, which says how to turn the checks off."""
    return f"To undo this, pass permute={permute!r} (--permute {permute})."
