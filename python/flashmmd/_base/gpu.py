"""The CUDA module, which is imported on first use, and other libraries' device arrays."""

from __future__ import annotations

import importlib
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .types import Array

if TYPE_CHECKING:
    from .. import _cuda

_CUDA_DEVICE_TYPES = (2, 13)  # DLPack's codes for device and managed memory
# By Element in csrc/cuda/ingest.hpp. Half-precision values are read as float32.
_DTYPES = ("f4", "f4", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")


def native() -> Any:
    return importlib.import_module("flashmmd._cuda")


def availability() -> tuple[int, str]:
    """The number of devices, and why if there are none."""
    try:
        devices, reason = native().availability()
    except ModuleNotFoundError:
        return 0, "this build has no CUDA module, which needs nvcc at install time"
    except ImportError as error:
        return 0, f"the CUDA module did not load ({error})"
    return devices, reason


def require_module() -> None:
    """For planning the work of other processes' GPUs, which takes no device."""
    try:
        native()
    except ImportError:
        raise RuntimeError(
            f"The workers' GPUs are not usable from here: {availability()[1]}. Pass device='cpu'."
        ) from None


def open_runner(device: int, report: Callable[[float], None] | None = None) -> _cuda.Runner:
    devices, reason = availability()
    if device >= devices:
        reason = reason or f"there {'is only cuda:0' if devices == 1 else f'are only {devices} GPUs'}"
        raise RuntimeError(f"cuda:{device} is not usable: {reason}. Pass host arrays and device='cpu'.")
    runner: _cuda.Runner = native().Runner(device, report)
    return runner


def dtype_of(tensor: _cuda.BorrowedTensor) -> np.dtype[Any]:
    return np.dtype(_DTYPES[tensor.element])


def stored_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The float type in which the device holds such values."""
    return np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)


@dataclass(frozen=True)
class DeviceInput:
    """A CuPy, PyTorch or JAX array on a GPU."""

    value: Any
    device: int
    shape: tuple[int, ...]

    @classmethod
    def of(cls, value: Any) -> DeviceInput | None:
        torch = sys.modules.get("torch")
        if torch is not None and isinstance(value, torch.Tensor):
            if not value.is_cuda:
                return None
            value = value.detach()
        if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack_device__"):
            return None
        try:
            kind, device = value.__dlpack_device__()
        except (TypeError, ValueError, BufferError):  # such as an Arrow array with nulls; NumPy may read it
            return None
        return cls(value, int(device), tuple(map(int, value.shape))) if kind in _CUDA_DEVICE_TYPES else None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def borrow(self, runner: _cuda.Runner) -> _cuda.BorrowedTensor:
        """Valid in the order of the runner's stream, which is on this array's device."""

        def export(stream: int) -> object:
            try:
                return self.value.__dlpack__(stream=stream, max_version=(1, 0))
            except TypeError:  # a producer from before DLPack 1.0
                return self.value.__dlpack__(stream=stream)

        return runner.borrow(export)

    def to_host(self) -> Array:
        if not self.size or not self.ndim:
            return np.full(self.shape, self.value.item() if self.size else 0)
        runner = open_runner(self.device)
        tensor, rows = self.borrow(runner), len(self)
        dtype = dtype_of(tensor)
        copy = native().DeviceArray(runner, (rows, self.size // rows), stored_type(dtype))
        position, _ = runner.gather(tensor, np.arange(rows), math.inf, copy)
        if position >= 0 and dtype.kind != "f":
            raise ValueError("A device array holds integers of 2**53 or more. Pass it as a NumPy array.")
        return runner.download(copy).astype(dtype, copy=False).reshape(self.shape)
