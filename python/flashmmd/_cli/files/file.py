"""An input file, and the errors that every format shares."""

import contextlib
import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, Any, TypeAlias

from ..._base.machine import allocatable_memory, require_memory
from ..._tables.text.request import listed, quoted

Arrays: TypeAlias = Mapping[str, Callable[[], Any]]
MAIN = ""  # This names the array that is compared unless --key chooses another.
KEYED = ("npz", "safetensors", "h5ad", "workbook")  # These formats have entries for --key to choose from.
_PARSER_RESERVE = 128 << 20  # Arrow's threads and allocator reserve up to this much.
_PARSER_COPIES = 6  # Its buffers and columns take this many bytes for each one of text.
_STREAMED = "Only .npy and Parquet files, not compressed, can be larger than memory. Save it as one of those."


@dataclass(frozen=True)
class File:
    path: str
    format: str  # formats.py names these.
    content: bytes = b""  # It is empty if the file is left on disk, as text never is.
    arrays: Arrays = field(default_factory=dict)  # Each is read when it is called. A table has none.
    pieces: Sequence[str] = ()  # These are the files of a folder.
    notes: Sequence[str] = ()

    def open(self) -> IO[bytes]:
        return io.BytesIO(self.content) if self.content else open(self.path, "rb")

    def array_names(self) -> list[str]:
        return [name for name in self.arrays if name != MAIN]

    def array(self, name: str) -> Any:
        # A folder's errors name the image that is at fault.
        with contextlib.nullcontext() if self.pieces else damage_reported(self.path, self.format):
            array = self.arrays[name]()
        if not array.shape:
            raise ValueError(f"{self.path} holds a single value, but rows are needed.")
        return array


@contextlib.contextmanager
def damage_reported(path: str, kind: str) -> Iterator[None]:
    """Name the file in a library's error. A damaged file can cause any error, even a panic of Rust's."""
    try:
        yield
    except (MemoryError, ImportError, KeyboardInterrupt):
        raise
    except BaseException as error:
        if "allow_pickle" in str(error) or "Python objects" in str(error):
            raise pickle_error(path) from error
        cause = "it is cut short" if "mmap length" in str(error) else str(error).rstrip(".")
        kind = "NumPy" if kind in ("npy", "npz") else kind
        raise ValueError(f"{path} is not a readable {kind} file: {cause}.") from error


def pickle_error(path: str) -> ValueError:
    return ValueError(
        f"{path} holds pickled Python objects, which could run code when loaded. "
        "Save an array of numbers as .npy or safetensors, or a table as Parquet or CSV."
    )


def require_room(path: str, size: int) -> None:
    require_memory(size, f"{path} has to be read whole. {_STREAMED}")


def require_room_to_parse(files: Sequence[File]) -> None:
    """Refuse before Arrow reserves anything. Its readers of text end the process if an allocation fails."""
    size = sum(len(file.content) for file in files if file.format in ("text", "JSON lines", "workbook"))
    if size and allocatable_memory() < _PARSER_RESERVE + _PARSER_COPIES * size:
        raise MemoryError  # `load` adds the advice.


def chosen_entry(path: str, names: Sequence[str], key: str | None, noun: str) -> str:
    """Return the name that --key gives, or without it the only one."""
    if key is None and len(names) != 1:
        raise ValueError(f"{path} holds the {noun}s {listed(names)}. Choose one with --key NAME.")
    if key is not None and key not in names:
        raise ValueError(f"--key: {path} has no {noun} {quoted(key)}, only {listed(names)}.")
    return names[0] if key is None else key
