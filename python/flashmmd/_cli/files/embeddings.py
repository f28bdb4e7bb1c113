"""Takes a table's column of vectors for a matrix, where the other file is one."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..._tables.deferred import in_memory
from ..._tables.text.request import Request, column_list, listed, quoted
from .file import MAIN, File, require_room_to_parse
from .parquet import as_matrix, holds_vectors
from .stored import stored_sheet


def with_embedding(file: File, request: Request) -> tuple[File, Request]:
    """Return the table as a file of arrays, if it has vectors, and what is left of the request."""
    require_room_to_parse([file])
    sheet = stored_sheet(file, request)
    asked, dropped = (
        {sheet.find(name) for name in column_list(typed, sheet.names)}
        for typed in (request.columns, request.drop)
    )
    vectors = {at for at, column in enumerate(sheet.columns) if holds_vectors(column.type)}
    if not (found := sorted(vectors.intersection(asked or vectors).difference(dropped))):
        return file, request
    names = [sheet.names[at] for at in found]
    if len(found) > 1 or len(asked) > 1 or None in dropped:
        raise ValueError(
            f"Only one column of {file.path} can be compared with an array. Choose among "
            f"{listed(names)} with --columns alone."
        )
    matrix = in_memory(sheet.columns[found[0]])
    if not isinstance(matrix, np.ndarray) and (matrix := as_matrix(matrix.chunks, len(matrix))) is None:
        raise ValueError(
            f"Column {quoted(names[0])} of {file.path} needs vectors of one length and no missing cells, "
            "to be compared with an array."
        )
    labels = {name: partial(_labels, column) for name, column in zip(sheet.names, sheet.columns, strict=True)}
    note = f"{file.path}: only the column {quoted(names[0])} was compared, as the other file is an array."
    arrays = replace(file, arrays=labels | {MAIN: lambda: matrix}, notes=[*file.notes, note])
    return arrays, replace(request, columns=(), drop=())


def _labels(column: Any) -> Any:
    return np.asarray(in_memory(column))
