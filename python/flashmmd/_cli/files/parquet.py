"""The columns of a Parquet file. Those of a large one are read one at a time, and only if they are used."""

import contextlib
import functools
import os
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from ..._base.machine import require_memory
from ..._base.scratch import is_large, scratch_array
from ..._base.types import Array
from ..._tables.deferred import DeferredColumn
from ..._tables.text.request import quoted
from ..._tables.text.sheet import Sheet
from .formats import File

_BATCH_BYTES, _BUFFER_BYTES = 1 << 22, 1 << 20
_VALUE_BYTES = 8
_COPIES = 4  # of a column, while it is decoded and checked


@contextlib.contextmanager
def _damage_reported(path: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (OSError, UnicodeDecodeError, pa.ArrowException) as error:
        raise ValueError(f"{path} is not a readable Parquet file: {error}") from error


def _decoded_bytes(parquet: Any) -> Counter[str]:
    """An estimate for each column."""
    sizes: Counter[str] = Counter()
    groups = [parquet.metadata.row_group(index) for index in range(parquet.metadata.num_row_groups)]
    for leaf, path in enumerate(parquet.reader.column_paths):
        for chunk in (group.column(leaf) for group in groups):
            sizes[path[0]] += max(chunk.total_uncompressed_size, _VALUE_BYTES * chunk.num_values)
    return sizes


def parquet_sheet(file: File) -> Sheet:
    with _damage_reported(file.path):
        source = pa.BufferReader(file.content) if file.content else pa.OSFile(os.fsencode(file.path))
        parquet = pyarrow.parquet.ParquetFile(source, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        fields, sizes = list(parquet.schema_arrow), _decoded_bytes(parquet)
        if is_large(sizes.total()):
            readers = (functools.partial(_column, file.path, parquet, f, sizes[f.name]) for f in fields)
            columns = [
                DeferredColumn(field.type, parquet.metadata.num_rows, read)
                for field, read in zip(fields, readers, strict=True)
            ]
        else:
            columns = parquet.read().columns
    kept = [index for index, field in enumerate(fields) if not field.name.startswith("__index_level_")]
    notes = [f"{file.path}: the unnamed pandas index was left out."] if len(kept) < len(fields) else []
    return Sheet(
        file.path, [fields[i].name for i in kept], [columns[i] for i in kept], named=True, notes=notes
    )


def _column(path: str, parquet: Any, field: Any, size: int) -> Any:
    rows = parquet.metadata.num_rows

    def batches() -> Iterator[Any]:
        step = max(1, _BATCH_BYTES * rows // max(size, 1))
        for batch in parquet.iter_batches(step, columns=[field.name], use_threads=False):
            yield batch.column(field.name)

    with _damage_reported(path):
        if _holds_vectors(field.type) and (matrix := _matrix(batches(), rows)) is not None:
            return matrix
        require_memory(
            _COPIES * size,
            f"Column {quoted(field.name)} of {path} has to be read whole, as all are but vectors of numbers "
            "with one length and no missing cells. Leave it out with --drop, or use fewer rows.",
        )
        return pa.chunked_array(list(batches()), field.type)


def _holds_vectors(dtype: Any) -> bool:
    is_list = pa.types.is_list(dtype) or pa.types.is_large_list(dtype) or pa.types.is_fixed_size_list(dtype)
    return bool(is_list and (pa.types.is_floating(dtype.value_type) or pa.types.is_integer(dtype.value_type)))


def _matrix(batches: Iterator[Any], rows: int) -> Array | None:
    """Stored by column. None if a cell is missing or the lengths differ."""
    matrix, start = None, 0
    for vectors in filter(len, batches):
        values = vectors.flatten()
        width = len(values) // len(vectors) if matrix is None else matrix.shape[1]
        if vectors.null_count or values.null_count or not width:
            return None
        if (np.asarray(vectors.value_lengths()) != width).any():
            return None
        block = values.to_numpy().reshape(-1, width)
        if matrix is None:
            matrix = scratch_array((rows, width), block.dtype, "F")
        matrix[start : start + len(block)] = block
        start += len(block)
    return matrix if start == rows else None
