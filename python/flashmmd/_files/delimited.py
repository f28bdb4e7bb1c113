"""From a text file's records to a sheet of text cells."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa

from .header import Top
from .records import Record
from .request import counted, quoted
from .sheet import Sheet, position_names
from .spellings import is_value

_CHUNK_CELLS = 1 << 18  # bounds the number of Python strings alive at once
_TOTAL = re.compile(r"((grand|sub) ?)?totals?:?|summe:?|sum:?|gesamt:?", re.IGNORECASE)


def text_sheet(top: Top, has_header: bool) -> Sheet:
    path, notes = top.text.path, list(top.text.notes)
    titles = top.above if has_header else _titles_above_data(top)
    if titles:
        start = quoted(top.text.lines[titles[0].line - 1].strip())
        notes.append(f"{path}: skipped {counted(len(titles), 'line')} above the table, starting {start}.")
    header = top.first.fields[: top.width] if has_header else []
    names = [" ".join(unicodedata.normalize("NFC", name).split()) for name in header]
    names += [""] * (top.width - len(names))
    last_skipped = top.first.line if has_header else max((title.line for title in titles), default=0)

    rows = _rows(top, last_skipped, ends_unnamed=has_header and not names[-1], notes=notes)
    lines: list[int] = []
    chunks = []
    while chunk := list(islice(rows, max(1, _CHUNK_CELLS // top.width))):
        lines += [record.line for record in chunk]
        chunks.append(
            [pa.array(cells, pa.string()) for cells in zip(*(r.fields for r in chunk), strict=True)]
        )
    if not chunks:
        raise ValueError(f"{path} has a header, but no rows below it.")
    columns = [pa.chunked_array(parts) for parts in zip(*chunks, strict=True)]

    while len(columns) > 1 and not names[-1] and not "".join(columns[-1].unique().to_pylist()).strip():
        del columns[-1], names[-1]  # what trailing separators leave
    if not has_header:
        notes.append(f"{path}: there is no header, so columns are numbered from 0.")
    elif "" in names:
        notes.append(f"{path}: a column without a name goes by its position, such as '{names.index('')}'.")
    names = [
        name or _unused(position, names)
        for name, position in zip(names, position_names(len(names)), strict=True)
    ]
    sheet = Sheet(path, names, columns, has_header, np.array(lines), top.text.separator, notes)
    _refuse_units(sheet)
    _refuse_totals(sheet)
    return sheet


def _unused(name: str, taken: list[str]) -> str:
    return f"unnamed {name}" if name in taken else name


def _titles_above_data(top: Top) -> list[Record]:
    """Without a header to mark the table's start, only a comment or a lone phrase is surely no row."""
    titles = []
    for record in top.above:
        first = record.fields[0]
        lone_phrase = record.filled == [first] and not is_value(first)
        if not (first.startswith("#") or (lone_phrase and (len(record.fields) == 1 or " " in first))):
            break
        titles.append(record)
    return titles


def _rows(top: Top, last_skipped: int, ends_unnamed: bool, notes: list[str]) -> Iterator[Record]:
    width, empty, pending = top.width, 0, 0
    for record in top.text.records():
        line, fields = record
        if line <= last_skipped:
            continue
        # In a single column, "" is how a missing cell is written.
        if not "".join(fields).strip() and not (width == 1 and '""' in top.text.lines[line - 1]):
            pending += 1
            continue
        empty, pending = empty + pending, 0
        if len(fields) != width:
            if len(fields) < width - ends_unnamed or "".join(fields[width:]).strip():
                raise ValueError(
                    f"{top.text.path}, line {line}: {quoted(top.text.lines[line - 1].strip())} has "
                    f"{counted(len(fields), 'field')}, but most lines have {width}. Correct or remove the "
                    f"line, or pass --separator if fields are not separated by {top.text.separator!r}."
                )
            record = Record(line, [*fields, ""][:width])
        yield record
    if empty:
        notes.append(f"{top.text.path}: skipped {counted(empty, 'empty row')}.")


def _refuse_units(sheet: Sheet) -> None:
    """Other units are caught as words among numbers, but dashes would pass for missing cells."""
    first = {column[0].as_py().strip() for column in sheet.columns} - {""}
    if sheet.named and len(sheet.columns) > 1 and first == {"-"}:
        raise ValueError(f"{sheet.place(0)}: only dashes, as in a row of units. Remove the line.")


def _refuse_totals(sheet: Sheet) -> None:
    last = [column[-1].as_py().strip() for column in sheet.columns]
    for cell, column in zip(last, sheet.columns, strict=True):
        if _TOTAL.fullmatch(cell) and any(map(is_value, last)):
            if [text.strip() for text in column.to_pylist()].count(cell) == 1:
                raise ValueError(f"{sheet.place(-1)}: {quoted(cell)} marks a row of totals. Remove the line.")
        elif cell and not is_value(cell):
            return
