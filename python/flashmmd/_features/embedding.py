"""From two samples of anything to two matrices of features."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.arrays import as_numbers, require_finite
from .._base.extras import is_instance
from .._base.isolation import LEGACY_SEEDS, evaluating, seeded_globals
from .._base.machine import require_memory
from .._base.seed import Seed, Stream
from .._base.types import Array, Ints
from .._engine.runtime import Runtime
from . import maps
from .raw_rows import RawRows, is_sparse


def embed(features: Any, x: Any, y: Any, seed: Seed, runtime: Runtime) -> tuple[Array, Array]:
    """The features of x and of y: 2-D, finite and in the rows' own order."""
    raw = RawRows.of_two(x, y)
    values = Embedding.of(features, raw, seed, runtime).values
    return values[: raw.sizes[0]], values[raw.sizes[0] :]


@dataclass(frozen=True)
class Embedding:
    values: Array  # of the pooled rows, in their own order
    map: maps.FeatureMap | None  # None if there is only `fit_transform`
    global_seed: int

    @classmethod
    def of(
        cls, features: Any, raw: RawRows, seed: Seed, runtime: Runtime, names: tuple[str, str] = ("x", "y")
    ) -> "Embedding":
        maps.check_features(features)
        generator = seed.generator(Stream.FEATURES)
        # Under the null the labels are independent of the rows in this order, so whatever the map makes of
        # its batches or remembers of earlier ones, the permutation test stays exact.
        order, global_seed = generator.permutation(len(raw)), int(generator.integers(LEGACY_SEEDS))
        feature_map = None
        with seeded_globals(global_seed):
            if not maps.can_map_new_rows(features):
                whole = maps.seeded_copy(features, generator).fit_transform
                values = _in_batches(whole, raw, [order], runtime)
            else:
                if maps.needs_fitting(features):
                    features = maps.seeded_copy(features, generator)
                    maps.fit(features, lambda: raw.take(order))
                feature_map = maps.as_map(features)
                with evaluating(feature_map.module):
                    values = _in_batches(feature_map, raw, raw.batches(order), runtime)
        for name, part in zip(names, np.split(values, raw.sizes[:1]), strict=True):
            _require_finite(part, name)
        return cls(values, feature_map, global_seed)

    def at(self, points: RawRows, runtime: Runtime) -> Array:
        """The features of new rows."""
        assert self.map is not None
        with seeded_globals(self.global_seed), evaluating(self.map.module):
            values = _in_batches(self.map, points, points.batches(np.arange(len(points))), runtime)
        if values.shape[1] != self.values.shape[1]:
            raise ValueError(
                f"features gave {values.shape[1]} values for each point, but {self.values.shape[1]} for each "
                "row of the samples. Pass points in the form of the samples."
            )
        _require_finite(values, "points")
        return values


def _in_batches(function: Callable[[Any], Any], raw: RawRows, batches: list[Ints], runtime: Runtime) -> Array:
    values: Array | None = None
    for done, batch in enumerate(runtime.progress.track(batches)):
        block = _as_matrix(function(raw.take(batch)), len(batch), 0 if done else len(raw))
        if values is None:
            values = np.empty((len(raw), block.shape[1]), block.dtype)
        if block.shape[1] != values.shape[1]:
            raise ValueError(
                f"features gave {values.shape[1]} values for each row of one batch and {block.shape[1]} for "
                "another. Pool or pad its output to a fixed length."
            )
        values = values.astype(np.result_type(values, block), copy=False)
        values[batch] = block
    assert values is not None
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
    require_memory(rows_to_store * width * output.dtype.itemsize, "Make features return fewer columns.")
    return np.asarray(output.toarray() if is_sparse(output) else output).reshape(rows, width)


def _require_finite(values: Array, name: str) -> None:
    try:
        require_finite(values, f"features({name})")
    except ValueError as error:
        place = str(error).rpartition(". ")[0]
        raise ValueError(
            f"{place}. Check that row for missing values, and the map for overflow or diverged training."
        ) from None
