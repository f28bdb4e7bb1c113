"""What a job needs to compute as the calling process would."""

import os
import platform
import threading
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from typing import Any

from ... import _cpu
from ..._base import config


def process_name() -> str:
    return f"{platform.node()}:{os.getpid()}"


@dataclass(frozen=True)
class Setting:
    version: str
    instruction_set: str
    threads: int
    # This reaches the jobs that run in the calling process, and no others.
    ended: threading.Event = field(default_factory=threading.Event)

    def __reduce__(self) -> tuple[Any, ...]:
        return Setting, (self.version, self.instruction_set, self.threads)

    def require_same_version(self) -> None:
        if self.version != config.__version__:
            raise RuntimeError(
                f"Worker {process_name()} has flashmmd {config.__version__}, but the calling process has "
                f"{self.version}. Install the same version everywhere."
            )

    def stop_if_ended(self, _share_done: float = 0.0) -> None:
        if self.ended.is_set():
            raise CancelledError

    def cpu(self) -> _cpu.Runner:
        available = _cpu.instruction_sets()
        if self.instruction_set not in available:
            raise RuntimeError(
                f"Worker {process_name()} lacks the instruction set {self.instruction_set}, so it would "
                f"round differently from the calling process. It has {', '.join(available)}: set "
                "FLASHMMD_ISA, in the calling process, to one that all machines have."
            )
        return _cpu.Runner(self.instruction_set, self.threads, self.stop_if_ended)
