"""Lines at the end of a text file that are not observations."""

import re
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._tables.text.request import quoted
from ..._tables.text.sheet import ParsedColumn, Sheet
from ..._tables.text.spellings import is_value, is_word
from .records import Record

_REMARK = re.compile(r"# |(sources?|notes?|quelle) ?:|\(\d+ rows?( affected)?\)$|\x1a", re.IGNORECASE)
_TOTAL = re.compile(r"((grand|sub) ?)?totals?:?|summe:?|sum:?|gesamt:?", re.IGNORECASE)
_MEAN = re.compile(r"(average|avg|mean|mittelwert|all|overall):?", re.IGNORECASE)
LONGEST_FOOTER = 20
_FEWEST_SUMMANDS = 8  # Fewer could add up by chance.
_JUDGED_COLUMNS = 20
_ROUNDING = 0.005  # The rows may have been rounded after they were added up, by this share of their sum.


def footer_length(last: list[Record], width: int) -> int:
    """Return how many last rows are remarks. A phrase could be a row, unless an empty line sets it off."""
    length = 0
    for count in range(1, len(last)):
        record, before = last[-count], last[-count - 1]
        first = record.fields[0].strip()
        if not is_word(first) or (len(record.filled) > 1 and len(record.fields) >= width):
            break
        if width > 1 and (_REMARK.match(first) or (record.line > before.end + 1 and " " in first)):
            length = count
    return length


def _lone_label(sheet: Sheet, pattern: re.Pattern[str]) -> str | None:
    """Return the last row's first word, if it fits the pattern and no other row has it."""
    for column in sheet.columns[:_JUDGED_COLUMNS]:
        if not isinstance(column, ParsedColumn) and is_word(cell := str(column[-1].as_py())):
            is_lone = pattern.fullmatch(cell.strip()) and pc.sum(pc.equal(column, cell)).as_py() == 1
            return cell.strip() if is_lone else None
    return None


def refuse_labelled_totals(sheet: Sheet) -> None:
    last = (
        column.values[-1].is_valid if isinstance(column, ParsedColumn) else is_value(column[-1].as_py())
        for column in sheet.columns
    )
    if (label := _lone_label(sheet, _TOTAL)) and any(last):
        raise ValueError(f"{sheet.place(-1)}: {quoted(label)} marks a row of totals. Remove the line.")


def refuse_summary(sheet: Sheet) -> None:
    """Find totals or means in typed columns by arithmetic, as the label may be absent or in any language."""
    numeric = (
        c for c in sheet.columns if sheet.is_text and c.type in (pa.int64(), pa.float64()) and c[-1].as_py()
    )
    sums, means, stands_out = [], [], False
    for column in islice(numeric, _JUDGED_COLUMNS):
        values = np.asarray(column, np.float64)
        value, above = values[-1], values[:-1][np.abs(values[:-1]) < 1e200]
        if len(above) >= _FEWEST_SUMMANDS and abs(value) < 1e200:
            decimals = len(np.format_float_positional(value, trim="-").partition(".")[2])
            sums.append(abs(above.sum() - value) <= _ROUNDING * abs(value))
            means.append(abs(above.mean() - value) <= 0.51 * 10.0**-decimals + 1e-9 * abs(value))
            stands_out |= sums[-1] and abs(value) > 3 * np.abs(above).max()
    are_totals = stands_out and 2 * sum(sums) >= len(sums)
    if are_totals or (means and all(means) and _lone_label(sheet, _MEAN)):
        summary = "totals" if are_totals else "means"
        raise ValueError(f"{sheet.place(-1)} holds the {summary} of the rows above it. Remove the line.")
