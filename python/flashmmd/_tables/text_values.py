"""Numbers and dates that a table holds as text. They are read as the command reads them in a file."""

import re
from typing import Any

import numpy as np

from .._base.extras import require
from .._units.serial import spread
from .adapters import read_arrow
from .cells import Cells, from_codes
from .text.spellings import FALSE_WORDS, FEW_LEVELS, MISSING_VALUE, NUMBER, TRUE_WORDS, is_value

_CELLS_LOOKED_AT = 200
_CODE = re.compile(r"\d+[ /-]?[A-Za-z]|[A-Za-z]+-?\d+|\d+[/-]\d+")  # as among house numbers or postcodes
_NEARLY_ALL = 0.95  # with more words among them, the numbers are codes, such as those of tickets


def _is_worth_reading(sides: tuple[Cells, Cells]) -> bool:
    """From a few cells, so that ordinary text needs no further library."""
    texts = [own for own in sides if own.family == "category"]
    if not texts or not all(own.is_text for own in texts):
        return False
    present = [(own, own.values[~np.isnan(own.values)]) for own in texts]
    some = [
        own.levels[int(code)].strip().lower()
        for own, codes in present
        for code in codes[spread(len(codes), _CELLS_LOOKED_AT)]
    ]
    if not (some := [text for text in some if text not in MISSING_VALUE]):
        return any(own.family not in ("category", "empty") for own in sides)
    values = [text for text in some if is_value(text)]
    if any(own.family not in ("category", "empty") for own in sides):
        return 2 * len(values) > len(some) or set(some) <= TRUE_WORDS | FALSE_WORDS
    if len(values) < _NEARLY_ALL * len(some) or any(
        re.fullmatch(r"0\d+|true|false", text) for text in values
    ):
        return False
    levels = {level for own in texts for level in own.levels}
    if all(map(str.isdigit, values)) and any(map(_CODE.fullmatch, levels)):
        return False
    # A few numerals are codes, unless a marker of missing cells is what made them text.
    return (
        len(levels) > FEW_LEVELS
        or not re.fullmatch(NUMBER, values[0])
        or any(level.strip().lower() in MISSING_VALUE for level in levels)
    )


def _as_arrow(cells: Cells, arrow: Any) -> Any:
    """Of anything but text, only the type matters."""
    if cells.family != "category":
        types = {"boolean": arrow.bool_(), "zoned date": arrow.timestamp("us", "UTC")}
        return arrow.nulls(0, types.get(cells.family))
    codes = arrow.array(np.nan_to_num(cells.values).astype(np.int64), mask=np.isnan(cells.values))
    return arrow.array(cells.levels, arrow.large_string()).take(codes)


def as_categories(cells: Cells) -> Cells:
    if cells.family != "number":
        return cells
    numbers, codes = np.unique(cells.values, return_inverse=True)
    return from_codes(codes, numbers.tolist()) if len(numbers) <= FEW_LEVELS + 1 else cells


def read_text(
    name: str, x: Cells, y: Cells, labels: tuple[str, str]
) -> tuple[Cells, Cells, list[str]] | None:
    """The typed cells and notes on them, or None if there is nothing to type."""
    if not _is_worth_reading((x, y)):
        return None
    purpose = (
        f"Column {name!r} holds numbers or dates as text. Convert them, or let flashmmd read them, which"
    )
    arrow, _ = (require(module, "cli", purpose) for module in ("pyarrow", "pandas"))
    from .text.cells import UnclearCell
    from .text.column_types import assign_types
    from .text.request import Request
    from .text.sheet import Sheet

    sheets = [
        Sheet(label, [name], [_as_arrow(own, arrow)], named=True, has_text_in_memory=own.family == "category")
        for label, own in zip(labels, (x, y), strict=True)
    ]
    try:
        notes = assign_types(sheets, [name], (), Request(paths=labels))
    except UnclearCell as error:
        if {x.family, y.family} - {"category", "empty"}:
            return None  # the caller names both types
        cause = str(error).rpartition(". ")[0]
        raise ValueError(
            f"{cause}. Convert the column to numbers or dates, give it a categorical type, or leave it out "
            f"with drop={name!r}."
        ) from None
    first, second = (
        read_arrow(sheet.columns[0]) if sheet.is_text else own
        for sheet, own in zip(sheets, (x, y), strict=True)
    )
    if "category" in (first.family, second.family):
        return as_categories(first), as_categories(second), notes
    return first, second, notes
