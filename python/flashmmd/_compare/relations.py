"""Names the pairs of columns whose relation changed.

Each column is ranked within its own sample, so that a change in one column alone does not show here. The
p-values are asymptotic, and explain a verdict without deciding it.
"""

from typing import NamedTuple

import numpy as np

from .._base.machine import require_room_to_import
from .._base.types import Array, Floats, Ints
from .._engine.components import as_points, products
from .._engine.runtime import Runtime
from .._report.findings import PairFinding
from .._tables.summary import in_each, level_label
from .._tables.table import Column, level_counts
from .ranks import midranks, normal_scores_of
from .rows import PooledRows

_MOST_COLUMNS = 1024  # The cost of screening grows as the square of this.
_MOST_WITH_EXTREMES = 128  # In narrower tables, how extreme a value is counts as a variable too.
_MOST_LEVELS = 5  # This many of a category's commonest levels each become a variable.
_DRAWN_VALUES = 1 << 19  # A large sample is thinned to about this many values, but keeps 2,048 rows.
_FEWEST_ROWS = 8  # A correlation of fewer rows says nothing.
_PROMISING = 3  # A change of this many standard errors earns a careful test.
_TESTED_RANGE = 3, 32  # The number of careful tests stays within these limits.
_REPORTED = 10  # Nobody reads further down the list.
_HIGHEST = 0.999  # Fisher's transform is infinite at a correlation of 1.


class _Variable(NamedTuple):
    column: int
    label: str
    parts: list[Array]  # These are its values in each sample's drawn rows, with NaN where missing.


def _variables(
    at: int, column: Column, drawn: list[Ints], with_extremes: bool, runtime: Runtime
) -> list[_Variable]:
    parts = [column.values[rows] for rows in drawn]
    name = f"column {column.name}" if column.name.isdigit() else column.name
    if column.has_levels:
        size, variables = max(len(column.levels), 2), []
        counts = np.min([level_counts(part, size)[:-1] for part in parts], axis=0)
        levels = np.argsort(-counts, kind="stable")[: _MOST_LEVELS if size > 2 else 1]
        for level in levels[counts[levels] >= _FEWEST_ROWS].tolist():
            indicators = [np.where(np.isnan(v), np.nan, v == level).astype(np.float32) for v in parts]
            variables.append(_Variable(at, f"{name} = {level_label(column, level)}", indicators))
        return variables
    scores = [np.full(len(part), np.nan, np.float32) for part in parts]
    for score, part in zip(scores, parts, strict=True):
        if (is_present := part == part).any():
            score[is_present] = normal_scores_of(midranks(part[is_present][None], runtime)[0])
    extremes = _Variable(at, f"how extreme {name} is", list(map(np.abs, scores)))
    return [_Variable(at, name, scores), *[extremes] * with_extremes]


def _standardised(values: Array) -> Array:
    """Standardise along the last axis. Missing values, and a constant variable, become 0."""
    is_present = values == values
    count = np.maximum(is_present.sum(axis=-1, keepdims=True), 1).astype(np.float32)
    centred = np.where(is_present, values, 0)
    centred = (centred - centred.sum(axis=-1, keepdims=True) / count) * is_present
    deviation = np.sqrt(np.square(centred).mean(axis=-1, keepdims=True))
    return np.asarray(centred / np.where(deviation > 1e-5, deviation, np.inf))


def _fisher(correlations: Array) -> Array:
    return np.asarray(np.arctanh(np.clip(correlations, -_HIGHEST, _HIGHEST)))


def correlation_changes(x: Array, y: Array, runtime: Runtime) -> Floats:
    """Return how far the correlation of each two of the (variables, rows) changed, in standard errors."""
    (m, n), (a, b) = (x.shape[1], y.shape[1]), (as_points(_standardised(sample)) for sample in (x, y))
    change = _fisher(products(a, a, runtime) / m) - _fisher(products(b, b, runtime) / n)
    return np.asarray(np.abs(change) / np.sqrt(1 / m + 1 / n))


def _test(a: _Variable, b: _Variable, units: list[Ints] | None) -> tuple[float, float, list[float]]:
    """Return the p-value, the change in standard errors, and the two correlations if they exist."""
    from scipy.special import stdtr

    correlations, variances, counts, freedom = [], [], [], np.inf
    for side, (first, second) in enumerate(zip(a.parts, b.parts, strict=True)):
        if np.count_nonzero(is_complete := ~np.isnan(first + second)) < _FEWEST_ROWS:
            return 1.0, 0.0, []
        u, v = _standardised(np.array([first[is_complete], second[is_complete]], np.float64))
        if not u.any() or not v.any():
            return 1.0, 0.0, []
        correlations.append(r := float(np.mean(u * v)))
        sums = influence = (u * v - r * (u * u + v * v) / 2) / (1 - min(abs(r), _HIGHEST) ** 2)
        if units is not None:
            sums = np.bincount(np.unique(units[side][is_complete], return_inverse=True)[1], influence)
        clustered = np.square(sums).sum() / len(u) * len(sums) / max(len(sums) - 1, 1)
        variances.append(max(1, np.square(influence).mean(), clustered))
        counts.append(len(u) - 3)
        freedom = min(freedom, max(len(sums) - 2, 1))
    # A small sample's own variance is unreliable, so it counts as no less than the pooled one.
    error = np.sqrt(np.sum(np.maximum(variances, np.average(variances, weights=counts)) / counts))
    z = float(np.ptp(_fisher(np.array(correlations))) / error)
    return float(2 * stdtr(freedom, -z)), z, correlations


def changed_pairs(
    rows: PooledRows, units: Ints | None, alpha: float, rng: np.random.Generator, runtime: Runtime
) -> tuple[PairFinding, ...]:
    """Return the pairs that changed most. Rows with the same code in `units` may depend on each other."""
    table, varying = rows.table, rows.varying_columns(_MOST_COLUMNS).tolist()
    if len(varying) < 2 or rows.images is not None:
        return ()
    require_room_to_import("scipy.special")
    drawn = list(map(np.sort, table.draw(max(2048, _DRAWN_VALUES // len(varying)), rng)))
    with_extremes = len(varying) <= _MOST_WITH_EXTREMES
    variables = [v for j in varying for v in _variables(j, table.columns[j], drawn, with_extremes, runtime)]
    columns = np.array([variable.column for variable in variables])
    first, second = np.nonzero(columns[:, None] < columns)
    if not len(first):
        return ()
    x, y = (np.array([variable.parts[side] for variable in variables]) for side in (0, 1))
    changes = correlation_changes(x, y, runtime)[first, second]
    best = np.argsort(-changes, kind="stable")[: np.clip(np.sum(changes > _PROMISING), *_TESTED_RANGE)]
    drawn_units = None if units is None else [units[part] for part in drawn]
    candidates = ((variables[first[at]], variables[second[at]]) for at in best)
    tested = sorted(((*_test(a, b, drawn_units), a, b) for a, b in candidates), key=lambda t: (t[0], -t[1]))
    findings: dict[tuple[str, str], PairFinding] = {}
    for pvalue, _, correlations, a, b in tested:
        names = table.columns[a.column].name, table.columns[b.column].name
        if correlations and names not in findings:
            adjusted = float(np.clip(pvalue * len(first), np.finfo(np.float64).tiny, 1))
            digits = 2 if np.ptp(correlations) > 0.03 else 3
            texts = [f"{round(correlation, digits) + 0.0:.{digits}f}" for correlation in correlations]
            description = f"{a.label} and {b.label} correlate by {in_each(texts, table.names)}"
            findings[names] = PairFinding(names, adjusted, adjusted <= alpha, description)
    return tuple(findings.values())[:_REPORTED]
