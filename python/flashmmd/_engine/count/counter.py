"""Runs the count engine."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from ... import _cpu
from ..._base.types import Floats, Ints, Words
from ..._kernels.bandwidths import PooledDistances
from ..._kernels.bank import Bank
from ..._kernels.built_in import Kernel, Measure
from ..._kernels.own import DistanceKernel
from ..._units.labellings import Labellings
from .. import costs
from ..histogram import Histogram, Pilot
from ..points import Points
from ..runtime import Runtime
from ..sums import PairSums
from .bins import MOST_BINS, BinnedKernels, BinPlanner

_MOST_COUNTS = 10_000_000  # in one pass; 8 bytes each


class Counts(Protocol):
    """As PairCounts in csrc/cpu/count.hpp."""

    def histogram(self, measure: int, /) -> tuple[Words, Words]: ...

    def weigh(self, runner: _cpu.Runner, measure: int, both: bool, table: Floats, /) -> Floats: ...


@dataclass(frozen=True)
class Counter:
    """Passes over all pairs, with one pilot per distance."""

    points: Points
    pilots: Mapping[Measure, Pilot]
    runtime: Runtime

    def seconds(self, labellings: int) -> float:
        return costs.count_seconds(self.points.rows, self.points.columns, len(self.pilots), labellings)

    def binnings(self, bins: Mapping[Measure, Ints]) -> dict[int, tuple[_cpu.SlotMap, list[int]]]:
        return {int(m): (pilot.histogram.slot_map, bins[m].tolist()) for m, pilot in self.pilots.items()}

    def single_bins(self) -> dict[Measure, Ints]:
        return {m: np.zeros(1, np.int64) for m in self.pilots}

    def count_chunk(
        self, bins: Mapping[Measure, Ints], labellings: Labellings, start: int, stop: int, count_both: bool
    ) -> Counts:
        words = labellings.words(self.runtime.runner, start, stop)
        return self.runtime.runner.count(
            self.points.panels, self.points.rows, self.binnings(bins), words, count_both, None
        )

    def histograms(self, counts: Counts) -> dict[Measure, Histogram]:
        return {
            m: Histogram.from_counts(pilot.histogram.slot_map, *counts.histogram(m))
            for m, pilot in self.pilots.items()
        }

    def survey(self, near: tuple[int, int, int, int] | None = None) -> dict[Measure, Histogram]:
        """The histograms alone: of all pairs, or of those in `near` (csrc/core/near_pairs.hpp)."""
        points, no_labels = self.points, np.zeros((-(-self.points.rows // 64), 0), np.uint64)
        arguments = points.panels, points.rows, self.binnings(self.single_bins()), no_labels, False, near
        return self.histograms(self.runtime.runner.count(*arguments))

    def distances(self, histograms: Mapping[Measure, Histogram]) -> dict[Measure, PooledDistances]:
        return {
            m: found.distances(self.points.rows, self.points.frame.unit) for m, found in histograms.items()
        }

    def planner(self, kernels: Sequence[Kernel], measure: Measure) -> BinPlanner:
        specs = [
            functools.partial(kernel._at, unit=self.points.frame.unit)
            if isinstance(kernel, DistanceKernel)
            else self.points.specs([kernel])[0]
            for kernel in kernels
            if kernel._measure == measure
        ]
        return BinPlanner(specs, self.pilots[measure], self.runtime.runner)


def _from_origin(table: Floats, histogram: Histogram, bins: Ints, sums: PairSums, rows: Ints) -> Floats:
    """If most pairs are of equal rows, the table less their value, with `sums` set to match."""
    share = histogram.pairs[histogram.slots > 0].sum() / histogram.pairs.sum()
    if share >= 0.5:
        return table
    pairs = np.bincount(np.searchsorted(bins, histogram.slots, side="right") - 1, histogram.pairs, len(bins))
    sums.origin[rows], sums.nonzero_share[rows] = table[:, 0], share
    table = table - table[:, :1]
    sums.total[rows] = np.einsum("kb,b->k", table, pairs)
    return table


def needs_both(labellings: Labellings, rows: int) -> bool:
    return bool((2 * labellings.marked() != rows).any())


def count_sums(
    counter: Counter, bank: Bank, labellings: Labellings, sums: PairSums, all_rows: int | None = None
) -> tuple[tuple[Kernel, ...], list[int]]:
    """Fill `sums` for the kernels that bins can resolve. Returns the bank's kernels and those positions.

    `all_rows` is given where the counter has only some of the rows; see far_rows.py.
    """
    measure_of = np.array([kernel._measure for kernel in bank.templates])
    points, pilots, runtime = counter.points, counter.pilots, counter.runtime
    count_both = needs_both(labellings, all_rows or points.rows)

    def chunks() -> list[tuple[int, int]]:
        size = costs.LABELLING_CHUNK
        if size * sum(map(len, bins.values())) * (1 + count_both) > _MOST_COUNTS:
            size //= 2
        spans = list(costs.labelling_chunks(labellings.count, size))
        return spans

    def count(start: int, stop: int) -> Counts:
        return counter.count_chunk(bins, labellings, start, stop, count_both)

    if points.rows * (points.rows - 1) // 2 < MOST_BINS:
        bins = {m: np.union1d([0], found.slots) for m, found in counter.survey().items()}  # a bin per slot
    else:
        # The bins are planned for the pilot's guess at the bandwidths. The first pass gives the real ones.
        guessed = bank.kernels(counter.distances({m: pilot.histogram for m, pilot in pilots.items()}))
        bins = {m: counter.planner(guessed, m).first_bins(bank.has_narrow_null) for m in pilots}
    spans = chunks()
    counted = [count(*spans[0])]
    histograms = counter.histograms(counted[0])
    kernels = bank.kernels(counter.distances(histograms))

    binned: dict[Measure, BinnedKernels] = {}
    for measure, histogram in histograms.items():
        planner = counter.planner(kernels, measure)
        binned[measure] = planner.bin_kernels(histogram, bins[measure])
        if bank.skips_error_bound:
            binned[measure] = replace(binned[measure], noise=np.zeros_like(binned[measure].noise))
        elif not binned[measure].resolved.all():
            finer_bins = planner.finest_bins(histogram)
            finer = planner.bin_kernels(histogram, finer_bins)
            if finer.resolved.sum() > binned[measure].resolved.sum():
                bins[measure], binned[measure], counted = finer_bins, finer, []

    positions = {m: np.flatnonzero(measure_of == m)[found.resolved] for m, found in binned.items()}
    if not any(map(len, positions.values())):
        return kernels, []
    tables = {}
    for measure, found in binned.items():
        rows, table = positions[measure], found.table[found.resolved]
        sums.total[rows], sums.squares[rows] = found.total[found.resolved], found.squares[found.resolved]
        tables[measure] = (
            table if all_rows else _from_origin(table, histograms[measure], bins[measure], sums, rows)
        )
    for start, stop in spans if counted else chunks():
        counts = counted.pop() if counted else count(start, stop)
        for measure, table in tables.items():
            rows = positions[measure]
            sums.split[rows, start:stop] = counts.weigh(runtime.runner, measure, False, table)
            if count_both:
                sums.both[rows, start:stop] = counts.weigh(runtime.runner, measure, True, table)
        del counts  # before the next pass allocates its own
    return kernels, np.concatenate(list(positions.values())).tolist()
