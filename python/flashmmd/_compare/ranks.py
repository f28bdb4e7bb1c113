"""Ranks the columns, and tests smooth scores of the ranks."""

import functools
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from .._base.arrays import row_chunks
from .._base.lazy import LazyArray
from .._base.machine import require_room_to_import
from .._base.scratch import scratch_array
from .._base.sparse import SparseRows
from .._base.types import Array, Bools, Floats, Ints
from .._engine.runtime import Runtime
from .contrasts import Contrasts

DEGREES = 4  # The polynomials stand for location, spread, skewness and tails.
_CELLS = 31  # These are equally wide in the normal score, to resolve the tails. One more holds missing cells.
_REACH = 3.2  # Normal scores beyond this share the end cells.
_STEPS = 1 << 16  # A table of normal scores with this many steps is far finer than the cells.
_MOST_RANKED_AT_ONCE = 4  # Sorting a long column takes up to 32 bytes a row.
_INDICATOR_RANGE = 0.3  # Two levels are then about as far apart as rows in opposite halves of a measurement.


def midranks(values: Array, runtime: Runtime) -> Array:
    """Return the ranks along the last axis of (variables, rows), as float32 shares between 0 and 1."""
    shares = scratch_array(values.shape, np.float32)
    for chunk in row_chunks(len(values), values.shape[1], min(runtime.threads, _MOST_RANKED_AT_ONCE)):
        part = values[chunk]
        if part.itemsize >= 8 and part.dtype != np.float64:  # float64 could round different values to one.
            part = np.array([np.unique(variable, return_inverse=True)[1] for variable in part], np.float64)
        dtype = np.promote_types(part.dtype, np.float32)
        shares[chunk] = runtime.runner.midranks(np.ascontiguousarray(part, dtype))
    return shares


def transposed(rows: Array, columns: Ints | None = None) -> Array:
    """Return a copy of shape (columns, rows), made in one pass over the rows."""
    if isinstance(rows, ColumnRanks) and columns is not None:
        return rows.of_columns(columns)
    copy = scratch_array((rows.shape[1] if columns is None else len(columns), len(rows)), rows.dtype)
    for chunk in row_chunks(len(rows), len(copy)):
        copy[:, chunk] = (rows[chunk] if columns is None else rows[chunk].take(columns, axis=1)).T
    return copy


def pooled_ranks(features: Array, is_measurement: Bools, runtime: Runtime) -> Array:
    """Return the features with each measurement replaced by its rank. L1 distances are then like Gower's.

    Sparse features get the ranks of `_sparse_ranks`, which serve only for distances.
    """
    if isinstance(features, SparseRows):
        return _sparse_ranks(features, features)
    ranks = scratch_array(features.shape, np.float32)
    for columns in runtime.progress.track(row_chunks(features.shape[1], len(features), multiple=16)):
        shares = midranks(transposed(features[:, columns]), runtime)
        for chunk in row_chunks(len(features), len(shares)):
            ranks[chunk, columns] = shares[:, chunk].T
    return _with_indicators(ranks, features, is_measurement)


def ranks_among(pooled: Array, features: Array, is_measurement: Bools) -> Array:
    """Return the ranks that `pooled_ranks` would give to new rows among the pooled ones."""
    if isinstance(pooled, SparseRows):
        return _sparse_ranks(pooled, SparseRows.of(features))
    ranks, features = np.empty(features.shape, np.float32), np.asarray(features)
    for j in np.flatnonzero(is_measurement):
        search = np.sort(pooled[:, j]).searchsorted
        ranks[:, j] = (search(features[:, j]) + search(features[:, j], "right")) / (2 * len(pooled))
    return _with_indicators(ranks, features, is_measurement)


def _sparse_ranks(pooled: SparseRows, features: SparseRows) -> Array:
    """Return the features' ranks among the pooled rows, less the rank of 0, so that they stay sparse."""
    known, wanted = pooled.by_column, features.by_column
    ranks = np.empty(wanted.nnz, np.float32)
    for j in np.flatnonzero(np.diff(wanted.indptr)).tolist():
        stored, places = known.data[known.indptr[j] : known.indptr[j + 1]], slice(*wanted.indptr[j : j + 2])
        values = np.append(wanted.data[places], np.zeros(1, wanted.dtype))
        search, zeros = np.sort(stored).searchsorted, len(pooled) - len(stored)
        twice = search(values) + search(values, "right") + np.where(values > 0, zeros, -zeros) * (values != 0)
        ranks[places] = (twice[:-1] - twice[-1]) / (2 * len(pooled))
    return cast(Array, SparseRows(type(wanted)((ranks, wanted.indices, wanted.indptr), shape=wanted.shape)))


class ColumnRanks(LazyArray):
    """The ranks of sparse features, as `pooled_ranks` gives those of dense ones. They are made when read."""

    def __init__(self, features: SparseRows, runtime: Runtime) -> None:
        self._features, self._runtime, self.shape = features, runtime, features.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.float32)

    def of_columns(self, columns: Ints) -> Array:
        """Return these columns' ranks as (columns, rows)."""
        return midranks(self._features.take(columns, axis=1).T, self._runtime)

    def cells(self, rows: Ints, columns: Ints) -> Array:
        return self.of_columns(columns).T[rows]


def _with_indicators(ranks: Array, features: Array, is_measurement: Bools) -> Array:
    indicators = np.flatnonzero(~is_measurement)
    for chunk in row_chunks(len(ranks) if len(indicators) else 0, len(indicators)):
        ranks[chunk, indicators] = _INDICATOR_RANGE * features[chunk, indicators]
    return ranks


@functools.cache
def _normal_table() -> Array:
    require_room_to_import("scipy.special")
    from scipy.special import ndtri

    return np.asarray(ndtri((np.arange(_STEPS + 1) + 0.5) / (_STEPS + 1)), np.float32)


def normal_scores_of(ranks: Array) -> Array:
    return np.asarray(_normal_table().take((ranks * _STEPS).astype(np.intp)))


def _cells_of(ranks: Array) -> Array:
    return np.asarray(np.clip((normal_scores_of(ranks) / (2 * _REACH) + 0.5) * _CELLS, 0, _CELLS - 1))


def _orthonormal_powers(positions: Floats, shares: Floats) -> Floats:
    """Return polynomials as (variables, degrees, cells). A degree is 0 if the values are too few for it."""
    powers = [np.ones_like(positions) / np.sqrt(shares.sum(axis=1, keepdims=True))]
    for _ in range(DEGREES):
        power = powers[-1] * positions
        for lower in 2 * powers:  # One round would leave rounding error behind.
            power = power - lower * np.sum(power * lower * shares, axis=1, keepdims=True)
        norm = np.sqrt(np.sum(power * power * shares, axis=1, keepdims=True))
        powers.append(power * np.where(norm > 1e-7, 1 / np.maximum(norm, 1e-7), 0))
    return np.stack(powers[1:], axis=1)


@dataclass(frozen=True)
class RankContrasts:
    """The contrasts in polynomials of degree 1 to 4, as (variables, degrees, labellings)."""

    uniform: Array  # These are polynomials of the rank, so the first is Wilcoxon's statistic.
    normal: Array  # These are polynomials of its normal score, so the second is Klotz's.
    missing: Array  # This is the contrast in missing cells, as (variables, labellings).
    cells: Array  # All of the above are functions of these (variables, rows).

    SCORES = 2 * DEGREES + 1

    @classmethod
    def of(cls, ranks: Array, contrasts: Contrasts, is_missing: Bools | None = None) -> "RankContrasts":
        cells = contrasts.cells(len(ranks), lambda chunk: _cells_of(ranks[chunk]))
        if is_missing is not None:
            cells[is_missing] = _CELLS
        shares = contrasts.shares(cells, _CELLS + 1)
        present = shares[:, :_CELLS].sum(axis=2)
        uniform = (2 * np.cumsum(present, axis=1) - present) / present.sum(axis=1, keepdims=True) - 1
        scores = np.zeros((len(cells), cls.SCORES, _CELLS + 1))
        scores[:, :DEGREES, :_CELLS] = _orthonormal_powers(uniform, present)
        centres = np.broadcast_to(np.linspace(-_REACH, _REACH, _CELLS), present.shape)
        scores[:, DEGREES:-1, :_CELLS] = _orthonormal_powers(centres, present)
        scores[:, -1, _CELLS] = 1
        z = contrasts.of_scores(cells, scores, shares)
        return cls(z[:, :DEGREES], z[:, DEGREES:-1], z[:, -1], cells)
