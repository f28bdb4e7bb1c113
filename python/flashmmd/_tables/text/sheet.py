"""One file's columns, before those of text files have been given types."""

import functools
import math
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base.extras import frame_columns
from ..._base.machine import require_copies
from ..._base.mapped import windows
from ..._base.scratch import is_large, scratch_array
from ..._base.types import Array, Ints
from ..deferred import DeferredColumn, in_memory
from .request import Style, listed, name_key, quoted


@dataclass(frozen=True)
class ParsedColumn(DeferredColumn):
    """A column of text that Arrow has read as values. The text itself is read only if it is needed."""

    values: Any
    kind: str | None  # This is "number" or "date", or None if the text might mean something else.
    markers: frozenset[str]  # The file writes its missing cells in these ways.

    def take(self, rows: Ints) -> "ParsedColumn":
        return replace(self, length=len(rows), read=super().take(rows).read, values=self.values.take(rows))


@dataclass
class Sheet:
    path: str
    names: list[str]
    columns: list[Any]  # Arrow arrays, or deferred ones
    named: bool  # whether the file gave the names; otherwise they are the positions
    lines: Ints | None = None  # of each row, in a text file
    separator: str | None = None
    notes: list[str] = field(default_factory=list)
    has_index: bool = False  # whether the first column is the row numbers that pandas and R write
    has_text_in_memory: bool = False  # whether it is a data frame's text, which has no lines
    decimal: str | None = None  # the decimal mark, if the format or the first rows show it
    has_assumed_encoding: bool = False
    style: Style = field(default_factory=Style)

    def __post_init__(self) -> None:
        self._positions = {name: position for position, name in enumerate(self.names)}
        for name, count in Counter(self.names).items():
            if count > 1:
                raise ValueError(
                    f"{self.path} has {count} columns named {quoted(name)}. Give each its own name, in a "
                    "single header row."
                )

    @property
    def is_text(self) -> bool:
        return self.lines is not None or self.has_text_in_memory

    def find(self, name: str) -> int | None:
        """The column of exactly this name or, failing that, the only one spelled like it."""
        if name in self._positions:
            return self._positions[name]
        alike = [position for known, position in self._positions.items() if name_key(known) == name_key(name)]
        return alike[0] if len(alike) == 1 else None

    def require(self, name: str, option: str) -> int:
        if (position := self.find(name)) is None:
            columns = listed(self.names) if self.named else f"numbered 0 to {len(self.names) - 1}"
            raise ValueError(
                f"{option}: {self.path} has no column {quoted(name)}. Its columns are {columns}."
            )
        return position

    def texts(self, position: int) -> Any:
        column = self.columns[position]
        try:
            if getattr(column.type, "extension_name", None) == "pandas.period":
                return pa.array(in_memory(column).to_pandas().astype("string"), pa.large_string())
            texts = pc.cast(in_memory(column), pa.large_string())
            texts.validate(full=not self.is_text)  # Arrow takes stored text for UTF-8 unseen
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise ValueError(
                f"{self.path}: column {quoted(self.names[position])} holds {column.type}, which cannot be "
                "read as text. Name another column."
            ) from error
        return texts

    def place(self, row: int) -> str:
        return f"{self.path}, row {row}" if self.lines is None else f"{self.path}, line {self.lines[row]}"

    def keep_rows(self, rows: Ints) -> None:
        self.columns = [column.take(rows) for column in self.columns]
        self.lines = None if self.lines is None else self.lines[rows]

    def table(self, start: int = 0, stop: int | None = None) -> Any:
        """Return these rows as an Arrow table, or as a dictionary if some columns are still on disk."""
        columns = [column.values if isinstance(column, ParsedColumn) else column for column in self.columns]
        if stop is not None:
            columns = [column.slice(start, stop - start) for column in columns]
        if any(isinstance(column, DeferredColumn) for column in columns):
            return dict(zip(self.names, columns, strict=True))
        return pa.table(columns, names=self.names)


def holds_text(dtype: Any) -> bool:
    dtype = dtype.value_type if pa.types.is_dictionary(dtype) else dtype
    return dtype in (pa.string(), pa.large_string(), pa.string_view())


def position_names(count: int) -> list[str]:
    return [str(position) for position in range(count)]


def array_sheet(path: str, array: Any) -> Sheet:
    names = frame_columns(array) or list(array.dtype.names or ())
    if not isinstance(array, np.ndarray):
        require_copies(
            math.prod(array.shape), f"As a table, {path} has to be dense. Compare it with an array."
        )
        array = getattr(array, "X", array)
        array = array.toarray() if hasattr(array, "toarray") else array
    if array.ndim > (1 if array.dtype.names else 2):
        raise ValueError(f"{path} has shape {array.shape}, so it cannot be read as a table of columns.")
    parts = [array[name] for name in array.dtype.names or ()] or list(np.atleast_2d(array.T))
    try:
        if is_large(array.nbytes):
            columns = [
                DeferredColumn(_as_arrow(part[:1]).type, len(part), functools.partial(_as_arrow, part))
                for part in (parts if parts[0].flags.contiguous else _by_column(array, parts))
            ]
        else:
            columns = list(map(_as_arrow, parts))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError, UnicodeDecodeError) as error:
        raise ValueError(f"{path} holds values of type {array.dtype}, which cannot be compared.") from error
    return Sheet(path, names or position_names(len(parts)), columns, named=bool(names))


def _as_arrow(values: Array) -> Any:
    return pa.array(values.astype(values.dtype.newbyteorder("=")))


def _by_column(array: Array, parts: list[Array]) -> list[Array]:
    """Copies of its columns, made in one pass. Read where they are, each would take a pass of its own."""
    ends = np.cumsum([part.nbytes for part in parts])
    rooms = np.split(scratch_array(int(ends[-1]), np.uint8), ends[:-1])
    copies = [room.view(part.dtype).reshape(part.shape) for room, part in zip(rooms, parts, strict=True)]
    for window in windows(array):
        for copy, part in zip(copies, parts, strict=True):
            copy[window] = part[window]
    return copies
