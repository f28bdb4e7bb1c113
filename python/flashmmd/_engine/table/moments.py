"""Writes the kernels of one distance as polynomials, so that a pass needs only that distance's moments.

The distance t is first mapped to w = top - gain / (t + shift), on which kernels of many bandwidths are all
smooth. Least squares on a label-blind sample of the distances gives each kernel's polynomial. Its error in a
statistic, over the statistic's null deviation, is at most its root mean square error over the kernel's
`deviation`: that between pairs, less row and column effects.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._base.types import Bools, Floats
from ..._kernels.built_in import IDENTITY_SPEC, Measure
from ..histogram import Histogram
from ..terms import Term, TermKind

_GROUP = 4  # Moments come in groups of this many, as in csrc/cpu/table_routines.hpp.
_MOST_MOMENTS = 24  # That file has room for this many.
# Each map is (the power of the distance that it takes, its shift as a multiple of the median distance).
_MAPS = {Measure.L1: ((1, 0.35), (1, 1.0)), Measure.L2: ((2, 1.0), (2, 1.6), (1, 0.35), (1, 1.0))}
_NODES = 96  # The fit merges slots into at most twice as many nodes.
_GUARDS = 48  # This many more nodes stand for distances that the sample may have missed.
_GUARD_WEIGHT = 1e-6  # Each weighs about as much as one pair of the sample.
_ROUNDING = 1e-5  # A float32 sum rounds one moment of one pair by this much.
_FLOAT32_RANGE = (1e-15, 1e15)  # Float32 holds the squares of these distances.
_MAP_COST = 3  # Mapping a pair's distance takes this many vector operations.
_MOMENT_COST = 1.25  # Each moment takes this many.
_ROOT_COST = 6  # A square root takes this many.


@dataclass(frozen=True)
class _Map:
    power: int
    shift: float
    gain: float

    @classmethod
    def of(cls, power: int, shift: float, farthest: float) -> "_Map":
        """Return the map that takes the distances from 0 to `farthest` to w from -2 to 2."""
        shift = float(np.float32(shift**power))
        return cls(power, shift, float(np.float32(4 * shift * (1 + shift / farthest**power))))

    @property
    def top(self) -> float:
        return float(np.float32(self.gain / self.shift - 2))

    def guards(self) -> Floats:
        """Return distances that cover the range, most densely at its ends, where polynomials stray most."""
        w = 2 * np.cos(np.pi * (np.arange(_GUARDS) + 0.5) / _GUARDS)
        return np.asarray(np.maximum(self.gain / (self.top - w) - self.shift, 0) ** (1 / self.power))

    def features(self, distances: Floats, count: int) -> Floats:
        """Return the constant and `count` polynomials of w, as (1 + count, distances)."""
        w = self.top - self.gain / (distances**self.power + self.shift)
        second = w * w - 2
        low = np.array([w, second, w * second - w, second * second - 2])
        highs = [np.full(len(w), 2.0), low[-1]]
        while len(highs) < count // _GROUP:
            highs.append(highs[-1] * low[-1] - highs[-2])
        return np.vstack([np.ones(len(w)), low, *(high * low for high in highs[1 : count // _GROUP])])


def _nodes(histogram: Histogram) -> tuple[Floats, Floats]:
    """Return distances and their shares of the pairs. Neighbouring slots with few pairs are merged."""
    shares = histogram.pairs / histogram.pairs.sum()
    places = np.cumsum(shares) + np.linspace(0, 1, len(shares))
    node_of_slot = np.unique((places * _NODES).astype(np.int64), return_inverse=True)[1]
    weights = np.bincount(node_of_slot, shares).astype(np.float64)
    return np.bincount(node_of_slot, shares * histogram.means) / weights, weights


@dataclass(frozen=True)
class _Fit:
    """Holds a fit in an orthonormal basis, whose first vectors span the polynomials of each lower degree."""

    mapping: _Map
    triangle: Floats  # The features are the basis times this.
    coordinates: Floats  # The rows are each kernel over its deviation, and then the squares of those.
    errors: Floats  # The shape is (kernels, groups of moments).

    @classmethod
    def of(cls, mapping: _Map, nodes: tuple[Floats, Floats], values: Callable[[Floats], Floats]) -> "_Fit":
        # Equal rows may be rare in the sample and still decide the test, so distance 0 weighs as much as all.
        distances = np.concatenate([nodes[0], mapping.guards(), [0]])
        roots = np.sqrt(np.concatenate([nodes[1], np.full(_GUARDS, _GUARD_WEIGHT), [1]]))
        # The last rows charge each coefficient for the rounding that it would magnify.
        ridge = _ROUNDING * np.eye(1 + _MOST_MOMENTS)[1:]
        weighted = (mapping.features(distances, _MOST_MOMENTS) * roots).T
        basis, triangle = np.linalg.qr(np.vstack([weighted, ridge]))
        targets = values(distances)
        targets = np.pad(np.vstack([targets, targets**2]) * roots, [(0, 0), (0, _MOST_MOMENTS)])
        coordinates, kernels = np.einsum("kn,nb->kb", targets, basis), len(targets) // 2
        rest = targets[:kernels] - np.einsum("kb,nb->kn", coordinates[:kernels], basis)
        parts = np.column_stack([coordinates[:kernels] ** 2, np.einsum("kn,kn->k", rest, rest)])
        left_out = np.cumsum(parts[:, ::-1], axis=1)[:, ::-1]
        return cls(mapping, triangle, coordinates, np.sqrt(left_out[:, 1 + _GROUP :: _GROUP]))


def moment_term(
    evaluate: Callable[[Floats], Floats],
    positions: list[int],
    measure: Measure,
    histogram: Histogram,
    farthest: float,
    deviations: Floats,
    allowed_error: float,
    own_costs: Floats,
) -> Term | None:
    """Return the cheapest term for these kernels, given what each would cost in a term of its own.

    The term holds only the kernels that it resolves. No distance exceeds `farthest`.
    """
    median = histogram.median
    if not _FLOAT32_RANGE[0] < median <= farthest < _FLOAT32_RANGE[1]:
        return None
    centres = evaluate(np.array([median]))
    scales = np.where((deviations > 0) & (deviations < np.inf), deviations, np.nan)[:, None]

    def scaled(distances: Floats) -> Floats:
        return np.asarray((evaluate(distances) - centres) / scales)

    nodes, counts = _nodes(histogram), np.arange(_GROUP, _MOST_MOMENTS + 1, _GROUP)
    maps = (_Map.of(power, shift * median, farthest) for power, shift in _MAPS[measure])
    fits = [_Fit.of(mapping, nodes, scaled) for mapping in maps]
    resolves = np.array([fit.errors <= 0.9 * allowed_error for fit in fits])  # By map, kernel and count.
    roots = np.array([measure == Measure.L2 and fit.mapping.power == 1 for fit in fits])
    totals = np.einsum("mkc,k->mc", ~resolves, own_costs) + _MAP_COST + _MOMENT_COST * counts
    totals += _ROOT_COST * roots[:, None]
    best, size = np.unravel_index(np.argmin(totals), totals.shape)
    if totals[best, size] >= own_costs.sum():
        return None

    fit, count, kept = fits[best], int(counts[size]), resolves[best, :, size]
    inverse = np.linalg.inv(fit.triangle[: 1 + count, : 1 + count])
    coordinates, squared = np.split(fit.coordinates[:, : 1 + count], 2)
    # Merged nodes could hide a jump, so the polynomials must also hold on every slot.
    features, shares = fit.mapping.features(histogram.means, count), histogram.pairs / histogram.pairs.sum()
    fitted = np.einsum("kf,fn->kn", np.einsum("kb,fb->kf", coordinates, inverse), features)
    values = evaluate(histogram.means)
    errors = np.einsum("kn,n->k", (fitted - (values - centres) / scales) ** 2, shares)
    kept &= (errors <= allowed_error**2) & np.isfinite(squared).all(axis=1)
    if not kept.any():
        return None
    coordinates, centres, scales = coordinates[kept], centres[kept], scales[kept]
    directions = _leading_directions(coordinates[:, 1:], allowed_error / 4)
    weights = np.einsum("ob,fb->of", directions, inverse[:, 1:])
    loadings = np.einsum("kb,ob->ko", coordinates[:, 1:], directions)
    constants = coordinates[:, 0] * inverse[0, 0] + np.einsum("ko,o->k", loadings, weights[:, 0])
    squares = np.einsum("kb,fb->kf", scales**2 * squared[kept] + 2 * centres * scales * coordinates, inverse)
    # A square need not be resolved: the sample supplies the mean of what its polynomial misses.
    fitted_squares = np.einsum("kf,f->k", squares, np.einsum("fn,n->f", features, shares))
    squares[:, 0] += np.einsum("kn,n->k", values[kept] ** 2, shares) - fitted_squares
    parameters = (fit.mapping.top, fit.mapping.gain, fit.mapping.shift, float(roots[best]))
    spec = (IDENTITY_SPEC[0], int(measure), *IDENTITY_SPEC[2:])
    native = (TermKind.MOMENTS, spec, parameters, np.ascontiguousarray(weights[:, 1:]))
    origins = centres[:, 0] + constants * scales[:, 0]
    return Term(native, np.array(positions)[kept].tolist(), loadings * scales, origins, squares)


def _leading_directions(coordinates: Floats, allowed_error: float) -> Floats:
    """Return as few directions as span every row closely. Each takes a table, and bandwidths are alike."""
    directions = np.linalg.svd(coordinates, full_matrices=False)[2]
    left_out = np.cumsum(np.einsum("kb,ob->ko", coordinates, directions)[:, ::-1] ** 2, axis=1)
    is_needed: Bools = left_out.max(axis=0) > allowed_error**2
    return np.asarray(directions[: max(1, np.count_nonzero(is_needed))])
