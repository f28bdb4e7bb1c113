"""Shuffles each sample and cuts it into batches of one size, so that whole batches can change sample.

Batches of one size are exchangeable, so the level is exact. The rows that a sample has left over form one
more unit, which keeps its label. Nothing but the labellings may depend on which rows share a batch.
"""

import math

import numpy as np

from .._base.limits import MOST_BATCHES
from .._base.seed import Seed, Stream
from .._base.types import Bools, Ints
from .design import Design

_USUAL_BATCHES = 256  # This many lose no measurable power beside permuting rows.
_FEWEST_PER_SAMPLE = 8  # This many leave enough labellings for any usual alpha.
_BATCHES_PER_LOG_ALPHA = 20  # A far tail needs more batches for the same power.
_FEW_LEFT_OVER = 1 / 64  # Leaving this share of a sample over is as good as leaving none.
_PANEL_ROWS = 16  # The table engine is fastest for multiples of this.
_MOST_CANDIDATES = 64  # About this many sizes are tried.


def fewest_batches(alpha: float) -> int:
    """Return how many batches each sample must fill in each stratum."""
    return max(_FEWEST_PER_SAMPLE, math.ceil(-math.log(max(alpha, 1e-12))))


def _batch_size(counts: Ints, usual: int, fewest: int) -> int:
    """Return the batch size for a stratum with these many rows of each sample.

    Each sample fills `fewest` batches, or else the size is 1. With fewer batches, a difference within this
    stratum alone could not reach `alpha`.
    """
    largest = max(1, min(usual, int(counts.min()) // fewest))
    smallest = min(largest, max(2, int(counts.sum()) // MOST_BATCHES + 1))
    spread = np.rint(np.linspace(smallest, largest, _MOST_CANDIDATES)).astype(np.int64)
    sizes = np.union1d(spread, np.maximum(spread // _PANEL_ROWS * _PANEL_ROWS, smallest))
    share = (counts % sizes[:, None] / counts).max(axis=1)
    flaws = np.maximum(share, _FEW_LEFT_OVER) + 0.02 * (np.log2(largest / sizes) + (sizes % _PANEL_ROWS > 0))
    return int(sizes[np.argmin(flaws)])


def _layout(counts: Ints, alpha: float) -> tuple[Ints, Ints] | None:
    """Return how many batches each stratum and sample fills with these rows, and each stratum's size."""
    is_mixed = counts.min(axis=1) > 0
    if 2 * len(counts) > MOST_BATCHES:
        return None
    rows = int(counts[is_mixed].sum())
    wanted = max(_USUAL_BATCHES, -_BATCHES_PER_LOG_ALPHA * math.log(max(alpha, 1e-12)))
    usual = min(math.ceil(rows / wanted / _PANEL_ROWS) * _PANEL_ROWS, max(2, int(2 * rows / wanted)))
    sizes = np.ones(len(counts), np.int64)
    sizes[is_mixed] = [_batch_size(pair, usual, fewest_batches(alpha)) for pair in counts[is_mixed]]
    batches = counts // sizes[:, None] * is_mixed[:, None]
    units = batches.sum() + np.count_nonzero(counts - batches * sizes[:, None])
    return (batches, sizes) if units <= MOST_BATCHES and sizes.max() > 1 else None


def random_batches(is_marked: Bools, stratum_of_row: Ints | None, alpha: float, seed: Seed) -> Design | None:
    """Return batches of the shuffled rows, or None if the samples or their strata are too small."""
    cell_of_row = is_marked.astype(np.int64) + (0 if stratum_of_row is None else 2 * stratum_of_row)
    counts = np.bincount(cell_of_row, minlength=int(cell_of_row.max()) // 2 * 2 + 2).reshape(-1, 2)
    if (layout := _layout(counts, alpha)) is None:
        return None
    rng = seed.generator(Stream.BATCHES)
    shuffle = rng.permutation(len(is_marked))
    by_cell = shuffle[np.argsort(cell_of_row.astype(np.int16)[shuffle], kind="stable")]
    return cut_into_batches(by_cell, counts, *layout, rng)


def cut_into_batches(
    rows: Ints, counts: Ints, batches: Ints, sizes: Ints, rng: np.random.Generator
) -> Design:
    """Return batches of `rows`, which lists each stratum's unmarked and then marked rows in random order.

    `counts` has how many rows those are, and `batches` how many batches they fill, both as (strata, 2).
    `sizes` has the rows in a batch of each stratum. The batches are numbered at random, so that rounding
    treats the observed labelling like any other. The left-over units come last, each in its own stratum.
    """
    left_over, filled = counts - batches * sizes[:, None], batches[batches.any(axis=1)]
    batch_starts = np.concatenate([[0], np.cumsum(filled.sum(axis=1))])
    is_fixed_marked = np.nonzero(left_over)[1] == 1
    shuffles = [rng.permutation(count) for count in filled.sum(axis=1)]
    numbers = np.concatenate(list(map(np.add, batch_starts, shuffles)))
    observed = np.concatenate([np.zeros(len(numbers), np.bool_), is_fixed_marked])
    observed[numbers] = np.repeat(np.tile([False, True], len(filled)), filled.ravel())

    unit_of_row, start, batch, fixed = np.empty(len(rows), np.int64), 0, 0, len(numbers)
    for count, size, spare in zip(batches.ravel(), np.repeat(sizes, 2), left_over.ravel(), strict=True):
        stop = start + count * size
        unit_of_row[rows[start:stop]] = np.repeat(numbers[batch : batch + count], size)
        unit_of_row[rows[stop : stop + spare]] = fixed
        start, batch, fixed = int(stop + spare), int(batch + count), fixed + int(spare > 0)
    starts = np.concatenate([batch_starts, np.arange(len(numbers), fixed) + 1])
    marked_units = np.concatenate([filled[:, 1], is_fixed_marked])
    return Design(unit_of_row, starts, marked_units, observed, has_strata=False, has_groups=False)
