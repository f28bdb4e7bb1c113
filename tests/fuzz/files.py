"""The file readers: sound files must give their values, and damaged ones a table or a worded refusal."""

import dataclasses
from pathlib import Path
from unittest import mock

from flashmmd._base import scratch
from flashmmd._cli.files.load import load
from flashmmd._tables.text.request import Request

from . import formats
from .case import in_empty_folder, refusals_allowed
from .damage import damaged_bytes, damaged_header, damaged_text
from .samples import NAMES, Dialect, draw_kinds, draw_table, numpy_bytes, parquet_bytes, perhaps_packed

PATHS = ("a", "b")


def write_files(case, formats_, damage_rate):
    kinds, dialect = draw_kinds(case), Dialect.draw(case)
    for path in PATHS:
        format_, table, is_damaged = case.pick(*formats_), draw_table(case, kinds), case.chance(damage_rate)
        if format_ == "text":
            content = dialect.text(case, kinds, table).encode(case.pick("utf-8", "utf-8", dialect.encoding))
            content = perhaps_packed(case, damaged_text(case, content) if is_damaged else content)
        elif callable(format_):
            content = format_(case, table)
            if isinstance(content, dict):
                _write_folder(case, Path(path), content, is_damaged)
                continue
            damage = damaged_text if format_ is formats.json_lines else damaged_bytes
            content = perhaps_packed(case, damage(case, content) if is_damaged else content)
        else:
            content = parquet_bytes(case, table) if format_ == "parquet" else numpy_bytes(case, len(kinds))
            if is_damaged and content.startswith(b"\x93NUMPY") and case.chance():
                content, is_damaged = damaged_header(case, content), False
            content = perhaps_packed(case, content)
            content = damaged_bytes(case, content) if is_damaged else content
        Path(path).write_bytes(content)


def _write_folder(case, folder, files, is_damaged):
    damaged = case.pick(*files) if is_damaged else None
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(damaged_bytes(case, content) if name == damaged else content)


def _read_anything(case, formats_):
    def rarely(*options):
        return case.pick(*options) if case.chance(0.1) else None

    by = rarely(*NAMES[:2], "0")
    request = Request(
        paths=PATHS[:1] if by else PATHS,
        by=by,
        key=rarely(NAMES[0], "X"),
        categorical=list(filter(None, [rarely(NAMES[0], "0")])),
        strata=rarely(NAMES[1], "1"),
        separator=rarely(*",; \t"),
        encoding=rarely("utf-16", "shift_jis", "latin-1"),
        header=case.pick(None, None, True, rarely(False)),
        decimal=case.pick(None, ".", ","),
        day_first=case.pick(None, True, False),
    )
    with in_empty_folder(), mock.patch.object(scratch, "_LARGE_BYTES", case.pick(0, 1 << 25, 1 << 25)):
        write_files(case, formats_, 0.5)
        with refusals_allowed(ValueError, MemoryError):
            load(request)


def sound_text(case):
    """With every option given, it is read rightly. With some left out, it may also be refused."""
    kinds, dialect = draw_kinds(case), Dialect.draw(case)
    written = [draw_table(case, kinds) for _ in PATHS]
    options = dataclasses.asdict(dialect) | {"header": True}
    given = options if case.chance() else {name: value for name, value in options.items() if case.chance()}
    with in_empty_folder(), refusals_allowed(*[ValueError] * (given != options)):
        for path, table in zip(PATHS, written, strict=True):
            content = dialect.text(case, kinds, table).encode(dialect.encoding)
            Path(path).write_bytes(perhaps_packed(case, content))
        loaded = load(Request(paths=PATHS, **given))
        found = [loaded.x.to_pydict(), loaded.y.to_pydict()]
        assert found == written, f"{found}\nis not\n{written}\nwith {given}"


def damaged_text_files(case):
    _read_anything(case, ["text"])


def damaged_numpy_files(case):
    _read_anything(case, ["numpy", "numpy", "numpy", "text"])


def damaged_parquet_files(case):
    _read_anything(case, ["parquet", "parquet", "parquet", "text"])


def sound_workbooks(case):
    kinds = draw_kinds(case)
    written = [draw_table(case, kinds) for _ in PATHS]
    with in_empty_folder():
        for path, table in zip(PATHS, written, strict=True):
            Path(path).write_bytes(perhaps_packed(case, formats.workbook(case, table)))
        loaded = load(Request(paths=PATHS, header=True))
        found = [loaded.x.to_pydict(), loaded.y.to_pydict()]
        assert found == written, f"{found}\nis not\n{written}"


def damaged_other_tables(case):
    _read_anything(case, [*formats.TABLES, "text"])


def damaged_other_arrays(case):
    _read_anything(case, [*formats.ARRAYS, "numpy", formats.feather])


DRIVERS = [
    sound_text,
    sound_workbooks,
    damaged_text_files,
    damaged_numpy_files,
    damaged_parquet_files,
    damaged_other_tables,
    damaged_other_arrays,
]
