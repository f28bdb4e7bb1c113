"""Reads what `compare_groups` is given: one table or array, and the labels of its rows."""

import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.extras import frame_columns
from .._base.remarks import note
from .._base.sparse import columns_at
from .._base.types import Array, Ints
from .._compare.rows import PooledRows
from .._kernels.bank import Bank
from .._rows.annotated import annotated_column, annotated_matrix, is_annotated
from .._rows.samples import Samples, as_sample, is_cosine
from .._tables import matching
from .._tables.adapters import Source, is_table
from .._tables.cells import empty
from .._tables.pooling import pooled_labels, table_of_array, without_keys
from .._tables.reconciling import Reconciler
from .._tables.table import PRESENT, Column, Table
from .._units.row_labels import RowLabels, read_labels
from .._units.serial import spread

_MOST_FIELDS = 256  # An array with more columns is an embedding, so none of them is a key.
_KEY_ROWS = 2048  # This many rows of each side show whether a column is a key.
_DATA = ("the data", "the data")  # Messages that expect two samples call both this.


@dataclass(frozen=True)
class GroupedRows:
    samples: Samples  # This has one part, with the rows in the caller's order.
    records: Array  # The checks for dependence read these cells.
    identities: Array  # Two rows are copies if these cells are equal.
    by: RowLabels  # Its names are text, in natural order.
    members: list[Ints]  # This lists the rows of each group.
    strata: RowLabels | None
    clusters: RowLabels | None

    def group_named(self, control: Any) -> int:
        names, text = self.by.names, str(control)
        if text not in names and isinstance(control, numbers.Real):  # 0 and 0.0 are one label.
            text = next((t for t in (f"{float(control):g}", str(float(control))) if t in names), text)
        if text not in names:
            raise ValueError(
                f"control={control!r} is not a value of by, whose values are {matching.quoted(names)}."
            )
        return names.index(text)


def read_groups(
    data: Any, labels: dict[str, Any], columns: Any, drop: Any, obsm: str | None, metric: str, bank: Bank
) -> GroupedRows:
    """Return the rows and their labels. `labels` has `by`, `strata` and `groups` as they were given."""
    variables = None
    if is_annotated(data):
        labels = {k: annotated_column(data, v) if isinstance(v, str) else v for k, v in labels.items()}
        variables = frame_columns(data) if obsm is None else None
    data, is_scaled = annotated_matrix(data, "data", obsm), is_cosine(metric)
    named = [value for value in labels.values() if isinstance(value, str | int)]
    if is_table(data):
        dropped = [*([] if drop is None else [drop] if isinstance(drop, str | int) else drop), *named]
        table = _read_table(data, columns, dropped)
        rows = table.sizes[0]
    else:
        samples = Samples({"data": as_sample(data, "data")})
        rows = samples.rows
    read = {
        name: None if value is None else _labels(data, name, value, rows) for name, value in labels.items()
    }
    if read["by"] is None:
        raise TypeError("by must be a column's name, or a label for each row, not None.")
    by, strata, clusters = _in_natural_order(read["by"]), read["strata"], read["groups"]
    members = np.split(np.argsort(by.codes, kind="stable"), np.cumsum(np.bincount(by.codes))[:-1])
    _check_labels(by, members, strata, clusters)
    if is_table(data):
        pooled = PooledRows.of_table(_without_keys(table, by, members, columns is not None))
        (records, _), (identities, _) = pooled.records()
        if is_scaled and pooled.is_standardised:
            raise ValueError(
                "metric='cosine' needs a table of numbers with no missing cell. Choose its columns."
            )
        is_standardised = pooled.is_standardised or (bool(bank.wanted_distances) and not is_scaled)
        if is_standardised:
            note("Columns were encoded as numbers and standardised over all the groups together.")
        samples = Samples({"data": pooled.standardised() if is_standardised else pooled.features})
    else:
        samples = (
            samples
            if not bank.reads_data
            else _chosen_columns(samples, variables, by, members, columns, drop)
        )
        records = identities = samples.for_checks()[0][0]
    return GroupedRows(samples.under(metric), records, identities, by, members, strata, clusters)


def _labels(data: Any, option: str, value: Any, rows: int) -> RowLabels:
    if isinstance(value, RowLabels):
        return value
    if isinstance(value, str | int):
        if not is_table(data):
            raise TypeError(
                f"{option}={value!r} names a column, which needs a table. Pass a label for each row."
            )
        twice = pooled_labels(data, data, value, _DATA)
        return replace(twice, codes=twice.codes[:rows])
    if not hasattr(value, "__len__") or isinstance(value, dict | set | bytes):
        raise TypeError(
            f"{option} must be a column's name, or a label for each row, not {type(value).__name__}."
        )
    if len(value) != rows:
        raise ValueError(
            f"{option} has {len(value):,} labels, but data has {rows:,} rows. Give one for each row."
        )
    return read_labels(value, option, (rows, 0))


def _in_natural_order(by: RowLabels) -> RowLabels:
    names = [str(name) for name in by.names]
    try:
        keys: list[Any] = [float(name) for name in names]
    except ValueError:
        keys = list(map(matching.natural_order, names))
    order = sorted(range(len(names)), key=keys.__getitem__)
    return RowLabels(np.argsort(order)[by.codes], [names[at] for at in order])


def _check_labels(
    by: RowLabels, members: list[Ints], strata: RowLabels | None, clusters: RowLabels | None
) -> None:
    if len(members) < 2:
        raise ValueError(f"by has only the value {by.name_at(0)}, but at least two groups are needed.")
    if sum(len(rows) > 1 for rows in members) < 2:
        raise ValueError(
            f"by has {len(members):,} values in {len(by.codes):,} rows, but at least two groups need two "
            "rows each. Group by a column whose values repeat."
        )
    if clusters is None:
        return
    leaders = np.take(*np.unique(clusters.codes, return_index=True, return_inverse=True)[1:])
    for option, labels in (("by", by), ("strata", strata)):
        if labels is not None and len(astray := np.flatnonzero(labels.codes != labels.codes[leaders])):
            row = int(astray[0])
            raise ValueError(
                f"groups= moves clusters whole, but cluster {clusters.name_at(row)} has rows where {option} "
                f"is {labels.name_at(int(leaders[row]))} and {labels.name_at(row)}. If each subject was "
                "measured in several groups, pass the subjects as strata=. If the ids merely restart, make "
                "them distinct."
            )


def _read_table(data: Any, columns: Any, drop: list[Any]) -> Table:
    source = Source.of(data, _DATA[0])
    rows, reconciler = source.rows(), Reconciler(_DATA, matches_precision=False)
    matches = matching.select(matching.match_names(source.names, source.names), columns, drop)
    matching.require_unique(matches, _DATA)
    read: list[Column] = []
    for match in matches:
        way_out = f", or leave it out with drop={match.name!r}."
        read += reconciler.pool(match.name, source.read(match.positions[0][0], way_out), empty(0), way_out)
    note(*reconciler.notes())
    return Table(tuple(read), (rows, 0), _DATA)


def _contrasts(by: RowLabels, members: list[Ints]) -> list[tuple[Ints, tuple[int, int], tuple[str, str]]]:
    """Return the rows, sizes and names of pairs of samples in which a key would show.

    Row numbers part the file's first groups from its last, and ids that restart show in any two groups.
    """
    first, second = np.argsort([-len(rows) for rows in members], kind="stable")[:2].tolist()
    pairs = [((members[first][:_KEY_ROWS], members[second][:_KEY_ROWS]), (by.names[first], by.names[second]))]
    if len(members) > 2:
        is_early = np.argsort(np.argsort([rows[0] for rows in members]))[by.codes] < len(members) // 2
        early, late = (
            rows[spread(len(rows), _KEY_ROWS)] for rows in map(np.flatnonzero, (is_early, ~is_early))
        )
        pairs.insert(0, ((early, late), ("the first groups", "the others")))
    return [(np.concatenate([x, y]), (len(x), len(y)), names) for (x, y), names in pairs]


def _without_keys(table: Table, by: RowLabels, members: list[Ints], is_asked: bool) -> Table:
    for rows, sizes, names in _contrasts(by, members):
        some = tuple(replace(column, values=column.values[rows]) for column in table.columns)
        left = without_keys(Table(some, sizes, names), is_asked)
        note(*left.notes)
        levels = {column.name: column.levels for column in left.columns}
        kept = (
            replace(column, values=0 * column.values, levels=(PRESENT,))
            if levels[column.name] == (PRESENT,)
            else column
            for column in table.columns
            if column.name in levels
        )
        table = replace(table, columns=tuple(kept))
    return table


def _chosen_columns(
    samples: Samples, variables: list[Any] | None, by: RowLabels, members: list[Ints], columns: Any, drop: Any
) -> Samples:
    """Return the columns of an array that were asked for, less its keys. They may be named by `variables`."""
    kept, cells = list(range(samples.columns)), samples.for_checks()[0][0]
    if columns is not None or drop is not None:
        known = list(map(str, variables or kept))
        matches = matching.select(matching.match_names(known, known), columns, drop)
        kept = sorted(position for match in matches for position in match.positions[0])
    may_have_keys = (
        samples.columns <= _MOST_FIELDS and cells.ndim < 3 and not (variables or samples.is_sparse)
    )
    for rows, sizes, names in _contrasts(by, members) if may_have_keys else ():
        table = table_of_array(cells[rows].reshape(len(rows), -1), sizes, names)
        left = without_keys(
            replace(table, columns=tuple(table.columns[at] for at in kept)), columns is not None
        )
        note(*left.notes)
        kept = [int(column.name) for column in left.columns]
    if len(kept) == samples.columns:
        return samples
    return samples.holding([columns_at(samples.pooled_as_stored(), np.array(kept))])
