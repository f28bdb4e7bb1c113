"""Reads a column's cells so that they mean in a later window what they meant in the history."""

import decimal
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from .._base.extras import require
from .._base.remarks import note
from .._tables.adapters import read_arrow
from .._tables.cells import Cells, empty, from_codes
from .._tables.spelling import plain_form
from .._tables.summary import quote_level
from .._tables.table import Column
from .._tables.text.request import Request, Style, name_key
from .._tables.text.spellings import MISSING_VALUE, is_value, singular
from .._tables.text_values import read_text

Content: TypeAlias = Literal["number", "category", "date", "time of day", "duration"]
_NUMERAL = re.compile(r"[+-]?[0-9]{1,24}(\.[0-9]{0,24})?")
_PLURALS = {"category": "text", "time of day": "times of day"}


@dataclass(frozen=True)
class Habits:
    """How the history's text was written. These attributes' names are part of the stored format."""

    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    encoding: str | None = None
    units: tuple[tuple[str, str], ...] = ()  # Each is a column's name and its unit, as in "70 kg".

    def require_same_units(self, style: Style, label: str) -> None:
        """Refuse text that names another unit than the history's, as its numbers alone may look usual."""
        known = {name_key(name): unit for name, unit in self.units}
        for name, unit in style.units.items():
            if singular(usual := known.get(name_key(name), unit)) != singular(unit):
                raise ValueError(
                    f"Column {name!r} is in {usual} in the history, but in {unit} in {label}. Convert it, or "
                    "fit a new monitor."
                )

    def completed(self, style: Style, label: str) -> "Habits":
        """Return the habits with what reading a part of the history has shown."""
        self.require_same_units(style, label)
        # A comma prevails, as a file with only cells like 1.250 is taken to have points.
        marks = {self.decimal, *style.decimal_marks}
        return Habits(
            "," if "," in marks else "." if "." in marks else None,
            self.day_first if style.day_first is None else style.day_first,
            self.encoding,
            tuple((style.units | dict(self.units)).items()),
        )


def plain_level(level: str) -> str:
    """Return what all spellings of a level share, or "" for a missing cell. "007" and 7.0 are alike.

    Stored monitors have hashed these forms, so they must never change. tests/stored checks that.
    """
    form = plain_form(level)
    return f"{decimal.Decimal(form).normalize(decimal.Context(48)):f}" if _NUMERAL.fullmatch(form) else form


def _content(cells: Cells) -> str:
    return {"zoned date": "date", "boolean": "number"}.get(cells.family, cells.family)


def _plural(content: str) -> str:
    return _PLURALS.get(content, f"{content}s")


def _measurement(name: str, content: Content, parts: Sequence[Cells]) -> Column:
    values = np.concatenate([c.values if c.remainders is None else c.values + c.remainders for c in parts])
    if content == "number" or content == "category":
        return Column(name, "number", values)
    return Column(name, "number" if content == "duration" else "date", values, clock=content)


def _as_levels(cells: Cells) -> Cells:
    """Return cells of any type as a category."""
    if cells.family in ("category", "empty"):
        return cells
    distinct, codes = np.unique(cells.values, return_inverse=True)
    labels = distinct.tolist()
    if cells.family == "boolean":
        labels = [None if value != value else bool(value) for value in labels]
    elif cells.family != "number":
        show = _measurement("", _content(cells), [cells]).show  # type: ignore[arg-type]
        labels = [None if value != value else show(value) for value in labels]
    return from_codes(codes, labels)


def _joined_levels(parts: Sequence[Cells]) -> Cells:
    labels, codes = list[str](), []
    for cells in map(_as_levels, parts):
        codes.append(np.nan_to_num(cells.values + len(labels), nan=-1).astype(np.int64))
        labels += cells.levels
    is_text = all(cells.is_text for cells in parts if cells.family == "category")
    return from_codes(np.concatenate(codes), labels, is_text)


def history_column(name: str, parts: Sequence[Cells], style: Style) -> Column:
    """Return a column of the whole history. Its parts may differ in type, as each file's are guessed anew."""
    families = {cells.family for cells in parts} - {"empty"}
    if "category" in families:
        parts = [_joined_levels(parts)]
        if typed := read_text(name, parts[0], empty(0), ("the history", ""), style):
            parts = [typed[0]]
            note(*typed[2])
        families = {parts[0].family}
    if families <= {"category", "boolean", "empty"}:  # A column that is all blank may yet hold anything.
        cells = _joined_levels(parts)
        return Column(name, "category", cells.values, cells.levels)
    contents = {_content(cells) for cells in parts} - {"empty"}
    if len(contents) > 1:
        raise TypeError(
            f"Column {name!r} holds {' and '.join(sorted(map(_plural, contents)))} in different windows. "
            f"Give it one type, or leave it out with drop={name!r}."
        )
    return _measurement(name, contents.pop(), parts)  # type: ignore[arg-type]


def window_column(name: str, content: Content, cells: Cells, habits: Habits) -> Column:
    """Return a later window's column, as the content that the history had."""
    if content == "category" and cells.family != "vector":
        cells = _as_levels(cells)
        return Column(name, "category", cells.values, cells.levels)
    if cells.family == "category":
        cells = _parsed(name, content, cells, habits)
    if _content(cells) not in (content, "empty"):
        words = [level for level in cells.levels if not is_value(level)]
        example = f", such as {quote_level(words[0])}" if words else ""
        raise TypeError(
            f"Column {name!r} holds {_plural(content)} in the history, but {_plural(_content(cells))} in the "
            f"window{example}. Correct the window, or fit a new monitor."
        )
    return _measurement(name, content, [cells])


def _parsed(name: str, content: Content, cells: Cells, habits: Habits) -> Cells:
    """Return text as the numbers or dates that it spells, or as it is if it spells none."""
    if all(level.strip().lower() in MISSING_VALUE for level in cells.levels):
        return empty(len(cells.values))
    purpose = f"Column {name!r} holds text in the window. Convert it, or have it read, which"
    arrow, _ = (require(module, "cli", purpose) for module in ("pyarrow", "pandas"))
    from .._tables.text.cells import UnclearCell
    from .._tables.text.column_types import assign_types
    from .._tables.text.sheet import Sheet

    codes = arrow.array(np.nan_to_num(cells.values).astype(np.int64), mask=np.isnan(cells.values))
    texts = arrow.array(cells.levels, arrow.large_string()).take(codes)
    sheet = Sheet("the window", [name], [texts], named=True, has_text_in_memory=True)
    request = Request(
        paths=[sheet.path], decimal=habits.decimal, day_first=habits.day_first, expected={name: content}
    )
    try:
        note(*assign_types([sheet], [name], (), request))
    except UnclearCell as error:
        cause = str(error).rpartition(". ")[0]
        raise ValueError(f"In {cause}. Convert the column to numbers or dates, as in the history.") from None
    habits.require_same_units(sheet.style, sheet.path)
    return read_arrow(sheet.columns[0])
