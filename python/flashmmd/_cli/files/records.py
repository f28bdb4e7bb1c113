"""From a text file's bytes to records of fields, and finding the separator."""

import contextlib
import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import charset_normalizer

from ..._tables.text.request import Request
from ..._tables.text.spellings import are_measurements, is_value
from .file import File, require_room

_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "vertical bars", ",": "commas", " ": "spaces"}
_SAMPLED_RECORDS = 200
_SAMPLED_FIELDS = 30_000  # A wide file shows its layout in fewer records.
_SAMPLED_BYTES = 1 << 19  # The separator is judged on this much.
_JUDGED_FIELDS = 50  # This many of a record show whether its fields are values.
LARGEST_CHUNK = 1 << 30  # Arrow counts a chunk's bytes in 31 bits.
_LONGEST_FIELD = 2**31 - 1
_TEXT_COPIES = 8  # Parsing takes about this many bytes of memory for each one of text.


class Record(NamedTuple):
    line: int  # It starts on this line, counted from 1.
    end: int
    fields: list[str]

    @property
    def filled(self) -> list[str]:
        return list(filter(str.strip, self.fields))


@dataclass(frozen=True)
class Text:
    path: str
    content: bytes  # This is UTF-8.
    separator: str = ","
    notes: tuple[str, ...] = ()
    decimal: str | None = None  # A spreadsheet's numbers have a known mark.
    has_assumed_encoding: bool = False

    def lines(self) -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(self.content), "utf-8")

    def line(self, number: int) -> str:
        return next(islice(self.lines(), number - 1, None)).strip()

    def records(self) -> Iterator[Record]:
        csv.field_size_limit(_LONGEST_FIELD)
        last = ""
        lines = (
            last := line.replace("\t", " ").strip() + "\n" if self.separator == " " else line
            for line in self.lines()
        )
        # It is strict, because otherwise a quote that is never closed swallows the rows after it.
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        while True:
            start = reader.line_num + 1
            try:
                fields = next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                # Text after a closing quote, such as a stray space, is harmless within one line.
                if reader.line_num > start or last.count('"') % 2:
                    raise ValueError(
                        f"{self.path}, line {start}: a quote is not closed where its field ends. "
                        'Close it, and write a quote inside a field as "".'
                    ) from error
                fields = next(csv.reader([last], delimiter=self.separator, skipinitialspace=True))
            yield Record(start, reader.line_num, fields)

    def first_records(self) -> Iterator[Record]:
        cells = 0
        for count, record in enumerate(record for record in self.records() if "".join(record.fields).strip()):
            yield record
            cells += len(record.fields)
            if count + 1 == _SAMPLED_RECORDS or cells > max(_SAMPLED_FIELDS, 4 * len(record.fields)):
                return


def usual_width(records: list[Record]) -> int:
    """In a tie, this is that of the later records, since titles come first."""
    return Counter(len(record.fields) for record in reversed(records)).most_common(1)[0][0]


def decoded(file: File, encoding: str | None) -> Text:
    """Return the file's text. It has a byte-order mark, or is UTF-8, or else is in `encoding` or cp1252."""
    require_room(file.path, _TEXT_COPIES * len(file.content))
    other = encoding or "cp1252"
    # With no sample to judge, the first encoding that fits wins. UTF-16 without a mark needs a sample.
    found = charset_normalizer.from_bytes(
        file.content,
        cp_isolation=["utf_8", "utf_16", "utf_32", other, f"{other}_le"],
        steps=1,
        chunk_size=512 if other.startswith(("utf-16", "utf-32")) else 0,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if found is None or b"\0" in found.output() or file.content.startswith(b"%PDF-"):
        raise _no_text(file, other)
    name = found.encoding.replace("_", "-")
    notes = (f"{file.path}: the text was decoded as {name}.",) * (name != "utf-8")
    return Text(file.path, found.output(), notes=notes, has_assumed_encoding=not encoding and name == other)


def _no_text(file: File, encoding: str) -> ValueError:
    """Return an error that names the file's format, or else what keeps it from being text."""
    import puremagic

    if start := re.match(rb"(?!%PDF-)(?:[^\0-\x08\x0e-\x1f\n]*\n)+[^\0-\x08\n]*\0", file.content):
        line = start[0].count(b"\n") + 1
        return ValueError(f"{file.path}, line {line}: there is a NUL byte, which is no text. Remove it.")
    cause = f"neither in a known format nor text in UTF-8 or {encoding}. If it is text, pass --encoding"
    with contextlib.suppress(puremagic.PureError, IndexError):
        if not (kind := puremagic.magic_string(file.content)[0]).mime_type.startswith("text"):
            cause = f"in a format that is not read: {kind.name} ({kind.extension})"
    return ValueError(f"{file.path} is {cause}. For the formats, see flashmmd compare --help.")


def read_text(file: File, request: Request) -> Text:
    text = decoded(file, request.encoding)
    if re.match(rb"\s*\[\s*[{[]|\s*<(\?xml|!doctype|html)", text.content, re.IGNORECASE):
        raise ValueError(f"{file.path} holds JSON, XML or HTML. Save it as CSV, JSON lines or Parquet.")
    separator = request.separator
    if declared := re.match(rb'"?sep=([^"\r\n\x80-\xff])"?[,;\t ]*(?=[\r\n])', text.content, re.IGNORECASE):
        separator = separator or declared[1].decode()
        text = replace(text, content=text.content[declared.end() :])
    separator = separator or _find_separator(text, request.decimal)
    note = f"{file.path}: fields are separated by {_SEPARATORS.get(separator, repr(separator))}."
    is_noted = separator != "," and any(separator in line for line in islice(text.lines(), _SAMPLED_RECORDS))
    return replace(text, separator=separator, notes=text.notes + (note,) * is_noted)


def _find_separator(text: Text, decimal: str | None) -> str:
    start = replace(text, content=b"".join(io.BytesIO(text.content).readlines(_SAMPLED_BYTES)))
    lines = list(filter(None, map(str.strip, islice(start.lines(), _SAMPLED_RECORDS))))
    # Lines like "1,5" are two columns unless a single name above them, or --decimal, says otherwise.
    if (
        any("," in line for line in lines[1:])
        and ("," not in lines[0] or (decimal == "," and is_value(lines[0])))
        and all(is_value(line) or not re.search(r"[,;|\t]", line) for line in lines[1:])
    ):
        return ";"
    scores = {separator: _fit(replace(start, separator=separator)) for separator in _SEPARATORS}
    spaces = scores.pop(" ")
    best = max(scores, key=lambda separator: sum(scores[separator]))
    if any(scores[best]):
        return best
    # Sentences hold spaces too, and so do "31 Jan 2024", "1 200" and "70 kg".
    one_column = all(map(is_value, lines[1:])) or are_measurements([line.lower() for line in lines[1:]])
    return " " if spaces[0] > 0.5 and spaces[1] > 0.4 and not one_column else ","


def _fit(text: Text) -> tuple[float, float]:
    """Return the share of records with the usual number of fields, and that of fields that are values."""
    records: list[Record] = []
    with contextlib.suppress(ValueError):  # A bad quote is reported later. The records before it are judged.
        records.extend(text.first_records())
    if not records or (width := usual_width(records)) == 1:
        return 0.0, 0.0
    usual = [record for record in records if len(record.fields) == width]
    fields = [field for record in usual for field in record.filled[:_JUDGED_FIELDS]]
    return len(usual) / len(records), sum(map(is_value, fields)) / len(fields)
