"""Reads the rows below a text file's header, with Arrow. An untidy file is first rewritten as a clean one."""

import contextlib
import csv
import functools
import io
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice, pairwise, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..._base.machine import usable_threads
from ..._base.types import Ints
from ..._tables.text.request import counted, quoted
from ..._tables.text.sheet import ParsedColumn, holds_text, position_names
from ..._tables.text.spellings import is_word
from .footers import LONGEST_FOOTER, footer_length
from .header import Top
from .records import LARGEST_CHUNK, Record

_MARKERS = frozenset({"", "NA", "N/A", "NaN", "nan", "null", "NULL", "\\N", "?"})
# Arrow reads these as we would. It would drop leading zeros, round integers of many digits, and let
# far dates overflow if they have parts of a second.
_PLAIN = re.compile(r"(?!0\d|-?\d{19})-?[\d.]+(e[+-]?\d+)?|\d{4}-\d\d-\d\d([ T][\d:]+)?", re.IGNORECASE)
_CHUNK_BYTES = 1 << 20  # This is Arrow's own default.
_CHUNK_BYTES_PER_COLUMN = 1 << 11  # A chunk of a wide file should still have many rows.


def read_rows(top: Top, skipped: int, has_header: bool, notes: list[str]) -> tuple[list[Any], Ints]:
    """Return the columns below that many lines, and each row's line."""
    is_named = has_header and top.width > 1 and any(map(is_word, top.first.fields))
    header = top.first.fields if is_named else None
    with contextlib.suppress(pa.ArrowInvalid):
        if columns := _read_if_clean(top, skipped, is_named):
            return columns, skipped + 1 + np.arange(len(columns[0]))
    lines, clean = [], io.TextIOWrapper(buffer := io.BytesIO(), "utf-8", newline="")
    writer = csv.writer(clean)
    for record in _without_footer(_filled_rows(top, skipped, notes), top, notes):
        writer.writerow(_fitted(record, top, header, has_header))
        lines.append(record.line)
    if not lines:
        raise ValueError(f"{top.text.path} has a header, but no rows below it.")
    clean.flush()
    options = pyarrow.csv.ParseOptions(newlines_in_values=True)
    columns = _parse(top, skipped, buffer.getvalue(), options, min(buffer.tell(), LARGEST_CHUNK))
    return columns, np.array(lines)


def _read_if_clean(top: Top, skipped: int, is_named: bool) -> list[Any] | None:
    """Return the columns if each line is one observation, which Arrow splits as Python would."""
    content, separator = top.text.content, top.text.separator
    start = sum(map(len, islice(io.BytesIO(content), skipped)))
    has_quotes = content.find(b'"', start) >= 0
    if (
        separator == " "
        or not separator.isascii()
        or (has_quotes and (content.find(b' "', start) >= 0 or content.count(b'"', start) % 2))
        or (is_named and content.find(top.text.line(top.first.line).encode(), start) >= 0)
    ):
        return None
    options = pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes)
    chunk_bytes = max(_CHUNK_BYTES, _CHUNK_BYTES_PER_COLUMN * top.width)
    columns = _parse(top, skipped, memoryview(content)[start:], options, chunk_bytes)
    tail = content[-LONGEST_FOOTER:]
    lines = 1 + content.count(b"\n", start, len(content) - len(tail) + len(tail.rstrip(b"\r\n")))
    return columns if len(columns[0]) == lines and _are_all_observations(columns) else None


def _parse(top: Top, skipped: int, content: Any, options: Any, chunk_bytes: int) -> list[Any]:
    """Return columns of text, or parsed ones where the first rows hold plain numbers or dates."""
    names, has_threads = position_names(top.width), usable_threads(pa.cpu_count() + 1) > pa.cpu_count()
    first = [record.fields for record in (top.first, *top.below) if record.line > skipped]
    cells = list(map(set, zip_longest(*first, fillvalue="")))
    markers = _MARKERS.intersection(set().union(*cells))

    def read(as_text: list[str]) -> list[Any]:
        reading = pyarrow.csv.ReadOptions(use_threads=has_threads, block_size=chunk_bytes, column_names=names)
        types = dict.fromkeys(as_text, pa.large_string())
        converting = pyarrow.csv.ConvertOptions(
            check_utf8=False, column_types=types, null_values=["", "NA", *markers]
        )
        return list(pyarrow.csv.read_csv(pa.BufferReader(content), reading, options, converting).columns)

    are_plain = (all(map(_PLAIN.fullmatch, own - markers)) for own in cells)
    columns = read([name for name, is_plain in zip(names, are_plain, strict=False) if not is_plain])
    if any(column.null_count for column in columns) and re.search(rb"NA\b(?<!\wNA)", content):
        markers |= {"NA"}
    texts, has_point = functools.cache(lambda: read(names)), top.decimal == "."

    def parsed(position: int, values: Any) -> ParsedColumn:
        kind = "number" if values.type == pa.int64() or (has_point and values.type == pa.float64()) else None
        if values.type in (pa.date32(), pa.timestamp("s")):
            values, kind = values.cast(pa.timestamp("us")), "date"
        return ParsedColumn(pa.large_string(), len(values), lambda: texts()[position], values, kind, markers)

    return [c if holds_text(c.type) else parsed(at, c) for at, c in enumerate(columns)]


def is_blank(column: Any) -> Any:
    """Return the mask of cells that may be empty. Among parsed values, it includes all that are missing."""
    if isinstance(column, ParsedColumn):
        return column.values.is_null()
    return pc.equal(pc.ascii_trim_whitespace(column), "")


def _are_all_observations(columns: list[Any]) -> bool:
    """Return whether no row is empty, and the last is no lone phrase."""
    rows = np.flatnonzero(is_blank(columns[0]))
    for column in columns[1:]:
        rows = rows[np.asarray(is_blank(column.take(rows)))] if len(rows) else rows
    last = np.array([len(columns[0]) - 1])
    is_filled = (not is_blank(column.take(last))[0].as_py() for column in columns[1:])
    return not len(rows) and (len(columns) == 1 or isinstance(columns[0], ParsedColumn) or any(is_filled))


def _fitted(record: Record, top: Top, header: list[str] | None, has_header: bool) -> list[str]:
    """Return the fields, which may differ from the usual number only by trailing separators."""
    text, width, fields = top.text, top.width, record.fields
    if fields == header:
        raise ValueError(f"{text.path}, line {record.line} repeats the header. Remove the line.")
    if len(fields) == width:
        return fields
    if (
        len(fields) < width - (has_header and not "".join(top.first.fields[width - 1 :]).strip())
        or "".join(fields[width:]).strip()
    ):
        raise ValueError(
            f"{text.path}, line {record.line}: {quoted(text.line(record.line))} has "
            f"{counted(len(fields), 'field')}, but most lines have {width}. Correct or remove the "
            f"line, or pass --separator if fields are not separated by {text.separator!r}."
        )
    return [*fields, ""][:width]


def _filled_rows(top: Top, skipped: int, notes: list[str]) -> Iterator[Record]:
    """In a single column an empty line between rows is a missing cell, unless all rows are set apart."""
    keeps_gaps = top.width == 1 and any(later.line == record.end + 1 for record, later in pairwise(top.below))
    end, empty = None, 0
    for record in top.text.records():
        if record.line > skipped and ("".join(record.fields).strip() or (top.width == 1 and record.fields)):
            gaps = range((end or (record.line - 1 if keeps_gaps else skipped)) + 1, record.line)
            yield from (Record(gap, gap, [""]) for gap in gaps if keeps_gaps)
            end, empty = record.end, empty + len(gaps)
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
    if length := footer_length(last, top.width):
        start = quoted(top.text.line(last[-length].line))
        notes.append(f"{top.text.path}: skipped {counted(length, 'line')} below the table, starting {start}.")
    yield from last[: len(last) - length]
