"""Models how the unbiased MMD² varies about a supposed true value, for tests and confidence limits.

In the kernel's feature space the estimate is |δ + ε|² - tr Σ, where |δ|² is the true value and the noise ε
has covariance Σ. Its variance is 4 δ'Σδ + 2 tr Σ², which grows with the true value. With λ = δ'Σδ / |δ|²,
λ times a noncentral chi-squared variable matches both terms, and has about the right skewness.
"""

import math
from dataclasses import dataclass

from .._base.machine import require_room_to_import

_BISECTIONS = 44  # These find a limit to about 13 digits.


@dataclass(frozen=True)
class SamplingLaw:
    estimate: float
    first_order: float  # This is 4 δ'Σδ.
    slope: float  # On skewed rows, that grows this fast with the true value, as in Wilson's interval.
    second_order: float  # This is 2 tr Σ².
    largest_eigenvalue: float  # This is the largest of Σ.
    outlier_eigenvalue: float  # Rare rows add this to it, though sums over pairs cannot see them.
    freedom: float  # These variances have this many degrees of freedom, as in Student's t.

    @property
    def standard_error(self) -> float:
        return math.sqrt(self.first_order + self.second_order)

    def pvalue(self, truth: float) -> float:
        """Return the p-value of the hypothesis that the true value is at most `truth`."""
        require_room_to_import("scipy.special")
        from scipy.special import stdtr

        if not self.second_order:
            return float(self.estimate <= truth)
        # Above the estimate λ can grow fast enough to make a p-value near 1/2 fall, which it should not.
        score = min(self._score(self.estimate, at) for at in (truth, min(truth, max(self.estimate, 0.0))))
        return float(stdtr(self.freedom, -score))

    def interval(self, confidence: float) -> tuple[float, float]:
        """Return the range of true values that neither one-sided test rejects."""
        require_room_to_import("scipy.special")
        from scipy.special import stdtrit

        # A negative estimate counts as 0. Otherwise bad luck would pass for a very precise result.
        observed = max(self.estimate, 0.0)
        if not self.second_order:
            return observed, observed
        critical = -float(stdtrit(self.freedom, (1 - confidence) / 2))
        return self._solve(self.estimate, critical), self._solve(observed, -critical)

    def _solve(self, observed: float, score: float) -> float:
        """Return the true value under which `observed` has this score, by bisection."""
        if self._score(observed, 0.0) <= score:
            return 0.0
        low, high = 0.0, max(observed, self.standard_error)
        while self._score(observed, high) > score:
            low, high = high, 2 * high
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            low, high = (middle, high) if self._score(observed, middle) > score else (low, middle)
        return high

    def _eigenvalue(self, truth: float) -> float:
        """Return λ, supposing that `truth` is the true value."""
        seen, noise = max(self.estimate, 0.0), math.sqrt(self.second_order)
        lacking = max(truth - seen, 0.0)
        whole = seen + noise + lacking
        measured = self.first_order / 4 / whole + max(self.slope / 4 * ((truth - seen) / whole), 0.0)
        # The part of δ that noise hides, or that the sample lacks, may lie where Σ is largest.
        hidden = self.largest_eigenvalue * ((noise + lacking) / whole)
        return measured + hidden + self.outlier_eigenvalue * (lacking / whole)

    def _score(self, observed: float, truth: float) -> float:
        """Return a score that is standard normal if `truth` is the true value, after Sankaran."""
        scale = max(self._eigenvalue(truth), 1e-6 * math.sqrt(self.second_order))
        degrees, shift = max(self.second_order / scale / scale / 2, 1.0), min(truth / scale, 1e100)
        mean, half_variance = degrees + shift, degrees + 2 * shift
        power = 1 - 2 / 3 * (mean / half_variance) * ((degrees + 3 * shift) / half_variance)
        p, bend = half_variance / mean / mean, (power - 1) * (1 - 3 * power)
        excess = (observed / scale - shift) / mean
        transformed = math.expm1(power * math.log1p(excess)) if excess > -1 else -1.0
        centre = power * p * (power - 1 - (2 - power) * bend * p / 2)
        return (transformed - centre) / (power * math.sqrt(2 * p) * (1 + bend * p / 2))
