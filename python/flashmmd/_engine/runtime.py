"""Where and how one call runs."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .. import _cpu, _machine
from .._checks import one_of, whole_number
from .._limits import MOST_THREADS
from .._progress import Progress

if TYPE_CHECKING:
    from .cluster.workers import Workers

_LONG_SECONDS = 60


@dataclass(frozen=True)
class Runtime:
    device: str  # as requested
    engine: str  # likewise
    threads: int
    runner: _cpu.Runner
    progress: Progress
    executor: Any = None  # as given
    workers: Workers[Any] | None = None  # the executor's, which take the engines' passes over all pairs

    @contextlib.contextmanager
    def step(self, work: float) -> Iterator[None]:
        """A native call that the progress bar follows."""
        self.progress.start_step(work)
        yield
        self.progress.finish_step()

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


@contextlib.contextmanager
def open_runtime(
    title: str, device: str, engine: str, n_threads: int | None, progress: bool | None, executor: Any = None
) -> Iterator[Runtime]:
    if not isinstance(device, str) or not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", device):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {device!r}.")
    engine = one_of(engine, "engine", ("auto", "gram", "count"))
    if engine == "count" and device.startswith("cuda"):
        raise ValueError("The count engine runs on the CPU only. Leave out engine, or pass device='cpu'.")
    threads = _machine.default_threads() if n_threads is None else n_threads
    threads = whole_number(threads, "n_threads", 1, MOST_THREADS)
    with contextlib.ExitStack() as stack:
        stack.enter_context(_machine.explained_shortage())
        bar, workers = stack.enter_context(contextlib.closing(Progress(title, progress))), None
        if executor is not None:
            from .cluster.executors import open_workers

            workers = stack.enter_context(
                open_workers(executor, 1 if n_threads is None else threads, bar.report)
            )
        threads = _machine.usable_threads(threads)
        runner = _cpu.Runner(_machine.instruction_set(), threads, bar.report)
        yield Runtime(device, engine, threads, runner, bar, executor, workers)
