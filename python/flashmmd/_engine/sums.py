"""Kernel sums over pairs, and the estimates of MMD² that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from .._kernels import Kernel
from .._types import Floats, Ints

# Bounds the rounding of a statistic, relative to the three means whose difference it is.
_FLOAT64_ROUNDING = 128 * np.finfo(np.float64).eps
_FLOAT32_ROUNDING = 1e-6


def require_no_overflow(kernel: Kernel, *values: Floats | float) -> None:
    if not all(np.isfinite(value).all() for value in values):
        raise ValueError(f"{kernel} overflows on these rows. Rescale the data.")


def require_none_overflows(kernels: Sequence[Kernel], by_kernel: Floats) -> None:
    if not np.isfinite(by_kernel).all():
        for kernel, values in zip(kernels, by_kernel, strict=True):
            require_no_overflow(kernel, values)


def float32_tolerance(values: Floats, ties: Floats) -> Floats:
    """Per kernel, how far float32 distances may part statistics that are equal in exact arithmetic.

    It is a small multiple of the null deviation. That is read from the spacing of the distinct values, as
    their overall spread would overstate it where the null has several modes far apart.
    """
    gaps = np.sort(np.diff(np.sort(values[:, :256]), prepend=values[:, :256].min(axis=1, keepdims=True)))
    distinct = np.count_nonzero(gaps > ties[:, None], axis=1)
    upper_quartile = gaps[np.arange(len(gaps)), -1 - distinct // 4]
    return np.asarray(_FLOAT32_ROUNDING * distinct * upper_quartile)


@dataclass(frozen=True)
class PairSums:
    """Sums of each kernel, less its `origin`, over the pairs i < j."""

    split: Floats  # (kernels, labellings): one row is marked
    both: Floats  # (kernels, labellings): both are. Equal sample sizes do not need it, and may leave it 0
    total: Floats  # (kernels,): all pairs
    squares: Floats  # (kernels,): all pairs, of the kernel itself squared
    # Where most pairs are of equal rows, the null is so narrow that their value would round it away.
    origin: Floats  # (kernels,): that value, or 0
    nonzero_share: Floats  # (kernels,): of the pairs that this leaves in the sums
    walk_rounding: Floats  # (kernels,): how far the sweep engine's own steps may have moved a statistic

    @classmethod
    def zeros(cls, kernels: int, labellings: int) -> "PairSums":
        shape = (kernels, labellings)
        return cls(
            np.zeros(shape),
            np.zeros(shape),
            np.zeros(kernels),
            np.zeros(kernels),
            np.zeros(kernels),
            np.ones(kernels),
            np.zeros(kernels),
        )

    def take(self, positions: list[int], other: "PairSums", theirs: list[int]) -> None:
        """Copy some kernels' sums from another bank's."""
        for field in fields(self):
            getattr(self, field.name)[positions] = getattr(other, field.name)[theirs]

    def rounding(self, rows: int) -> Floats:
        """Of a mean of each kernel itself. The root mean square stands in where both signs cancel."""
        size = 4 * np.sqrt(self.squares / (rows * (rows - 1) / 2))
        return np.asarray(_FLOAT64_ROUNDING * np.where(np.isfinite(size), size, 0))

    def _within(self) -> tuple[Floats, Floats]:
        second = self.total[:, None] - self.split
        second -= self.both
        second *= 2
        return 2 * self.both, second

    def unbiased(self, rows: int, marked: Ints) -> tuple[Floats, Floats]:
        """The statistics, and for each kernel how far rounding may have moved them."""
        m, n = marked.astype(np.float64), rows - marked.astype(np.float64)
        first, second = self._within()
        first /= m * (m - 1)
        second /= n * (n - 1)
        between = self.split * (2 / (m * n))
        size = sum(np.maximum(term.max(axis=1), -term.min(axis=1)) for term in (first, second, between))
        first += second
        first -= between
        tolerance = np.maximum(_FLOAT64_ROUNDING * size, self.rounding(rows) * self.nonzero_share)
        return first, tolerance + self.walk_rounding

    def biased(self, rows: int, marked: Ints, marked_diagonal: Floats, trace: Floats) -> Floats:
        m, n = marked.astype(np.float64), rows - marked.astype(np.float64)
        first, second = self._within()
        first += marked_diagonal - self.origin[:, None] * m
        second += trace[:, None] - marked_diagonal - self.origin[:, None] * n
        return np.asarray(first / m**2 + second / n**2 - 2 * self.split / (m * n))

    def paired(self, rows: int, pair_total: Floats) -> Floats:
        """For labellings that split every one of rows / 2 pairs, whose own terms are left out."""
        n = rows // 2
        total = self.total + (pair_total - n * self.origin)
        return np.asarray(2 * (total[:, None] - 2 * self.split) / (n * (n - 1)))
