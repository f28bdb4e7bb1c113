"""Finds a label-blind order of the pooled rows in which near ones come together."""

from collections.abc import Callable

import numpy as np

from ..._base.arrays import slices
from ..._base.scratch import scratch_array
from ..._base.types import Array, Floats, Ints
from ..._rows.reader import Reader
from ..._rows.samples import Samples
from ..._units.label_stream import chunk_rows
from ..components import as_points, leading_whitener, products
from ..frame import subtract
from ..runtime import Runtime

_MOST_AXES = 16  # A tree is about this deep, so it has no use for more.
_FIT_ROWS = 2048  # The axes are fitted to this many rows.
_FIT_VALUES = 1 << 21  # Wide rows are fewer, to keep to this many values.
_FIT_REACH = 30  # The fit clips rows at this many typical deviations, so that outliers claim no axis.
_FARTHEST = 1e30  # All other rows are clipped at this many, whose sums float32 still holds.
_TREE_ROWS = 1 << 24  # More rows are dealt out at random to several trees.


def reader_of(rows: Array) -> Reader:
    return Reader.of(Samples({"z": rows}, is_streamed=True))


def _sketch(sample: Array, runtime: Runtime) -> tuple[int, Callable[[Array], Floats]]:
    """Return how many coordinates a sketch has, and the map to those that keeps most of the distances."""
    origin = np.sort(sample, axis=0)[len(sample) // 2]
    deviations = np.abs(subtract(sample, origin)).max(axis=1)
    unit = max(float(np.median(deviations[deviations > 0])), 1e-300) if deviations.any() else 1.0

    def scaled(rows: Array, reach: float = _FARTHEST) -> Floats:
        limit = min(reach * unit, np.finfo(np.float64).max)
        return np.asarray(np.clip(subtract(rows, origin), -limit, limit) / unit)

    if sample.shape[1] <= _MOST_AXES or not deviations.any():
        return min(sample.shape[1], _MOST_AXES), lambda rows: scaled(rows)[:, :_MOST_AXES]
    fitted = scaled(sample, _FIT_REACH)
    axes = leading_whitener(fitted - fitted.mean(axis=0), _MOST_AXES, runtime)
    directions = as_points(axes / np.linalg.norm(axes, axis=1, keepdims=True))
    return len(axes), lambda rows: products(as_points(scaled(rows)), directions, runtime)


def nearby_positions(reader: Reader, shuffle: Ints, leaf_rows: int, runtime: Runtime) -> Ints:
    """Return positions in `shuffle`. Each aligned run of 2^k of them, from `leaf_rows` up, is a box."""
    fitted = min(_FIT_ROWS, max(256, _FIT_VALUES // reader.columns))
    axes, project = _sketch(reader.take(shuffle[:fitted]), runtime)
    positions, tree_rows = np.empty(len(shuffle), np.int64), max(_TREE_ROWS, leaf_rows)
    for start in range(0, len(shuffle), tree_rows):
        tree, size = shuffle[start : start + tree_rows], chunk_rows(reader.columns, 1)
        sketch, chunks = scratch_array((len(tree), axes), np.float32), slices(len(tree), size)
        for chunk, rows in zip(runtime.progress.track(chunks), reader.chunks(size, tree), strict=True):
            sketch[chunk] = project(rows)
        positions[start : start + len(tree)] = start + runtime.runner.nearby_order(sketch, leaf_rows)
    return positions
