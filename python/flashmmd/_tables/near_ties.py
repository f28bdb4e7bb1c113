"""One repeated number written to two precisions, such as 1/3 from pandas and from a spreadsheet."""

import numpy as np

from .._types import Floats

_ROUNDING = 1e-6  # relative; covers seven digits, and float32
_LAST_DIGITS = 1e-14
_ISOLATION = 1e3
_MOST_SPELLINGS = 4


def merge_near_ties(values: Floats) -> bool:
    """In place, and blind to the samples. Ranks would otherwise tell the two spellings apart."""
    ordered = np.sort(values)
    ordered = ordered[np.searchsorted(ordered, -np.inf, "right") : np.searchsorted(ordered, np.inf)]
    is_repeat = ordered[1:] == ordered[:-1]
    if not is_repeat.any():
        return False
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
    limits = np.where(np.isinf(limits), _LAST_DIGITS * np.abs(distinct[starts]), limits)
    repeated = np.flatnonzero(counts > 1)
    has_repeat = np.searchsorted(repeated, starts) < np.searchsorted(repeated, stops)
    chosen = has_repeat & (widths <= limits) & (stops - starts <= _MOST_SPELLINGS)
    merged = distinct.copy()
    for start, stop in zip(starts[chosen], stops[chosen], strict=True):
        spellings = distinct[start:stop].tolist()
        if any(map(_is_unrounded, spellings)):
            merged[start:stop] = min(spellings, key=lambda value: len(repr(value)))
    if (merged == distinct).all():
        return False
    finite = np.isfinite(values)
    values[finite] = merged[np.searchsorted(distinct, values[finite])]
    return True


def _is_unrounded(value: float) -> bool:
    """Recorded values that are merely close, like 51.50001 and 51.50002, are short."""
    return abs(value) < 1e9 and float(f"{value:.13g}") != value
