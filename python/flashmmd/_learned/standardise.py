"""Removes offsets and units from rows, as measured on the training rows."""

from dataclasses import dataclass

import numpy as np

from .._base.arrays import row_chunks
from .._base.types import Array, Bools, Floats

_TAIL = 0.02  # This share at each end of a column is pulled in, so that outliers do not set the unit.
_SAMPLE_VALUES = 1 << 22  # A kernel's scaling reads about this many values of each sample, to stay cheap.
_FEWEST_SAMPLE_ROWS = 128  # It reads this many rows however wide they are.
_FARTHEST = 1e4  # It clips at this many standard deviations, so that a wild value cannot overflow float32.


@dataclass(frozen=True)
class Standardiser:
    origin: Array  # The dtype is float64, or wider if that of the rows is.
    unit: Array
    farthest: float  # Standardised values are clipped at this size.

    @classmethod
    def of(cls, rows: Array, per_column: bool, farthest: float = 1e18) -> "Standardiser":
        """Fit mean 0 and variance 1, in each column or on average over them, which keeps shapes."""
        wide = np.sort(rows, axis=0).astype(np.promote_types(rows.dtype, np.float64), copy=False)
        median, tail = wide[len(wide) // 2].copy(), max(int(_TAIL * len(wide)), int(len(wide) >= 8))
        wide -= median  # This makes a constant column exactly 0.
        low, high = wide[tail], wide[-1 - tail]
        only_tails_vary = low == high if per_column else (low == high).all()
        wide = wide.clip(np.where(only_tails_vary, wide[0], low), np.where(only_tails_vary, wide[-1], high))
        reach = np.maximum(wide[-1], -wide[0])
        reach = reach if per_column else reach.max()
        reach = np.where(reach > 0, reach, 1)
        wide /= reach  # This keeps the squares from overflowing or vanishing.
        variance = wide.var(axis=0) if per_column else wide.var(axis=0).mean()
        unit = reach * np.sqrt(np.where(variance > 0, variance, 1))
        return cls(median + reach * wide.mean(axis=0), unit, farthest)

    def __call__(self, rows: Array) -> Floats:
        with np.errstate(over="ignore"):
            standard = (np.asarray(rows) - self.origin) / self.unit
        return np.asarray(np.clip(standard, -self.farthest, self.farthest, out=standard), np.float64)


def is_image(row_shape: tuple[int, ...]) -> bool:
    return len(row_shape) in (2, 3) and sum(length > 1 for length in row_shape) > 1


@dataclass(frozen=True)
class Scaling:
    """Prepares rows for a kernel. Each column has its own unit, but the pixels of an image share one."""

    standardiser: Standardiser
    varies: Bools  # A column that was constant in training has no unit, so it becomes 0.

    @classmethod
    def of(cls, x: Array, y: Array) -> "Scaling":
        """Fit it on the first rows of samples that are in random order."""
        count = max(_SAMPLE_VALUES // x[0].size, _FEWEST_SAMPLE_ROWS)
        some = np.concatenate([x[:count], y[:count]]).reshape(-1, x[0].size)
        return cls(Standardiser.of(some, not is_image(x.shape[1:]), _FARTHEST), (some != some[0]).any(axis=0))

    def __call__(self, rows: Array) -> Array:
        """Return the scaled rows, flat and in float32."""
        flat = rows.reshape(len(rows), -1)
        scaled = np.empty(flat.shape, np.float32)
        for chunk in row_chunks(*flat.shape):
            scaled[chunk] = self.standardiser(flat[chunk])
        scaled *= self.varies
        return scaled
