"""Telling a file's format from its content, and opening it. Nothing here unpickles."""

import gzip
import io
import os
import stat
import zipfile
import zlib
from dataclasses import dataclass
from typing import IO, Literal, TypeAlias

import numpy as np

from ..._base.machine import require_memory
from ..._base.types import Array

_SPREADSHEET = "is a spreadsheet workbook. Save the sheet as CSV."
_REFUSED = {
    **{
        bytes([0x80, protocol]): "is a pickle, which could run code when loaded. Save it as Parquet or .npy."
        for protocol in range(2, 6)
    },
    b"\xd0\xcf\x11\xe0": _SPREADSHEET,
    b"ARROW1\0": "is a Feather or Arrow IPC file. Save the table as Parquet or CSV.",
    b"\xfd7zXZ": "is compressed with xz. Decompress it first.",
    b"\x28\xb5\x2f\xfd": "is compressed with Zstandard. Decompress it first.",
    b"BZh91AY": "is compressed with bzip2. Decompress it first.",
}
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error)
_Format: TypeAlias = Literal["text", "parquet", "npy", "npz"]
_BLOCK_BYTES = 1 << 24
_START_BYTES = 1 << 16
_TEXT_COPIES = 8  # about the bytes of memory that parsing takes for each one of text
_STREAMED = "Only .npy and Parquet files, not gzipped, can be larger than memory. Save it as one of those."


@dataclass(frozen=True)
class File:
    path: str
    format: _Format
    content: bytes  # empty if it is left on disk, as text never is

    def open(self) -> IO[bytes]:
        return io.BytesIO(self.content) if self.content else open(self.path, "rb")

    @property
    def holds_arrays(self) -> bool:
        return self.format in ("npy", "npz")

    def array_names(self) -> list[str]:
        """Those of an .npz file; other formats have none."""
        if self.format != "npz":
            return []
        try:
            with self.open() as stream:
                members = zipfile.ZipFile(stream).namelist()
        except _DAMAGE as error:
            raise ValueError(f"{self.path} is a damaged zip or .npz file: {error}.") from error
        if "[Content_Types].xml" in members or "content.xml" in members:
            raise ValueError(f"{self.path} {_SPREADSHEET}")
        if not members or not all(member.endswith(".npy") for member in members):
            raise ValueError(f"{self.path} is a zip archive, but not one of NumPy arrays. Unpack it first.")
        return [member.removesuffix(".npy") for member in members]

    def array(self, name: str | None) -> Array:
        try:
            array = self._whole_array() if name is None else self._member(name)
        except Exception as error:  # NumPy evaluates the header, which can fail in any way
            if type(error) is MemoryError:  # not NumPy's own, which a header that overstates the shape causes
                raise
            if "allow_pickle" in str(error) or "Python objects" in str(error):
                raise ValueError(
                    f"{self.path} holds pickled Python objects, which could run code when loaded. "
                    "Save an array of numbers, or a table as Parquet or CSV."
                ) from error
            cause = "it is shorter than its header says" if "mmap length" in str(error) else error
            raise ValueError(f"{self.path} is not a readable NumPy file: {cause}.") from error
        if array.ndim == 0:
            raise ValueError(f"{self.path} holds a single value, but rows are needed.")
        return array

    def _whole_array(self) -> Array:
        if not self.content:
            return np.asarray(np.load(self.path, mmap_mode="r", allow_pickle=False))
        _require_room(self.path, len(self.content))
        return np.asarray(np.load(self.open(), allow_pickle=False))

    def _member(self, name: str) -> Array:
        with self.open() as stream, np.load(stream, allow_pickle=False) as archive:
            _require_room(self.path, archive.zip.getinfo(f"{name}.npy").file_size)
            return np.asarray(archive[name])


def _require_room(path: str, size: int) -> None:
    require_memory(size, f"{path} has to be read whole. {_STREAMED}")


def _read_whole(path: str, stream: IO[bytes] | gzip.GzipFile) -> bytes:
    """Of a pipe or a gzip file, whose size shows only as it is read."""
    blocks: list[bytes] = []
    while block := stream.read(_BLOCK_BYTES):
        blocks.append(block)
        _require_room(path, sum(map(len, blocks)))  # to join them
    return b"".join(blocks)


def _format(path: str, start: bytes) -> _Format:
    for mark, reason in _REFUSED.items():
        if start.startswith(mark):
            raise ValueError(f"{path} {reason}")
    if start.startswith(b"\x93NUMPY"):
        return "npy"
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "npz"
    # A text file's first column may be named PAR1, too.
    return "parquet" if start.startswith(b"PAR1") and b"\0" in start else "text"


def open_file(path: str) -> File:
    try:
        with open(path, "rb") as stream:
            status = os.fstat(stream.fileno())
            if stat.S_ISREG(status.st_mode):
                start = stream.read(_START_BYTES)
                if (format_ := _format(path, start)) != "text":
                    return File(path, format_, b"")
                _require_room(path, status.st_size)
                stream.seek(0)
            content = _read_whole(path, stream)
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error.strerror}.") from error
    if content.startswith(b"\x1f\x8b"):
        try:
            content = _read_whole(path, gzip.GzipFile(fileobj=io.BytesIO(content)))
        except _DAMAGE as error:
            raise ValueError(f"{path} is a damaged gzip file: {error}.") from error
    if (format_ := _format(path, content)) == "text":
        _require_room(path, _TEXT_COPIES * len(content))
    return File(path, format_, content)
