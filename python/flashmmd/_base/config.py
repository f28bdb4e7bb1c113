"""The version, and a report on the build and the machine."""

from importlib import metadata

from .. import _cpu
from . import gpu, machine

__version__ = metadata.version("flashmmd")


def show_config() -> None:
    """Print the version, the instruction set, the default thread count and the state of CUDA."""
    devices, reason, _ = gpu.availability()
    gpus = [f"cuda:{device} ({gpu.facts(device).name})" for device in range(devices)]
    print(
        f"flashmmd {__version__}\n"
        f"instruction set: {machine.instruction_set()} (available: {', '.join(_cpu.instruction_sets())})\n"
        f"threads: {machine.default_threads()} ({'OpenMP' if _cpu.uses_openmp() else 'plain threads'})\n"
        f"CUDA: {', '.join(gpus) or f'not usable: {reason}'}"
    )
