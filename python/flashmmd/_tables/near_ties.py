"""One repeated number written to two precisions, such as 1/3 from pandas and from a spreadsheet."""

import numpy as np

from .._base.types import Bools, Floats

_ROUNDING = 1e-6  # relative; covers seven digits, and float32
_LAST_DIGITS, _LAST_SINGLE_DIGITS = 1e-14, 4e-7
_TIES_IF_DISCRETE = 0.2  # of the values
_ISOLATION = 1e3
_MOST_SPELLINGS = 4  # unless they differ only in their last digits
_SPECK_BITS, _LONE_SPECK = 11, 1e-12


def may_have_near_ties(ascending: Floats) -> Bools:
    """For each column: whether a repeated value has another very close to it."""
    gaps, sizes = np.diff(ascending, axis=0), np.abs(ascending[1:])
    is_close = (gaps > 0) & (
        gaps <= _ROUNDING * np.where((ascending[1:] == 0) | (ascending[:-1] == 0), 1, sizes)
    )
    is_tie = gaps == 0
    is_discrete = is_tie.mean(axis=0) > _TIES_IF_DISCRETE / 4
    beside_tie = (is_close[1:] & is_tie[:-1]) | (is_close[:-1] & is_tie[1:])
    return np.asarray(beside_tie.any(axis=0) | (is_discrete & is_close.any(axis=0)))


def _clear_specks(values: Floats) -> bool:
    """What rounding leaves of a difference that should be 0 is tiny, and has only a few bits."""
    sizes = np.abs(values)
    is_speck = (sizes < _ROUNDING) & (np.ldexp(np.frexp(sizes)[0], _SPECK_BITS) % 1 == 0)
    largest = sizes.max(where=is_speck, initial=0)
    limit = _LONE_SPECK if is_speck.all() else sizes.min(where=~is_speck, initial=np.inf) / _ISOLATION
    if not 0 < largest <= limit or sizes.min() > 0:
        return False
    values[is_speck] = 0
    return True


def merge_near_ties(values: Floats, is_single: bool = False) -> bool:
    """Of finite values, in place, and blind to the samples. Ranks would tell the spellings apart."""
    had_specks, ordered = _clear_specks(values), np.sort(values)
    is_repeat = ordered[1:] == ordered[:-1]
    if not is_repeat.any():
        return had_specks
    firsts = np.flatnonzero(np.append(True, ~is_repeat))
    distinct, counts = ordered[firsts], np.diff(firsts, append=len(ordered))
    del ordered, firsts
    gaps = np.concatenate([[np.inf], np.diff(distinct), [np.inf]])
    edges = np.flatnonzero(gaps > _ROUNDING * np.abs(np.append(distinct, 0)))
    crowded = np.flatnonzero(np.diff(edges) > 1)
    starts, stops = edges[crowded], edges[crowded + 1]
    widths = distinct[stops - 1] - distinct[starts]
    # A lone cluster has no neighbour to show what is negligible.
    limits = np.minimum(gaps[starts], gaps[stops]) / _ISOLATION
    last_digits = (_LAST_SINGLE_DIGITS if is_single else _LAST_DIGITS) * np.abs(distinct[starts])
    limits = np.where(np.isinf(limits), last_digits, limits)
    repeated = np.flatnonzero(counts > 1)
    has_repeat = np.searchsorted(repeated, starts) < np.searchsorted(repeated, stops)
    chosen = (
        (has_repeat | (is_repeat.mean() > _TIES_IF_DISCRETE))
        & (widths <= limits)
        & ((stops - starts <= _MOST_SPELLINGS) | (widths <= _LAST_DIGITS * np.abs(distinct[starts])))
    )
    merged = distinct.copy()
    for start, stop in zip(starts[chosen], stops[chosen], strict=True):
        spellings = distinct[start:stop].tolist()
        if any(map(_is_unrounded, spellings)):
            merged[start:stop] = min(spellings, key=lambda value: len(repr(value)))
    if (merged == distinct).all():
        return had_specks
    values[:] = merged[np.searchsorted(distinct, values)]
    return True


def _is_unrounded(value: float) -> bool:
    """Recorded values that are merely close, like 51.50001 and 51.50002, are short."""
    return abs(value) < 1e9 and float(f"{value:.13g}") != value
