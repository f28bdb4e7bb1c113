"""The gram engine for a kernel that is a Python function: it makes each tile, and native code sums it."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _cpu
from .._base.types import Array, Floats, Ints, Words
from .._kernels.own import BlockKernel, DistanceKernel, OwnKernel, block_type
from .._units.labellings import WORD_ROWS
from .backend import Backend, NativeSums
from .points import Points

TILE_ROWS = 512  # a multiple of kStripColumns, as a divide must be
_PAIRED_ROWS = 32  # single pairs are read off the diagonals of blocks this small
_ASYMMETRY = 1e-3  # generous, as the function may work in float32


@dataclass(frozen=True)
class FunctionSource:
    kernel: OwnKernel
    rows: Array | Points  # Points for a DistanceKernel
    index: Ints
    runner: _cpu.Runner

    def block(self, first: Ints, second: Ints) -> Floats:
        """Between these rows, counted as in `index`'s entries."""
        if isinstance(self.rows, Points):
            assert isinstance(self.kernel, DistanceKernel)
            a, b = self.rows.subset(first), self.rows.subset(second)
            distances = self.runner.cross_measures(a.panels, a.rows, b.panels, b.rows, self.kernel._measure)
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
        spans = (slice(start, start + _PAIRED_ROWS) for start in range(0, len(first), _PAIRED_ROWS))
        return np.concatenate([self.block(first[own], second[own]).diagonal() for own in spans])

    def values(self, backend: Backend, first: Ints, second: Ints) -> Floats:
        return self.paired(self.index[first], self.index[second])[None]

    def sums(self, backend: Backend, labels: Words) -> NativeSums:
        starts = range(0, len(self.index), TILE_ROWS)
        tiles = [self.index[start : start + TILE_ROWS] for start in starts]
        words = [labels[start // WORD_ROWS : (start + TILE_ROWS) // WORD_ROWS] for start in starts]
        joint = np.zeros((2 * TILE_ROWS, 2 * TILE_ROWS))  # of two tiles, of which one corner is read
        total, lost = np.zeros((2, 2 * labels.shape[1] + 2))
        for j, columns in enumerate(tiles):
            for i, rows in enumerate(tiles[: j + 1]):
                values = self.block(rows, columns)
                if i == j:
                    self.require_symmetric(values)
                    found = self.runner.gram_of_matrix(values, np.arange(len(rows)), words[i])
                else:
                    joint[:TILE_ROWS, TILE_ROWS : TILE_ROWS + len(columns)] = values
                    both = np.arange(TILE_ROWS + len(columns)), np.vstack([words[i], words[j]])
                    found = self.runner.gram_of_matrix(joint, *both, TILE_ROWS)
                # Kahan's summation, so that many tiles do not part true ties.
                term = np.concatenate(found, axis=None) - lost
                total, lost = total + term, (total + term - total) - term
                backend.runtime.progress.report((j * (j + 1) + 2 * i + 2) / (len(tiles) * (len(tiles) + 1)))
        split, both_marked, moments = np.split(total[None], [labels.shape[1], 2 * labels.shape[1]], axis=1)
        return split, both_marked, moments

    @functools.cached_property
    def _dtype(self) -> np.dtype[Any]:
        assert not isinstance(self.rows, Points)
        return block_type(self.rows)

    def require_symmetric(self, square: Floats) -> None:
        if np.abs(square - square.T).max() > _ASYMMETRY * np.abs(square).max():
            raise ValueError(f"{self.kernel} is not symmetric: function(a, b) must be function(b, a).T.")
