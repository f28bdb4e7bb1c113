"""Notices rows that resemble their neighbours, as in a time series or in clusters stored together.

The measure is the lag-1 autocorrelation of the ranks, in each column and over all of them.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._types import Array, Bools, Floats, Ints

_FEWEST_ROWS = 40  # with fewer, chance can mimic even strong dependence
_RUNS, _RUN_ROWS = 64, 8  # a long sample is read in runs of consecutive rows
_MOST_COLUMNS, _MOST_SORT_KEYS = 32, 2048
_PLAIN_IN_ONE_COLUMN, _PLAIN_OVERALL = 0.45, 0.3  # correlations
_SUSPICIOUS_DEVIATIONS = 2.5
_MOST_CLASSES = 10  # a column that steps through more values than this may name clusters
_TREND_ROWS, _MOST_TURNS = 64, 4
_LEAST_RESIDUAL = 0.005  # of a column's variance; with less left, it is a function of the sort key


def _spread(count: int, most: int) -> Ints:
    return np.arange(count) if count <= most else np.arange(most) * (count - 1) // (most - 1)


def _cells(sample: Array, rows: Ints, most_columns: int) -> Array:
    """As (columns, rows)."""
    shape = sample.shape[1:]
    if (columns := math.prod(shape)) <= most_columns:
        cells = np.ascontiguousarray(sample[rows].reshape(len(rows), columns).T)
    else:
        cells = sample[(rows, *np.unravel_index(_spread(columns, most_columns)[:, None], shape))]
    return np.fmin(cells, np.inf) if cells.dtype.kind == "f" else cells  # makes NaNs equal


def _is_suspicious(cells: Array) -> bool:
    """Whether neighbours tend to lie on one side of the median. This spares most samples the ranking."""
    rows = cells.shape[1]
    median = np.partition(cells, rows // 2)[:, rows // 2, None]
    sides = np.subtract(cells > median, cells < median, dtype=np.float64)
    sides -= sides.sum(axis=1, keepdims=True) / rows
    agreement = np.einsum("cr,cr->c", sides[:, 1:], sides[:, :-1])
    bounds = np.einsum("cr,cr->c", sides, sides) * (_SUSPICIOUS_DEVIATIONS / math.sqrt(rows))
    return bool((agreement > bounds).any() or agreement.sum() > math.hypot(*bounds.tolist()))


def _centred_ranks(cells: Array) -> Floats:
    """Midranks, doubled."""
    ranks = np.empty(cells.shape)
    for column, ascending, out in zip(cells, np.sort(cells), ranks, strict=True):
        np.add(ascending.searchsorted(column), ascending.searchsorted(column, "right"), out=out)
    ranks -= cells.shape[1]
    return ranks


def _plain_correlation(values: Floats, adjacent: Bools) -> float | None:
    """The largest that is both high and beyond chance. `adjacent[i]` says whether row i + 1 follows row i."""
    products = values[:, 1:] * values[:, :-1] * adjacent
    squares = np.einsum("cr,cr->c", values, values) * (np.count_nonzero(adjacent) / values.shape[1])
    products, squares = np.vstack([products, products.sum(axis=0)]), np.append(squares, squares.sum())
    sums = products.sum(axis=1)
    # Self-normalised, so a few chance neighbours in a sparse column count for little. The bound leaves a
    # normal tail of about 5e-6 to all the columns together.
    bound = 4.42 + 0.21 * math.log(len(values))
    high = np.append(np.full(len(values), _PLAIN_IN_ONE_COLUMN), _PLAIN_OVERALL)
    is_plain = (sums > high * squares) & (sums > bound * np.sqrt((products**2).sum(axis=1)))
    return min(float((sums[is_plain] / squares[is_plain]).max()), 1.0) if is_plain.any() else None


def _sort_keys(cells: Array, same_stratum: Bools) -> tuple[Bools, Bools]:
    """Which columns never turn back, and which step through a few classes."""
    rises, falls = (cells[:, 1:] > cells[:, :-1]), (cells[:, 1:] < cells[:, :-1])
    is_monotone = ~(rises & same_stratum).any(axis=1) | ~(falls & same_stratum).any(axis=1)
    ascending = np.sort(cells)
    steps = np.count_nonzero(rises | falls, axis=1)
    values = 1 + np.count_nonzero(ascending[:, 1:] != ascending[:, :-1], axis=1)
    is_stepped = (steps < _MOST_CLASSES) & (steps <= values)  # the indicator of one class steps twice
    return is_monotone & ~is_stepped & ((rises | falls) & same_stratum).any(axis=1), is_stepped


def _is_smooth(ranks: Floats) -> Bools:
    """Which columns move steadily but for a few turns, as does the square of a sort key."""
    moves = np.sign(np.diff(ranks))
    return np.asarray(np.count_nonzero(moves[:, 1:] * moves[:, :-1] <= 0, axis=1) <= _MOST_TURNS)


def _less_means(values: Floats, segments: Ints) -> Floats:
    means = np.array([np.bincount(segments, column) for column in values]) / np.bincount(segments)
    return np.asarray(values - means[:, segments])


def _without_sorting(ranks: Floats, sample: Array, rows: Ints, strata: Ints) -> tuple[Floats, Bools]:
    """What strata, classes and a trend along a sort key leave of the ranks; and which rows stay together."""
    cells = _cells(sample, rows, _MOST_SORT_KEYS)
    is_monotone, is_stepped = _sort_keys(cells, strata[1:] == strata[:-1])
    cuts = (cells[is_stepped, 1:] != cells[is_stepped, :-1]).any(axis=0)
    if is_monotone.any():
        cuts[_TREND_ROWS - 1 :: _TREND_ROWS] = True
    segments = np.unique(strata * len(rows) + np.append(0, np.cumsum(cuts)), return_inverse=True)[1]
    residuals = _less_means(ranks, segments)
    if is_monotone.any():
        keys = cells[is_monotone]
        finest = np.argmax(np.count_nonzero(keys[:, 1:] != keys[:, :-1], axis=1))
        key = _less_means(_centred_ranks(keys[finest, None]), segments)[0]
        slopes = np.array([np.bincount(segments, key * column) for column in residuals])
        residuals -= key * (slopes / np.maximum(np.bincount(segments, key**2), 0.5))[:, segments]
        residuals[_is_smooth(ranks)] = 0
    is_key = np.logical_or(*_sort_keys(ranks, strata[1:] == strata[:-1]))
    residuals[is_key | ((residuals**2).sum(axis=1) < _LEAST_RESIDUAL * (ranks**2).sum(axis=1))] = 0
    return residuals, segments[1:] == segments[:-1]


def _neighbour_correlation(sample: Array, strata: Ints | None) -> float | None:
    rows = np.arange(min(len(sample), _RUNS * _RUN_ROWS))
    if len(rows) < len(sample):
        rows = (_spread(len(sample) - _RUN_ROWS + 1, _RUNS)[:, None] + np.arange(_RUN_ROWS)).ravel()
    if not _is_suspicious(cells := _cells(sample, rows, _MOST_COLUMNS)):
        return None
    ranks, adjacent = _centred_ranks(cells), rows[1:] == rows[:-1] + 1
    if _plain_correlation(ranks, adjacent) is None:
        return None
    residuals, together = _without_sorting(ranks, sample, rows, 0 * rows if strata is None else strata[rows])
    return _plain_correlation(residuals, adjacent & together)


def dependence_warning(parts: Mapping[str, Any], strata: Ints | None = None) -> str | None:
    """What to tell the caller if a sample's neighbouring rows are plainly dependent.

    `parts` has each sample's rows in their original order; those on a GPU are skipped. `strata` has a code
    for each row of the parts, stacked. Resemblance that the strata explain does not count.
    """
    found, start = {}, 0
    for name, sample in parts.items():
        own_strata = None if strata is None else strata[start : start + len(sample)]
        start += len(sample)
        is_readable = isinstance(sample, np.ndarray) and len(sample) >= _FEWEST_ROWS and sample.size
        if is_readable and (correlation := _neighbour_correlation(sample, own_strata)):
            found[name] = correlation
    if not found:
        return None
    return (
        f"Neighbouring rows of {' and '.join(found)} are plainly dependent (correlation up to "
        f"{max(found.values()):.2f}), as in a time series or repeated measurements, so the p-value may be "
        "far too small. Name the independent units, such as patients or weeks, with groups= in compare, "
        "mmd_fuse or mmd_test (--groups on the command line). Ignore this if the rows are independent and "
        "merely sorted."
    )
