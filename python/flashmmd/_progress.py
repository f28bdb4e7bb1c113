"""A progress bar that appears only for long work, and by default only where someone is watching."""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import Any

from ._checks import flag

_DELAY_SECONDS = 1.0
_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} elapsed, {remaining} left"


def _is_interactive() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel") or bool(sys.stderr and sys.stderr.isatty())


class Progress:
    """Work is announced with `expect`, then done in steps. Units are arbitrary."""

    def __init__(self, title: str, wanted: bool | None) -> None:
        self._title = title
        self._enabled = _is_interactive() if wanted is None else flag(wanted, "progress")
        self._due = time.monotonic() + (0 if wanted else _DELAY_SECONDS)
        self._leave = bool(wanted)
        self._bar: Any = None
        self._rounds = 0
        self._total = self._done = self._step = self._reserved = 0.0

    def say(self, line: str) -> None:
        if self._enabled and sys.stderr:
            print(f"{self._title}: {line}", file=sys.stderr)

    def reserve(self, work: float) -> None:
        """Work that comes after whatever `expect` is told of next."""
        self._reserved = work

    def expect(self, work: float) -> None:
        """Replace the estimate of what is left."""
        self._total = self._done + work + self._reserved

    @contextlib.contextmanager
    def one_of(self, rounds: int) -> Iterator[None]:
        """The next of these many equal rounds. The bar shows them alone, and not the steps within."""
        enabled, self._enabled, done = self._enabled, False, self._rounds
        try:
            yield
        finally:
            self._enabled, self._rounds = enabled, done + 1
        self._done, self._step, self._total = done + 1, 0.0, done + rounds
        self.report(0.0)

    def start_step(self, work: float) -> None:
        self._step = work
        self._total = max(self._total, self._done + work)

    def finish_step(self) -> None:
        self._done, self._step = self._done + self._step, 0.0
        self.report(0.0)

    def report(self, share_of_step: float) -> None:
        if not self._enabled or not self._total or time.monotonic() < self._due:
            return
        position = self._done + share_of_step * self._step
        if self._bar is None:
            self._bar = self._open_bar(position)
        self._bar.total = self._total
        self._bar.update(position - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _open_bar(self, position: float) -> Any:
        from tqdm import tqdm

        return tqdm(
            desc=self._title, total=self._total, initial=position, leave=self._leave, bar_format=_FORMAT
        )
