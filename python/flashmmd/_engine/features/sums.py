"""Computes MMD² under every labelling from sums of features.

Features are rounded to small integers, their codes, by a rule that is fixed before the pass. So the sums are
exact, and neither the order of the rows nor the number of threads matters.
"""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ... import _cpu
from ..._base.machine import require_memory, require_statistics
from ..._base.types import Array, Floats, Ints, Words
from ..._units.labellings import BLOCK_ROWS, WORD_ROWS, pack
from ..._units.permutations import Permutations
from ..estimates import Estimates
from ..points import Points
from ..runtime import Runtime
from ..table.passes import unit_sums

BLOCK_FEATURES = 32  # Native code takes features in blocks of this many (csrc/cpu/feature_routines.hpp).
LARGEST_CODE = 1023  # Codes there have ten bits.
_CODES_AT_ONCE = 1 << 23  # This bounds the memory of the codes.
_CHANCE_BITS = 52  # A row's chance of being marked is kept to this many binary digits.
_ROUNDING = 64 * np.finfo(np.float64).eps  # This bounds the relative rounding of a mean of codes.


class KernelFeatures(Protocol):
    @property
    def blocks(self) -> int: ...

    @property
    def gain(self) -> float:
        """Return the most that `embed` can stretch a vector."""

    def embed(self, codes: Floats, runtime: Runtime) -> Floats:
        """Map (any, blocks * BLOCK_FEATURES) codes linearly to rows whose squared length is the kernel's."""


class FeatureMap(Protocol):
    """Some kernels of a bank, which share their distances or projections."""

    @property
    def anchors(self) -> Points:
        """Return the landmarks or frequencies, in the frame that the rows must have."""

    @property
    def kernels(self) -> dict[int, KernelFeatures]:
        """Return the kernels by their position in the bank, in the order of their blocks."""

    def codes(self, points: Points, runner: _cpu.Runner) -> NDArray[np.uint16]: ...


def _blocks(feature_map: FeatureMap) -> int:
    return sum(features.blocks for features in feature_map.kernels.values())


def _chance_planes(chances: Floats) -> Words:
    """Return a labelling for each binary digit of the chances. Their marked sums give a sum by chances."""
    digits = np.round(np.ldexp(chances, _CHANCE_BITS)).astype(np.int64)
    return np.hstack([pack((digits >> bit & 1).astype(np.bool_)[None]) for bit in range(_CHANCE_BITS + 1)])


def _mean_gaps(marked_sums: Floats, total: Floats, marked: Floats | float, rows: int) -> Floats:
    return np.asarray(marked_sums / marked - (total - marked_sums) / (rows - marked))


def _null_mean(values: Floats) -> float:
    """Return the mean with the largest lowered to the next, so that a real difference shifts no other."""
    return float(np.minimum(values, np.sort(values)[-2:][0]).mean())


def _centred_estimate(
    features: KernelFeatures, gaps: Floats, scales: Floats, yardsticks: slice, runtime: Runtime
) -> tuple[Floats, float]:
    """Return MMD² and its tolerance from gaps between mean codes. `scales` is 1/m + 1/n."""
    embedded = features.embed(gaps, runtime)
    squares = np.einsum("bf,bf->b", embedded, embedded)
    # Each gap is a difference of means of codes, and so is rounded relative to those.
    rounding = _ROUNDING * features.gain * LARGEST_CODE * np.sqrt(gaps.shape[1])
    tolerance = rounding * (2 * np.sqrt(squares.max()) + rounding)
    return squares - scales * _null_mean((squares / scales)[yardsticks]), float(tolerance)


def sum_columns(permutations: Permutations) -> int:
    """Return how many sums each feature needs: one for each labelling, or else for each batch."""
    batches = permutations.batches
    return permutations.labellings.count if batches is None else len(batches.observed)


class FeatureSums:
    """Sums each kernel's codes over the marked rows of every labelling, or over each batch."""

    def __init__(self, maps: Sequence[FeatureMap], size: int, columns: int, runtime: Runtime) -> None:
        """Start the sums of at most `size` features for each kernel. `sum_columns` gives `columns`."""
        self.size, self.columns, self._maps, self._runtime = size, columns, maps, runtime
        self._widest = max(features.blocks for m in maps for features in m.kernels.values())
        features = BLOCK_FEATURES * (sum(map(_blocks, maps)) + 5 * self._widest)
        require_memory(features * (8 * columns + 2 * BLOCK_ROWS), "Use fewer features, kernels or resamples.")
        # Each map's totals are (blocks, columns, BLOCK_FEATURES). `add` appends all rows and the chances.
        self._totals: list[Ints] = []
        self._rows, self._chances = 0, 0.0

    def add(self, rows: Array, words: Words, chances: Floats | None = None) -> None:
        """Add a chunk of rows. Their `chances` of being marked come with every chunk, or with none."""
        runner, everything = self._runtime.runner, np.full((len(words), 1), ~np.uint64(0))
        words = np.hstack([words, everything, *([] if chances is None else [_chance_planes(chances)])])
        for totals, start, stop, codes in self._codes(rows, words.shape[1]):
            runner.add_marked_sums(codes, words[start // WORD_ROWS : -(-stop // WORD_ROWS)], totals)
        self._rows += len(rows)
        self._chances += 0.0 if chances is None else float(chances.sum())

    def add_by_unit(self, rows: Array, unit_of_row: Ints) -> None:
        """Add a chunk of rows to their batches' sums. This takes the place of `add`."""
        for totals, start, stop, codes in self._codes(rows, self.columns):
            units = unit_of_row[start:stop].astype(np.uint16)
            totals += self._runtime.runner.unit_codes(codes, units, self.columns)
        self._rows += len(rows)

    def _codes(self, rows: Array, columns: int) -> Iterator[tuple[Ints, int, int, NDArray[np.uint16]]]:
        """Yield, for each map and span of the rows, the map's totals, the span's ends and its codes."""
        if not self._totals:
            self._totals = [np.zeros((_blocks(m), columns, BLOCK_FEATURES), np.int64) for m in self._maps]
        points = None
        for feature_map, totals in zip(self._maps, self._totals, strict=True):
            if points is None or points.frame is not feature_map.anchors.frame:
                points = Points.of(rows, feature_map.anchors.frame)
            step = BLOCK_ROWS * max(1, _CODES_AT_ONCE // (len(totals) * BLOCK_FEATURES * BLOCK_ROWS))
            for start in range(0, len(rows), step):
                span = points.span(start, start + step)
                yield totals, start, start + step, feature_map.codes(span, self._runtime.runner)

    def _by_kernel(self) -> Iterator[tuple[KernelFeatures, Floats]]:
        """Yield each kernel in the bank's order, with its (columns, features) sums, exact in float64."""
        by_position = {}
        for feature_map, totals in zip(self._maps, self._totals, strict=True):
            start = 0
            for position, features in feature_map.kernels.items():
                by_position[position] = features, totals[start : start + features.blocks]
                start += features.blocks
        for _, (features, sums) in sorted(by_position.items()):
            yield features, sums.transpose(1, 0, 2).astype(np.float64, order="C").reshape(sums.shape[1], -1)

    def estimates(self, marked: Ints, yardsticks: slice = slice(None)) -> Estimates:
        """Return the squared distance of the mean difference from its null mean, centred on 0."""
        count, rows, by_kernel = self.columns, self._rows, []
        m = np.broadcast_to(marked.astype(np.float64), count)
        scales = 1 / m + 1 / (rows - m)
        for features, sums in self._by_kernel():
            gaps = _mean_gaps(sums[:count], sums[count], m[:, None], rows)
            if len(digits := sums[count + 1 :]):
                expected = np.ldexp(digits, np.arange(-_CHANCE_BITS, 1)[:, None]).sum(axis=0)
                gaps -= _mean_gaps(expected, sums[count], self._chances, rows)
            by_kernel.append(_centred_estimate(features, gaps, scales, yardsticks, self._runtime))
        return Estimates(*map(np.array, zip(*by_kernel, strict=True)))

    def estimates_under(self, permutations: Permutations) -> Estimates:
        """Return `estimates` under these permutations, which may move the batches of `add_by_unit`."""
        labellings, batches, design = permutations.labellings, permutations.batches, permutations.design
        if batches is None:
            return self.estimates(labellings.marked(), permutations.yardsticks)
        require_statistics(BLOCK_FEATURES * self._widest, labellings.count)
        rows, m = self._rows, np.broadcast_to(labellings.marked().astype(np.float64), labellings.count)
        scales, yardsticks, by_kernel = 1 / m + 1 / (rows - m), permutations.yardsticks, []
        for features, sums in self._by_kernel():
            marked_sums = unit_sums(sums.T, labellings, self._runtime.runner).T
            gaps = _mean_gaps(marked_sums, sums.sum(axis=0), m[:, None], rows)
            if design is not None:
                expected = np.einsum("u,uf->f", batches.by_unit(design.chances), sums)
                gaps -= _mean_gaps(expected, sums.sum(axis=0), m[0], rows)
            by_kernel.append(_centred_estimate(features, gaps, scales, yardsticks, self._runtime))
        return Estimates(*map(np.array, zip(*by_kernel, strict=True)))
