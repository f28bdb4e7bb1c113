"""The pooled rows of two tables, column by column."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from .._base.types import Array, Ints

Kind: TypeAlias = Literal["number", "boolean", "date", "category"]
# Time of any sort is held in seconds. A "zoned date" had a time zone, and is now in UTC.
Clock: TypeAlias = Literal["date", "zoned date", "time of day", "duration"]
PRESENT = "(any text)"  # This is the one level of a key whose missing cells alone are compared.


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    # The first sample's rows come first. A missing cell is NaN, and a category is its position in `levels`.
    # A table's values are float64, while an array's keep their type.
    values: Array
    levels: tuple[str, ...] = ()  # They are sorted, so that the codes are label-blind.
    origin: int = 0  # This was subtracted from `values`, so that they keep their last digits.
    clock: Clock | None = None
    infinities: tuple[float, float] = (-math.inf, math.inf)  # These values stand in for infinite cells.
    vector: str | None = None  # This names the column of vectors that the column is an element of.

    @property
    def source(self) -> str:
        """The name that `columns` and `drop` know it by."""
        return self.name if self.vector is None else self.vector

    @property
    def has_levels(self) -> bool:
        return self.kind in ("category", "boolean")

    def show(self, value: float) -> str:
        """Return one of `values` as the user would write it."""
        value = float(value) + 0.0  # This drops the sign of -0.0.
        if math.isnan(value):
            return "missing"
        if self.levels:
            return self.levels[int(value)] if value < len(self.levels) else "an unseen level"
        if self.kind == "boolean":
            return str(bool(value))
        if not self.infinities[0] < value < self.infinities[1]:
            return "-inf" if value <= self.infinities[0] else "inf"
        if self.clock == "duration":
            unit, length = time_unit(self.origin + value)
            return f"{(self.origin + value) / length:.6g} {unit}"
        if self.clock is not None:
            return _show_moment(self.origin, value, self.clock)
        if self.origin or 1e5 <= abs(value) < 1e15:
            return str(self.origin + round(value))
        return f"{value:.6g}"


def level_counts(values: Array, levels: int) -> Ints:
    """Return how many cells have each level, and last how many are missing."""
    return np.bincount(np.where(np.isnan(values), levels, values).astype(np.intp), minlength=levels + 1)


def time_unit(seconds: float) -> tuple[str, int]:
    """Return the name and length of the unit in which this duration reads best."""
    units = ("days", 86_400), ("hours", 3_600), ("minutes", 60)
    return next((unit for unit in units if abs(seconds) >= 2 * unit[1]), ("s", 1))


def _show_moment(origin: int, seconds: float, clock: Clock) -> str:
    digits = max(0, min(9, -math.ceil(math.log10(2 * math.ulp(seconds)))))  # float64 holds no more.
    whole = math.floor(seconds)
    ticks = min(
        round((seconds - whole) * 10**digits), 10**digits - 1
    )  # It is never rounded into the next day.
    day, time = str(np.datetime64(origin + whole, "s")).split("T")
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
    names: tuple[str, str]
    notes: tuple[str, ...] = ()  # These say what was done to the data unasked.

    def draw(self, most: int, rng: np.random.Generator) -> list[Ints]:
        """Return the positions of at most this many random rows of each sample, among the pooled rows."""
        parts = zip((0, self.sizes[0]), self.sizes, strict=True)
        return [start + rng.choice(size, min(size, most), replace=False) for start, size in parts]
