"""Opens what a call runs on: its threads, progress bar and workers, and the backend that a plan names."""

import contextlib
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from .. import _cpu
from .._base import gpu, machine
from .._base.checks import one_of, whole_number
from .._base.limits import MOST_THREADS
from .._base.progress import Progress
from .._base.remarks import warn
from .backend import Backend
from .cpu import CpuBackend
from .runtime import Runtime

_Result = TypeVar("_Result")


@contextlib.contextmanager
def open_runtime(
    title: str, device: str, engine: str, n_threads: int | None, progress: bool | None, executor: Any = None
) -> Iterator[Runtime]:
    if not isinstance(device, str) or not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", device):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {device!r}.")
    engine = one_of(engine, "engine", ("auto", "gram", "count"))
    if engine == "count" and device.startswith("cuda"):
        raise ValueError("The count engine runs on the CPU only. Leave out engine, or pass device='cpu'.")
    threads = machine.default_threads() if n_threads is None else n_threads
    threads = whole_number(threads, "n_threads", 1, MOST_THREADS)
    with contextlib.ExitStack() as stack:
        stack.enter_context(machine.explained_shortage())
        bar, workers = stack.enter_context(Progress(title, progress)), None
        if executor is not None:
            from .cluster.executors import open_workers

            job_threads = 1 if n_threads is None else threads
            workers = stack.enter_context(open_workers(executor, job_threads, bar.report))
        threads = machine.usable_threads(threads)
        runner = _cpu.Runner(machine.instruction_set(), threads, bar.report)
        yield Runtime(device, engine, threads, runner, bar, executor, workers)


def open_backend(device: str, runtime: Runtime) -> Backend:
    index = device.partition(":")[2]
    if runtime.workers is not None and device == "cpu":
        from .cluster.backend import ClusterBackend

        return ClusterBackend(runtime, runtime.workers)
    if runtime.workers is not None:
        from .cluster.gpu_backend import GpuClusterBackend

        gpu.require_module()
        return GpuClusterBackend(runtime, runtime.workers, int(index) if index else None)
    if device == "cpu":
        return CpuBackend(runtime)
    from .cuda.backend import CudaBackend
    from .cuda.self_check import require_agreement

    runner = gpu.open_runner(int(index), runtime.progress.report)
    require_agreement(int(index))
    return CudaBackend(runtime, runner)


def falling_back(runtime: Runtime, work: Callable[[Runtime], _Result]) -> _Result:
    """Do the work. If a GPU that the caller did not ask for fails, warn and start again on the CPU."""
    try:
        return work(runtime)
    except gpu.failures() as error:
        if runtime.device != "auto":
            raise
        warn(f"Using the CPU. {error}")
    return work(replace(runtime, device="cpu"))
