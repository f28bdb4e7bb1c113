"""Reads a spreadsheet as the text that it would be saved as, so that titles and totals are found alike."""

import csv
import io
from typing import Any

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from .file import File, chosen_entry, damage_reported, require_room
from .records import Text

_CELL_BYTES = 100  # A cell takes about this much, as a Python object and as text.


def workbook_text(file: File, key: str | None) -> Text:
    with damage_reported(file.path, file.format), file.open() as stream:
        book = CalamineWorkbook.from_filelike(stream)
        shown = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
        sheets = {
            name: book.get_sheet_by_name(name) for name in ([key] if key in book.sheet_names else shown)
        }
    filled = [name for name, sheet in sheets.items() if sheet.start is not None]
    if not filled:
        raise ValueError(f"{file.path} is empty.")
    # --key may be meant for the other file.
    sheet = sheets[chosen_entry(file.path, filled, key if len(filled) > 1 else None, "sheet")]
    require_room(file.path, _CELL_BYTES * sheet.height * sheet.width)
    with damage_reported(file.path, file.format):
        rows = sheet.to_python()
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(map(_as_shown, row) for row in rows)
    above = b"\n" * (sheet.start or (0, 0))[0]  # A line's number is then that of its row.
    notes = (f"{file.path}: read the sheet {sheet.name!r}.",) * (len(book.sheet_names) > 1)
    return Text(file.path, above + text.getvalue().encode(), ",", notes, decimal=".")


def _as_shown(cell: Any) -> Any:
    """A spreadsheet stores the code 7 as the float 7.0."""
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else cell
