"""Tests how the samples share small sets of unusual rows, such as a rare level or a column's outliers.

A few rows hardly move a mean or a rank. But 15, all in one of two equal samples, are a 1 in 16,000 chance.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.types import Array, Floats, Ints
from .._stats.scores import log_mean_exp
from .._tables.summary import level_label
from .._tables.table import level_counts
from .._units.serial import spread
from .contrasts import Contrasts
from .rows import PooledRows
from .views import Statistic, View

_WHOLE_ROWS = -1  # This stands in for a column, in a set of rows that are unusual as a whole.
_FEWEST_ROWS = 5  # Fewer rows could all be in one sample by chance.
_MOST_SHARE = 0.05  # The other views see a larger set.
_QUANTILE_ROWS = 2048  # These are enough to place the quartiles.
_WIDE_GAP = 0.25  # A gap is wide if it is this share of the distance from the median to where it starts.
_FENCE = 3.0  # This many interquartile ranges from the median are 4 standard deviations of a normal column.
_WORK = 1e8  # The sets times the rows stay near this.
_SETS_RANGE = 64, 1024  # The number of sets stays within these limits, whatever the rows.
_ODDS_RATIOS = np.array(
    [1e-3, 1 / 6, 6, 1e3]
)  # Under the alternatives, a set favours a sample by these odds.


@dataclass(frozen=True)
class RareSet:
    column: int
    rows: Ints  # These are positions in the first sample stacked on the second.
    label: str
    aspect: str


def _tail(distances: Floats, fence: float, most: int) -> Ints:
    """Return which of the rows beyond the fence lie past a wide gap. Without one, return all if few."""
    order = np.argsort(-distances, kind="stable")[: most + 1]
    descending, are_few = distances[order], len(order) <= most
    floor = 1e-8 * descending[0]
    gaps = descending[_FEWEST_ROWS - 1 : -1] / np.maximum(descending[_FEWEST_ROWS:], floor) - 1
    gap_to_fence = descending[-1] / max(fence, floor) - 1 if are_few else 0
    if len(gaps) and gaps.max() > max(_WIDE_GAP, gap_to_fence):
        return order[: _FEWEST_ROWS + gaps.argmax()]
    return order if are_few else order[:0]


def _outliers(values: Array, some: Ints, sides: tuple[int, ...] = (-1, 1)) -> Iterator[tuple[int, Ints]]:
    """Yield each side that has outliers, and their rows. `some` is a label-blind draw of rows."""
    ascending, most = np.sort(values[some]).astype(np.float64), int(_MOST_SHARE * len(values))
    ascending = ascending[~np.isnan(ascending)]
    if most < _FEWEST_ROWS or len(ascending) < 4:
        return
    median, quarter = ascending[len(ascending) // 2], len(ascending) // 4
    fence = _FENCE * float(ascending[-1 - quarter] - ascending[quarter])
    distances = np.subtract(values, median, dtype=np.float64)
    for side in sides:
        far = np.flatnonzero(distances > fence if side > 0 else distances < -fence)
        if len(far) >= _FEWEST_ROWS and len(chosen := _tail(side * distances[far], fence, most)):
            yield side, far[chosen]


def _stuck_value(drawn: Array) -> Any:
    """Return a value that is far commoner than the others, as a default or a stuck sensor's is, or None."""
    distinct, counts = np.unique(drawn[drawn == drawn], return_counts=True)
    stands_out = len(counts) > _FEWEST_ROWS and counts.max() >= 3 * np.sort(counts)[-_FEWEST_ROWS]
    return distinct[counts.argmax()] if stands_out and counts.max() <= 2 * _MOST_SHARE * len(drawn) else None


def _column_sets(rows: PooledRows, at: int, some: Ints) -> Iterator[RareSet]:
    column = rows.table.columns[at]
    values, most = column.values, _MOST_SHARE * len(column.values)
    if rows.encoding is not None and _FEWEST_ROWS <= len(missing := np.flatnonzero(np.isnan(values))) <= most:
        yield RareSet(at, missing, "missing", "missing cells")
    if rows.feature_of_column[at] >= 0:
        for side, far in list(_outliers(values, some)):  # The list frees its temporaries at once.
            edge = column.show(values[far].min() if side > 0 else values[far].max())
            yield RareSet(at, far, f"at {'least' if side > 0 else 'most'} {edge}", "rare values")
        stuck = _stuck_value(values[some])
        if (
            stuck is not None
            and _FEWEST_ROWS <= len(equal := np.flatnonzero(np.equal(values, stuck))) <= most
        ):
            yield RareSet(at, equal, f"exactly {column.show(stuck)}", "rare values")
    elif column.has_levels:
        counts = level_counts(values, len(column.levels) or 2)[:-1]
        rare = np.flatnonzero((counts >= _FEWEST_ROWS) & (counts <= most))
        for level in rare[np.argsort(-counts[rare], kind="stable")].tolist():
            yield RareSet(at, np.flatnonzero(values == level), level_label(column, level), "frequencies")


def rare_sets(rows: PooledRows, order: Ints, from_centre: Array | None) -> list[RareSet]:
    """Find the sets without reading a label. `from_centre` has the shuffled rows' distances."""
    drawn = spread(len(order), _QUANTILE_ROWS)
    some = order[drawn]
    by_column = [_column_sets(rows, at, some) for at in np.flatnonzero(rows.column_varies).tolist()]
    # The columns take turns, so that they share the budget evenly.
    in_turn = filter(None, itertools.chain.from_iterable(itertools.zip_longest(*by_column)))
    sets = list(itertools.islice(in_turn, int(np.clip(_WORK / len(order), *_SETS_RANGE))))
    if from_centre is not None and len(by_column) > 1:
        sets += [RareSet(_WHOLE_ROWS, order[far], "", "") for _, far in _outliers(from_centre, drawn, (1,))]
    return sets


def _log_likelihood_ratios(z: Array, sizes: Floats, contrasts: Contrasts) -> Floats:
    rows, share = contrasts.rows, contrasts.permutations.smaller_size / contrasts.rows
    marked = sizes * share + z * np.sqrt(sizes * share * (1 - share) * (rows - sizes) / (rows - 1))
    marked = np.clip(np.rint(marked) if contrasts.permutations.is_plain else marked, 0, sizes)
    ratios = _ODDS_RATIOS[:, None, None]
    return log_mean_exp(marked * np.log(ratios) - sizes * np.log1p(share * (ratios - 1)))


@dataclass(frozen=True)
class RareScores:
    """The logs of mean likelihood ratios, by labelling. One over such a ratio is a cautious p-value."""

    by_column: dict[int, Floats]
    leaders: dict[int, RareSet]  # This has each column's most unevenly shared set.

    @classmethod
    def of(cls, sets: list[RareSet], contrasts: Contrasts) -> "RareScores":
        if not sets:
            return cls({}, {})
        places = np.empty_like(contrasts.permutations.order)
        places[contrasts.permutations.order] = np.arange(contrasts.rows)
        sums, best, leaders = dict[int, Floats](), dict[int, float](), {}
        for chunk in contrasts.chunks(len(sets), len(_ODDS_RATIOS)):
            cells = np.zeros((len(sets[chunk]), contrasts.rows), np.uint8)
            for marks, rare in zip(cells, sets[chunk], strict=True):
                marks[places[rare.rows]] = 1
            z = contrasts.of_shared(cells, np.array([[0.0, 1.0]]))[:, 0]
            sizes = np.array([[len(rare.rows)] for rare in sets[chunk]], np.float64)
            for rare, scores in zip(sets[chunk], _log_likelihood_ratios(z, sizes, contrasts), strict=True):
                sums[rare.column] = np.logaddexp(sums.get(rare.column, -np.inf), scores)
                if scores[0] > best.get(rare.column, -math.inf):
                    best[rare.column], leaders[rare.column] = scores[0], rare
        counts = Counter(rare.column for rare in sets)
        return cls({column: total - math.log(counts[column]) for column, total in sums.items()}, leaders)

    def view(self) -> View:
        if not self.by_column:
            return View("rare rows", [])
        scores = np.logaddexp(0, log_mean_exp(np.array(list(self.by_column.values()))))
        return View("rare rows", [Statistic("one set", scores, float(scores[0]))])
