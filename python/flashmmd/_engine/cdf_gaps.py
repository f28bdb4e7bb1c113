"""Measures gaps between the samples' distribution functions of one variable (csrc/cpu/cdf_gaps.hpp)."""

import enum
from collections.abc import Callable

import numpy as np

from .._base.arrays import slices
from .._base.machine import require_memory
from .._base.types import Array, Floats
from .._kernels.built_in import Measure
from .._units.labellings import Labellings
from . import costs
from .components import as_points
from .frame import SAMPLE_ROWS, Extent, distance_frame
from .points import PANEL_ROWS, Points
from .runtime import Runtime


class GapNorm(enum.IntEnum):
    """A norm of gaps g with weights w. A gap is m n times the difference of the distribution functions."""

    LARGEST = 0  # This is the largest w |g|.
    SUM = 1  # This is the sum of w |g|.
    SQUARES = 2  # This is the sum of w g².


def sample_extent(shuffled: Array) -> Extent:
    return Extent.of(shuffled, np.arange(min(SAMPLE_ROWS, len(shuffled))))


def exact_points(shuffled: Array) -> Points:
    """Return the rows in float64, with an origin and a unit that cost no digits."""
    return Points.of(shuffled, distance_frame(sample_extent(shuffled), False, np.inf))


def probe_chunks(probes: int) -> list[slice]:
    return list(slices(probes, PANEL_ROWS))


class SortedWalks:
    """Each probe, a centre or a direction, turns the rows into one variable, which is sorted once."""

    def __init__(self, points: Points, labellings: Labellings, runtime: Runtime) -> None:
        rows, count = points.rows, labellings.count
        label_bytes = (rows + 64) * (count + min(count, costs.LABELLING_CHUNK)) / 8
        require_memory(label_bytes + PANEL_ROWS * (64 * rows + 24 * count), "Use fewer resamples or rows.")
        self._points, self._runtime, self._marked = points, runtime, int(labellings.marked()[0])
        self._words = [labellings.words(runtime.runner, *chunk) for chunk in costs.labelling_chunks(count)]

    def norms(
        self, probes: Floats, measure: Measure, weigh: Callable[[Floats], Floats], norm: GapNorm
    ) -> Floats:
        """Return a (probes, labellings) array for one chunk of probes, which are in the frame of the points.

        `weigh` maps each variable's sorted values to the weight of the gap just after each.
        """
        runner = self._runtime.runner
        chunk = as_points(probes, is_float32=False)
        values = chunk.measures(self._points, measure, runner)
        order = np.argsort(values, axis=1)
        weights = weigh(np.take_along_axis(values, order, axis=1))
        labels = self._runtime.progress.track(self._words)
        return np.hstack([runner.cdf_gaps(order, weights, norm, words, self._marked) for words in labels])
