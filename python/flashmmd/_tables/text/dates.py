"""Reading dates and times, with day and month in either order."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..._base.types import Bools
from .cells import WAY_OUT, Cells, UnclearCell, as_mask
from .spellings import CLOCK, YEAR_LAST, ZONE

_PARTS = re.compile(r"^(?:[a-z]+,? )?(\d\d?)[/.-] ?(\d\d?)[/.-] ?(\d{4}|\d\d)")
_SHORT_YEAR_AFTER_NAME = re.compile(r"^(\d\d?)[ /-]?([a-z]{3,})[ /-]?(\d\d)(?!\d)")
_FIRST_YEAR_OF_1900S = 69  # as in POSIX
_MONTHS = 12


def _full_year(year: str) -> str:
    return year if len(year) == 4 else ("19" if int(year) >= _FIRST_YEAR_OF_1900S else "20") + year


@dataclass(frozen=True)
class Dates:
    """Cells that are all dates or missing."""

    cells: Cells

    @cached_property
    def year_last(self) -> Bools:
        return self.cells.matching(f"(?:[a-z]+,? )?(?:{YEAR_LAST})(?:{CLOCK}.*)?")

    @cached_property
    def zoned(self) -> Bools:
        return self.cells.matching(f".*{CLOCK}{ZONE}")

    @cached_property
    def in_utc(self) -> Bools:
        return self.cells.matching(f".*{CLOCK} ?(?:z|utc|gmt|[+-]00(?::?00)?)")

    @cached_property
    def _pairs(self) -> list[tuple[int, int]]:
        texts = self.cells.plain.filter(self.year_last).unique().to_pylist()
        return [(int(parts[1]), int(parts[2])) for parts in map(_PARTS.match, texts) if parts]

    @cached_property
    def shown_day_first(self) -> bool | None:
        """If both orders are shown, the commoner, so that the other is reported as no date."""
        day_first = sum(first > _MONTHS for first, _ in self._pairs)
        month_first = sum(second > _MONTHS for _, second in self._pairs)
        return day_first >= month_first if day_first or month_first else None

    @property
    def depends_on_order(self) -> bool:
        return any(first != second for first, second in self._pairs)

    @property
    def marks(self) -> set[str]:
        """What stands between day and month."""
        return {mark for mark in "/.-" if self.cells.matching(rf"\D*\d\d?[{mark}].*").any()}

    def as_timestamps(self, day_first: bool) -> Any:
        def year_first(parts: re.Match[str]) -> str:
            day, month = (parts[1], parts[2]) if day_first else (parts[2], parts[1])
            return f"{_full_year(parts[3])}-{month:0>2}-{day:0>2}" if int(month) <= _MONTHS else "no date"

        def spelled_out(text: str) -> str:
            text = _SHORT_YEAR_AFTER_NAME.sub(
                lambda parts: f"{parts[1]} {parts[2]} {_full_year(parts[3])}", text
            )
            return _PARTS.sub(year_first, text).upper()

        distinct = self.cells.plain.filter(self.cells.has_value).unique()
        parsed = pd.to_datetime(
            list(map(spelled_out, distinct.to_pylist())), format="mixed", utc=True, errors="coerce"
        )
        times = pa.array(parsed.tz_localize(None)).cast(pa.timestamp("us"), safe=False)
        times = times.take(pc.index_in(self.cells.plain, distinct))
        if (invalid := self.cells.has_value & as_mask(times.is_null())).any():
            order = f" with the {'day' if day_first else 'month'} first" if self._pairs else ""
            raise UnclearCell(f"{self.cells.first(invalid)} is not a valid date{order}. {WAY_OUT}")
        return times


def times_of_day(cells: Cells) -> Any:
    on_one_day = pc.replace_substring_regex(cells.plain, r"^(\d)", r"2000-01-01 \1")
    times = Dates(Cells(cells.sheet, cells.position, on_one_day)).as_timestamps(day_first=False)
    return times.cast(pa.time64("us"))


def require_zones_throughout(column: Sequence[Dates]) -> None:
    """A time without a zone can be taken for UTC, but not placed among times with other offsets."""
    if any((part.zoned & ~part.in_utc).any() for part in column):
        for part in column:
            if (without := part.cells.has_value & ~part.zoned).any():
                raise UnclearCell(f"{part.cells.first(without)} has no time zone, but others do. Add it.")


def is_day_first(
    part: Dates, others: Sequence[Dates], shown: dict[str, set[bool]], option: bool | None
) -> bool:
    """`others` is this column in the other file, and `shown` has the orders that each file's columns show."""
    if part.shown_day_first is not None or not part.depends_on_order:
        return bool(part.shown_day_first)
    orders = shown[part.cells.sheet.path]
    if len(orders) == 1:
        return next(iter(orders))
    if option is not None:
        return option
    for other in others:
        if other.shown_day_first is not None and other.marks == part.marks:
            return other.shown_day_first
    symmetric = "|".join(rf"\D*0?{number}[/.-] ?0?{number}[/.-].*" for number in range(1, _MONTHS + 1))
    raise UnclearCell(
        f"{part.cells.first(part.year_last & ~part.cells.matching(symmetric))} could have the day or the "
        "month first. Pass --day-first or --month-first."
    )
