"""Runs the gram engine. A source is a group of kernels that share one pass over the pairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .. import _cpu
from .._distances import PooledDistances
from .._input import row_chunks
from .._kernels import Kernel, Measure, Precomputed
from .._labels import Labellings
from .._types import Array, Floats, Ints, KernelSpec, Words
from . import costs
from .points import Points
from .runtime import Runtime
from .sums import PairSums

MOST_ROWS_FOR_EXACT_QUANTILES = 4096
_QUANTILE_BLOCK_ROWS = 256


class Source(Protocol):
    def seconds(self, labellings: int) -> float: ...

    def sums(self, runner: _cpu.Runner, words: Words) -> tuple[Floats, Floats, Floats]: ...

    def values(self, runner: _cpu.Runner, first: Ints, second: Ints) -> Floats:
        """Each kernel between rows first[i] and second[i]."""


@dataclass(frozen=True)
class PointSource:
    points: Points
    specs: list[KernelSpec]

    @classmethod
    def of(cls, points: Points, kernels: Sequence[Kernel]) -> "PointSource":
        return cls(points, [kernel._spec(points.frame.unit, points.columns) for kernel in kernels])

    def seconds(self, labellings: int) -> float:
        return costs.gram_seconds(self.points.rows, self.points.columns, len(self.specs), labellings)

    def sums(self, runner: _cpu.Runner, words: Words) -> tuple[Floats, Floats, Floats]:
        return runner.gram(self.points.panels, self.points.rows, self.specs, words)

    def values(self, runner: _cpu.Runner, first: Ints, second: Ints) -> Floats:
        measures = {spec[1]: np.empty(len(first)) for spec in self.specs}
        for chunk in row_chunks(len(first), self.points.columns):
            a, b = (self.points.take(rows[chunk]).astype(np.float64) for rows in (first, second))
            for measure, found in measures.items():
                if measure == Measure.DOT:
                    found[chunk] = np.einsum("ij,ij->i", a, b)
                else:
                    found[chunk] = np.linalg.norm(a - b, ord=1 if measure == Measure.L1 else 2, axis=1)
        return np.vstack([runner.evaluate([spec], measures[spec[1]]) for spec in self.specs])


@dataclass(frozen=True)
class MatrixSource:
    matrix: Array
    index: Ints

    @classmethod
    def of(cls, rows: Array, kernel: Precomputed) -> "MatrixSource":
        size = len(kernel.gram)
        if rows.shape[1] != 1 or rows.dtype.kind not in "iu":
            raise TypeError(
                "With a Precomputed kernel, the samples must be lists of integer row indices into its matrix."
            )
        if (outside := rows[(rows < 0) | (rows >= size)]).size:
            raise ValueError(f"Row index {outside[0]} lies outside the {size} by {size} Precomputed matrix.")
        return cls(kernel.gram, rows[:, 0].astype(np.int64))

    def seconds(self, labellings: int) -> float:
        return costs.gram_seconds(len(self.index), 1, 1, labellings)

    def sums(self, runner: _cpu.Runner, words: Words) -> tuple[Floats, Floats, Floats]:
        return runner.gram_of_matrix(self.matrix, self.index, words)

    def values(self, runner: _cpu.Runner, first: Ints, second: Ints) -> Floats:
        i, j = self.index[first], self.index[second]
        return np.asarray(self.matrix[None, np.minimum(i, j), np.maximum(i, j)], np.float64)


def gram_sums(
    sources: Sequence[tuple[Source, list[int]]], labellings: Labellings, runtime: Runtime, sums: PairSums
) -> None:
    """Fill `sums` at each source's positions."""
    spans = list(costs.labelling_chunks(labellings.count)) if sources else []
    runtime.progress.expect(
        sum(source.seconds(stop - start) for source, _ in sources for start, stop in spans)
    )
    for start, stop in spans:
        words = labellings.words(runtime.runner, start, stop)
        for source, positions in sources:
            with runtime.step(source.seconds(stop - start)):
                split, both, moments = source.sums(runtime.runner, words)
            sums.split[positions, start:stop], sums.both[positions, start:stop] = split, both
            sums.total[positions], sums.squares[positions] = moments.T


def exact_distances(points: Points, measure: Measure, runner: _cpu.Runner) -> PooledDistances:
    distances, filled = np.empty(points.rows * (points.rows - 1) // 2), 0
    for start in range(0, points.rows, _QUANTILE_BLOCK_ROWS):
        a, b = points.span(start, start + _QUANTILE_BLOCK_ROWS), points.span(start, points.rows)
        block = runner.cross_measures(a.panels, a.rows, b.panels, b.rows, measure)
        above = block[np.arange(a.rows)[:, None] < np.arange(b.rows)]
        distances[filled : filled + len(above)] = above
        filled += len(above)
    distances.sort()
    distances *= points.frame.unit
    return PooledDistances(points.rows, distances[np.searchsorted(distances, 0, side="right") :])
