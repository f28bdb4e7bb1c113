"""Years of two digits, whose century and whose place in the date the other file settles."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base.types import Array
from ..deferred import in_memory
from .cells import Cells, UnclearCell
from .dates import Dates

_USUAL = np.r_[2000:2069, 1969:2000]  # POSIX reads the years 00 to 99 as these.
_UNUSUAL = np.r_[1900:1969, 2069:2100]
_REACH = 25  # A known year that is further away than this says nothing of the century.
_CLEARLY_BETTER = 0.5  # Year-first must raise the overlaps of years and of days by this much together.
_REMEDY = "Write the years in full."


def settle_years(column: Sequence[Dates], stored: Any, may_reorder: bool) -> list[tuple[Cells, str]]:
    """Write the full years into the parts' fields. Return a remark on each unusual reading."""
    if not any(part.fields["is_short"].any() for part in column):
        return []
    written = np.concatenate(
        [part.fields[part.cells.has_value & ~part.fields["is_short"]] for part in column]
    )
    years, days = np.unique(written["year"]), np.unique(written["day"])
    if stored is not None and (pa.types.is_timestamp(stored.type) or pa.types.is_date(stored.type)):
        dates = in_memory(stored).cast(pa.date32()).drop_null()
        years, days = pc.year(dates).unique().to_numpy(), pc.day(dates).unique().to_numpy()
    usual, unusual = (np.abs(each[:, None] - years).min(1, initial=_REACH + 1) for each in (_USUAL, _UNUSUAL))
    if may_reorder and not len(years):
        part, other = column[0], column[-1].fields[column[-1].cells.has_value]
        if _has_year_first(part.fields[part.cells.has_value], other["year"], other["day"]):
            raise UnclearCell(
                f"{part.cells.first(part.cells.has_value)} has its year at the other end than in "
                f"the other file. {_REMEDY}"
            )
    remarks = []
    for part in column:
        fields, is_short = part.fields, part.fields["is_short"]
        if may_reorder and _has_year_first(fields[is_short], years, days):
            written = fields[is_short]
            fields["year"][is_short], fields["day"][is_short] = written["day"], written["year"]
            fields["is_open"][is_short] = False
            remarks.append((part.cells, "read as dates with the year first"))
        year = fields["year"] % 100
        if (in_both := is_short & (usual + unusual == 0)[year]).any():
            raise UnclearCell(f"{part.cells.first(in_both)} could be in either of two centuries. {_REMEDY}")
        fields["year"][is_short] = np.where(unusual < usual, _UNUSUAL, _USUAL)[year[is_short]]
        if (is_short & (unusual < usual)[year]).any():
            remarks.append((part.cells, "read years of two digits outside 1969 to 2068"))
    return remarks


def _has_year_first(fields: Array, years: Array, days: Array) -> bool:
    """Return whether the dates resemble those years and days far more if their two ends change places."""

    def overlap(one: Array, other: Array) -> float:
        return len(np.intersect1d(one, other)) / max(1, len(np.union1d(one, other)))

    if not len(fields) or fields["month"].max() > 12 or fields["year"].max() > 31:
        return False
    of_years = overlap(fields["day"], years % 100) - overlap(fields["year"], years % 100)
    of_days = overlap(fields["year"], days) - overlap(fields["day"], days)
    return of_days >= 0 and of_years + of_days > _CLEARLY_BETTER
