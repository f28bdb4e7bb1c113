"""Pulls in cells so far out that an unbounded statistic would see nothing else. It is label-blind."""

from typing import Any

import numpy as np

from .._base.arrays import common_type, released_chunks
from .._base.remarks import how_to_undo, note
from .._base.scratch import scratch_copy
from .._base.seed import Seed, Stream
from .._base.sparse import SparseRows, rows_at
from .._base.types import Array, Floats, Ints
from .._rows.samples import Samples
from .guarding import numbered_columns

_WILD = 1000  # A column is pulled in if a cell lies this many widths of its middle 80% beyond that middle.
_REACH = 3  # Cells up to this many widths out stay as they are.
_QUANTILE_ROWS = 1024  # This many random rows give the middle 80%.


def without_wild_cells(samples: Samples, seed: Seed) -> Samples:
    (parts, extremes), rng = samples.for_checks(), seed.generator(Stream.REFERENCE)
    drawn = np.sort(rng.choice(samples.rows, min(samples.rows, _QUANTILE_ROWS), replace=False))
    m, tenth = len(parts[0]), max(len(drawn) // 10, 1)
    by_sample = rows_at(parts[0], drawn[drawn < m]), rows_at(parts[1], drawn[drawn >= m] - m)
    cells, judged = _filled_columns(by_sample, samples.columns, tenth)
    low, high = np.sort(cells.T.astype(np.float64)).T[[tenth, -1 - tenth]]
    ends = np.concatenate(extremes)[:, judged].astype(np.float64)
    farthest = np.maximum(low - ends.min(axis=0), ends.max(axis=0) - high)
    is_wild = (high > low) & (farthest > _WILD * (high - low))
    if not is_wild.any():
        return samples
    low, high, width, wild = low[is_wild], high[is_wild], (high - low)[is_wild], judged[is_wild]
    parts = parts if samples.is_sparse else samples.on_host()
    dtype = np.promote_types(common_type(parts), np.float32)

    def pulled_in(cells: Floats) -> Array:
        inner = np.clip(cells, low - _REACH * width, high + _REACH * width)
        # A logarithm keeps far values apart from each other.
        beyond = np.log10(np.abs(cells - inner) + width) - np.log10(width)
        return np.asarray(inner + np.sign(cells - inner) * width * beyond, dtype)

    def tamed(part: Array) -> Array:
        if isinstance(part, SparseRows):
            return part.with_columns(wild, pulled_in(part.take(wild, axis=1).astype(np.float64)))
        copy = scratch_copy(part, dtype)
        for chunk in released_chunks(copy):
            flat = copy[chunk].reshape(-1, samples.columns)
            flat[:, wild] = pulled_in(flat[:, wild].astype(np.float64))
        return copy

    columns = numbered_columns(wild.tolist())
    note(f"Cells far beyond the rest would drown them, and were pulled in, in {columns}. {how_to_undo()}")
    return samples.holding(list(map(tamed, parts)))


def _filled_columns(parts: tuple[Any, ...], columns: int, tenth: int) -> tuple[Array, Ints]:
    """Return the stacked cells and their columns, without sparse columns whose middle is all zeros."""
    if not isinstance(parts[0], SparseRows):
        return np.concatenate([rows.reshape(len(rows), columns) for rows in parts]), np.arange(columns)
    filled = np.flatnonzero(sum(rows.column_counts for rows in parts) > tenth)
    return np.concatenate([rows.take(filled, axis=1) for rows in parts]), filled
