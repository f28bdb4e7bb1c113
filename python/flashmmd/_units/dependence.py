"""Finds rows that follow their neighbours, as in a time series or in clusters stored together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._base.mapped import release
from .._base.types import Array, Bools, Floats, Ints
from .courses import cosine, lie_apart, move_alike, run_alike
from .serial import Profile, coarse_ranks, profiles, spread
from .sorting import classes, is_grouped, lingers, sort_keys

_FEWEST_ROWS = 12  # Fewer rows cannot show dependence.
_RUNS = 128  # A long sample is read in this many runs of consecutive rows, which bounds the work.
_RUN_ROWS = 256  # Each run is this long.
_CELLS = 1 << 18  # About this many cells of a sample are read.
_COLUMN_RANGE = (32, 128)  # The number of columns that are read stays in this range.
_MOST_SORT_KEYS = 4096  # This many columns are searched for a sort key.
_SORT_KEY_ROWS = 1024  # That search reads this many rows.
_CLASS_COLUMNS = 8  # Classes are sought in this many of the most dependent columns.
_LAYOUT_POINTS = 64  # The samples' layouts of classes are compared at this many rows.
_SAME_LAYOUT = 0.5  # Two layouts match from this cosine on.
_RANKED_ROWS = 4096  # Exact ranks are slow, so they are taken of no more rows than this.
_REACHES_IF_APART = 48  # Samples that lie apart are taken to hold this many reaches, to give enough blocks.
_MILD = 0.15  # A lower correlation of neighbours does not matter where the samples lie apart.
_SUSPECT = 0.7  # This strength is suspect, where 1 is plain.


@dataclass(frozen=True)
class Dependence:
    reach: int  # Consecutive sums of this many rows are still correlated.
    samples: tuple[bool, ...]  # This says which samples show it.
    run_alike: bool  # This says whether the samples take the same course.


def _cells(sample: Array, rows: Ints, most_columns: int) -> Array:
    """Return these rows of evenly spaced columns, as (columns, rows)."""
    shape = sample.shape[1:]
    if (columns := math.prod(shape)) <= most_columns:
        cells = np.ascontiguousarray(sample[rows].reshape(len(rows), columns).T)
    else:
        places = np.unravel_index(spread(columns, most_columns), shape)
        cells = np.ascontiguousarray(sample[(rows[:, None], *places)].T)
    release(sample)
    return np.fmin(cells, np.inf) if cells.dtype.kind == "f" else cells  # This makes all NaNs equal.


def _filled(cells: Array) -> Array:
    """Give each missing cell the value before it, or else the first, so that a sorted column stays so."""
    is_present = cells != np.inf
    latest = np.maximum.accumulate(is_present * np.arange(cells.shape[1]), axis=1)
    return np.take_along_axis(cells, np.maximum(latest, is_present.argmax(axis=1)[:, None]), axis=1)


def _means(scores: Array, codes: Ints) -> Floats:
    return np.asarray(np.array([np.bincount(codes, column) for column in scores]) / np.bincount(codes))


def _centred(scores: Array, codes: Ints | None) -> Array:
    if codes is None:
        return np.asarray(scores - scores.mean(axis=1, keepdims=True))
    codes = np.unique(codes, return_inverse=True)[1]
    return np.asarray(scores - _means(scores, codes)[:, codes], np.float32)


@dataclass(frozen=True)
class Series:
    """Holds what is read of one sample: its rows in order, stratum after stratum."""

    sample: Array
    rows: Ints
    strata: Ints | None  # This is the stratum of each of those rows.
    spacing: int  # The runs start this many rows apart.
    columns: int
    scores: Array

    @classmethod
    def of(cls, sample: Array, order: Ints | None, strata: Ints | None, columns: int) -> "Series":
        """Read the rows that `order` lists, or else all rows as they stand."""
        count = len(sample if order is None else order)
        spacing = max(_RUN_ROWS, count // _RUNS)
        rows = np.arange(min(count, _RUNS * _RUN_ROWS))
        rows = rows // _RUN_ROWS * spacing + rows % _RUN_ROWS
        rows = rows if order is None else order[rows]
        strata = None if strata is None else strata[rows]
        scores = _centred(coarse_ranks(_cells(sample, rows, columns)), strata)
        return cls(sample, rows, strata, spacing, columns, scores)

    def _keys(self, chosen: Ints, columns: int) -> tuple[Array, Bools]:
        cells = _filled(_cells(self.sample, self.rows[chosen], columns))
        strata = np.zeros(len(chosen)) if self.strata is None else self.strata[chosen]
        return cells, sort_keys(cells, np.diff(strata) == 0)

    def without_sorting(self) -> "Series":
        """Return the series without its sort keys, or with no column if all follow only the keys' trend."""
        if not self._keys(spread(len(self.rows), _SORT_KEY_ROWS), _MOST_SORT_KEYS)[1].any():
            return self
        cells, is_key = self._keys(np.arange(len(self.rows)), self.columns)
        is_kept = ~is_key & lingers(cells[:, :_RANKED_ROWS], is_key)
        return replace(self, scores=self.scores * np.tile(is_kept, 2)[:, None])

    def steps(self, profile: Profile) -> Array | None:
        """Return the part of the scores that comes from storing the rows class by class, if any."""
        by_column = profile.deviates[0].ravel()
        leading = np.argsort(-by_column, kind="stable")[:_CLASS_COLUMNS]
        codes = classes(self.scores[leading[by_column[leading] >= by_column.max() / 2]])
        return None if codes is None else self.scores - _centred(self.scores, codes)


def _without_labels(series: Sequence[Series]) -> Sequence[Series]:
    """Take out a label by which both samples' rows are grouped, and its effect if that is alike in both."""
    cells = [_cells(side.sample, side.rows, side.columns) for side in series]

    def is_in_both(column: int) -> bool:
        x, y = (np.unique(side[column]) for side in cells)
        return 2 * len(np.intersect1d(x, y)) > max(len(x), len(y), 2)

    candidates = np.flatnonzero(is_grouped(cells[0]) | is_grouped(cells[1])).tolist()
    if not (grouped := list(filter(is_in_both, candidates))):
        return series
    is_other = np.tile(~np.isin(np.arange(len(cells[0])), grouped), 2)[:, None]
    scores = [side.scores * is_other for side in series]
    finest = max(grouped, key=lambda column: len(np.unique(cells[0][column])))
    levels, codes = zip(*(np.unique(side[finest], return_inverse=True) for side in cells), strict=True)
    in_x, in_y = np.intersect1d(levels[0], levels[1], return_indices=True)[1:]
    x_means, y_means = map(_means, scores, codes)
    if move_alike(_centred(x_means[:, in_x], None), _centred(y_means[:, in_y], None)):
        scores = list(map(_centred, scores, codes))
    return [replace(side, scores=kept) for side, kept in zip(series, scores, strict=True)]


def _without_classes(series: Sequence[Series]) -> list[Array]:
    """Return the scores less their steps between classes. Steps unlike in the two samples are clusters."""
    scores = [side.scores for side in series]
    pairs = zip(series, profiles(scores), strict=True)
    steps = [side.steps(profile) if profile.strength > _SUSPECT else None for side, profile in pairs]
    stepped = [step for step in steps if step is not None]
    layouts = [step[:, np.linspace(0, step.shape[1] - 1, _LAYOUT_POINTS, dtype=np.int64)] for step in stepped]
    if len(layouts) == 2 and cosine(*layouts) < _SAME_LAYOUT:
        return scores
    return [side if step is None else side - step for side, step in zip(scores, steps, strict=True)]


def _plain_dependence(scores: Sequence[Array]) -> tuple[Profile, tuple[bool, ...]] | None:
    """Return the profile of the plainly dependent rows and which samples hold them, or None."""
    by_sample = profiles(scores)
    both, strengths = by_sample[0] + by_sample[1], [profile.strength for profile in by_sample]
    if max(both.strength, *strengths) <= 1:
        return None
    best = int(np.argmax(strengths))
    if both.strength > strengths[best] or min(strengths) > _SUSPECT:
        return both, (True, True)
    return by_sample[best], (best == 0, best == 1)


def group_means(sample: Array, rows: Ints, groups: Ints) -> Floats:
    """Return a row of mean ranks for each group of these rows. The groups' codes count from 0."""
    scores = coarse_ranks(_cells(sample, rows, _COLUMN_RANGE[0]))
    return _means(scores[: len(scores) // 2], groups).T


def find_dependence(
    samples: Sequence[Array], orders: Sequence[Ints | None], strata: Sequence[Ints | None]
) -> Dependence | None:
    """Return the dependence that the rows show, or None. Each argument has an entry for x and one for y."""
    counts = [len(side if order is None else order) for side, order in zip(samples, orders, strict=True)]
    if (longest := max(counts)) < _FEWEST_ROWS:
        return None
    columns = int(np.clip(_CELLS // longest, *_COLUMN_RANGE))
    series = [Series.of(*side, columns) for side in zip(samples, orders, strata, strict=True)]
    if _plain_dependence([side.scores for side in series]) is None:
        return None
    unsorted = [side.without_sorting() for side in _without_labels(series)]
    if (remaining := _plain_dependence(_without_classes(unsorted))) is None:
        return None
    profile, is_dependent = remaining
    reach = 2 ** profile.longest_scale()
    if 2 * reach >= _RUN_ROWS:  # Such sums span the gaps between runs.
        reach = reach * max(side.spacing for side in series) // _RUN_ROWS
    if strata[0] is not None:
        return Dependence(reach, is_dependent, False)
    x, y = (_cells(side.sample, side.rows[spread(len(side.rows), _RANKED_ROWS)], columns) for side in series)
    if lie_apart(x, y):
        if profile.neighbour_correlation < _MILD:
            return None
        return Dependence(max(1, min(reach, min(counts) // _REACHES_IF_APART)), is_dependent, False)
    ranks = (side.scores[: len(side.scores) // 2][profile.suspects().any(axis=0)] for side in series)
    return Dependence(reach, is_dependent, all(is_dependent) and run_alike(*ranks))
