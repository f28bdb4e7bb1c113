"""Pulls in cells so far out that an unbounded statistic would see nothing else. It is label-blind."""

import numpy as np

from .._base.arrays import common_type, released_chunks
from .._base.remarks import note, undoing
from .._base.scratch import scratch_copy
from .._base.seed import Seed, Stream
from .._rows.samples import Samples
from .guarding import numbered_columns

# These count widths of a column's middle 80%.
_WILD = 1000  # A column with a cell this far out is pulled in.
_REACH = 3  # Cells up to this far out stay as they are.
_QUANTILE_ROWS = 1024


def without_wild_cells(samples: Samples, seed: Seed) -> Samples:
    parts = samples.on_host()
    drawn = np.sort(
        seed.generator(Stream.REFERENCE).choice(
            samples.rows, min(samples.rows, _QUANTILE_ROWS), replace=False
        )
    )
    rows = np.split(drawn, [np.searchsorted(drawn, len(parts[0]))])
    some = np.concatenate(
        [
            own[at].reshape(len(at), samples.columns)
            for own, at in zip(parts, (rows[0], rows[1] - len(parts[0])), strict=True)
        ]
    )
    tenth = max(len(some) // 10, 1)
    low, high = np.sort(some.T.astype(np.float64)).T[[tenth, -1 - tenth]]
    ends = np.concatenate(
        samples.holding(parts).extremes if samples.device is not None else samples.extremes
    ).astype(np.float64)
    is_wild = (high > low) & (
        np.maximum(low - ends.min(axis=0), ends.max(axis=0) - high) > _WILD * (high - low)
    )
    if not is_wild.any():
        return samples
    low, high, width = low[is_wild], high[is_wild], (high - low)[is_wild]
    tamed = [scratch_copy(own, np.promote_types(common_type(parts), np.float32)) for own in parts]
    for own in tamed:
        for chunk in released_chunks(own):
            flat = own[chunk].reshape(-1, samples.columns)
            cells = flat[:, is_wild].astype(np.float64)
            inner = np.clip(cells, low - _REACH * width, high + _REACH * width)
            # A logarithm keeps far values apart from each other.
            beyond = np.log10(np.abs(cells - inner) + width) - np.log10(width)
            flat[:, is_wild] = inner + np.sign(cells - inner) * width * beyond
    columns = numbered_columns(np.flatnonzero(is_wild).tolist())
    note(f"Cells far beyond the rest would drown them, and were pulled in, in {columns}. {undoing()}")
    return samples.holding(tamed)
