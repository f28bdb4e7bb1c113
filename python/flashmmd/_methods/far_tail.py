"""Finds p-values below what the first labellings can show (Besag and Clifford, Biometrika 1991).

Only a first p-value of at most `promising` is followed up, and it can then only be replaced by one that is
also at most that. So P(p <= t) <= t holds above `promising` by the first test, and below it by the second,
however the two depend on each other.
"""

import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from .._base.types import Floats
from .._engine.runtime import Runtime
from .._stats.pvalues import PROMISING
from .._units.design_labellings import moved_units
from .._units.permutations import LONGEST_ROUND, Permutations

_ENOUGH_HITS = 10  # Drawing stops once this many labellings have reached the observed statistic.
_ROUND_BITS = 1 << 29  # This bounds the memory of a round's labels.
_SHORTEST_ROUND = 4096  # A shorter round would spend most of its time on the yardsticks.

# For each p-value, this returns a statistic under a round's labellings, and its least observed value.
FarStatistic = Callable[[Permutations], Sequence[tuple[Floats, float]]]


def follow_tail(
    first: Floats,
    permutations: Permutations,
    statistic: FarStatistic,
    runtime: Runtime,
    promising: float = PROMISING,
) -> tuple[Floats, int]:
    """Return a final p-value for each of the `first`, and how many more labellings were drawn for them."""
    is_followed = first <= promising
    if not permutations.far_draws or not is_followed.any():
        return first, 0
    units = moved_units(permutations.labellings)
    marks = len(permutations.order if units is None else units.observed)
    longest = min(LONGEST_ROUND, max(_SHORTEST_ROUND, _ROUND_BITS // marks))
    rounds = math.ceil(permutations.far_draws / longest)
    size, hits, drawn = math.ceil(permutations.far_draws / rounds), np.zeros(len(first), np.int64), 0
    pvalues, started = np.empty(len(first)), time.monotonic()
    for number in runtime.progress.track(range(rounds), rounds):
        if not (is_open := is_followed & (hits < _ENOUGH_HITS)).any():
            break
        statistics = statistic(permutations.far_round(number, size))
        for k in np.flatnonzero(is_open).tolist():
            values, least = statistics[k]
            places = drawn + 1 + np.flatnonzero(~(values[-size:] < least))
            if hits[k] + len(places) >= _ENOUGH_HITS:
                pvalues[k] = _ENOUGH_HITS / places[_ENOUGH_HITS - 1 - hits[k]]
            else:
                pvalues[k] = (1 + hits[k] + len(places)) / (1 + drawn + size)
            hits[k] += len(places)
        if not drawn and not hits[is_followed].min():
            seconds = (time.monotonic() - started) * (rounds - 1) * runtime.threads
            runtime.announce(seconds, "For less work, pass a larger alpha.")
        drawn += size
    return np.where(is_followed, np.minimum(pvalues, promising), first), drawn
