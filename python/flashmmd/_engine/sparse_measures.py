"""Distances and inner products between sparse rows, in time that follows the values which they share.

A measure is a sum over columns. Those that many rows of both sides fill go through the dense code, a few at a
time. In the others, each row first counts as if it met zeros, and that is corrected where two values meet.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.arrays import slices
from .._base.types import Array, Floats, Ints
from .._kernels.built_in import Measure

_MEETING_COST = 100  # Two stored values that meet cost as much as this many pairs of dense cells.
_COPY_COST = 50  # So many pairs cost as much as making one cell dense.
_CHUNK_VALUES = 1 << 19  # About this many dense cells, or meetings, are held at once.
_CANCELLED = 1 / 16  # A distance below this share of its rows' sizes has lost digits, and is taken again.
_TERMS = {Measure.L1: np.abs, Measure.L2: np.square}


def _row_sums(matrix: Any, values: Floats) -> Floats:
    sums, starts = np.zeros(matrix.shape[0]), matrix.indptr[:-1]
    is_filled = matrix.indptr[1:] > starts
    sums[is_filled] = np.add.reduceat(values, starts[is_filled])
    return sums


def _paired_sums(a: Any, b: Any, first: Ints, second: Ints, measure: Measure) -> Floats:
    sums, row_values = np.empty(len(first)), 1 + a.nnz // a.shape[0] + b.nnz // b.shape[0]
    for chunk in slices(len(first), max(1, _CHUNK_VALUES // row_values)):
        u, v = a[first[chunk]], b[second[chunk]]
        pairs = u.multiply(v) if measure == Measure.DOT else u - v
        sums[chunk] = _row_sums(pairs, pairs.data if measure == Measure.DOT else _TERMS[measure](pairs.data))
    return sums


def paired_measures(matrix: Any, first: Ints, second: Ints, measure: Measure) -> Floats:
    """Return the measure between rows first[i] and second[i] of a CSR matrix."""
    sums = _paired_sums(matrix, matrix, first, second, measure)
    return np.sqrt(sums) if measure == Measure.L2 else sums


def _l1_overlaps(a: Any, by_column: Any) -> Floats:
    """Return for each two rows the sum of min(|u|, |v|) over the columns in which u and v have one sign."""
    overlaps = np.empty((a.shape[0], by_column.shape[1]))
    meetings = int(np.diff(by_column.indptr)[a.indices].sum(dtype=np.int64))
    for chunk in slices(len(overlaps), max(1, len(overlaps) * _CHUNK_VALUES // max(meetings, 1))):
        rows = a[chunk]
        met = by_column[rows.indices]  # This has a row for each stored value, with the values that it meets.
        counts = np.diff(met.indptr)
        met.data *= np.repeat(np.sign(rows.data), counts)
        np.clip(met.data, 0, np.repeat(np.abs(rows.data), counts), out=met.data)
        merged = type(met)((met.data, met.indices, met.indptr[rows.indptr]), shape=overlaps[chunk].shape)
        overlaps[chunk] = merged.toarray()  # This adds up the entries that share a place.
    return overlaps


def _sums_of_rare_columns(a: Any, b: Any, measure: Measure) -> Floats:
    by_column = b.T.tocsr()
    shared: Floats = _l1_overlaps(a, by_column) if measure == Measure.L1 else (a @ by_column).toarray()
    if measure == Measure.DOT:
        return shared
    sizes = np.add.outer(*(_row_sums(side, _TERMS[measure](side.data)) for side in (a, b)))
    sums: Floats = sizes - 2 * shared
    first, second = np.nonzero(sums < _CANCELLED * sizes)
    sums[first, second] = _paired_sums(a, b, first, second, measure)
    return sums


def cross_measures(a: Any, b: Any, measure: Measure, of_dense: Callable[[Array, Array], Floats]) -> Floats:
    """Return the measure between each two rows of two CSR matrices. `of_dense` does so for two arrays."""
    (p, columns), q = a.shape, b.shape[0]
    meetings = np.bincount(a.indices, minlength=columns) * np.bincount(b.indices, minlength=columns)
    is_common = _MEETING_COST * meetings > p * q + _COPY_COST * (p + q)
    common, rare = np.flatnonzero(is_common), np.flatnonzero(~is_common)
    sums = _sums_of_rare_columns(*((a[:, rare], b[:, rare]) if len(common) else (a, b)), measure)
    a, b = a[:, common].tocsc(), b[:, common].tocsc()
    for chunk in slices(len(common), max(1, _CHUNK_VALUES // (p + q))):
        part = of_dense(a[:, chunk].toarray(), b[:, chunk].toarray())
        sums += np.square(part) if measure == Measure.L2 else part
    return np.sqrt(sums) if measure == Measure.L2 else sums
