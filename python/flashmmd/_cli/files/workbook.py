"""Reads a spreadsheet as the text that it would be saved as, so that titles and totals are found alike."""

import csv
import io
import re
import warnings
from collections.abc import Sequence
from typing import Any

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from ..._tables.text.request import Request, quoted
from .file import File, chosen_entry, damage_reported, require_room
from .records import Text

_CELL_BYTES = 100  # A cell takes about this much, as a Python object and as text.
_SMALL_SHEET = 5  # A sheet with this many times fewer cells than the largest holds remarks or a summary.
_EITHER_MARK = re.compile(r"\s*-?[1-9]\d{0,2}\.\d{3}\s*")


def workbook_text(file: File, request: Request, is_key_shared: bool) -> Text:
    """Return one sheet. If there is only one, a shared --key may be meant for the other file."""
    key = request.key
    with damage_reported(file.path, file.format), file.open() as stream, warnings.catch_warnings():
        # We read no merged ranges, but the calamine for Python 3.10 has no way to say so.
        warnings.filterwarnings("ignore", "The default load_merged_cells", DeprecationWarning)
        book = CalamineWorkbook.from_filelike(stream)
        shown = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
        sheets = {
            name: book.get_sheet_by_name(name) for name in ([key] if key in book.sheet_names else shown)
        }
    sizes = {name: sheet.height * sheet.width for name, sheet in sheets.items() if sheet.start is not None}
    if not sizes:
        raise ValueError(f"{file.path} is empty.")
    names = [name for name, size in sizes.items() if key or _SMALL_SHEET * size > max(sizes.values())]
    sheet = sheets[
        chosen_entry(file.path, names, None if is_key_shared and len(names) == 1 else key, "sheet")
    ]
    require_room(file.path, _CELL_BYTES * sizes[sheet.name])
    with damage_reported(file.path, file.format):
        rows = sheet.to_python()
    columns = [_as_written(file.path, column, request.decimal) for column in zip(*rows, strict=True)]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(zip(*columns, strict=True))
    above = b"\n" * (sheet.start or (0, 0))[0]  # A line's number is then that of its row.
    notes = (f"{file.path}: read the sheet {sheet.name!r}.",) * (len(book.sheet_names) > 1)
    return Text(file.path, above + text.getvalue().encode(), ",", notes, decimal=".")


def _as_written(path: str, column: Sequence[Any], decimal: str | None) -> list[Any]:
    """Return the cells, with 7 for the float 7.0. Stored numbers say nothing of a text like 1.234."""
    pointed = [cell for cell in column if isinstance(cell, str) and re.search(r"\d[.,]\d", cell)]
    if pointed and decimal != "." and all(map(_EITHER_MARK.fullmatch, pointed)):
        if decimal is None:
            raise ValueError(
                f"{path}: the text {quoted(pointed[0])} could have a decimal mark or a thousands separator. "
                "Pass --decimal point or --decimal comma."
            )
        column = [
            cell.replace(".", "") if isinstance(cell, str) and _EITHER_MARK.fullmatch(cell) else cell
            for cell in column
        ]
    return [repr(cell).removesuffix(".0") if isinstance(cell, float) else cell for cell in column]
