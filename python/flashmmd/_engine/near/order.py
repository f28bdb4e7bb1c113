"""A label-blind order of the pooled rows in which near ones come together."""

from collections.abc import Callable

import numpy as np

from ..._base.scratch import scratch_array
from ..._base.types import Array, Floats, Ints
from ..._rows.reader import Reader
from ..._rows.samples import Samples
from ..._units.label_stream import chunk_rows
from ..components import as_points, leading_whitener, products
from ..frame import subtract
from ..runtime import Runtime

_MOST_AXES = 16  # a tree is about this deep, so it has no use for more
_FIT_ROWS, _FIT_VALUES = 2048, 1 << 21
_TREE_ROWS = 1 << 24  # more rows are dealt out at random to several trees
_FARTHEST = 1e30  # in typical deviations; float32 holds sums of it
_FIT_REACH = 30


def reader_of(rows: Array) -> Reader:
    return Reader.of(Samples({"z": rows}, is_streamed=True))


def _sketch(sample: Array, runtime: Runtime) -> tuple[int, Callable[[Array], Floats]]:
    """A map to a few coordinates that keep what they can of the distances; and how many they are."""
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
    """Positions in `shuffle`. Each aligned run of a power of two of them, from `leaf_rows` up, is a box."""
    fitted = min(_FIT_ROWS, max(256, _FIT_VALUES // reader.columns))
    axes, project = _sketch(reader.take(shuffle[:fitted]), runtime)
    positions, tree_rows = np.empty(len(shuffle), np.int64), max(_TREE_ROWS, leaf_rows)
    for start in range(0, len(shuffle), tree_rows):
        own = shuffle[start : start + tree_rows]
        sketch, filled = scratch_array((len(own), axes), np.float32), 0
        for rows in reader.chunks(chunk_rows(reader.columns, 1), own):
            sketch[filled : filled + len(rows)] = project(rows)
            filled += len(rows)
        positions[start : start + len(own)] = start + runtime.runner.nearby_order(sketch, leaf_rows)
    return positions
