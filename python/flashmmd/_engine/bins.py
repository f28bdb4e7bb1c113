"""The count engine's bins: where to cut them, and how much error they leave.

A bin is a run of slots, and a kernel is replaced by its mean over the bin's pairs. The error that this leaves
in a statistic, over the statistic's null deviation, is at most the root of

    noise / signal = (variance of the kernel within bins) / (its variance, less row and column effects).

Everything here reads the pooled distances only, so it is label-blind.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .. import _cpu
from .._types import Bools, Floats, Ints
from .histogram import Histogram, Pilot, slot_starts

# From distances to a (kernels, distances) array.
Evaluate: TypeAlias = Callable[[Floats], Floats]

MOST_BINS = 2048
_PLANNED_ERROR = 0.0065
_ALLOWED_ERROR = 0.009
_PIECE_SLOTS = 8
# Where the pilot saw no pair, a bin still spans no more than this share of a kernel's range.
_WIDEST_SHARE = 1 / 64
_SLOTS_BELOW, _SLOTS_ABOVE = 1024, 256  # 8 and 2 octaves beyond the distances seen
_SMOOTHING = np.array([1, 2, 3, 2, 1]) / 9


@dataclass(frozen=True)
class BinnedKernels:
    table: Floats  # (kernels, bins)
    total: Floats  # over all pairs, of the table
    squares: Floats  # over all pairs, of the kernel squared
    resolved: Bools  # whether the error is within the promise


def _spread(values: Floats, pairs: Floats) -> Floats:
    """Each kernel's sum of squared deviations over the pairs."""
    mean = np.einsum("ks,s->k", values, pairs) / pairs.sum()
    deviations = values - mean[:, None]
    return np.asarray(np.einsum("ks,ks,s->k", deviations, deviations, pairs))


def _interaction_shares(pilot: Pilot, evaluate: Evaluate) -> Floats:
    return _cpu.interaction_shares(pilot.cells, np.ascontiguousarray(evaluate(pilot.histogram.means).T))


def _piece_costs(histogram: Histogram, pilot: Pilot, evaluate: Evaluate) -> tuple[Ints, Floats, Floats]:
    """Cut the slots into pieces. Returns their edges, each kernel's noise / signal if each piece were one
    bin, and the fewest bins that each piece should get."""
    start = max(int(histogram.slots[histogram.slots > 0].min(initial=histogram.slots[-1])) - _SLOTS_BELOW, 1)
    stop = min(int(histogram.slots[-1]) + _SLOTS_ABOVE, histogram.slot_map.size)
    edges = np.arange(start - start % _PIECE_SLOTS, stop, _PIECE_SLOTS)
    pieces = np.clip((histogram.slots - edges[0]) // _PIECE_SLOTS, 0, len(edges) - 2)
    pairs = np.bincount(pieces, histogram.pairs * (histogram.slots > 0), len(edges) - 1)
    pairs = np.convolve(pairs, _SMOOTHING, mode="same")

    steps = np.abs(np.diff(evaluate(slot_starts(histogram.slot_map, edges))))
    signal = _interaction_shares(pilot, evaluate) * _spread(evaluate(histogram.means), histogram.pairs)
    costs = pairs * steps**2 / (12 * signal[:, None])
    shares = np.nan_to_num(steps / steps.sum(axis=1, keepdims=True))
    return edges, costs, shares.max(axis=0) / _WIDEST_SHARE


def _cut(edges: Ints, parts: Floats) -> Ints:
    """The first slot of each bin, given each piece's number of bins. Distance 0 has a bin of its own."""
    reached = np.concatenate([[0], np.cumsum(np.minimum(parts, _PIECE_SLOTS))])
    step = max(1.0, reached[-1] / (MOST_BINS - 4))
    cuts = np.interp(np.arange(step / 2, reached[-1], step), reached, edges)
    return np.unique(np.concatenate([[0, 1], np.rint(cuts).astype(np.int64)]))


def _within_reach(costs: Floats) -> Floats:
    """The costs of the kernels that some choice of bins could resolve."""
    fewest_bins = np.cbrt(costs).sum(axis=1) ** 1.5 / _ALLOWED_ERROR
    return np.asarray(costs[(fewest_bins < MOST_BINS) & (costs.sum(axis=1) < (_PIECE_SLOTS * _ALLOWED_ERROR) ** 2)])


@np.errstate(all="ignore")
def plan_bins(pilot: Pilot, evaluate: Evaluate) -> Ints:
    """As few bins as should resolve the kernels, since the engine runs faster with fewer."""
    edges, costs, fewest = _piece_costs(pilot.histogram, pilot, evaluate)
    costs = _within_reach(costs)
    # Cutting a piece in p divides its noise by p², so the best p goes as the cube root of its cost.
    density = np.cbrt(costs.max(axis=0, initial=0))
    unit_noise = np.nan_to_num(costs / density**2).sum(axis=1).max(initial=0)
    return _cut(edges, np.maximum(density * np.sqrt(unit_noise) / _PLANNED_ERROR, fewest))


@np.errstate(all="ignore")
def finest_bins(histogram: Histogram, pilot: Pilot, evaluate: Evaluate) -> Ints:
    """The best that MOST_BINS bins can do, once every distance has been seen."""
    if len(histogram.slots) < MOST_BINS:
        return np.union1d([0], histogram.slots)
    edges, costs, _ = _piece_costs(histogram, pilot, evaluate)
    density = np.cbrt(_within_reach(costs).max(axis=0, initial=0))
    return _cut(edges, np.nan_to_num(density * MOST_BINS / density.sum()))


@np.errstate(all="ignore")
def bin_kernels(histogram: Histogram, pilot: Pilot, evaluate: Evaluate, first_slots: Ints) -> BinnedKernels:
    values, pairs = evaluate(histogram.means), histogram.pairs
    bins = np.searchsorted(first_slots, histogram.slots, side="right") - 1
    starts = np.flatnonzero(np.diff(bins, prepend=-1))
    bin_pairs = np.add.reduceat(pairs, starts)
    bin_means = np.add.reduceat(values * pairs, starts, axis=1) / bin_pairs
    table = np.zeros((len(values), len(first_slots)))
    table[:, bins[starts]] = bin_means

    within_slots = (evaluate(histogram.highest) - evaluate(histogram.lowest)) ** 2 / 12
    noise = np.einsum("ks,s->k", (values - table[:, bins]) ** 2 + within_slots, pairs)
    signal = _interaction_shares(pilot, evaluate) * _spread(values, pairs)
    squares = np.einsum("ks,ks,s->k", values, values, pairs)
    rounding = squares * (4 * np.finfo(np.float64).eps) ** 2
    resolved = np.isfinite(squares) & (noise <= _ALLOWED_ERROR**2 * signal + rounding)
    return BinnedKernels(table, (bin_means * bin_pairs).sum(axis=1), squares, resolved)
