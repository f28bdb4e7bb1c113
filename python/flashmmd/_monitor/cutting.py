"""Cuts a history into windows, by rows or by time."""

import datetime
import numbers
import re
from typing import Any

import numpy as np

from .._base.checks import whole_number
from .._base.remarks import note
from .._base.types import Floats, Ints

MOST_WINDOWS = 5000  # Fitting compares each window with every other.
SHORTEST = 0.1  # A window with less than this share of the usual rows says too little.
_FEWEST_WINDOWS = 9  # Whatever `alpha` is, fewer give no scale.
_DAY = 86_400
_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": _DAY, "w": 7 * _DAY}


def is_period(window: Any) -> bool:
    return isinstance(window, str | datetime.timedelta | np.timedelta64)


def cut(rows: int, window: Any, times: Floats | None) -> list[Ints]:
    """Return each window's rows. With `times`, the windows are in the order of time."""
    if times is not None and len(gaps := np.flatnonzero(np.isnan(times))):
        raise ValueError(
            f"The time is missing in {len(gaps):,} rows of the history, first at row {gaps[0]}. Give every "
            "row a time, or remove those rows."
        )
    order = np.arange(rows) if times is None else np.argsort(times, kind="stable")
    if not is_period(window):
        if not isinstance(window, numbers.Integral):
            raise TypeError(f"window must be a number of rows or a period such as '7D', not {window!r}.")
        size = whole_number(window, "window", 2, 2**53)
        return np.split(order, range(size, rows, size))
    if times is None:
        raise ValueError(f"window={window!r} is a period, so time= (--time) must name a column of dates.")
    return np.split(order, 1 + np.flatnonzero(np.diff(_periods(times[order], window))))


def _periods(times: Floats, window: Any) -> Any:
    """Return the number of each ascending time's period. The first starts at midnight, or with its month."""
    if not isinstance(window, str):
        length = float(np.timedelta64(window) / np.timedelta64(1, "s"))
    elif not (parts := re.fullmatch(r"([1-9][0-9]{0,8})? ?(s|min|[hHdDwW]|M)", window.strip())):
        raise ValueError(
            f"window must be a number of rows, or a period such as '30s', '15min', '6h', '7D', '2W' or '1M' "
            f"for a month, not {window!r}."
        )
    elif parts[2] == "M":
        months = np.floor(times).astype("M8[s]").astype("M8[M]").astype(np.int64)
        return (months - months[0]) // int(parts[1] or 1)
    else:
        length = int(parts[1] or 1) * _SECONDS[parts[2].lower()]
    if not length > 0:
        raise ValueError(f"window must be a positive period, not {window!r}.")
    return (times - times[0] // _DAY * _DAY) // length


def usable(sizes: list[int], alpha: float, set_aside: int = 0) -> list[int]:
    """Return the positions of the windows that are long enough. Refuse too few of them, or too many."""
    usual = int(np.median(sizes))
    least = max(2, int(np.ceil(SHORTEST * usual)))
    kept = [at for at, size in enumerate(sizes) if size >= least and at >= set_aside]
    if short := len(sizes) - set_aside - len(kept):
        note(f"Windows of fewer than {least:,} rows were left out of the history, {short:,} in all.")
    needed = max(_FEWEST_WINDOWS, int(np.ceil(1 / alpha)) - 1)
    needed += 1 / (needed + 1) > alpha  # The division above may have rounded down.
    if len(kept) < needed:
        raise ValueError(
            f"At alpha={alpha:g} the history needs at least {needed:,} windows"
            f"{f' beside the {set_aside:,} that features is fitted to' * bool(set_aside)}, but it has "
            f"{len(kept):,} with {least:,} rows or more. Add about {(needed - len(kept)) * max(usual, 2):,} "
            "rows, cut it into more windows, or raise alpha."
        )
    if len(kept) > MOST_WINDOWS:
        raise ValueError(
            f"The history has {len(kept):,} windows, but at most {MOST_WINDOWS:,} can be fitted. Use longer "
            "windows, or only the latest."
        )
    return kept
