"""Reads numbers and dates that a table holds as text, as the command reads them in a file."""

import re
from typing import Any

import numpy as np

from .._base.extras import require
from .._units.serial import spread
from .adapters import read_arrow
from .cells import Cells, from_codes
from .text.request import Request, Style
from .text.spellings import (
    DURATION,
    FALSE_WORDS,
    FEW_LEVELS,
    MISSING_VALUE,
    NUMBER,
    SAMPLED_CELLS,
    TRUE_WORDS,
    are_measurements,
    is_value,
)

_CODE = re.compile(r"\d+[ /-]?[A-Za-z]|[A-Za-z]+-?\d+|\d+[/-]\d+")  # House numbers look like this.
_NO_NUMBER = re.compile(r"0\d+|true|false")  # A column with such cells stays a category.
_NEARLY_ALL = 0.95  # With more words among them, the numbers are codes, such as those of tickets.


def _is_worth_reading(sides: tuple[Cells, Cells]) -> bool:
    """Judge from a few cells, so that ordinary text needs no further library."""
    texts = [side for side in sides if side.family == "category"]
    if not texts or not all(side.is_text for side in texts):
        return False
    some = []
    for side in texts:
        codes = side.values[~np.isnan(side.values)]
        drawn = codes[spread(len(codes), SAMPLED_CELLS)]
        some += [side.levels[int(code)].strip().lower() for code in drawn]
    some = [text for text in some if text not in MISSING_VALUE]
    if are_measurements(some) or (
        len(set(some)) > FEW_LEVELS and all(map(re.compile(DURATION).fullmatch, some))
    ):
        return True
    values = [text for text in some if is_value(text)]
    if any(side.family not in ("category", "empty") for side in sides):
        return 2 * len(values) > len(some) or set(some) <= TRUE_WORDS | FALSE_WORDS
    if not some or len(values) < _NEARLY_ALL * len(some) or any(map(_NO_NUMBER.fullmatch, values)):
        return False
    levels = {level for side in texts for level in side.levels}
    if all(map(str.isdigit, values)) and any(map(_CODE.fullmatch, levels)):
        return False
    # A few numerals are codes, unless a marker of missing cells is what made them text.
    are_codes = len(levels) <= FEW_LEVELS and re.fullmatch(NUMBER, values[0])
    return not are_codes or any(level.strip().lower() in MISSING_VALUE for level in levels)


def _as_arrow(cells: Cells, arrow: Any) -> Any:
    """Return text or dates as an Arrow array. Of anything else only the type matters, so it is empty."""
    if cells.family in ("date", "zoned date"):
        seconds = cells.values[~np.isnan(cells.values)].astype(np.int64)
        return arrow.array(seconds, arrow.timestamp("s", "UTC" if cells.family == "zoned date" else None))
    if cells.family != "category":
        return arrow.nulls(0, arrow.bool_() if cells.family == "boolean" else None)
    codes = arrow.array(np.nan_to_num(cells.values).astype(np.int64), mask=np.isnan(cells.values))
    return arrow.array(cells.levels, arrow.large_string()).take(codes)


def as_categories(cells: Cells) -> Cells:
    if cells.family != "number":
        return cells
    numbers, codes = np.unique(cells.values, return_inverse=True)
    return from_codes(codes, numbers.tolist()) if len(numbers) <= FEW_LEVELS + 1 else cells


def read_text(
    name: str, x: Cells, y: Cells, labels: tuple[str, str], style: Style | None = None
) -> tuple[Cells, Cells, list[str]] | None:
    """Return the typed cells and notes on them, or None if there is nothing to type. x fills `style`."""
    if not _is_worth_reading((x, y)):
        return None
    purpose = f"Column {name!r} holds numbers or dates as text. Convert them, or have them read, which"
    arrow, _ = (require(module, "cli", purpose) for module in ("pyarrow", "pandas"))
    from .text.cells import UnclearCell
    from .text.column_types import assign_types
    from .text.sheet import Sheet

    sheets = [
        Sheet(
            label, [name], [_as_arrow(side, arrow)], named=True, has_text_in_memory=side.family == "category"
        )
        for label, side in zip(labels, (x, y), strict=True)
    ]
    sheets[0].style = style or Style()
    try:
        notes = assign_types(sheets, [name], (), Request(paths=labels))
    except UnclearCell as error:
        if {x.family, y.family} - {"category", "empty"}:
            return None  # The caller's error names both types.
        cause = str(error).rpartition(". ")[0]
        raise ValueError(
            f"{cause}. Convert the column to numbers or dates, give it a categorical type, or leave it out "
            f"with drop={name!r}."
        ) from None
    x, y = (read_arrow(sheets[k].columns[0]) if sheets[k].is_text else side for k, side in enumerate((x, y)))
    if "category" in (x.family, y.family):
        return as_categories(x), as_categories(y), notes
    return x, y, notes
