"""Runs other people's code repeatably, and leaves their generators, modules and threads as they were."""

import contextlib
import ctypes
import os
import random
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .. import _cpu

LEGACY_SEEDS = 2**32  # NumPy's global generator and scikit-learn accept this many seeds.
_SOFT_PAUSE = 1  # This kind of pause ends OpenMP's threads, and keeps its settings.

_lock = threading.RLock()


def _renew_lock() -> None:
    """Replace the lock in a forked child, where the thread that held it does not exist."""
    global _lock
    _lock = threading.RLock()


def _end_openmp_teams() -> None:
    """End the idle threads of each copy of libgomp, for which a forked child would wait for ever.

    PyTorch, scikit-learn and LightGBM start them when we call those, and each may have a copy of its own.
    """
    if sys.platform != "linux" or not _cpu.uses_openmp():  # In a child, this would wait for them too.
        return
    with contextlib.suppress(OSError):
        mapped = (line for line in Path("/proc/self/maps").read_bytes().split(b"\n") if b"/libgomp" in line)
        for path in {line[line.index(b"/") :] for line in mapped}:
            with contextlib.suppress(OSError, AttributeError):  # It may be deleted, or older than OpenMP 5.
                ctypes.CDLL(os.fsdecode(path), os.RTLD_NOLOAD).omp_pause_resource_all(_SOFT_PAUSE)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_end_openmp_teams, after_in_child=_renew_lock)


@contextlib.contextmanager
def borrowing_globals() -> Iterator[None]:
    """Let one thread at a time borrow the process-wide generators and settings."""
    with _lock:
        yield


@contextlib.contextmanager
def seeded_globals(seed: int, numpy_seed: int | None = None) -> Iterator[None]:
    """Seed the global generators of Python, NumPy and PyTorch, and restore them afterwards."""
    with borrowing_globals(), contextlib.ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state(legacy=False))  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed % LEGACY_SEEDS if numpy_seed is None else numpy_seed)  # noqa: NPY002
        if (torch := sys.modules.get("torch")) is not None:
            on_gpus = torch.cuda.default_generators if torch.cuda.is_initialized() else ()
            for generator in (torch.default_generator, *on_gpus):
                stack.callback(generator.set_state, generator.get_state())
                generator.manual_seed(seed)
        yield


def seeded_clone(estimator: Any, draw_seed: Callable[[], int]) -> Any:
    """Return a clone of a scikit-learn estimator, with a seed for each `random_state` that was None."""
    clone = sys.modules["sklearn.base"].clone(estimator)
    unset = [path for path, value in clone.get_params(deep=True).items() if value is None]
    unseeded = [path for path in unset if is_parameter(path, "random_state")]
    clone.set_params(**{path: draw_seed() for path in sorted(unseeded)})
    return clone


def is_parameter(path: str, name: str) -> bool:
    """Return whether the path names this parameter, of an estimator or of one nested in it."""
    return path.rpartition("__")[2] == name


@contextlib.contextmanager
def evaluating(module: Any) -> Iterator[None]:
    """Turn gradients off and put `module`, unless None, in evaluation mode. Restore each layer's mode."""
    with contextlib.ExitStack() as stack:
        if (torch := sys.modules.get("torch")) is not None:
            stack.enter_context(torch.no_grad())
        if module is not None:
            for layer in module.modules():
                stack.callback(setattr, layer, "training", layer.training)
            # Some layers do more in train() than set the flag, such as parting merged weights.
            stack.callback(module.train, module.training)
            module.eval()
        yield


@contextlib.contextmanager
def with_gradients() -> Iterator[None]:
    """Turn gradients on, even if the caller is under `no_grad` or `inference_mode`."""
    with contextlib.ExitStack() as stack:
        if (torch := sys.modules.get("torch")) is not None:
            stack.enter_context(torch.inference_mode(False))
            stack.enter_context(torch.enable_grad())
        yield
