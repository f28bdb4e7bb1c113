"""Scales the pooled rows to length 1, for the cosine metric. It is label-blind."""

import itertools
from typing import cast

import numpy as np

from .._base.arrays import released_chunks
from .._base.sparse import SparseRows, halves
from .._base.types import Array, Floats
from .._rows.samples import Samples

_SINGLE_ROUNDING = 1e-6  # Two float32 rows of one direction agree to this share once they are scaled.
_DOUBLE_ROUNDING = 1e-14  # Two float64 rows agree to this one.


def _merge_rounding(values: Floats, share: float) -> None:
    """Make values equal, in place, if they lie within this share of each other and of no others."""
    ordered = np.unique(values)
    starts = np.flatnonzero(np.append(True, np.diff(ordered) > share * np.abs(ordered[1:])))
    if len(starts) < len(ordered):
        counts = np.diff(starts, append=len(ordered))
        lowest, highest = (np.repeat(ordered[ends], counts) for ends in (starts, starts + counts - 1))
        merged = np.where(highest - lowest <= share * np.abs(lowest), lowest, ordered)
        values[:] = merged[np.searchsorted(ordered, values)]


def directions(pooled: Array, split: int, names: tuple[str, str]) -> Array:
    """Return the rows at length 1. Ranks would tell rows of one direction apart by their last digits."""
    values = pooled.stored_values if isinstance(pooled, SparseRows) else pooled
    with np.errstate(over="ignore"):
        is_single = all((values[at].astype(np.float32) == values[at]).all() for at in released_chunks(values))
    share = _SINGLE_ROUNDING if is_single else _DOUBLE_ROUNDING
    samples = Samples(dict(zip(names, halves(pooled, split), strict=True)), is_streamed=True)
    scaled = samples.unit_length().pooled_as_stored()
    if not isinstance(scaled, SparseRows):
        for column in scaled.T:
            _merge_rounding(column, share)
        return scaled
    matrix = scaled.by_column
    for start, stop in itertools.pairwise(np.unique(matrix.indptr).tolist()):
        _merge_rounding(matrix.data[start:stop], share)
    return cast(Array, SparseRows(matrix))
