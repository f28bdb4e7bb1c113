"""Reads the columns of a history, and finds the same ones in a later window."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .._base.arrays import as_numbers
from .._base.machine import require_copies
from .._base.sparse import SparseRows, columns_of, is_sparse
from .._base.types import Array
from .._rows.annotated import annotated_matrix, is_annotated
from .._tables import matching
from .._tables.adapters import Source, is_table
from .._tables.cells import Cells
from .._tables.table import Column
from .._tables.text.request import Style
from .cells import Habits, history_column, window_column
from .fields import Field


def _matrix_columns(rows: Any, label: str) -> list[Array]:
    """Return each column. Those of a sparse matrix are dense only once they are read."""
    array = rows if is_sparse(rows) and rows.ndim == 2 else as_numbers(rows, label)
    if array.ndim == 0 or 0 in array.shape:
        raise ValueError(f"{label} has shape {array.shape}, but needs one row for each observation.")
    if is_sparse(array):
        return columns_of(SparseRows(array))
    require_copies(2 * array.size)
    return columns_of(array.reshape(len(array), -1))


def as_source(rows: Any, label: str, prefix: str = "") -> Source:
    """Return a table, or a matrix as a table. Columns are named by `var_names`, or else by position."""
    if is_annotated(rows):
        columns = _matrix_columns(annotated_matrix(rows, label), label)
        return Source(label, list(map(str, rows.var_names)), columns, is_series=False, has_own_index=False)
    if not is_table(rows):
        rows = {f"{prefix}{at}": column for at, column in enumerate(_matrix_columns(rows, label))}
    source = Source.of(rows, label)
    if not source.rows():
        raise ValueError(f"{label} is empty, but rows are needed.")
    return source


def chosen_names(source: Source, columns: Any, drop: Any, time: Any) -> tuple[list[str], str | None]:
    """Return the names of the columns to watch, and that of the time, as the table spells them."""
    matches = matching.match_names(source.names, source.names)
    time = None if time is None else matching.find(matches, [time], "time names")[0].name
    if not (names := [match.name for match in matching.select(matches, columns, drop) if match.name != time]):
        raise ValueError("No columns are left to watch, as the time is not watched. Add some.")
    return names, time


def positions(source: Source, names: Sequence[str], ignored: Sequence[str] | None) -> list[int]:
    """Return where the table has each name. It may also have those `ignored`, or any if that is None."""
    if source.is_series and len(names) == 1:
        return [0]
    known = dict.fromkeys([*names, *(ignored or ())])
    matches = {match.name: match for match in matching.match_names(list(known), source.names)}
    causes = []
    if absent := [name for name in names if not matches[name].positions[1]]:
        causes.append(f"lacks {matching.quoted(absent)}")
    if ignored is not None and (others := [name for name in matches if name not in known]):
        causes.append(f"also has {matching.quoted(others)}")
    if causes:
        raise ValueError(
            f"{source.label} has other columns than the history: it {' and '.join(causes)}. Give it the "
            "history's columns, or fit a monitor that watches only some, with columns= (--columns)."
        )
    matching.require_unique([matches[name] for name in names], ("The history", source.label))
    return [matches[name].positions[1][0] for name in names]


def _elements(name: str, cells: Cells, width: int, label: str) -> Sequence[Cells]:
    if cells.family != "empty" and len(cells.elements) != width:
        raise ValueError(f"Column {name!r} of {label} needs vectors of length {width}, as in the history.")
    return cells.elements or [cells] * width


def history_columns(
    sources: Sequence[Source], names: Sequence[str], ignored: Sequence[str] | None, style: Style
) -> list[Column]:
    """Return the named columns, each with one table's rows after another's. Vectors are taken apart."""
    require_copies(2 * len(names) * sum(source.rows() for source in sources))
    places, columns = [positions(source, names, ignored) for source in sources], []
    for at, name in enumerate(names):
        way_out = f", or leave it out with drop={name!r}."
        parts = [source.read(place[at], way_out) for source, place in zip(sources, places, strict=True)]
        if not (width := max(len(cells.elements) for cells in parts)):
            columns.append(history_column(name, parts, style))
            continue
        elements = [_elements(name, c, width, s.label) for c, s in zip(parts, sources, strict=True)]
        for index, cells in enumerate(zip(*elements, strict=True)):
            columns.append(replace(history_column(f"{name}[{index}]", cells, style), vector=name))
    return columns


def window_columns(
    source: Source, fields: Sequence[Field], ignored: Sequence[str] | None, habits: Habits
) -> list[Column]:
    """Return a later window's column for each field."""
    groups: dict[str, list[Field]] = {}
    for field in fields:
        groups.setdefault(field.source, []).append(field)
    require_copies(2 * len(fields) * source.rows())
    columns = []
    for (name, group), place in zip(groups.items(), positions(source, list(groups), ignored), strict=True):
        cells = source.read(place)
        parts = [cells] if group[0].name == name else _elements(name, cells, len(group), source.label)
        columns += [window_column(f.name, f.content, c, habits) for f, c in zip(group, parts, strict=True)]
    return columns
