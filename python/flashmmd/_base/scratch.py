"""Working arrays that go to disk when they would crowd the memory."""

import errno
import math
import os
import shutil
import tempfile
from collections.abc import Iterator
from typing import IO, Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from .machine import ALWAYS_AFFORDABLE, available_memory, is_held_in_memory, physical_memory
from .mapped import release, windows
from .types import Array

_COPIES = 5  # This counts the array itself, and those that its user is likely to make next.
_LARGE_BYTES = 1 << 25  # A smaller table is read whole.
_FOLDER_ON_DISK = "/var/tmp"  # This stands in where the usual folder is held in memory.
_REMEDY = "Set TMPDIR to a folder on a disk with more room, or use fewer rows or columns."


def is_large(size: int) -> bool:
    """Return whether a table of that many bytes is read a column at a time."""
    return size > _LARGE_BYTES


def fits_comfortably(size: float) -> bool:
    return _COPIES * size <= ALWAYS_AFFORDABLE or _COPIES * size <= available_memory()


def scratch_array(shape: int | tuple[int, ...], dtype: DTypeLike, order: Literal["C", "F"] = "C") -> Array:
    """Return an uninitialised array. A large one lies in a nameless file that ends with its last view."""
    size = int(math.prod(map(int, shape)) if isinstance(shape, tuple) else shape) * np.dtype(dtype).itemsize
    if fits_comfortably(size):
        return np.empty(shape, dtype, order)
    with scratch_file(size) as file:
        return np.memmap(file, dtype, "r+", shape=shape, order=order).view(np.ndarray)


def scratch_file(size: int) -> IO[bytes]:
    """Return a temporary file with its space reserved, as a full disk would kill a process that maps it."""
    folder = tempfile.gettempdir()
    need = f"This needs {size / 1e9:,.2f} GB of temporary space"
    if is_held_in_memory(folder) and 2 * size > physical_memory():
        if "TMPDIR" in os.environ or is_held_in_memory(_FOLDER_ON_DISK):
            raise MemoryError(f"{need}, but {folder} is itself held in memory. {_REMEDY}")
        folder = _FOLDER_ON_DISK
    file = None
    try:
        if size > (free := shutil.disk_usage(folder).free):
            raise MemoryError(f"{need}, but {folder} has {free / 1e9:,.2f} GB free. {_REMEDY}")
        file = tempfile.TemporaryFile(dir=folder, prefix="flashmmd-")  # noqa: SIM115
        _reserve(file, size)
    except OSError as error:
        if file is not None:
            file.close()
        raise MemoryError(f"{need}, but {folder} cannot hold it: {error.strerror}. {_REMEDY}") from error
    return file


def _reserve(file: IO[bytes], size: int) -> None:
    if hasattr(os, "posix_fallocate"):
        try:
            return os.posix_fallocate(file.fileno(), 0, size)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.EOPNOTSUPP):  # ZFS and others decline with these.
                raise
    file.truncate(size)


def scratch_copy(rows: Any, dtype: DTypeLike) -> Array:
    """Return a scratch array with these rows. They need only a shape, and slicing along the first axis."""
    copy = scratch_array(tuple(rows.shape), dtype)
    for window in windows(copy):
        copy[window] = rows[window]
    return copy


class ColumnStore:
    """Keeps up to `count` float64 columns that are made one at a time, on disk if need be."""

    def __init__(self, rows: int, count: int) -> None:
        self._shape, self._fits = (count, rows), fits_comfortably(8 * rows * count)
        self._free: Iterator[Array] | None = None

    def keep(self, values: Array) -> Array:
        if self._fits:
            return values
        if self._free is None:
            self._free = iter(scratch_array(self._shape, np.float64))
        kept = next(self._free)
        kept[:] = values
        release(kept)
        return kept
