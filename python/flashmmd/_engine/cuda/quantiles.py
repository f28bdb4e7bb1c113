"""Exact quantiles of the pooled distances, by radix selection on the device.

Non-negative floats sort as their bit patterns do. Each pass over the pairs counts the values of one digit,
among the distances that share the digits before it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..._base import gpu
from ..._base.types import Ints
from ..._kernels.built_in import Measure
from ..points import Points

if TYPE_CHECKING:
    from ... import _cuda


class SelectedDistances:
    def __init__(self, points: Points, measure: Measure, runner: _cuda.Runner) -> None:
        self.rows = points.rows
        self._points, self._measure, self._runner = points, measure, runner
        self._digit_bits: int = gpu.native().DIGIT_BITS
        self._shifts = range(62 // self._digit_bits * self._digit_bits, -1, -self._digit_bits)
        self._counted: dict[tuple[int, int], Ints] = {}
        self._zeros = self._smaller_than(1)
        self.positive_pairs = self.rows * (self.rows - 1) // 2 - self._zeros

    def at(self, rank: int) -> float:
        rank, bits = self._zeros + min(rank, self.positive_pairs - 1), 0
        for shift in self._shifts:
            starts = self._digit_starts(bits, shift)
            digit = int(np.searchsorted(starts, rank, side="right")) - 1
            rank, bits = rank - int(starts[digit]), bits << self._digit_bits | digit
        return float(np.uint64(bits).view(np.float64)) * self._points.frame.unit

    def rank_of(self, distance: float) -> int:
        bits = int(np.float64(distance / self._points.frame.unit).view(np.uint64))
        return self._smaller_than(bits) - self._zeros

    def _smaller_than(self, bits: int) -> int:
        smaller = 0
        for shift in self._shifts:
            prefix, digit = divmod(bits >> shift, 1 << self._digit_bits)
            starts = self._digit_starts(prefix, shift)
            smaller += int(starts[digit])
            if starts[digit + 1] == starts[digit]:
                break
        return smaller

    def _digit_starts(self, prefix: int, shift: int) -> Ints:
        """For each digit, how many distances with this prefix have a smaller one."""
        if (prefix, shift) not in self._counted:
            counts = self._runner.digit_histogram(
                self._points.panels, self.rows, self._measure, prefix, shift
            )
            self._counted[prefix, shift] = np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
        return self._counted[prefix, shift]
