"""The pooled rows of two tables, column by column."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from .._base.types import Array

Kind: TypeAlias = Literal["number", "boolean", "date", "category"]
# Time of any sort is held in seconds. A "zoned date" had a time zone, and is now in UTC.
Clock: TypeAlias = Literal["date", "zoned date", "time of day", "duration"]
PRESENT = "(any text)"  # the one level of a key of which only the missing cells are compared


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    # The first sample's rows, then the second's. NaN marks a missing cell. A category is its position in
    # `levels`. From a table they are float64; an array's column keeps its own real type.
    values: Array
    levels: tuple[str, ...] = ()  # sorted, so that the codes are label-blind
    origin: int = 0  # already subtracted from `values`, so that they keep their last digits
    clock: Clock | None = None
    infinities: tuple[float, float] = (-math.inf, math.inf)  # the values that stand in for them
    vector: str | None = None  # the column of vectors that this is an element of

    @property
    def source(self) -> str:
        """The name that `columns` and `drop` know it by."""
        return self.name if self.vector is None else self.vector

    def show(self, value: float) -> str:
        """One of `values`, as the user would write it."""
        value = float(value) + 0.0  # without the sign of -0.0
        if math.isnan(value):
            return "missing"
        if self.levels:
            return self.levels[int(value)] if value < len(self.levels) else "an unseen level"
        if self.kind == "boolean":
            return str(bool(value))
        if not self.infinities[0] < value < self.infinities[1]:
            return "-inf" if value <= self.infinities[0] else "inf"
        if self.clock == "duration":
            return _show_duration(self.origin + value)
        if self.clock is not None:
            return _show_moment(self.origin, value, self.clock)
        if self.origin or 1e5 <= abs(value) < 1e15:
            return str(self.origin + round(value))
        return f"{value:.6g}"


def _show_duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if abs(seconds) >= 2 * length:
            return f"{seconds / length:.6g} {unit}"
    return f"{seconds:.6g} s"


def _show_moment(origin: int, seconds: float, clock: Clock) -> str:
    digits = max(0, min(9, -math.ceil(math.log10(2 * math.ulp(seconds)))))  # those that float64 still holds
    whole = math.floor(seconds)
    carry, ticks = divmod(round((seconds - whole) * 10**digits), 10**digits)
    day, time = str(np.datetime64(origin + whole + carry, "s")).split("T")
    time += f".{ticks:0{digits}}".rstrip("0") if ticks else ""
    if clock == "time of day":
        return time
    if clock == "zoned date":
        return f"{day} {time} UTC"
    return day if time == "00:00:00" else f"{day} {time}"


@dataclass(frozen=True)
class Table:
    columns: tuple[Column, ...]
    sizes: tuple[int, int]
    names: tuple[str, str]  # of the samples
    notes: tuple[str, ...] = ()  # what was done to read it that the user did not ask for
