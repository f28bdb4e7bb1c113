"""Reads the files that hold arrays: those of NumPy and SciPy, safetensors and h5ad."""

import os
from functools import partial
from typing import Any

import numpy as np

from ..._base.types import Array
from .file import MAIN, Arrays, File, require_room

# NumPy's own limit refuses a structured array of 500 fields. This allows about 40,000.
_NUMPY_OPTIONS: dict[str, Any] = {"allow_pickle": False, "max_header_size": 1 << 20}
_TENSOR_TYPES = {f"{k.upper()}{8 * n}": f"<{k}{n}" for k in "fiu" for n in (1, 2, 4, 8)} | {"BOOL": "?"}


def array_readers(file: File) -> Arrays:
    """Return a reader for each of the file's arrays, or none if it holds a table."""
    match file.format:
        case "npy":
            return {MAIN: partial(_npy, file)}
        case "npz":
            with file.open() as stream, np.load(stream, **_NUMPY_OPTIONS) as archive:
                return {name: partial(_npz_member, file, name) for name in archive.files}
        case "sparse":
            return {MAIN: partial(_sparse, file)}
        case "safetensors":
            return _tensors(file)
        case "h5ad":
            return _annotated(file)
    return {}


def _npy(file: File) -> Array:
    require_room(file.path, len(file.content))
    source = file.open() if file.content else file.path
    return np.asarray(np.load(source, None if file.content else "r", **_NUMPY_OPTIONS))


def _npz_member(file: File, name: str) -> Array:
    with file.open() as stream, np.load(stream, **_NUMPY_OPTIONS) as archive:
        require_room(file.path, archive.zip.getinfo(f"{name}.npy").file_size)
        return np.asarray(archive[name])


def _sparse(file: File) -> Any:
    import scipy.sparse

    with file.open() as stream:
        with np.load(stream, **_NUMPY_OPTIONS) as archive:
            require_room(file.path, 2 * sum(member.file_size for member in archive.zip.infolist()))
        stream.seek(0)
        return _checked(scipy.sparse.load_npz(stream))


def _checked(matrix: Any) -> Any:
    """Return a sparse matrix by rows, and an array as it is. SciPy would trust the stored positions."""
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix.tocsr() if hasattr(matrix, "tocsr") else matrix


def _tensors(file: File) -> Arrays:
    import safetensors

    require_room(file.path, 2 * len(file.content))
    if not (tensors := dict(safetensors.deserialize(file.content))):
        raise ValueError("it holds no tensor")
    return {name: partial(_tensor, **tensors[name]) for name in sorted(tensors)}


def _tensor(dtype: str, shape: list[int], data: bytes) -> Array:
    if dtype == "BF16":  # NumPy lacks this type, which is the upper half of a float32.
        return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32).reshape(shape)
    if dtype not in _TENSOR_TYPES:
        raise ValueError(f"NumPy has no type for {dtype}, so save the tensor as float32")
    return np.frombuffer(data, _TENSOR_TYPES[dtype]).reshape(shape)


def _annotated(file: File) -> Arrays:
    """Return X with the names of its columns, each entry of obsm, and each column of obs."""
    import anndata

    require_room(file.path, len(file.content) or os.path.getsize(file.path))
    with file.open() as stream:
        data = anndata.read_h5ad(stream)

    def main() -> Any:
        if data.X is None:
            raise ValueError(f"it has no X, so choose among {', '.join(data.obsm)} with --key")
        return anndata.AnnData(_checked(data.X), var=data.var[[]])

    def entry(name: str) -> Any:
        rows = data.obsm[name]
        return rows.to_numpy() if hasattr(rows, "columns") else _checked(rows)

    def labels(name: str) -> Any:
        if isinstance((column := data.obs[name]).dtype, np.dtype):
            return column.to_numpy()
        return column.astype(object).to_numpy(na_value=np.nan)

    entries = {name: partial(entry, name) for name in data.obsm}
    return {name: partial(labels, name) for name in data.obs} | entries | {MAIN: main, "X": main}
