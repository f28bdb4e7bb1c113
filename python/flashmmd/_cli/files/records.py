"""From a text file's bytes to records of fields, and finding the separator."""

import codecs
import contextlib
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from bs4.dammit import UnicodeDammit

from ..._tables.text.request import Request
from ..._tables.text.spellings import is_value
from .formats import File

_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "vertical bars", ",": "commas", " ": "spaces"}
_SAMPLED_RECORDS = 200
_SAMPLED_FIELDS = 50  # of a record
_LONGEST_FIELD = 2**31 - 1


class Record(NamedTuple):
    line: int  # where it starts, from 1
    fields: list[str]

    @property
    def filled(self) -> list[str]:
        return [field for field in self.fields if field.strip()]


@dataclass(frozen=True)
class Text:
    path: str
    lines: list[str]
    separator: str
    notes: tuple[str, ...] = ()

    def records(self) -> Iterator[Record]:
        csv.field_size_limit(_LONGEST_FIELD)
        lines = (line.replace("\t", " ").strip() + "\n" for line in self.lines)
        # Strict, because otherwise a quote that is never closed swallows the rows after it.
        reader = csv.reader(
            lines if self.separator == " " else self.lines,
            delimiter=self.separator,
            skipinitialspace=True,
            strict=True,
        )
        while True:
            start = reader.line_num
            try:
                yield Record(start + 1, next(reader))
            except StopIteration:
                return
            except csv.Error as error:
                # Text after a closing quote, such as a stray space, is harmless within one line.
                if reader.line_num > start + 1 or self.lines[start].count('"') % 2:
                    raise ValueError(
                        f"{self.path}, line {start + 1}: a quote is not closed where its field ends. "
                        'Close it, and write a quote inside a field as "".'
                    ) from error
                lenient = csv.reader([self.lines[start]], delimiter=self.separator, skipinitialspace=True)
                yield Record(start + 1, next(lenient))

    def first_records(self) -> list[Record]:
        return list(islice((record for record in self.records() if record.filled), _SAMPLED_RECORDS))


def usual_width(records: list[Record]) -> int:
    """In a tie, that of the later records, since titles come first."""
    return Counter(len(record.fields) for record in reversed(records)).most_common(1)[0][0]


def read_text(file: File, request: Request) -> Text:
    text, notes = _decode(file, request.encoding)
    lines = io.StringIO(text, newline=None).readlines()
    if not text.strip():
        raise ValueError(f"{file.path} is empty.")
    if re.match(r'\s*(\[\s*)?\{\s*"|\s*<(\?xml|!doctype|html)', text, re.IGNORECASE):
        raise ValueError(f"{file.path} holds JSON, XML or HTML. Save the table as CSV or Parquet.")
    separator = request.separator
    if declared := re.fullmatch(r'"?sep=([^"\n])"?[,;\t ]*\n', lines[0], re.IGNORECASE):
        separator, lines[0] = separator or declared[1], "\n"
    separator = separator or _find_separator(file.path, lines, request.decimal)
    if separator != "," and any(separator in line for line in lines[:_SAMPLED_RECORDS]):
        notes.append(f"{file.path}: fields are separated by {_SEPARATORS.get(separator, repr(separator))}.")
    return Text(file.path, lines, separator, tuple(notes))


def _decode(file: File, encoding: str | None) -> tuple[str, list[str]]:
    if file.content in (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return "", []
    wanted = ["utf-8", encoding or "cp1252"]
    if encoding and codecs.lookup(encoding).name.startswith(("utf-16", "utf-32")) and b"\0" in file.content:
        wanted.reverse()  # their ASCII is also valid UTF-8
    # A byte-order mark overrules the list. Latin-1 takes any bytes, so reaching it means that nothing fits.
    decoded = UnicodeDammit(file.content, user_encodings=[*wanted, "l1"])
    text, used = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    if used == "l1" or "\0" in text[:4]:
        raise ValueError(
            f"{file.path} is not Parquet, .npy, .npz, or text in UTF-8 or {encoding or 'Windows-1252'}. "
            "If it is text, name its encoding with --encoding."
        )
    if (position := text.find("\0")) >= 0:
        line = text.count("\n", 0, position) + 1
        raise ValueError(
            f"{file.path}, line {line}: there is a NUL byte, so this is not plain text. Remove it."
        )
    return text, [] if used == "utf-8" else [f"{file.path}: the text was decoded as {used}."]


def _find_separator(path: str, lines: list[str], decimal: str | None) -> str:
    if _is_one_column_with_commas(lines, decimal):
        return ";"
    scores = {separator: _fit(Text(path, lines, separator)) for separator in _SEPARATORS}
    spaces = scores.pop(" ")
    best = max(scores, key=lambda separator: sum(scores[separator]))
    if any(scores[best]):
        return best
    # Sentences hold spaces too, and so do "31 Jan 2024" and "1 200".
    one_column = all(is_value(line) for line in lines[1:_SAMPLED_RECORDS] if line.strip())
    return " " if spaces[0] > 0.5 and spaces[1] > 0.4 and not one_column else ","


def _fit(text: Text) -> tuple[float, float]:
    """The share of records with the usual number of fields, and the share of fields that are values."""
    records: list[Record] = []
    with contextlib.suppress(ValueError):  # a bad quote is reported later; judge the records before it
        records.extend(islice((record for record in text.records() if record.filled), _SAMPLED_RECORDS))
    if not records or (width := usual_width(records)) == 1:
        return 0.0, 0.0
    usual = [record for record in records if len(record.fields) == width]
    fields = [field for record in usual for field in record.filled[:_SAMPLED_FIELDS]]
    return len(usual) / len(records), sum(map(is_value, fields)) / len(fields)


def _is_one_column_with_commas(lines: list[str], decimal: str | None) -> bool:
    """Lines like "1,5" are two columns unless a single name above them, or --decimal, says otherwise."""
    filled = [line.strip() for line in lines[:_SAMPLED_RECORDS] if line.strip()]
    if not any("," in line for line in filled[1:]):
        return False
    hinted = "," not in filled[0] or (decimal == "," and is_value(filled[0]))
    return hinted and all(is_value(line) or not re.search(r"[,;|\t]", line) for line in filled[1:])
