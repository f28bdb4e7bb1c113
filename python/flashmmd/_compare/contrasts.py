"""Standardised differences between the samples in scores of the rows, under every labelling."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._base.machine import require_memory
from .._base.types import Array, Floats, Words
from .._engine import costs
from .._engine.plan import MOST_TABLE_UNITS
from .._engine.runtime import Runtime
from .._units.design_labellings import of_units, units_of
from .._units.label_stream import LabelStream, chunk_rows
from .._units.labellings import BLOCK_ROWS
from .._units.permutations import Permutations
from .views import Gauge

MOST_CELLS = 256
_CHUNK_CELLS, _CHUNK_CONTRASTS = 1 << 19, 1 << 18
_STREAMED_BYTES, _STREAMED_CONTRASTS = 1 << 27, 1 << 21
_LINEAR_CELLS, _LINEAR_REACH = 16, 4.0  # the reach is in standard deviations
_NO_VARIANCE = 1e-18


@dataclass(frozen=True)
class Contrasts:
    """A variable sorts the shuffled rows into cells, and a score gives each cell a number."""

    labels: LabelStream | Words  # of the rows, or of the units
    unit_of_row: NDArray[np.uint16]  # all 0 where the labels are of the rows
    units: int
    gauge: Gauge
    permutations: Permutations
    runtime: Runtime

    @classmethod
    def of(cls, permutations: Permutations, runtime: Runtime) -> "Contrasts":
        labellings, rows, design = (
            permutations.labellings,
            len(permutations.order),
            units_of(permutations.labellings),
        )
        require_memory(
            labellings.count * (min(rows, BLOCK_ROWS) / 8 + 32 * MOST_CELLS), "Use fewer resamples."
        )
        gauge = Gauge.of(permutations, runtime)
        if design is None or len(design.observed) > MOST_TABLE_UNITS:
            labels = LabelStream(labellings, rows, runtime.runner)
            return cls(labels, np.zeros(rows, np.uint16), 1, gauge, permutations, runtime)
        words = of_units(labellings).words(runtime.runner, 0, labellings.count)
        return cls(
            words, design.unit_of_row.astype(np.uint16), len(design.observed), gauge, permutations, runtime
        )

    def shares(self, cells: Array, size: int) -> Floats:
        """Each unit's rows in each cell, as shares of all rows: (variables, cells, units)."""
        cells = np.ascontiguousarray(cells)
        return self.runtime.runner.count_cells(cells, size, self.unit_of_row, self.units) / len(cells[0])

    @property
    def labellings(self) -> int:
        return self.permutations.labellings.count

    def chunks(self, variables: int, scores: int, value_bytes: int = 1) -> Iterator[slice]:
        """Variables few enough for their cells and contrasts to stay small."""
        rows = len(self.permutations.order)
        # Streamed labels are drawn anew for each chunk, so those chunks are as large as memory allows.
        is_streamed = rows > chunk_rows(1, self.labellings)
        cells, contrasts = (
            (_STREAMED_BYTES // value_bytes, _STREAMED_CONTRASTS)
            if is_streamed
            else (_CHUNK_CELLS, _CHUNK_CONTRASTS)
        )
        step = max(2, min(cells // rows, contrasts // (scores * self.labellings)))
        return (slice(start, min(start + step, variables)) for start in range(0, variables, step))

    def cells(self, variables: int, make: Callable[[slice], Array]) -> Array:
        """(variables, rows) of uint8, made a few variables at a time so that the temporaries stay small."""
        cells = np.empty((variables, len(self.permutations.order)), np.uint8)
        step = max(1, _CHUNK_CELLS // cells.shape[1])
        for start in range(0, variables, step):
            own = slice(start, min(start + step, variables))
            cells[own] = make(own)
        return cells

    def of_scores(self, cells: Array, scores: Floats, by_unit: Floats) -> Array:
        """From (variables, scores, cells) to (variables, scores, labellings), in float32."""
        shares = by_unit.sum(axis=2)
        scores = scores - np.einsum("vsc,vc->vs", scores, shares)[..., None]
        variance = np.einsum("vsc,vc->vs", scores * scores, shares)[..., None]
        rows, marked = cells.shape[1], self.permutations.smaller_size
        variance *= marked * (rows - marked) / (rows - 1)
        scores *= np.where(variance > _NO_VARIANCE, 1 / np.sqrt(np.maximum(variance, _NO_VARIANCE)), 0)
        if isinstance(self.labels, LabelStream):
            sums = self._row_sums(cells, scores, self.labels)
        else:
            unit_scores = np.einsum("vsc,vcu->vsu", scores * rows, by_unit).reshape(-1, self.units)
            sums = self.runtime.runner.marked_sums(unit_scores, self.labels).reshape(*scores.shape[:2], -1)
        return (
            sums if self.permutations.is_plain else _restandardised(sums, self.permutations.yardsticks)
        ).astype(np.float32)

    def _row_sums(self, cells: Array, scores: Floats, labels: LabelStream) -> Floats:
        sums, size = np.zeros((*scores.shape[:2], self.labellings)), chunk_rows(1, self.labellings)
        for start in range(0, cells.shape[1], size):
            own, words = (
                np.ascontiguousarray(cells[:, start : start + size]),
                labels.words(start, start + size),
            )
            for span in itertools.starmap(slice, costs.labelling_chunks(self.labellings)):
                sums[..., span] += self.runtime.runner.score_sums(
                    own, scores, np.ascontiguousarray(words[:, span])
                )
        return sums

    def of_shared(self, cells: Array, scores: Floats) -> Array:
        """With the same (scores, cells) for every variable."""
        repeated = np.broadcast_to(scores, (len(cells), *scores.shape))
        return self.of_scores(cells, repeated, self.shares(cells, scores.shape[1]))

    def of_values(self, variables: int, values: Callable[[slice], Array]) -> Array:
        """A contrast in each variable's mean, with its outliers pulled in. `values` makes their rows."""
        cells = self.cells(variables, lambda own: _linear_cells(values(own)))
        return self.of_shared(cells, np.arange(_LINEAR_CELLS, dtype=np.float64)[None])[:, 0]


def _linear_cells(values: Array) -> Array:
    centred = values - values.mean(axis=1, keepdims=True)
    deviation = np.sqrt(np.einsum("vn,vn->v", centred, centred) / values.shape[1])[:, None]
    centred *= _LINEAR_CELLS / (2 * _LINEAR_REACH) / np.maximum(deviation, 1e-6)
    # The odd offset keeps the mean, where many rows may lie, off the edge of a cell.
    centred += _LINEAR_CELLS / 2 + 0.03
    return np.asarray(np.clip(centred, 0, _LINEAR_CELLS - 1, out=centred))


def _restandardised(sums: Floats, yardsticks: slice) -> Floats:
    """Strata and groups change the null mean and deviation, so read them from the labellings."""
    tamed = np.partition(sums[..., yardsticks], (1, -2), axis=-1)
    if sums.shape[-1] > 4:
        tamed[..., 0], tamed[..., -1] = tamed[..., 1], tamed[..., -2]
    deviation = tamed.std(axis=-1, keepdims=True)
    scale = np.where(deviation > 1e-7, 1 / np.maximum(deviation, 1e-7), 0)
    return np.asarray((sums - tamed.mean(axis=-1, keepdims=True)) * scale)
