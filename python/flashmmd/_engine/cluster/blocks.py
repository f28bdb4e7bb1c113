"""Cuts the pairs into jobs. A block of them touches only two spans of rows, and needs only their labels."""

import itertools
import math

_SPAN_STEP = 512  # kStripColumns in csrc/cpu/routines.hpp
_MOST_JOBS = 30_000
_JOBS_PER_SLOT, _SHORTEST_JOB_SECONDS = 4, 0.5

# One span stands for the pairs within it, and two for the pairs between them. The first is never shorter.
Block = tuple[range, ...]


def job_count(seconds: float, slots: int = 0) -> int:
    """Longer work gets more jobs, for more workers, and longer ones, which return less per second of work.

    Sums of floats leave out `slots`, so that their rounding does not depend on the workers.
    """
    to_fill = min(_JOBS_PER_SLOT * slots, seconds / _SHORTEST_JOB_SECONDS)
    return min(math.ceil(max(2.5 * seconds**0.6, to_fill, 1)), _MOST_JOBS)


def blocks(rows: int, jobs: int) -> list[Block]:
    """About that many. The small ones come last, where they even out the workers' loads."""
    per_side = round((math.sqrt(8 * jobs + 1) - 1) / 2)
    length = -(-rows // (per_side * _SPAN_STEP)) * _SPAN_STEP
    spans = [range(start, min(start + length, rows)) for start in range(0, rows, length)]
    found: list[Block] = [*itertools.combinations(spans, 2), *((span,) for span in spans)]
    return sorted(found, key=lambda block: -len(block[0]) * len(block[-1]) * len(block))
