"""Random small files, as delimited text, Parquet and NumPy's formats."""

import bz2
import csv
import datetime
import decimal
import gzip
import io
import lzma
import zipfile
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet

NAMES = ("mass", "kind", "seen at", "größe", "paid, net")
_WORDS = ("cat", "dog", "café", "a, b", 'say "hi"', "x;y", "two\nlines", "red fox")
_START = datetime.datetime(1995, 1, 1)
_CELLS = {
    "whole": lambda case: case.number(-50, case.pick(99, 10**7)),
    "real": lambda case: round(case.rng.normal() * 10 ** case.number(0, 5), case.number(1, 4)),
    "word": lambda case: case.pick(*_WORDS),
    "flag": lambda case: case.chance(),
    "day": lambda case: _START + datetime.timedelta(case.number(0, 20_000)),
    "moment": lambda case: _START + datetime.timedelta(seconds=case.number(0, 10**9)),
    "time": lambda case: datetime.time(case.number(0, 23), case.number(0, 59)),
}
_ARRAY_TYPES = ("f8", "f4", "f2", ">f8", "g", "i8", "u8", "u1", "?", "c8", "U3", "S3", "M8[D]", "m8[s]", "V8")


def draw_kinds(case):
    return {name: case.pick(*_CELLS) for name in NAMES[: case.size(5)]}


def draw_table(case, kinds):
    """Only the later columns have missing cells, so no row is empty."""
    rows = case.size(24, 4)
    return {
        name: [None if place and row > 1 and case.chance(0.1) else _CELLS[kind](case) for row in range(rows)]
        for place, (name, kind) in enumerate(kinds.items())
    }


@dataclass
class Dialect:
    separator: str
    decimal: str
    encoding: str
    day_first: bool

    @classmethod
    def draw(cls, case):
        encoding = case.pick("utf-8", "utf-8", "utf-8-sig", "cp1252", "utf-16")
        return cls(case.pick(*",,;\t|"), case.pick(*"..,"), encoding, case.chance())

    def text(self, case, kinds, table):
        days = case.pick("%Y-%m-%d", "%d %b %Y", "%B %d, %Y", "%d/%m/%Y" if self.day_first else "%m/%d/%y")
        marks = str.maketrans(
            {".": self.decimal, ",": case.pick("", "", " ", ".,".replace(self.decimal, ""))}
        )
        flags, missing = case.pick(("false", "true"), ("No", "Yes")), case.pick("", "NA", "null")
        spell = {
            "whole": str,
            "real": lambda cell: f"{cell:,}".translate(marks),
            "word": str,
            "flag": lambda cell: flags[cell],
            "day": lambda cell: cell.strftime(days),
            "moment": lambda cell: cell.strftime(days + " %H:%M:%S"),
            "time": lambda cell: cell.strftime("%H:%M"),
        }
        columns = [
            [name, *(missing if cell is None else spell[kind](cell) for cell in table[name])]
            for name, kind in kinds.items()
        ]
        style = {
            "lineterminator": case.pick("\n", "\r\n"),
            "quoting": case.pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
        }
        csv.writer(text := io.StringIO(), delimiter=self.separator, **style).writerows(
            zip(*columns, strict=True)
        )
        return text.getvalue()


def parquet_bytes(case, table):
    rows = len(table[NAMES[0]])
    unusual = (
        [[1.5, row] for row in range(rows)],
        [list(range(row % 3)) for row in range(rows)],
        [{"a": row % 2} for row in range(rows)],
        [decimal.Decimal(row) / 4 for row in range(rows)],
        [bytes([row % 2 * 255]) for row in range(rows)],
        [None] * rows,
        pa.array(["a", "b"] * rows)[:rows].dictionary_encode(),
        pa.array(range(rows), pa.duration("s")),
        pa.array(range(rows), pa.timestamp("ns", "UTC")),
        pa.array(np.arange(rows, dtype=np.uint64) + 2**63),
    )
    table = table | ({case.pick(*table): case.pick(*unusual)} if case.chance(0.4) else {})
    stream = io.BytesIO()
    written = pa.table(table).slice(0, case.pick(rows, rows, rows, 1, 0))
    pyarrow.parquet.write_table(written, stream, compression=case.pick("none", "snappy"))
    return stream.getvalue()


def numpy_bytes(case, columns):
    rows = case.pick(0, 1) if case.chance(0.05) else case.size(24, 4)
    shape = case.pick(*[(rows, columns)] * 4, (rows,), (rows, 0), (rows, columns, 2), ())
    array = np.asarray(case.rng.integers(3 if case.chance() else 99, size=shape)).astype(
        case.pick("f8", case.pick(*_ARRAY_TYPES))
    )
    if case.chance(0.2):
        fields = [(name, case.pick(*_ARRAY_TYPES), case.pick((), (), (), (2,))) for name in NAMES[:columns]]
        array = np.zeros(rows, fields)
    elif array.dtype.kind == "f" and array.size and case.chance(0.2):
        array.flat[0] = case.pick(np.nan, np.inf)
    elif array.dtype.kind == "S" and array.size and case.chance():
        array.flat[0] = case.pick("é".encode(), b"\xff")
    stream = io.BytesIO()
    if case.chance():
        np.save(stream, case.pick(array, np.asfortranarray(array)))
    else:
        halves = (np.arange(rows) % 2).astype(case.pick(*_ARRAY_TYPES))
        labels = {"kind": case.pick(halves, np.resize([b"\xff", b"a"], rows))} if case.chance(0.4) else {}
        case.pick(np.savez, np.savez_compressed)(stream, mass=array, **labels)
    return stream.getvalue()


def _zipped(content):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("data"), content, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def perhaps_packed(case, content):
    pack = case.pick(lambda content: gzip.compress(content, mtime=0), bz2.compress, lzma.compress, _zipped)
    return pack(content) if case.chance(0.15) else content
