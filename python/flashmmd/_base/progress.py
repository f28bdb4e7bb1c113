"""A progress bar that appears only for long work, and by default only where someone is watching."""

import sys
import time
from collections.abc import Iterable, Iterator
from types import TracebackType
from typing import Any, TypeVar

from .checks import flag

_DELAY_SECONDS = 1.0  # Shorter calls show no bar unless one was asked for.
_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} elapsed, {remaining} left"

_Item = TypeVar("_Item")


def _is_interactive() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel") or bool(sys.stderr and sys.stderr.isatty())


class Progress:
    """Shows how far the current pass has come. A pass is one native call, or one loop over `track`.

    Native code reports by itself, so only a loop of many short calls needs to know of the bar.
    """

    def __init__(self, title: str, wanted: bool | None) -> None:
        self._title = title
        self._is_enabled = _is_interactive() if wanted is None else flag(wanted, "progress")
        self._is_wanted = bool(wanted)
        self._due = time.monotonic() + (0 if wanted else _DELAY_SECONDS)
        self._bar: Any = None
        self._passes = 1
        # The part of the bar that belongs to the item in hand, and the farthest that its loop has come.
        self._start, self._width, self._reached = 0.0, 1.0, 0.0

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._is_wanted and error is None:
            self._show(1.0)
        if self._bar is not None:
            self._bar.close()

    def say(self, line: str) -> None:
        if self._is_enabled and sys.stderr:
            print(f"{self._title}: {line}", file=sys.stderr)

    def track(self, items: Iterable[_Item], count: int | None = None) -> Iterator[_Item]:
        """Yield the items, and give each an equal part of the bar. With `count`, they are made lazily."""
        if count is None:
            items = list(items)
            count = len(items)
        start, width = self._start, self._width
        if width == 1:
            self._reached = 0.0
        try:
            for done, item in enumerate(items):
                self._start, self._width = start + width * done / count, width / count
                yield item
                if count > 1:
                    self.report(1.0)
        finally:
            self._start, self._width = start, width

    def report(self, share: float) -> None:
        """Record that this share of the current native call, or of the item in hand, is done."""
        if self._is_enabled and time.monotonic() >= self._due:
            position = min(self._start + share * self._width, 1.0)
            self._reached = position if self._width == 1 else max(position, self._reached)
            self._show(self._reached)

    def _show(self, position: float) -> None:
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(
                desc=self._title, total=1.0, initial=position, leave=self._is_wanted, bar_format=_FORMAT
            )
        elif position < self._bar.n - 1e-9:
            self._passes += 1
            self._bar.set_description_str(f"{self._title}, pass {self._passes}", refresh=False)
            self._bar.initial = 0
            self._bar.reset()
        self._bar.update(min(position - self._bar.n, 1.0 - self._bar.n))
