"""Estimates the unbiased MMD², and how it would vary over fresh samples, from sums between units."""

import math
from dataclasses import dataclass

import numpy as np

from .._base.types import Floats
from .._engine.estimates import mmd2_from_sums
from .._engine.runtime import Runtime
from .law import SamplingLaw
from .unit_sums import Units, UnitSums, unit_sums

_FEWEST_UNITS = 4  # An unbiased second-order term within a sample needs this many.
_POWER_ITERATIONS = 16  # These give the largest eigenvalue closely enough.
_ROUNDING = 1e-15  # A share this small is rounding error.


@dataclass(frozen=True, eq=False)
class _Side:
    """Holds one sample's kernel means, with itself ("own") and with the other sample ("cross")."""

    units: Units
    within: UnitSums
    rows: float
    pairs: float  # This counts the ordered pairs of rows in different units.
    own_mean: float
    own_effects: Floats  # An effect is a unit's mean kernel value less that of all units.
    cross_mean: float
    cross_effects: Floats

    @classmethod
    def of(cls, units: Units, cross_sums: Floats, other_rows: int, runtime: Runtime) -> "_Side":
        within, w, rows, count = unit_sums(units, units, runtime), units.sizes, len(units.rows), len(units)
        pairs = _dot(w, rows - w)
        own_mean, cross_mean = _dot(w, within.by_first[0]) / pairs, _dot(w, cross_sums) / (rows * other_rows)
        # The overall mean includes the unit itself, which shrinks the difference.
        own_effects = (within.by_first[0] / (rows - w) - own_mean) * ((count - 1) / max(count - 2, 1))
        cross_effects = cross_sums / other_rows - cross_mean
        return cls(units, within, rows, pairs, own_mean, own_effects, cross_mean, cross_effects)

    @property
    def count(self) -> float:
        """Return how many units of equal size would hold as much information."""
        return self.rows**2 / _dot(self.units.sizes, self.units.sizes)

    @property
    def own_centre(self) -> Floats:
        return self.own_effects + self.own_mean / 2

    @property
    def cross_centre(self) -> Floats:
        return self.cross_effects + self.cross_mean / 2

    @property
    def influences(self) -> Floats:
        """Return how far each unit moves the estimate. These are the jackknife's terms."""
        w = self.units.sizes
        return 2 * (self.own_effects - self.cross_effects) * w / (self.rows - w)

    def outlier_eigenvalue(self, diagonal: Floats) -> float:
        """Return the eigenvalue that the unit farthest from the sample's centre would add."""
        w, starts = self.units.sizes, self.units.starts[:-1]
        excess = np.add.reduceat(diagonal - diagonal.mean(), starts) / w - 2 * self.own_effects
        return max(float((excess * (w / self.rows) ** 2).max()), 0.0)

    def first_order(self) -> tuple[float, float]:
        """Return the jackknife variance from this sample's witness values, and its degrees of freedom."""
        terms, count = self.influences**2, len(self.units)
        total, freedom = float(terms.sum()), max(self.count - 1, 1.0)
        if total > 0:  # A few outlying units make the variance itself less certain.
            unevenness = float(((terms / total - 1 / count) ** 2).sum())
            freedom = min(freedom, 2 / max(unevenness, _ROUNDING))
        return total * (count - 1) / count, freedom

    def second_order(self, spread: float) -> float:
        if len(self.units) < _FEWEST_UNITS:  # This is a bound, as no eigenvalue exceeds the trace.
            return 2 * (spread / self.count) * (spread / self.count)
        w, count = self.units.sizes, max(self.count, _FEWEST_UNITS)
        centred = _centred_squares(self.within, w, w, self.own_centre, self.own_centre, is_within=True)
        return 2 * centred / self.pairs**2 * (count - 1) / (count - 3)


@np.errstate(over="ignore", invalid="ignore")  # The caller reports an overflow.
def estimate_law(x: Units, y: Units, is_bounded: bool, runtime: Runtime) -> tuple[SamplingLaw, list[float]]:
    """Return the law, and the variance of each sample's rows in the kernel's feature space."""
    cross = unit_sums(x, y, runtime)
    first = _Side.of(x, cross.by_first[0], len(y.rows), runtime)
    second = _Side.of(y, cross.by_second[0], len(x.rows), runtime)
    sides = (first, second)
    # Clusters change the numbers of pairs, so each mean stands in as the sum over a single pair.
    estimate = mmd2_from_sums(first.own_mean, second.own_mean, first.cross_mean, 1, 1, is_unbiased=False)
    diagonals = {side: side.units.rows.diagonal() for side in sides}
    variances = [max(float(diagonals[side].mean()) - side.own_mean, 0.0) for side in sides]
    spread = sum(variances) / 2 + max(estimate, 0.0) / 4 or float(is_bounded)

    centred = _centred_squares(cross, x.sizes, y.sizes, first.cross_centre, second.cross_centre, False)
    cross_term = 4 * centred / (first.rows * second.rows) ** 2
    cross_term *= math.prod(side.count / max(side.count - 1, 0.5) for side in sides)
    second_order = first.second_order(spread) + second.second_order(spread) + cross_term
    parts = _first_order_parts(first, second, estimate)
    # Noise in the witness adds twice the second-order variance to the jackknife's.
    first_order = max(sum(variance for variance, _ in parts) - 2 * second_order, 0.0)

    unseen = spread * sum(side.count**-2 for side in sides)  # This allows for one pair of an unseen kind.
    law = SamplingLaw(
        estimate=estimate,
        first_order=first_order,
        slope=_slope(np.concatenate([side.influences for side in sides])),
        second_order=second_order + unseen * unseen,
        largest_eigenvalue=_concentration(first, second, cross) * math.sqrt(second_order / 2),
        outlier_eigenvalue=2 * max(side.outlier_eigenvalue(diagonals[side]) for side in sides),
        freedom=_joint_freedom(parts),
    )
    return law, variances


def _dot(a: Floats, b: Floats) -> float:
    return float((a * b).sum())


def _centred_squares(sums: UnitSums, w: Floats, v: Floats, a: Floats, b: Floats, is_within: bool) -> float:
    """Return the sum of (w[g] v[h] (A[g, h] - a[g] - b[h]))²."""
    p, q = w * w, v * v
    total = sums.squares - 2 * _dot(p * a, sums.by_first[1]) - 2 * _dot(q * b, sums.by_second[1])
    total += _dot(p, a * a) * float(q.sum()) + _dot(q, b * b) * float(p.sum()) + 2 * _dot(p, a) * _dot(q, b)
    if is_within:
        total -= _dot(p * q, (a + b) ** 2)
    return max(total, _ROUNDING * sums.squares)


def _first_order_parts(first: _Side, second: _Side, estimate: float) -> list[tuple[float, float]]:
    """Return each sample's variance and degrees of freedom.

    A small sample easily misses part of its population, and then looks too uniform. So its variance is at
    least what one unit from the far side of the other sample would give it.
    """
    measured, parts = {side: side.first_order() for side in (first, second)}, []
    for side, other in ((first, second), (second, first)):
        influence = (2 * max(estimate, 0.0) + math.sqrt(measured[other][0] * other.count)) / side.count
        parts.append((max(measured[side][0], influence * influence), measured[side][1]))
    return parts


def _slope(influences: Floats) -> float:
    """Return the influences' third cumulant over their second."""
    squares = influences**2
    return _dot(influences, squares / total) if (total := float(squares.sum())) > 0 else 0.0


def _joint_freedom(parts: list[tuple[float, float]]) -> float:
    """Return the degrees of freedom of a sum of variances, after Welch and Satterthwaite."""
    total = sum(variance for variance, _ in parts)
    if not 0 < total < math.inf:
        return min(freedom for _, freedom in parts)
    return 1 / sum((variance / total) ** 2 / freedom for variance, freedom in parts)


def _concentration(first: _Side, second: _Side, cross: UnitSums) -> float:
    """Return the noise's largest eigenvalue over the root of their sum of squares, on the pilot units."""
    sides = (first, second)
    own = [s.within.pilot - s.own_centre[s.units.pilot, None] - s.own_centre[s.units.pilot] for s in sides]
    between = cross.pilot - first.cross_centre[first.units.pilot, None]
    between -= second.cross_centre[second.units.pilot]
    scales = np.concatenate(
        [s.units.sizes[s.units.pilot] / s.rows * math.sqrt(len(s.units) / len(s.units.pilot)) for s in sides]
    )
    matrix = np.block([[own[0], between], [between.T, own[1]]]) * scales[:, None] * scales
    np.fill_diagonal(matrix, 0)
    largest = np.abs(matrix).max()
    if min(len(side.units) for side in sides) < _FEWEST_UNITS or not 0 < largest < np.inf:
        return 1.0
    matrix /= largest
    squares = np.einsum("ij,ij->i", matrix, matrix)
    vector = matrix[squares.argmax()]
    for _ in range(_POWER_ITERATIONS):
        vector = np.einsum("ij,j->i", matrix, vector / math.sqrt(_dot(vector, vector)))
    return math.sqrt(_dot(vector, vector) / squares.sum())
