"""Rounds kernels to integers for the tensor cores (csrc/cuda/gram.hpp), and turns their sums back."""

from __future__ import annotations

import enum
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

Rounding = tuple[float, float, int]  # a plane's centre, gain and limb

_FLOAT32_NOISE = 5e-7  # of a kernel evaluated in float32, relative to its value
_FLOAT32_RANGE = (1e-18, 1e18)
# Rounding averages out only over many distinct distances.
_LARGEST_SLOT_SHARE = 0.02


class Limb(enum.IntEnum):
    ONLY = 0
    HIGH = 1
    LOW = 2


@dataclass(frozen=True)
class RoundedKernel:
    """The kernel is taken to be centre + q / gain, for an integer q of one limb or two."""

    spec: KernelSpec
    centre: float
    gain: float
    limbs: tuple[Limb, ...]

    @classmethod
    def of(cls, spec: KernelSpec, lowest: float, highest: float, limbs: int) -> RoundedKernel:
        gain = 2 * gpu.native().LIMB_LIMIT ** limbs / (highest - lowest)
        centre, parts = (lowest + highest) / 2, (Limb.ONLY,) if limbs == 1 else (Limb.HIGH, Limb.LOW)
        if limbs == 2:
            # On a binary grid, whole values are not rounded at all, so ties such as 1 + 3 = 2 + 2 hold.
            gain = 2.0 ** math.floor(math.log2(gain))
            centre = round(centre * gain) / gain
        return cls(spec, float(np.float32(centre)), float(np.float32(gain)), parts)


def round_kernels(
    planner: BinPlanner, histogram: Histogram, allow_one_limb: bool
) -> tuple[list[RoundedKernel | None], Floats]:
    """Each kernel in as few limbs as keep the accuracy promise, or None; and the sums of their squares."""
    exact = planner.bin_kernels(histogram, np.zeros(1, np.int64))
    pairs, positive = histogram.pairs.sum(), histogram.pairs[histogram.slots > 0]
    allow_one_limb = allow_one_limb and positive.max(initial=0) <= _LARGEST_SLOT_SHARE * positive.sum()
    # Kernels of a distance are monotone, so the ends of the histogram bound their values.
    ends = slot_starts(histogram.slot_map, np.array([histogram.slots[0], histogram.slots[-1] + 1]))
    bounds = np.sort(planner.runner.evaluate(planner.native_specs, ends), axis=1).tolist()

    def fewest_limbs(k: int) -> RoundedKernel | None:
        spec, (lowest, highest) = planner.native_specs[k], bounds[k]
        if not all(
            _FLOAT32_RANGE[0] < size < _FLOAT32_RANGE[1] for size in (spec[2], highest - lowest, spec[3] or 1)
        ):
            return None
        for limbs in (1, 2) if allow_one_limb else (2,):
            rounded = RoundedKernel.of(spec, lowest, highest, limbs)
            # Rounding, and the dither that goes with it, add 1/12 of a squared step each.
            noise = pairs / (6 * rounded.gain**2) + _FLOAT32_NOISE**2 * exact.squares[k]
            if noise <= ALLOWED_ERROR**2 * exact.signal[k]:
                return rounded
        return None

    return [fewest_limbs(k) for k in range(len(planner.native_specs))], exact.squares


def rounded_sums(
    kernels: list[RoundedKernel],
    points: Points,
    labels: Any,
    marked: Ints,
    plane_sums: Callable[[Points, list[KernelSpec], list[Rounding], Any], tuple[Ints, Ints]],
) -> tuple[Floats, Floats, Floats]:
    """Each kernel's sums over split pairs, over pairs with both rows marked, and over all pairs."""
    planes = [(kernel, limb) for kernel in kernels for limb in kernel.limbs]
    specs = [kernel.spec for kernel, _ in planes]
    roundings = [(kernel.centre, kernel.gain, int(limb)) for kernel, limb in planes]
    both, either = plane_sums(points, specs, roundings, labels)

    steps = np.array(
        [[(gpu.native().LIMB_LIMIT if limb == Limb.HIGH else 1) / kernel.gain] for kernel, limb in planes]
    )
    firsts = [index for index, (_, limb) in enumerate(planes) if limb != Limb.LOW]
    centres = np.array([[kernel.centre] for kernel in kernels])

    def restore(sums: Ints, pairs: Ints | int) -> Floats:
        return np.asarray(np.add.reduceat(sums * steps, firsts) + centres * pairs)

    return (
        restore(either[:, :-1] - 2 * both, marked * (points.rows - marked)),
        restore(both, marked * (marked - 1) // 2),
        restore(either[:, -1:] // 2, points.rows * (points.rows - 1) // 2)[:, 0],
    )
