"""Pictures, for samples of images."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from ..._base.types import Array, Floats
from ..chart import Picture
from ..palette import SAMPLES, leaning
from ..pixels import pixel_columns
from ..text import count
from ..wording import sample_names

if TYPE_CHECKING:
    from ..._compare.result import CompareResult

LARGEST_TILE = 128
LARGEST_MAP = 256


def image_grids(result: CompareResult) -> list[Picture]:
    assert result._images is not None
    step = math.ceil(max(result._images.shape[1:3]) / LARGEST_TILE)
    thinned = result._images[:, ::step, ::step]
    starts = (0, result.sample_sizes[0])
    stacks = [thinned[start + rows] for start, rows in zip(starts, result.typical_rows, strict=True)]
    # One brightness scale for both, so that a darker sample looks darker.
    tiles = np.split(_as_bytes(np.concatenate(stacks).astype(np.float64)), [len(stacks[0])])
    reduced = f" Reduced {step} times." if step > 1 else ""
    return [
        Picture(
            f"Most typical of {name}",
            f"Images {', '.join(map(str, rows))}, counted from 0.{reduced}"
            if len(rows)
            else "None stands out.",
            f"A grid of the {count(len(rows), 'image')} most typical of {name}.",
            _grid(stack, colour),
        )
        for name, rows, stack, colour in zip(
            sample_names(result), result.typical_rows, tiles, SAMPLES, strict=True
        )
    ]


def _stretched(values: Floats) -> Floats:
    """From 0 to 1. Values that look like shares or bytes keep their black and white."""
    low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
    for white in (1, 255):
        if low >= 0 and white / 2 < high <= white:
            return values / white
    return (values - low) / (high - low) if high > low else np.full_like(values, 0.5)


def _as_bytes(images: Floats) -> Array:
    images = np.nan_to_num(images[..., None] if images.ndim == 3 else images)
    colours = _stretched(images[..., :3]) * np.ones(3)
    if images.shape[-1] == 4 and np.ptp(images[..., 3:]) > 0:
        colours = 1 + _stretched(images[..., 3:]) * (colours - 1)
    pixels: Array = (255 * colours).round().astype(np.uint8)
    return pixels


def _grid(tiles: Array, colour: str) -> Array:
    number, height, width, _ = tiles.shape
    # Tiny images are enlarged, so that the lines between them stay thin.
    zoom = math.ceil(48 / max(height, width))
    tiles = tiles.repeat(zoom, 1).repeat(zoom, 2)
    height, width, gap = height * zoom, width * zoom, 2
    across = max(1, min(number, round(math.sqrt(number * height / width))))
    down = max(1, math.ceil(number / across))
    grid = np.empty((down * (height + gap) + gap, across * (width + gap) + gap, 3), np.uint8)
    grid[:] = list(bytes.fromhex(colour[1:]))
    for at, tile in enumerate(tiles):
        top, left = gap + at // across * (height + gap), gap + at % across * (width + gap)
        grid[top : top + height, left : left + width] = tile
    return grid


def pixel_map(result: CompareResult) -> Picture:
    assert result._images is not None
    images, split = result._images, result.sample_sizes[0]
    shape = (*images.shape[1:3], -1)
    gaps = np.array([column.distance * column.differs for column in result.columns])
    gaps = gaps[pixel_columns(result).reshape(shape)]
    brighter = images[:split].mean(0, dtype=np.float64) >= images[split:].mean(0, dtype=np.float64)
    signed = np.where(brighter.reshape(shape), gaps, -gaps)
    # A spot stands for its channels, and in a large image for a block of pixels: the largest gap wins.
    step = math.ceil(max(gaps.shape[:2]) / LARGEST_MAP)
    signed = np.pad(signed, [(0, -size % step) for size in gaps.shape[:2]] + [(0, 0)])
    blocks = signed.reshape(signed.shape[0] // step, step, signed.shape[1] // step, -1)
    highest, lowest = blocks.max((1, 3)), blocks.min((1, 3))
    spots = np.where(highest >= -lowest, highest, lowest)
    strength = np.sign(spots) * (0.25 + 0.75 * np.abs(spots) / (gaps.max() or 1))
    tally = f"{np.count_nonzero(gaps.any(2)):,} of {count(gaps[..., 0].size, 'pixel')} differ"
    caption = f"{tally}; grey ones do not."
    key: tuple[tuple[str, str], ...] = ()
    if gaps.any():
        caption += f" The stronger the colour, the larger the gap, up to {gaps.max():.0%} of images."
        key = tuple(zip(SAMPLES, (f"brighter in {name}" for name in sample_names(result)), strict=True))
    return Picture(
        "Pixels that differ", caption, f"A map of the image: {tally}.", leaning(strength, 240), key
    )
