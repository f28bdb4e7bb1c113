"""Cuts the pairs into jobs. A tile of them touches only two spans of rows, and needs only their labels."""

import itertools
import math

import numpy as np

from ..._base.types import Floats

_SPAN_STEP = 512  # kStripColumns in csrc/cpu/routines.hpp
_MOST_JOBS = 30_000
_JOBS_PER_SLOT, _SHORTEST_JOB_SECONDS = 4, 0.5

# One span stands for the pairs within it, and two for the pairs between them. The first is never shorter.
Tile = tuple[range, ...]


def job_count(seconds: float, slots: int = 0) -> int:
    """Longer work gets more jobs, for more workers, and longer ones, which return less per second of work.

    Sums of floats leave out `slots`, so that their rounding does not depend on the workers.
    """
    to_fill = min(_JOBS_PER_SLOT * slots, seconds / _SHORTEST_JOB_SECONDS)
    return min(math.ceil(max(2.5 * seconds**0.6, to_fill, 1)), _MOST_JOBS)


def even_ranges(work: Floats, jobs: int, step: int) -> list[range]:
    """At most that many, with about equal work. Each entry of `work` stands for `step` numbers."""
    cuts = np.searchsorted(np.cumsum(work) - work / 2, np.linspace(0, work.sum(), jobs + 1)[1:-1])
    return list(
        itertools.starmap(range, itertools.pairwise((step * np.union1d(cuts, [0, len(work)])).tolist()))
    )


def tiles(rows: int, jobs: int) -> list[Tile]:
    """About that many. The small ones come last, where they even out the workers' loads."""
    per_side = round((math.sqrt(8 * jobs + 1) - 1) / 2)
    length = -(-rows // (per_side * _SPAN_STEP)) * _SPAN_STEP
    spans = [range(start, min(start + length, rows)) for start in range(0, rows, length)]
    found: list[Tile] = [*itertools.combinations(spans, 2), *((span,) for span in spans)]
    return sorted(found, key=lambda tile: -len(tile[0]) * len(tile[-1]) * len(tile))
