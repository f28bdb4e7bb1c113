"""Shows samples of images: the most typical ones, and the pixels that differ."""

import math

import numpy as np

from ..._base.types import Array, Floats
from ..chart import Picture
from ..findings import Findings
from ..palette import SAMPLES, leaning
from ..text import count
from .values import sample_means

_LARGEST_IMAGE = 128  # Thinning images to this many pixels a side keeps the page small.
_LARGEST_MAP = 256  # The map of pixels is thinned likewise.


def image_grids(findings: Findings) -> list[Picture]:
    assert findings.images is not None
    step = math.ceil(max(findings.images.shape[1:3]) / _LARGEST_IMAGE)
    thinned = findings.images[:, ::step, ::step]
    starts = (0, findings.table.sizes[0])
    stacks = [thinned[start + rows] for start, rows in zip(starts, findings.typical_rows, strict=True)]
    # The samples share one scale of brightness, so that a darker one looks darker.
    thumbnails = np.split(as_bytes(np.concatenate(stacks).astype(np.float64)), [len(stacks[0])])
    reduced = f" Reduced {step} times." if step > 1 else ""
    pictures = []
    for side, (name, rows) in enumerate(zip(findings.names, findings.typical_rows, strict=True)):
        caption = f"Images {', '.join(map(str, rows))}, counted from 0.{reduced}"
        summary = f"A grid of the {count(len(rows), 'image')} most typical of {name}."
        grid = thumbnail_grid(thumbnails[side], SAMPLES[side])
        pictures.append(Picture(f"Most typical of {name}", caption if len(rows) else "None.", summary, grid))
    return pictures


def _stretched(values: Floats) -> Floats:
    """Return the values scaled from 0 to 1. Shares and bytes keep their black and white."""
    low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
    for white in (1, 255):
        if low >= 0 and white / 2 < high <= white:
            return values / white
    return (values - low) / (high - low) if high > low else np.full_like(values, 0.5)


def as_bytes(images: Floats) -> Array:
    images = np.nan_to_num(images[..., None] if images.ndim == 3 else images)
    colours = _stretched(images[..., :3]) * np.ones(3)
    if images.shape[-1] == 4 and np.ptp(images[..., 3:]) > 0:
        colours = 1 + _stretched(images[..., 3:]) * (colours - 1)
    return np.asarray((255 * colours).round(), np.uint8)


def thumbnail_grid(thumbnails: Array, colour: str) -> Array:
    number, height, width, _ = thumbnails.shape
    # Tiny images are enlarged, so that the lines between them stay thin.
    zoom = math.ceil(48 / max(height, width))
    thumbnails = thumbnails.repeat(zoom, 1).repeat(zoom, 2)
    height, width, gap = height * zoom, width * zoom, 2
    across = max(1, min(number, round(math.sqrt(number * height / width))))
    down = max(1, math.ceil(number / across))
    grid = np.empty((down * (height + gap) + gap, across * (width + gap) + gap, 3), np.uint8)
    grid[:] = list(bytes.fromhex(colour[1:]))
    for at, thumbnail in enumerate(thumbnails):
        top, left = gap + at // across * (height + gap), gap + at % across * (width + gap)
        grid[top : top + height, left : left + width] = thumbnail
    return grid


def pixel_map(findings: Findings) -> Picture:
    assert findings.images is not None
    images = findings.images
    shape = (*images.shape[1:3], -1)
    gaps = np.array([column.distance * column.differs for column in findings.columns])
    gaps = gaps[findings.pixels.reshape(shape)]
    brighter = np.greater_equal(*sample_means(images, findings.table))
    signed = np.where(brighter.reshape(shape), gaps, -gaps)
    # A spot stands for its channels, and in a large image for a square of pixels. The largest gap wins.
    step = math.ceil(max(gaps.shape[:2]) / _LARGEST_MAP)
    signed = np.pad(signed, [(0, -size % step) for size in gaps.shape[:2]] + [(0, 0)])
    squares = signed.reshape(signed.shape[0] // step, step, signed.shape[1] // step, -1)
    highest, lowest = squares.max((1, 3)), squares.min((1, 3))
    spots = np.where(highest >= -lowest, highest, lowest)
    strength = np.sign(spots) * (0.25 + 0.75 * np.abs(spots) / (gaps.max() or 1))
    tally = f"{np.count_nonzero(gaps.any(2)):,} of {count(gaps[..., 0].size, 'pixel')} differ"
    caption = f"{tally}; grey ones do not."
    key: tuple[tuple[str, str], ...] = ()
    if gaps.any():
        caption += f" The stronger the colour, the larger the gap, up to {gaps.max():.0%} of images."
        key = tuple(zip(SAMPLES, (f"brighter in {name}" for name in findings.names), strict=True))
    summary = f"A map of the image: {tally}."
    return Picture("Pixels that differ", caption, summary, leaning(strength, 240), key)
