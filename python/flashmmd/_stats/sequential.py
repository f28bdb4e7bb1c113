"""Draws for each of many permutation tests only as many labellings as its verdict needs.

A test's final p-value is that of Besag and Clifford (Biometrika 1991). One that stops sooner reports the
largest value that the final one could still take. That is valid whatever made it stop, and the corrections
are monotone, so they reject nothing that they would not have rejected at the end.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .._base.limits import SMALLEST_FOLLOWED_ALPHA
from .._base.types import Bools, Floats
from .._units.permutations import USUAL_RESAMPLES

_FEWEST_HITS = 10  # A test stops once this many labellings have reached its statistic.
_SHARED_HITS = 200  # Few tests share this many hits, which makes their p-values less noisy.
_CHEAP_DRAWS = 100_000  # The open tests of a round may share this many draws, whether needed or not.
_MARGIN = 0.5  # A test may stop once its adjusted p-value is below this share of alpha.


@dataclass(frozen=True)
class Schedule:
    most_draws: int
    enough_hits: int

    @classmethod
    def of(cls, n_resamples: int | None, level: float, tests: int) -> "Schedule":
        """Return a schedule on which a p-value can reach `level`, or one of exactly `n_resamples` draws."""
        if n_resamples is not None:
            return cls(n_resamples, n_resamples + 1)
        draws = math.ceil(_FEWEST_HITS / max(level, SMALLEST_FOLLOWED_ALPHA))
        return cls(max(draws, USUAL_RESAMPLES), max(_FEWEST_HITS, _SHARED_HITS // tests))


@dataclass
class Tally:
    """Counts the labellings that one test has drawn, and the hits among them."""

    schedule: Schedule
    drawn: int = 0
    hits: int = 0

    def add(self, is_hit: Bools) -> None:
        """Count these draws, up to the hit that ends the test."""
        places = np.flatnonzero(is_hit)[: self.schedule.enough_hits - self.hits]
        self.hits += len(places)
        self.drawn += int(places[-1]) + 1 if self.hits == self.schedule.enough_hits else len(is_hit)

    @property
    def is_final(self) -> bool:
        return self.hits == self.schedule.enough_hits or self.drawn == self.schedule.most_draws

    @property
    def pvalue(self) -> float:
        most, enough = self.schedule.most_draws, self.schedule.enough_hits
        if self.drawn == most and self.hits < enough:
            return (1 + self.hits) / (1 + most)
        return enough / min(self.drawn + enough - self.hits, most + 1)


def follow(
    tests: Sequence[Sequence[Tally]],
    adjust: Callable[[Floats], Floats],
    alpha: float,
    advance: Callable[[list[tuple[int, int]], int], None],
) -> Floats:
    """Return each test's p-value, which is the largest of its tallies'.

    advance(places, limit) must bring tests[i][j] to its end or to `limit` draws, for (i, j) in places.
    """
    schedule = tests[0][0].schedule
    places = [(i, j) for i, tallies in enumerate(tests) for j in range(len(tallies))]
    limit = max(USUAL_RESAMPLES, _CHEAP_DRAWS // len(tests))
    while True:
        advance(places, min(limit, schedule.most_draws))
        pvalues = np.array([max(tally.pvalue for tally in tallies) for tallies in tests])
        settled = [max((tally.pvalue for tally in tallies if tally.is_final), default=0) for tallies in tests]
        is_open = (adjust(pvalues) > _MARGIN * alpha) & (pvalues > settled)
        opened = np.flatnonzero(is_open).tolist()
        places = [(i, j) for i in opened for j, tally in enumerate(tests[i]) if tally.pvalue > settled[i]]
        if not places:
            return pvalues
        # Go as far as would decide all the open tests, if none of them had another hit.
        limit = max(2 * limit, _CHEAP_DRAWS // len(places))
        while limit < schedule.most_draws:
            hoped = np.where(is_open, schedule.enough_hits / limit, pvalues)
            if adjust(hoped)[is_open].max() <= _MARGIN * alpha:
                break
            limit += limit // 2
