"""Sums over a band of the pairs of rows, for MMDAggInc."""

import numpy as np

from ..._base.machine import require_memory
from ..._kernels.built_in import Kernel, smallest_bandwidth
from ..._rows.reader import Reader
from ..._units.label_stream import LabelStream, chunk_rows
from ..._units.labellings import BLOCK_ROWS
from ..._units.permutations import Permutations
from .. import costs
from ..count.counter import Counter
from ..cpu import CpuBackend
from ..estimates import Estimates, paired
from ..frame import SAMPLE_ROWS
from ..points import Points
from ..reference import Reference
from ..runtime import Runtime
from .sums import NearPairs, NearSums


def band_estimates(
    reader: Reader,
    reference: Reference,
    swaps: Permutations,
    kernels: tuple[Kernel, ...],
    diagonals: int,
    runtime: Runtime,
) -> Estimates:
    """Return the incomplete MMD². Rows 2i and 2i + 1 of `order` are a pair, which each labelling splits."""
    order, labellings = swaps.order, swaps.labellings
    costs.require_workspace(BLOCK_ROWS, len(kernels), labellings.count, runtime.threads)
    frame = reference.frame(smallest_bandwidth(kernels))
    points, sample = Points.of(reference.rows, frame), np.arange(min(SAMPLE_ROWS, len(reference.rows)))
    measures = sorted({kernel._measure for kernel in kernels})
    pilots = {measure: CpuBackend(runtime).pilot(points, measure, sample) for measure in measures}
    plan = Counter(points, pilots, runtime).planner
    binnings = {m: (p.histogram.slot_map, plan(kernels, m).first_bins()) for m, p in pilots.items()}
    near = NearSums(kernels, frame, binnings, NearPairs(2, 1, diagonals), labellings.count, False, runtime)

    labels, start = LabelStream(labellings, len(order), runtime.runner), 0
    overlap = -(-2 * diagonals // BLOCK_ROWS) * BLOCK_ROWS
    window = np.empty((0, reader.columns), reader.dtype)
    size = max(chunk_rows(reader.columns, labellings.count), overlap)
    # A window's rows and its labels are each held twice, and its points once.
    row_bytes = reader.columns * (2 * reader.dtype.itemsize + 4) + labellings.count / 4
    require_memory(min(size + overlap, len(order)) * row_bytes, "Use fewer diagonals, resamples or columns.")
    for chunk in runtime.progress.track(reader.chunks(size, order), -(-len(order) // size)):
        window = np.concatenate([window, chunk])
        stop = start + len(window)
        if leading := len(window) - (overlap if stop < len(order) else 0):
            near.add(Points.of(window, frame), labels.words(start, stop), leading)
        window, start = window[leading:], start + leading
    couples = diagonals * (len(order) // 2) - diagonals * (diagonals + 1) // 2
    return near.estimates(paired(near.sums.total, near.sums.split, couples), 3 / couples)
