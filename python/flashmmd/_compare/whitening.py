"""Principal components of the pooled rows, each scaled to unit variance."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from .._base.arrays import row_chunks
from .._base.lazy import LazyArray
from .._base.scratch import scratch_array
from .._base.sparse import SparseRows
from .._base.types import Array, Bools, Floats, Ints
from .._engine.components import as_points, leading_whitener, products, whitener
from .._engine.frame import subtract
from .._engine.runtime import Runtime

_MOST_WHITENED = 128  # Finding every component of more columns would take too long.
_LEADING = 64  # Wider rows get only this many components.
_MOST_FOR_KERNELS = 50  # Kernels take all the components of this many columns, and ever fewer beyond.
_FEWEST_FOR_KERNELS = 24  # Even the widest rows give the kernels this many.
_ROWS_PER_COMPONENT = 4  # With fewer rows, the last components would be noise.
_FIT_VALUES = 1 << 21  # The components are fitted on about this many values, from 512 to 16,384 rows.
_TAIL = 0.01  # Values are clipped one span beyond the span that leaves out this share at each end.
_INDICATOR_RANGE = 2.0  # This gives an even split unit variance.


@dataclass(frozen=True)
class WhitenedSpace:
    """The measurements' components, then the other features. Whitening those would inflate rare levels."""

    measured: Ints
    indicators: Ints
    origin: Array
    limits: tuple[Floats, Floats]  # These are measured from the origin.
    scale: Floats
    mean: Floats
    axes: Floats

    @classmethod
    def fit(
        cls, features: Array, shuffle: Ints, is_measurement: Bools, runtime: Runtime
    ) -> "WhitenedSpace | None":
        """Return the space of the pooled rows, or None if no measurement varies."""
        measured = np.flatnonzero(is_measurement)
        sample = features[shuffle[: np.clip(_FIT_VALUES // max(len(measured), 1), 512, 16_384)]]
        rows, cut = len(sample), int(_TAIL * len(sample))
        # Wide rows make the sample large, so only these five of its sorted rows are kept.
        marks = np.sort(sample[:, measured].T)[:, [rows // 2, cut, -1 - cut, 0, -1]].T
        varies = marks[-2] != marks[-1]
        if not varies.any():
            return None
        measured, origin = measured[varies], marks[0, varies]
        low, high, lowest, highest = subtract(marks[1:, varies], origin)
        low, high = np.where(high > low, low, lowest), np.where(high > low, high, highest)
        width = np.maximum(high - low, 1e-300)
        limits = low - width, high + width

        sample = sample[:, measured]
        centred = subtract(sample, origin)
        del sample
        np.clip(centred, *limits, out=centred)
        centred /= width
        deviation, mean = np.maximum(centred.std(axis=0), 1e-6), centred.mean(axis=0)
        centred -= mean
        components = max(1, rows // _ROWS_PER_COMPONENT)
        if len(measured) <= _MOST_WHITENED:
            axes = whitener(centred / deviation, components)
        else:  # Nearly constant columns, such as an image's margin, should not lead.
            deviation = np.maximum(deviation, np.minimum(np.median(deviation * width), 1e6 * width) / width)
            centred /= deviation
            axes = leading_whitener(centred, min(components, _LEADING), runtime)
        indicators = np.flatnonzero(~is_measurement)
        return cls(measured, indicators, origin, limits, width * deviation, mean / deviation, axes)

    @property
    def components(self) -> int:
        return len(self.axes)

    def for_kernels(self) -> "WhitenedSpace":
        """Return the space of the leading components, as each further one adds noise to every distance."""
        leading = max(_FEWEST_FOR_KERNELS, _MOST_FOR_KERNELS**2 // len(self.measured))
        return replace(self, axes=self.axes[:leading])

    def _standardised(self, features: Array) -> Floats:
        centred = np.clip(subtract(features.take(self.measured, axis=1), self.origin), *self.limits)
        return np.asarray(centred / self.scale - self.mean)

    def transform(self, features: Array, runtime: Runtime) -> Array:
        values = scratch_array((len(features), self.components + len(self.indicators)), np.float32)
        axes = as_points(self.axes)
        for chunk in runtime.progress.track(row_chunks(len(features), len(self.measured), multiple=128)):
            cells = features[chunk]
            rows = as_points(self._standardised(cells))
            values[chunk, : self.components] = products(rows, axes, runtime)
            values[chunk, self.components :] = _INDICATOR_RANGE * cells[:, self.indicators]
        return values

    def remainder(self, leading: int, features: Array, runtime: Runtime) -> Array:
        """Return the components after the leading ones and, for wide rows, what all leave of each column."""
        left = len(self.measured) * (len(self.measured) > _MOST_WHITENED)
        further = self.components - leading
        if left and isinstance(features, SparseRows):
            return _Remainder(self, leading, features, runtime)
        values = scratch_array((further + left, len(features)), np.float32)
        axes, loadings = as_points(self.axes), as_points(self.axes.T / np.square(self.axes).sum(axis=1))
        for chunk in row_chunks(len(features) * bool(len(values)), len(self.measured), multiple=128):
            rows = self._standardised(features[chunk])
            components = products(as_points(rows), axes, runtime)
            values[:further, chunk] = components[:, leading:].T
            if left:
                values[further:, chunk] = (rows - products(as_points(components), loadings, runtime)).T
        return values


class _Remainder(LazyArray):
    """What `WhitenedSpace.remainder` returns for wide sparse rows. Its variables are made when read."""

    def __init__(self, space: WhitenedSpace, leading: int, features: SparseRows, runtime: Runtime) -> None:
        self._space, self._leading, self._features, self._runtime = space, leading, features, runtime
        self._components = space.transform(cast(Array, features), runtime)
        self._loadings = space.axes.T / np.square(space.axes).sum(axis=1)
        self.shape = (space.components - leading + len(space.measured), len(features))

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.float32)

    def cells(self, rows: Ints, columns: Ints) -> Array:
        space, further = self._space, self._space.components - self._leading
        at, values = rows[rows >= further] - further, np.empty((len(rows), self.shape[1]), np.float32)
        values[rows < further] = self._components.T[self._leading + rows[rows < further]]
        if len(at):
            cells = subtract(self._features.take(space.measured[at], axis=1), space.origin[at])
            cells = (
                np.clip(cells, space.limits[0][at], space.limits[1][at]) / space.scale[at] - space.mean[at]
            )
            fitted = products(as_points(self._components), as_points(self._loadings[at]), self._runtime)
            values[rows >= further] = (cells - fitted).T
        return values[:, columns]
