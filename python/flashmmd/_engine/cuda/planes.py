"""Rounds kernels to integers for the tensor cores (csrc/cuda/gram.hpp), and turns their sums back."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._base import gpu
from ..._base.types import Floats, Ints, KernelSpec
from ..count.bins import ALLOWED_ERROR, BinPlanner
from ..histogram import Histogram, slot_starts
from ..points import Points

Rounding = tuple[float, float, int]  # This is a plane's centre, gain and limb.

_FLOAT32_NOISE = 5e-7  # A kernel that is evaluated in float32 has about this relative error.
_FLOAT32_REACH = 1e18  # The square of a larger number, or of a smaller inverse, would overflow.


@dataclass(frozen=True)
class RoundedKernel:
    """The kernel is taken to be centre + q / gain, for an integer q that has a high and a low limb."""

    spec: KernelSpec
    centre: float
    gain: float

    @classmethod
    def of(cls, spec: KernelSpec, lowest: float, highest: float) -> RoundedKernel:
        # On a binary grid, whole values are not rounded at all, so ties such as 1 + 3 = 2 + 2 hold.
        gain = 2.0 ** math.floor(math.log2(2 * gpu.native().LIMB_LIMIT ** 2 / (highest - lowest)))
        return cls(spec, float(np.float32(round((lowest + highest) / 2 * gain) / gain)), gain)


def round_kernels(planner: BinPlanner, histogram: Histogram) -> tuple[list[RoundedKernel | None], Floats]:
    """Return each kernel rounded, or None if that is not accurate enough, and its sum of squares."""
    exact = planner.bin_kernels(histogram, np.zeros(1, np.int64))
    # Kernels of a distance are monotone, so the ends of the histogram bound their values.
    ends = slot_starts(histogram.slot_map, np.array([histogram.slots[0], histogram.slots[-1] + 1]))
    bounds = np.sort(planner.runner.evaluate(planner.native_specs, ends), axis=1).tolist()

    def rounded(k: int) -> RoundedKernel | None:
        spec, (lowest, highest) = planner.native_specs[k], bounds[k]
        if not all(
            1 / _FLOAT32_REACH < size < _FLOAT32_REACH for size in (spec[2], highest - lowest, spec[3] or 1)
        ):
            return None
        kernel = RoundedKernel.of(spec, lowest, highest)
        # Rounding adds 1/12 of a squared step to each pair, and this allows for twice that.
        noise = histogram.pairs.sum() / (6 * kernel.gain**2) + _FLOAT32_NOISE**2 * exact.squares[k]
        return kernel if noise <= ALLOWED_ERROR**2 * exact.signal[k] else None

    return [rounded(k) for k in range(len(bounds))], exact.squares


def rounded_sums(
    kernels: list[RoundedKernel],
    points: Points,
    labels: Any,
    marked: Ints,
    plane_sums: Callable[[Points, list[KernelSpec], list[Rounding], Any], tuple[Ints, Ints]],
) -> tuple[Floats, Floats, Floats]:
    """Return each kernel's sums over split pairs, over pairs with both rows marked, and over all pairs."""
    specs = [kernel.spec for kernel in kernels for _ in range(2)]
    roundings = [(kernel.centre, kernel.gain, limb) for kernel in kernels for limb in range(2)]
    both, either = plane_sums(points, specs, roundings, labels)
    centres, gains = np.array([[[kernel.centre], [kernel.gain]] for kernel in kernels]).transpose(1, 0, 2)

    def restore(sums: Ints, pairs: Ints | int) -> Floats:
        return np.asarray((sums[::2] * float(gpu.native().LIMB_LIMIT) + sums[1::2]) / gains + centres * pairs)

    return (
        restore(either[:, :-1] - 2 * both, marked * (points.rows - marked)),
        restore(both, marked * (marked - 1) // 2),
        restore(either[:, -1:] // 2, points.rows * (points.rows - 1) // 2)[:, 0],
    )
