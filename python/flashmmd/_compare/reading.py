"""Reads what `compare` is given: two tables, two arrays, or rows for a features map."""

from collections import Counter
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from .._base.arrays import as_numbers, released_chunks
from .._base.extras import frame_columns
from .._base.scratch import scratch_array
from .._base.sparse import SparseRows, columns_at
from .._base.types import Array
from .._features.raw_rows import RawRows, table_keys, with_columns
from .._methods.guarding import at_one_precision
from .._rows.annotated import is_annotated
from .._rows.samples import Samples
from .._tables.adapters import is_table, name_as_text
from .._tables.matching import match_names, select
from .._tables.pooling import pool_tables, pooled_labels, table_of_array, without_keys
from .rows import PooledRows, as_images

_MOST_FIELDS = 256  # An array with more columns is an embedding, so none of them is a key.

Names: TypeAlias = tuple[str, str]
Design: TypeAlias = dict[str, Any]  # This has `strata` and `groups`.


def checked_names(names: Any) -> Names:
    if not (isinstance(names, tuple | list) and len(names) == 2 and all(isinstance(n, str) for n in names)):
        raise TypeError(f"names must be two strings, such as ('before', 'after'), not {names!r}.")
    if names[0] == names[1]:
        raise ValueError(f"Both samples are named {names[0]!r}. Give them different names.")
    return names[0], names[1]


def read_input(
    x: Any, y: Any, columns: Any, drop: Any, names: Names, design: Design, is_auto: bool
) -> tuple[PooledRows, Design]:
    """Return the rows, and the design with labels in place of any names of columns."""
    if is_table(x) != is_table(y):
        table, other = names if is_table(x) else names[::-1]
        raise TypeError(
            f"{table} is a table but {other} is not. Pass two tables to match their columns by name, or two "
            "arrays to match them by position."
        )
    drop, design = _read_design(x, y, drop, names, design)
    if is_table(x):
        pooled = pool_tables(x, y, columns=columns, drop=drop, names=names, matches_precision=is_auto)
        pooled = without_keys(pooled, is_asked=columns is not None)
        return PooledRows.of_table(pooled), design
    takes_all = columns is None and drop is None
    samples = Samples.of_two(x, y, is_streamed=True, copies=2 if takes_all else 1)
    samples = at_one_precision(samples, names)[0] if is_auto else samples
    rows = _of_samples(samples, names)
    del samples  # It may hold a rounded copy of the rows.
    if variables := next((frame_columns(data) for data in (x, y) if is_annotated(data)), None):
        named = (
            replace(c, name=name) for c, name in zip(rows.table.columns, _distinct(variables), strict=True)
        )
        rows = replace(rows, table=replace(rows.table, columns=tuple(named)), variables=variables)
    if not takes_all:
        labels = [column.name for column in rows.table.columns]
        matches = select(match_names(labels, labels), columns, drop)
        rows = _with_columns(rows, [match.name for match in matches])
    if (
        rows.images is not None
        or len(rows.table.columns) > _MOST_FIELDS
        or isinstance(rows.features, SparseRows)
    ):
        return rows, design
    kept = without_keys(rows.table, is_asked=columns is not None)
    if len(kept.columns) < len(rows.table.columns):
        rows = _with_columns(rows, [column.name for column in kept.columns])
    return replace(rows, table=replace(rows.table, notes=kept.notes)), design


def read_raw_input(
    x: Any, y: Any, columns: Any, drop: Any, names: Names, design: Design
) -> tuple[RawRows, Design]:
    """Return the chosen columns as they are, for a features map, and the design as `read_input` does."""
    drop, design = _read_design(x, y, drop, names, design)
    if columns is not None or drop is not None:
        keys = table_keys(x, names[0]), table_keys(y, names[1])
        matches = select(match_names(*([*map(name_as_text, side)] for side in keys)), columns, drop)
        kept = {spelling for match in matches for spelling in match.spellings}
        x = with_columns(x, [key for key in keys[0] if name_as_text(key) in kept])
        y = with_columns(y, [key for key in keys[1] if name_as_text(key) in kept])
    return RawRows.of({names[0]: x, names[1]: y}, least=2), design


def read_features(features: list[Array], names: Names) -> PooledRows:
    rows = _of_samples(Samples.of_two(features[0], features[1], is_streamed=True, copies=2), names)
    named = tuple(replace(column, name=f"feature {column.name}") for column in rows.table.columns)
    return replace(rows, table=replace(rows.table, columns=named))


def raw_images(raw: RawRows) -> Array | None:
    """Return the rows as images, or None if they are not a stack of those."""
    if raw.row_shape is None or len(raw.row_shape) not in (2, 3):
        return None
    try:
        return as_images(as_numbers(raw.on_host(), "images"), raw.row_shape)
    except TypeError:  # They are complex numbers or text.
        return None


def _distinct(variables: list[Any]) -> list[str]:
    """Return the names as text. One that repeats is followed by its column's position."""
    counts = Counter(map(str, variables))
    return [name if counts[name] == 1 else f"{name} ({at})" for at, name in enumerate(map(str, variables))]


def _of_samples(samples: Samples, names: Names) -> PooledRows:
    pooled, (m, n), row_shape = samples.pooled_as_stored(), samples.sizes, tuple(samples.parts["x"].shape[1:])
    table = table_of_array(pooled, (m, n), names)
    images = None if samples.is_sparse else as_images(pooled, row_shape)
    return PooledRows(table, pooled, images=images, row_shape=row_shape)


def _with_columns(rows: PooledRows, names: list[str]) -> PooledRows:
    """Return the columns of arrays that have these names, in their old order."""
    places = np.flatnonzero(np.isin([column.name for column in rows.table.columns], names))
    if isinstance(rows.features, SparseRows):
        pooled = Samples({"z": columns_at(rows.features, places)}).pooled_as_stored()
    else:
        pooled = scratch_array((len(rows.features), len(places)), rows.features.dtype)
        for chunk in released_chunks(rows.features):
            pooled[chunk] = rows.features[chunk].take(places, axis=1)
    table = replace(rows.table, columns=tuple(rows.table.columns[at] for at in places))
    chosen = places if rows.chosen is None else rows.chosen[places]
    return replace(rows, table=table, images=None, chosen=chosen).holding(pooled)


def _read_design(x: Any, y: Any, drop: Any, names: Names, design: Design) -> tuple[Any, Design]:
    """Read the labels of each column that the design names, and add that column to `drop`."""
    for option, name in design.items():
        if isinstance(name, str | int):
            if not is_table(x):
                raise TypeError(
                    f"{option}={name!r} names a column, which needs tables. Pass a label for each row."
                )
            design = design | {option: pooled_labels(x, y, name, names)}
            drop = [*([] if drop is None else [drop] if isinstance(drop, str | int) else drop), name]
    return drop, design
