"""Sums kernels over pairs in PyTorch's operations, a tile at a time, on any device.

Matrix products are taken in place, which keeps autocast from narrowing them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .._base.types import KernelSpec
from .._kernels.built_in import Measure
from .formulas import value_and_slope

_CPU_TILE_ROWS = 384  # Such a tile's temporaries stay in cache.
_DEVICE_TILE_ROWS = 2048  # Larger tiles need fewer launches.
_DIFFERENCES = 1 << 22  # At most this many differences of coordinates are held at once.

# This holds the sum and, if wanted, its gradients in the first and in the second rows.
PairSum: TypeAlias = tuple[Tensor, tuple[Tensor, Tensor] | None]


@dataclass(frozen=True)
class Pairs:
    """Pairs every row of `first` with every row of `second`, under kernels that all read `measure`."""

    first: Tensor
    second: Tensor
    measure: Measure
    specs: list[KernelSpec]
    is_same: bool  # One triangle then serves for both, and only the two gradients' sum has a meaning.
    leave_out_own: bool


class _Products:
    def __init__(self, a: Tensor, b: Tensor) -> None:
        self._a, self._b = a, b
        self.measures = a.new_zeros(len(a), len(b)).addmm_(a, b.T)

    def add_gradients(self, slopes: Tensor, to_a: Tensor, to_b: Tensor) -> None:
        to_a.addmm_(slopes, self._b)
        to_b.addmm_(slopes.T, self._a)


class _Manhattan:
    def __init__(self, a: Tensor, b: Tensor) -> None:
        self._a, self._b = a, b
        self.measures = torch.cdist(a, b, p=1)

    def add_gradients(self, slopes: Tensor, to_a: Tensor, to_b: Tensor) -> None:
        step = max(1, _DIFFERENCES // slopes.numel())
        for start in range(0, self._a.shape[1], step):
            columns = slice(start, start + step)
            a, b = self._a.T[columns].contiguous(), self._b.T[columns].contiguous()
            pulls = (a[:, :, None] - b[:, None, :]).sign_().mul_(slopes)
            to_a[:, columns] += pulls.sum(dim=2).T
            to_b[:, columns] -= pulls.sum(dim=1).T


class _Euclidean:
    """Takes distances from inner products, but from differences for pairs so near that those cancel."""

    def __init__(self, a: Tensor, b: Tensor) -> None:
        self._a, self._b = a, b
        norms = a.square().sum(dim=1)[:, None] + b.square().sum(dim=1)
        least = norms * torch.finfo(a.dtype).eps ** 0.25
        squares = norms.addmm_(a, b.T, alpha=-2)
        self._near = (squares <= least).nonzero()
        for i, j, differences in self._near_pairs():
            squares[i, j] = differences.square_().sum(dim=1)
        self.measures = squares.sqrt_()

    def _near_pairs(self) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        for pairs in self._near.split(max(1, _DIFFERENCES // self._a.shape[1])):
            i, j = pairs.unbind(dim=1)
            yield i, j, self._a[i] - self._b[j]

    def add_gradients(self, slopes: Tensor, to_a: Tensor, to_b: Tensor) -> None:
        weights = slopes.div_(self.measures)
        for i, j, differences in self._near_pairs():
            pulls = differences.mul_(weights[i, j].masked_fill_(self.measures[i, j] == 0, 0)[:, None])
            to_a.index_add_(0, i, pulls)
            to_b.index_add_(0, j, pulls, alpha=-1)
            weights[i, j] = 0
        to_a.addcmul_(weights.sum(dim=1)[:, None], self._a).addmm_(weights, self._b, alpha=-1)
        to_b.addcmul_(weights.sum(dim=0)[:, None], self._b).addmm_(weights.T, self._a, alpha=-1)


_TILES: dict[Measure, Any] = {Measure.L1: _Manhattan, Measure.L2: _Euclidean, Measure.DOT: _Products}


def sum_by_tiles(pairs: Pairs, wants_gradient: bool) -> PairSum:
    a, b = pairs.first, pairs.second
    size = _CPU_TILE_ROWS if a.is_cpu else _DEVICE_TILE_ROWS
    total = a.new_zeros(())
    gradients = (torch.zeros_like(a), torch.zeros_like(b)) if wants_gradient else None
    for row in range(0, len(a), size):
        row_total = a.new_zeros(())
        for column in range(row if pairs.is_same else 0, len(b), size):
            rows, columns = slice(row, row + size), slice(column, column + size)
            tile = _TILES[pairs.measure](a[rows], b[columns])
            values, slopes = value_and_slope(pairs.specs[0], tile.measures)
            for spec in pairs.specs[1:]:
                more_values, more_slopes = value_and_slope(spec, tile.measures)
                values += more_values
                slopes += more_slopes
            if pairs.leave_out_own and row == column:
                values.fill_diagonal_(0)
                slopes.fill_diagonal_(0)
            copies = 2 if pairs.is_same and row != column else 1
            row_total.add_(values.sum(), alpha=copies)
            if gradients is not None:
                tile.add_gradients(slopes.mul_(copies), gradients[0][rows], gradients[1][columns])
        total += row_total
    return total, gradients
