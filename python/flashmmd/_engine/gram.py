"""Runs the gram engine. A source is a group of kernels that share one pass over the pairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.types import Array, Floats, Ints, KernelSpec
from .._kernels.built_in import Measure, Precomputed
from .._units.labellings import Labellings
from . import costs
from .backend import Backend, NativeSums
from .function_source import FunctionSource
from .points import Points
from .sums import PairSums

MOST_ROWS_FOR_EXACT_QUANTILES = 4096  # Beyond this, holding all the distances takes too much memory.


@dataclass(frozen=True)
class PointSource:
    """A source of kernels that all read one measure."""

    points: Points
    specs: list[KernelSpec]

    def sums(self, backend: Backend, labels: Any) -> NativeSums:
        return backend.gram(self.points, self.specs, labels)

    def values(self, backend: Backend, first: Ints, second: Ints) -> Floats:
        """Return each kernel between rows first[i] and second[i]."""
        measures = backend.pair_measures(self.points, Measure(self.specs[0][1]), first, second)
        return backend.runtime.runner.evaluate(self.specs, measures)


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

    def block(self, first: Ints, second: Ints) -> Floats:
        return np.asarray(self.matrix[np.ix_(first, second)], np.float64)

    def paired(self, first: Ints, second: Ints) -> Floats:
        return np.asarray(self.matrix[np.minimum(first, second), np.maximum(first, second)], np.float64)

    def sums(self, backend: Backend, labels: Any) -> NativeSums:
        return backend.gram_of_matrix(self.matrix, self.index, labels)

    def values(self, backend: Backend, first: Ints, second: Ints) -> Floats:
        return self.paired(self.index[first], self.index[second])[None]


Source = PointSource | MatrixSource | FunctionSource


def gram_sums(
    sources: Sequence[tuple[Source, list[int]]], labellings: Labellings, backend: Backend, sums: PairSums
) -> None:
    """Fill `sums` at each source's positions."""
    track = backend.runtime.progress.track
    for start, stop in track(costs.labelling_chunks(labellings.count if sources else 0)):
        labels = backend.labels(labellings, start, stop)
        for source, positions in track(sources):
            split, both, moments = source.sums(backend, labels)
            sums.split[positions, start:stop], sums.both[positions, start:stop] = split, both
            sums.total[positions], sums.squares[positions] = moments.T
            sums.origin[positions], sums.nonzero_share[positions] = 0, 1
