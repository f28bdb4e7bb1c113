"""Where a text file's table starts, and whether its first row names the columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ..._tables.text.request import Request, column_list, listed, name_key
from ..._tables.text.spellings import is_value, is_word
from .records import Record, Text, usual_width

_YEAR = re.compile(r"(19|20)\d\d")
_ONLY_WITH_POINT = re.compile(r"-?(?:(?:0|\d{4,})?\.\d+|\d+\.(?:\d\d?|\d{4,})|\d+\.\d+[eE].*)")
_LONGEST_PREAMBLE = 30
_JUDGED_COLUMNS = 300  # These show whether a wide file has a header.


@dataclass(frozen=True)
class Top:
    """The first records of a file. `first` is the first that is as wide and as full as a table's row."""

    text: Text
    width: int
    above: list[Record]
    first: Record
    below: list[Record]

    @classmethod
    def of(cls, text: Text) -> "Top":
        records = list(text.first_records())
        if not records:
            raise ValueError(f"{text.path} is empty.")
        width = usual_width(records)
        usual = [record for record in records if len(record.fields) == width]
        fullness = sorted(len(record.filled) for record in usual)[len(usual) // 2]
        # Some programs end every row with a separator, but not the header, or the other way round.
        narrowest = width - (width > 1 and not any(record.fields[-1].strip() for record in usual))
        earliest = _header_after_preamble(records, width)
        records = [_without_comment_mark(record, width) for record in records]
        if narrowest == width and _lacks_name_for_row_numbers(records, width):
            records[0] = records[0]._replace(fields=["", *records[0].fields])

        def is_row(record: Record) -> bool:
            fits = len(record.fields) >= narrowest and not "".join(record.fields[width:]).strip()
            is_above_index = len(record.fields) > 1 and record.filled == record.fields[1:]  # pandas' header
            return fits and (2 * len(record.filled) > fullness or is_above_index)

        start = next((at for at in range(earliest, len(records)) if is_row(records[at])), 0)
        return cls(text, width, records[:start], records[start], records[start + 1 :])

    @cached_property
    def decimal(self) -> str | None:
        """The decimal mark, if the format or the first rows show that it is a point."""
        cells = [cell for record in self.below for cell in record.fields]
        shows_point = any(map(_ONLY_WITH_POINT.fullmatch, cells)) and not re.search(r",\d", " ".join(cells))
        return self.text.decimal or ("." if shows_point else None)

    @property
    def keys(self) -> set[str]:
        return set(map(name_key, self.first.filled))

    @property
    def recurs(self) -> bool:
        """Whether a cell of the first row comes again in its column, as a name would not."""
        return any(
            cell.strip() and cell == later
            for record in self.below
            for cell, later in zip(self.first.fields, record.fields, strict=False)
        )

    def has_header(self) -> bool | None:
        """None if the file does not show it."""
        rows = [record.fields for record in self.below if len(record.fields) == self.width]
        if not rows:
            return not any(map(is_value, self.first.fields))
        columns = zip(self.first.fields[:_JUDGED_COLUMNS], zip(*rows, strict=True), strict=False)
        over_values = [
            cell.strip() for cell, below in columns if sum(map(is_value, below)) > sum(map(is_word, below))
        ]
        words, values = sum(map(is_word, over_values)), sum(map(is_value, over_values))
        if words:
            return True if words > values else None
        cells = [cell.strip() for cell in self.first.filled]
        if _counts_from(0, cells):  # as pandas names the columns of an array
            whole = all(cell.strip().isdigit() for row in rows for cell in row)
            return True if len(cells) > (3 if whole else 1) else None
        if values:
            years = sorted(over_values)
            are_years = values > 1 and _YEAR.fullmatch(years[0]) and _counts_from(int(years[0]), years)
            return None if are_years else False
        return False if self.recurs else None


def _header_after_preamble(records: list[Record], width: int) -> int:
    """A row of names between a comment or an empty line and a row with values; else 0."""
    for index in range(1, min(len(records) - 1, _LONGEST_PREAMBLE)):
        before, record, after = records[index - 1 : index + 2]
        if (
            (before.fields[0].startswith("# ") or record.line > before.line + 1)
            and after.line == record.line + 1
            and len(record.fields) == len(after.fields) == width
            and all(map(is_word, record.fields))
            and all(record.fields != earlier.fields for earlier in records[:index])
            and _has_column_of_values(records[index + 1 :], width)
            and not _has_column_of_values(records[1:index], width)
        ):
            return index
    return 0


def _has_column_of_values(records: list[Record], width: int) -> bool:
    columns = zip(*(record.fields for record in records if len(record.fields) == width), strict=True)
    return any(any(map(is_value, column)) and not any(map(is_word, column)) for column in columns)


def _lacks_name_for_row_numbers(records: list[Record], width: int) -> bool:
    """As R's write.table does."""
    (_, _, names), *rows = records
    return (
        len(names) == width - 1 > 0
        and all(map(is_word, names))
        and (width > 2 or " " not in names[0])  # or it is a title
        and _counts_from(1, [row.fields[0] for row in rows])
    )


def _counts_from(start: int, cells: list[str]) -> bool:
    return cells == [str(start + step) for step in range(len(cells))]


def _without_comment_mark(record: Record, width: int) -> Record:
    """NumPy writes a header as "# a,b" or "# a b"."""
    first, *rest = record.fields
    if first == "#" and len(rest) == width:
        return record._replace(fields=rest)
    if first.startswith("# ") and len(rest) + 1 == width and record.line == 1:
        return record._replace(fields=[first[2:], *rest])
    return record


def decide_headers(tops: Sequence[Top], other_names: Sequence[str], request: Request) -> list[bool]:
    """`other_names` are the columns of a file in another format."""
    if request.header is not None:
        return [request.header] * len(tops)
    shown = [top.has_header() for top in tops]
    if shown == [False, False] and _share_only_their_first_row(*tops):
        raise _unclear(tops[0])
    asked = [*request.columns, *request.drop, *request.categorical, *request.label_columns]
    known = {name_key(name) for name in (*column_list(asked), *other_names) if is_word(name)}
    decided = []
    for index, (top, verdict) in enumerate(zip(tops, shown, strict=True)):
        if verdict is None and top.keys & known:
            verdict = True
        if verdict is None and len(tops) == 2:
            verdict = _by_other_file(top, tops[1 - index], shown[1 - index])
        if verdict is None:
            raise _unclear(top)
        decided.append(verdict)
    return decided


def _unclear(top: Top) -> ValueError:
    return ValueError(
        f"{top.text.path}, line {top.first.line}: {listed(top.first.fields)} could be column names or data. "
        "Pass --header or --no-header."
    )


def _share_only_their_first_row(top: Top, other: Top) -> bool:
    """As when columns are named by numbers, such as wavelengths."""
    if top.keys != other.keys or len(top.keys) < 2 or top.recurs or other.recurs:
        return False
    second, other_second = (
        {name_key(cell) for record in each.below[:1] for cell in record.filled} for each in (top, other)
    )
    return second != other_second


def _by_other_file(top: Top, other: Top, other_has_header: bool | None) -> bool | None:
    if 2 * len(top.keys & other.keys) <= len(top.keys):
        seen = {name_key(cell) for record in other.below for cell in record.filled}
        like_data = top.keys & seen or any(map(is_value, top.first.fields))
        return False if other_has_header is False and like_data else None
    if other_has_header is not None:
        return other_has_header
    # Two samples may well both start with 0, or with 0 and 1.
    return True if any(map(is_word, top.keys)) or (len(top.keys) > 1 and not top.recurs) else None
