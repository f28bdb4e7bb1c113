"""Runs the gram engine for a Python function, which makes each tile for native code to sum."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _cpu
from .._base.arrays import slices
from .._base.types import Array, Floats, Ints, Words
from .._kernels.own import BlockKernel, DistanceKernel, FunctionKernel, block_type
from .._units.labellings import WORD_ROWS
from .backend import Backend, NativeSums
from .points import Points

TILE_ROWS = 512  # This is a multiple of kStripColumns, as the divide between two tiles must be.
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
            distances = self.runner.cross_measures(*a.native, *b.native, self.kernel._measure)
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
        starts = range(0, len(self.index), TILE_ROWS)
        tiles = [self.index[start : start + TILE_ROWS] for start in starts]
        words = [labels[start // WORD_ROWS : (start + TILE_ROWS) // WORD_ROWS] for start in starts]
        joint = np.zeros((2 * TILE_ROWS, 2 * TILE_ROWS))  # This spans two tiles. One corner is read.
        total, lost = np.zeros((2, 2 * labels.shape[1] + 2))
        pairs = [(i, j) for j in range(len(tiles)) for i in range(j + 1)]
        for i, j in backend.runtime.progress.track(pairs):
            values = self.block(tiles[i], tiles[j])
            if i == j:
                self.require_symmetric(values)
                tile_sums = self.runner.gram_of_matrix(values, np.arange(len(values)), words[i])
            else:
                joint[:TILE_ROWS, TILE_ROWS : TILE_ROWS + len(tiles[j])] = values
                both = np.arange(TILE_ROWS + len(tiles[j])), np.vstack([words[i], words[j]])
                tile_sums = self.runner.gram_of_matrix(joint, *both, TILE_ROWS)
            # Kahan's summation keeps many tiles from parting true ties.
            term = np.concatenate(tile_sums, axis=None) - lost
            total, lost = total + term, (total + term - total) - term
        split, both_marked, moments = np.split(total[None], [labels.shape[1], 2 * labels.shape[1]], axis=1)
        return split, both_marked, moments

    @functools.cached_property
    def _dtype(self) -> np.dtype[Any]:
        assert not isinstance(self.rows, Points)
        return block_type(self.rows)

    def require_symmetric(self, square: Floats) -> None:
        if np.abs(square - square.T).max() > _ASYMMETRY * np.abs(square).max():
            raise ValueError(f"{self.kernel} is not symmetric: function(a, b) must be function(b, a).T.")
