"""Nyström features are a row's kernel values at some landmarks, whitened by the landmarks' own matrix.

Whitening is linear, so it waits until the values have been summed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ... import _cpu
from ..._base.machine import require_room_to_import
from ..._base.types import Array, Bools, Floats, KernelSpec
from ..._kernels.built_in import DISTANCES, Energy, Kernel, Linear, Measure, ScaledKernel, smallest_bandwidth
from ..components import as_points, products
from ..frame import Frame, product_frame
from ..points import Points
from ..reference import Reference
from ..runtime import Runtime
from .sums import BLOCK_FEATURES, LARGEST_CODE, FeatureSums, KernelFeatures

_PILOT_ROWS = 512  # This many rows show the range of a kernel's values.
_BULK = 0.8  # This share of the rows is taken to be ordinary.
_FAR = 64  # A far row's kernel values are this many times theirs.
_LANDMARKS_PER_DIRECTION = 3  # This many landmarks span each direction of a kernel well enough.
_NARROWEST_RANGE = 1e-12  # A kernel that stays nearer than this to its peak of 1 is constant.


def _first_distinct(rows: Array, count: int) -> Array:
    positions: dict[bytes, int] = {}
    for position, row in enumerate(rows):
        positions.setdefault(row.tobytes(), position)
        if len(positions) == count:
            break
    return rows[list(positions.values())]


def _ordinary_rows(kernel: Kernel, pilot: Floats) -> Bools:
    """Return which rows are not far. Under an unbounded kernel, a far row would leave the others one code."""
    if isinstance(kernel, ScaledKernel):
        return np.full(len(pilot), True)
    with np.errstate(all="ignore"):
        sizes = np.quantile(np.abs(pilot - np.median(np.nan_to_num(pilot))), _BULK, axis=1, method="lower")
        limit = _FAR * np.sort(sizes)[int(_BULK * (len(sizes) - 1))]
    return np.asarray(~(sizes > (limit or np.inf)))


def _coded_range(kernel: Kernel, values: Floats) -> tuple[float, float]:
    """Return the range of a pilot's values, with room for rarer ones. Whatever lies beyond is clipped."""
    low, high = float(values.min()), float(values.max())
    if isinstance(kernel, ScaledKernel):
        return (max(0.0, 2 * low - 1) if 1 - low > _NARROWEST_RANGE else 0.0), 1.0
    room = (high - low) / 4 or max(abs(high), 1.0)
    if not 1e-290 < room < 1e290:
        raise ValueError(f"{kernel} overflows or underflows on these rows. Rescale the data.")
    return low - room, (0.0 if isinstance(kernel, Energy) else high + room)


def _whitener(kernel: Kernel, matrix: Floats, step: float, is_kept: Bools) -> Floats:
    """Return the map from the codes of the first len(is_kept) landmarks to whitened directions."""
    require_room_to_import("scipy.linalg")
    from scipy.linalg import eigh

    kept = np.flatnonzero(is_kept)
    near = matrix[np.ix_(kept, kept)] / step
    if isinstance(kernel, Energy):  # It is positive only on weights that sum to 0.
        near = near - near.mean(axis=0) - near.mean(axis=1, keepdims=True) + near.mean()
    values, vectors = eigh(near, driver="ev")  # Other drivers wake BLAS threads, which spin against ours.
    # At this eigenvalue, the rounding of the codes varies as much as the direction itself.
    noise = np.sqrt(len(kept) / 12)
    used = values > noise / 4
    whitener = np.zeros((len(is_kept), np.count_nonzero(used)))
    whitener[kept] = vectors[:, used] / np.sqrt(np.maximum(values[used], noise**2 / values[used]))
    return np.asarray(whitener * np.sqrt(step))


@dataclass(frozen=True)
class _Whitened:
    lowest: float
    step: float  # Consecutive codes lie this far apart.
    whitener: Floats  # The shape is (the first landmarks, directions).

    @classmethod
    def of(cls, kernel: Kernel, pilot: Floats) -> "_Whitened":
        """Fit the codes to `pilot`, the kernel between some rows (landmarks first) and the landmarks."""
        ordinary = _ordinary_rows(kernel, pilot)
        is_kept = ordinary[: pilot.shape[1]]
        if not is_kept.any():
            return cls(0.0, 1.0, np.zeros((1, 0)))
        low, high = _coded_range(kernel, pilot[np.ix_(ordinary, is_kept)])
        step = (high - low) / LARGEST_CODE
        whitener = _whitener(kernel, pilot, step, is_kept)
        # A wide kernel has few directions, which a few landmarks span.
        enough = BLOCK_FEATURES * (1 + _LANDMARKS_PER_DIRECTION * whitener.shape[1] // BLOCK_FEATURES)
        if enough < len(is_kept) and is_kept[:enough].any():
            whitener = _whitener(kernel, pilot, step, is_kept[:enough])
        return cls(low, step, whitener)

    @property
    def blocks(self) -> int:
        return -(-len(self.whitener) // BLOCK_FEATURES)

    @property
    def gain(self) -> float:
        return float(np.sqrt(np.square(self.whitener).sum(axis=0).max(initial=0)))

    def embed(self, codes: Floats, runtime: Runtime) -> Floats:
        if not self.whitener.size:
            return np.zeros((len(codes), 0))
        rows, directions = codes[:, : len(self.whitener)], self.whitener.T
        return products(as_points(rows, is_float32=False), as_points(directions, is_float32=False), runtime)


@dataclass(frozen=True)
class _LandmarkMap:
    anchors: Points
    kernels: dict[int, KernelFeatures]
    specs: list[KernelSpec]
    codings: list[tuple[float, float, int]]

    @classmethod
    def of(
        cls, kernels: dict[int, Kernel], landmarks: Array, pilot: Array, frame: Frame, runner: _cpu.Runner
    ) -> "_LandmarkMap":
        """Return the map for kernels that share a measure."""
        count, anchors = len(landmarks), Points.of(landmarks, frame)
        others, specs = Points.of(np.vstack([landmarks, pilot]), frame), anchors.specs(list(kernels.values()))
        measures = runner.cross_measures(*others.native, *anchors.native, specs[0][1]).ravel()
        values = (runner.evaluate([spec], measures).reshape(-1, count) for spec in specs)
        whitened = list(map(_Whitened.of, kernels.values(), values))
        codings = [(features.lowest, 1 / features.step, features.blocks) for features in whitened]
        padded = np.arange(BLOCK_FEATURES * max(features.blocks for features in whitened)) % count
        return cls(anchors.subset(padded), dict(zip(kernels, whitened, strict=True)), specs, codings)

    def codes(self, points: Points, runner: _cpu.Runner) -> NDArray[np.uint16]:
        return runner.landmark_codes(*points.native, *self.anchors.native, self.specs, self.codings)


class NystromSums(FeatureSums):
    """The landmarks are the first distinct rows of the reference, so there may be fewer than asked for."""

    def __init__(
        self,
        reference: Reference,
        kernels: Sequence[Kernel],
        landmarks: int,
        labellings: int,
        runtime: Runtime,
    ) -> None:
        groups: dict[tuple[Measure, bool], dict[int, Kernel]] = {}
        for position, kernel in enumerate(kernels):
            groups.setdefault((kernel._measure, isinstance(kernel, Linear)), {})[position] = kernel
        chosen, maps = _first_distinct(reference.rows, landmarks), []
        for_distances = reference.frame(smallest_bandwidth(kernels))
        for (measure, _), group in sorted(groups.items()):
            frame = for_distances if measure in DISTANCES else product_frame(reference.extent, group.values())
            maps.append(_LandmarkMap.of(group, chosen, reference.rows[-_PILOT_ROWS:], frame, runtime.runner))
        super().__init__(maps, len(chosen), labellings, runtime)
