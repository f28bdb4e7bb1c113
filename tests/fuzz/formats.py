"""Random small files and folders of the formats that are neither delimited text, Parquet nor NumPy's own."""

import io
import json
from pathlib import Path

import anndata
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import safetensors.numpy
import scipy.sparse
from PIL import Image

from .samples import NAMES, parquet_bytes


def _matrix(case, table):
    return case.rng.poisson(0.7, (len(table[NAMES[0]]), len(table))).astype(case.pick("f4", "f8", "i2", "?"))


def workbook(case, table):
    book = openpyxl.Workbook()
    for row in (
        *[["A title"], []] * (len(table) > 1 and case.chance(0.2)),
        list(table),
        *zip(*table.values(), strict=True),
    ):
        book.active.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def feather(case, table):
    rows = pa.parquet.read_table(pa.BufferReader(parquet_bytes(case, table)))
    options = pa.ipc.IpcWriteOptions(compression=case.pick(None, "lz4"))
    with case.pick(pa.ipc.new_file, pa.ipc.new_stream)(
        stream := io.BytesIO(), rows.schema, options=options
    ) as writer:
        writer.write_table(rows)
    return stream.getvalue()


def json_lines(case, table):
    extra = case.pick({}, {}, {"vector": [0.5, 2]}, {"nested": {"a": 1}})
    rows = (dict(zip(table, row, strict=True)) | extra for row in zip(*table.values(), strict=True))
    return "\n".join(json.dumps(row, default=str) for row in rows).encode(
        case.pick("utf-8", "utf-8", "utf-16")
    )


def sparse(case, table):
    matrix = scipy.sparse.coo_matrix(_matrix(case, table)).asformat(
        case.pick("csr", "csc", "coo", "bsr", "dia")
    )
    scipy.sparse.save_npz(stream := io.BytesIO(), matrix, compressed=case.chance())
    return stream.getvalue()


def tensors(case, table):
    labels = {NAMES[1]: np.arange(len(table[NAMES[0]])) % 2} if case.chance(0.3) else {}
    return safetensors.numpy.save({NAMES[0]: _matrix(case, table)} | labels)


def h5ad(case, table):
    cells = _matrix(case, table)
    obs, var = (pd.DataFrame(index=pd.Index(map(str, range(length)), dtype=object)) for length in cells.shape)
    obs[NAMES[1]] = np.arange(len(cells)) % 2
    anndata.AnnData(case.pick(cells, scipy.sparse.csr_matrix(cells)), obs, var).write_h5ad(
        path := Path("made.h5ad")
    )
    return path.read_bytes()


def parquet_folder(case, table):
    """A folder is returned as the content of each of its files."""
    return {
        case.pick("", f"year={piece}/") + f"{piece}.parquet": parquet_bytes(case, table)
        for piece in range(case.size(3))
    }


def image_folder(case, table):
    files, modes = {}, ("L", "RGB", "RGBA", "P", "1", "I;16")
    usual = case.pick(*modes)
    for row in range(case.size(6)):
        mode = case.pick(*modes) if case.chance(0.1) else usual
        suffix = case.pick("png", "tiff", *("jpeg", "bmp", "webp", "gif") * (mode in ("L", "RGB")))
        image = Image.fromarray(case.rng.integers(256, size=(3, 4 + case.chance(0.03)), dtype=np.uint8))
        image.convert(mode).save(stream := io.BytesIO(), suffix)
        files[f"{row}.{suffix}"] = stream.getvalue()
    return files


TABLES = (workbook, feather, json_lines, parquet_folder)
ARRAYS = (sparse, tensors, h5ad, image_folder)
