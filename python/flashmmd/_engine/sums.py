"""Kernel sums over pairs, and the estimates of MMD² that follow from them."""

from dataclasses import dataclass

import numpy as np

from .._types import Floats, Ints

# Bounds the rounding of a statistic, relative to the three means whose difference it is.
_FLOAT64_ROUNDING = 128 * np.finfo(np.float64).eps
_FLOAT32_ROUNDING = 1e-6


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
    """Sums of each kernel over the pairs i < j."""

    split: Floats  # (kernels, labellings): one row is marked
    both: Floats  # (kernels, labellings): both are. Equal sample sizes do not need it, and may leave it 0
    total: Floats  # (kernels,): all pairs
    squares: Floats  # (kernels,): all pairs, of the kernel squared

    @classmethod
    def zeros(cls, kernels: int, labellings: int) -> "PairSums":
        shape = (kernels, labellings)
        return cls(np.zeros(shape), np.zeros(shape), np.zeros(kernels), np.zeros(kernels))

    def _within(self) -> tuple[Floats, Floats]:
        return 2 * self.both, 2 * (self.total[:, None] - self.split - self.both)

    def unbiased(self, rows: int, marked: Ints) -> tuple[Floats, Floats]:
        """The statistics, and for each kernel how far rounding may have moved them."""
        m, n = marked.astype(np.float64), rows - marked.astype(np.float64)
        first, second = self._within()
        first /= m * (m - 1)
        second /= n * (n - 1)
        between = self.split * (2 / (m * n))
        # The root mean square stands in where a kernel of both signs cancels within the sums.
        size = 4 * np.sqrt(self.squares / (rows * (rows - 1) / 2))
        size = np.where(np.isfinite(size), size, 0)
        size = np.maximum(size, sum(np.abs(term).max(axis=1) for term in (first, second, between)))
        first += second
        first -= between
        return first, _FLOAT64_ROUNDING * size

    def biased(self, rows: int, marked: Ints, marked_diagonal: Floats, trace: Floats) -> Floats:
        m, n = marked.astype(np.float64), rows - marked.astype(np.float64)
        first, second = self._within()
        first += marked_diagonal
        second += trace[:, None] - marked_diagonal
        return np.asarray(first / m**2 + second / n**2 - 2 * self.split / (m * n))

    def paired(self, rows: int, pair_total: Floats) -> Floats:
        """For labellings that split every one of rows / 2 pairs, whose own terms are left out."""
        n = rows // 2
        return np.asarray(2 * ((self.total + pair_total)[:, None] - 2 * self.split) / (n * (n - 1)))
