"""Runs permutation tests of some groups and a reference. Tests of one reference share its table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from .._base.machine import require_copies
from .._base.types import Floats, Ints
from .._engine.sums import FLOAT64_ROUNDING
from .._engine.table.strips import GatheredRows, StripSums
from .._stats.scores import TIE
from .._stats.sequential import Schedule, Tally, follow
from .._units.permutations import USUAL_RESAMPLES
from .layout import Batching, Layout, batching_for
from .relabelling import BatchTable, Relabeller

_FEWEST_YARDSTICKS = 64  # This many labellings, apart from the test's, give each kernel's mean and deviation.
_SHARED_YARDSTICKS = 512  # Few tests share this many.
_FIRST_DRAWS = 128  # Most groups that do not differ need no more than this many labellings.
_MOST_DRAWS = 1024  # The sums of this many labellings still fit in the cache.
_SPARE_UNITS = 32  # A reference's table has room for this many batches of a group, or as many as are needed.


@dataclass(eq=False)
class Trial:
    """One test. It keeps no table, so that thousands of tests take little memory."""

    layout: Layout
    reference: Ints  # These are atoms.
    groups: Sequence[int]
    wants_sums: bool = False  # If so, the first pass also sums the pairs that no batch holds.
    sums: tuple[float, float] | None = None  # These are within the group, and between it and the reference.
    statistic: float = 0.0
    null: list[Floats] = field(default_factory=list)  # These are the first draws.
    sees_variation: bool = False
    # The kernels' means and weights, and the least that counts as the observed statistic.
    yardstick: tuple[Floats, Floats, float] | None = None

    def __post_init__(self) -> None:
        batching = self.batching()
        self.smallest_pvalue, self._fewest_units = batching.smallest_pvalue, batching.fewest_units
        self.kept, self.batch_size = batching.kept, batching.size
        self.table_key = id(self.reference), batching.size, hash(batching.counts[0].tobytes())

    def can_reach(self, level: float) -> bool:
        return self.smallest_pvalue <= level and self._fewest_units > 1

    def batching(self) -> Batching:
        sides = [self.reference, *(self.layout.by_group[group] for group in self.groups)]
        return batching_for(b"".join(self.layout.counts(atoms).tobytes() for atoms in sides), len(sides))


@dataclass
class _Reference:
    """The reference's batches, and the table between them."""

    atoms: Ints
    key: tuple[int, bytes, bytes]
    rows: GatheredRows
    sizes: Ints  # This has each batch's rows, and then the number of the other rows, if there are any.
    table: BatchTable


def _by_stratum(values: Floats, counts: Ints) -> Floats:
    """Sum the first axis over each stratum. It lists batches as `counts`, of shape (groups, strata), does."""
    sums, start = np.zeros((counts.shape[1], *values.shape[1:])), 0
    for stratum, count in zip(np.nonzero(counts)[1].tolist(), counts[counts > 0].tolist(), strict=True):
        sums[stratum] += values[start : start + count].sum(axis=0)
        start += count
    return sums


class Tester:
    """Runs families of trials. Each trial has a random stream of its own, so their order does not matter."""

    def __init__(self, sums: StripSums, key: int, n_resamples: int | None, alpha: float) -> None:
        self._sums, self._key, self._n_resamples, self._alpha = sums, key, n_resamples, alpha
        self._reference: _Reference | None = None
        self._families = 0

    def run(
        self, tests: list[list[Trial]], adjust: Callable[[Floats], Floats], level: float
    ) -> tuple[Floats, list[list[Tally]]]:
        """Return the p-value of each test, which is the largest of its trials', and their tallies.

        `level` is what a p-value must reach if it is the only small one.
        """
        self._families += 1
        schedule = Schedule.of(self._n_resamples, level, len(tests))
        tallies = [[Tally(schedule) for _ in trials] for trials in tests]
        yardsticks = max(_FEWEST_YARDSTICKS, _SHARED_YARDSTICKS // len(tests))

        def advance(places: list[tuple[int, int]], limit: int) -> None:
            # Trials that share a reference's table run one after another.
            ordered = sorted(places, key=lambda at: tests[at[0]][at[1]].table_key)
            for i, j in self._sums.backend.runtime.progress.track(ordered):
                rng = np.random.default_rng([self._key, self._families, i, j, tallies[i][j].drawn])
                self._draw(tests[i][j], tallies[i][j], limit, yardsticks, rng)

        return follow(tallies, adjust, self._alpha, advance), tallies

    def _draw(
        self, trial: Trial, tally: Tally, limit: int, yardsticks: int, rng: np.random.Generator
    ) -> None:
        """Draw labellings until the tally is final or has `limit`. The first call also sets the yardstick."""
        relabeller, loadings = self._relabeller(trial), self._sums.loadings
        while not tally.is_final and tally.drawn < limit:
            draws = max(_FIRST_DRAWS, 2 * tally.drawn, 2 * tally.schedule.enough_hits)
            draws, extra = min(draws, _MOST_DRAWS, limit - tally.drawn), 0 if tally.drawn else 1 + yardsticks
            values = np.einsum("ko,bo->kb", loadings, relabeller.sums(extra + draws, rng, extra > 0))
            if trial.yardstick is None:
                rounding = FLOAT64_ROUNDING * np.einsum("ko,o->k", np.abs(loadings), relabeller.magnitudes)
                means = values[:, 1:extra].mean(axis=1, keepdims=True)
                deviations = np.hypot.reduce(values[:, 1:extra] - means, axis=1) / np.sqrt(yardsticks)
                weights = 1 / np.where(deviations > rounding, deviations, np.inf)
                scores = (values[:, 0] - means[:, 0]) * weights
                trial.statistic, trial.sees_variation = float(scores.max()), bool(weights.any())
                trial.yardstick = means, weights[:, None], float((scores - rounding * weights).max()) - TIE
            means, weights, least = trial.yardstick
            statistics, before = ((values[:, extra:] - means) * weights).max(axis=0), tally.drawn
            tally.add(statistics >= least)
            kept = min(tally.drawn, USUAL_RESAMPLES) - before
            trial.null += [statistics[:kept]] * (kept > 0)

    def _relabeller(self, trial: Trial) -> Relabeller:
        """Sum the groups' batches with each other and with the reference's, into the reference's table."""
        layout, batching, sums = trial.layout, trial.batching(), self._sums
        is_used = batching.counts.any(axis=0)
        counts, reference = batching.counts[:, is_used], self._shared(trial, batching)
        cuts = zip(trial.groups, batching.counts[1:], strict=True)
        rows, sizes, rests = zip(
            *(layout.cut(layout.by_group[g], own, batching.size) for g, own in cuts), strict=True
        )
        own, old, new = np.concatenate(sizes), int(counts[0].sum()), int(counts[1:].sum())
        wants_sums = trial.wants_sums and trial.sums is None
        # The strip's columns are the groups' batches, their other rows, and the same of the reference.
        rests = tuple(rest for rest in rests if wants_sums and len(rest))
        front = new + len(rests)
        every = np.concatenate([own, [len(rest) for rest in rests], reference.sizes[: old + wants_sums]])
        gathered = sums.gather(np.concatenate(rows + rests), reference.rows)
        strip = sums.strip(gathered, every.astype(np.int64), range(front))
        if wants_sums:
            by_column = sums.of_mean_kernel(strip.sum(axis=1))
            trial.sums = 2 * float(by_column[:front].sum()), float(by_column[front:].sum())

        shared, pairs, stop = reference.table, reference.table.pairs, old + new
        with_reference = strip[:, :new, front : front + old].transpose(1, 2, 0)
        np.divide(with_reference, np.outer(own, reference.sizes[:old])[..., None], out=pairs[old:stop, :old])
        pairs[:old, old:stop] = pairs[old:stop, :old].transpose(1, 0, 2)
        diagonal = _fill_square(pairs[old:stop, old:stop], strip[:, :new, :new], own)
        by_stratum = _by_stratum(pairs[old:stop, :stop], counts[1:])
        by_stratum[:, :old] += shared.by_stratum
        by_stratum[:, old:] += _by_stratum(pairs[:old, old:stop], counts[:1])
        # Rows of one cluster are alike whatever its group, so a batch of clusters leaves its own pairs out.
        diagonal = np.concatenate([shared.diagonal, diagonal]) * layout.has_single_rows
        table = BatchTable(pairs, diagonal, by_stratum, (1 - 1 / batching.size) * layout.has_single_rows)
        return Relabeller(table, counts, sums.backend.runtime.runner)

    def _shared(self, trial: Trial, batching: Batching) -> _Reference:
        """Return the reference's batches and their table, which are the last trial's if those will do."""
        is_used = batching.counts.any(axis=0)
        old, new = int(batching.counts[0].sum()), int(batching.counts[1:].sum())
        key, last = (batching.size, batching.counts[0].tobytes(), is_used.tobytes()), self._reference
        if last and last.atoms is trial.reference and last.key == key and len(last.table.pairs) >= old + new:
            return last
        self._reference = last = None  # This frees the last table before the next is made.
        rows, sizes, rest = trial.layout.cut(trial.reference, batching.counts[0], batching.size)
        rest = rest if trial.wants_sums else rest[:0]
        room, outputs = old + max(new, _SPARE_UNITS), self._sums.loadings.shape[1]
        require_copies(3 * outputs * room**2, "Use fewer kernels.")
        gathered, pairs = self._sums.gather(np.concatenate([rows, rest])), np.empty((room, room, outputs))
        strip = self._sums.strip(gathered, sizes, range(old)) if old else np.empty((outputs, 0, 0))
        diagonal = _fill_square(pairs[:old, :old], strip, sizes)
        table = BatchTable(pairs, diagonal, _by_stratum(pairs[:old, :old], batching.counts[:1, is_used]), 0)
        sizes = np.append(sizes, len(rest)) if len(rest) else sizes
        self._reference = _Reference(trial.reference, key, gathered, sizes, table)
        return self._reference


def _fill_square(square: Floats, upper: Floats, sizes: Ints) -> Floats:
    """Write the means between different batches from an upper triangle of sums, and return the diagonal."""
    np.add(upper.transpose(1, 2, 0), upper.transpose(2, 1, 0), out=square)
    square /= np.outer(sizes, sizes)[..., None]
    every = np.arange(len(sizes))
    diagonal = square[every, every]
    square[every, every] = 0
    return np.asarray(diagonal)
