"""The CPU as a Backend."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _cpu
from .._base.arrays import row_chunks
from .._base.types import Array, Floats, Ints, KernelSpec, TermSpec, Words
from .._kernels.bandwidths import PooledDistances, SortedDistances
from .._kernels.bank import Bank
from .._kernels.built_in import Kernel, Measure
from .._rows.samples import Samples
from .._units.labellings import Labellings
from .backend import NativeSums, Rows
from .count.counter import Counter, count_sums
from .frame import Extent, Frame
from .histogram import Histogram, Pilot
from .points import Points, SparsePoints
from .runtime import Runtime
from .sums import PairSums
from .terms import TermKind
from .tiled import TILE_ROWS, tiled_gram, tiled_table

_QUANTILE_CHUNK_ROWS = 256  # Exact distances are taken from this many rows at a time, to bound the memory.
_MOST_EXACT_SPARSE = 4096  # More sparse rows give their quantiles from the pairs within random tiles.
_SAMPLED_TILES = 32  # This many tiles hold 4 million pairs.
_SPAN_ROWS = 4096  # A few rows are measured against this many at a time, likewise.


def split_and_both(tables: Floats, words: Words, runner: _cpu.Runner) -> tuple[Floats, Floats]:
    """Return those sums of PairSums. Entry (a, c) with a <= c sums the pairs between those units."""
    units = np.arange(tables.shape[1])
    split, both = np.concatenate([runner.gram_of_matrix(table, units, words)[:2] for table in tables], axis=1)
    return split, both + runner.marked_sums(np.einsum("kaa->ka", tables).copy(), words)


@dataclass(frozen=True)
class HostRows:
    array: Array

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.array.dtype

    def extent(self, sample: Ints) -> Extent:
        return Extent.of(self.array, sample)

    def points(self, frame: Frame) -> Points:
        return Points.of(self.array, frame)

    def on_host(self) -> Array:
        return self.array


@dataclass(frozen=True)
class CpuBackend:
    runtime: Runtime
    fast_engine = "count"

    @property
    def name(self) -> str:
        return "cpu"

    def load(self, samples: Samples, order: Ints | None) -> Rows:
        return HostRows(samples.pooled_as_stored(order))

    def labels(self, labellings: Labellings, start: int, stop: int) -> Any:
        return self.labels_on_host(labellings, start, stop)

    def labels_on_host(self, labellings: Labellings, start: int, stop: int) -> Words:
        words: Words = labellings.words(self.runtime.runner, start, stop)
        return words

    def pair_measures(self, points: Points, measure: Measure, first: Ints, second: Ints) -> Floats:
        if isinstance(points, SparsePoints):
            return points.paired(first, second, measure)
        measures = np.empty(len(first))
        for chunk in row_chunks(len(first), points.columns):
            a, b = (points.take(rows[chunk]).astype(np.float64) for rows in (first, second))
            if measure == Measure.DOT:
                measures[chunk] = np.einsum("ij,ij->i", a, b)
            else:
                measures[chunk] = np.linalg.norm(a - b, ord=1 if measure == Measure.L1 else 2, axis=1)
        return measures

    def pilot(self, points: Points, measure: Measure, sample: Ints) -> Pilot:
        return Pilot.of(points, sample, lambda rows: self.between(points.subset(rows), points, measure))

    def survey(self, points: Points, pilots: dict[Measure, Pilot]) -> dict[Measure, Histogram]:
        return self.counter(points, pilots).survey()

    def exact_distances(self, points: Points, measure: Measure) -> PooledDistances:
        if isinstance(points, SparsePoints) and points.rows > _MOST_EXACT_SPARSE:
            return self._sampled_distances(points, measure)
        distances, filled = np.empty(points.rows * (points.rows - 1) // 2), 0
        for start in range(0, points.rows, _QUANTILE_CHUNK_ROWS):
            a, b = points.span(start, start + _QUANTILE_CHUNK_ROWS), points.span(start, points.rows)
            above = self.between(a, b, measure)[np.arange(a.rows)[:, None] < np.arange(b.rows)]
            distances[filled : filled + len(above)] = above
            filled += len(above)
        distances.sort()
        distances *= points.frame.unit
        return SortedDistances(points.rows, distances[np.searchsorted(distances, 0, side="right") :])

    def _sampled_distances(self, points: Points, measure: Measure) -> PooledDistances:
        drawn = np.random.default_rng(0).permutation(points.rows)[: _SAMPLED_TILES * TILE_ROWS]
        tiles = map(points.subset, np.array_split(drawn, -(-len(drawn) // TILE_ROWS)))
        within = [self.between(tile, tile, measure)[np.triu_indices(tile.rows, 1)] for tile in tiles]
        distances = np.sort(np.concatenate(within)) * points.frame.unit
        positive, weight = distances[distances > 0], math.comb(points.rows, 2) / len(distances)
        return SortedDistances(points.rows, positive, weight * np.arange(1.0, len(positive) + 1))

    def gram(self, points: Points, specs: list[KernelSpec], labels: Any) -> NativeSums:
        if isinstance(points, SparsePoints):
            tiles = points.tiles(points, specs, self.runtime.runner)
            return tiled_gram(tiles, len(specs), points.rows, labels, self.runtime)
        return self.runtime.runner.gram(*points.native, specs, labels)

    def gram_of_matrix(self, matrix: Array, index: Ints, labels: Any) -> NativeSums:
        return self.runtime.runner.gram_of_matrix(matrix, index, labels)

    def fast_sums(
        self,
        points: Points,
        bank: Bank,
        labellings: Labellings,
        sample: Ints,
        may_approximate: bool,
        sums: PairSums,
    ) -> tuple[tuple[Kernel, ...], list[int]]:
        pilots = {measure: self.pilot(points, measure, sample) for measure in bank.distances}
        return count_sums(self.counter(points, pilots), bank, labellings, sums)

    def unit_table(self, points: Points, terms: list[TermSpec], starts: Ints) -> tuple[Floats, Floats]:
        if isinstance(points, SparsePoints) and all(term[0] == TermKind.EXACT for term in terms):
            tiles = points.tiles(points, [term[1] for term in terms], self.runtime.runner)
            tables, squares = tiled_table(tiles, len(terms), starts, self.runtime)
            return tables, np.column_stack([tables.sum(axis=(1, 2)), squares]).reshape(1, -1)
        return self.runtime.runner.unit_table(*points.native, terms, starts, 0, len(starts) - 1, 0)

    def sums_by_row(self, points: Points, terms: list[TermSpec], starts: Ints) -> tuple[Floats, Floats]:
        return self.runtime.runner.sums_by_row(*points.native, terms, starts, 0, points.rows)

    def tables_on_host(self, tables: Floats) -> Floats:
        return tables

    def permute_tables(self, tables: Floats, words: Words) -> tuple[Floats, Floats]:
        return split_and_both(tables, words, self.runtime.runner)

    def sums_of_marked(
        self,
        points: Points,
        terms: list[TermSpec],
        scores: Floats,
        labellings: Labellings,
        start: int,
        stop: int,
    ) -> tuple[Floats, Floats]:
        words = self.labels_on_host(labellings, start, stop)
        return self.runtime.runner.sums_of_marked(*points.native, terms, scores, words)

    def farthest(self, a: Points, b: Points, measure: Measure) -> Floats:
        spans = (b.span(row, row + _SPAN_ROWS) for row in range(0, b.rows, _SPAN_ROWS))
        return np.concatenate([self.between(a, span, measure).max(axis=0) for span in spans])

    def survey_runs(
        self, points: Points, pilots: dict[Measure, Pilot], run_rows: int
    ) -> dict[Measure, Histogram]:
        return Counter(points, pilots, self.runtime).survey((run_rows, 0, 0, points.rows))

    def counter(self, points: Points, pilots: dict[Measure, Pilot]) -> Counter:
        return Counter(points, pilots, self.runtime)

    def between(self, a: Points, b: Points, measure: Measure) -> Floats:
        return a.measures(b, measure, self.runtime.runner)
