"""Finds each row's nearest neighbours among other rows, on the CPU, a GPU or an executor's workers."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._base.arrays import slices
from .._base.sparse import halves
from .._base.types import Array, Floats, Ints
from .._kernels.built_in import Measure
from .._rows.samples import Samples
from . import costs
from .cluster import tiles
from .cluster.gpu_jobs import gpu_runner
from .cluster.setting import Setting
from .cluster.totals import Result
from .cuda.backend import CudaBackend
from .cuda.rows import DevicePoints
from .devices import open_backend
from .frame import SAMPLE_ROWS, Extent, Frame, distance_frame
from .plan import choose_device, reads_sparse_rows
from .points import PANEL_ROWS, Points
from .row_sums import fixed_order
from .runtime import Runtime

_TILE_QUERIES = 256  # A tile of distances has this many rows.
_TILE_CANDIDATES = 4096  # It has this many columns, which makes 8 MB.


def nearest_rows(candidates: Array, queries: Array, count: int, runtime: Runtime) -> tuple[Ints, Floats, str]:
    """Return each query's nearest candidate, its `count` least Euclidean distances in order, and the device.

    Every query meets the same arithmetic, so the order of the queries changes nothing.
    """
    samples = Samples({"candidates": candidates, "queries": queries})
    is_sparse = samples.stays_sparse and reads_sparse_rows(runtime)
    pooled = samples.pooled_as_stored() if is_sparse else samples.pooled()
    extent = Extent.of(pooled, np.resize(fixed_order(len(candidates)), SAMPLE_ROWS))
    # Neighbours may be far closer than typical rows are, so float64 rows are never narrowed.
    frame = distance_frame(extent, pooled.dtype.itemsize <= 4, np.inf)
    known, asked = (Points.of(part, frame) for part in halves(pooled, len(candidates)))
    del pooled
    seconds = costs.gram_seconds(1, known.columns, 1, 0) * 2 * known.rows * asked.rows
    device = choose_device(runtime, None, 0 if is_sparse else seconds)
    if runtime.workers is not None:
        job = functools.partial(_job, device=device, rows=(known.rows, asked.rows), frame=frame, count=count)
        jobs = tiles.job_count(seconds, runtime.workers.slots())
        spans = tiles.even_ranges(np.ones(len(asked.panels)), jobs, PANEL_ROWS)
        nearest, least = _joined(runtime.workers.each(job, spans, [known.panels, asked.panels]))
    else:
        runner: Any = runtime.runner
        if isinstance(backend := open_backend(device, runtime), CudaBackend):
            known, asked, runner = backend.held(known), backend.held(asked), backend.runner
        else:
            runtime.announce(seconds, "For less work use fewer rows, or for more machines executor=.")
        chunks = runtime.progress.track(slices(asked.rows, _TILE_QUERIES))
        nearest, least = _joined(_search(runner, known, asked.span(c.start, c.stop), count) for c in chunks)
    return nearest, least * frame.unit, device


def _joined(results: Iterable[Result]) -> Result:
    return [np.concatenate(arrays) for arrays in zip(*results, strict=True)]


def _search(runner: Any, known: Points, asked: Points, count: int) -> Result:
    """Return the nearest candidates and the least distances of a few queries. The earlier row wins a tie."""
    nearest, least = np.zeros(asked.rows, np.int64), np.full((asked.rows, count), np.inf)
    for chunk in slices(known.rows, _TILE_CANDIDATES):
        tile = asked.measures(known.span(chunk.start, chunk.stop), Measure.L2, runner)
        nearest = np.where(tile.min(axis=1) < least[:, 0], chunk.start + tile.argmin(axis=1), nearest)
        tile.partition(min(count, tile.shape[1]) - 1, axis=1)
        least = np.sort(np.hstack([least, tile[:, :count]]), axis=1)[:, :count]
    return [nearest, least]


def _job(
    setting: Setting,
    span: range,
    known_panels: Array,
    asked_panels: Array,
    *,
    device: str,
    rows: tuple[int, int],
    frame: Frame,
    count: int,
) -> Result:
    """Return what `_search` does for a span of the queries, on a worker."""
    known = Points(np.require(known_panels, None, ["C", "A"]), rows[0], frame)
    asked = Points(np.require(asked_panels, None, ["C", "A"]), rows[1], frame).span(span.start, span.stop)

    def search(runner: Any, known: Points, asked: Points) -> Result:
        chunks = slices(asked.rows, _TILE_QUERIES)
        return _joined(_search(runner, known, asked.span(c.start, c.stop), count) for c in chunks)

    if device == "cpu":
        return search(setting.cpu(), known, asked)
    index = device.partition(":")[2]
    with gpu_runner(setting, int(index) if index else None) as runner:
        return search(runner, DevicePoints.uploaded(known, runner), DevicePoints.uploaded(asked, runner))
