"""The columns of files that store their types: Parquet, Feather and JSON lines."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from ..._tables.deferred import DeferredColumn
from ..._tables.text.request import Request
from ..._tables.text.sheet import Sheet
from .file import File, damage_reported, require_room
from .parquet import parquet_columns, with_wide_codes
from .records import decoded

_LARGEST_CHUNK = 1 << 30  # Arrow counts a chunk's bytes in 31 bits.
_STRING_OR_NAN = re.compile(rb'("[^"\\]*(?:\\.[^"\\]*)*")|NaN')
_FEATHER_COPIES = 4  # Its columns are usually compressed.


def stored_sheet(file: File, request: Request) -> Sheet:
    notes = list(file.notes)
    if file.format == "Parquet":
        schema, columns = parquet_columns(file)
    else:
        table = _feather(file) if file.format == "Feather" else _json_lines(file, request, notes)
        schema, columns = table.schema, table.columns
    with damage_reported(file.path, file.format):
        names, described = schema.names, (schema.pandas_metadata or {}).get("columns", [])
        types = {each.get("field_name"): each["numpy_type"] for each in described}
        columns = [
            _with_periods(column, types.get(name)) for name, column in zip(names, columns, strict=True)
        ]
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
        options = pyarrow.json.ReadOptions(use_threads=False, block_size=min(len(content), _LARGEST_CHUNK))
        table = pyarrow.json.read_json(pa.BufferReader(content), options)
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        return table


def _with_periods(column: Any, pandas_type: Any) -> Any:
    """Return pandas' periods, which are stored as counts, as the times when they start."""
    if not re.fullmatch(r"period\[.+\]", str(pandas_type)):
        return column
    if isinstance(column, DeferredColumn):
        return DeferredColumn(
            pa.timestamp("us"), len(column), lambda: _with_periods(column.read(), pandas_type)
        )
    import pandas as pd

    counts = column.cast(pa.int64()).fill_null(np.iinfo(np.int64).min).to_numpy()  # That count is NaT.
    starts = pd.arrays.PeriodArray(counts.copy(), dtype=pd.api.types.pandas_dtype(pandas_type)).to_timestamp()
    return pa.chunked_array([pa.array(starts.to_numpy())]).cast(pa.timestamp("us"), safe=False)
