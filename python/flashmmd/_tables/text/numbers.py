"""Reading numbers, with either decimal mark."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..._base.types import Bools
from .cells import WAY_OUT, Cells, UnclearCell, as_mask
from .spellings import CURRENCIES, GROUP_MARKS, INFINITY, NUMBER_WITH, NUMERAL, singular

_OTHER_MARK = {".": ",", ",": "."}


@dataclass(frozen=True)
class Numbers:
    """Cells that are all numbers or missing."""

    cells: Cells

    @cached_property
    def units(self) -> dict[str, Bools]:
        """The cells with each unit, currency or per cent sign. Bare numbers have the unit ""."""
        if (self.cells.matching(f"(?:{NUMERAL})+") >= self.cells.has_value).all():
            return {"": self.cells.has_value}
        units = pc.replace_substring_regex(self.cells.plain, NUMERAL, "")
        found = units.filter(self.cells.has_value).unique().to_pylist()
        return {unit: self.cells.has_value & as_mask(pc.equal(units, unit)) for unit in found}

    @cached_property
    def bare(self) -> Cells:
        if not (units := "|".join(re.escape(unit) for unit in sorted(self.units, reverse=True) if unit)):
            return self.cells
        return replace(
            self.cells, texts=pc.replace_substring_regex(self.cells.plain, rf" ?(?:{units})(?:\.$| ?)", "")
        )

    @cached_property
    def readable(self) -> dict[str, Bools]:
        """The cells that can be read with each decimal mark."""
        return {mark: self.bare.matching(f"{pattern}|{INFINITY}") for mark, pattern in NUMBER_WITH.items()}

    @cached_property
    def shown_mark(self) -> str | None:
        """The decimal mark, if some cell can only be read with it."""
        point, comma = self.readable["."], self.readable[","]
        if (neither := self.cells.has_value & ~point & ~comma).any():
            raise UnclearCell(f"{self.cells.first(neither)} is not a plain number like -12.5. {WAY_OUT}")
        only_point, only_comma = point & ~comma, comma & ~point
        if only_point.any() and only_comma.any():
            rare, usual = sorted((only_point, only_comma), key=lambda where: int(where.sum()))
            raise UnclearCell(
                f"{self.cells.first(rare)} has another decimal mark than the rest, such as "
                f"{self.cells.texts.filter(usual)[0].as_py()!r}. {WAY_OUT}"
            )
        return "." if only_point.any() else "," if only_comma.any() else None

    @cached_property
    def ambiguous(self) -> Bools:
        """Cells like 1.234 and 1,234."""
        return self.readable["."] & self.readable[","] & self.uses("[.,]")

    def uses(self, mark: str) -> Bools:
        return self.cells.has_value & self.bare.matching(f".*{mark}.*")

    def as_floats(self, decimal: str) -> Any:
        texts = pc.if_else(self.cells.has_value, self.bare.plain, None)
        texts = pc.replace_substring_regex(texts, f"[+{_OTHER_MARK[decimal]}{GROUP_MARKS}]", "")
        return pc.replace_substring(texts, ",", ".").cast(pa.float64())


def require_one_unit(column: Sequence[Numbers]) -> str | None:
    """Return the unit, if any. A bare number may be in any one currency, but 5 need not be 5% or 5 kg."""
    found = [
        (unit, part.cells, where) for part in column for unit, where in part.units.items() if where.any()
    ]
    unit = next((unit for unit, _, _ in found if unit), "")
    for other, cells, where in found:
        if other and singular(other) != singular(unit):
            raise UnclearCell(f"{cells.first(where)} is in {other}, but others are in {unit}. Use one unit.")
        if not other and unit not in CURRENCIES:
            raise UnclearCell(f"{cells.first(where)} has no {unit} sign, but others do. Write them alike.")
    if unit.startswith("m") and (mega := _with_prefix(column, "M")) and _with_prefix(column, "m"):
        raise UnclearCell(f"{mega} has M in its unit, but others have m. Use one unit.")
    return unit or None


def _with_prefix(column: Sequence[Numbers], prefix: str) -> str | None:
    """Return the place of a cell whose unit starts so. Letter case otherwise counts for nothing."""
    found = ((p.cells, as_mask(pc.match_substring_regex(p.cells.texts, rf"\d ?{prefix}"))) for p in column)
    return next((cells.first(where) for cells, where in found if where.any()), None)


def refuse_dashes_for_zero(column: Sequence[Numbers]) -> None:
    """A spreadsheet's accounting format writes 0 as a dash, which would pass for a missing cell."""
    zero = r"-?0(?:[.,]0*)?"
    for part, other in zip(column, column[::-1], strict=True):
        if (
            (dashes := part.cells.among({"-"})).any()
            and other.cells.has_value.all()
            and other.bare.matching(zero).any()
            and not part.bare.matching(zero).any()
        ):
            raise UnclearCell(
                f"{part.cells.first(dashes)} could be missing, or 0 as in {other.cells.sheet.path}. "
                "Write 0 or NA."
            )


def decimal_mark(
    part: Numbers, others: Sequence[Numbers], shown: Mapping[str, set[str | None]], option: str | None
) -> str:
    """`others` is this column in the other file, and `shown` has the marks that each file's columns show."""
    if part.shown_mark or not part.ambiguous.any():
        return part.shown_mark or "."
    sheet = part.cells.sheet
    # The option comes after the file's own evidence, since it applies to both files.
    if len(shown[sheet.path]) == 1:
        return str(*shown[sheet.path])
    if option:
        return option
    written = [mark for mark in ".," if part.uses(f"[{mark}]").any()]
    if not shown[sheet.path] and len(written) == 1:
        for other in others:
            marks = {other.shown_mark} if other.shown_mark else shown[other.cells.sheet.path]
            if len(marks) == 1 and other.uses(f"[{written[0]}]").any():
                return str(*marks)
        # 950 beside 1.200 suggests thousands: a program that drops ".000" would drop the "00" too.
        like_thousands = part.bare.matching(r"-?\d+").any() and part.bare.matching(r".*\.\d\d0").any()
        like_thousands |= any(other.bare.matching(r"-?\d{4}.*").any() for other in others)
        if written == ["."] and sheet.separator != ";" and not like_thousands:
            return "."
    raise UnclearCell(
        f"{part.cells.first(part.ambiguous)} could have a decimal mark or a thousands separator. "
        "Pass --decimal point or --decimal comma."
    )
