"""A change of origin and units, fitted on training rows."""

from dataclasses import dataclass

import numpy as np

from .._types import Array, Floats

_FARTHEST = 1e18  # in new units; its square fits a float32


@dataclass(frozen=True)
class Standardiser:
    origin: Array  # in float64, or wider if the rows are
    unit: Array

    @classmethod
    def of(cls, rows: Array, per_column: bool) -> "Standardiser":
        """To mean 0 and variance 1: in each column, or else on average over them, which keeps shapes."""
        wide = rows.astype(np.promote_types(rows.dtype, np.float64))
        first = wide[0].copy()
        wide -= first  # so that a constant column is exactly 0
        axis = 0 if per_column else None
        reach = np.maximum(wide.max(axis=axis), -wide.min(axis=axis))
        reach = np.where(reach > 0, reach, 1)
        wide /= reach  # so that squares neither overflow nor vanish
        variance = wide.var(axis=0) if per_column else wide.var(axis=0).mean()
        return cls(first + reach * wide.mean(axis=0), reach * np.sqrt(np.where(variance > 0, variance, 1)))

    def __call__(self, rows: Array) -> Floats:
        with np.errstate(over="ignore"):
            standard = (rows - self.origin) / self.unit
        return np.asarray(np.clip(standard, -_FARTHEST, _FARTHEST, out=standard), np.float64)
