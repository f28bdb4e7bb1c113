"""Cheap permutations: whole bins of rows change sample, so only the sums between bins are needed.

The level is exact as long as all bins are treated alike. Bandwidths and features may come from a uniformly
random subset of the pooled rows (`Reference`), or from any symmetric function of them, but never from the
first rows of `order`, which belong to x. Nothing done to a bin may depend on the size of its own sample.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _cpu, _labels, _machine
from .._checks import significance_level, whole_number
from .._engine.statistics import Estimates
from .._engine.sums import float32_tolerance
from .._input import row_chunks
from .._limits import MOST_RESAMPLES, MOST_ROW_BINS
from .._methods.aggregation import AggResult
from .._methods.permutation import Permutations, warn_if_powerless
from .._result import KernelTestResult, TestResult
from .._seed import Seed, Stream
from .._types import Floats, Ints, Words

_FEW_LEFT_OVER = 0.01  # of either sample
# From this ratio of sizes on, one bin for the smaller sample leaves enough labellings.
_ONE_BIN_RATIO = 256
_ROUNDING = 2.0**-46  # of a statistic, relative to the largest mean between two bins


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BinnedResult(TestResult):
    """Adds `n_bins`, `bin_size`, and `left_over`: how many rows of each sample were in no bin."""

    n_bins: int
    bin_size: int
    left_over: tuple[int, int]

    def _details(self) -> dict[str, str]:
        details = {"bins": f"{self.n_bins:,}, of {self.bin_size:,} row{'s' * (self.bin_size > 1)} each"}
        if any(self.left_over):
            x, y = self.left_over
            details["left over"] = f"{x:,} v {y:,} rows, picked at random, are in no bin and were not tested"
        return {**details, **super()._details()}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BinnedKernelResult(BinnedResult, KernelTestResult):
    """Of a kernel test that permutes bins."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BinnedAggResult(BinnedResult, AggResult):
    """Of an aggregated test that permutes bins."""


def _layout(sizes: tuple[int, ...], n_bins: int) -> tuple[int, list[int]]:
    """The size of a bin, and how many each sample has: the largest bins that leave few rows over."""
    smaller, larger = sorted(sizes)
    most = max(MOST_ROW_BINS, 2 * n_bins)
    largest = max(1, min(sum(sizes) // n_bins, smaller // (1 if larger >= _ONE_BIN_RATIO * smaller else 2)))
    fitting = np.unique(np.array(sizes)[:, None] // np.arange(1, most + 1))[::-1]
    candidates = np.append(fitting[(fitting > 0) & (fitting <= largest)], smaller)
    few = np.minimum(smaller // candidates, most // 2)
    many = np.minimum(larger // candidates, most - few)
    lost = 1 - np.minimum(few * candidates / smaller, many * candidates / larger)
    best = int(np.argmin(np.maximum(lost, _FEW_LEFT_OVER)))
    counts = [int(few[best]), int(many[best])]
    return int(candidates[best]), counts if sizes[0] == smaller else counts[::-1]


@dataclass(frozen=True)
class Bins:
    order: Ints  # positions in x stacked on y, bin after bin; the bins of x come first
    size: int  # rows in each bin
    count: int  # of both samples together
    left_over: tuple[int, int]  # rows of x and of y that are in no bin
    plan: Permutations  # whose labellings are of the bins; it also serves `warn_if_dependent`
    words: Words  # those labellings, packed

    @classmethod
    def of(cls, sizes: tuple[int, ...], n_bins: int, n_resamples: int, alpha: float, seed: Seed) -> "Bins":
        """`n_bins` counts both samples. There are more bins where that leaves fewer rows over."""
        size, counts = _layout(sizes, whole_number(n_bins, "n_bins", 4, MOST_ROW_BINS))
        n_resamples = whole_number(n_resamples, "n_resamples", 1, MOST_RESAMPLES)
        alpha, count, (m, n) = significance_level(alpha), sum(counts), sizes
        _machine.require_memory(n_resamples * (count / 8 + 16), "Use fewer resamples.")
        labellings = _labels.permutations(np.arange(count) < counts[0], n_resamples, seed)
        enumerated = isinstance(labellings, _labels.EnumeratedLabellings)
        plan = Permutations(np.arange(count), labellings, seed, alpha, enumerated, (m, n), None, None)
        scarcity = ("bins", "Raise n_bins.") if size > 1 and count < MOST_ROW_BINS else None
        warn_if_powerless(labellings.count, enumerated, tuple(counts), None, alpha, scarcity)
        words = labellings.words(_cpu.Runner(_machine.instruction_set(), 1, None), 0, labellings.count)
        # Without a shuffle, the bins of sorted rows would not be exchangeable.
        rng = seed.generator(Stream.ROW_ORDER)
        x_rows, y_rows = counts[0] * size, counts[1] * size
        order = np.concatenate([rng.permutation(m)[:x_rows], m + rng.permutation(n)[:y_rows]])
        return cls(order, size, count, (m - x_rows, n - y_rows), plan, words)

    def estimates(self, grams: Floats, is_float32: bool = False, error: Floats | float = 0.0) -> Estimates:
        """The unbiased MMD² of the binned rows, for each kernel and labelling.

        grams[k, a, b] sums kernel k over the rows i of bin a and j of bin b, *leaving out i = j*. It must be
        added up in float64. `is_float32` says that its terms were rounded to float32. `error` bounds, per
        kernel, any further rounding error of grams / size².
        """
        labellings, rows = self.plan.labellings.count, self.count * self.size
        m = int(self.plan.labellings.marked()[0]) * self.size
        n = rows - m
        pairs = self.size * (self.size - np.eye(self.count))
        values = np.empty((len(grams), labellings))
        for k, gram in enumerate(grams):
            # A constant leaves MMD² as it is. Without it, the subtractions below lose no digits.
            centred = gram - pairs * (gram.sum() / pairs.sum())
            by_bin = centred.sum(axis=1)
            for chunk in row_chunks(labellings, self.count):
                marks = _labels.unpack(self.words[:, chunk], self.count).astype(np.float64)
                within = np.einsum("lb,lb->l", marks @ centred, marks)
                across = marks @ by_bin - within
                others = by_bin.sum() - within - 2 * across
                values[k, chunk] = within / (m * (m - 1)) + others / (n * (n - 1)) - 2 * across / (m * n)
        # The weights of the pairs add up to 4 in size, and either of two tied values may be off.
        tolerance = _ROUNDING * np.array([np.abs(gram).max() for gram in grams]) / self.size**2 + 8 * error
        if is_float32:
            tolerance += float32_tolerance(values, tolerance)
        return Estimates(values, tolerance)

    def result_fields(self, statistics: Floats, pvalue: float) -> dict[str, Any]:
        """The arguments of BinnedResult, but for `method`, `device` and `engine`."""
        layout = {"n_bins": self.count, "bin_size": self.size, "left_over": self.left_over}
        return {**self.plan.result_fields(statistics, pvalue), **layout}
