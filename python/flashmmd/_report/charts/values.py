"""Places a column's values along an axis."""

from dataclasses import replace

import numpy as np

from ..._base.types import Array, Floats
from ..._tables.table import Column, time_unit
from ..axes import number_axis, number_ticks
from ..chart import Axis, Ticks
from ..text import shorten

# Dates get their ticks at the first of these steps that fits.
_CALENDAR_STEPS = [
    *(("s", step) for step in (1, 5, 15, 30)),
    *(("m", step) for step in (1, 5, 15, 30, 60, 180, 360, 720)),
    *(("D", step) for step in (1, 2, 7, 14)),
    *(("M", step) for step in (1, 2, 3, 6)),
    *(("Y", step) for step in (1, 2, 5, 10, 20, 50, 100, 500, 2000, 10_000)),
]


def as_floats(values: Array) -> Floats:
    return np.clip(np.asarray(values, np.float64), -1e300, 1e300)


def cell_text(column: Column, value: float) -> str:
    """Return a cell as text. A missing one is in brackets, since a category may be called "missing"."""
    return "(missing)" if np.isnan(value) else column.show(value)


def bulk_range(column: Column, samples: list[Floats]) -> tuple[float, float]:
    """Return a range that covers most of each sample, but no outliers that would squeeze the rest."""
    lows, highs = [], []
    for values in samples:
        sample = values[(values > column.infinities[0]) & (values < column.infinities[1])]
        if len(sample):
            least, lower, upper, most = np.quantile(sample, (0.005, 0.1, 0.9, 0.995), method="nearest")
            reach = 2 * (upper - lower) or np.inf
            kept = sample[(sample >= max(least, lower - reach)) & (sample <= min(most, upper + reach))]
            lows.append((kept.min(), sample.min()))
            highs.append((kept.max(), sample.max()))
    (low, lowest), (high, highest) = np.min(lows, 0), np.max(highs, 0)
    slack = 0.15 * (high - low) or np.inf
    return (lowest if low - lowest <= slack else low), (highest if highest - high <= slack else high)


def level_shares(levels: Floats, values: Floats, split: int) -> Floats:
    """Return each sample's share of each of the sorted, distinct `levels`."""
    codes = np.split(levels.searchsorted(values), [split])
    return np.array([np.bincount(part, minlength=len(levels)) / len(part) for part in codes])


def value_axis(column: Column, low: float, high: float, label: str = "") -> Axis:
    axis, origin = number_axis(low, high, label), column.origin
    ticks: Ticks = ()
    if column.clock == "duration":
        unit, length = time_unit(max(abs(origin + low), abs(origin + high)))
        ticks = number_ticks((origin + axis.start) / length, (origin + axis.end) / length)
        ticks = tuple((at * length - origin, text) for at, text in ticks)
        axis = replace(axis, label=f"{label} ({unit})" if label else unit)
    elif column.clock:
        ticks = _date_ticks(origin + axis.start, origin + axis.end)
        ticks = tuple((at - origin, text) for at, text in ticks)
        if column.clock == "time of day":
            ticks = tuple((at, text.split()[-1]) for at, text in ticks)
    elif origin:
        return replace(axis, label=f"{shorten(label, 10)} minus {origin}".strip())
    else:
        return axis
    middle = (low + high) / 2
    return replace(axis, ticks=ticks or ((middle, column.show(middle)),))


def _date_ticks(start: float, end: float) -> Ticks:
    if max(abs(start), abs(end)) > 1e12:
        return ()
    for unit, step in _CALENDAR_STEPS:
        first, last = np.array([start, end]).astype("datetime64[s]").astype(f"datetime64[{unit}]").astype(int)
        if (last - first) / step > 6:
            continue
        origin = -1970 if unit == "Y" else 0
        moments = np.arange(first - (first - origin) % step, last + 1, step).astype(f"datetime64[{unit}]")
        seconds = moments.astype("datetime64[s]").astype(np.float64)
        ticks = [(at, str(moment)) for at, moment in zip(seconds, moments, strict=True) if start <= at <= end]
        # Each day is spelled out only at its first tick.
        ticks = [
            (at, text[11:] if index and text[:11] == ticks[index - 1][1][:11] else text.replace("T", " "))
            for index, (at, text) in enumerate(ticks)
        ]
        if len(ticks) * max((len(text) + 1 for _, text in ticks), default=0) <= (52 if unit in "sm" else 42):
            return tuple(ticks)
    return ()
