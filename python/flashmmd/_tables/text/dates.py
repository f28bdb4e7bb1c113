"""Reads dates, times and durations, with day and month in either order."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base.types import Array, Bools
from .cells import WAY_OUT, Cells, UnclearCell, as_mask

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# A text's shape has a 1 for each digit. A column has few shapes, so all texts of one shape are read at once.
_SHAPE = re.compile(
    r"(?P<date>.*?)(?:(?:^|t|,? +)(?P<hour>11?):(?P<minute>11)(?::(?P<second>11)(?:[.,](?P<part>1{1,6})1*)?)?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>z|utc|gmt|(?P<sign>[+-])(?P<hours>11):?(?P<minutes>11)?)?)?"
)
# The time is in microseconds, and the zone's offset in minutes. A short year has two digits. In an open date
# the day and month might be the other way round, and `mark` is what stands between them.
_FIELDS = np.dtype(
    [
        *((name, np.int16) for name in ("year", "month", "day", "offset")),
        *((name, bool) for name in ("is_short", "is_open", "is_zoned", "is_impossible")),
        ("mark", np.int32),
        ("time", np.int64),
    ]
)


def _read_shape(shape: str, digits: Array) -> Array:
    """Return the fields of texts that have this shape. `digits` has a column for each of them."""
    parts, fields = _SHAPE.fullmatch(shape), np.zeros(digits.shape[1], _FIELDS)
    assert parts is not None

    def number(start: int, stop: int) -> Any:
        total: Any = 0
        for place in digits[start:stop]:
            total = 10 * total + place.astype(np.int32)
        return total

    spans = [found.span() for found in re.finditer("1+", parts["date"])]
    if spans:
        is_year_first = spans[0][1] - spans[0][0] == 4
        year, day = (spans[0], spans[-1]) if is_year_first else (spans[-1], spans[0])
        named = [month for month, name in enumerate(_MONTHS, 1) if name in shape]
        fields["year"], fields["day"] = number(*year), number(*day)
        fields["month"] = number(*spans[1]) if len(spans) == 3 else named[-1]
        fields["is_short"], fields["is_open"] = year[1] - year[0] == 2, len(spans) == 3 and not is_year_first
        fields["mark"] = ord(shape[spans[0][1]])
    hour, minute, second, part, hours, minutes = (
        number(*parts.span(name)) for name in ("hour", "minute", "second", "part", "hours", "minutes")
    )
    fields["is_impossible"] = (
        (hour > (12 if parts["half"] == "am" else 23)) | (minute > 59) | (second > 59) | (hours > 23)
    )
    hour = hour % 12 + 12 * (parts["half"] == "pm") if parts["half"] else hour
    microseconds = part * 10 ** (6 - len(parts["part"] or ""))
    fields["time"] = np.int64(3600 * hour + 60 * minute + second) * 10**6 + microseconds
    fields["is_zoned"] = bool(parts["zone"])
    fields["offset"] = (60 * hours + minutes) * (-1 if parts["sign"] == "-" else 1)
    return fields


@dataclass(frozen=True)
class Dates:
    """Cells that are all dates, or all times of day, unless they are missing."""

    cells: Cells

    @cached_property
    def fields(self) -> Array:
        (shapes, codes), (_, offsets, letters) = self.cells.shapes, self.cells.plain.buffers()
        starts, letters = np.frombuffer(offsets, np.int64), np.frombuffer(letters, np.uint8)
        records = np.zeros(len(codes), f"V{_FIELDS.itemsize}")  # NumPy moves these faster than named fields.
        for code, shape in enumerate(shapes.to_pylist()):
            if "1" in shape:
                where = np.flatnonzero(codes == code)
                texts = np.ndarray(len(letters) - len(shape) + 1, f"V{len(shape)}", letters, strides=1)
                digits = texts[starts[where]].view(np.uint8).reshape(-1, len(shape)).T.copy() - ord("0")
                records[where] = _read_shape(shape, digits).view(records.dtype)
        return records.view(_FIELDS)

    @cached_property
    def shown_day_first(self) -> bool | None:
        """If both orders are shown, this is the commoner, so that the other is reported as no date."""
        day_first, month_first = (
            np.count_nonzero(self.fields["is_open"] & (self.fields[name] > len(_MONTHS)))
            for name in ("day", "month")
        )
        return bool(day_first >= month_first) if day_first or month_first else None

    @property
    def depends_on_order(self) -> Bools:
        return np.asarray(self.fields["is_open"] & (self.fields["day"] != self.fields["month"]))

    @property
    def marks(self) -> set[int]:
        return set(self.fields["mark"][self.fields["is_open"]].tolist())

    def as_timestamps(self, day_first: bool) -> Any:
        fields = self.fields
        is_swapped = fields["is_open"] & (not day_first)
        day = np.where(is_swapped, fields["month"], fields["day"])
        month = np.where(is_swapped, fields["day"], fields["month"])
        months = 12 * fields["year"].astype(np.int32) + month
        firsts = (np.datetime64("0000-01") + np.arange(-1, months.max() + 1)).astype("M8[D]").astype(np.int64)
        is_valid = (month >= 1) & (month <= len(_MONTHS)) & (day >= 1) & (day <= np.diff(firsts)[months])
        if (invalid := self.cells.has_value & (~is_valid | fields["is_impossible"])).any():
            order = f" with the {'day' if day_first else 'month'} first" if fields["is_open"].any() else ""
            raise UnclearCell(f"{self.cells.first(invalid)} is not a valid date{order}. {WAY_OUT}")
        minutes = (firsts[months] + day - 1) * 1440 - fields["offset"]
        return pa.array(minutes * (60 * 10**6) + fields["time"], pa.timestamp("us"))


def durations(cells: Cells, column: Sequence[Cells]) -> Any:
    """Return the lengths of time. A clock of two parts is taken for minutes and seconds."""
    import pandas as pd

    is_short = cells.matching(short := r"-?\d+:\d\d")
    if is_short.any() and (is_short == cells.has_value).all():
        for other in column:
            if other.sample and not other.matching(rf"{short}(?:\.\d+)?").any():
                raise UnclearCell(
                    f"{cells.first(is_short)} could start with hours or with minutes, unlike that column in "
                    f"{other.sheet.path}. Write hours, minutes and seconds."
                )
    texts = pc.replace_substring_regex(cells.plain, r"^(-?)(\d+:\d\d(?:\.\d+)?)$", r"\10:\2").to_pylist()
    lengths = pa.array(pd.to_timedelta([t.upper() if "p" in t else t for t in texts], errors="coerce"))
    if (invalid := cells.has_value & as_mask(lengths.is_null())).any():
        raise UnclearCell(f"{cells.first(invalid)} is not a valid duration. {WAY_OUT}")
    return lengths


def require_zones_throughout(column: Sequence[Dates]) -> None:
    """A time without a zone can be taken for UTC, but not placed among times with other offsets."""
    if any(part.fields["offset"].any() for part in column):
        for part in column:
            if (without := part.cells.has_value & ~part.fields["is_zoned"]).any():
                raise UnclearCell(f"{part.cells.first(without)} has no time zone, but others do. Add it.")


def is_day_first(
    part: Dates, others: Sequence[Dates], shown: Mapping[str, set[bool | None]], option: bool | None
) -> bool:
    """`others` is this column in the other file, and `shown` has the orders that each file's columns show."""
    if part.shown_day_first is not None or not part.depends_on_order.any():
        return bool(part.shown_day_first)
    if len(orders := shown[part.cells.sheet.path]) == 1:
        return True in orders
    if option is not None:
        return option
    for other in others:
        if other.shown_day_first is not None and other.marks == part.marks:
            return other.shown_day_first
    raise UnclearCell(
        f"{part.cells.first(part.depends_on_order)} could have the day or the month first. "
        "Pass --day-first or --month-first."
    )
