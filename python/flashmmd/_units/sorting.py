"""Recognises independent rows that only look dependent, as they were sorted or stored class by class."""

import math

import numpy as np

from .._base.types import Array, Bools, Floats, Ints

_MOST_KEYS = 16  # Sorts nested deeper than this are not followed.
_ODDS_OF_ORDER = 12  # The log odds against the keys being in order by chance must reach this.
_TREND_ROWS = 32  # Over this many rows, a trend along the keys is taken to be straight.
_FEWEST_TURNS = 0.2  # A column that turns back on a smaller share of its moves is a function of a key.
_LEAST_RESIDUAL = 0.005  # So is one that keeps a smaller share of its variance without the trend.
_PLAIN_IN_ONE_COLUMN = 0.35  # This correlation of neighbours is plain in any one column.
_PLAIN_OVERALL = 0.25  # This one is plain on average over the columns.
_BEYOND_CHANCE = 3.5  # Either must also reach this many standard errors.
_TRIED_CUTS = 16  # The search for classes starts from this many cuts.
_MOST_CUTS = 9  # If more remain, the steps are drift.
_CHANCE_GAIN = 15  # Noise of variance 1 lets a cut lower the sum of squares by about this much.
_PLAIN_GAIN = 50  # A sharp step lowers it by more than this.


def midranks(cells: Array) -> Floats:
    """Return twice the midranks of (columns, rows), within each column."""
    pairs = zip(np.sort(cells), cells, strict=True)
    return np.array([s.searchsorted(row) + s.searchsorted(row, "right") for s, row in pairs], np.float64)


def sort_keys(cells: Array, adjacent: Bools) -> Bools:
    """Return which of the (columns, rows) never turn back, or never among the ties of an earlier key."""
    rises, falls, rows = cells[:, 1:] > cells[:, :-1], cells[:, 1:] < cells[:, :-1], cells.shape[1]
    moved = np.count_nonzero(cells != cells[:, rows // 2, None], axis=1)
    is_key, tied = np.zeros(len(cells), np.bool_), adjacent
    for _ in range(_MOST_KEYS):
        up, down = np.count_nonzero(rises & tied, axis=1), np.count_nonzero(falls & tied, axis=1)
        is_monotone = (np.minimum(up, down) == 0) & (up + down > 0)
        if 4 * np.count_nonzero(tied) <= rows or not is_monotone.any():
            break
        is_key |= is_monotone
        tied = tied & ~(rises | falls)[is_monotone].any(axis=0)
    odds = np.sum(moved * np.log(math.e * rows / np.maximum(moved, 1)), where=is_key)
    return is_key & bool(odds >= _ODDS_OF_ORDER)


def is_grouped(cells: Array) -> Bools:
    """Return which of the (columns, rows) hold each value in a single run, of several rows on average."""
    runs, values = (1 + np.count_nonzero(c[:, 1:] != c[:, :-1], axis=1) for c in (cells, np.sort(cells)))
    return np.asarray((runs == values) & (runs > 2) & (3 * runs <= cells.shape[1]))


def lingers(cells: Array, is_key: Bools) -> bool:
    """Return whether neighbours in the (columns, rows) are plainly alike, beyond a trend along the keys."""
    rows = cells.shape[1] // min(_TREND_ROWS, cells.shape[1]) * min(_TREND_ROWS, cells.shape[1])
    ranks = midranks(cells[:, :rows])
    moves = np.sign(np.diff(ranks))
    turns = np.count_nonzero(moves[:, 1:] * moves[:, :-1] < 0, axis=1)
    is_free = ~is_key & (turns > _FEWEST_TURNS * np.count_nonzero(moves, axis=1))
    windows = ranks.reshape(len(ranks), -1, min(_TREND_ROWS, rows))
    windows = windows - windows.mean(axis=2, keepdims=True)
    line = np.broadcast_to(np.linspace(-1, 1, windows.shape[2]), windows[:1].shape)
    trends = np.concatenate([windows[is_key][:2], line])
    for number, trend in enumerate(trends):
        length = np.maximum(np.square(trend).sum(axis=1, keepdims=True), 1e-9)
        for values in (windows, trends[number + 1 :]):
            values -= trend * ((values * trend).sum(axis=2, keepdims=True) / length)
    squares = np.square(windows).sum(axis=(1, 2))
    is_free &= squares > _LEAST_RESIDUAL * rows * ranks.var(axis=1)
    products = (windows[..., 1:] * windows[..., :-1]).reshape(len(ranks), -1)[is_free]
    products /= squares[is_free, None]
    products = np.vstack([products, products.sum(axis=0) / max(len(products), 1)])
    plain = np.append(np.full(len(products) - 1, _PLAIN_IN_ONE_COLUMN), _PLAIN_OVERALL)
    by_chance = _BEYOND_CHANCE * np.sqrt(np.square(products).sum(axis=1))
    return bool((products.sum(axis=1) > np.maximum(plain, by_chance)).any())


def _gains(totals: Floats, start: int, cuts: Ints, stop: int) -> Floats:
    """Return how much each cut lowers the sum of squares of rows start to stop - 1, from running totals."""
    share = (cuts - start) / (stop - start)
    ahead = totals[:, cuts] - totals[:, [start]] - share * (totals[:, [stop]] - totals[:, [start]])
    return np.asarray(np.square(ahead).mean(axis=0) / (share * (1 - share) * (stop - start)))


def classes(scores: Array) -> Ints | None:
    """Return each row's class, if the means of the (columns, rows) change in a few sharp steps.

    Slow drift can be cut into steps too, but most of those barely stand out from the noise.
    """
    rows = scores.shape[1]
    noise = np.maximum(np.square(np.diff(scores)).mean(axis=1) / 2, np.square(scores).mean(axis=1) / 50)
    totals = np.cumsum(scores / np.sqrt(noise + 1e-9)[:, None], axis=1, dtype=np.float64)
    totals = np.pad(totals, [(0, 0), (1, 0)])
    edges, gains = [0, rows], np.zeros(rows)
    gains[1:] = _gains(totals, 0, np.arange(1, rows), rows)
    for _ in range(_TRIED_CUTS):
        if not gains[cut := int(gains.argmax())]:
            break
        edges, gains[cut] = sorted([*edges, cut]), 0
        at = edges.index(cut)
        for start, stop in ((edges[at - 1], cut), (cut, edges[at + 1])):
            gains[start + 1 : stop] = _gains(totals, start, np.arange(start + 1, stop), stop)
    while len(edges) > 2:
        triples = zip(edges, edges[1:], edges[2:], strict=False)
        worth = [_gains(totals, start, np.array([cut]), stop)[0] for start, cut, stop in triples]
        if min(worth) > _CHANCE_GAIN:
            weak = np.count_nonzero(np.less(worth, _PLAIN_GAIN))
            is_sharp = len(worth) <= _MOST_CUTS and weak <= max(2, len(worth) / 2)
            return np.repeat(np.arange(len(edges) - 1), np.diff(edges)) if is_sharp else None
        del edges[1 + int(np.argmin(worth))]
    return None
