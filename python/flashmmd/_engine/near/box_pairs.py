"""Sees fine scales, by summing kernels over the pairs within boxes of nearby rows."""

import numpy as np
from numpy.typing import NDArray

from ... import _cpu
from ..._base.arrays import slices
from ..._base.types import Array, Floats, Ints, KernelSpec, Words
from ..._kernels.bandwidths import SortedDistances
from ..._kernels.bank import Bank
from ..._kernels.built_in import Kernel, Measure, smallest_bandwidth
from ..._rows.reader import Reader
from ..._units.design import Design
from ..._units.labellings import Labellings
from ..count.counter import needs_both
from ..estimates import Estimates
from ..frame import Frame, distance_frame
from ..histogram import IRREGULAR
from ..points import PANEL_ROWS, Points
from ..reference import Reference
from ..runtime import Runtime
from ..sums import require_none_overflows
from ..table.passes import ordered_sums, table_sums, unit_sums
from .sums import NearPairs, NearSums
from .table import NearTable

_PILOT_BOXES = 64  # The pilot reads this many boxes.
_PILOT_ROWS = 48  # It reads this many rows of each.
_QUANTILE_BINS = 48  # A box's pairs are few, and the count engine wants many in each bin.
_BINS_PER_OCTAVE = 4  # Wide bins are cut to this width.
_OCTAVES_BEYOND = 3  # Those cuts reach this far beyond the pilot's distances.
_MOST_GEOMETRIC_BINS = 160  # This bounds their number where the distances range widely.


def _pilot_distances(
    reader: Reader, order: Ints, box_rows: int, frame: Frame, measures: list[Measure], runtime: Runtime
) -> dict[Measure, Floats]:
    """Return the positive distances within some of the boxes, ascending, and in the data's units."""
    boxes, distances = -(-len(order) // box_rows), {measure: [np.empty(0)] for measure in measures}
    # The golden ratio spreads the picks evenly, and in step with no level of the tree.
    spread = np.arange(_PILOT_BOXES) * 0.6180339887 % 1
    for box in np.unique((spread * boxes).astype(np.int64)):
        rows = order[box * box_rows : (box + 1) * box_rows]
        points = Points.of(reader.take(rows[:: -(-len(rows) // _PILOT_ROWS)]), frame)
        for measure in measures:
            square = runtime.runner.cross_measures(*points.native, *points.native, measure)
            distances[measure].append(square[np.triu(square > 0)] * frame.unit)
    return {measure: np.sort(np.concatenate(parts)) for measure, parts in distances.items()}


def _binning(distances: Floats) -> tuple[_cpu.SlotMap, Ints]:
    """Return bins that hold equally many of these ascending distances, cut further where they are wide."""
    distances = distances if len(distances) else np.ones(1)
    edges = distances[np.linspace(0, len(distances) - 1, _QUANTILE_BINS + 1).astype(np.int64)]
    factor = IRREGULAR / float(np.clip(edges[_QUANTILE_BINS // 2], 1e-150, 1e150))
    slot_map = _cpu.SlotMap(factor, edges[1] / 1.1, edges[-2] * 1.1)
    low, high = np.log2(edges[[0, -1]]) + np.array([-_OCTAVES_BEYOND, _OCTAVES_BEYOND])
    steps = np.exp2(np.linspace(low, high, min(int((high - low) * _BINS_PER_OCTAVE), _MOST_GEOMETRIC_BINS)))
    return slot_map, np.union1d([0, 1], slot_map.slots(np.concatenate([edges, steps]))).astype(np.int64)


def box_row_sums(
    points: Points, box_rows: int, specs: list[KernelSpec], weights: Floats, runtime: Runtime
) -> Floats:
    """Return each row's weighted kernel sums over the other rows of its box: (kernels, weightings, rows)."""
    sums = np.empty((len(specs), len(weights), points.rows))
    is_aligned = box_rows >= PANEL_ROWS
    for rows in runtime.progress.track(slices(points.rows, box_rows), -(-points.rows // box_rows)):
        start, stop = rows.start, rows.stop
        box = (points.span(start, stop) if is_aligned else points.subset(np.arange(start, stop))).native
        box_weights = np.ascontiguousarray(weights[:, rows])
        sums[..., rows] = runtime.runner.kernel_sums(*box, *box, specs, box_weights, True, False)[0]
    return sums


def _marked_sums(scores: Floats, words: Words, runtime: Runtime) -> tuple[Floats, Floats]:
    """Return the sums of (kernels, rows) scores, rounded to two bytes, over the marked rows and over all."""
    lowest = scores.min(axis=1, keepdims=True)
    step = np.maximum(np.ptp(scores, axis=1, keepdims=True), 1e-300) / 0xFFFF
    codes = np.rint((scores - lowest) / step).astype(np.uint16)
    digits = np.vstack([codes >> 8, codes & 0xFF]).astype(np.uint8)
    by_digit = np.vstack([lowest + step * 256 * np.arange(256), step * np.arange(256)])
    sums = runtime.runner.score_sums(digits, by_digit[:, None], words)[:, 0]
    return np.add(*np.split(sums, 2)), (lowest + step * codes).sum(axis=1, keepdims=True)


class BoxSums:
    """Sums what the pairs within boxes add to MMD². A family's grid follows those pairs' distances."""

    kernels: tuple[Kernel, ...]

    def __init__(
        self,
        reader: Reader,
        order: Ints,
        reference: Reference,
        bank: Bank,
        box_rows: int,
        labellings: Labellings,
        batches: Design | None,
        runtime: Runtime,
    ) -> None:
        exact = distance_frame(reference.extent, False, np.inf)
        pilot = _pilot_distances(reader, order, box_rows, exact, bank.distances, runtime)
        self.kernels = kernels = bank.kernels({m: SortedDistances(len(order), d) for m, d in pilot.items()})
        self._frame = frame = reference.frame(smallest_bandwidth(kernels))
        binnings = {measure: _binning(distances / frame.unit) for measure, distances in pilot.items()}
        self._rows, self._marked, self._runtime = len(order), labellings.marked(), runtime
        self._labellings, self._box_rows = labellings, box_rows
        pairs, count_both = NearPairs(box_rows, 0, 0), needs_both(labellings, len(order))
        self._near = NearSums(kernels, frame, binnings, pairs, labellings.count, count_both, runtime)
        if batches is not None:
            self._table = NearTable(self.kernels, binnings, box_rows, len(batches.observed), runtime)
        self._marked_scores = np.zeros_like(self._near.sums.split)
        self._all_scores = np.zeros((len(self.kernels), 1))

    def add_by_unit(self, rows: Array, unit_of_row: NDArray[np.uint16]) -> None:
        """Add a chunk of rows where batches are permuted. `finish_units` must follow the last chunk."""
        self._table.add(Points.of(rows, self._frame), unit_of_row)

    def finish_units(self, excess: Floats | None) -> None:
        """Sum the table under every labelling. `excess` is as for `add`, but by unit."""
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
        """Add a chunk of rows. `excess` is each row's chance of being marked, less the mean chance."""
        points = Points.of(rows, self._frame)
        self._near.add(points, words, len(rows))
        if excess is None:
            return
        for positions, specs in self._near.groups(points).values():
            scores = box_row_sums(points, self._box_rows, specs, excess[None], self._runtime)[:, 0]
            marked, everything = _marked_sums(scores, words, self._runtime)
            self._marked_scores[positions] += marked
            self._all_scores[positions] += everything

    def estimates(self) -> Estimates:
        """Return twice the sum of k w_i w_j, with w = 1 / m on marked rows and -1 / n on the others."""
        sums, share = self._near.sums, self._marked / self._rows
        variance = share * (1 - share)
        centred = (1 - 2 * share) * sums.both - share * sums.split
        centred += sums.total[:, None] * (share**2 + variance / (self._rows - 1))  # This centres the null.
        centred -= self._marked_scores - share * self._all_scores
        scale = 2 / (self._rows * variance) ** 2
        return self._near.estimates(centred * scale, float(np.max(scale * share)) * 4)
