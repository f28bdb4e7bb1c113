"""The columns of files that store their types: Parquet, Feather and JSON lines."""

import re
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.json

from ..._tables.text.request import Request
from ..._tables.text.sheet import Sheet
from .file import File, damage_reported, require_room
from .parquet import parquet_columns, with_wide_codes
from .records import LARGEST_CHUNK, decoded

_STRING_OR_NAN = re.compile(rb'("[^"\\]*(?:\\.[^"\\]*)*")|NaN')
_FEATHER_COPIES = 4  # Its columns are usually compressed.


def stored_sheet(file: File, request: Request) -> Sheet:
    pa.array(pd.array([], "period[D]"))  # This teaches Arrow the type of pandas' periods.
    notes = list(file.notes)
    if file.format == "Parquet":
        schema, columns = parquet_columns(file)
    else:
        table = _feather(file) if file.format == "Feather" else _json_lines(file, request, notes)
        schema, columns = table.schema, table.columns
    with damage_reported(file.path, file.format):
        names = schema.names
    kept = [index for index, name in enumerate(names) if not name.startswith("__index_level_")]
    notes += [f"{file.path}: the unnamed pandas index was left out."] * (len(kept) < len(names))
    return Sheet(file.path, [names[i] for i in kept], [columns[i] for i in kept], named=True, notes=notes)


def _feather(file: File) -> Any:
    require_room(file.path, _FEATHER_COPIES * len(file.content))
    with damage_reported(file.path, file.format):
        reader = pa.ipc.open_file if file.content.startswith(b"ARROW1") else pa.ipc.open_stream
        table = reader(file.content, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
        table.validate(full=True)  # Arrow would otherwise trust the file's offsets.
        return table.cast(with_wide_codes(table.schema))


def _json_lines(file: File, request: Request, notes: list[str]) -> Any:
    text = decoded(file, request.encoding)
    notes += text.notes
    content = text.content
    if b"NaN" in content:  # Python writes this for a missing number, although it is not JSON.
        content = _STRING_OR_NAN.sub(lambda found: found[1] or b"null", content)
    with damage_reported(file.path, file.format):
        options = pyarrow.json.ReadOptions(use_threads=False, block_size=min(len(content), LARGEST_CHUNK))
        table = pyarrow.json.read_json(pa.BufferReader(content), options)
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        return table.cast(pa.schema(_with_zone(field, content) for field in table.schema))


def _with_zone(field: Any, content: bytes) -> Any:
    """Return the field with a zone if its time stamps were written with one, which Arrow forgets."""
    zoned = rb'"%s"\s*:\s*"[^"]*:\d\d(?:Z|[+-][\d:]+)"' % re.escape(field.name.rpartition(".")[2].encode())
    has_zone = pa.types.is_timestamp(field.type) and re.search(zoned, content)
    return field.with_type(pa.timestamp("s", "UTC")) if has_zone else field
