"""Telling a file's format from its content, and opening it. Nothing here unpickles."""

import gzip
import io
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Literal

import numpy as np

from .._types import Array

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
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, TokenError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class File:
    path: str
    format: Literal["text", "parquet", "npy", "npz"]
    content: bytes

    @property
    def holds_arrays(self) -> bool:
        return self.format in ("npy", "npz")

    def array_names(self) -> list[str]:
        """Those of an .npz file; other formats have none."""
        if self.format != "npz":
            return []
        try:
            members = zipfile.ZipFile(io.BytesIO(self.content)).namelist()
        except _DAMAGE as error:
            raise ValueError(f"{self.path} is a damaged zip or .npz file: {error}.") from error
        if "[Content_Types].xml" in members or "content.xml" in members:
            raise ValueError(f"{self.path} {_SPREADSHEET}")
        if not members or not all(member.endswith(".npy") for member in members):
            raise ValueError(f"{self.path} is a zip archive, but not one of NumPy arrays. Unpack it first.")
        return [member.removesuffix(".npy") for member in members]

    def array(self, name: str | None) -> Array:
        try:
            loaded = np.load(io.BytesIO(self.content), allow_pickle=False)
            array = np.asarray(loaded if name is None else loaded[name])
        except _DAMAGE as error:
            if "allow_pickle" in str(error):
                raise ValueError(
                    f"{self.path} holds pickled Python objects, which could run code when loaded. "
                    "Save an array of numbers, or a table as Parquet or CSV."
                ) from error
            raise ValueError(f"{self.path} is not a readable NumPy file: {error}.") from error
        if array.ndim == 0:
            raise ValueError(f"{self.path} holds a single value, but rows are needed.")
        return array


def open_file(path: str) -> File:
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error.strerror}.") from error
    if content.startswith(b"\x1f\x8b"):
        try:
            content = gzip.decompress(content)
        except _DAMAGE as error:
            raise ValueError(f"{path} is a damaged gzip file: {error}.") from error
    for start, reason in _REFUSED.items():
        if content.startswith(start):
            raise ValueError(f"{path} {reason}")
    if content.startswith(b"\x93NUMPY"):
        return File(path, "npy", content)
    if content.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return File(path, "npz", content)
    # A text file's first column may be named PAR1, too.
    if content.startswith(b"PAR1") and b"\0" in content:
        return File(path, "parquet", content)
    return File(path, "text", content)
