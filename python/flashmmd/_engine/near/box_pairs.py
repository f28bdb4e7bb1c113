"""Fine scales: kernels summed over the pairs within blocks of nearby rows."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ... import _cpu
from ..._base.types import Array, Floats, Ints, KernelSpec, Words
from ..._kernels.bandwidths import SortedDistances
from ..._kernels.bank import Bank
from ..._kernels.built_in import Kernel, Measure, smallest_bandwidth
from ..._rows.reader import Reader
from ..._units.design import Design
from ..._units.labellings import Labellings
from ..estimates import Estimates
from ..frame import Frame, distance_frame
from ..points import PANEL_ROWS, Points
from ..reference import Reference
from ..runtime import Runtime
from ..sums import require_none_overflows
from ..table.passes import ordered_sums, table_sums, unit_sums
from .sums import NearPairs, NearSums
from .table import NearTable

_PILOT_BLOCKS, _PILOT_ROWS = 64, 48
# A block's pairs are few, and the count engine wants many in each bin.
_QUANTILE_BINS, _BINS_PER_OCTAVE, _OCTAVES_BEYOND, _MOST_GEOMETRIC_BINS = 48, 4, 3, 160
_IRREGULAR = 0.7310585786  # keeps the distances of integer data off the edges of bins


def _pilot_distances(
    reader: Reader, order: Ints, block_rows: int, frame: Frame, measures: list[Measure], runtime: Runtime
) -> dict[Measure, Floats]:
    """The positive ones within some of the blocks, ascending, in the data's units."""
    blocks, found = -(-len(order) // block_rows), {measure: [np.empty(0)] for measure in measures}
    # The golden ratio spreads the picks evenly, and in step with no level of the tree.
    spread = np.arange(_PILOT_BLOCKS) * 0.6180339887 % 1
    for block in np.unique((spread * blocks).astype(np.int64)):
        own = order[block * block_rows : (block + 1) * block_rows]
        points = Points.of(reader.take(own[:: -(-len(own) // _PILOT_ROWS)]), frame)
        for measure in measures:
            square = runtime.runner.cross_measures(*(points.panels, points.rows) * 2, measure)
            found[measure].append(square[np.triu(square > 0)] * frame.unit)
    return {measure: np.sort(np.concatenate(parts)) for measure, parts in found.items()}


def _binning(distances: Floats) -> tuple[_cpu.SlotMap, Ints]:
    """Bins that hold equally many of these ascending distances, cut further wherever they are wide."""
    distances = distances if len(distances) else np.ones(1)
    edges = distances[np.linspace(0, len(distances) - 1, _QUANTILE_BINS + 1).astype(np.int64)]
    factor = _IRREGULAR / float(np.clip(edges[_QUANTILE_BINS // 2], 1e-150, 1e150))
    slot_map = _cpu.SlotMap(factor, edges[1] / 1.1, edges[-2] * 1.1)
    low, high = np.log2(edges[[0, -1]]) + np.array([-_OCTAVES_BEYOND, _OCTAVES_BEYOND])
    steps = np.exp2(np.linspace(low, high, min(int((high - low) * _BINS_PER_OCTAVE), _MOST_GEOMETRIC_BINS)))
    return slot_map, np.union1d([0, 1], slot_map.slots(np.concatenate([edges, steps]))).astype(np.int64)


def block_row_sums(
    points: Points, block_rows: int, specs: list[KernelSpec], weights: Floats, runtime: Runtime
) -> Floats:
    """Each row's weighted kernel sums over the other rows of its block: (kernels, weightings, rows)."""
    sums = np.empty((len(specs), len(weights), points.rows))
    for start in range(0, points.rows, block_rows):
        own = slice(start, min(start + block_rows, points.rows))
        is_aligned = block_rows >= PANEL_ROWS
        block = points.span(own.start, own.stop) if is_aligned else points.subset(np.arange(start, own.stop))
        arguments = block.panels, block.rows, block.panels, block.rows
        own_weights = np.ascontiguousarray(weights[:, own])
        sums[..., own] = runtime.runner.kernel_sums(*arguments, specs, own_weights, True, False)[0]
    return sums


def _marked_sums(scores: Floats, words: Words, runtime: Runtime) -> tuple[Floats, Floats]:
    """Of (kernels, rows), rounded to two bytes: over each labelling's marked rows, and over all rows."""
    lowest = scores.min(axis=1, keepdims=True)
    step = np.maximum(np.ptp(scores, axis=1, keepdims=True), 1e-300) / 0xFFFF
    codes = np.rint((scores - lowest) / step).astype(np.uint16)
    digits = np.vstack([codes >> 8, codes & 0xFF]).astype(np.uint8)
    by_digit = np.vstack([lowest + step * 256 * np.arange(256), step * np.arange(256)])
    sums = runtime.runner.score_sums(digits, by_digit[:, None], words)[:, 0]
    return np.add(*np.split(sums, 2)), (lowest + step * codes).sum(axis=1, keepdims=True)


class BlockSums:
    """What the pairs within blocks contribute to MMD². A family's grid follows those pairs' distances."""

    kernels: tuple[Kernel, ...]

    def __init__(
        self,
        reader: Reader,
        order: Ints,
        reference: Reference,
        bank: Bank,
        block_rows: int,
        labellings: Labellings,
        batches: Design | None,
        runtime: Runtime,
    ) -> None:
        exact = distance_frame(reference.extent, False, np.inf)
        pilot: Mapping[Measure, Floats] = _pilot_distances(
            reader, order, block_rows, exact, bank.distances, runtime
        )
        self.kernels = bank.kernels({m: SortedDistances(len(order), own) for m, own in pilot.items()})
        frame = reference.frame(smallest_bandwidth(self.kernels))
        binnings = {measure: _binning(own / frame.unit) for measure, own in pilot.items()}
        self._rows, self._marked, self._runtime = len(order), labellings.marked(), runtime
        self._pairs, count_both = NearPairs(block_rows, 0, 0), bool((2 * self._marked != len(order)).any())
        self._labellings, self._frame = labellings, frame
        self._near = NearSums(
            self.kernels, frame, binnings, self._pairs, labellings.count, count_both, runtime
        )
        if batches is not None:
            self._table = NearTable(self.kernels, binnings, block_rows, len(batches.observed), runtime)
        self._marked_scores = np.zeros_like(self._near.sums.split)
        self._all_scores = np.zeros((len(self.kernels), 1))

    def add_by_unit(self, rows: Array, unit_of_row: NDArray[np.uint16]) -> None:
        """In place of `add`, where batches are permuted. `finish_units` must follow the last rows."""
        self._table.add(Points.of(rows, self._frame), unit_of_row)

    def finish_units(self, excess: Floats | None) -> None:
        """`excess` is as for `add`, but by unit."""
        tables, sums, runner = self._table.tables(), self._near.sums, self._runtime.runner
        require_none_overflows(self.kernels, tables)
        sums.split[:], sums.both[:] = table_sums(tables, self._labellings, runner)
        sums.total[:] = tables.sum(axis=(1, 2))
        self._near.size, self._near.is_float32 = np.abs(sums.total), True
        if excess is not None:
            scores = ordered_sums(tables, excess[None])[:, 0]
            self._marked_scores = unit_sums(scores, self._labellings, runner)
            self._all_scores = scores.sum(axis=1, keepdims=True)

    def add(self, rows: Array, words: Words, excess: Floats | None) -> None:
        """`excess` is each row's chance of being marked, less the mean chance."""
        points = Points.of(rows, self._frame)
        self._near.add(points, words, len(rows))
        if excess is None:
            return
        for own, specs in self._near.groups(points).values():
            scores = block_row_sums(points, self._pairs.unit, specs, excess[None], self._runtime)[:, 0]
            marked, everything = _marked_sums(scores, words, self._runtime)
            self._marked_scores[own] += marked
            self._all_scores[own] += everything

    def estimates(self) -> Estimates:
        """Twice the sum of k w_i w_j, with w = 1 / m on marked rows and -1 / n on the others."""
        sums, share = self._near.sums, self._marked / self._rows
        variance = share * (1 - share)
        centred = (1 - 2 * share) * sums.both - share * sums.split
        centred += sums.total[:, None] * (share**2 + variance / (self._rows - 1))  # its null mean is then 0
        centred -= self._marked_scores - share * self._all_scores
        scale = 2 / (self._rows * variance) ** 2
        return self._near.estimates(centred * scale, float(np.max(scale * share)) * 4)
