"""Kernel sums between every two bins, from two batches of rows at a time."""

from collections.abc import Callable

import numpy as np

from .._engine.frame import Frame
from .._engine.points import PANEL_ROWS, Points
from .._engine.runtime import Runtime
from .._kernels import Kernel
from .._types import Array, Floats, Ints


def bin_sums(
    take: Callable[[Ints], Array],
    members: Ints,
    kernels: tuple[Kernel, ...],
    frame: Frame,
    batch: int,
    runtime: Runtime,
) -> Floats:
    """(kernels, bins, bins) sums over distinct rows. Bin a has the rows take(members[a])."""
    count, size = members.shape
    # A block is several whole bins, or a piece of one.
    step = max(1, batch // (size + -size % PANEL_ROWS))
    blocks = [
        (slice(first, first + step), members[first : first + step, start : start + batch])
        for first in range(0, count, step)
        for start in range(0, size, batch)
    ]

    def load(block: Ints) -> Points:
        padded = np.pad(block, [(0, 0), (0, -block.shape[1] % PANEL_ROWS)], mode="edge")
        return Points.of(take(padded.ravel()), frame)

    sums = np.zeros((len(kernels), count, count))
    for i, (a_bins, a_block) in enumerate(blocks):
        a = load(a_block)
        for b_bins, b_block in blocks[i:]:
            is_own = b_block is a_block
            b = a if is_own else load(b_block)
            with runtime.step(a_block.size * b_block.size / (2 if is_own else 1)):
                sums[:, a_bins, b_bins] += runtime.runner.bin_sums(
                    a.panels, a_block.shape[1], b.panels, b_block.shape[1], is_own, a.specs(kernels)
                )
    for upper in sums:
        upper += upper.T.copy()
    return sums
