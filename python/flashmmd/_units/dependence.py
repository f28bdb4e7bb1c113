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

_FEWEST_ROWS = 12
_RUNS, _RUN_ROWS = 128, 256  # a longer sample is read in runs of consecutive rows
_FEWEST_COLUMNS, _MOST_COLUMNS, _CELLS = 32, 128, 1 << 18
_MOST_SORT_KEYS, _SORT_KEY_ROWS = 4096, 1024
_CLASS_COLUMNS, _LAYOUT_POINTS, _SAME_LAYOUT = 8, 64, 0.5
_RANKED_ROWS, _REACHES_IF_APART = 4096, 48
_MILD = 0.15  # a correlation of neighbours that does not matter where the samples lie apart
_SUSPECT = 0.7  # of the strength that is plain


@dataclass(frozen=True)
class Dependence:
    reach: int  # consecutive sums of this many rows are still correlated
    samples: tuple[bool, ...]  # which of them show it
    run_alike: bool  # whether the samples take the same course


def _cells(sample: Array, rows: Ints, most_columns: int) -> Array:
    """As (columns, rows)."""
    shape = sample.shape[1:]
    if (columns := math.prod(shape)) <= most_columns:
        cells = np.ascontiguousarray(sample[rows].reshape(len(rows), columns).T)
    else:
        places = np.unravel_index(spread(columns, most_columns), shape)
        cells = np.ascontiguousarray(sample[(rows[:, None], *places)].T)
    release(sample)
    return np.fmin(cells, np.inf) if cells.dtype.kind == "f" else cells  # which makes NaNs equal


def _means(scores: Array, codes: Ints) -> Floats:
    return np.asarray(np.array([np.bincount(codes, own) for own in scores]) / np.bincount(codes))


def _centred(scores: Array, codes: Ints | None) -> Array:
    if codes is None:
        return np.asarray(scores - scores.mean(axis=1, keepdims=True))
    codes = np.unique(codes, return_inverse=True)[1]
    return np.asarray(scores - _means(scores, codes)[:, codes], np.float32)


@dataclass(frozen=True)
class Series:
    """What is read of one sample: its rows in order, stratum after stratum."""

    sample: Array
    rows: Ints
    strata: Ints | None  # of those rows
    spacing: int  # between the starts of runs
    columns: int
    scores: Array

    @classmethod
    def of(cls, sample: Array, order: Ints | None, strata: Ints | None, columns: int) -> "Series":
        """`order` lists the rows to read, unless they are all read as they stand."""
        count = len(sample if order is None else order)
        spacing = max(_RUN_ROWS, count // _RUNS)
        rows = np.arange(min(count, _RUNS * _RUN_ROWS))
        rows = rows // _RUN_ROWS * spacing + rows % _RUN_ROWS
        rows = rows if order is None else order[rows]
        strata = None if strata is None else strata[rows]
        scores = _centred(coarse_ranks(_cells(sample, rows, columns)), strata)
        return cls(sample, rows, strata, spacing, columns, scores)

    def _keys(self, chosen: Ints, columns: int) -> tuple[Array, Bools]:
        cells = _cells(self.sample, self.rows[chosen], columns)
        adjacent = (
            np.ones(len(chosen) - 1, np.bool_) if self.strata is None else np.diff(self.strata[chosen]) == 0
        )
        return cells, sort_keys(cells, adjacent)

    def without_sorting(self) -> "Series":
        """A sort key is left out. So are all the columns, if they follow nothing but its trend."""
        if not self._keys(spread(len(self.rows), _SORT_KEY_ROWS), _MOST_SORT_KEYS)[1].any():
            return self
        cells, is_key = self._keys(np.arange(len(self.rows)), self.columns)
        is_kept = ~is_key & lingers(cells[:, :_RANKED_ROWS], is_key)
        return replace(self, scores=self.scores * np.tile(is_kept, 2)[:, None])

    def steps(self, profile: Profile) -> Array | None:
        """The part of the scores that comes from storing the rows class by class."""
        by_column = profile.deviates[0].ravel()
        leading = np.argsort(-by_column, kind="stable")[:_CLASS_COLUMNS]
        codes = classes(self.scores[leading[by_column[leading] >= by_column.max() / 2]])
        return None if codes is None else self.scores - _centred(self.scores, codes)


def _without_labels(series: Sequence[Series]) -> Sequence[Series]:
    """Takes out a label of both samples by which rows are grouped, and its effect if alike in both."""
    cells = [_cells(own.sample, own.rows, own.columns) for own in series]

    def is_in_both(column: int) -> bool:
        x, y = (np.unique(own[column]) for own in cells)
        return 2 * len(np.intersect1d(x, y)) > max(len(x), len(y), 2)

    if not (
        grouped := list(
            filter(is_in_both, np.flatnonzero(is_grouped(cells[0]) | is_grouped(cells[1])).tolist())
        )
    ):
        return series
    is_other = np.tile(~np.isin(np.arange(len(cells[0])), grouped), 2)[:, None]
    scores = [own.scores * is_other for own in series]
    finest = max(grouped, key=lambda column: len(np.unique(cells[0][column])))
    (x_levels, x_codes), (y_levels, y_codes) = (np.unique(own[finest], return_inverse=True) for own in cells)
    in_x, in_y = np.intersect1d(x_levels, y_levels, return_indices=True)[1:]
    if move_alike(
        _centred(_means(scores[0], x_codes)[:, in_x], None),
        _centred(_means(scores[1], y_codes)[:, in_y], None),
    ):
        scores = [_centred(scores[0], x_codes), _centred(scores[1], y_codes)]
    return [replace(own, scores=kept) for own, kept in zip(series, scores, strict=True)]


def _without_classes(series: Sequence[Series]) -> list[Array]:
    """Steps in both samples are classes if they match. Otherwise they are clusters, such as patients."""
    scores = [own.scores for own in series]
    steps = [
        own.steps(profile) if profile.strength > _SUSPECT else None
        for own, profile in zip(series, profiles(scores), strict=True)
    ]
    if steps[0] is not None and steps[1] is not None:
        a, b = (
            own[:, np.linspace(0, own.shape[1] - 1, _LAYOUT_POINTS, dtype=np.int64)]
            for own in (steps[0], steps[1])
        )
        if cosine(a, b) < _SAME_LAYOUT:
            return scores
    return [own if step is None else own - step for own, step in zip(scores, steps, strict=True)]


def _plain(scores: Sequence[Array]) -> tuple[Profile, tuple[bool, ...]] | None:
    """The profile of the dependent rows, and which samples hold them."""
    found = profiles(scores)
    both, strengths = found[0] + found[1], [own.strength for own in found]
    if max(both.strength, *strengths) <= 1:
        return None
    best = int(np.argmax(strengths))
    if both.strength > strengths[best] or min(strengths) > _SUSPECT:
        return both, (True, True)
    return found[best], (best == 0, best == 1)


def group_means(sample: Array, rows: Ints, groups: Ints) -> Floats:
    """One row for each group of these rows, whose codes count from 0."""
    scores = coarse_ranks(_cells(sample, rows, _FEWEST_COLUMNS))
    return _means(scores[: len(scores) // 2], groups).T


def find_dependence(
    samples: Sequence[Array], orders: Sequence[Ints | None], strata: Sequence[Ints | None]
) -> Dependence | None:
    """Each argument has an entry for x and one for y. See `Series.of`."""
    counts = [len(own if order is None else order) for own, order in zip(samples, orders, strict=True)]
    if (longest := max(counts)) < _FEWEST_ROWS:
        return None
    columns = min(max(_FEWEST_COLUMNS, _CELLS // longest), _MOST_COLUMNS)
    series = [Series.of(*own, columns) for own in zip(samples, orders, strata, strict=True)]
    if _plain([own.scores for own in series]) is None:
        return None
    if (
        found := _plain(_without_classes([own.without_sorting() for own in _without_labels(series)]))
    ) is None:
        return None
    profile, is_dependent = found
    reach = 2 ** profile.longest_scale()
    if 2 * reach >= _RUN_ROWS:  # such sums span the gaps between runs
        reach = reach * max(own.spacing for own in series) // _RUN_ROWS
    if strata[0] is not None:
        return Dependence(reach, is_dependent, False)
    if lie_apart(
        *(_cells(own.sample, own.rows[spread(len(own.rows), _RANKED_ROWS)], columns) for own in series)
    ):
        if profile.neighbour_correlation < _MILD:
            return None
        return Dependence(max(1, min(reach, min(counts) // _REACHES_IF_APART)), is_dependent, False)
    ranks = (own.scores[: len(own.scores) // 2][profile.suspects().any(axis=0)] for own in series)
    return Dependence(reach, is_dependent, all(is_dependent) and run_alike(*ranks))
