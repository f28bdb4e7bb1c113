"""Removes units and offsets from the rows that a kernel is trained on."""

from dataclasses import dataclass

import numpy as np

from .._base.arrays import row_chunks
from .._base.types import Array, Bools
from .standardise import Standardiser

_SAMPLE_VALUES, _FEWEST_SAMPLE_ROWS = 1 << 22, 128  # of each sample
_FARTHEST = 1e4  # in standard deviations; keeps a wild value from overflowing float32


def is_image(row_shape: tuple[int, ...]) -> bool:
    return len(row_shape) in (2, 3) and sum(length > 1 for length in row_shape) > 1


@dataclass(frozen=True)
class Scaling:
    """A unit per column, or one for all the pixels of an image."""

    standardiser: Standardiser
    varies: Bools  # a column that was constant in training has no unit, so it becomes 0

    @classmethod
    def of(cls, x: Array, y: Array) -> "Scaling":
        """From rows in random order."""
        columns = x[0].size
        count = max(_SAMPLE_VALUES // columns, _FEWEST_SAMPLE_ROWS)
        some = np.concatenate([x[:count], y[:count]]).reshape(-1, columns)
        return cls(Standardiser.of(some, not is_image(x.shape[1:]), _FARTHEST), (some != some[0]).any(axis=0))

    def __call__(self, rows: Array) -> Array:
        """Flat, in float32."""
        flat = rows.reshape(len(rows), -1)
        scaled = np.empty(flat.shape, np.float32)
        for chunk in row_chunks(*flat.shape):
            scaled[chunk] = self.standardiser(flat[chunk])
        scaled *= self.varies
        return scaled
