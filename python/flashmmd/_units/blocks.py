"""Cuts dependent rows into blocks of one length, which are far enough apart to be nearly independent.

Rows on either side of a border resemble each other, and only the observed labelling would keep all such
pairs together. So a gap follows each block.
"""

from dataclasses import dataclass

import numpy as np

from .._base.types import Bools, Ints
from .dependence import Dependence

# In units of the reach of the dependence. A period is a block and its gap.
_PERIOD, _SHORTEST_PERIOD, _GAP = 4, 2.5, 4 / 3
_FEWEST_BLOCKS = 5  # of a sample; to get so many, the period may be shorter
_MOST_BLOCKS = 512  # so that the table engine takes them
_STRETCHES = 12  # that are matched, where the samples take the same course


def _cut(strata: Ints, period: int, length: int) -> tuple[Bools, Ints]:
    """Of one sample's rows, stratum after stratum: which lie in a block, and its number."""
    starts, counts = np.unique(strata, return_index=True, return_counts=True)[1:]
    place, size = np.arange(len(strata)) - np.repeat(starts, counts), np.repeat(counts, counts)
    blocks = np.maximum(size // period, 1)
    block_start = (place * blocks // size * size + blocks - 1) // blocks
    return place - block_start < length, np.cumsum(place == block_start) - 1


@dataclass(frozen=True)
class BlockLayout:
    is_kept: Bools  # for each row of x and then y
    codes: Ints  # the block of each kept row
    strata: Ints | None  # of the kept rows
    length: int
    is_matched: bool  # whether the strata are matching stretches of the samples

    @classmethod
    def of(cls, found: Dependence, counts: list[int], strata: Ints | None) -> "BlockLayout":
        reach = found.reach
        period = int(np.clip(max(counts) // _FEWEST_BLOCKS, _SHORTEST_PERIOD * reach, _PERIOD * reach))
        period = max(period, sum(counts) // _MOST_BLOCKS + 1, 3)
        if found.run_alike:
            strata = np.concatenate([np.arange(count) * _STRETCHES // count for count in counts])
            period = min(period, min(counts) // _STRETCHES)
        gap = int(_GAP * min(reach, period / _SHORTEST_PERIOD))
        length = min(period - gap, *counts)
        parts = np.split(np.zeros(sum(counts), np.int64) if strata is None else strata, counts[:1])
        (x_kept, x_codes), (y_kept, y_codes) = (_cut(own, length + gap, length) for own in parts)
        is_kept, codes = np.append(x_kept, y_kept), np.append(x_codes, y_codes + x_codes[-1] + 1)
        return cls(
            is_kept, codes[is_kept], None if strata is None else strata[is_kept], length, found.run_alike
        )

    def description(self, noun: str) -> str:
        within = ", within matching stretches of the samples" * self.is_matched
        return f"blocks of {self.length:,} {noun} were permuted, with gaps between them{within}."
