"""Chooses the one kernel of an explanation, with a bandwidth from the pooled distances."""

import numpy as np

from .._base.sparse import SparseRows
from .._base.types import Array
from .._engine.cpu import CpuBackend
from .._engine.frame import SAMPLE_ROWS, Extent, distance_frame
from .._engine.gram import MOST_ROWS_FOR_EXACT_QUANTILES
from .._engine.points import Points
from .._engine.row_sums import fixed_order
from .._engine.runtime import Runtime
from .._kernels.bandwidths import PooledDistances, median_grid
from .._kernels.bank import Grid, is_family, make_bank
from .._kernels.built_in import Kernel, Measure


def choose_kernel(
    kernel: Kernel | str | None, rows: Array, runtime: Runtime, is_mask: bool = False
) -> Kernel:
    """Return the caller's kernel. A family's bandwidth is the median distance between these rows."""
    chosen = "gaussian" if kernel is None else kernel
    bank = make_bank(chosen, Grid(median_grid, {}), n_bandwidths=1 if is_family(chosen) else None)
    if len(bank.templates) > 1:
        raise ValueError("This function takes one kernel or family name. Call it once for each.")
    bank.require_no_masks(is_mask)
    return bank.kernels({measure: _distances(rows, measure, runtime) for measure in bank.wanted_distances})[0]


def _distances(rows: Array, measure: Measure, runtime: Runtime) -> PooledDistances:
    backend, sample = CpuBackend(runtime), fixed_order(len(rows))[:SAMPLE_ROWS]
    points = Points.of(rows, distance_frame(Extent.of(rows, sample), rows.dtype == np.float32, np.inf))
    if len(rows) <= MOST_ROWS_FOR_EXACT_QUANTILES or isinstance(rows, SparseRows):
        return backend.exact_distances(points, measure)
    histogram = backend.survey(points, {measure: backend.pilot(points, measure, sample)})[measure]
    return histogram.distances(points.rows, points.frame.unit)
