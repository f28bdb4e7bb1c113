"""From a request to two samples. NumPy files need no optional library."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from ..._base.arrays import released_chunks
from ..._base.machine import explained_shortage
from ..._base.types import Array
from ..._tables.text.request import Loaded, Request, column_list, listed, quoted
from .file import KEYED, MAIN, File, chosen_entry
from .formats import open_file
from .split import split_rows

_NO_THREAD = "Failed to launch worker thread"  # Arrow says this when there is no room for a stack.


@explained_shortage()
def load(request: Request) -> Loaded:
    try:
        return _load(request)
    except Exception as error:
        if _NO_THREAD in str(error):
            raise MemoryError from error
        raise


def _load(request: Request) -> Loaded:
    if list(request.paths).count("-") > 1:
        raise ValueError("Standard input can be only one of the two files.")
    files = [open_file(path) for path in request.paths]
    if request.key is not None and not any(file.format in KEYED for file in files):
        raise ValueError("--key is for an .npz, safetensors, h5ad or spreadsheet, but there is no such file.")
    for index, (file, other) in enumerate(zip(files, files[::-1], strict=True)):
        if file.format in ("Parquet", "Feather", "JSON lines") and other.arrays:
            from .embeddings import with_embedding

            files[index], request = with_embedding(file, request)
    arrays = {file.path: _chosen_array(file, request) for file in files if file.arrays}
    names = _sample_names(files[0].path, files[-1].path)
    # Naming a column to split or group by makes a table of a matrix.
    known = {name for file in files for name in file.array_names()}
    names_column = any(
        name not in known and (name.isdecimal() or not known) for name in request.label_columns
    )
    as_table = request.categorical or (names_column and all(len(a.shape) <= 2 for a in arrays.values()))
    dense = [array for array in arrays.values() if isinstance(array, np.ndarray)]
    are_numbers = all(file.arrays for file in files) and all(array.dtype.kind in "biufc" for array in dense)
    # Only a table can have missing cells, but other arrays cannot label its rows.
    may_be_table = sum(a.ndim <= 2 for a in dense) == len(arrays) and known.isdisjoint(request.label_columns)
    if are_numbers and not as_table and not (may_be_table and any(map(_has_nan, dense))):
        return _load_arrays(files, arrays, names, request)
    from .tables import load_tables

    return load_tables(files, arrays, names, request)


def _has_nan(array: Array) -> bool:
    return array.dtype.kind == "f" and any(np.isnan(array[chunk]).any() for chunk in released_chunks(array))


def _sample_names(first: str, second: str) -> tuple[str, str]:
    """The shortest that differ."""
    one, other = (
        (
            Path(re.sub(r"\.(gz|bz2|xz|zip)$", "", path.name or os.path.basename(path.absolute()))).stem,
            path.name,
            f"{path.absolute().parent.name}/{path.name}",
            str(path),
        )
        for path in (Path(first), Path(second))
    )
    distinct = (pair for pair in zip(one, other, strict=True) if pair[0] != pair[1])
    return next(distinct, (f"{one[0]} (1)", f"{one[0]} (2)"))


def _chosen_array(file: File, request: Request) -> Any:
    key = request.key if file.format in KEYED else None
    if key is None and MAIN in file.arrays:
        return file.array(MAIN)
    names = [name for name in file.array_names() if key or name not in request.label_columns]
    return file.array(chosen_entry(file.path, names or file.array_names(), key, "array"))


def _row_labels(file: File, name: str, rows: int, option: str) -> Array:
    if name not in file.array_names():
        others = f", only {listed(file.array_names())}" * bool(file.array_names())
        raise ValueError(f"{option}: {file.path} has no array {quoted(name)} to label its rows{others}.")
    labels = file.array(name)
    if labels.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"{option}: {quoted(name)} in {file.path} has shape {labels.shape}, but needs one value for "
            f"each of the {rows:,} rows."
        )
    if labels.dtype.kind == "V":
        raise ValueError(f"{option}: {quoted(name)} in {file.path} holds records, but needs numbers or text.")
    return (
        np.char.decode(labels, "utf-8", "backslashreplace") if labels.dtype.kind == "S" else labels
    ).ravel()


def _load_arrays(
    files: list[File], arrays: dict[str, Array], names: tuple[str, str], request: Request
) -> Loaded:
    pair = (files[0], files[-1])
    rows: tuple[Any, Any] = (slice(None), slice(None))
    notes: list[str] = []
    split = None
    if request.by is not None:
        labels = _row_labels(files[0], request.by, arrays[files[0].path].shape[0], "--by")
        distinct, codes = np.unique(labels.astype(str), return_inverse=True)
        codes[labels != labels] = len(distinct)
        split = split_rows(codes, [*distinct.tolist(), None], request.by, request)
        rows, names, notes = split.rows, split.names, split.notes

    def labels_of(name: str | None, option: str) -> Any:
        if name is None:
            return None
        owner = next((file for file in pair if name in file.array_names()), pair[0])  # One may lack weights.
        return tuple(
            None
            if option == "--weights" and file is not owner and name not in file.array_names()
            else _row_labels(file, name, arrays[file.path].shape[0], option)[chosen]
            for file, chosen in zip(pair, rows, strict=True)
        )

    x, y = (arrays[file.path][chosen] for file, chosen in zip(pair, rows, strict=True))
    return Loaded(
        x=x,
        y=y,
        names=names,
        columns=column_list(request.columns) or None,
        drop=column_list(request.drop) or None,
        strata=labels_of(request.strata, "--strata"),
        groups=labels_of(request.groups, "--groups"),
        weights=labels_of(request.weights, "--weights"),
        notes=(*(note for file in files for note in file.notes), *notes),
        grouping=split.grouping if split else None,
    )
