"""MMD² under every labelling, from sums of features.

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

BLOCK_FEATURES, LARGEST_CODE = 32, 1023  # as in csrc/cpu/feature_routines.hpp
_CODES_AT_ONCE = 1 << 23
_CHANCE_BITS = 52
_ROUNDING = 64 * np.finfo(np.float64).eps


class KernelFeatures(Protocol):
    @property
    def blocks(self) -> int: ...

    @property
    def gain(self) -> float:
        """The most that `embed` can stretch a vector."""

    def embed(self, codes: Floats, runtime: Runtime) -> Floats:
        """Linear, from (any, blocks * BLOCK_FEATURES) to rows whose squared length is the kernel's."""


class FeatureMap(Protocol):
    """Some kernels of a bank, which share their distances or projections."""

    @property
    def anchors(self) -> Points:
        """The landmarks or frequencies, in the frame that the rows must have."""

    @property
    def kernels(self) -> dict[int, KernelFeatures]:
        """By position in the bank, in the order of their blocks."""

    def codes(self, points: Points, runner: _cpu.Runner) -> NDArray[np.uint16]: ...


def _blocks(feature_map: FeatureMap) -> int:
    return sum(features.blocks for features in feature_map.kernels.values())


def _chance_planes(chances: Floats) -> Words:
    """A sum weighted by chances is a sum of marked sums, one for each of their binary digits."""
    digits = np.round(np.ldexp(chances, _CHANCE_BITS)).astype(np.int64)
    return np.hstack([pack((digits >> bit & 1).astype(np.bool_)[None]) for bit in range(_CHANCE_BITS + 1)])


def _mean_gaps(marked_sums: Floats, total: Floats, marked: Floats | float, rows: int) -> Floats:
    return np.asarray(marked_sums / marked - (total - marked_sums) / (rows - marked))


def _null_mean(values: Floats) -> float:
    """With the largest lowered to the next, so that a real difference does not shift all the others."""
    return float(np.minimum(values, np.sort(values)[-2:][0]).mean())


def _centred_estimate(
    features: KernelFeatures, gaps: Floats, scales: Floats, yardsticks: slice, runtime: Runtime
) -> tuple[Floats, float]:
    """MMD² and its tolerance, from differences of mean codes. `scales` is in proportion to 1/m + 1/n."""
    embedded = features.embed(gaps, runtime)
    squares = np.einsum("bf,bf->b", embedded, embedded)
    # Each gap is a difference of means of codes, and so is rounded relative to those.
    rounding = _ROUNDING * features.gain * LARGEST_CODE * np.sqrt(gaps.shape[1])
    tolerance = rounding * (2 * np.sqrt(squares.max()) + rounding)
    return squares - scales * _null_mean((squares / scales)[yardsticks]), float(tolerance)


def _gathered(found: list[tuple[Floats, float]]) -> Estimates:
    values, tolerances = zip(*found, strict=True)
    return Estimates(np.array(values), np.array(tolerances))


class FeatureSums:
    """The sums of each kernel's codes over the marked rows of every labelling."""

    def __init__(self, maps: Sequence[FeatureMap], size: int, labellings: int, runtime: Runtime) -> None:
        self.size = size  # features per kernel, at most
        self._maps, self._labellings, self._runtime = maps, labellings, runtime
        widest = max(features.blocks for each in maps for features in each.kernels.values())
        require_memory(
            BLOCK_FEATURES * (sum(map(_blocks, maps)) + 5 * widest) * (8 * labellings + 2 * BLOCK_ROWS),
            "Use fewer features, kernels or resamples.",
        )
        # Per map, (blocks, columns, BLOCK_FEATURES). The columns: labellings, all rows, digits of chances.
        self._totals: list[Ints] = []
        self._rows, self._chances = 0, 0.0

    def add(self, rows: Array, words: Words, chances: Floats | None = None) -> None:
        """`chances`, each row's probability of being marked, comes with every batch or with none."""
        runner, everything = self._runtime.runner, np.full((len(words), 1), ~np.uint64(0))
        words = np.hstack([words, everything, *([] if chances is None else [_chance_planes(chances)])])
        self._start(words.shape[1])
        for totals, start, stop, codes in self._codes(rows):
            runner.add_marked_sums(codes, words[start // WORD_ROWS : -(-stop // WORD_ROWS)], totals)
        self._rows += len(rows)
        self._chances += 0.0 if chances is None else float(chances.sum())

    def add_by_unit(self, rows: Array, unit_of_row: Ints) -> None:
        """In place of `add`, with a column for each unit where that has one for each labelling."""
        self._start(self._labellings)
        for totals, start, stop, codes in self._codes(rows):
            units = unit_of_row[start:stop].astype(np.uint16)
            totals += self._runtime.runner.unit_codes(codes, units, self._labellings)
        self._rows += len(rows)

    def _start(self, columns: int) -> None:
        if not self._totals:
            self._totals = [
                np.zeros((_blocks(each), columns, BLOCK_FEATURES), np.int64) for each in self._maps
            ]

    def _codes(self, rows: Array) -> Iterator[tuple[Ints, int, int, NDArray[np.uint16]]]:
        """For each map and span of the rows: the map's totals, the span's ends, and its codes."""
        points = None
        for each, totals in zip(self._maps, self._totals, strict=True):
            if points is None or points.frame is not each.anchors.frame:
                points = Points.of(rows, each.anchors.frame)
            step = BLOCK_ROWS * max(1, _CODES_AT_ONCE // (len(totals) * BLOCK_FEATURES * BLOCK_ROWS))
            for start in range(0, len(rows), step):
                yield (
                    totals,
                    start,
                    start + step,
                    each.codes(points.span(start, start + step), self._runtime.runner),
                )

    def _by_kernel(self) -> Iterator[tuple[KernelFeatures, Floats]]:
        """In the order of the bank, with the sums as (columns, features). Float64 holds them exactly."""
        found = {}
        for each, totals in zip(self._maps, self._totals, strict=True):
            start = 0
            for position, features in each.kernels.items():
                found[position] = features, totals[start : start + features.blocks]
                start += features.blocks
        for _, (features, sums) in sorted(found.items()):
            yield features, sums.transpose(1, 0, 2).astype(np.float64, order="C").reshape(sums.shape[1], -1)

    def estimates(self, marked: Ints, yardsticks: slice = slice(None)) -> Estimates:
        """The squared distance of the mean difference from its null mean, less the null mean of that."""
        count, rows, found = self._labellings, self._rows, []
        m = np.broadcast_to(marked.astype(np.float64), count)
        for features, sums in self._by_kernel():
            gaps = _mean_gaps(sums[:count], sums[count], m[:, None], rows)
            if len(digits := sums[count + 1 :]):
                expected = np.ldexp(digits, np.arange(-_CHANCE_BITS, 1)[:, None]).sum(axis=0)
                gaps -= _mean_gaps(expected, sums[count], self._chances, rows)
            found.append(_centred_estimate(features, gaps, 1 / m + 1 / (rows - m), yardsticks, self._runtime))
        return _gathered(found)

    def batch_estimates(self, permutations: Permutations) -> Estimates:
        """As `estimates`, after `add_by_unit`."""
        assert permutations.batches is not None
        labellings, rows, found = permutations.labellings, self._rows, []
        widest = max(features.blocks for each in self._maps for features in each.kernels.values())
        require_statistics(BLOCK_FEATURES * widest, labellings.count)
        m = np.broadcast_to(labellings.marked().astype(np.float64), labellings.count)
        for features, sums in self._by_kernel():
            marked_sums = unit_sums(sums.T, labellings, self._runtime.runner).T
            gaps = _mean_gaps(marked_sums, sums.sum(axis=0), m[:, None], rows)
            if permutations.design is not None:
                expected = np.einsum(
                    "u,uf->f", permutations.batches.by_unit(permutations.design.chances), sums
                )
                gaps -= _mean_gaps(expected, sums.sum(axis=0), m[0], rows)
            found.append(
                _centred_estimate(
                    features, gaps, 1 / m + 1 / (rows - m), permutations.yardsticks, self._runtime
                )
            )
        return _gathered(found)
