"""Gives types to the columns of text files."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .cells import Cells, UnclearCell
from .dates import Dates, durations, is_day_first, require_zones_throughout
from .kinds import TRUE, kind_of, refuse_garbled_letters
from .numbers import Numbers, decimal_mark, refuse_dashes_for_zero, require_one_unit
from .request import Request, listed, name_key
from .sheet import Sheet, holds_text
from .short_years import settle_years


def assign_types(
    sheets: Sequence[Sheet], names: Sequence[str], categorical: Collection[str], request: Request
) -> list[str]:
    """Replace the named columns, which every sheet has, by typed ones. Return notes."""
    reading = _Reading(sheets, request)
    for name in names:
        reading.sort(name, name in categorical)
    reading.read_numbers()
    reading.read_dates()
    return reading.notes()


class _Reading:
    def __init__(self, sheets: Sequence[Sheet], request: Request) -> None:
        self._sheets, self._request = sheets, request
        self._numbers: list[list[Numbers]] = []
        self._dates: list[tuple[list[Dates], Any]] = []  # Each has the other file's stored column, or None.
        self._remarks: dict[str, list[str]] = defaultdict(list)  # These are the columns that each is about.
        self._markers: dict[str, set[str]] = defaultdict(set)

    def sort(self, name: str, categorical: bool) -> None:
        """Store the column, or set it aside if it needs evidence from the others."""
        places = [(sheet, sheet.require(name, "--columns")) for sheet in self._sheets]
        stored = next((sheet.columns[position] for sheet, position in places if not sheet.is_text), None)
        written = [(sheet, position) for sheet, position in places if sheet.is_text]
        if categorical or (written and stored is not None and holds_text(stored.type)):
            is_settled = categorical or pa.types.is_dictionary(getattr(stored, "type", None))
            return self._store_text([Cells.of(*place) for place in places], is_settled)
        if not written or self._is_parsed_alike(written):
            return
        column = [Cells.of(*place) for place in written]
        try:
            kind = kind_of(
                column,
                stored is not None and pa.types.is_boolean(stored.type),
                self._request.expected.get(name),
            )
        except UnclearCell:
            if name_key(name) not in map(name_key, self._request.label_columns):
                raise
            kind = "category"  # Labels are only told apart, so "17" and "17b" may mix.
        if kind == "number":
            self._numbers.append([Numbers(cells) for cells in column])
        elif kind == "date":
            self._dates.append(([Dates(cells) for cells in column], stored))
        elif kind == "category":
            self._store_text(column)
        for cells in column:
            if kind == "boolean":
                self._store(cells, pa.array(cells.among(TRUE)), "Read as true or false")
            elif kind == "duration":
                self._store(cells, durations(cells, column), "Read as durations")
            elif kind == "time of day":
                self._store(cells, pa.array(Dates(cells).fields["time"]).cast(pa.time64("us")))

    def read_numbers(self) -> None:
        units = [require_one_unit(column) for column in self._numbers]
        shown = {sheet.path: {sheet.decimal} - {None} for sheet in self._sheets}
        for part in (part for column in self._numbers for part in column):
            shown[part.cells.sheet.path] |= {part.shown_mark} - {None}
        for column, unit in zip(self._numbers, units, strict=True):
            refuse_dashes_for_zero(column)
            if self._store_long_integers([part.cells for part in column]):
                continue
            for part in column:
                cells, others = part.cells, [other for other in column if other is not part]
                mark = decimal_mark(part, others, shown, self._request.decimal)
                remark = unit and f"Read as numbers without the unit {unit!r}"
                self._store(cells, part.as_floats(mark), remark)
                cells.sheet.style.units |= {cells.name: unit} if unit else {}
                cells.sheet.style.decimal_marks |= {mark} if part.uses("[.,]").any() else set()
                if mark == "," and part.uses(",").any():
                    self._remark(f"{cells.sheet.path}: read with decimal commas", cells)
                if part.uses("," if mark == "." else "[.]").any():
                    self._remark(f"{cells.sheet.path}: read with thousands separators", cells)
                if cells.matching(r"0\d+").any():
                    self._remark("Read as numbers despite leading zeros (--categorical keeps codes)", cells)

    def read_dates(self) -> None:
        shown: dict[str, set[bool | None]] = defaultdict(set)
        for column, stored in self._dates:
            for cells, remark in settle_years(column, stored, self._request.day_first is None):
                self._remark(f"{cells.sheet.path}: {remark}, to match the other file", cells)
            for part in column:
                shown[part.cells.sheet.path] |= {part.shown_day_first} - {None}
        for column, stored in self._dates:
            require_zones_throughout(column)
            for part in column:
                others = [other for other in column if other is not part]
                day_first = is_day_first(part, others, shown, self._request.day_first)
                times = part.as_timestamps(day_first)
                # Stored time stamps know whether they have a zone, and the text must agree with them.
                is_zoned = stored is not None and (part.fields["is_zoned"] == part.cells.has_value).all()
                if is_zoned and (getattr(stored.type, "tz", None) or part.fields["offset"].any()):
                    times = times.cast(pa.timestamp("us", "UTC"))
                self._store(part.cells, times)
                if part.depends_on_order.any():
                    part.cells.sheet.style.day_first = day_first
                    order = "day" if day_first else "month"
                    self._remark(f"{part.cells.sheet.path}: read as dates with the {order} first", part.cells)

    def notes(self) -> list[str]:
        markers = {path: sorted(found - {""}) for path, found in self._markers.items()}
        return [
            *(f"{path}: read as missing: {listed(found)}." for path, found in markers.items() if found),
            *(f"{remark}: {listed(dict.fromkeys(names))}." for remark, names in self._remarks.items()),
        ]

    def _is_parsed_alike(self, places: Sequence[tuple[Sheet, int]]) -> bool:
        """Return whether Arrow has read numbers in every file, or dates in every file. Store them if so."""
        columns = [sheet.columns[position] for sheet, position in places]
        if {getattr(column, "kind", None) for column in columns} not in ({"number"}, {"date"}):
            return False
        for (sheet, position), column in zip(places, columns, strict=True):
            sheet.columns[position] = column.values
            self._markers[sheet.path].update(column.markers if column.values.null_count else ())
        return True

    def _store_long_integers(self, column: Sequence[Cells]) -> bool:
        """Return whether these are integers that floats could merge, as they might be identifiers."""
        is_long = any(cells.matching(r"-?\d{16,}").any() for cells in column)
        if not is_long or any((cells.matching(r"-?\d+") != cells.has_value).any() for cells in column):
            return False
        with contextlib.suppress(pa.ArrowInvalid):
            integers = [pc.if_else(cells.has_value, cells.plain, None).cast(pa.int64()) for cells in column]
            for cells, values in zip(column, integers, strict=True):
                self._store(cells, values)
            return True
        self._store_text(column)
        self._remark("Read as text, having too many digits for an integer", column[0])
        return True

    def _store_text(self, column: Sequence[Cells], is_settled: bool = True) -> None:
        """A dictionary is a category for good, while plain text may yet be read as numbers or dates."""
        refuse_garbled_letters(column)
        for cells in column:
            codes = pa.array(cells.codes, mask=~cells.has_text[cells.codes])
            texts = pa.DictionaryArray.from_arrays(codes, cells.texts) if is_settled else cells.as_text()
            cells.sheet.columns[cells.position] = texts if cells.has_text.any() else pa.nulls(len(texts))
            self._markers[cells.sheet.path].update(cells.texts.filter(~cells.has_text).unique().to_pylist())

    def _store(self, cells: Cells, values: Any, remark: str | None = None) -> None:
        """`values` has an entry for each of the cells' texts."""
        cells.sheet.columns[cells.position] = cells.by_row(values, cells.has_value)
        self._markers[cells.sheet.path].update(cells.texts.filter(~cells.has_value).unique().to_pylist())
        if remark:
            self._remark(remark, cells)

    def _remark(self, remark: str, cells: Cells) -> None:
        self._remarks[remark].append(cells.name)
