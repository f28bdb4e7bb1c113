"""Where and how one call runs."""

from dataclasses import dataclass
from typing import Any

from .. import _cpu
from .._base.progress import Progress

_LONG_SECONDS = 60  # Work that takes longer than this is announced.


@dataclass(frozen=True)
class Runtime:
    device: str  # This is what the caller asked for. The plan says what runs.
    engine: str  # So is this.
    threads: int
    runner: _cpu.Runner
    progress: Progress
    executor: Any = None  # This is the caller's object.
    workers: Any = None  # These are the executor's (cluster/workers.py), and take the passes over all pairs.
    home: int | None = None  # The caller's arrays were on this GPU, though the engine may get host copies.

    def announce(self, seconds: float, advice: str) -> None:
        """Tell whoever would see the progress bar that this many core-seconds of work will take long."""
        seconds /= self.threads
        if seconds > _LONG_SECONDS and self.executor is None:
            self.progress.say(f"This may take about {_duration(seconds)} on this CPU. {advice}")


def _duration(seconds: float) -> str:
    for name, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {name}"
    return f"{seconds:.0f} seconds"
