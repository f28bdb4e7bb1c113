"""Explanations that stay within a budget of pairs. They may read the labels, as they test nothing."""

from collections.abc import Iterator

import numpy as np

from .._base.arrays import row_chunks
from .._base.seed import Seed, Stream
from .._base.types import Array, Bools, Floats, Ints
from .._engine.frame import SAMPLE_ROWS, Extent, Frame, distance_frame, subtract
from .._engine.near.box_pairs import block_row_sums
from .._engine.near.order import nearby_positions, reader_of
from .._engine.points import Points
from .._engine.runtime import Runtime
from .._explain.effect import EffectSize, pooled_effect_size
from .._kernels.built_in import Kernel, Measure
from .._units.label_stream import chunk_rows
from .rows import PooledRows

EFFECT_ROWS = 10_000  # of each sample
_FEWEST_BOXES, _MOST_BOXES, _MOST_BOX_VALUES = 16, 128, 8192


def _summary(space: Array, rows: Ints, frame: Frame, measure: Measure) -> Floats:
    """The rows' mean in the frame, and one more coordinate: what their spread adds to a distance."""

    def parts() -> Iterator[Floats]:
        return (
            subtract(space[rows[c]], frame.origin) / frame.unit for c in row_chunks(len(rows), space.shape[1])
        )

    centre = np.sum([part.sum(axis=0) for part in parts()], axis=0) / len(rows)
    if measure == Measure.L1:  # two normal values lie √2 times as far apart as one lies from their mean
        spread = (np.sqrt(2) - 1) * sum(np.abs(part - centre).sum() for part in parts()) / len(rows)
    else:
        spread = np.sqrt(sum(np.square(part - centre).sum() for part in parts()) / len(rows))
    return np.append(centre, spread)


def _centres(
    space: Array, in_x: Bools, frame: Frame, measure: Measure, runtime: Runtime
) -> tuple[Floats, Floats]:
    """A summary of each sample's rows in each box; and the share of either sample that it stands for."""
    boxes = min(_MOST_BOXES, max(_FEWEST_BOXES, _MOST_BOX_VALUES // space.shape[1]))
    box_rows = 1 << (-(-len(space) // boxes) - 1).bit_length()
    shuffle = Seed(0).generator(Stream.ROW_ORDER).permutation(len(space))
    order = shuffle[nearby_positions(reader_of(space), shuffle, box_rows, runtime)]
    centres, counts = [], []
    for start in range(0, len(space), box_rows):
        box = np.sort(order[start : start + box_rows])
        for side, own in enumerate((box[in_x[box]], box[~in_x[box]])):
            if len(own):
                centres.append(_summary(space, own, frame, measure))
                counts.append(len(own) * np.eye(2)[side])
    return np.array(centres), np.ascontiguousarray((np.array(counts) / np.sum(counts, axis=0)).T)


def approximate_row_means(
    space: Array, in_x: Bools, kernel: Kernel, block_rows: int | None, runtime: Runtime
) -> Floats:
    """As `row_means`, of rows in nearby order: over a row's own block, or without one over boxes' centres."""
    rows, columns = space.shape
    extent = Extent.of(space, np.linspace(0, rows - 1, min(rows, SAMPLE_ROWS)).astype(np.int64))
    frame = distance_frame(extent, True, getattr(kernel, "bandwidth", np.inf))
    sizes, means = np.array([[np.count_nonzero(in_x)], [np.count_nonzero(~in_x)]]), np.empty((2, rows))
    if block_rows is None:
        centres, shares = _centres(space, in_x, frame, kernel._measure, runtime)
        others = Points.of(centres, Frame(np.zeros(columns + 1), 1.0, frame.is_float32, 1.0))
    size = max(chunk_rows(columns, 1), block_rows or 0)
    for start in range(0, rows, size):
        own = slice(start, start + size)
        points = Points.of(space[own], frame)
        specs = points.specs([kernel])
        if block_rows is None:
            arguments = (
                np.pad(points.panels, [(0, 0), (0, 1), (0, 0)]),
                points.rows,
                others.panels,
                others.rows,
                specs,
                shares,
            )
            means[:, own] = runtime.runner.kernel_sums(*arguments, False, False)[0][0]
        else:
            weights = np.array([in_x[own], ~in_x[own]]) / sizes
            means[:, own] = block_row_sums(points, block_rows, specs, weights, runtime)[0]
    return means


def subset_effect_size(rows: PooledRows, seed: Seed, runtime: Runtime, clusters: Ints | None) -> EffectSize:
    """From a random subset of each sample, which leaves it unbiased and widens its interval."""
    rng, start, subsets = seed.generator(Stream.SPLIT), 0, []
    for size in rows.table.sizes:
        own = start + rng.choice(size, min(size, EFFECT_ROWS), replace=False)
        if clusters is not None and (clusters[own] == clusters[own[0]]).all():  # it takes two clusters
            own[-1] = start + np.argmax(clusters[start : start + size] != clusters[own[0]])
        subsets.append(np.sort(own))
        start += size
    chosen = np.concatenate(subsets)
    sizes = tuple(map(len, subsets))
    return pooled_effect_size(
        rows.standardised(chosen), sizes, runtime, None if clusters is None else clusters[chosen]
    )
