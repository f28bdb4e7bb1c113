"""The unbiased MMD², and estimates of its sampling law from the blocks of the kernel matrix."""

import math
from dataclasses import dataclass

import numpy as np

from .._base.types import Floats
from .blocks import Block, Units, block
from .law import SamplingLaw

_FEWEST_UNITS = 4  # for an unbiased estimate of a within-sample second-order term
_POWER_ITERATIONS = 16
_ROUNDING = 1e-15


@dataclass(frozen=True, eq=False)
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

    @property
    def influences(self) -> Floats:
        """How far each unit moves the estimate: the jackknife's terms, from the witness."""
        w = self.units.sizes
        return 2 * (self.own_effects - self.cross_effects) * w / (self.rows - w)

    def outlier_eigenvalue(self, diagonal: Floats) -> float:
        """From the unit whose squared distance to the sample's centre most exceeds the average."""
        w = self.units.sizes
        excess = (
            np.add.reduceat(diagonal - diagonal.mean(), self.units.starts[:-1]) / w - 2 * self.own_effects
        )
        return max(float((excess * (w / self.rows) ** 2).max()), 0.0)

    def first_order(self) -> tuple[float, float]:
        """The jackknife variance from this sample's witness values, and its degrees of freedom."""
        terms, count = self.influences**2, len(self.units)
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
    diagonals = {side: side.units.rows.diagonal() for side in sides}
    within_spread = sum(max(float(diagonals[side].mean()) - side.own_mean, 0.0) for side in sides) / 2
    spread = within_spread + max(estimate, 0.0) / 4 or float(is_bounded)

    centred = _centred_squares(cross, x.sizes, y.sizes, first.cross_centre, second.cross_centre, False)
    cross_term = 4 * centred / (first.rows * second.rows) ** 2
    cross_term *= math.prod(side.count / max(side.count - 1, 0.5) for side in sides)
    second_order = first.second_order(spread) + second.second_order(spread) + cross_term
    parts = _first_order_parts(first, second, estimate)
    # Noise in the witness adds twice the second-order variance to the jackknife's.
    first_order = max(sum(variance for variance, _ in parts) - 2 * second_order, 0.0)

    unseen = spread * sum(side.count**-2 for side in sides)  # one pair of a kind that did not turn up
    law = SamplingLaw(
        estimate=estimate,
        first_order=first_order,
        slope=_slope(np.concatenate([side.influences for side in sides])),
        second_order=second_order + unseen * unseen,
        largest_eigenvalue=_concentration(first, second, cross) * math.sqrt(second_order / 2),
        outlier_eigenvalue=2 * max(side.outlier_eigenvalue(diagonals[side]) for side in sides),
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


def _first_order_parts(first: _Side, second: _Side, estimate: float) -> list[tuple[float, float]]:
    """Each sample's variance and degrees of freedom.

    A small sample easily misses part of its population, and then looks too uniform. So its variance is at
    least what one unit from the far side of the other sample would give it.
    """
    measured, parts = {side: side.first_order() for side in (first, second)}, []
    for side, other in ((first, second), (second, first)):
        influence = (2 * max(estimate, 0.0) + math.sqrt(measured[other][0] * other.count)) / side.count
        parts.append((max(measured[side][0], influence * influence), measured[side][1]))
    return parts


def _slope(influences: Floats) -> float:
    """The third cumulant over the second."""
    squares = influences**2
    return _dot(influences, squares / total) if (total := float(squares.sum())) > 0 else 0.0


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
