"""The passes of the table engine on one GPU (csrc/cuda/table.hpp)."""

from __future__ import annotations

import enum
from typing import TYPE_CHECKING

import numpy as np

from ..._base import gpu
from ..._base.types import Floats, Ints, TermSpec
from ..._kernels.built_in import Measure
from .rows import DevicePoints

if TYPE_CHECKING:
    from ... import _cuda

FEWEST_TENSOR_COLUMNS = 256  # With fewer, writing the products out would cost more than it saves.


class Pairs(enum.IntEnum):
    """Which pairs (i, j) of a rectangle count."""

    ALL = 0
    DISTINCT = 1
    ASCENDING = 2


def suits_tensor_cores(columns: int, device: int) -> bool:
    return columns >= FEWEST_TENSOR_COLUMNS and gpu.facts(device).has_tensor_cores


def _sum(
    rows: DevicePoints,
    columns: DevicePoints,
    terms: list[TermSpec],
    corners: tuple[Ints | int, ...],
    cuts: Ints,
    pairs: Pairs,
    weights: tuple[Floats | None, Floats | None] = (None, None),
) -> tuple[_cuda.DeviceArray, Floats]:
    """Return the sums as (outputs, rectangles, segments), and the features' totals as one row."""
    runner, rectangles = rows.runner, np.column_stack(np.broadcast_arrays(*corners))
    # The L1 distance is no inner product, and beside it the Euclidean one costs only half as much again.
    may_multiply = rows.frame.is_float32 and all(kernel[1] != Measure.L1 for _, kernel, _, _ in terms)
    down, across = (
        (*points.native, None if own is None else runner.upload(np.ascontiguousarray(own, np.float64)))
        for points, own in zip((rows, columns), weights, strict=True)
    )
    on_tensor_cores = may_multiply and suits_tensor_cores(rows.columns, runner.device)
    sums, totals = runner.table(down, across, terms, rectangles, cuts, pairs, on_tensor_cores)
    return sums, totals[None]


def unit_table(
    points: DevicePoints, terms: list[TermSpec], starts: Ints, units: range, weights: Floats | None = None
) -> tuple[_cuda.DeviceArray, Floats]:
    """Return these rows of the upper triangular table between the units that begin at `starts`."""
    first, stop = starts[units.start : units.stop], starts[units.start + 1 : units.stop + 1]
    return _sum(
        points, points, terms, (first, stop, first, points.rows), starts, Pairs.ASCENDING, (weights, weights)
    )


def sums_by_column(
    rows: DevicePoints,
    columns: DevicePoints,
    terms: list[TermSpec],
    starts: Ints,
    pairs: Pairs,
    weights: Floats | None = None,
    span: range | None = None,
) -> tuple[Floats, Floats]:
    """Return each column's sums over each run of the weighted rows, as (outputs, runs, columns)."""
    first, stop = (0, columns.rows) if span is None else (span.start, min(span.stop, columns.rows))
    corners, no_cuts = (starts[:-1], starts[1:], first, stop), np.empty(0, np.int64)
    sums, totals = _sum(rows, columns, terms, corners, no_cuts, pairs, (weights, None))
    return rows.runner.download(sums)[..., first:stop], totals


def sums_within_runs(points: DevicePoints, terms: list[TermSpec], run_rows: int) -> Floats:
    """Return the sums over the pairs within each run of this many rows, as (outputs, runs)."""
    first = np.arange(0, points.rows, run_rows)
    corners, one_segment = (first, first + run_rows) * 2, np.array([0, points.rows])
    return points.runner.download(_sum(points, points, terms, corners, one_segment, Pairs.ASCENDING)[0])[
        ..., 0
    ]
