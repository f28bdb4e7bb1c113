"""The unbiased MMD², and estimates of its sampling law from the blocks of the kernel matrix."""

import math
from dataclasses import dataclass

import numpy as np

from .._types import Floats
from .blocks import Block, Units, block
from .law import SamplingLaw

_FEWEST_UNITS = 4  # for an unbiased estimate of a within-sample second-order term
_POWER_ITERATIONS = 16
_ROUNDING = 1e-15
# A sample of G units easily misses a share 3 / G of its population, which may look like the other sample.
_UNSEEN_UNITS = 2.0


@dataclass(frozen=True)
class _Side:
    """One sample against itself and the other."""

    units: Units
    within: Block
    rows: float
    pairs: float  # ordered pairs of rows in different units
    own_mean: float
    own_effects: Floats  # each unit's mean kernel value with its own sample, centred
    cross_mean: float
    cross_effects: Floats

    @classmethod
    def of(cls, units: Units, cross_sums: Floats, other_rows: int) -> "_Side":
        within, w, rows, count = block(units, units), units.sizes, len(units.rows), len(units)
        pairs = _dot(w, rows - w)
        own_mean, cross_mean = _dot(w, within.by_first[0]) / pairs, _dot(w, cross_sums) / (rows * other_rows)
        # The overall mean includes the unit itself, which shrinks the difference.
        own_effects = (within.by_first[0] / (rows - w) - own_mean) * ((count - 1) / max(count - 2, 1))
        cross_effects = cross_sums / other_rows - cross_mean
        return cls(units, within, rows, pairs, own_mean, own_effects, cross_mean, cross_effects)

    @property
    def count(self) -> float:
        """As many units of one size would be worth as much."""
        return self.rows**2 / _dot(self.units.sizes, self.units.sizes)

    @property
    def own_centre(self) -> Floats:
        return self.own_effects + self.own_mean / 2

    @property
    def cross_centre(self) -> Floats:
        return self.cross_effects + self.cross_mean / 2

    def first_order(self) -> tuple[float, float]:
        """The jackknife variance from this sample's witness values, and its degrees of freedom."""
        w, count = self.units.sizes, len(self.units)
        terms = (2 * (self.own_effects - self.cross_effects) * w / (self.rows - w)) ** 2
        total, freedom = float(terms.sum()), max(self.count - 1, 1.0)
        if total > 0:  # a few outlying units make the variance itself less certain
            unevenness = float(((terms / total - 1 / count) ** 2).sum())
            freedom = min(freedom, 2 / max(unevenness, _ROUNDING))
        return total * (count - 1) / count, freedom

    def second_order(self, spread: float) -> float:
        if len(self.units) < _FEWEST_UNITS:  # no eigenvalue exceeds the trace
            return 2 * (spread / self.count) * (spread / self.count)
        w, count = self.units.sizes, max(self.count, _FEWEST_UNITS)
        centred = _centred_squares(self.within, w, w, self.own_centre, self.own_centre, is_within=True)
        return 2 * centred / self.pairs**2 * (count - 1) / (count - 3)


def estimate_law(x: Units, y: Units, is_bounded: bool) -> tuple[SamplingLaw, float]:
    """Also returns the variance of a row within its sample, as the kernel sees it."""
    cross = block(x, y)
    first, second = _Side.of(x, cross.by_first[0], len(y.rows)), _Side.of(y, cross.by_second[0], len(x.rows))
    sides = (first, second)
    estimate = (first.own_mean - first.cross_mean) + (second.own_mean - first.cross_mean)
    within_spread = sum(max(float(s.units.rows.diagonal().mean()) - s.own_mean, 0.0) for s in sides) / 2
    spread = within_spread + max(estimate, 0.0) / 4 or float(is_bounded)

    centred = _centred_squares(cross, x.sizes, y.sizes, first.cross_centre, second.cross_centre, False)
    cross_term = 4 * centred / (first.rows * second.rows) ** 2
    cross_term *= math.prod(side.count / max(side.count - 1, 0.5) for side in sides)
    second_order = first.second_order(spread) + second.second_order(spread) + cross_term
    parts = [side.first_order() for side in sides]
    # Noise in the witness adds twice the second-order variance to the jackknife's.
    first_order = max(sum(variance for variance, _ in parts) - 2 * second_order, 0.0)

    unseen = _UNSEEN_UNITS * sum(side.count**-2 for side in sides)
    law = SamplingLaw(
        estimate=estimate,
        first_order=first_order,
        second_order=second_order + (unseen * spread) * (unseen * spread),
        largest_eigenvalue=_concentration(first, second, cross) * math.sqrt(second_order / 2),
        unseen_eigenvalue=unseen * max(estimate, 0.0),
        freedom=_joint_freedom(parts),
    )
    return law, within_spread


def _dot(a: Floats, b: Floats) -> float:
    return float((a * b).sum())


def _centred_squares(found: Block, w: Floats, v: Floats, a: Floats, b: Floats, is_within: bool) -> float:
    """The sum of (w[g] v[h] (A[g, h] - a[g] - b[h]))²."""
    p, q = w * w, v * v
    total = found.squares - 2 * _dot(p * a, found.by_first[1]) - 2 * _dot(q * b, found.by_second[1])
    total += _dot(p, a * a) * float(q.sum()) + _dot(q, b * b) * float(p.sum()) + 2 * _dot(p, a) * _dot(q, b)
    if is_within:
        total -= _dot(p * q, (a + b) ** 2)
    return max(total, _ROUNDING * found.squares)


def _joint_freedom(parts: list[tuple[float, float]]) -> float:
    """Welch and Satterthwaite's."""
    total = sum(variance for variance, _ in parts)
    if not 0 < total < math.inf:
        return min(freedom for _, freedom in parts)
    return 1 / sum((variance / total) ** 2 / freedom for variance, freedom in parts)


def _concentration(first: _Side, second: _Side, cross: Block) -> float:
    """The noise's largest eigenvalue over the root of their sum of squares, from the pilot units."""
    sides = (first, second)
    own = []
    for side in sides:
        centre = side.own_centre[side.units.pilot]
        own.append(side.within.pilot - centre[:, None] - centre)
    between = (
        cross.pilot - first.cross_centre[first.units.pilot, None] - second.cross_centre[second.units.pilot]
    )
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
