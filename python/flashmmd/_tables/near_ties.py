"""Merges a repeated number written to two precisions, such as 1/3 from pandas and from a spreadsheet."""

import numpy as np

from .._base.types import Bools, Floats

_ROUNDING = 1e-6  # This relative error covers seven digits, and float32.
_LAST_DIGITS = 1e-14  # Values that differ by this share differ only in the last digits of a float64.
_LAST_SINGLE_DIGITS = 4e-7  # This is the same for a float32.
_TIES_IF_DISCRETE = 0.2  # A column in which this share of the values repeats is discrete.
_ISOLATION = 1e3  # Close values are one if their neighbours lie this many times further away.
_MOST_SPELLINGS = 4  # More close values are real, unless they differ only in their last digits.
_RESIDUE_BITS = 11  # What rounding leaves of a difference that should be 0 has at most this many bits.
_LONE_RESIDUE = 1e-12  # Without other values to judge by, such a residue must be below this.


def may_have_near_ties(ascending: Floats) -> Bools:
    """Return for each column whether a repeated value has another very close to it."""
    gaps = np.diff(ascending, axis=0)
    sizes = np.where((ascending[1:] == 0) | (ascending[:-1] == 0), 1, np.abs(ascending[1:]))
    is_close, is_tie = (gaps > 0) & (gaps <= _ROUNDING * sizes), gaps == 0
    is_discrete = is_tie.mean(axis=0) > _TIES_IF_DISCRETE / 4
    beside_tie = (is_close[1:] & is_tie[:-1]) | (is_close[:-1] & is_tie[1:])
    return np.asarray(beside_tie.any(axis=0) | (is_discrete & is_close.any(axis=0)))


def _clear_residues(values: Floats) -> bool:
    """Set values such as 0.3 - 0.2 - 0.1 to 0 if the column has true zeros. Return whether any were."""
    sizes = np.abs(values)
    is_residue = (sizes < _ROUNDING) & (np.ldexp(np.frexp(sizes)[0], _RESIDUE_BITS) % 1 == 0)
    largest = sizes.max(where=is_residue, initial=0)
    limit = _LONE_RESIDUE if is_residue.all() else sizes.min(where=~is_residue, initial=np.inf) / _ISOLATION
    if not 0 < largest <= limit or sizes.min() > 0:
        return False
    values[is_residue] = 0
    return True


def merge_near_ties(values: Floats, is_single: bool = False) -> bool:
    """Merge finite values in place, since ranks would tell them apart. Return whether any changed."""
    had_residues, ordered = _clear_residues(values), np.sort(values)
    is_repeat = ordered[1:] == ordered[:-1]
    if not is_repeat.any():
        return had_residues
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
    are_few = (stops - starts <= _MOST_SPELLINGS) | (widths <= _LAST_DIGITS * np.abs(distinct[starts]))
    chosen = (has_repeat | (is_repeat.mean() > _TIES_IF_DISCRETE)) & (widths <= limits) & are_few
    merged = distinct.copy()
    for start, stop in zip(starts[chosen], stops[chosen], strict=True):
        spellings = distinct[start:stop].tolist()
        if any(map(_is_unrounded, spellings)):
            merged[start:stop] = min(spellings, key=lambda value: len(repr(value)))
    if (merged == distinct).all():
        return had_residues
    values[:] = merged[np.searchsorted(distinct, values)]
    return True


def _is_unrounded(value: float) -> bool:
    """Return whether it uses all its digits, which recorded values such as 51.50001 and 51.50002 do not."""
    return abs(value) < 1e9 and float(f"{value:.13g}") != value
