"""The columns of a Parquet file or folder. Large ones are read one at a time, and only if they are used."""

import functools
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from ..._base.machine import require_memory
from ..._base.scratch import is_large, scratch_array
from ..._base.types import Array
from ..._tables.deferred import DeferredColumn
from ..._tables.text.request import quoted
from .file import File, damage_reported

_BATCH_BYTES = 1 << 22
_BUFFER_BYTES = 1 << 20
_VALUE_BYTES = 8
_COPIES = 4  # This many are made of a column, while it is decoded and checked.


def parquet_columns(file: File) -> tuple[Any, list[Any]]:
    """Return the schema, and an Arrow array or a deferred column for each of its fields."""
    with damage_reported(file.path, file.format):
        schema, footers, read, batches = _open_folder(file) if file.pieces else _open_file(file)
        rows, sizes = sum(footer.num_rows for footer in footers), _decoded_bytes(footers, schema.names)
        if not is_large(sizes.total()):
            return schema, read(use_threads=False).columns
    readers = (functools.partial(_column, file, batches, f, rows, sizes[f.name]) for f in schema)
    return schema, [DeferredColumn(f.type, rows, read) for f, read in zip(schema, readers, strict=True)]


def with_wide_codes(schema: Any) -> Any:
    """pandas stores a few categories in 8 bits, which the levels of several pieces together may outgrow."""
    fields = (
        f.with_type(pa.dictionary(pa.int32(), f.type.value_type)) if pa.types.is_dictionary(f.type) else f
        for f in schema
    )
    return pa.schema(fields, schema.metadata)


def _categories(schema: Any) -> list[str]:
    """Columns that are named as dictionaries are read with wide codes."""
    return [field.name for field in schema if pa.types.is_dictionary(field.type)]


def _open_file(file: File) -> tuple[Any, list[Any], Callable[..., Any], Callable[[str, int], Any]]:
    source = pa.BufferReader(file.content) if file.content else pa.OSFile(os.fsencode(file.path))
    categories = _categories(pyarrow.parquet.read_schema(source))
    parquet = pyarrow.parquet.ParquetFile(
        source, read_dictionary=categories, buffer_size=_BUFFER_BYTES, pre_buffer=False
    )

    def batches(name: str, rows: int) -> Any:
        return parquet.iter_batches(rows, columns=[name], use_threads=False)

    return parquet.schema_arrow, [parquet.metadata], parquet.read, batches


def _open_folder(file: File) -> tuple[Any, list[Any], Callable[..., Any], Callable[[str, int], Any]]:
    """The pieces may differ in their columns. A folder named like year=2024 gives one more."""
    import pyarrow.dataset as ds
    from pyarrow.fs import LocalFileSystem

    paths, base = list(map(os.path.abspath, file.pieces)), os.path.abspath(file.path)
    open_ = functools.partial(
        ds.dataset, paths, filesystem=LocalFileSystem(), partitioning="hive", partition_base_dir=base
    )
    found = open_()
    pieces = list(found.get_fragments())
    schemas = [found.schema, *(piece.physical_schema for piece in pieces)]
    schema = pa.unify_schemas(list(map(with_wide_codes, schemas)), promote_options="permissive")
    options = {"use_buffered_stream": True, "buffer_size": _BUFFER_BYTES, "pre_buffer": False}
    dataset = open_(
        schema=schema, format=ds.ParquetFileFormat(dictionary_columns=_categories(schema), **options)
    )

    def batches(name: str, rows: int) -> Iterator[Any]:
        for piece in dataset.get_fragments():  # A scan of the whole dataset would read far ahead.
            yield from piece.to_batches(
                schema, {name: ds.field(name)}, batch_size=rows, batch_readahead=0, use_threads=False
            )

    return schema, [piece.metadata for piece in pieces], dataset.to_table, batches


def _decoded_bytes(footers: list[Any], names: list[str]) -> Counter[str]:
    """Return an estimate for each column."""
    sizes: Counter[str] = Counter()
    known = set(names)
    for group in (footer.row_group(index) for footer in footers for index in range(footer.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            name = chunk.path_in_schema
            while name not in known and "." in name:  # A list's values lie at "name.list.element".
                name = name.rpartition(".")[0]
            sizes[name] += max(chunk.total_uncompressed_size, _VALUE_BYTES * chunk.num_values)
    return sizes


def _column(file: File, batches: Callable[[str, int], Any], field: Any, rows: int, size: int) -> Any:
    def chunks() -> Iterator[Any]:
        step = max(1, min(rows, _BATCH_BYTES * rows // max(size, 1)))
        return (batch.column(field.name) for batch in batches(field.name, step))

    with damage_reported(file.path, file.format):
        if holds_vectors(field.type) and (matrix := as_matrix(chunks(), rows)) is not None:
            return matrix
        require_memory(
            _COPIES * size,
            f"Column {quoted(field.name)} of {file.path} has to be read whole, as all are but vectors of "
            "numbers with one length and no missing cells. Leave it out with --drop, or use fewer rows.",
        )
        return pa.chunked_array(list(chunks()), field.type)


def holds_vectors(dtype: Any) -> bool:
    is_list = pa.types.is_list(dtype) or pa.types.is_large_list(dtype) or pa.types.is_fixed_size_list(dtype)
    return bool(is_list and (pa.types.is_floating(dtype.value_type) or pa.types.is_integer(dtype.value_type)))


def as_matrix(batches: Iterable[Any], rows: int) -> Array | None:
    """Return the vectors, stored by column, or None if a cell is missing or their lengths differ."""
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
