"""Principal components of the pooled rows, each scaled to unit variance."""

from dataclasses import dataclass, replace

import numpy as np

from .._base.arrays import row_chunks
from .._base.scratch import scratch_array
from .._base.types import Array, Bools, Floats, Ints
from .._engine.components import as_points, leading_whitener, products, whitener
from .._engine.frame import subtract
from .._engine.runtime import Runtime

# All the components are found for up to 128 columns. Kernels take all of up to 50, and then ever fewer.
_MOST_WHITENED, _LEADING = 128, 64
_MOST_FOR_KERNELS, _FEWEST_FOR_KERNELS = 50, 24
_ROWS_PER_COMPONENT = 4
_FIT_ROWS, _FIT_VALUES = 1 << 14, 1 << 21
_TAIL, _TAIL_ROOM = 0.01, 1.0  # values are clipped this many widths beyond the 1% and 99% quantiles
_INDICATOR_RANGE = 2.0  # so that an even split has unit variance


@dataclass(frozen=True)
class WhitenedSpace:
    """The measurements' components, then the other features. Whitening those would inflate rare levels."""

    measured: Ints
    indicators: Ints
    origin: Array
    limits: tuple[Floats, Floats]  # from the origin
    scale: Floats
    mean: Floats
    axes: Floats

    @classmethod
    def fit(
        cls, features: Array, shuffle: Ints, is_measurement: Bools, runtime: Runtime
    ) -> "WhitenedSpace | None":
        """None if no measurement varies."""
        measured = np.flatnonzero(is_measurement)
        sample = features[shuffle[: min(_FIT_ROWS, max(512, _FIT_VALUES // max(len(measured), 1)))]]
        ascending = np.sort(sample[:, measured].T)
        varies = ascending[:, 0] != ascending[:, -1]
        if not varies.any():
            return None
        measured, ascending, cut = measured[varies], ascending[varies], int(_TAIL * len(sample))
        origin = ascending[:, len(sample) // 2].copy()
        low, high, lowest, highest = (subtract(ascending[:, at], origin) for at in (cut, -1 - cut, 0, -1))
        low, high = np.where(high > low, low, lowest), np.where(high > low, high, highest)
        width = np.maximum(high - low, 1e-300)
        limits = low - _TAIL_ROOM * width, high + _TAIL_ROOM * width

        centred = np.clip(subtract(sample[:, measured], origin), *limits) / width
        deviation, mean = np.maximum(centred.std(axis=0), 1e-6), centred.mean(axis=0)
        components = max(1, len(sample) // _ROWS_PER_COMPONENT)
        is_narrow = len(measured) <= _MOST_WHITENED
        if not is_narrow:  # nearly constant columns, such as an image's margin, should not lead
            deviation = np.maximum(deviation, np.minimum(np.median(deviation * width), 1e6 * width) / width)
        centred = (centred - mean) / deviation
        axes = (
            whitener(centred, components)
            if is_narrow
            else leading_whitener(centred, min(components, _LEADING), runtime)
        )
        indicators = np.flatnonzero(~is_measurement)
        return cls(measured, indicators, origin, limits, width * deviation, mean / deviation, axes)

    @property
    def components(self) -> int:
        return len(self.axes)

    def for_kernels(self) -> "WhitenedSpace":
        """With the leading components, as each further one adds noise to every distance."""
        return replace(
            self, axes=self.axes[: max(_FEWEST_FOR_KERNELS, _MOST_FOR_KERNELS**2 // len(self.measured))]
        )

    def _standardised(self, features: Array) -> Floats:
        centred = np.clip(subtract(features.take(self.measured, axis=1), self.origin), *self.limits)
        return np.asarray(centred / self.scale - self.mean)

    def transform(self, features: Array, runtime: Runtime) -> Array:
        found = scratch_array((len(features), self.components + len(self.indicators)), np.float32)
        axes = as_points(self.axes)
        for chunk in row_chunks(len(features), len(self.measured), multiple=128):
            rows = as_points(self._standardised(features[chunk]))
            found[chunk, : self.components] = products(rows, axes, runtime)
            found[chunk, self.components :] = _INDICATOR_RANGE * features[chunk, self.indicators]
        return found

    def remainder(self, leading: int, features: Array, runtime: Runtime) -> Array:
        """The components after the leading ones and, unless those are all, what they leave of each column."""
        left = len(self.measured) * (len(self.measured) > _MOST_WHITENED)
        further = self.components - leading
        found = scratch_array((further + left, len(features)), np.float32)
        axes, loadings = (
            as_points(self.axes),
            as_points((self.axes / np.square(self.axes).sum(axis=1)[:, None]).T),
        )
        for chunk in row_chunks(len(features) * bool(len(found)), len(self.measured), multiple=128):
            rows = self._standardised(features[chunk])
            components = products(as_points(rows), axes, runtime)
            found[:further, chunk] = components[:, leading:].T
            if left:
                found[further:, chunk] = (rows - products(as_points(components), loadings, runtime)).T
        return found
