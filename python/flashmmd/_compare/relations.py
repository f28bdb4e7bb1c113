"""Names the pairs of columns whose relation changed.

Each column is ranked within its own sample, so that a change in one column alone does not show here. The
p-values are asymptotic, and explain a verdict without deciding it.
"""

from dataclasses import dataclass

import numpy as np

from .._base.machine import require_room_to_import
from .._base.types import Array, Bools, Floats, Ints
from .._engine.components import as_points, products
from .._engine.runtime import Runtime
from .._tables.summary import level_label
from .._tables.table import Column, Table
from .._units.serial import spread
from .findings import PairFinding
from .ranks import midranks, normal_scores_of
from .rows import PooledRows

_MOST_COLUMNS, _MOST_WITH_SIZES, _MOST_LEVELS = 1024, 128, 5
_VALUES, _FEWEST_DRAWN = 1 << 19, 2048  # of each sample, where it is large
_FEWEST_ROWS = 8
_PROMISING = 3  # standard errors
_FEWEST_TESTED, _MOST_TESTED, _REPORTED = 3, 32, 10
_HIGHEST = 0.999


@dataclass(frozen=True)
class _Variable:
    column: int
    label: str
    parts: list[Array]  # for the drawn rows of each sample; NaN where missing


def _variables(
    position: int, column: Column, drawn: list[Ints], with_size: bool, runtime: Runtime
) -> list[_Variable]:
    parts = [column.values[rows] for rows in drawn]
    name = f"column {column.name}" if column.name.isdigit() else column.name
    if column.kind in ("category", "boolean"):
        size = max(len(column.levels), 2)
        counts = np.min(
            [np.bincount(own[~np.isnan(own)].astype(np.intp), minlength=size) for own in parts], axis=0
        )
        levels = np.argsort(-counts, kind="stable")[: min(_MOST_LEVELS, size if size > 2 else 1)]
        return [
            _Variable(
                position,
                f"{name} = {level_label(column, level)}",
                [np.where(np.isnan(own), np.nan, own == level).astype(np.float32) for own in parts],
            )
            for level in levels[counts[levels] >= _FEWEST_ROWS].tolist()
        ]
    scores = [np.full(len(own), np.nan, np.float32) for own in parts]
    for own, values in zip(scores, parts, strict=True):
        if (is_present := values == values).any():
            own[is_present] = normal_scores_of(midranks(values[is_present][None], runtime)[0])
    size_of = _Variable(position, f"how extreme {name} is", [np.abs(own) for own in scores])
    return [_Variable(position, name, scores), *[size_of] * with_size]


def _standardised(values: Array) -> Array:
    """Along the last axis, with 0 for missing values and for a variable that is constant."""
    is_present = values == values
    count = np.maximum(is_present.sum(axis=-1, keepdims=True), 1).astype(np.float32)
    centred = np.where(is_present, values, 0)
    centred = (centred - centred.sum(axis=-1, keepdims=True) / count) * is_present
    deviation = np.sqrt(np.square(centred).mean(axis=-1, keepdims=True))
    return np.asarray(centred / np.where(deviation > 1e-5, deviation, np.inf))


def correlation_changes(x: Array, y: Array, runtime: Runtime) -> Floats:
    """Between each two of the (variables, rows), on Fisher's scale and in its standard errors."""
    found = []
    for own in (x, y):
        points = as_points(_standardised(own))
        found.append(
            np.arctanh(np.clip(products(points, points, runtime) / own.shape[1], -_HIGHEST, _HIGHEST))
        )
    return np.asarray(np.abs(found[0] - found[1]) / np.sqrt(1 / x.shape[1] + 1 / y.shape[1]))


def _test(a: _Variable, b: _Variable, units: list[Ints] | None) -> tuple[float, float, list[float]]:
    """The p-value, the size of the change in standard errors, and each sample's correlation."""
    from scipy.special import stdtr

    correlations, variances, counts, freedom = [], [], [], np.inf
    for side, (first, second) in enumerate(zip(a.parts, b.parts, strict=True)):
        is_complete: Bools = ~np.isnan(first + second)
        if np.count_nonzero(is_complete) < _FEWEST_ROWS:
            return 1.0, 0.0, []
        u, v = _standardised(np.array([first[is_complete], second[is_complete]], np.float64))
        if not u.any() or not v.any():
            return 1.0, 0.0, []
        correlations.append(float(np.mean(u * v)))
        r = np.clip(correlations[-1], -_HIGHEST, _HIGHEST)
        influence = (u * v - correlations[-1] * (u * u + v * v) / 2) / (1 - r * r)
        sums = (
            influence
            if units is None
            else np.bincount(np.unique(units[side][is_complete], return_inverse=True)[1], influence)
        )
        variances.append(
            max(
                1,
                np.square(influence).mean(),
                np.square(sums).sum() / len(u) * len(sums) / max(len(sums) - 1, 1),
            )
        )
        counts.append(len(u) - 3)
        freedom = min(freedom, max(len(sums) - 2, 1))
    # A small sample's own variance is unreliable, so it counts as no less than the pooled one.
    error = np.sqrt(np.sum(np.maximum(variances, np.average(variances, weights=counts)) / counts))
    z = float(np.abs(np.diff(np.arctanh(np.clip(correlations, -_HIGHEST, _HIGHEST))))[0] / error)
    return float(2 * stdtr(freedom, -z)), z, correlations


def changed_pairs(
    rows: PooledRows, units: Ints | None, alpha: float | None, rng: np.random.Generator, runtime: Runtime
) -> tuple[PairFinding, ...]:
    """The strongest few. `units` codes rows that may depend on each other. Only `alpha` flags one."""
    table, varying = rows.table, np.flatnonzero(rows.column_varies)
    varying = varying[spread(len(varying), _MOST_COLUMNS)]
    if len(varying) < 2 or rows.images is not None:
        return ()
    require_room_to_import("scipy.special")
    drawn = [
        start
        + np.sort(rng.choice(size, min(size, max(_FEWEST_DRAWN, _VALUES // len(varying))), replace=False))
        for start, size in zip((0, table.sizes[0]), table.sizes, strict=True)
    ]
    with_sizes = len(varying) <= _MOST_WITH_SIZES
    variables = [
        own for j in varying.tolist() for own in _variables(j, table.columns[j], drawn, with_sizes, runtime)
    ]
    columns = np.array([own.column for own in variables])
    first, second = np.nonzero(columns[:, None] < columns)
    if not len(first):
        return ()
    x, y = (np.array([own.parts[side] for own in variables]) for side in (0, 1))
    changes = correlation_changes(x, y, runtime)[first, second]
    screened = np.argsort(-changes, kind="stable")[
        : np.clip(np.count_nonzero(changes > _PROMISING), _FEWEST_TESTED, _MOST_TESTED)
    ]
    candidates = [(variables[first[at]], variables[second[at]]) for at in screened]
    tested = [
        (*_test(a, b, None if units is None else [units[own] for own in drawn]), a, b) for a, b in candidates
    ]
    found: dict[tuple[int, int], PairFinding] = {}
    for pvalue, _, correlations, a, b in sorted(tested, key=lambda own: (own[0], -own[1])):
        if correlations:
            adjusted = min(1.0, max(pvalue * len(first), np.finfo(np.float64).tiny))
            found.setdefault(
                (a.column, b.column), _finding(table, a, b, float(adjusted), alpha, correlations)
            )
    return tuple(found.values())[:_REPORTED]


def _finding(
    table: Table, a: _Variable, b: _Variable, adjusted: float, alpha: float | None, correlations: list[float]
) -> PairFinding:
    digits = 2 if abs(correlations[0] - correlations[1]) > 0.03 else 3
    x, y = (
        f"{round(own, digits) + 0.0:.{digits}f} in {name}"
        for own, name in zip(correlations, table.names, strict=True)
    )
    return PairFinding(
        (table.columns[a.column].name, table.columns[b.column].name),
        adjusted,
        alpha is not None and adjusted <= alpha,
        f"{a.label} and {b.label} correlate by {x}, {y}",
    )
