"""Opens a folder of Parquet files or of images."""

from collections.abc import Sequence
from functools import partial
from itertools import filterfalse
from pathlib import Path

import numpy as np

from ..._base.scratch import scratch_array
from ..._base.types import Array
from ..._tables.matching import natural_order
from ..._tables.text.request import counted, listed
from .file import MAIN, File, damage_reported

_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_IMAGE_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")  # Some others would start a program.
_GREY_MODES = ("L", "I", "I;16", "I;16B", "F")


def open_folder(path: str) -> File:
    folder = Path(path)
    if (folder / "_delta_log").is_dir():
        raise ValueError(f"{path} is a Delta table, whose files may hold deleted rows. Export it as Parquet.")
    found = (file.relative_to(folder) for file in folder.rglob("*") if file.is_file() or file.is_symlink())
    names = sorted(filterfalse(_is_hidden, found), key=lambda name: natural_order(str(name)))
    tables = [name for name in names if (folder / name).is_file() and _is_parquet(folder / name)]
    images = [name for name in names if name.suffix.lower() in _IMAGE_SUFFIXES]
    if bool(tables) == bool(images):
        content = "both Parquet files and images" if tables else "neither Parquet files nor images"
        raise ValueError(f"Cannot read {path}: the folder holds {content}. Name a file, or another folder.")
    pieces = [str(folder / name) for name in tables or images]
    others = sorted(map(str, set(names).difference(tables, images)))
    notes = [f"{path}: left out {counted(len(others), 'other file')}: {listed(others)}."] * bool(others)
    if tables:
        return File(path, "Parquet", pieces=pieces, notes=notes)
    arrays = {
        MAIN: partial(_images, pieces),
        "folder": partial(np.array, [name.parent.as_posix() for name in images]),
    }
    return File(path, "images", arrays=arrays, pieces=pieces, notes=notes)


def _is_hidden(name: Path) -> bool:
    """Spark starts the names of its own records with an underscore, but so do cameras those of photos."""
    marks = "." if name.suffix.lower() in _IMAGE_SUFFIXES else (".", "_")
    return any(part.startswith(marks) for part in name.parts)


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as stream:
        return path.suffix == ".parquet" or stream.read(4) == b"PAR1"


def _images(paths: Sequence[str]) -> Array:
    """Return the pixels, upright. They are grey if all images are grey alike, and otherwise RGB."""
    from PIL import Image, ImageOps

    modes, pixels = set(), None
    for path in paths:
        with damage_reported(path, "image"), Image.open(path, formats=_IMAGE_FORMATS) as image:
            modes.add(image.mode)
    mode = modes.pop() if len(modes) == 1 and modes.issubset(_GREY_MODES) else "RGB"
    if deep := modes.intersection(_GREY_MODES[1:]):
        raise ValueError(f"Only some images beside {paths[0]} have the mode {deep.pop()}. Save all alike.")
    for row, path in enumerate(paths):
        with damage_reported(path, "image"), Image.open(path, formats=_IMAGE_FORMATS) as image:
            upright = ImageOps.exif_transpose(image)
            values = np.asarray(upright if upright.mode == mode else upright.convert("RGBA").convert(mode))
        if pixels is None:
            pixels = scratch_array((len(paths), *values.shape), values.dtype)
        if values.shape != pixels.shape[1:]:
            raise ValueError(
                f"{path} has {upright.width} by {upright.height} pixels, but {paths[0]} has "
                f"{pixels.shape[2]} by {pixels.shape[1]}. Give them one size."
            )
        pixels[row] = values
    assert pixels is not None
    return pixels
