"""What `compare` is given, as one table and one matrix of features."""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.arrays import as_numbers, column_extremes, released_chunks, require_finite
from .._base.machine import require_copies
from .._base.mapped import release
from .._base.scratch import ColumnStore, scratch_array
from .._base.types import Array, Bools, Ints
from .._features.raw_rows import RawRows, require_table, with_columns
from .._methods.guarding import at_one_precision
from .._rows.samples import Samples
from .._tables.adapters import name_as_text
from .._tables.encoding import Encoding
from .._tables.matching import match_names, select
from .._tables.pooling import (
    column_names,
    conform,
    is_table,
    pool_tables,
    pooled_labels,
    table_of_array,
    without_keys,
)
from .._tables.table import Column, Table
from .._units.arrangements import take_rows

_COLOUR_CHANNELS = (1, 3, 4)
_MOST_FIELDS = 256  # an array's columns beyond this are an embedding, not the fields of a record


@dataclass(frozen=True)
class PooledRows:
    """The first sample's rows, then the second's."""

    table: Table
    # Numbers alone keep their units, which may be shared. Beside other kinds, they are standardised.
    features: Array
    encoding: Encoding | None = None  # None for arrays
    images: Array | None = None
    row_shape: tuple[int, ...] = ()  # of arrays
    chosen: Ints | None = None  # of arrays: the columns that are compared, if not all

    @classmethod
    def of_tables(
        cls, x: Any, y: Any, columns: Any, drop: Any, names: tuple[str, str], is_auto: bool
    ) -> "PooledRows":
        table = pool_tables(x, y, columns=columns, drop=drop, names=names, matches_precision=is_auto)
        table = without_keys(table, is_asked=columns is not None)
        encoding = Encoding.fit(table)
        return cls(table, _encode(table, encoding, [column.values for column in table.columns]), encoding)

    @classmethod
    def of_arrays(
        cls, x: Any, y: Any, columns: Any, drop: Any, names: tuple[str, str], is_auto: bool
    ) -> "PooledRows":
        rows = cls._of_all_columns(x, y, names, is_auto, copies=2 if columns is None and drop is None else 1)
        if columns is not None or drop is not None:
            labels = [column.name for column in rows.table.columns]
            rows = rows._with_columns(
                match.name for match in select(match_names(labels, labels), columns, drop)
            )
        if rows.images is not None or len(rows.table.columns) > _MOST_FIELDS:
            return rows
        table = without_keys(rows.table, is_asked=columns is not None)
        if len(table.columns) < len(rows.table.columns):
            rows = rows._with_columns(column.name for column in table.columns)
        return replace(rows, table=replace(rows.table, notes=table.notes))

    @classmethod
    def of_features(cls, features: Array, sizes: tuple[int, ...], names: tuple[str, str]) -> "PooledRows":
        rows = cls._of_all_columns(features[: sizes[0]], features[sizes[0] :], names, is_auto=False, copies=2)
        named = tuple(replace(column, name=f"feature {column.name}") for column in rows.table.columns)
        return replace(rows, table=replace(rows.table, columns=named))

    @classmethod
    def _of_all_columns(
        cls, x: Any, y: Any, names: tuple[str, str], is_auto: bool, copies: int
    ) -> "PooledRows":
        samples = Samples.of_two(x, y, is_streamed=True, copies=copies)
        pooled, (m, n) = (at_one_precision(samples, names)[0] if is_auto else samples).pooled(), samples.sizes
        row_shape = tuple(samples.parts["x"].shape[1:])
        return cls(table_of_array(pooled, (m, n), names), pooled, None, _images(pooled, row_shape), row_shape)

    def _with_columns(self, names: Iterable[str]) -> "PooledRows":
        """Of arrays, whose columns are named by their first positions."""
        chosen = np.sort([int(name) for name in names])
        places = chosen if self.chosen is None else np.searchsorted(self.chosen, chosen)
        pooled = scratch_array((len(self.features), len(chosen)), self.features.dtype)
        for chunk in released_chunks(self.features):
            pooled[chunk] = self.features[chunk].take(places, axis=1)
        named = tuple(Column(str(j), "number", values) for j, values in zip(chosen, pooled.T, strict=True))
        return replace(
            self, table=replace(self.table, columns=named), features=pooled, images=None, chosen=chosen
        )

    def take(self, rows: tuple[Ints, ...] | None) -> "PooledRows":
        """Some rows of each sample, or all, encoded as these are."""
        if rows is None:
            return self
        chosen = np.concatenate([rows[0], self.table.sizes[0] + rows[1]])
        features, store = take_rows(self.features, chosen), ColumnStore(len(chosen), len(self.table.columns))
        columns = tuple(
            replace(own, values=features[:, j] if self.encoding is None else store.keep(own.values[chosen]))
            for j, own in enumerate(self.table.columns)
        )
        table = replace(self.table, columns=columns, sizes=(len(rows[0]), len(rows[1])))
        return replace(self, table=table, features=features)

    def records(self) -> tuple[list[Array], list[Array]]:
        """Each sample with one number for each cell, and infinity for a missing one.

        Also the same without dates, as a row that is logged again may get a new one.
        """
        matrix, split, kept = self.features, self.table.sizes[:1], self.features.shape[1]
        if self.encoding is not None:
            columns = sorted(self.table.columns, key=lambda column: column.kind == "date")
            matrix = scratch_array((len(matrix), len(columns)), np.float64, "F")
            for own, column in zip(matrix.T, columns, strict=True):
                np.fmin(column.values, np.inf, out=own)
                release(own)
            others = sum(column.kind != "date" for column in columns)
            kept = others if others > 1 else len(columns)
        return np.split(matrix, split), np.split(matrix[:, :kept], split)

    @property
    def is_measurement(self) -> Bools:
        return (
            np.ones(self.features.shape[1], np.bool_)
            if self.encoding is None
            else self.encoding.is_measurement
        )

    @functools.cached_property
    def feature_of_column(self) -> Ints:
        """The feature that holds each column's value; -1 for a column that is no varying measurement."""
        if self.encoding is None:
            return np.where(np.less(*column_extremes(self.features)), np.arange(len(self.table.columns)), -1)
        flags = [encoder.is_measurement for encoder in self.encoding.encoders]
        starts = np.cumsum([0, *map(len, flags[:-1])])
        return np.where([any(own) for own in flags], starts, -1)

    @property
    def encodings(self) -> tuple[str, ...]:
        if self.encoding is None:
            return tuple("number" if feature >= 0 else "constant" for feature in self.feature_of_column)
        return self.encoding.descriptions

    def features_from(self, columns: Bools) -> Ints:
        """Those that encode the chosen columns."""
        if self.encoding is None:
            return np.flatnonzero(columns)
        return np.flatnonzero(np.repeat(columns, [len(e.is_measurement) for e in self.encoding.encoders]))

    @property
    def column_varies(self) -> Bools:
        if self.encoding is None:
            return self.feature_of_column >= 0
        return np.array([bool(encoder.is_measurement) for encoder in self.encoding.encoders])

    @property
    def is_standardised(self) -> bool:
        return self.encoding is not None and _is_mixed(self.table, self.encoding)

    def standardised(self, chosen: Ints | slice = slice(None)) -> Array:
        """A table's columns may have any units. An array's are taken to share theirs."""
        if self.encoding is None or self.is_standardised:
            return self.features[chosen]
        return self.encoding.standardised([column.values[chosen] for column in self.table.columns])

    def features_of(self, points: Any) -> Array:
        """New rows, encoded as these were."""
        if self.encoding is not None:
            if not is_table(points):
                raise TypeError("Tables were compared, so points must be a table with the same columns.")
            return _encode(self.table, self.encoding, conform(self.table, points))
        array = as_numbers(points, "points")
        if array.ndim == 0 or array.size == 0 or math.prod(array.shape[1:]) != math.prod(self.row_shape):
            raise ValueError(
                f"points has shape {array.shape}, but needs one row per point, each of shape "
                f"{self.row_shape}. For a single point, pass [point]."
            )
        require_copies(array.size, "Pass fewer points at a time.")
        require_finite(array, "points")
        array = array.reshape(len(array), -1)
        return array if self.chosen is None else array[:, self.chosen]


def _is_mixed(table: Table, encoding: Encoding) -> bool:
    return not encoding.is_measurement.all() or any(column.clock for column in table.columns)


def _encode(table: Table, encoding: Encoding, values: list[Array]) -> Array:
    return encoding.standardised(values) if _is_mixed(table, encoding) else encoding.matrix(values)


def _images(pooled: Array, row_shape: tuple[int, ...]) -> Array | None:
    """As (rows, height, width) or, in colour, with the channels last."""
    images = pooled.reshape(len(pooled), *row_shape)
    if len(row_shape) == 3 and row_shape[-1] not in _COLOUR_CHANNELS and row_shape[0] in _COLOUR_CHANNELS:
        images = np.moveaxis(images, 1, -1)
    if images.ndim == 4 and images.shape[-1] == 1:
        images = images[..., 0]
    is_picture = images.ndim == 3 or (images.ndim == 4 and images.shape[-1] in _COLOUR_CHANNELS)
    return images if is_picture and min(images.shape[1:3]) > 1 else None


def raw_images(raw: RawRows) -> Array | None:
    """The rows as pictures, if they are a stack of them."""
    if raw.row_shape is None or len(raw.row_shape) not in (2, 3):
        return None
    try:
        return _images(as_numbers(raw.on_host(), "images"), raw.row_shape)
    except TypeError:  # complex numbers or text
        return None


def read_input(
    x: Any, y: Any, columns: Any, drop: Any, names: Any, design: dict[str, Any], is_auto: bool
) -> tuple[PooledRows, dict[str, Any]]:
    """`design` has `strata` and `groups`. Where they name a column, it is returned and not compared."""
    names = _checked_names(names)
    drop, design = _read_design(x, y, drop, names, design)
    read = PooledRows.of_tables if is_table(x) else PooledRows.of_arrays
    return read(x, y, columns, drop, names, is_auto), design


def read_raw_input(
    x: Any, y: Any, columns: Any, drop: Any, names: Any, design: dict[str, Any]
) -> tuple[RawRows, dict[str, Any]]:
    """As `read_input`, for rows that a features map is to read. It sees the chosen columns only."""
    names = _checked_names(names)
    if any(isinstance(name, str | int) for name in design.values()):
        drop, design = _read_design(x, y, drop, names, design)
    if columns is None and drop is None:
        return RawRows.of_two(x, y, names), design

    def choose(keys: list[Any]) -> list[Any]:
        matches = select(match_names(column_names(x), column_names(y)), columns, drop)
        kept = {spelling for match in matches for spelling in match.spellings}
        return [key for key in keys if name_as_text(key) in kept]

    require_table(x, names[0])
    require_table(y, names[1])
    return RawRows.of_two(with_columns(x, names[0], choose), with_columns(y, names[1], choose), names), design


def _read_design(
    x: Any, y: Any, drop: Any, names: tuple[str, str], design: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """`drop` with the columns that `design` names, and `design` with their labels."""
    named = {option: name for option, name in design.items() if isinstance(name, str | int)}
    if is_table(x) != is_table(y):
        table, other = names if is_table(x) else names[::-1]
        raise TypeError(
            f"{table} is a table but {other} is not. Pass two tables to match their columns by name, or two "
            "arrays to match them by position."
        )
    if not is_table(x):
        for option, name in named.items():
            raise TypeError(
                f"{option}={name!r} names a column, which needs tables. Pass a label for each row."
            )
        return drop, design
    labels = {option: pooled_labels(x, y, name, names) for option, name in named.items()}
    if named:
        drop = [*([] if drop is None else [drop] if isinstance(drop, str | int) else drop), *named.values()]
    return drop, design | labels


def _checked_names(names: Any) -> tuple[str, str]:
    if not (isinstance(names, tuple | list) and len(names) == 2 and all(isinstance(n, str) for n in names)):
        raise TypeError(f"names must be two strings, such as ('before', 'after'), not {names!r}.")
    if names[0] == names[1]:
        raise ValueError(f"Both samples are named {names[0]!r}. Give them different names.")
    return names[0], names[1]
