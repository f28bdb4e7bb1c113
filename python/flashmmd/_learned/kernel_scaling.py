"""Removes units and offsets from the rows that a kernel is trained on."""

from dataclasses import dataclass

import numpy as np

from .._engine.frame import subtract
from .._input import row_chunks
from .._types import Array, Floats

_SAMPLE_ROWS = 1024  # of each sample
_FARTHEST = 1e4  # in units; keeps a wild value from overflowing float32


def is_image(row_shape: tuple[int, ...]) -> bool:
    return len(row_shape) in (2, 3) and sum(length > 1 for length in row_shape) > 1


def _unit(gaps: Floats) -> float:
    """Zeros are left out, so that a sparse column is not blown up."""
    positive = gaps[gaps > 0]
    # Half the 95% quantile is about the standard deviation of normal data, and ignores outliers.
    return float(np.quantile(positive, 0.95)) / 2 if len(positive) else np.inf


@dataclass(frozen=True)
class Scaling:
    """Per column, or one for all the pixels of an image. What was constant in training becomes 0."""

    origin: Array
    unit: Floats

    @classmethod
    def of(cls, x: Array, y: Array) -> "Scaling":
        """From rows in random order."""
        some = np.concatenate([x[:_SAMPLE_ROWS], y[:_SAMPLE_ROWS]])
        if is_image(x.shape[1:]):
            # Whole images, but no more of them than give a few million pixels.
            some = some[:: min(max(1, some.size >> 22), len(some) // 2)].reshape(-1, 1)
        else:
            some = some.reshape(len(some), -1)
        origin = np.partition(some, len(some) // 2, axis=0)[len(some) // 2].copy()
        gaps = (np.abs(subtract(some[:, j], origin[j : j + 1])) for j in range(len(origin)))
        return cls(origin, np.array([_unit(column) for column in gaps]))

    def __call__(self, rows: Array) -> Array:
        """Flat, in float32."""
        flat = rows.reshape(len(rows), -1)
        scaled = np.empty(flat.shape, np.float32)
        with np.errstate(over="ignore"):
            for chunk in row_chunks(*flat.shape):
                scaled[chunk] = np.clip(subtract(flat[chunk], self.origin) / self.unit, -_FARTHEST, _FARTHEST)
        return scaled
