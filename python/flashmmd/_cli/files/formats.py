"""Tells a file's format from its content, and opens it. Nothing here unpickles, or reaches a network."""

import importlib
import io
import os
import re
import sys
import zipfile
from dataclasses import replace
from typing import IO

from ..._tables.text.request import listed
from .arrays import array_readers
from .file import File, damage_reported, pickle_error, require_room
from .folders import open_folder

# A text file's first column may be named PAR1, too, but no NUL byte follows.
_MARKS = {
    "safetensors": rb"....\0\0\0\0{",
    "npy": rb"\x93NUMPY",
    "Parquet": rb"PAR1.*?\0",
    "Feather": rb"ARROW1\0|\xff\xff\xff\xff..\0\0",
    "h5ad": rb"\x89HDF\r\n",
    "workbook": rb"\xd0\xcf\x11\xe0",
    "zip": rb"PK\x03\x04|PK\x05\x06",
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh\d1AY",
    "xz": rb"\xfd7zXZ",
    "pickle": rb"\x80[\x02-\x05]",
    "JSON lines": rb"[\xef\xbb\xbf\xfe\xff\0\s]*(?:(?:#|//|```)[^\n]*\n\s*)*{[\0\s]*\"",
}
_DECOMPRESSORS = {"gzip": "gzip", "bz2": "bz2", "xz": "lzma"}
_LEFT_ON_DISK = ("npy", "Parquet", "zip", "h5ad")
_SPARSE_MEMBERS = {"format.npy", "shape.npy", "data.npy"}
_CHUNK_BYTES = 1 << 24
_START_BYTES = 1 << 16
_DEEPEST_NESTING = 3  # A gzipped zip of a compressed file is this deep. An archive might hold itself.


def open_file(path: str) -> File:
    if os.path.isdir(path) and path != "-":
        return open_folder(path)
    try:
        if path == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise ValueError("'-' stands for standard input, but nothing is piped into the command.")
            return _opened("stdin", _read_whole("stdin", sys.stdin.buffer))
        with open(path, "rb") as stream:
            if not os.path.isfile(path):
                return _opened(path, _read_whole(path, stream))
            if (mark := _mark(stream.read(_START_BYTES))) in _LEFT_ON_DISK:
                return _opened(path, b"", mark)
            require_room(path, size := os.path.getsize(path))
            stream.seek(0)
            return _opened(path, stream.read(size))
    except OSError as error:
        remedy = " Only local files are read, so download it first." * ("://" in path)
        raise ValueError(f"Cannot read {path}: {error.strerror}.{remedy}") from error


def _mark(content: bytes) -> str:
    start = content[:_START_BYTES]
    return next((name for name, mark in _MARKS.items() if re.match(mark, start, re.DOTALL)), "text")


def _read_whole(path: str, stream: IO[bytes]) -> bytes:
    """Return the content of a pipe or a compressed file, whose size shows only as it is read."""
    chunks: list[bytes] = []
    while chunk := stream.read(_CHUNK_BYTES):
        chunks.append(chunk)
        require_room(path, sum(map(len, chunks)))  # Joining them takes this much.
    return b"".join(chunks)


def _opened(path: str, content: bytes, mark: str | None = None, depth: int = 0) -> File:
    """Return the file, unpacked. If it is left on disk, its content is empty and its mark is given."""
    if depth > _DEEPEST_NESTING:
        raise ValueError(f"{path} holds archives within archives. Unpack it first.")
    if (mark := mark or _mark(content)) in _DECOMPRESSORS:
        with damage_reported(path, mark):
            module = importlib.import_module(_DECOMPRESSORS[mark])
            content = _read_whole(path, module.open(io.BytesIO(content)))
        return _opened(path, content, depth=depth + 1)
    if mark == "zip":
        source = io.BytesIO(content) if content else path
        with damage_reported(path, mark), zipfile.ZipFile(source) as archive:
            names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)\.|^__MACOSX/", name)]
            if (mark := _zip_mark(names)) == "zip" and len(names) == 1:
                content = _read_whole(path, archive.open(names[0]))
        if mark == "zip" and len(names) != 1:
            raise ValueError(f"{path} holds {listed(names) or 'no file'}. Unpack it, and name one file.")
        if mark == "zip":
            return _opened(path, content, depth=depth + 1)
    if mark == "pickle":
        raise pickle_error(path)
    file = File(path, mark, content)
    with damage_reported(path, mark):
        return replace(file, arrays=array_readers(file))


def _zip_mark(members: list[str]) -> str:
    if "[Content_Types].xml" in members or "content.xml" in members:
        return "workbook"
    if any(member.endswith("/data.pkl") for member in members):  # This is how PyTorch saves.
        return "pickle"
    if _SPARSE_MEMBERS.issubset(members):
        return "sparse"
    return "npz" if members and all(member.endswith(".npy") for member in members) else "zip"
