"""Finds the columns that only name or order a history's rows. Every later window is new in those."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._base.types import Ints
from .._tables.keys import Split, find_keys
from .._tables.table import Column, Table
from .._units.serial import spread

_MOST_ROWS = 20_000  # This many rows of each half show whether a column is a key.
_FEWEST_STEPS = 5  # A column that changes fewer times may be a setting, and not a clock.
_CLOSE_TREND = 0.8  # Dates whose medians follow the windows' order this closely move with the clock.
_CALENDAR_WORDS = {"year", "yr", "quarter", "season", "month", "mnth", "week", "day", "weekday", "hour", "hr"}
_FILLER_WORDS = {"of", "no", "nr", "num", "number", "iso"}


def find_stamps(columns: Sequence[Column], windows: Sequence[Ints]) -> dict[str, str]:
    """Return each such column's name, and what it looks like."""
    columns, middle = [column for column in columns if column.vector is None], len(windows) // 2
    found: dict[str, str] = {}
    # The halves show what moves on slowly, and two windows show what starts afresh in each.
    halves = np.concatenate(windows[:middle]), np.concatenate(windows[middle:])
    for first, second in (windows[middle - 1 : middle + 1], halves):
        rows = first[-_MOST_ROWS:], second[:_MOST_ROWS]
        parts = tuple(replace(column, values=column.values[np.concatenate(rows)]) for column in columns)
        table = Table(parts, (len(rows[0]), len(rows[1])), ("earlier rows", "later rows"))
        found |= {name: reason.partition(":")[0] for name, reason in find_keys(table).items()}
    for column in columns:
        if column.name not in found and (reason := _reason(column, windows, table)):
            found[column.name] = reason
    return found


def _reason(column: Column, windows: Sequence[Ints], table: Table) -> str | None:
    cells = (column.values[rows[spread(len(rows), 1000)]] for rows in windows)
    ordered = [np.sort(part[np.isfinite(part)]) for part in cells]
    if len(ordered := [part for part in ordered if len(part)]) < _FEWEST_STEPS:
        return None
    words = Split.of(replace(column, values=column.values[:0]), table).words - _FILLER_WORDS
    if words and words <= _CALENDAR_WORDS and column.clock is None:
        in_one, in_all = (
            np.median([len(np.unique(p)) for p in ordered]),
            len(np.unique(np.concatenate(ordered))),
        )
        is_whole = all((part == np.floor(part)).all() for part in ordered)
        if is_whole and in_one <= max(1, in_all / 2):
            return "a part of the date"
    if column.kind == "category":
        return None
    low, middle, high = np.array(
        [part[[len(part) // 20, len(part) // 2, ~(len(part) // 20)]] for part in ordered]
    ).T
    if len(np.unique(middle)) <= _FEWEST_STEPS:
        return None
    order = np.argsort(middle, kind="stable")
    trend = abs(np.corrcoef(np.searchsorted(middle[order], middle), np.arange(len(middle)))[0, 1])
    are_apart = (high[order][:-1] <= low[order][1:]).all()
    if column.clock == "date":
        return "time stamps" if are_apart or trend > _CLOSE_TREND else None
    # A reading that is taken once for each window is apart from the others too, but in no order.
    is_counter = (np.diff(middle) >= 0).all() or (np.diff(middle) <= 0).all() or (low < high).all()
    return "a counter or a clock" if are_apart and is_counter else None
