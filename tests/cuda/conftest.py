"""Device arrays of any type and layout, and the harness's controls."""

import ctypes as c
import os

import numpy as np
import pytest

from flashmmd._base import gpu


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device_type", c.c_int32),
        ("device", c.c_int32),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


class HarnessState(c.Structure):
    _fields_ = tuple(
        (name, c.c_int64)
        for name in (
            "memory_limit",
            "memory_in_use",
            "bytes_downloaded",
            "launches",
            "calls_until_failure",
            "faulty_tensor_cores",
            "driver_version",
        )
    )


Deleter = c.CFUNCTYPE(None, c.c_void_p)
capsule_pointer = c.PYFUNCTYPE(c.c_void_p, c.py_object, c.c_char_p)(("PyCapsule_GetPointer", c.pythonapi))


def copy_to_device(array, stream):
    """The copy's address, and the function that frees it."""
    if "FLASHMMD_CUDA_HARNESS" not in os.environ:
        runtime = pytest.importorskip("cupy").cuda.runtime
        address = runtime.malloc(array.nbytes)
        runtime.memcpyAsync(address, array.ctypes.data, array.nbytes, runtime.memcpyHostToDevice, stream)
        return address, lambda: runtime.free(address)
    library, memory, size = c.CDLL(gpu.native().__file__), c.c_void_p(), c.c_size_t(array.nbytes)
    assert library.cudaMalloc(c.byref(memory), size) == 0
    assert library.cudaMemcpyAsync(memory, c.c_void_p(array.ctypes.data), size, 0, c.c_void_p(stream)) == 0
    return memory.value, lambda: library.cudaFree(memory)


class DeviceView:
    """A view of a NumPy array, moved to the device.

    NumPy writes the capsule, so the layout of the structs is checked against a real producer. Only the
    pointer, the device and the deleter are then replaced. As if a side stream were stalled, the data is valid
    only in the order of the stream that the consumer names; and the deleter frees it at once.
    """

    def __init__(self, view, device=0, versioned=True, code=None):
        self.view, self.shape, self.device, self.versioned, self.code = (
            view,
            view.shape,
            device,
            versioned,
            code,
        )
        self.dtype, self.exports, self.deletions = view.dtype, 0, 0
        self._kept, self.host_copies = [], 0

    def get(self):
        """Copy to the host, as CuPy does."""
        self.host_copies += 1
        return self.view.copy()

    def __dlpack_device__(self):
        return 2, self.device

    def __dlpack__(self, *, stream, **options):
        if options and not self.versioned:
            raise TypeError("unexpected keyword")
        base = self.view if self.view.base is None else self.view.base
        memory, free = copy_to_device(base, stream)
        capsule = self.view.__dlpack__(**options)
        address = capsule_pointer(capsule, b"dltensor_versioned" if options else b"dltensor")
        tensor = Tensor.from_address(address + (32 if options else 0))
        tensor.data, tensor.byte_offset = memory, self.view.ctypes.data - base.ctypes.data
        tensor.device_type, tensor.device = self.__dlpack_device__()
        tensor.code = tensor.code if self.code is None else self.code

        def delete(_):
            self.deletions += 1
            free()

        self._kept.append(Deleter(delete))
        deleter = c.c_void_p.from_address(address + (16 if options else c.sizeof(Tensor) + 8))
        deleter.value = c.cast(self._kept[-1], c.c_void_p).value
        self.exports += 1
        return capsule


@pytest.fixture
def on_device():
    """Makes DeviceViews, and afterwards checks that each export was deleted exactly once."""
    made = []

    def make(view, **options):
        made.append(DeviceView(np.asarray(view), **options))
        return made[-1]

    yield make
    assert [array.deletions for array in made] == [array.exports for array in made]


@pytest.fixture
def state():
    found = HarnessState.in_dll(c.CDLL(gpu.native().__file__), "harness_state")
    limit, driver = found.memory_limit, found.driver_version
    yield found
    found.memory_limit, found.calls_until_failure, found.faulty_tensor_cores = limit, -1, 0
    found.driver_version = driver
