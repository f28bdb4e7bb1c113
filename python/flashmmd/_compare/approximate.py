"""Finds the witness within a budget of pairs. It tests nothing, so it may read the labels."""

from collections.abc import Iterator

import numpy as np

from .._base.arrays import row_chunks
from .._base.seed import Seed, Stream
from .._base.types import Array, Bools, Floats, Ints
from .._engine.frame import SAMPLE_ROWS, Extent, Frame, distance_frame, subtract
from .._engine.near.box_pairs import box_row_sums
from .._engine.near.order import nearby_positions, reader_of
from .._engine.points import Points
from .._engine.runtime import Runtime
from .._kernels.built_in import Kernel, Measure
from .._units.label_stream import chunk_rows

_CENTRE_VALUES = 8192  # Every row meets every centre, so wide rows get fewer boxes.


def _centre(space: Array, rows: Ints, frame: Frame, measure: Measure) -> Floats:
    """Return the rows' mean in the frame, and one more coordinate for what their spread adds to distances."""

    def chunks() -> Iterator[Floats]:
        for chunk in row_chunks(len(rows), space.shape[1]):
            yield subtract(space[rows[chunk]], frame.origin) / frame.unit

    mean = np.sum([chunk.sum(axis=0) for chunk in chunks()], axis=0) / len(rows)
    if measure == Measure.L1:  # Two normal values lie √2 times as far apart as one lies from their mean.
        return np.append(mean, (np.sqrt(2) - 1) * sum(np.abs(c - mean).sum() for c in chunks()) / len(rows))
    return np.append(mean, np.sqrt(sum(np.square(c - mean).sum() for c in chunks()) / len(rows)))


def _boxes(space: Array, in_x: Bools, runtime: Runtime) -> list[Ints]:
    """Return the rows of each sample in each box."""
    boxes = int(np.clip(_CENTRE_VALUES // space.shape[1], 16, 128))
    box_rows = 1 << (-(-len(space) // boxes) - 1).bit_length()
    shuffle = Seed(0).generator(Stream.ROW_ORDER).permutation(len(space))
    order = shuffle[nearby_positions(reader_of(space), shuffle, box_rows, runtime)]
    whole = (np.sort(order[start : start + box_rows]) for start in range(0, len(space), box_rows))
    return [part for box in whole for part in (box[in_x[box]], box[~in_x[box]]) if len(part)]


def approximate_row_means(
    space: Array, in_x: Bools, kernel: Kernel, box_rows: int | None, runtime: Runtime
) -> Floats:
    """Return each row's mean kernel value with each sample. The rows must be ordered by box.

    With `box_rows`, a row meets only the others in its box. Without, it meets the centres of all boxes.
    """
    rows, columns = space.shape
    extent = Extent.of(space, np.linspace(0, rows - 1, min(rows, SAMPLE_ROWS)).astype(np.int64))
    frame = distance_frame(extent, True, getattr(kernel, "bandwidth", np.inf))
    sizes, means = np.array([[np.count_nonzero(in_x)], [np.count_nonzero(~in_x)]]), np.empty((2, rows))
    if box_rows is None:
        boxes = _boxes(space, in_x, runtime)
        shares = np.array([[len(box) * (in_x[box[0]] == side) for box in boxes] for side in (1, 0)]) / sizes
        places = np.array([_centre(space, box, frame, kernel._measure) for box in boxes])
        centres = Points.of(places, Frame(np.zeros(columns + 1), 1.0, frame.is_float32, 1.0))
    size = max(chunk_rows(columns, 1), box_rows or 0)
    for chunk in runtime.progress.track(slice(start, start + size) for start in range(0, rows, size)):
        points = Points.of(space[chunk], frame)
        specs = points.specs([kernel])
        if box_rows is None:
            pairs = np.pad(points.panels, [(0, 0), (0, 1), (0, 0)]), points.rows, centres.panels, centres.rows
            means[:, chunk] = runtime.runner.kernel_sums(*pairs, specs, shares, False, False)[0][0]
        else:
            weights = np.array([in_x[chunk], ~in_x[chunk]]) / sizes
            means[:, chunk] = box_row_sums(points, box_rows, specs, weights, runtime)[0]
    return means
