"""A change of origin and units, fitted on training rows."""

from dataclasses import dataclass

import numpy as np

from .._base.types import Array, Floats

_TAIL = 0.02  # of each column at each end, pulled in so that outliers do not set the unit


@dataclass(frozen=True)
class Standardiser:
    origin: Array  # in float64, or wider if the rows are
    unit: Array
    farthest: float  # in new units

    @classmethod
    def of(cls, rows: Array, per_column: bool, farthest: float = 1e18) -> "Standardiser":
        """To mean 0 and variance 1: in each column, or else on average over them, which keeps shapes."""
        wide = np.sort(rows, axis=0).astype(np.promote_types(rows.dtype, np.float64), copy=False)
        median, tail = wide[len(wide) // 2].copy(), max(int(_TAIL * len(wide)), int(len(wide) >= 8))
        wide -= median  # so that a constant column is exactly 0
        low, high = wide[tail], wide[-1 - tail]
        only_tails_vary = low == high if per_column else (low == high).all()
        wide = wide.clip(np.where(only_tails_vary, wide[0], low), np.where(only_tails_vary, wide[-1], high))
        reach = np.maximum(wide[-1], -wide[0])
        reach = reach if per_column else reach.max()
        reach = np.where(reach > 0, reach, 1)
        wide /= reach  # so that squares neither overflow nor vanish
        variance = wide.var(axis=0) if per_column else wide.var(axis=0).mean()
        unit = reach * np.sqrt(np.where(variance > 0, variance, 1))
        return cls(median + reach * wide.mean(axis=0), unit, farthest)

    def __call__(self, rows: Array) -> Floats:
        with np.errstate(over="ignore"):
            standard = (np.asarray(rows) - self.origin) / self.unit
        return np.asarray(np.clip(standard, -self.farthest, self.farthest, out=standard), np.float64)
