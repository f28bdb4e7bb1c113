"""The table between units whose rows are read two chunks at a time."""

import functools
import itertools
from collections.abc import Callable

import numpy as np

from ..._base.types import Array, Floats, Ints
from ..._kernels.built_in import Kernel, Measure
from ..frame import Frame
from ..points import Points
from ..runtime import Runtime
from ..terms import Terms, exact_term, float32_term


def _passes(points: Points, kernels: tuple[Kernel, ...]) -> list[Terms]:
    """Return the terms of one pass for the distances, and of one for the inner products."""
    specs = points.specs(kernels)
    terms = [float32_term(kernel, points, k) or exact_term(specs[k], k) for k, kernel in enumerate(kernels)]
    groups = ([t for t in terms if (t.spec[1][1] == Measure.DOT) == is_dot] for is_dot in (False, True))
    return [Terms(group) for group in groups if group]


def chunked_table(
    take: Callable[[Ints], Array],
    rows: Ints,
    sizes: Ints,
    kernels: tuple[Kernel, ...],
    frame: Frame,
    chunk_rows: int,
    runtime: Runtime,
) -> Floats:
    """Return upper triangular (kernels, units, units) sums. take(rows) lists units of these sizes in turn."""
    starts, tables = np.append(0, np.cumsum(sizes)), np.zeros((len(kernels), len(sizes), len(sizes)))

    def units_in(start: int) -> tuple[slice, Ints]:
        """Return the units that a chunk touches, and how many of its rows each holds."""
        counts = np.diff(np.clip(starts, start, start + chunk_rows))
        first, last = np.flatnonzero(counts)[[0, -1]]
        return slice(first, last + 1), counts[first : last + 1]

    read = functools.lru_cache(1)(lambda start: take(rows[start : start + chunk_rows]))
    tiles = itertools.combinations_with_replacement(range(0, len(rows), chunk_rows), 2)
    for first, second in runtime.progress.track(tiles):
        a, (a_units, a_sizes) = read(first), units_in(first)
        (b_units, b_sizes), skipped = units_in(second), len(a_sizes) * (second > first)
        points = Points.of(np.vstack([a, take(rows[second : second + chunk_rows])]) if skipped else a, frame)
        edges = np.cumsum([0, *itertools.chain(a_sizes[:skipped], b_sizes)])
        for terms in _passes(points, kernels):
            sums = runtime.runner.unit_table(*points.native, terms.specs, edges, 0, len(a_sizes), skipped)[0]
            tables[terms.positions, a_units, b_units] += sums[..., skipped:]
    return tables
