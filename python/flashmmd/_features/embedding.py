"""Turns two samples of anything into two matrices of features."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from .._base.arrays import as_numbers, require_finite
from .._base.extras import is_instance
from .._base.isolation import LEGACY_SEEDS, evaluating, seeded_globals
from .._base.machine import require_memory
from .._base.seed import Seed, Stream
from .._base.sparse import SparseRows, halves, is_sparse, rows_at
from .._base.types import Array, Ints
from .._engine.runtime import Runtime
from .._rows.samples import as_host_rows
from . import maps
from .raw_rows import RawRows, table_keys, with_columns

_SPARSE_COLUMN_BYTES = 256  # A test keeps about this much for each column, however few values it holds.


def embed(features: Any, x: Any, y: Any, seed: Seed, runtime: Runtime) -> tuple[Array, Array]:
    """Return the features of x and of y, as finite matrices in the rows' own order."""
    first, second = Embedding.fit(features, RawRows.of({"x": x, "y": y}, least=2), seed, runtime)[1]
    return first, second


@dataclass(frozen=True)
class Embedding:
    """A fitted features map, with the form of the rows that it takes."""

    map: maps.FeatureMap | None  # This is None if the features have only `fit_transform`.
    global_seed: int
    width: int
    row_shape: tuple[int, ...] | None
    keys: list[Any] | None

    @classmethod
    def fit(
        cls, features: Any, raw: RawRows, seed: Seed, runtime: Runtime, names: tuple[str, str] = ("x", "y")
    ) -> tuple["Embedding", list[Array]]:
        """Return the map, fitted if it needs to be, and each sample's features."""
        maps.check_features(features)
        generator = seed.generator(Stream.FEATURES)
        # Under the null the labels are independent of the rows in this order. So the test stays exact,
        # whatever the map makes of its batches or remembers of earlier ones.
        order, global_seed = generator.permutation(len(raw)), int(generator.integers(LEGACY_SEEDS))
        feature_map = None
        with seeded_globals(global_seed):
            if not maps.can_map_new_rows(features):
                whole = maps.seeded_copy(features, generator).fit_transform
                values = _in_batches(whole, raw, [order], runtime)
            else:
                if maps.needs_fitting(features):
                    features = maps.fitted_copy(features, generator, lambda: raw.take(order))
                feature_map = maps.as_map(features)
                with evaluating(feature_map.module):
                    values = _in_batches(feature_map, raw, raw.batches(order), runtime)
        parts = list(map(_checked, halves(values, raw.sizes[0]), names))
        return cls(feature_map, global_seed, values.shape[1], raw.row_shape, raw.keys), parts

    def at(self, points: Any, runtime: Runtime) -> Array:
        """Return the features of new rows."""
        if self.map is None:
            raise ValueError(
                "The features have only fit_transform, which cannot map new rows. Use a transformer that has "
                "transform, or call witness() without points for the samples' own rows."
            )
        if self.keys is not None:
            present = set(table_keys(points, "points"))
            if absent := [key for key in self.keys if key not in present]:
                raise ValueError(f"points lacks {absent[0]!r}. It needs every column that features saw.")
            points = with_columns(points, self.keys)
        raw = RawRows.of({"points": points}, least=1)
        if self.row_shape is not None and raw.row_shape != self.row_shape:
            raise ValueError(
                f"points needs one row per point, each of shape {self.row_shape} as in the samples. For a "
                "single point, pass [point]."
            )
        with seeded_globals(self.global_seed), evaluating(self.map.module):
            values = _in_batches(self.map, raw, raw.batches(np.arange(len(raw))), runtime, self.width)
        return _checked(values, "points")


def _in_batches(
    function: Callable[[Any], Any], raw: RawRows, batches: list[Ints], runtime: Runtime, width: int = 0
) -> Array:
    values: Array = np.empty(0)
    sparse: list[Any] = []  # If the first output is sparse, this holds them all.
    for done, batch in enumerate(runtime.progress.track(batches)):
        output = _as_matrix(function(raw.take(batch)), len(batch), 0 if done else len(raw))
        if output.shape[1] != (width := width or output.shape[1]):
            raise ValueError(
                f"features gave {width} values for each row of one batch and {output.shape[1]} for another. "
                "Pool or pad its output to a fixed length."
            )
        if sparse or (isinstance(output, SparseRows) and not done):
            sparse.append(SparseRows.of(output))
            continue
        values = values if done else np.empty((len(raw), width), output.dtype)
        values = values.astype(np.result_type(values, output.dtype), copy=False)
        values[batch] = np.asarray(output)
    if sparse:
        stacked = SparseRows.stacked(sparse, np.result_type(*{part.dtype for part in sparse}))
        return rows_at(stacked, np.argsort(np.concatenate(batches)))
    return values


def _as_matrix(output: Any, rows: int, rows_to_store: int) -> Array:
    if output is None or isinstance(output, tuple | Mapping):
        found = "None" if output is None else f"a {type(output).__name__}"
        raise TypeError(
            f"features returned {found}, but must return one array with a row for each row of the batch. "
            "Wrap it in a function that returns the part to compare."
        )
    if is_instance(output, "torch", "Tensor"):
        output = output.detach().cpu().to_dense()
    if not is_sparse(output):
        output = as_numbers(output, "The output of features")
    shape = tuple(output.shape)
    if shape[:1] != (rows,) or 0 in shape:
        raise ValueError(
            f"features returned shape {shape} for a batch of {rows} rows. It is given many rows at once, and "
            "must return at least one number for each, along the first axis."
        )
    width = int(np.prod(shape[1:]))
    column_bytes = _SPARSE_COLUMN_BYTES if is_sparse(output) else rows_to_store * output.dtype.itemsize
    require_memory(width * column_bytes, "Make features return fewer columns.")
    if not is_sparse(output):
        return np.asarray(output).reshape(rows, width)
    as_numbers(np.empty(0, output.dtype), "The output of features")  # This refuses complex numbers.
    return cast(Array, SparseRows(output.reshape(rows, width)))


def _checked(values: Array, name: str) -> Array:
    try:
        require_finite(values, f"features({name})")
    except ValueError as error:
        place = str(error).rpartition(". ")[0]
        raise ValueError(
            f"{place}. Check that row for missing values, and the map for overflow or diverged training."
        ) from None
    return as_host_rows(values, name)
