"""Random batches: each sample is shuffled and cut into batches of one size, and whole batches change sample.

Batches of one size are exchangeable, so the level is exact. The rows that a sample has left over form one
more unit, which keeps its label. Nothing but the labellings may depend on which rows share a batch.
"""

import math

import numpy as np

from .._base.limits import MOST_BATCHES
from .._base.seed import Seed, Stream
from .._base.types import Bools, Ints
from .design import Design

_USUAL_BATCHES, _FEWEST_PER_SAMPLE = 256, 8
_BATCHES_PER_LOG_ALPHA = 20  # a far tail needs more batches for the same power
_FEW_LEFT_OVER = 1 / 64  # of a sample
_PANEL_ROWS = 16  # the table engine is fastest for multiples of this
_MOST_CANDIDATES = 64


def fewest_batches(alpha: float) -> int:
    """Of each sample, in each stratum."""
    return max(_FEWEST_PER_SAMPLE, math.ceil(-math.log(max(alpha, 1e-12))))


def _batch_size(counts: Ints, usual: int, fewest: int) -> int:
    """For a stratum with these many rows of each sample. Each fills `fewest` batches, or else rows are units.

    With fewer, a difference within this stratum alone could not reach `alpha`.
    """
    largest = max(1, min(usual, int(counts.min()) // fewest))
    smallest = min(largest, max(2, int(counts.sum()) // MOST_BATCHES + 1))
    spread = np.rint(np.linspace(smallest, largest, _MOST_CANDIDATES)).astype(np.int64)
    sizes = np.union1d(spread, np.maximum(spread // _PANEL_ROWS * _PANEL_ROWS, smallest))
    share = (counts % sizes[:, None] / counts).max(axis=1)
    flaws = np.maximum(share, _FEW_LEFT_OVER) + 0.02 * (np.log2(largest / sizes) + (sizes % _PANEL_ROWS > 0))
    return int(sizes[np.argmin(flaws)])


def _layout(counts: Ints, alpha: float) -> tuple[Ints, Ints] | None:
    """From the rows of each stratum and sample to the batches that they fill, and each stratum's size."""
    is_mixed = counts.min(axis=1) > 0
    if 2 * len(counts) > MOST_BATCHES:
        return None
    rows = int(counts[is_mixed].sum())
    wanted = max(_USUAL_BATCHES, -_BATCHES_PER_LOG_ALPHA * math.log(max(alpha, 1e-12)))
    usual = min(math.ceil(rows / wanted / _PANEL_ROWS) * _PANEL_ROWS, max(2, int(2 * rows / wanted)))
    sizes = np.ones(len(counts), np.int64)
    sizes[is_mixed] = [_batch_size(own, usual, fewest_batches(alpha)) for own in counts[is_mixed]]
    batches = counts // sizes[:, None] * is_mixed[:, None]
    units = batches.sum() + np.count_nonzero(counts - batches * sizes[:, None])
    return (batches, sizes) if units <= MOST_BATCHES and sizes.max() > 1 else None


def random_batches(is_marked: Bools, stratum_of_row: Ints | None, alpha: float, seed: Seed) -> Design | None:
    """Of the shuffled rows. None where the samples or their strata are too small for batches."""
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
    """`rows` lists each stratum's unmarked rows and then its marked ones, in random order.

    `counts` has how many those are, and `batches` how many batches they fill, both as (strata, 2). `sizes`
    has the rows in a batch of each stratum. The batches are numbered at random, so that rounding treats the
    observed labelling like any other. The left-over units come last, each in a stratum of its own.
    """
    left_over, filled = counts - batches * sizes[:, None], batches[batches.any(axis=1)]
    batch_starts = np.concatenate([[0], np.cumsum(filled.sum(axis=1))])
    is_fixed_marked = np.nonzero(left_over)[1] == 1
    numbers = np.concatenate(
        [start + rng.permutation(own.sum()) for start, own in zip(batch_starts, filled, strict=False)]
    )
    observed = np.concatenate([np.zeros(len(numbers), np.bool_), is_fixed_marked])
    observed[numbers] = np.repeat(np.tile([False, True], len(filled)), filled.ravel())

    unit_of_row, start, batch, fixed = np.empty(len(rows), np.int64), 0, 0, len(numbers)
    for count, size, spare in zip(batches.ravel(), np.repeat(sizes, 2), left_over.ravel(), strict=True):
        stop = start + count * size
        unit_of_row[rows[start:stop]] = np.repeat(numbers[batch : batch + count], size)
        unit_of_row[rows[stop : stop + spare]] = fixed
        start, batch, fixed = int(stop + spare), int(batch + count), fixed + int(spare > 0)
    starts = np.concatenate([batch_starts, np.arange(len(numbers), fixed) + 1])
    return Design(
        unit_of_row, starts, np.concatenate([filled[:, 1], is_fixed_marked]), observed, False, False
    )
