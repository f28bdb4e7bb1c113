"""Runs the gram engine for a Python function, which makes each tile for native code to sum."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _cpu
from .._base.arrays import slices
from .._base.types import Array, Floats, Ints, Words
from .._kernels.own import BlockKernel, DistanceKernel, FunctionKernel, block_type
from .backend import Backend, NativeSums
from .points import Points
from .tiled import tiled_gram

_PAIRED_ROWS = 32  # Single pairs are read off the diagonals of tiles this small.
_ASYMMETRY = 1e-3  # This allows for a function that works in float32.


@dataclass(frozen=True)
class FunctionSource:
    kernel: FunctionKernel
    rows: Array | Points  # A DistanceKernel reads Points.
    index: Ints
    runner: _cpu.Runner

    def block(self, first: Ints, second: Ints) -> Floats:
        """Return the kernel between these two lists of rows, which are numbered as in `index`'s entries."""
        if isinstance(self.rows, Points):
            assert isinstance(self.kernel, DistanceKernel)
            a, b = self.rows.subset(first), self.rows.subset(second)
            distances = a.measures(b, self.kernel._measure, self.runner)
            values = self.kernel._at(distances, self.rows.frame.unit)
        else:
            assert isinstance(self.kernel, BlockKernel)
            values = self.kernel._between(self.rows[first], self.rows[second], self._dtype)
        if not np.isfinite(values).all():
            raise ValueError(
                f"{self.kernel} returned NaN or infinity on these rows. It must be finite for every two of "
                "them, and for a row with itself."
            )
        return np.array(values)

    def paired(self, first: Ints, second: Ints) -> Floats:
        chunks = slices(len(first), _PAIRED_ROWS)
        return np.concatenate([self.block(first[chunk], second[chunk]).diagonal() for chunk in chunks])

    def values(self, backend: Backend, first: Ints, second: Ints) -> Floats:
        return self.paired(self.index[first], self.index[second])[None]

    def sums(self, backend: Backend, labels: Words) -> NativeSums:
        def tile(down: slice, across: slice) -> list[Floats]:
            values = self.block(self.index[down], self.index[across])
            if down == across:
                self.require_symmetric(values)
            return [values]

        return tiled_gram(tile, 1, len(self.index), labels, backend.runtime)

    @functools.cached_property
    def _dtype(self) -> np.dtype[Any]:
        assert not isinstance(self.rows, Points)
        return block_type(self.rows)

    def require_symmetric(self, square: Floats) -> None:
        if np.abs(square - square.T).max() > _ASYMMETRY * np.abs(square).max():
            raise ValueError(f"{self.kernel} is not symmetric: function(a, b) must be function(b, a).T.")
