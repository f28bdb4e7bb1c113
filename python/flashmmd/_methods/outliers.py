"""Pulls in cells so far out that an unbounded statistic would see nothing else. It is label-blind."""

import numpy as np

from .._base.arrays import common_type, released_chunks
from .._base.remarks import how_to_undo, note
from .._base.scratch import scratch_copy
from .._base.seed import Seed, Stream
from .._rows.samples import Samples
from .guarding import numbered_columns

_WILD = 1000  # A column is pulled in if a cell lies this many widths of its middle 80% beyond that middle.
_REACH = 3  # Cells up to this many widths out stay as they are.
_QUANTILE_ROWS = 1024  # This many random rows give the middle 80%.


def without_wild_cells(samples: Samples, seed: Seed) -> Samples:
    (parts, extremes), rng = samples.for_checks(), seed.generator(Stream.REFERENCE)
    drawn = np.sort(rng.choice(samples.rows, min(samples.rows, _QUANTILE_ROWS), replace=False))
    m = len(parts[0])
    by_sample = parts[0][drawn[drawn < m]], parts[1][drawn[drawn >= m] - m]
    cells = np.concatenate([rows.reshape(len(rows), samples.columns) for rows in by_sample])
    tenth = max(len(cells) // 10, 1)
    low, high = np.sort(cells.T.astype(np.float64)).T[[tenth, -1 - tenth]]
    ends = np.concatenate(extremes).astype(np.float64)
    farthest = np.maximum(low - ends.min(axis=0), ends.max(axis=0) - high)
    is_wild = (high > low) & (farthest > _WILD * (high - low))
    if not is_wild.any():
        return samples
    parts = samples.on_host()
    low, high, width = low[is_wild], high[is_wild], (high - low)[is_wild]
    tamed = [scratch_copy(part, np.promote_types(common_type(parts), np.float32)) for part in parts]
    for part in tamed:
        for chunk in released_chunks(part):
            flat = part[chunk].reshape(-1, samples.columns)
            cells = flat[:, is_wild].astype(np.float64)
            inner = np.clip(cells, low - _REACH * width, high + _REACH * width)
            # A logarithm keeps far values apart from each other.
            beyond = np.log10(np.abs(cells - inner) + width) - np.log10(width)
            flat[:, is_wild] = inner + np.sign(cells - inner) * width * beyond
    columns = numbered_columns(np.flatnonzero(is_wild).tolist())
    note(f"Cells far beyond the rest would drown them, and were pulled in, in {columns}. {how_to_undo()}")
    return samples.holding(tamed)
