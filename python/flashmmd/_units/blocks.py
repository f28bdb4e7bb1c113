"""Cuts dependent rows into blocks of one length, which are far enough apart to be nearly independent.

Rows on either side of a border resemble each other, and only the observed labelling would keep all such
pairs together. So a gap follows each block.
"""

from dataclasses import dataclass

import numpy as np

from .._base.types import Bools, Ints
from .dependence import Dependence

_PERIOD = 4  # A block and its gap together are this many times the reach of the dependence.
_SHORTEST_PERIOD = 2.5  # The period may shrink to this many reaches, to give enough blocks.
_GAP = 4 / 3  # A gap is this many reaches long.
_FEWEST_BLOCKS = 5  # A sample should have this many.
_MOST_BLOCKS = 512  # With no more than this, the table engine takes them.
_STRETCHES = 12  # Samples that take the same course are matched in this many stretches.


def _cut(strata: Ints, period: int, length: int) -> tuple[Bools, Ints]:
    """Return which of a sample's rows, listed stratum after stratum, lie in a block, and its number."""
    starts, counts = np.unique(strata, return_index=True, return_counts=True)[1:]
    place, size = np.arange(len(strata)) - np.repeat(starts, counts), np.repeat(counts, counts)
    blocks = np.maximum(size // period, 1)
    block_start = (place * blocks // size * size + blocks - 1) // blocks
    return place - block_start < length, np.cumsum(place == block_start) - 1


@dataclass(frozen=True)
class BlockLayout:
    is_kept: Bools  # This has an entry for each row of x and then y.
    codes: Ints  # This is the block of each kept row.
    strata: Ints | None  # This is the stratum of each kept row.
    length: int
    is_matched: bool  # This says that the strata are matching stretches of the samples.

    @classmethod
    def of(cls, dependence: Dependence, counts: list[int], strata: Ints | None) -> "BlockLayout":
        reach = dependence.reach
        period = int(np.clip(max(counts) // _FEWEST_BLOCKS, _SHORTEST_PERIOD * reach, _PERIOD * reach))
        period = max(period, sum(counts) // _MOST_BLOCKS + 1, 3)
        if dependence.run_alike:
            strata = np.concatenate([np.arange(count) * _STRETCHES // count for count in counts])
            period = min(period, min(counts) // _STRETCHES)
        gap = int(_GAP * min(reach, period / _SHORTEST_PERIOD))
        length = min(period - gap, *counts)
        parts = np.split(np.zeros(sum(counts), np.int64) if strata is None else strata, counts[:1])
        (x_kept, x_codes), (y_kept, y_codes) = (_cut(part, length + gap, length) for part in parts)
        is_kept, codes = np.append(x_kept, y_kept), np.append(x_codes, y_codes + x_codes[-1] + 1)
        kept_strata = None if strata is None else strata[is_kept]
        return cls(is_kept, codes[is_kept], kept_strata, length, dependence.run_alike)

    def description(self, noun: str, fate: str) -> str:
        within = ", within matching stretches of the samples" * self.is_matched
        return f"blocks of {self.length:,} {noun} were {fate}, with gaps between them{within}."
