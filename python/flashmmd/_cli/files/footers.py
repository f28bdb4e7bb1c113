"""Lines at the end of a text file that are not observations."""

import math
import re

import numpy as np

from ..._tables.text.request import quoted
from ..._tables.text.sheet import Sheet
from ..._tables.text.spellings import is_value, is_word
from .records import Record, Text

_REMARK = re.compile(r"# |(sources?|notes?|quelle) ?:|\(\d+ rows?( affected)?\)$|\x1a", re.IGNORECASE)
_TOTAL = re.compile(r"((grand|sub) ?)?totals?:?|summe:?|sum:?|gesamt:?", re.IGNORECASE)
_MEAN = re.compile(r"(average|avg|mean|mittelwert|all|overall):?", re.IGNORECASE)
LONGEST_FOOTER = 20
_FEWEST_SUMMANDS = 8  # fewer could add up by chance


def footer_length(last: list[Record], text: Text, width: int) -> int:
    """How many of the last rows are remarks. A phrase could be a row, unless an empty line sets it off."""
    length = 0
    for count in range(1, len(last)):
        record, before = last[-count], last[-count - 1]
        first = record.fields[0].strip()
        lone = len(record.filled) == 1 and is_word(first)
        if not (lone or (len(record.fields) < width and is_word(first))):
            break
        gap = record.line > before.line + 1 and not text.lines[record.line - 2].strip(f'{text.separator}" \n')
        if width > 1 and (_REMARK.match(first) or (gap and " " in first)):
            length = count
    return length


def refuse_totals(sheet: Sheet) -> None:
    last = [column[-1].as_py().strip() for column in sheet.columns]
    for cell, column in zip(last, sheet.columns, strict=True):
        if _TOTAL.fullmatch(cell) and any(map(is_value, last)):
            if [text.strip() for text in column.to_pylist()].count(cell) == 1:
                raise ValueError(f"{sheet.place(-1)}: {quoted(cell)} marks a row of totals. Remove the line.")
        elif cell and not is_value(cell):
            break
    if summary := _summary_in(sheet, last):
        raise ValueError(f"{sheet.place(-1)} holds the {summary} of the rows above it. Remove the line.")


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan


def _summary_in(sheet: Sheet, last: list[str]) -> str | None:
    """By arithmetic, since the label may be absent, in any language, or a category like "Average"."""
    sums, means, stands_out = True, any(map(_MEAN.fullmatch, last)), False
    numeric = [(cell, column) for cell, column in zip(last, sheet.columns, strict=True) if is_value(cell)]
    for cell, column in numeric:
        value = _number(cell)
        above = np.array([*map(_number, column.to_pylist()[:-1])])
        above = above[np.abs(above) < 1e200]
        if not math.isfinite(value) or len(above) < _FEWEST_SUMMANDS:
            return None
        decimals = len(cell.replace(",", ".").partition(".")[2])
        slack = 0.51 * 10.0**-decimals + 1e-9 * abs(value)
        sums &= bool(abs(above.sum() - value) <= slack)
        means &= bool(abs(above.mean() - value) <= slack)
        stands_out |= bool(abs(value) > 3 * np.abs(above).max())
        if not (sums or means):
            return None
    if sums and stands_out:
        return "totals"
    labels = [
        (cell, column) for cell, column in zip(last, sheet.columns, strict=True) if _MEAN.fullmatch(cell)
    ]
    is_label = any(column.to_pylist().count(cell) == 1 for cell, column in labels)
    return "means" if numeric and means and is_label else None
