"""From one column's cells in each table to a pooled column of one kind."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from .._scratch import ColumnStore
from .._types import Floats
from .cells import Cells, Family, empty
from .matching import quoted
from .near_ties import merge_near_ties
from .table import Clock, Column, Kind

_CLOCKS: dict[Family, Clock] = {
    "date": "date",
    "zoned date": "zoned date",
    "time of day": "time of day",
    "duration": "duration",
}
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

    def __init__(self, labels: tuple[str, str]) -> None:
        self._labels = labels
        self._noted: dict[str, dict[str, None]] = defaultdict(dict)

    def notes(self) -> list[str]:
        return [note.format(quoted(names)) for note, names in self._noted.items()]

    def pool(self, name: str, x: Cells, y: Cells, way_out: str = ".") -> list[Column]:
        """One column, or one for each element of a vector."""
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

        family = _common_family(name, x, y, self._labels, way_out)
        if family == "category":
            if x.mixed or y.mixed:
                note("Cells of several types were compared by their text, as categories, in {}.")
            levels = tuple(sorted({*x.levels, *y.levels}))
            if _mostly_numbers(levels):
                note("Numbers written as text were compared as categories, which have no order, in {}.")
            positions = {level: position for position, level in enumerate(levels)}
            return Column(name, "category", np.concatenate([_recode(c, positions) for c in (x, y)]), levels)
        values = np.concatenate([x.values, y.values])
        if family == "boolean":
            if "number" in (x.family, y.family):
                note("0 and 1 were read as False and True, as in the other table, in {}.")
            return Column(name, "boolean", values, vector=vector)
        remainders = _remainders(x, y)
        if remainders is None and (x.single_precision or y.single_precision) and _round_to_single(values):
            note("One table has only single precision, so the other was rounded to match, in {}.")
        in_double = remainders is None and not (x.single_precision or y.single_precision)
        if family == "number" and in_double and merge_near_ties(values):
            note("Repeated values that differ only by rounding were made equal in {}.")
        origin = _origin(values, family, remainders is not None)
        if remainders is not None:
            values = _keep_order(values, remainders, origin)
        elif origin:
            values -= origin
        infinities = (-math.inf, math.inf)
        if np.isinf(values).any():
            note("Infinities were placed just beyond the finite values in {}.")
            infinities = _replace_infinities(values, _beyond(values))
        kind: Kind = "date" if family in _CLOCKS and family != "duration" else "number"
        return Column(name, kind, values, (), origin, _CLOCKS.get(family), infinities, vector)


def conform_cells(column: Column, cells: Cells, way_out: str = ".") -> Floats:
    """New cells, in the codes of `column`."""
    family: Family = column.clock or column.kind
    known = Cells(family, np.asarray(column.values, np.float64), levels=column.levels)
    if {family, cells.family} != {"number", "boolean"} or family == "boolean":
        known = empty(0) if np.isnan(known.values).all() else known
        _common_family(column.name, known, cells, ("the samples", "the points"), way_out)
    if family == "category":
        levels = column.levels + tuple(sorted(set(cells.levels).difference(column.levels)))
        return _recode(cells, {level: position for position, level in enumerate(levels)})
    values = cells.values - float(column.origin)
    if cells.remainders is not None:
        values += cells.remainders
    if np.isinf(values).any():
        finite = known.values[(known.values > column.infinities[0]) & (known.values < column.infinities[1])]
        _replace_infinities(values, _beyond(finite))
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
    contents = [
        f"{_CONTENTS[cells.family]} in {label}{_offending_cell(cells)}"
        for cells, label in zip((x, y), labels, strict=True)
    ]
    raise TypeError(f"Column {name!r} holds {' but '.join(contents)}. Give it one type in both{way_out}")


def _offending_cell(cells: Cells) -> str:
    """The first text that is not a number; failing that, the first."""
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


def _mostly_numbers(levels: tuple[str, ...]) -> bool:
    """As when one stray "?" has turned a column of measurements into text."""
    sample = levels[:: 1 + len(levels) // 100]
    return len(levels) > 10 and sum(map(_reads_as_number, sample)) >= 0.9 * len(sample)


def _recode(cells: Cells, positions: dict[str, int]) -> Floats:
    codes = np.array([*map(positions.__getitem__, cells.levels), np.nan])
    return codes[np.where(np.isnan(cells.values), -1, cells.values).astype(np.intp)]


def _remainders(x: Cells, y: Cells) -> Floats | None:
    if not any(cells.remainders is not None and cells.remainders.any() for cells in (x, y)):
        return None
    return np.concatenate([np.zeros(len(c.values)) if c.remainders is None else c.remainders for c in (x, y)])


def _round_to_single(values: Floats) -> bool:
    """Otherwise float32's 0.1 and float64's would be different values, each in one sample only."""
    with np.errstate(over="ignore"):
        rounded = values.astype(np.float32)
    changed = np.isfinite(rounded) & (rounded != values)
    values[changed] = rounded[changed]
    return bool(changed.any())


def _origin(values: Floats, family: Family, has_remainders: bool) -> int:
    if family in ("date", "zoned date"):
        return int(np.nanmin(values))
    if family != "number" or not has_remainders:
        return 0
    middle = np.quantile(values[np.isfinite(values)], 0.5, method="lower")
    return int(middle) if abs(middle) >= 2**53 else 0


def _keep_order(values: Floats, remainders: Floats, origin: int) -> Floats:
    """`values - origin + remainders`, where cells that rounding would merge move apart by a last digit."""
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


def _beyond(values: Floats) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    margin = max((high - low) / 10, 2 * math.ulp(max(-low, high))) if high > low else max(abs(high), 1.0)
    return low - margin, high + margin


def _replace_infinities(values: Floats, stand_ins: tuple[float, float]) -> tuple[float, float]:
    values[np.isneginf(values)], values[np.isposinf(values)] = stand_ins
    return stand_ins
