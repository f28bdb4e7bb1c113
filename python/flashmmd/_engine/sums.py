"""Sums of kernels over pairs of rows, which is what every engine returns."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from .._base.types import Floats
from .._kernels.built_in import Kernel

# This bounds the rounding of a statistic, relative to the three means whose difference it is.
FLOAT64_ROUNDING = 128 * np.finfo(np.float64).eps


def require_no_overflow(kernel: Kernel, *values: Floats | float) -> None:
    if not all(np.isfinite(value).all() for value in values):
        raise ValueError(f"{kernel} overflows on these rows. Rescale the data.")


def require_none_overflows(kernels: Sequence[Kernel], by_kernel: Floats) -> None:
    if not np.isfinite(by_kernel).all():
        for kernel, values in zip(kernels, by_kernel, strict=True):
            require_no_overflow(kernel, values)


@dataclass(frozen=True)
class PairSums:
    """Holds sums of each kernel, less its `origin`, over the pairs i < j. The first axis is the kernel."""

    split: Floats  # For each labelling, this sums the pairs with one marked row.
    both: Floats  # This sums those with two. Equal sample sizes do not need it, and may leave it 0.
    total: Floats  # This sums all pairs.
    squares: Floats  # This sums the square of the kernel itself over all pairs.
    # Where most pairs are of equal rows, the null is so narrow that their value would round it away.
    origin: Floats  # This is that value, or else 0.
    nonzero_share: Floats  # This share of the pairs still adds to the sums.
    walk_rounding: Floats  # The sweep engine's own steps may have moved a statistic this far.

    @classmethod
    def zeros(cls, kernels: int, labellings: int) -> "PairSums":
        split, both = np.zeros((kernels, labellings)), np.zeros((kernels, labellings))
        total, squares, origin, walk_rounding = np.zeros((4, kernels))
        return cls(split, both, total, squares, origin, np.ones(kernels), walk_rounding)

    def take(self, positions: list[int], other: "PairSums", theirs: list[int]) -> None:
        """Copy some kernels' sums from another bank's."""
        for field in fields(self):
            getattr(self, field.name)[positions] = getattr(other, field.name)[theirs]

    def rounding(self, rows: int) -> Floats:
        """Return the rounding of each kernel's mean. Its root mean square stands in where signs cancel."""
        size = 4 * np.sqrt(self.squares / (rows * (rows - 1) / 2))
        return np.asarray(FLOAT64_ROUNDING * np.where(np.isfinite(size), size, 0))

    def within(self) -> tuple[Floats, Floats]:
        """Return the sums over the ordered pairs of marked rows, and over those of the others."""
        second = self.total[:, None] - self.split
        second -= self.both
        second *= 2
        return 2 * self.both, second
