"""Cuts the pairs into jobs. A tile of them touches only two spans of rows, and needs only their labels."""

import itertools
import math

import numpy as np

from ..._base.types import Floats

_SPAN_STEP = 512  # This is kStripColumns in csrc/cpu/routines.hpp.
_MOST_JOBS = 30_000  # More would burden the scheduler.
_JOBS_PER_SLOT = 4  # Several jobs for each worker even out their loads.
_SHORTEST_JOB_SECONDS = 0.5  # A shorter job is not worth sending to fill a worker.

# One span stands for the pairs within it, and two for the pairs between them. The first is never shorter.
Tile = tuple[range, ...]


def job_count(seconds: float, slots: int = 0) -> int:
    """Return how many jobs to cut this work into.

    Longer work gets more jobs, to suit more workers, and longer ones, which send back less per second. Sums
    of floats leave out `slots`, so that their rounding does not depend on the workers.
    """
    to_fill = min(_JOBS_PER_SLOT * slots, seconds / _SHORTEST_JOB_SECONDS)
    return min(math.ceil(max(2.5 * seconds**0.6, to_fill, 1)), _MOST_JOBS)


def even_ranges(work: Floats, jobs: int, step: int) -> list[range]:
    """Return at most `jobs` ranges of about equal work. Each entry of `work` stands for `step` numbers."""
    cuts = np.searchsorted(np.cumsum(work) - work / 2, np.linspace(0, work.sum(), jobs + 1)[1:-1])
    edges = (step * np.union1d(cuts, [0, len(work)])).tolist()
    return list(itertools.starmap(range, itertools.pairwise(edges)))


def tiles(rows: int, jobs: int) -> list[Tile]:
    """Return about `jobs` tiles. The small ones come last, where they even out the workers' loads."""
    per_side = round((math.sqrt(8 * jobs + 1) - 1) / 2)
    length = -(-rows // (per_side * _SPAN_STEP)) * _SPAN_STEP
    spans = [range(start, min(start + length, rows)) for start in range(0, rows, length)]
    unsorted: list[Tile] = [*itertools.combinations(spans, 2), *((span,) for span in spans)]
    return sorted(unsorted, key=lambda tile: -len(tile[0]) * len(tile[-1]) * len(tile))
