"""The CUDA module, which is imported on first use, and other libraries' device arrays."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from .extras import is_instance
from .lazy import LazyArray
from .remarks import warn
from .types import Array, Ints, Words

if TYPE_CHECKING:
    from .. import _cuda

_CUDA_DEVICE_TYPES = (2, 13)  # These are DLPack's codes for device and managed memory.
# These follow Element in csrc/cuda/ingest.hpp. NumPy has no bfloat16, so that is read as float32.
_DTYPES = ("f2", "f4", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")
_MOST_AXES = 8  # Lists are searched this deep for tensors. A list that holds itself has no end.
_reasons_given: set[str] = set()


def native() -> Any:
    return importlib.import_module("flashmmd._cuda")


def availability() -> tuple[int, str, bool]:
    """Return the number of usable GPUs. If it is 0, also say why, and whether a GPU is going to waste."""
    try:
        return cast(tuple[int, str, bool], native().availability())
    except ModuleNotFoundError:
        reason = "this build has no CUDA module, which needs nvcc at install time"
    except ImportError as error:
        reason = f"the CUDA module did not load ({error})"
    return (
        0,
        reason,
        os.path.exists("/dev/nvidiactl") and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1"),
    )


def is_available() -> bool:
    """Return whether there is a usable GPU. The first call that finds an unusable one says so."""
    devices, reason, is_wasted = availability()
    if is_wasted and reason not in _reasons_given:
        _reasons_given.add(reason)
        warn(f"This machine has an NVIDIA GPU, but the work runs on the CPU, as {reason}.")
    return devices > 0


def failures() -> tuple[type[Exception], ...]:
    """Return the errors of a device that fails or runs out of memory, for an `except` clause."""
    module = sys.modules.get("flashmmd._cuda")
    return () if module is None else (module.DeviceError,)


class DeviceFacts(NamedTuple):
    name: str
    capability: int  # This is 90 for compute capability 9.0.
    multiprocessors: int

    @property
    def has_tensor_cores(self) -> bool:
        """Return whether it has the matrix instruction that the engines use, which Volta's cores lack."""
        return self.capability >= 75


@functools.cache
def facts(device: int) -> DeviceFacts:
    return DeviceFacts(*native().device_facts(device))


def require_module() -> None:
    """Refuse unless the CUDA module loads. Planning work for other processes' GPUs takes no device."""
    try:
        native()
    except ImportError:
        raise RuntimeError(
            f"The workers' GPUs are not usable from here: {availability()[1]}. Pass device='cpu'."
        ) from None


def open_runner(device: int, report: Callable[[float], None] | None = None) -> _cuda.Runner:
    devices, reason, _ = availability()
    if device >= devices:
        reason = reason or f"there {'is only cuda:0' if devices == 1 else f'are only {devices} GPUs'}"
        raise RuntimeError(f"cuda:{device} is not usable: {reason}. Pass device='cpu'.")
    runner: _cuda.Runner = native().Runner(device, report)
    return runner


def stored_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the float type in which the device holds such values."""
    return np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)


def _plain_tensor(tensor: Any) -> Any:
    """Return a PyTorch tensor without what DLPack would refuse or lose: its gradient and its lazy signs."""
    return tensor.detach().resolve_conj().resolve_neg()


def host_copy(value: Any) -> Any:
    """Return what NumPy can read of any library's array, on any device. That library makes the copy."""
    if is_instance(value, "torch", "Tensor"):
        tensor = _plain_tensor(value).cpu()
        return tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor
    # CuPy refuses to copy unasked. JAX and MLX let NumPy ask.
    return value.get() if hasattr(value, "__dlpack_device__") and hasattr(value, "get") else value


def host_items(value: Any) -> Any:
    """Return what `host_copy` does, also for tensors in nested lists. Tensors become NumPy's types."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(value, list | tuple):
        return np.asarray(host_copy(value))[()] if is_instance(value, "torch", "Tensor") else host_copy(value)
    level = value
    for _ in range(_MOST_AXES):
        kinds = set(map(type, level))
        if any(issubclass(kind, torch.Tensor) for kind in kinds):
            return [host_items(item) for item in value]
        if not kinds & {list, tuple}:
            break
        level = [item for items in level if isinstance(items, list | tuple) for item in items]
    return value


@dataclass(frozen=True, eq=False)
class DeviceInput(LazyArray):
    """A CuPy, PyTorch or JAX array on a GPU that we can use, or a `DeviceArray` of our own."""

    value: Any
    device: int
    shape: tuple[int, ...]

    @classmethod
    def of(cls, value: Any) -> DeviceInput | None:
        """Return None for any other value, which `host_copy` can still read."""
        if isinstance(value, DeviceInput):
            return value
        if is_instance(value, "torch", "Tensor"):
            if not value.is_cuda:
                return None
            value = _plain_tensor(value)
        if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack_device__"):
            return None
        try:
            kind, device = value.__dlpack_device__()
        except (TypeError, ValueError, BufferError):  # An Arrow array with nulls refuses, but NumPy reads it.
            return None
        is_ours = kind in _CUDA_DEVICE_TYPES and is_available()
        return cls(value, int(device), tuple(map(int, value.shape))) if is_ours else None

    @functools.cached_property
    def runner(self) -> _cuda.Runner:
        return open_runner(self.device)

    @functools.cached_property
    def dtype(self) -> np.dtype[Any]:
        source = self.source(self.runner)
        return np.dtype(source.dtype if source is self.value else _DTYPES[source.element])

    def source(self, runner: _cuda.Runner) -> Any:
        """Return what native code reads. It is valid in the order of the runner's stream."""
        if isinstance(self.value, native().DeviceArray):
            return self.value

        def export(stream: int) -> object:
            # PyTorch exports only from its own current device, which CUDA's does not settle.
            is_torch = is_instance(self.value, "torch", "Tensor")
            with sys.modules["torch"].cuda.device(self.device) if is_torch else contextlib.nullcontext():
                try:
                    return self.value.__dlpack__(stream=stream, max_version=(1, 0))
                except TypeError:  # The producer dates from before DLPack 1.0.
                    return self.value.__dlpack__(stream=stream)

        return runner.borrow(export)

    def cells(self, rows: Ints, columns: Ints) -> Array:
        return self.runner.cells(self.source(self.runner), rows, columns).astype(self.dtype)

    def hashes(self, factors: Words) -> Words:
        return self.runner.hashes(self.source(self.runner), factors)

    def to_host(self) -> Any:
        is_ours = isinstance(self.value, native().DeviceArray)
        return self.runner.download(self.value) if is_ours else host_copy(self.value)
