"""Pools one column's cells from each table into a column of one kind."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import get_args

import numpy as np

from .._base.remarks import how_to_undo
from .._base.scratch import ColumnStore
from .._base.types import Array, Floats
from .cells import Cells, Family, empty
from .matching import listed, quoted
from .precision import match_precision
from .spelling import plain_form, respellings
from .summary import quote_level
from .table import PRESENT, Clock, Column, Kind, level_counts
from .text_values import as_categories, read_text

_CLOCKS: dict[Family, Clock] = {clock: clock for clock in get_args(Clock)}
_CONTENTS: dict[Family, str] = {
    "number": "numbers",
    "boolean": "True and False",
    "category": "text or categories",
    "vector": "vectors",
    "date": "dates",
    "zoned date": "dates",
    "time of day": "times of day",
    "duration": "durations",
}


class Reconciler:
    """Pools columns, and keeps a record of what that took."""

    def __init__(self, labels: tuple[str, str], matches_precision: bool = True) -> None:
        self._labels, self._matches_precision = labels, matches_precision
        self._remarks: dict[str, None] = {}
        self._noted: dict[str, dict[str, None]] = defaultdict(dict)

    def notes(self) -> list[str]:
        return [*(note.format(quoted(names)) for note, names in self._noted.items()), *self._remarks]

    def pool(self, name: str, x: Cells, y: Cells, way_out: str = ".") -> list[Column]:
        """Return one column, or one for each element of a vector."""
        if "vector" not in (x.family, y.family):
            return [self._pool(name, None, x, y, way_out)]
        _common_family(name, x, y, self._labels, way_out)
        if x.elements and y.elements and len(x.elements) != len(y.elements):
            raise ValueError(
                f"Column {name!r} holds vectors of length {len(x.elements)} in {self._labels[0]} but "
                f"{len(y.elements)} in {self._labels[1]}. Give them one length{way_out}"
            )
        width = len(x.elements or y.elements)
        pairs = zip(x.elements or (x,) * width, y.elements or (y,) * width, strict=True)
        store = ColumnStore(len(x.values) + len(y.values), width)
        columns = (self._pool(f"{name}[{index}]", name, *pair, way_out) for index, pair in enumerate(pairs))
        return [replace(column, values=store.keep(column.values)) for column in columns]

    def _pool(self, name: str, vector: str | None, x: Cells, y: Cells, way_out: str) -> Column:
        def note(text: str) -> None:
            self._noted[text][name if vector is None else vector] = None

        if typed := read_text(name, x, y, self._labels):
            x, y, remarks = typed
            self._remarks |= dict.fromkeys(remarks)
            note(
                "Numbers beside text were compared as categories in {}."
                if "category" in (x.family, y.family)
                else "Text was read as values in {}. To undo this, give it a categorical type."
            )
        family = _common_family(name, x, y, self._labels, way_out)
        if family == "category":
            if x.is_mixed or y.is_mixed:
                note("Cells of several types were compared by their text, as categories, in {}.")
            return self._pool_levels(name, x, y)
        values = np.concatenate([x.values, y.values])
        if family == "boolean":
            if "number" in (x.family, y.family):
                note("0 and 1 were read as False and True, as in the other table, in {}.")
            return Column(name, "boolean", values, vector=vector)
        remainders = _remainders(x, y)
        if family == "number" and remainders is None and self._matches_precision:
            self._match_precision(values, x, y, note)
        origin = _origin(values, family, remainders is not None)
        if remainders is not None:
            if family in _CLOCKS:  # Rounding must not carry 23:59:59.999999 into the next day.
                remainders = np.fmin(remainders, 1 - np.spacing(np.abs(values - origin) + 1))
            values = _keep_order(values, remainders, origin)
        elif origin:
            values -= origin
        infinities = (-math.inf, math.inf)
        if np.isinf(values).any():
            note("Infinities were placed just beyond the finite values in {}.")
            values[np.isneginf(values)], values[np.isposinf(values)] = infinities = _stand_ins(values)
        kind: Kind = "date" if family in _CLOCKS and family != "duration" else "number"
        return Column(name, kind, values, (), origin, _CLOCKS.get(family), infinities, vector)

    def _pool_levels(self, name: str, x: Cells, y: Cells) -> Column:
        changed = respellings([_level_counts(side) for side in (x, y)])
        levels = tuple(sorted({*x.levels, *y.levels}.difference(changed)))
        positions: dict[str, float] = {level: position for position, level in enumerate(levels)}
        positions |= {odd: math.nan if usual is None else positions[usual] for odd, usual in changed.items()}
        if changed:
            pairs = [f"{quote_level(odd)} as {quote_level(usual)}" for odd, usual in changed.items()]
            remark = f"Column {name!r} has several spellings of one value, so it was read with"
            self._remarks[f"{remark} {listed(pairs, 3)}. To keep them apart, rename one."] = None
        values = np.concatenate([_recode(side, positions) for side in (x, y)])
        return Column(name, "category" if levels else "number", values, levels)

    def _match_precision(self, values: Floats, x: Cells, y: Cells, note: Callable[[str], None]) -> None:
        is_finite = np.isfinite(values)
        parts: list[Array] = [c.values[np.isfinite(c.values)].astype(c.float_type) for c in (x, y)]
        if len(parts[0]) and len(parts[1]):
            matched, notes = match_precision(parts[0], parts[1], self._labels)
            values[is_finite] = np.concatenate(matched)
            for message in notes:
                note(f"{message} {how_to_undo()}")


def _level_counts(cells: Cells) -> dict[str | None, int]:
    counts = level_counts(cells.values, len(cells.levels)).tolist()
    return {level: count for level, count in zip((*cells.levels, None), counts, strict=True) if count}


def conform_cells(column: Column, cells: Cells) -> Floats:
    """Return new cells in the codes of `column`."""
    family: Family = column.clock or column.kind
    known = Cells(family, np.asarray(column.values, np.float64), levels=column.levels)
    labels = "the samples", "the points"
    absolute = replace(known, values=known.values + float(column.origin))
    if family != "category" and (typed := read_text(column.name, absolute, cells, labels)):
        cells = typed[1]
    if family == "category" and cells.family == "number" and any(map(_reads_as_number, column.levels)):
        cells = as_categories(cells)
    if {family, cells.family} != {"number", "boolean"} or family == "boolean":
        known = empty(0) if np.isnan(known.values).all() else known
        _common_family(column.name, known, cells, labels, ".")
    if column.levels == (PRESENT,):
        return 0 * cells.values
    if family == "category":
        levels = column.levels + tuple(sorted(set(cells.levels).difference(column.levels)))
        positions: dict[str, float] = {level: position for position, level in enumerate(levels)}
        by_form = {"": math.nan} | {plain_form(level): positions[level] for level in column.levels}
        for level in levels[len(column.levels) :]:
            positions[level] = by_form.get(plain_form(level), positions[level])
        return _recode(cells, positions)
    values = cells.values - float(column.origin)
    if cells.remainders is not None:
        values += cells.remainders
    if np.isinf(values).any():
        finite = known.values[(known.values > column.infinities[0]) & (known.values < column.infinities[1])]
        values[np.isneginf(values)], values[np.isposinf(values)] = _stand_ins(finite)
    return values


def _common_family(name: str, x: Cells, y: Cells, labels: tuple[str, str], way_out: str) -> Family:
    families = {x.family, y.family} - {"empty"}
    if len(families) < 2:
        return families.pop() if families else "number"
    if families == {"date", "zoned date"}:
        zoned, naive = labels if x.family == "zoned date" else labels[::-1]
        raise TypeError(
            f"Column {name!r} has a time zone in {zoned} but none in {naive}. Give both a time zone{way_out}"
        )
    if families == {"number", "boolean"}:
        numbers = x.values if x.family == "number" else y.values
        if np.isin(numbers[~np.isnan(numbers)], (0, 1)).all():
            return "boolean"
    contents = (f"{_CONTENTS[c.family]} in {labels[k]}{_offending_cell(c)}" for k, c in enumerate((x, y)))
    raise TypeError(f"Column {name!r} holds {' but '.join(contents)}. Give it one type in both{way_out}")


def _offending_cell(cells: Cells) -> str:
    """Return an example for a message: the first text that is not a number, or else the first."""
    if cells.family != "category":
        return ""
    words = [code for code, level in enumerate(cells.levels) if not _reads_as_number(level)]
    row = int(np.argmax(np.isin(cells.values, words) if words else ~np.isnan(cells.values)))
    return f" ({cells.levels[int(cells.values[row])][:60]!r} at row {row})"


def _reads_as_number(text: str) -> bool:
    try:
        return not math.isnan(float(text))
    except ValueError:
        return False


def _recode(cells: Cells, positions: Mapping[str, float]) -> Floats:
    codes = np.array([*map(positions.__getitem__, cells.levels), np.nan])
    return codes[np.where(np.isnan(cells.values), -1, cells.values).astype(np.intp)]


def _remainders(x: Cells, y: Cells) -> Floats | None:
    if not any(cells.remainders is not None and cells.remainders.any() for cells in (x, y)):
        return None
    return np.concatenate([np.zeros(len(c.values)) if c.remainders is None else c.remainders for c in (x, y)])


def _origin(values: Floats, family: Family, has_remainders: bool) -> int:
    """Return what to subtract so that dates and huge integers keep their last digits."""
    if family in ("date", "zoned date"):
        return int(np.nanmin(values))
    if family != "number" or not has_remainders:
        return 0
    middle = np.quantile(values[np.isfinite(values)], 0.5, method="lower")
    return int(middle) if abs(middle) >= 2**53 else 0


def _keep_order(values: Floats, remainders: Floats, origin: int) -> Floats:
    """Return `values - origin + remainders`. Cells that rounding would merge move apart by a last digit."""
    sums: Floats = (values - float(origin)) + remainders
    rows = np.flatnonzero(np.isfinite(sums))
    rows = rows[np.lexsort((remainders[rows], values[rows]))]
    is_new = (np.diff(values[rows]) != 0) | (np.diff(remainders[rows]) != 0)
    ranks = np.concatenate([[0], np.cumsum(is_new)])
    # A float's bits count the floats between it and zero.
    steps = np.abs(sums[rows]).view(np.int64) * np.where(sums[rows] < 0, -1, 1)
    steps = np.maximum.accumulate(steps - ranks) + ranks
    sums[rows] = np.abs(steps).view(np.float64) * np.where(steps < 0, -1, 1)
    return sums


def _stand_ins(values: Floats) -> tuple[float, float]:
    """Return the values, just beyond the finite ones, that stand in for the two infinities."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    margin = max((high - low) / 10, 2 * math.ulp(max(-low, high))) if high > low else max(abs(high), 1.0)
    return low - margin, high + margin
