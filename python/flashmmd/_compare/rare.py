"""Small sets of unusual rows, such as a rare level or a column's outliers, and which sample they are in.

A few rows hardly move a mean or a rank. But 15, all in one of two equal samples, are a 1 in 16,000 chance.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.types import Array, Floats, Ints
from .._stats.scores import log_mean_exp
from .._tables.summary import level_label
from .._units.serial import spread
from .contrasts import Contrasts
from .rows import PooledRows
from .views import Statistic, View

WHOLE_ROWS = -1  # in place of a column
_FEWEST_ROWS, _MOST_SHARE = 5, 0.05
_QUANTILE_ROWS = 2048
_WIDE_GAP = 0.25  # of the distance from the median to where it starts
_FENCE = 3.0  # interquartile ranges from the median, or 4 standard deviations of a normal column
_WORK, _FEWEST_SETS, _MOST_SETS = 1e8, 64, 1024
_ODDS_RATIOS = np.array([1e-3, 1 / 6, 6, 1e3])  # the alternatives, for a row of a set to be in one sample


@dataclass(frozen=True)
class RareSet:
    column: int
    rows: Ints  # of x stacked on y
    label: str
    aspect: str


def _tail(distances: Floats, quartiles: float, most: int) -> Ints:
    """Of the rows at these distances beyond the fence: those past a wide gap or, failing one, all if few."""
    order = np.argsort(-distances, kind="stable")[: most + 1]
    inner = distances[order[_FEWEST_ROWS:]]
    widths = distances[order[_FEWEST_ROWS - 1 : -1]] / np.maximum(inner, 1e-8 * distances[order[0]]) - 1
    # The gap inside the last row counts from the fence.
    last = (
        distances[order[-1]] / max(_FENCE * quartiles, 1e-8 * distances[order[0]]) - 1
        if len(order) <= most
        else 0
    )
    if len(widths) and widths.max() > max(_WIDE_GAP, last):
        return order[: _FEWEST_ROWS + widths.argmax()]
    return order if len(order) <= most else order[:0]


def _extremes(values: Array, some: Ints, sides: tuple[int, ...] = (-1, 1)) -> Iterator[tuple[int, Ints]]:
    """Each side that has outliers, and their rows. `some` is a label-blind draw of rows."""
    ascending, most = np.sort(values[some]).astype(np.float64), int(_MOST_SHARE * len(values))
    ascending = ascending[~np.isnan(ascending)]
    if most < _FEWEST_ROWS or len(ascending) < 4:
        return
    median, quarter = ascending[len(ascending) // 2], len(ascending) // 4
    quartiles = float(ascending[-1 - quarter] - ascending[quarter])
    distances = np.subtract(values, median, dtype=np.float64)
    for side in sides:
        far = np.flatnonzero(distances > _FENCE * quartiles if side > 0 else distances < -_FENCE * quartiles)
        if len(far) >= _FEWEST_ROWS and len(chosen := _tail(side * distances[far], quartiles, most)):
            yield side, far[chosen]


def _stuck_value(values: Array, some: Ints) -> Any:
    """One that is far commoner than the others, as a default or that of a stuck sensor is; or None."""
    drawn = values[some]
    distinct, counts = np.unique(drawn[drawn == drawn], return_counts=True)
    stands_out = len(counts) > _FEWEST_ROWS and counts.max() >= 3 * np.sort(counts)[-_FEWEST_ROWS]
    return distinct[counts.argmax()] if stands_out and counts.max() <= 2 * _MOST_SHARE * len(some) else None


def _column_sets(rows: PooledRows, position: int, some: Ints) -> Iterator[RareSet]:
    column = rows.table.columns[position]
    values, most = column.values, _MOST_SHARE * len(column.values)
    if rows.encoding is not None and _FEWEST_ROWS <= len(gaps := np.flatnonzero(np.isnan(values))) <= most:
        yield RareSet(position, gaps, "missing", "missing cells")
    if rows.feature_of_column[position] >= 0:
        for side, far in list(_extremes(values, some)):
            edge = column.show(values[far].min() if side > 0 else values[far].max())
            yield RareSet(position, far, f"at {'least' if side > 0 else 'most'} {edge}", "rare values")
        if (stuck := _stuck_value(values, some)) is not None and _FEWEST_ROWS <= len(
            equal := np.flatnonzero(values == stuck)
        ) <= most:
            yield RareSet(position, equal, f"exactly {column.show(stuck)}", "rare values")
    elif column.kind in ("category", "boolean"):
        counts = np.bincount(values[~np.isnan(values)].astype(np.intp))
        rare = np.flatnonzero((counts >= _FEWEST_ROWS) & (counts <= most))
        for level in rare[np.argsort(-counts[rare], kind="stable")].tolist():
            yield RareSet(
                position, np.flatnonzero(values == level), level_label(column, level), "frequencies"
            )


def rare_sets(rows: PooledRows, order: Ints, from_centre: Array | None) -> list[RareSet]:
    """Label-blind. `from_centre` has the shuffled rows' distances. The columns share a budget evenly."""
    some = order[spread(len(order), _QUANTILE_ROWS)]
    by_column = [
        _column_sets(rows, position, some) for position in np.flatnonzero(rows.column_varies).tolist()
    ]
    in_turn = (own for turn in itertools.zip_longest(*by_column) for own in turn if own is not None)
    found = list(itertools.islice(in_turn, int(np.clip(_WORK / len(order), _FEWEST_SETS, _MOST_SETS))))
    if from_centre is not None and len(by_column) > 1:
        far = _extremes(from_centre, spread(len(order), _QUANTILE_ROWS), sides=(1,))
        found += [RareSet(WHOLE_ROWS, order[own], "far from the centre", "") for _, own in far]
    return found


def _log_likelihood_ratios(z: Array, sizes: Floats, contrasts: Contrasts) -> Floats:
    rows, share = (
        len(contrasts.permutations.order),
        contrasts.permutations.smaller_size / len(contrasts.permutations.order),
    )
    marked = sizes * share + z * np.sqrt(sizes * share * (1 - share) * (rows - sizes) / (rows - 1))
    marked = np.clip(np.rint(marked) if contrasts.permutations.is_plain else marked, 0, sizes)
    ratios = _ODDS_RATIOS[:, None, None]
    return log_mean_exp(marked * np.log(ratios) - sizes * np.log1p(share * (ratios - 1)))


@dataclass(frozen=True)
class RareScores:
    """Mean likelihood ratios, as logarithms. One over such a ratio is a cautious p-value."""

    by_column: dict[int, Floats]  # by labelling
    leaders: dict[int, RareSet]  # for each column, the set that is split most unevenly
    overall: Floats

    @classmethod
    def of(cls, sets: list[RareSet], contrasts: Contrasts) -> "RareScores":
        order = contrasts.permutations.order
        places, sums, leaders = np.empty_like(order), dict[int, Floats](), dict[int, tuple[float, RareSet]]()
        if sets:
            places[order] = np.arange(len(order))
        for chunk in contrasts.chunks(len(sets), len(_ODDS_RATIOS)):
            cells = np.zeros((len(sets[chunk]), len(order)), np.uint8)
            for marks, own in zip(cells, sets[chunk], strict=True):
                marks[places[own.rows]] = 1
            z = contrasts.of_shared(cells, np.array([[0.0, 1.0]]))[:, 0]
            sizes = np.array([[len(own.rows)] for own in sets[chunk]], np.float64)
            for own, scores in zip(sets[chunk], _log_likelihood_ratios(z, sizes, contrasts), strict=True):
                sums[own.column] = np.logaddexp(sums.get(own.column, -np.inf), scores)
                if scores[0] > leaders.get(own.column, (-math.inf,))[0]:
                    leaders[own.column] = scores[0], own
        counts = np.bincount([own.column - WHOLE_ROWS for own in sets], minlength=1)
        by_column = {column: own - math.log(counts[column - WHOLE_ROWS]) for column, own in sums.items()}
        overall = log_mean_exp(np.array(list(by_column.values()))) if sets else np.zeros(0)
        return cls(by_column, {column: own for column, (_, own) in leaders.items()}, overall)

    def view(self) -> View:
        scores = np.logaddexp(0, self.overall)
        return View("rare rows", [Statistic("one set", scores, float(scores[0]))] if len(scores) else [])
