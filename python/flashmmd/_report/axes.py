"""Chooses the ranges and ticks of axes."""

import math
from collections.abc import Sequence

import numpy as np

from .._base.types import Floats
from .chart import Axis, Ticks
from .text import shorten


def padded(low: float, high: float) -> tuple[float, float]:
    margin = 0.04 * (high - low) or 0.1 * abs(low) or 0.5
    return low - margin, high + margin


def round_values(low: float, high: float, most: int = 6) -> list[float]:
    """Return at most `most` evenly spaced round numbers from `low` to `high`."""
    least = max((high - low) / (most - 0.01), 1e-300, 1e-15 * abs(low))
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= least)
    return [step * k for k in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]


def number_ticks(low: float, high: float) -> Ticks:
    """Return as many round ticks as fit, with no more digits than tell them apart."""
    for most in (7, 5, 3):
        values = round_values(low, high, most)
        for digits in range(6, 18):
            labels = [f"{value:,.{digits}g}" for value in values]
            if len(set(labels)) == len(labels):
                break
        if sum(len(label) + 2 for label in labels) <= 40:
            break
    return tuple(zip(values, labels, strict=True))


def number_axis(low: float, high: float, label: str = "") -> Axis:
    low, high = padded(low, high)
    return Axis(low, high, number_ticks(low, high), label)


def share_axis(largest: float, label: str = "share of rows") -> Axis:
    end = 1.06 * largest or 1.0
    return Axis(0, end, tuple((value, f"{100 * value:g}%") for value in round_values(0, end)), label)


def log_axis(low: float, high: float, label: str) -> Axis:
    low, high = low / 1.2, high * 1.2
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for factors in ((1, 2, 5), (1, 3), (1,)):
        values = [v for power in powers for factor in factors if low <= (v := factor * 10.0**power) <= high]
        if len(values) <= 6:
            break
    values = values[:: len(values) // 7 + 1] or [float(f"{math.sqrt(low * high):.2g}")]
    return Axis(low, high, tuple((value, f"{value:,g}") for value in values), label, "log")


def score_axis(peaks: Sequence[float], label: str) -> Axis:
    """Return an axis from 0, which turns logarithmic if one peak would otherwise flatten another."""
    largest = max(peaks)
    if largest <= 20 * max(min(peaks), 1):
        end = 1.06 * max(largest, 3)
        return Axis(0, end, number_ticks(0, end), label)
    end = (1 + largest) ** 1.04
    factors = (1, 3) if largest < 500 else (1,)
    values = [0.0] + [v for p in range(12) for factor in factors if (v := factor * 10.0**p) <= end]
    return Axis(0, end, tuple((value, f"{value:,.0f}") for value in values), label, "log1p")


def name_axis(names: Sequence[str], label: str = "", downward: bool = True) -> Axis:
    """Return an axis that puts `names` at 0, 1, 2 and so on."""
    ends = (len(names) - 0.4, -0.6) if downward else (-0.6, len(names) - 0.4)
    limit = 24 if downward else max(5, 46 // len(names) - 1)
    return Axis(*ends, tuple((float(at), shorten(name, limit)) for at, name in enumerate(names)), label)


def fractions(axis: Axis, values: Floats) -> Floats:
    """Return where the values lie, from 0 at the axis's start to 1 at its end."""
    placed = np.append(values, (axis.start, axis.end))
    if axis.scale != "linear":
        placed = np.log(placed) if axis.scale == "log" else np.log1p(placed)
    return np.asarray((placed[:-2] - placed[-2]) / (placed[-1] - placed[-2]))
