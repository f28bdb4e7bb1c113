"""Midranks, and smooth scores of them."""

import functools
from dataclasses import dataclass

import numpy as np

from .._base.arrays import row_chunks
from .._base.machine import require_room_to_import
from .._base.scratch import scratch_array
from .._base.types import Array, Bools, Floats, Ints
from .._engine.runtime import Runtime
from .contrasts import Contrasts

DEGREES = 4
# Cells are equally wide in the normal score, so that the tails are resolved. One more holds missing values.
_CELLS, _REACH = 31, 3.2
_STEPS = 1 << 16
_MOST_RANKED_AT_ONCE = 4  # long columns, as each takes up to 32 bytes a row to sort
# Two different levels are then about as far apart as two rows in opposite halves of a measurement.
_INDICATOR_RANGE = 0.3


def midranks(values: Array, runtime: Runtime) -> Array:
    """Along the last axis of (variables, rows), as float32 shares between 0 and 1."""
    shares = scratch_array(values.shape, np.float32)
    for chunk in row_chunks(
        len(values), values.shape[1], multiple=min(runtime.threads, _MOST_RANKED_AT_ONCE)
    ):
        own = values[chunk]
        if own.itemsize >= 8 and own.dtype != np.float64:  # float64 could round different values to one
            own = np.array([np.unique(variable, return_inverse=True)[1] for variable in own], np.float64)
        shares[chunk] = runtime.runner.midranks(
            np.ascontiguousarray(own, np.promote_types(own.dtype, np.float32))
        )
    return shares


def transposed(rows: Array, columns: Ints | None = None) -> Array:
    """As (columns, rows), read in one pass."""
    found = scratch_array((rows.shape[1] if columns is None else len(columns), len(rows)), rows.dtype)
    for chunk in row_chunks(len(rows), len(found)):
        found[:, chunk] = (rows[chunk] if columns is None else rows[chunk].take(columns, axis=1)).T
    return found


@dataclass(frozen=True)
class RankSpace:
    """Measurements as their ranks among the pooled rows. The L1 distance here is like Gower's."""

    reference: Array  # the pooled features, in any order
    is_measurement: Bools

    def own(self, features: Array, runtime: Runtime) -> Array:
        """`transform` for the reference's own rows, in any order, which is faster."""
        ranks = scratch_array(features.shape, np.float32)
        for chunk in row_chunks(features.shape[1], len(features), multiple=16):
            shares = midranks(transposed(features[:, chunk]), runtime)
            for own in row_chunks(len(features), len(shares)):
                ranks[own, chunk] = shares[:, own].T
        return self._with_indicators(ranks, features)

    def transform(self, features: Array) -> Array:
        ranks = np.empty(features.shape, np.float32)
        for j in np.flatnonzero(self.is_measurement):
            ascending = np.sort(self.reference[:, j])
            below, reached = (
                ascending.searchsorted(features[:, j]),
                ascending.searchsorted(features[:, j], "right"),
            )
            ranks[:, j] = (below + reached) / (2 * len(ascending))
        return self._with_indicators(ranks, features)

    def _with_indicators(self, ranks: Array, features: Array) -> Array:
        indicators = np.flatnonzero(~self.is_measurement)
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


def _orthonormal_powers(positions: Floats, shares: Floats) -> Floats:
    """(variables, DEGREES, cells). A degree that too few distinct values cannot support is 0."""
    found = [np.ones_like(positions) / np.sqrt(shares.sum(axis=1, keepdims=True))]
    for _ in range(DEGREES):
        power = found[-1] * positions
        for lower in 2 * found:  # twice, as one round leaves rounding behind
            power = power - lower * np.sum(power * lower * shares, axis=1, keepdims=True)
        norm = np.sqrt(np.sum(power * power * shares, axis=1, keepdims=True))
        found.append(power * np.where(norm > 1e-7, 1 / np.maximum(norm, 1e-7), 0))
    return np.stack(found[1:], axis=1)


@dataclass(frozen=True)
class RankContrasts:
    """Polynomials of degree 1 to 4, as (variables, degrees, labellings)."""

    uniform: Array  # in the rank, so the first is Wilcoxon's
    normal: Array  # in its normal score, so the second is Klotz's
    missing: Array  # (variables, labellings)
    cells: Array  # (variables, rows), of which all these are functions

    SCORES = 2 * DEGREES + 1

    @classmethod
    def of(cls, ranks: Array, contrasts: Contrasts, is_missing: Bools | None = None) -> "RankContrasts":
        cells = contrasts.cells(
            len(ranks),
            lambda own: np.clip((normal_scores_of(ranks[own]) / (2 * _REACH) + 0.5) * _CELLS, 0, _CELLS - 1),
        )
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
        found = contrasts.of_scores(cells, scores, shares)
        return cls(found[:, :DEGREES], found[:, DEGREES:-1], found[:, -1], cells)
