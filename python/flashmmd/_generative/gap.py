"""Estimates the gap, MMD²(reference, a) - MMD²(reference, b), and how it varies, from sums between batches.

The estimate has a part that is linear in the samples' noise, and a quadratic part. Where all three samples
are alike only the quadratic part is left, so a variance that ignored it would give false alarms.
"""

import math
from dataclasses import dataclass

import numpy as np

from .._base.machine import require_room_to_import
from .._base.types import Floats, Ints

# The gap is the sum of these times the mean kernel values between the reference, a and b.
_SIGNS = np.array([[0.0, -1, 1], [-1, 1, 0], [1, 0, -1]])
_SMALLEST_PVALUE = 1e-300  # A p-value is never 0.


@dataclass(frozen=True)
class Gap:
    mmd2: tuple[float, float]  # These are the unbiased MMD² of a and of b from the reference.
    standard_error: float
    # The nearer a sample seems, the less its MMD² seems to vary. So if the true gap lies some way below the
    # estimate, the variance is larger by that much times the slope. Above the estimate, the sign is reversed.
    slope: float
    freedom: float  # The variance has this many degrees of freedom, as in Student's t.

    @property
    def estimate(self) -> float:
        return self.mmd2[0] - self.mmd2[1]

    def pvalue(self) -> float:
        """Return the two-sided p-value of the hypothesis that the true gap is 0."""
        require_room_to_import("scipy.special")
        from scipy.special import stdtr

        if not self.estimate:
            return 1.0
        slope = max(self.slope if self.estimate > 0 else -self.slope, 0.0)
        deviation = math.hypot(self.standard_error, math.sqrt(slope) * math.sqrt(abs(self.estimate)))
        return max(2 * float(stdtr(self.freedom, -abs(self.estimate) / deviation)), _SMALLEST_PVALUE)

    def interval(self, alpha: float) -> tuple[float, float]:
        """Return the range of true gaps that the test does not reject, in the manner of Wilson's."""
        require_room_to_import("scipy.special")
        from scipy.special import stdtrit

        critical = -float(stdtrit(self.freedom, alpha / 2))
        halves = (critical**2 * max(slope, 0.0) / 2 for slope in (self.slope, -self.slope))
        below, above = (half + math.hypot(half, critical * self.standard_error) for half in halves)
        return self.estimate - below, self.estimate + above


class Batches:
    """Counts the pairs between the three samples' batches, which lie sample after sample."""

    def __init__(self, sizes: list[Ints]) -> None:
        rows = np.concatenate(sizes).astype(np.float64)
        self._counts = np.array([len(own) for own in sizes])
        self._starts, self._sample = np.cumsum(self._counts) - self._counts, np.repeat(range(3), self._counts)
        self._pairs = np.outer(rows, rows) - np.diag(rows)
        self._with_samples = self._by_sample(self._pairs)
        self._between_samples = self._by_sample(self._with_samples.T)

    def _by_sample(self, values: Floats) -> Floats:
        """Return the values with the last axis summed from batches to samples."""
        return np.add.reduceat(values, self._starts, axis=-1)

    def _by_batch(self, values: Floats) -> Floats:
        """Return the values with the last axis repeated from samples to batches."""
        return np.repeat(values, self._counts, axis=-1)

    def gap(self, sums: Floats, rounding: float) -> Gap:
        """Return the gap for one kernel's symmetric table, whose entries are off by a share `rounding`."""
        unit = float(np.abs(sums).max() / self._pairs.max()) or 1.0  # This keeps the squares in range.
        sums = sums / unit
        means = self._by_sample(self._by_sample(sums).T) / self._between_samples
        residuals = sums - self._by_batch(means[self._sample]) * self._pairs
        by_sample = self._by_sample(residuals)
        jackknife = self._jackknife(by_sample, residuals.diagonal())

        effects = self._by_batch(by_sample / self._with_samples)
        residuals -= (effects + effects.T) * self._pairs
        corrections = self._counts / (self._counts - 1)
        squares = self._by_sample(self._by_sample(residuals**2).T) * np.outer(corrections, corrections)
        quadratic = 2 * float((squares * (_SIGNS / self._between_samples) ** 2).sum())
        # The jackknife counts the quadratic part twice.
        total = float(jackknife.sum())
        variance = max(total - quadratic, quadratic) + rounding**2
        spread = float(((jackknife / total) ** 2 / (self._counts - 1)).sum()) if total else 1.0

        to_a, to_b = (float(means[0, 0] + means[k, k] - 2 * means[0, k]) * unit for k in (1, 2))
        slope = 4 * (self._largest_noise(residuals, 2) - self._largest_noise(residuals, 1))
        return Gap((to_a, to_b), math.sqrt(variance) * unit, slope * unit, 1 / spread)

    def _jackknife(self, by_sample: Floats, within: Floats) -> Floats:
        """Return each sample's part of the variance, from how the gap moves as each batch is left out."""
        is_own = np.eye(3)[self._sample]
        pairs_left = self._between_samples[self._sample] - (1 + is_own) * self._with_samples
        pairs_left += is_own * self._pairs.diagonal()[:, None]
        moves = (_SIGNS[self._sample] * (is_own * within[:, None] - 2 * by_sample) / pairs_left).sum(axis=1)
        moves -= self._by_batch(self._by_sample(moves) / self._counts)
        return np.asarray(self._by_sample(moves**2) * (self._counts - 1) / self._counts)

    def _largest_noise(self, residuals: Floats, sample: int) -> float:
        """Return a bound on the variance of a sample's mean along any direction of the feature space.

        That is the largest eigenvalue. The sum of all their fourth powers bounds it, and closely if it leads.
        """
        own = slice(self._starts[sample], self._starts[sample] + self._counts[sample])
        squared = residuals[own, own] @ residuals[own, own]
        return float((squared**2).sum() ** 0.25 / self._between_samples[sample, sample])
