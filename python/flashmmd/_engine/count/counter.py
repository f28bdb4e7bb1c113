"""Runs the count engine."""

import functools
from collections.abc import Generator, Mapping, Sequence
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
from ..._units.span_labels import HeldLabels
from .. import costs
from ..histogram import Histogram, Pilot
from ..points import Points
from ..runtime import Runtime
from ..sums import PairSums
from .bins import MOST_BINS, BinnedKernels, BinPlanner

_MOST_COUNTS = 10_000_000  # One pass holds no more counts than this, of 8 bytes each.


class Counts(Protocol):
    """Offers what PairCounts in csrc/cpu/count.hpp does."""

    def histogram(self, measure: int, /) -> tuple[Words, Words]: ...

    def weigh(self, runner: _cpu.Runner, measure: int, both: bool, table: Floats, /) -> Floats: ...


@dataclass(frozen=True)
class Counter:
    """Makes passes over all pairs, with one pilot for each distance."""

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
        runner = self.runtime.runner
        words = labellings.words(runner, start, stop)
        return runner.count(*self.points.native, self.binnings(bins), words, count_both, None)

    def histograms(self, counts: Counts) -> dict[Measure, Histogram]:
        maps = {m: pilot.histogram.slot_map for m, pilot in self.pilots.items()}
        return {m: Histogram.from_counts(slot_map, *counts.histogram(m)) for m, slot_map in maps.items()}

    def survey(self, near: tuple[int, int, int, int] | None = None) -> dict[Measure, Histogram]:
        """Return the histograms alone, of all pairs or of those in `near` (csrc/core/near_pairs.hpp)."""
        binnings, no_labels = self.binnings(self.single_bins()), HeldLabels.none(self.points.rows).words
        counts = self.runtime.runner.count(*self.points.native, binnings, no_labels, False, near)
        return self.histograms(counts)

    def distances(self, histograms: Mapping[Measure, Histogram]) -> dict[Measure, PooledDistances]:
        return {m: h.distances(self.points.rows, self.points.frame.unit) for m, h in histograms.items()}

    def planner(self, kernels: Sequence[Kernel], measure: Measure) -> BinPlanner:
        unit, columns = self.points.frame.unit, self.points.columns
        specs = [
            functools.partial(k._at, unit=unit) if isinstance(k, DistanceKernel) else k._spec(unit, columns)
            for k in kernels
            if k._measure == measure
        ]
        return BinPlanner(specs, self.pilots[measure], self.runtime.runner)


def _from_origin(table: Floats, histogram: Histogram, bins: Ints, sums: PairSums, rows: Ints) -> Floats:
    """Return the table. If most pairs are of equal rows, subtract their value, and set `sums` to match."""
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
    """Fill `sums` for the kernels that bins can resolve. Return the bank's kernels and those positions.

    `all_rows` is given where the counter has only some of the rows; see far_rows.py.
    """
    measure_of = np.array([kernel._measure for kernel in bank.templates])
    points, pilots, runtime = counter.points, counter.pilots, counter.runtime
    count_both = needs_both(labellings, all_rows or points.rows)

    def count_chunks() -> Generator[tuple[slice, Counts], None, None]:
        size = costs.LABELLING_CHUNK
        if size * sum(map(len, bins.values())) * (1 + count_both) > _MOST_COUNTS:
            size //= 2
        for start, stop in runtime.progress.track(costs.labelling_chunks(labellings.count, size)):
            yield slice(start, stop), counter.count_chunk(bins, labellings, start, stop, count_both)

    if points.rows * (points.rows - 1) // 2 < MOST_BINS:
        bins = {m: np.union1d([0], h.slots) for m, h in counter.survey().items()}  # Each slot gets a bin.
    else:
        # The bins are planned for the pilot's guess at the bandwidths. The first pass gives the real ones.
        guessed = bank.kernels(counter.distances({m: pilot.histogram for m, pilot in pilots.items()}))
        bins = {m: counter.planner(guessed, m).first_bins(bank.has_narrow_null) for m in pilots}
    chunks = count_chunks()
    counted = [next(chunks)]
    histograms = counter.histograms(counted[0][1])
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

    positions = {m: np.flatnonzero(measure_of == m)[b.resolved] for m, b in binned.items()}
    if not any(map(len, positions.values())):
        return kernels, []
    tables = {}
    for measure, b in binned.items():
        rows, tables[measure] = positions[measure], b.table[b.resolved]
        sums.total[rows], sums.squares[rows] = b.total[b.resolved], b.squares[b.resolved]
        if not all_rows:
            tables[measure] = _from_origin(tables[measure], histograms[measure], bins[measure], sums, rows)
    if not counted:  # The bins have changed, so counting starts again.
        chunks.close()
        chunks = count_chunks()
    while chunk := counted.pop() if counted else next(chunks, None):
        span, counts = chunk
        for measure, table in tables.items():
            sums.split[positions[measure], span] = counts.weigh(runtime.runner, measure, False, table)
            if count_both:
                sums.both[positions[measure], span] = counts.weigh(runtime.runner, measure, True, table)
        del chunk, counts  # This frees them before the next pass allocates its own.
    return kernels, np.concatenate(list(positions.values())).tolist()
