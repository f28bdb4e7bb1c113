"""Reads arrays that may be maps of files, without letting their pages pile up in this process."""

import contextlib
import mmap
from collections.abc import Iterator

import numpy as np

from .types import Array

WINDOW_BYTES = 1 << 24  # About this much of a file stays mapped while it is read.
_MAPPED_AROUND = 1 << 21  # A page fault may map this much on either side.


def _file_map(array: Array) -> "np.memmap[tuple[int, ...], np.dtype[np.generic]] | None":
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap) else None


def is_mapped(array: Array) -> bool:
    return _file_map(array) is not None


def release(array: Array) -> None:
    """Hand the array's pages back to the file cache, unless a copy-on-write map would lose its edits."""
    whole = _file_map(array)
    if whole is None or whole.mode not in ("r", "r+", "w+") or not hasattr(mmap, "MADV_DONTNEED"):
        return
    pages = whole.base
    assert isinstance(pages, mmap.mmap)
    first = array.ctypes.data - np.frombuffer(pages, np.uint8).ctypes.data
    reaches = [(length - 1) * stride for length, stride in zip(array.shape, array.strides, strict=True)]
    start = max(0, first + sum(min(reach, 0) for reach in reaches) - _MAPPED_AROUND)
    stop = min(len(pages), first + sum(max(reach, 0) for reach in reaches) + _MAPPED_AROUND)
    start -= start % mmap.PAGESIZE
    with contextlib.suppress(OSError):  # Locked pages stay.
        pages.madvise(mmap.MADV_DONTNEED, start, stop - start)


def window_rows(array: Array) -> int:
    return max(1, WINDOW_BYTES * len(array) // max(array.nbytes, 1))


def windows(array: Array) -> Iterator[slice]:
    """Yield slices of consecutive rows, and release each when the next is asked for."""
    step = window_rows(array)
    for start in range(0, len(array), step):
        window = slice(start, min(start + step, len(array)))
        yield window
        release(array[window])
