"""From a text file's records to a sheet of text cells."""

import unicodedata
from collections import deque
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from ..._tables.text.request import counted, quoted
from ..._tables.text.sheet import Sheet, position_names
from ..._tables.text.spellings import is_value, is_word
from .footers import LONGEST_FOOTER, footer_length, refuse_totals
from .header import Top
from .records import Record

_CHUNK_CELLS = 1 << 18  # bounds the number of Python strings alive at once
_INDEX_NAMES = ("", "Unnamed: 0", "...1")  # the last two after a trip through pandas or readr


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

    rows = _rows(top, last_skipped, has_header, notes)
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
    has_index = has_header and len(names) > 1 and names[0] in _INDEX_NAMES and _are_row_numbers(columns[0])
    if not has_header:
        notes.append(f"{path}: there is no header, so columns are numbered from 0.")
    elif "" in names[has_index:]:
        unnamed = names.index("", has_index)
        notes.append(f"{path}: a column without a name goes by its position, such as '{unnamed}'.")
    names = [
        name or _unused(position, names)
        for name, position in zip(names, position_names(len(names)), strict=True)
    ]
    sheet = Sheet(path, names, columns, has_header, np.array(lines), top.text.separator, notes, has_index)
    _refuse_units(sheet)
    refuse_totals(sheet)
    return sheet


def _are_row_numbers(column: Any) -> bool:
    """They may repeat, as after pandas.concat, but then they mostly count up."""
    cells = [cell.strip() for cell in column.to_pylist()]
    if not all(cell.isdecimal() and len(cell) < 19 for cell in cells):
        return False
    steps = sum(int(later) == int(cell) + 1 for cell, later in pairwise(cells))
    return len(set(cells)) == len(cells) or 2 * steps > len(cells)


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


def _rows(top: Top, last_skipped: int, has_header: bool, notes: list[str]) -> Iterator[Record]:
    text, width = top.text, top.width
    header = top.first.fields if has_header else None
    ends_unnamed = header is not None and not "".join(header[width - 1 :]).strip()
    for record in _without_footer(_filled_rows(top, last_skipped, notes), top, notes):
        line, fields = record
        if fields == header and any(map(is_word, fields)) and width > 1:
            raise ValueError(f"{text.path}, line {line} repeats the header. Remove the line.")
        if len(fields) != width:
            if len(fields) < width - ends_unnamed or "".join(fields[width:]).strip():
                raise ValueError(
                    f"{text.path}, line {line}: {quoted(text.lines[line - 1].strip())} has "
                    f"{counted(len(fields), 'field')}, but most lines have {width}. Correct or remove the "
                    f"line, or pass --separator if fields are not separated by {text.separator!r}."
                )
            record = Record(line, [*fields, ""][:width])
        yield record


def _filled_rows(top: Top, last_skipped: int, notes: list[str]) -> Iterator[Record]:
    """In a single column an empty line between rows is a missing cell, unless all rows are set apart."""
    starts = [record.line for record in top.below]
    keeps_gaps = top.width == 1 and any(later == line + 1 for line, later in pairwise(starts))
    empty, started = 0, False
    pending: list[int] = []
    for record in top.text.records():
        line, fields = record
        if line <= last_skipped:
            continue
        if not "".join(fields).strip() and not (top.width == 1 and '""' in top.text.lines[line - 1]):
            pending.append(line)
            continue
        if keeps_gaps and started:
            yield from (Record(gap, [""]) for gap in pending)
        if started or not keeps_gaps:
            empty += len(pending)
        pending, started = [], True
        yield record
    if empty and keeps_gaps:
        notes.append(f"{top.text.path}: read {counted(empty, 'empty line')} as missing, in its only column.")
    elif empty:
        notes.append(f"{top.text.path}: skipped {counted(empty, 'empty row')}.")


def _without_footer(rows: Iterator[Record], top: Top, notes: list[str]) -> Iterator[Record]:
    held: deque[Record] = deque()
    for record in rows:
        held.append(record)
        if len(held) > LONGEST_FOOTER:
            yield held.popleft()
    last = list(held)
    if length := footer_length(last, top.text, top.width):
        start = quoted(top.text.lines[last[-length].line - 1].strip())
        notes.append(f"{top.text.path}: skipped {counted(length, 'line')} below the table, starting {start}.")
    yield from last[: len(last) - length]


def _refuse_units(sheet: Sheet) -> None:
    """Other units are caught as words among numbers, but dashes would pass for missing cells."""
    first = {column[0].as_py().strip() for column in sheet.columns} - {""}
    if sheet.named and len(sheet.columns) > 1 and first == {"-"}:
        raise ValueError(f"{sheet.place(0)}: only dashes, as in a row of units. Remove the line.")
