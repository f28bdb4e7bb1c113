"""Where and how one call runs."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from .. import _cpu, _machine
from .._checks import one_of, whole_number
from .._progress import Progress

_MOST_THREADS = 4096


@dataclass(frozen=True)
class Runtime:
    device: str  # as requested
    engine: str  # likewise
    threads: int
    runner: _cpu.Runner
    progress: Progress

    @contextlib.contextmanager
    def step(self, work: float) -> Iterator[None]:
        """A native call that the progress bar follows."""
        self.progress.start_step(work)
        yield
        self.progress.finish_step()


@contextlib.contextmanager
def open_runtime(
    title: str, device: str, engine: str, n_threads: int | None, progress: bool | None
) -> Iterator[Runtime]:
    if not isinstance(device, str) or not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", device):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {device!r}.")
    engine = one_of(engine, "engine", ("auto", "gram", "count"))
    if engine == "count" and device.startswith("cuda"):
        raise ValueError("The count engine runs on the CPU only. Leave out engine, or pass device='cpu'.")
    threads = _machine.default_threads() if n_threads is None else n_threads
    threads = whole_number(threads, "n_threads", 1, _MOST_THREADS)
    with contextlib.closing(Progress(title, progress)) as bar:
        yield Runtime(
            device, engine, threads, _cpu.Runner(_machine.instruction_set(), threads, bar.report), bar
        )
