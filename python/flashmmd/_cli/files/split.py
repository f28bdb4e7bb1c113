"""Choosing two samples, or many groups, among one file's rows."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._base.types import Array, Ints
from ..._tables.text.request import Request, counted, listed, name_key, quoted
from ..._units.row_labels import RowLabels


@dataclass(frozen=True)
class Split:
    names: tuple[str, str]
    rows: tuple[Ints, Ints]
    notes: list[str]
    grouping: dict[str, Any] | None = None  # This is as in `Loaded`.


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _in_order(labels: Sequence[str]) -> list[str]:
    numeric = not any(math.isnan(_number(label)) for label in labels)
    return sorted(labels, key=_number) if numeric else sorted(labels)


def _chosen(value: str, found: list[str], column: str, option: str = "--values") -> str:
    if value in found:
        return value
    alike = [
        label for label in found if name_key(label) == name_key(value) or _number(label) == _number(value)
    ]
    if len(alike) != 1:
        raise ValueError(f"{option}: no row has {quoted(value)} in {column}. Its values are {listed(found)}.")
    return alike[0]


def split_rows(codes: Array, labels: Sequence[str | None], by: str, request: Request) -> Split:
    """`labels[code]` is the text of a row's value of `by`, or None where it is missing."""
    counts: Counter[str | None] = Counter()
    for label, count in zip(labels, np.bincount(codes, minlength=len(labels)).tolist(), strict=True):
        if count:
            counts[label] += count
    column, values = quoted(by), request.values
    missing = counts.pop(None, 0)
    found = _in_order([label for label in counts if label is not None])
    if len(found) < 2:
        content = f"only the value {listed(found)}" if found else "no values"
        raise ValueError(f"--by needs two values to compare, but {column} has {content}.")
    notes = [f"Left out {counted(missing, 'row')} where {column} is missing."] * bool(missing)
    if request.control is not None or (values is None and len(found) > 2):
        places: dict[str | None, int] = {label: place for place, label in enumerate(found)}
        group_of_row = np.array([places.get(label, -1) for label in labels])[codes]
        kept = np.flatnonzero(group_of_row >= 0)
        control = None if request.control is None else _chosen(request.control, found, column, "--control")
        grouping = {"by": RowLabels(group_of_row[kept], found), "control": control}
        return Split((by, by), (kept, kept[:0]), notes, grouping)
    first, second = found if values is None else (_chosen(value, found, column) for value in values)
    if first == second:
        raise ValueError(f"--values needs two different values, but both are {quoted(first)}.")

    if others := [label for label in found if label not in (first, second)]:
        rows = counted(sum(counts[label] for label in others), "row")
        notes.insert(0, f"Left out {rows} where {column} is {listed(others)}.")
    every = np.array(labels, dtype=object)
    # A bare number or letter would not read as a name in "higher in 1 than in 0".
    telling = all(len(label) > 1 and math.isnan(_number(label)) for label in (first, second))
    prefix = "" if telling else f"{'column ' if by.isdigit() else ''}{by}="
    return Split(
        (prefix + first, prefix + second),
        (np.flatnonzero((every == first)[codes]), np.flatnonzero((every == second)[codes])),
        notes,
    )
