"""From a text file to a sheet whose columns have names, but no types yet."""

import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._tables.deferred import in_memory
from ..._tables.text.request import counted, quoted
from ..._tables.text.sheet import ParsedColumn, Sheet
from ..._tables.text.spellings import is_value
from .footers import refuse_labelled_totals
from .header import Top
from .records import Record
from .rows import is_blank, read_rows

_INDEX_NAMES = ("", "Unnamed: 0", "...1")  # The last two come of a trip through pandas or readr.


def text_sheet(top: Top, has_header: bool) -> Sheet:
    text, path, notes = top.text, top.text.path, list(top.text.notes)
    titles = top.above if has_header else _titles_above_data(top)
    if titles:
        start = quoted(text.line(titles[0].line))
        notes.append(f"{path}: skipped {counted(len(titles), 'line')} above the table, starting {start}.")
    header = top.first.fields[: top.width] if has_header else []
    names = [" ".join(unicodedata.normalize("NFC", name).split()) for name in header]
    names += [""] * (top.width - len(names))
    skipped = top.first.end if has_header else max((title.end for title in titles), default=0)
    columns, lines = read_rows(top, skipped, has_header, notes)
    # Other units are caught as words among numbers, but dashes would pass for missing cells.
    if has_header and top.width > 1 and top.below and set(map(str.strip, top.below[0].filled)) == {"-"}:
        raise ValueError(f"{path}, line {lines[0]}: only dashes, as in a row of units. Remove the line.")

    # Trailing separators leave empty columns, as do a spreadsheet's margins.
    for end in (-1, 0)[: 1 + has_header]:
        while len(columns) > 1 and not names[end] and _is_empty(columns[end]):
            del columns[end], names[end]
    has_index = has_header and len(names) > 1 and names[0] in _INDEX_NAMES and _are_row_numbers(columns[0])
    if not has_header:
        notes.append(f"{path}: there is no header, so columns are numbered from 0.")
    elif "" in names[has_index:]:
        unnamed = names.index("", has_index)
        notes.append(f"{path}: a column without a name goes by its position, such as '{unnamed}'.")
    taken = set(names)
    names = [name or "unnamed " * (str(at) in taken) + str(at) for at, name in enumerate(names)]
    sheet = Sheet(path, names, columns, has_header, lines, text.separator, notes, has_index)
    sheet.decimal, sheet.has_assumed_encoding = top.decimal, text.has_assumed_encoding
    refuse_labelled_totals(sheet)
    return sheet


def _is_empty(column: Any) -> bool:
    """Parsed values do not show whether their missing cells were empty or marked, but their text does."""
    return bool(pc.all(is_blank(column)).as_py() and pc.all(is_blank(in_memory(column))).as_py())


def _are_row_numbers(column: Any) -> bool:
    """They may repeat, as after pandas.concat, but then they mostly count up."""
    if not isinstance(column, ParsedColumn) or column.values.type != pa.int64() or column.values.null_count:
        return False
    numbers = column.values.to_numpy()
    return bool(2 * np.sum(np.diff(numbers) == 1) > len(numbers) or len(np.unique(numbers)) == len(numbers))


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
