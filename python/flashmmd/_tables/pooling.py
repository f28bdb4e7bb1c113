"""Pools two tables of any library into one `Table`."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from .._base.limits import require_shape
from .._base.machine import require_copies, require_memory
from .._base.remarks import warn
from .._base.scratch import ColumnStore
from .._base.sparse import columns_of
from .._base.types import Array
from .._units.row_labels import RowLabels
from . import matching
from .adapters import Source
from .giveaways import giveaways
from .keys import find_keys
from .reconciling import Reconciler, conform_cells
from .table import PRESENT, Column, Table

_COLUMN_BYTES = 2000  # The Python objects that describe one column take about this much.


def pool_tables(
    x: Any,
    y: Any,
    *,
    columns: Any = None,
    drop: Any = None,
    names: tuple[str, str] = ("x", "y"),
    matches_precision: bool = True,
) -> Table:
    """Return the pooled columns. They are matched and sorted by name, so their order does not matter."""
    first, second = Source.of(x, names[0]), Source.of(y, names[1])
    sizes = _size(first), _size(second)
    matches = matching.select(matching.match_columns(first, second), columns, drop)
    matching.require_in_both(matches, names)
    matching.require_unique(matches, names)
    require_shape((sum(sizes), len(matches)), "There are")
    require_copies(2 * sum(sizes), "Use fewer rows.")  # A column is read, and then searched for near ties.
    reconciler, store = Reconciler(names, matches_precision), ColumnStore(sum(sizes), len(matches))
    pooled: list[Column] = []
    for match in matches:
        way_out = f", or leave it out with drop={match.name!r}."
        cells = first.read(match.positions[0][0], way_out), second.read(match.positions[1][0], way_out)
        for column in reconciler.pool(match.name, *cells, way_out):
            is_stored = column.vector is not None  # A vector's elements have a store of their own.
            pooled.append(column if is_stored else replace(column, values=store.keep(column.values)))
    if repeated := [name for name, count in Counter(c.name for c in pooled).items() if count > 1]:
        raise ValueError(f"{repeated[0]!r} names both a column and an element of a vector. Rename it.")
    pooled.sort(key=lambda column: matching.natural_order(column.name))
    return Table(tuple(pooled), sizes, names, (*_notes(first, second, matches), *reconciler.notes()))


def _size(source: Source) -> int:
    if (rows := source.rows()) < 2:
        state = "has only one row" if rows else "is empty"
        raise ValueError(f"{source.label} {state}, but at least two rows are needed.")
    return rows


def _notes(x: Source, y: Source, matches: list[matching.Match]) -> list[str]:
    notes = []
    if pairs := [" with ".join(map(repr, match.spellings)) for match in matches if len(match.spellings) > 1]:
        notes.append(f"Columns were matched although their names differ: {matching.listed(pairs)}.")
    if indexed := [source.label for source in (x, y) if source.has_own_index]:
        notes.append(f"The index of {' and '.join(indexed)} was ignored; reset_index() makes it a column.")
    return notes


def pooled_labels(x: Any, y: Any, name: Any, names: tuple[str, str] = ("x", "y")) -> RowLabels:
    """Return one column of both tables, as the labels of strata or groups."""
    sources = Source.of(x, names[0]), Source.of(y, names[1])
    matches = matching.match_names(sources[0].names, sources[1].names)
    (match,) = matching.find(matches, [name], "Rows are to be grouped by")
    matching.require_unique([match], names)
    cells = []
    for source, positions in zip(sources, match.positions, strict=True):
        _size(source)
        if not positions:
            raise ValueError(f"{source.label} has no column {match.name!r} to group its rows by. Add one.")
        cells.append(source.read(positions[0]))
        if cells[-1].family == "vector":
            raise TypeError(
                f"Column {match.name!r} of {source.label} holds vectors. Give each row one label."
            )
        if len(gaps := np.flatnonzero(np.isnan(cells[-1].values))):
            raise ValueError(
                f"Column {match.name!r} groups the rows, but is missing in {len(gaps):,} of those of "
                f"{source.label}, first at row {gaps[0]}. Give every row a label, or remove those rows."
            )
    # Labels are only told apart, so "17" and "17b" may mix.
    first, second = (replace(side, is_text=False) for side in cells)
    (column,) = Reconciler(names).pool(match.name, first, second)
    values, codes = np.unique(column.values, return_inverse=True)
    return RowLabels(codes.astype(np.int64), [column.show(value) for value in values.tolist()])


def without_keys(table: Table, is_asked: bool) -> Table:
    """Leave out the keys, unless the caller asked for them or there is nothing else. Warn of giveaways."""
    keys = find_keys(table)
    if keys and not is_asked and len(keys) < len(table.columns):
        columns = []
        for column in table.columns:
            if column.name not in keys:
                columns.append(column)
            elif column.levels and np.isnan(column.values).any():  # How often a text is missing still counts.
                columns.append(replace(column, values=0 * column.values, levels=(PRESENT,)))
        remedy = "To compare it, name it in columns= (--columns)."
        notes = [f"Column {name!r} was left out, as it looks like {keys[name]}. {remedy}" for name in keys]
        moot = tuple(f"Column {name!r} has several spellings" for name in keys)
        notes += [note for note in table.notes if not note.startswith(moot)]
        table, keys = replace(table, columns=tuple(columns), notes=tuple(notes)), {}
    for message in giveaways(table, keys):
        warn(message)
    return table


def table_of_array(pooled: Array, sizes: tuple[int, int], names: tuple[str, str] = ("x", "y")) -> Table:
    """Return a table whose columns are views of `pooled`."""
    require_memory(_COLUMN_BYTES * pooled.shape[1], "Use fewer columns, or a test that reports on none.")
    return Table(
        tuple(Column(str(i), "number", values) for i, values in enumerate(columns_of(pooled))), sizes, names
    )


def conform(table: Table, points: Any) -> list[Array]:
    """Return new rows in the codes of `table.columns`. Columns that the table lacks are not read."""
    source = Source.of(points, "points")
    if source.rows() == 0:
        raise ValueError("points is empty, but at least one row is needed.")
    groups: dict[str, list[Column]] = defaultdict(list)
    for column in table.columns:
        groups[column.source].append(column)
    names = list(groups) if source.is_series and len(groups) == 1 else source.names
    matches = [match for match in matching.match_names(list(groups), names) if match.positions[0]]
    if absent := [match.name for match in matches if not match.positions[1]]:
        raise ValueError(f"points lacks {matching.quoted(absent)}. It needs every column that was compared.")
    matching.require_unique(matches, ("The table", "points"))
    values = {}
    for match in matches:
        group, cells = groups[match.name], source.read(match.positions[1][0])
        elements = (cells,) * len(group)
        if group[0].vector is not None and cells.family != "empty":
            elements = cells.elements
            if len(elements) != len(group):
                raise ValueError(f"Column {match.name!r} of points needs vectors of length {len(group)}.")
        for column, element in zip(group, elements, strict=True):
            values[column.name] = conform_cells(column, element)
    return [values[column.name] for column in table.columns]
