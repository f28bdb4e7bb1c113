"""Spares the gram engine most pairs when a few far rows are what bins cannot resolve.

A wide kernel changes little between near rows and much towards a far one, so the bins of the far row's pairs
drown the signal. The pairs with a far row are summed exactly, and the others, the core, are counted anew.
The core's bins must resolve its own signal: the far rows add variance, but only as distant modes of the null,
and the core ranks the labellings within each.

Which rows are far depends on the pooled rows alone, and equal rows stay together.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.types import Ints, Words
from .._kernels.bank import Bank
from .._kernels.built_in import DISTANCES, Energy, Kernel, Measure, ScaledKernel
from .._units.labellings import WORD_ROWS, Labellings
from . import costs
from .backend import remoteness
from .bank_rows import BankRows
from .count.counter import Counter, count_sums, needs_both
from .cpu import CpuBackend
from .points import Points
from .runtime import Runtime
from .sums import PairSums

_LEAST_SECONDS = 0.2  # Saving less of gram's time would not repay the search.
_FEWEST_ROWS = 1024  # Nor would fewer rows.
_LARGEST_FAR_SHARE = 1 / 4  # With more far rows, their exact pairs would be about half of all.


@dataclass(frozen=True)
class _Moved:
    """The labellings of the rows `order`, few of which have left their places."""

    labellings: Labellings
    order: Ints

    @property
    def count(self) -> int:
        return self.labellings.count

    def marked(self) -> Ints:
        """Return the marked rows among all the rows, even if `order` leaves some out."""
        return self.labellings.marked()

    def words(self, runner: Any, start: int, stop: int) -> Words:
        given: Words = self.labellings.words(runner, start, stop)
        words = given[: -(-len(self.order) // WORD_ROWS)].copy()
        for row in np.flatnonzero(self.order != np.arange(len(self.order))).tolist():
            word, bit = divmod(row, WORD_ROWS)
            source, source_bit = divmod(int(self.order[row]), WORD_ROWS)
            differs = (words[word] >> np.uint64(bit)) ^ (given[source] >> np.uint64(source_bit))
            words[word] ^= (differs & np.uint64(1)) << np.uint64(bit)
        words[-1] &= np.uint64((1 << (len(self.order) % WORD_ROWS or WORD_ROWS)) - 1)
        return words


def _swapped_to(chosen: Ints, start: int, rows: int) -> Ints:
    """Return an order of all the rows in which the chosen ones stand together from `start` on."""
    order, places = np.arange(rows), np.arange(start, start + len(chosen))
    outside, displaced = np.setdiff1d(chosen, places), np.setdiff1d(places, chosen)
    order[outside], order[displaced] = displaced, outside
    return order


def _far_sets(points: Points, sample: Ints, backend: CpuBackend) -> Iterator[Ints]:
    """Yield ever larger sets of the rows that lie farthest from the centre, with the farthest first."""
    reach = remoteness(backend, points, sample, Measure.L1)
    ranked, most, taken = np.argsort(-reach, kind="stable"), WORD_ROWS, 0
    while most <= _LARGEST_FAR_SHARE * points.rows:
        if (size := np.count_nonzero(reach > reach[ranked[most]])) > taken:
            yield ranked[: (taken := int(size))]
        most *= 2


def _far_seconds(points: Points, far: int, kernels: int, labellings: int) -> float:
    share = 2 * -(-far // WORD_ROWS) * WORD_ROWS / points.rows
    return share * costs.gram_seconds(points.rows, points.columns, kernels, labellings)


@dataclass(frozen=True)
class _Split:
    far: Ints
    order: Ints  # This lists the core's rows.
    counter: Counter  # This counts the core's pairs.
    positions: list[int]  # The core's bins should resolve the kernels at these positions in the bank.


def _try_split(
    backend: CpuBackend, points: Points, far: Ints, wanted: dict[int, Kernel], sample: Ints
) -> _Split | None:
    size, kernels = points.rows - len(far), list(wanted.values())
    order = _swapped_to(far, size, points.rows)
    core, drawn = points.subset(order[:size]), order[sample]  # A set of swaps is its own inverse.
    measures = np.array([kernel._measure for kernel in kernels])
    pilots = {m: backend.pilot(core, m, drawn[drawn < size]) for m in DISTANCES if m in measures}
    resolved = np.zeros(len(kernels), np.bool_)
    for measure, pilot in pilots.items():
        planner = backend.counter(core, pilots).planner(kernels, measure)
        binned = planner.bin_kernels(pilot.histogram, planner.finest_bins(pilot.histogram))
        resolved[measures == measure] = binned.resolved
    if not resolved.any():
        return None
    counter = backend.counter(core, {m: pilot for m, pilot in pilots.items() if m in measures[resolved]})
    return _Split(far, order[:size], counter, np.array(list(wanted))[resolved].tolist())


def _best_split(
    backend: CpuBackend, points: Points, wanted: dict[int, Kernel], labellings: int, sample: Ints
) -> _Split | None:
    def gram_seconds(kernels: int) -> float:
        return costs.gram_seconds(points.rows, points.columns, kernels, labellings) if kernels else 0.0

    best, least = None, gram_seconds(len(wanted))
    if least < _LEAST_SECONDS or points.rows < _FEWEST_ROWS:
        return None
    counting = costs.count_seconds(points.rows, points.columns, 1, labellings)
    for far in _far_sets(points, sample, backend):
        if counting + _far_seconds(points, len(far), len(wanted), labellings) >= least:
            break
        if split := _try_split(backend, points, far, wanted, sample):
            served = len(split.positions)
            seconds = split.counter.seconds(labellings) + _far_seconds(points, len(far), served, labellings)
            if (seconds := seconds + gram_seconds(len(wanted) - served)) < least:
                best, least = split, seconds
    return best


def _add_far_pairs(
    points: Points,
    far: Ints,
    kernels: dict[int, Kernel],
    labellings: Labellings,
    runtime: Runtime,
    sums: PairSums,
) -> None:
    order = _swapped_to(far, 0, points.rows)
    moved, track = points.subset(order), runtime.progress.track
    seconds = _far_seconds(points, len(far), len(kernels), labellings.count)
    runtime.announce(seconds, "Far rows are summed exactly. Pooled ranks or a logarithm may avoid that.")
    for start, stop in track(costs.labelling_chunks(labellings.count)):
        words = _Moved(labellings, order).words(runtime.runner, start, stop)
        for measure in track({kernel._measure for kernel in kernels.values()}):
            rows = [k for k, kernel in kernels.items() if kernel._measure == measure]
            specs = moved.specs([kernels[k] for k in rows])
            split, both, moments = runtime.runner.gram_of_leading(*moved.native, specs, words, len(far))
            sums.split[rows, start:stop] += split
            if needs_both(labellings, points.rows):
                sums.both[rows, start:stop] += both
            if start == 0:
                sums.total[rows] += moments[:, 0]
                sums.squares[rows] += moments[:, 1]


def sums_around_far_rows(
    work: BankRows, bank: Bank, done: list[int], labellings: Labellings, sums: PairSums
) -> list[int]:
    """Fill `sums` for as many of the kernels not yet `done` as this pays for, and return their positions."""
    backend, points, kernels = work.backend, work.distance_points, bank.templates
    assert isinstance(backend, CpuBackend)
    left = ((k, kernels[k]) for k in sorted(set(range(len(kernels))) - set(done)))
    wanted: dict[int, Kernel] = {k: kernel for k, kernel in left if isinstance(kernel, ScaledKernel | Energy)}
    if (split := _best_split(backend, points, wanted, labellings.count, work.sample)) is None:
        return []
    costs.require_workspace(points.rows, len(wanted), labellings.count, work.runtime.threads)
    bank = replace(bank, entries=tuple(kernels[k] for k in split.positions))
    core_sums = PairSums.zeros(len(split.positions), labellings.count)
    _, resolved = count_sums(split.counter, bank, _Moved(labellings, split.order), core_sums, points.rows)
    if positions := [split.positions[k] for k in resolved]:
        sums.take(positions, core_sums, resolved)
        _add_far_pairs(points, split.far, {k: kernels[k] for k in positions}, labellings, work.runtime, sums)
    return positions
