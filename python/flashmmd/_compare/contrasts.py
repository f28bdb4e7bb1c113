"""A contrast is the standardised difference between the samples in some score of the rows.

A variable sorts the shuffled rows into cells, and a score gives each cell a number.
"""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from .._base.machine import require_statistics
from .._base.types import Array, Floats, Words
from .._engine import costs
from .._engine.plan import MOST_TABLE_UNITS
from .._engine.runtime import Runtime
from .._units.design_labellings import labellings_by_unit, moved_units
from .._units.label_stream import LabelStream, chunk_rows
from .._units.permutations import Permutations
from .views import Scorer

MOST_CELLS = 256  # A row's cell is one byte.
_CHUNK_CELLS = 1 << 19  # This many cells, and half as many contrasts, stay in the cache.
_STREAMED_BYTES = 1 << 27  # Streamed labels are drawn anew for each chunk, so those chunks are large.
_STREAMED_CONTRASTS = 1 << 21  # These take about as much memory, with their temporaries.
_LINEAR_CELLS = 16  # Rounding a number to this many steps loses about 2% of its variance.
_LINEAR_REACH = 4.0  # Values beyond this many standard deviations are pulled in.
NO_VARIANCE = 1e-18  # A smaller variance is rounding error.


class Contrasts:
    """Computes contrasts under every labelling."""

    weighs_tails = True  # Scores may then grow into the tails, as normal scores do.

    def __init__(self, permutations: Permutations, runtime: Runtime) -> None:
        self.permutations, self.runtime = permutations, runtime
        self.labellings, self.rows = permutations.labellings.count, len(permutations.order)
        self.sizes: tuple[float, ...] = permutations.sample_sizes
        require_statistics(MOST_CELLS, self.labellings)
        self.scorer, design = Scorer.of(permutations, runtime), moved_units(permutations.labellings)
        self._labels: LabelStream | Words
        if design is None or len(design.observed) > MOST_TABLE_UNITS:  # Each row's own label is read.
            self._labels = LabelStream(permutations.labellings, self.rows, runtime.runner)
            self._unit_of_row, self._units = np.zeros(self.rows, np.uint16), 1
        else:
            self._labels = labellings_by_unit(permutations.labellings).words(
                runtime.runner, 0, self.labellings
            )
            self._unit_of_row, self._units = design.unit_of_row.astype(np.uint16), len(design.observed)

    def shares(self, cells: Array, size: int) -> Floats:
        """Return the share of all rows in each cell of each unit, as (variables, cells, units)."""
        count = self.runtime.runner.count_cells
        return count(np.ascontiguousarray(cells), size, self._unit_of_row, self._units) / self.rows

    def chunks(self, variables: int, scores: int, value_bytes: int = 1) -> Iterator[slice]:
        """Yield the variables in chunks whose cells and contrasts stay small, and report the progress."""
        cells, contrasts = _CHUNK_CELLS, _CHUNK_CELLS // 2
        if self.rows > chunk_rows(1, self.labellings):
            cells, contrasts = _STREAMED_BYTES // value_bytes, _STREAMED_CONTRASTS
        step = max(2, min(cells // self.rows, contrasts // (scores * self.labellings)))
        return self.runtime.progress.track(_slices(variables, step))

    def cells(self, variables: int, make: Callable[[slice], Array]) -> Array:
        """Return bytes of shape (variables, rows). `make` gets a few variables at a time, to save memory."""
        cells = np.empty((variables, self.rows), np.uint8)
        for chunk in _slices(variables, max(1, _CHUNK_CELLS // self.rows)):
            cells[chunk] = make(chunk)
        return cells

    def of_scores(self, cells: Array, scores: Floats, unit_shares: Floats) -> Array:
        """Return the contrasts of (variables, scores, cells), as (variables, scores, labellings)."""
        shares, marked = unit_shares.sum(axis=2), self.permutations.smaller_size
        scores = scores - np.einsum("vsc,vc->vs", scores, shares)[..., None]
        variance = np.einsum("vsc,vc->vs", scores * scores, shares)[..., None]
        variance *= marked * (self.rows - marked) / (self.rows - 1)
        scores *= np.where(variance > NO_VARIANCE, 1 / np.sqrt(np.maximum(variance, NO_VARIANCE)), 0)
        if isinstance(self._labels, LabelStream):
            sums = self._row_sums(cells, scores, self._labels)
        else:
            unit_scores = np.einsum("vsc,vcu->vsu", scores * self.rows, unit_shares).reshape(-1, self._units)
            sums = self.runtime.runner.marked_sums(unit_scores, self._labels).reshape(*scores.shape[:2], -1)
        if not self.permutations.is_plain:
            sums = restandardised(sums, self.scorer.reference)
        return sums.astype(np.float32)

    def _row_sums(self, cells: Array, scores: Floats, labels: LabelStream) -> Floats:
        sums, size = np.zeros((*scores.shape[:2], self.labellings)), chunk_rows(1, self.labellings)
        for start in self.runtime.progress.track(range(0, self.rows, size)):
            chunk = np.ascontiguousarray(cells[:, start : start + size])
            words = labels.words(start, start + size)
            for span in itertools.starmap(slice, costs.labelling_chunks(self.labellings)):
                some_words = np.ascontiguousarray(words[:, span])
                sums[..., span] += self.runtime.runner.score_sums(chunk, scores, some_words)
        return sums

    def of_shared(self, cells: Array, scores: Floats) -> Array:
        """Return the contrasts of the same (scores, cells) for every variable."""
        repeated = np.broadcast_to(scores, (len(cells), *scores.shape))
        return self.of_scores(cells, repeated, self.shares(cells, scores.shape[1]))

    def of_values(self, variables: int, values: Callable[[slice], Array]) -> Array:
        """Return the contrast in each variable's mean. `values` makes a few variables at a time."""
        cells = self.cells(variables, lambda chunk: _linear_cells(values(chunk)))
        return self.of_shared(cells, np.arange(_LINEAR_CELLS, dtype=np.float64)[None])[:, 0]


def _slices(length: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def _linear_cells(values: Array) -> Array:
    centred = values - values.mean(axis=1, keepdims=True)
    deviation = np.sqrt(np.einsum("vn,vn->v", centred, centred) / values.shape[1])[:, None]
    centred *= _LINEAR_CELLS / (2 * _LINEAR_REACH) / np.maximum(deviation, 1e-6)
    # The odd offset keeps the mean, where many rows may lie, off the edge of a cell.
    centred += _LINEAR_CELLS / 2 + 0.03
    return np.asarray(np.clip(centred, 0, _LINEAR_CELLS - 1, out=centred))


def restandardised(sums: Floats, reference: slice) -> Floats:
    """Standardise over the labellings, since strata and groups change the null mean and deviation."""
    clipped = np.partition(sums[..., reference], (1, -2), axis=-1)
    if sums.shape[-1] > 4:
        clipped[..., 0], clipped[..., -1] = clipped[..., 1], clipped[..., -2]
    deviation = clipped.std(axis=-1, keepdims=True)
    scale = np.where(deviation > 1e-7, 1 / np.maximum(deviation, 1e-7), 0)
    return np.asarray((sums - clipped.mean(axis=-1, keepdims=True)) * scale)
