"""The rows of both samples, as one table and one matrix of features."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.arrays import column_extremes, require_finite
from .._base.extras import frame_columns
from .._base.machine import require_copies
from .._base.mapped import release
from .._base.scratch import ColumnStore, scratch_array
from .._base.sparse import SparseRows, columns_at, columns_of, halves, rows_at
from .._base.types import Array, Bools, Ints
from .._rows.samples import Samples, as_host_rows
from .._tables.encoding import Encoding
from .._tables.pooling import conform
from .._tables.table import Table
from .._units.arrangements import take_rows
from .._units.serial import spread
from .directions import directions


@dataclass(frozen=True)
class PooledRows:
    """The first sample's rows, then the second's."""

    table: Table
    features: Array  # Numbers alone keep their units. Beside other kinds, they are standardised.
    encoding: Encoding | None = None  # Only tables have this, and only arrays have the rest.
    images: Array | None = None
    row_shape: tuple[int, ...] = ()
    chosen: Ints | None = None  # These columns are compared, if not all are.
    variables: list[Any] | None = None  # These are an AnnData's names of all its columns.
    has_unit_length: bool = False

    @classmethod
    def of_table(cls, table: Table) -> "PooledRows":
        encoding = Encoding.fit(table)
        return cls(table, _encode(table, encoding, [column.values for column in table.columns]), encoding)

    def holding(self, features: Array) -> "PooledRows":
        """Return arrays with other values in place of these."""
        pairs = zip(self.table.columns, columns_of(features), strict=True)
        columns = tuple(replace(column, values=values) for column, values in pairs)
        return replace(self, table=replace(self.table, columns=columns), features=features)

    def unit_length(self) -> "PooledRows":
        """Return the rows scaled to length 1."""
        table, features = self.table, self.features
        if self.encoding is not None:
            features = _numbers(table, [column.values for column in table.columns])
            table = replace(table, columns=tuple(replace(column, origin=0) for column in table.columns))
        scaled = replace(self, table=table).holding(directions(features, table.sizes[0], table.names))
        return replace(scaled if self.encoding is None else self.of_table(scaled.table), has_unit_length=True)

    def take(self, rows: tuple[Ints, ...] | None) -> "PooledRows":
        """Return some rows of each sample, or all, with the same encoding."""
        if rows is None:
            return self
        chosen = np.concatenate([rows[0], self.table.sizes[0] + rows[1]])
        features, store = take_rows(self.features, chosen), ColumnStore(len(chosen), len(self.table.columns))
        table = replace(self.table, sizes=(len(rows[0]), len(rows[1])))
        if self.encoding is None:
            return replace(self, table=table).holding(features)
        columns = tuple(replace(old, values=store.keep(old.values[chosen])) for old in table.columns)
        return replace(self, table=replace(table, columns=columns), features=features)

    def records(self) -> tuple[list[Array], list[Array]]:
        """Return each sample with one number for each cell, and infinity for a missing one.

        Return them also without dates, as a row that is logged again may get a new one.
        """
        matrix, split, kept = self.features, self.table.sizes[0], self.features.shape[1]
        if self.encoding is not None:
            columns = sorted(self.table.columns, key=lambda column: column.kind == "date")
            matrix = scratch_array((len(matrix), len(columns)), np.float64, "F")
            for target, column in zip(matrix.T, columns, strict=True):
                np.fmin(column.values, np.inf, out=target)
                release(target)
            others = sum(column.kind != "date" for column in columns)
            kept = others if others > 1 else len(columns)
        whole = halves(matrix, split)
        return whole, whole if kept == matrix.shape[1] else halves(matrix[:, :kept], split)

    @property
    def is_measurement(self) -> Bools:
        return self.encoding.is_measurement if self.encoding else np.ones(self.features.shape[1], np.bool_)

    @functools.cached_property
    def feature_of_column(self) -> Ints:
        """The feature that holds each column's value, or -1 unless it is a measurement that varies."""
        if self.encoding is None:
            return np.where(np.less(*column_extremes(self.features)), np.arange(len(self.table.columns)), -1)
        flags = [encoder.is_measurement for encoder in self.encoding.encoders]
        starts = np.cumsum([0, *map(len, flags[:-1])])
        return np.where(list(map(any, flags)), starts, -1)

    @property
    def encodings(self) -> tuple[str, ...]:
        if self.encoding is None:
            return tuple("number" if feature >= 0 else "constant" for feature in self.feature_of_column)
        return self.encoding.descriptions

    def features_from(self, columns: Bools) -> Ints:
        """Return the features that encode the marked columns."""
        if self.encoding is None:
            return np.flatnonzero(columns)
        return np.flatnonzero(np.repeat(columns, [len(e.is_measurement) for e in self.encoding.encoders]))

    @property
    def column_varies(self) -> Bools:
        if self.encoding is None:
            return self.feature_of_column >= 0
        return np.array([bool(encoder.is_measurement) for encoder in self.encoding.encoders])

    def varying_columns(self, most: int) -> Ints:
        """Return the positions of at most this many columns that vary, evenly spread."""
        varying = np.flatnonzero(self.column_varies)
        return varying[spread(len(varying), most)]

    @property
    def pixels(self) -> Ints:
        """The columns' positions, in the shape of one image."""
        positions = np.arange(len(self.table.columns))
        images = None if self.images is None else as_images(positions[None], self.row_shape)
        return positions if images is None else images[0]

    @property
    def is_standardised(self) -> bool:
        return self.encoding is not None and _is_mixed(self.table, self.encoding)

    def standardised(self, chosen: Ints | slice = slice(None)) -> Array:
        """Return rows whose features have comparable units. An array's are taken to have those already."""
        if self.encoding is None or self.is_standardised:
            return rows_at(self.features, chosen)
        return self.encoding.standardised([column.values[chosen] for column in self.table.columns])

    def features_of(self, points: Any) -> Array:
        """Return the features of new rows, encoded as these were."""
        if self.encoding is not None:
            values = conform(self.table, points)
            values = list(self.scaled(_numbers(self.table, values)).T) if self.has_unit_length else values
            return _encode(self.table, self.encoding, values)
        if self.variables and frame_columns(points) not in (None, self.variables):
            raise ValueError(
                "points and the samples name their columns differently. Give it their var_names."
            )
        array = as_host_rows(points, "points")
        if array.ndim == 0 or array.size == 0 or math.prod(array.shape[1:]) != math.prod(self.row_shape):
            raise ValueError(
                f"points has shape {array.shape}, but needs one row per point, each of shape "
                f"{self.row_shape}. For a single point, pass [point]."
            )
        if not isinstance(array, SparseRows):
            require_copies(array.size, "Pass fewer points at a time.")
            array = array.reshape(len(array), -1)
        require_finite(array, "points")
        return self.scaled(array if self.chosen is None else columns_at(array, self.chosen))

    def scaled(self, points: Array) -> Array:
        """Return new flat rows at length 1, if these were scaled to that."""
        return (
            Samples({"points": points}).unit_length().pooled_as_stored() if self.has_unit_length else points
        )


def _numbers(table: Table, values: list[Array]) -> Array:
    """Return the columns as a matrix, or refuse them unless they hold only finite numbers."""
    matrix = scratch_array((len(values[0]), len(values)), np.float64, "F")
    for target, column, cells in zip(matrix.T, table.columns, values, strict=True):
        low, high = column.infinities
        if column.kind != "number" or column.clock or not ((low < cells) & (cells < high)).all():
            raise ValueError(
                f"metric='cosine' needs a finite number in every cell, but column {column.name!r} holds "
                "something else. Choose the embedding with columns=, or remove those rows."
            )
        np.add(cells, float(column.origin), out=target)
    return matrix


def _is_mixed(table: Table, encoding: Encoding) -> bool:
    return not encoding.is_measurement.all() or any(column.clock for column in table.columns)


def _encode(table: Table, encoding: Encoding, values: list[Array]) -> Array:
    return encoding.standardised(values) if _is_mixed(table, encoding) else encoding.matrix(values)


def as_images(pooled: Array, row_shape: tuple[int, ...]) -> Array | None:
    """Return the rows as (rows, height, width), with any colour channels last, or None if not images."""
    images, channels = pooled.reshape(len(pooled), *row_shape), (1, 3, 4)
    if len(row_shape) == 3 and row_shape[-1] not in channels and row_shape[0] in channels:
        images = np.moveaxis(images, 1, -1)
    if images.ndim == 4 and images.shape[-1] == 1:
        images = images[..., 0]
    is_picture = images.ndim == 3 or (images.ndim == 4 and images.shape[-1] in channels)
    return images if is_picture and min(images.shape[1:3]) > 1 else None
