"""Turns kernel sums into MMD². `Estimates` is all that the statistics learn of the engines."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.remarks import cannot_tell
from .._base.types import Floats, Ints
from .frame import Extent
from .sums import FLOAT64_ROUNDING, PairSums

NEGLIGIBLE_ROUNDING = 0.01  # Rounding is harmless while it stays below this share of the null deviation.
FEWEST_FOR_SPREAD = 20  # Fewer labellings than this do not show that deviation.
_FLOAT32_ROUNDING = 1e-6  # Float32 distances move a statistic by about this share of the null deviation.


@dataclass(frozen=True)
class Estimates:
    values: Floats  # The shape is (kernels, labellings).
    tolerance: Floats  # Values of a kernel that are closer than this are tied.

    def allowing_for_float32(self, kernels: list[int] | slice = slice(None)) -> "Estimates":
        """Return these estimates with a wider tolerance for the kernels that read float32 distances."""
        tolerance = self.tolerance.copy()
        tolerance[kernels] += float32_tolerance(self.values[kernels], tolerance[kernels])
        return Estimates(self.values, tolerance)

    def less_mean(self, yardsticks: slice) -> "Estimates":
        """Return these estimates less each kernel's mean over the labellings `yardsticks`."""
        return Estimates(self.values - self.values[:, yardsticks].mean(axis=1, keepdims=True), self.tolerance)

    def warn_if_blind(self, extent: Extent, is_unbounded: bool = False) -> None:
        """Make the verdict "cannot tell" if the rows vary, but rounding hides it from every kernel."""
        some = self.values[:, :256]
        is_hidden = (self.tolerance >= NEGLIGIBLE_ROUNDING * np.ptp(some, axis=1) / 4).all()
        # With all rows equal but one, the unbiased statistic really is constant.
        if is_hidden and some.shape[1] >= FEWEST_FOR_SPREAD and np.count_nonzero(extent.gaps) > 2:
            remedy = (
                "Remove extreme outliers or a large offset or, if the kernel has one, use a smaller power."
                if is_unbounded
                else "Bring the bandwidths nearer to the distances between rows, or remove a large offset."
            )
            cannot_tell(
                "The kernels vary too little on these rows to rise above rounding, so the p-value "
                f"may be too large. {remedy}"
            )


def mean_terms(
    within_x: Any, within_y: Any, between: Any, m: Any, n: Any, is_unbiased: bool
) -> tuple[Any, Any, Any]:
    """Return the three means of which MMD² is the first plus the second less the third.

    The sums within a sample run over ordered pairs, and include each row's pair with itself only for the
    biased estimate. They may be numbers, arrays or tensors.
    """
    return within_x / (m * (m - is_unbiased)), within_y / (n * (n - is_unbiased)), between * (2 / (m * n))


def mmd2_from_sums(
    within_x: Any, within_y: Any, between: Any, m: Any, n: Any, is_unbiased: bool = True
) -> Any:
    """Return MMD² from the sums that `mean_terms` takes."""
    first, second, cross = mean_terms(within_x, within_y, between, m, n, is_unbiased)
    return first + second - cross


def unbiased(sums: PairSums, rows: int, marked: Ints) -> Estimates:
    m = marked.astype(np.float64)
    first, second, cross = terms = mean_terms(*sums.within(), sums.split, m, rows - m, True)
    size = sum(np.maximum(term.max(axis=1), -term.min(axis=1)) for term in terms)
    first += second
    first -= cross
    tolerance = np.maximum(FLOAT64_ROUNDING * size, sums.rounding(rows) * sums.nonzero_share)
    return Estimates(first, tolerance + sums.walk_rounding)


def biased(sums: PairSums, rows: int, marked: Ints, marked_diagonal: Floats, trace: Floats) -> Floats:
    """Return the biased MMD². `trace` sums k(z, z) over all rows, and `marked_diagonal` over the marked."""
    m = marked.astype(np.float64)
    first, second = sums.within()
    first += marked_diagonal - sums.origin[:, None] * m
    second += trace[:, None] - marked_diagonal - sums.origin[:, None] * (rows - m)
    return np.asarray(mmd2_from_sums(first, second, sums.split, m, rows - m, is_unbiased=False))


def paired(total: Floats, split: Floats, couples: float) -> Floats:
    """Return the wild bootstrap's statistic, from sums over the rows of this many couples of pairs."""
    return np.asarray((total[:, None] - 2 * split) / couples)


def float32_tolerance(values: Floats, ties: Floats) -> Floats:
    """Return, for each kernel, how far float32 distances may part statistics that are truly equal.

    It is a small multiple of the null deviation. That is read from the spacing of the distinct values, as
    their overall spread would overstate it where the null has several modes far apart.
    """
    gaps = np.sort(np.diff(np.sort(values[:, :256]), prepend=values[:, :256].min(axis=1, keepdims=True)))
    distinct = np.count_nonzero(gaps > ties[:, None], axis=1)
    upper_quartile = gaps[np.arange(len(gaps)), -1 - distinct // 4]
    return np.asarray(_FLOAT32_ROUNDING * distinct * upper_quartile)
