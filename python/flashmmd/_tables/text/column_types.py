"""Giving types to the columns of text files.

Each column is judged in both files at once: a reading that differed between them would invent a difference.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..._base.types import Bools
from ..table import Kind
from .cells import WAY_OUT, Cells, UnclearCell
from .dates import Dates, is_day_first, require_zones_throughout, times_of_day
from .numbers import Numbers, decimal_mark, refuse_dashes_for_zero, require_one_unit
from .request import Request, listed, name_key
from .sheet import Sheet
from .spellings import DATE, FALSE_WORDS, FEW_LEVELS, NUMBER, TIME_OF_DAY, TRUE_WORDS

_TRUE = TRUE_WORDS | {"t", "y", "1", "1.0"}
_FALSE = FALSE_WORDS | {"f", "n", "0", "0.0"}
_PATTERNS: dict[Kind, str] = {"date": DATE, "number": NUMBER}
_CELLS_PER_LEVEL = 5


def assign_types(
    sheets: Sequence[Sheet], names: Sequence[str], categorical: Collection[str], request: Request
) -> list[str]:
    """Replaces the named columns, which every sheet has, by typed ones, and returns notes."""
    reading = _Reading(sheets, request)
    for name in names:
        reading.sort(name, name in categorical)
    reading.read_numbers()
    reading.read_dates()
    return reading.notes()


def _holds_text(dtype: Any) -> bool:
    dtype = dtype.value_type if pa.types.is_dictionary(dtype) else dtype
    return str(dtype) in ("string", "large_string", "string_view")


def _as_codes(column: list[Cells]) -> list[Cells]:
    """Without what programs add: the .0 of integers beside a missing cell, and the case of True."""

    def plainly(cells: Cells) -> Cells:
        if not (cells.matching(r"-?\d+\.0|true|false") == cells.has_text).all():
            return cells
        texts = pc.replace_substring_regex(cells.plain, r"\.0$", "")
        return Cells(cells.sheet, cells.position, pc.if_else(cells.has_text, texts, cells.texts))

    changed = list(map(plainly, column))
    return changed if _shared_levels(changed) > _shared_levels(column) else column


def _shared_levels(column: Sequence[Cells]) -> int:
    return len(set.intersection(*(set(cells.texts.unique().to_pylist()) for cells in column)))


def _kind(column: Sequence[Cells], stored_as_boolean: bool) -> Kind:
    if all((cells.among(_TRUE | _FALSE) == cells.has_value).all() for cells in column) and (
        stored_as_boolean or any(cells.among(TRUE_WORDS | FALSE_WORDS).any() for cells in column)
    ):
        # "None" beside "Yes" and "No" is a third answer.
        return "category" if any((cells.has_text != cells.has_value).any() for cells in column) else "boolean"
    for kind, pattern in _PATTERNS.items():
        fitting = [cells.matching(pattern) for cells in column]
        if any(2 * fits.sum() > cells.has_value.sum() for cells, fits in zip(column, fitting, strict=True)):
            for cells, fits in zip(column, fitting, strict=True):
                if (stray := cells.has_value & ~fits).any():
                    if (
                        kind == "number"
                        and _has_few_levels(column)
                        and 2 * stray.sum() < cells.has_value.sum()
                    ):
                        return "category"
                    raise _stray(cells, stray, kind, column)
            return kind
    return "category"


def _has_few_levels(column: Sequence[Cells]) -> bool:
    levels = len(
        {text for cells in column for text in cells.plain.unique().slice(0, FEW_LEVELS + 1).to_pylist()}
    )
    return levels <= min(FEW_LEVELS, sum(len(cells.texts) for cells in column) / _CELLS_PER_LEVEL)


def _are_times_of_day(column: Sequence[Cells]) -> bool:
    """Every cell must be one, since 12:30 beside 45:10 is a duration or a score."""
    return any(cells.has_value.any() for cells in column) and all(
        (cells.matching(TIME_OF_DAY) == cells.has_value).all() for cells in column
    )


def _stray(cells: Cells, stray: Bools, kind: Kind, column: Sequence[Cells]) -> UnclearCell:
    rest = "most of the column"
    if 2 * stray.sum() >= cells.has_value.sum():
        rest = "that column in " + next(other.sheet.path for other in column if other is not cells)
    return UnclearCell(f"{cells.first(stray)} is not a {kind}, unlike {rest}. {WAY_OUT}")


class _Reading:
    def __init__(self, sheets: Sequence[Sheet], request: Request) -> None:
        self._sheets, self._request = sheets, request
        self._numbers: list[list[Numbers]] = []
        self._dates: list[list[Dates]] = []
        self._remarks: dict[str, list[str]] = defaultdict(list)  # the columns that each one is about
        self._markers: dict[str, set[str]] = defaultdict(set)

    def sort(self, name: str, categorical: bool) -> None:
        """Stores a column of text or booleans, and sets aside one that needs evidence from the others."""
        places = [(sheet, sheet.names.index(name)) for sheet in self._sheets]
        stored = [sheet.columns[position].type for sheet, position in places if not sheet.is_text]
        if categorical or (len(stored) < len(places) and any(map(_holds_text, stored))):
            texts = [Cells.of(sheet, position) for sheet, position in places]
            is_declared = categorical or any(map(pa.types.is_dictionary, stored))
            return self._store_text(_as_codes(texts) if categorical else texts, is_declared)
        column = [Cells.of(sheet, position) for sheet, position in places if sheet.is_text]
        try:
            kind = _kind(column, any(map(pa.types.is_boolean, stored)))
        except UnclearCell:
            if name_key(name) not in map(name_key, self._request.label_columns):
                raise
            kind = "category"  # labels are only told apart, so "17" and "17b" may mix
        if kind == "number":
            self._numbers.append([Numbers(cells) for cells in column])
        elif kind == "date":
            self._dates.append([Dates(cells) for cells in column])
        elif kind == "boolean":
            for cells in column:
                self._store(cells, pa.array(cells.among(_TRUE), mask=~cells.has_value))
                self._remark("Read as true or false", cells)
        elif _are_times_of_day(column):
            for cells in column:
                self._store(cells, times_of_day(cells))
        else:
            self._store_text(column)

    def read_numbers(self) -> None:
        shown: dict[str, set[str]] = defaultdict(set)
        for part in (part for column in self._numbers for part in column):
            shown[part.cells.sheet.path] |= {part.shown_mark} if part.shown_mark else set()
        for column in self._numbers:
            refuse_dashes_for_zero(column)
            if unit := require_one_unit(column):
                self._remark(f"Read as numbers without the {unit} sign", column[0].cells)
            if any(part.exceeds_float64 for part in column) and self._store_long_integers(column):
                continue
            for part in column:
                cells = part.cells
                others = [other for other in column if other is not part]
                mark = decimal_mark(part, others, shown, self._request.decimal)
                self._store(cells, part.as_floats(mark))
                if mark == "," and part.uses(",").any():
                    self._remark(f"{cells.sheet.path}: read with decimal commas", cells)
                if part.uses("," if mark == "." else "[.]").any():
                    self._remark(f"{cells.sheet.path}: read with thousands separators", cells)
                if cells.matching(r"0\d+").any():
                    self._remark("Read as numbers despite leading zeros (--categorical keeps codes)", cells)

    def read_dates(self) -> None:
        shown: dict[str, set[bool]] = defaultdict(set)
        for part in (part for column in self._dates for part in column):
            shown[part.cells.sheet.path] |= set() if part.shown_day_first is None else {part.shown_day_first}
        for column in self._dates:
            require_zones_throughout(column)
            for part in column:
                others = [other for other in column if other is not part]
                day_first = is_day_first(part, others, shown, self._request.day_first)
                times = part.as_timestamps(day_first)
                if self._keeps_zone(part):
                    times = times.cast(pa.timestamp("us", "UTC"))
                self._store(part.cells, times)
                if part.depends_on_order:
                    order = "day" if day_first else "month"
                    self._remark(f"{part.cells.sheet.path}: read as dates with the {order} first", part.cells)

    def notes(self) -> list[str]:
        markers = {path: sorted(found - {""}) for path, found in self._markers.items()}
        return [
            *(f"{path}: read as missing: {listed(found)}." for path, found in markers.items() if found),
            *(f"{remark}: {listed(dict.fromkeys(names))}." for remark, names in self._remarks.items()),
        ]

    def _keeps_zone(self, part: Dates) -> bool:
        """Against stored time stamps, which know whether they have a zone."""
        for sheet in self._sheets:
            if not sheet.is_text and (part.zoned == part.cells.has_value).all():
                stored = sheet.columns[sheet.names.index(part.cells.name)].type
                return bool(getattr(stored, "tz", None) or (part.zoned & ~part.in_utc).any())
        return False

    def _store_long_integers(self, column: Sequence[Numbers]) -> bool:
        """Rounding them to floats could merge identifiers."""
        if not all((part.cells.matching(r"-?\d+") == part.cells.has_value).all() for part in column):
            return False
        try:
            integers = [part.as_integers() for part in column]
        except pa.ArrowInvalid:
            self._store_text([part.cells for part in column])
            self._remark("Read as text, having too many digits for an integer", column[0].cells)
            return True
        for part, values in zip(column, integers, strict=True):
            self._store(part.cells, values)
        return True

    def _store_text(self, column: Sequence[Cells], is_settled: bool = True) -> None:
        """A dictionary is a category for good, while plain text may yet be read as numbers or dates."""
        for cells in column:
            texts = cells.as_text().dictionary_encode() if is_settled else cells.as_text()
            cells.sheet.columns[cells.position] = (
                texts if cells.has_text.any() else pa.nulls(len(cells.texts))
            )
            self._markers[cells.sheet.path].update(cells.markers(cells.has_text))

    def _store(self, cells: Cells, values: Any) -> None:
        cells.sheet.columns[cells.position] = values
        self._markers[cells.sheet.path].update(cells.markers(cells.has_value))

    def _remark(self, remark: str, cells: Cells) -> None:
        self._remarks[remark].append(cells.name)
