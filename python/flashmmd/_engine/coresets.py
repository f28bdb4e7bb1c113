"""The table between batches that have each been thinned to a coreset, for Compress Then Test."""

import functools
from collections.abc import Callable

import numpy as np

from .._base.machine import require_copies
from .._base.seed import Stream
from .._base.types import Array, Floats, Ints
from .._kernels.built_in import Kernel, Measure, RationalQuadratic, smallest_bandwidth
from .._rows.reader import Reader
from .._units.label_stream import chunk_rows
from .._units.sized_batches import SizedBatches
from .estimates import Estimates, unbiased
from .frame import Frame, distance_frame, product_frame
from .points import Points
from .reference import Reference
from .runtime import Runtime
from .sums import PairSums, require_none_overflows
from .table.chunked import chunked_table
from .table.passes import table_sums
from .terms import varies_in_float32
from .thinning import Compression

_FEWEST_LEFT_OVER = 4096  # At least this many rows stand for a sample's left-over ones.
_KERNEL_SECONDS = 6e-10  # A pair of rows takes roughly this long in float32 for each kernel.
_COLUMN_SECONDS = 5e-11  # It takes this long for each column.
_ROUNDING = 2.0**-43  # A statistic is rounded this much, relative to the largest mean between two batches.


def coreset_estimates(
    reader: Reader,
    reference: Reference,
    batches: SizedBatches,
    thinning: Compression,
    kernels: tuple[Kernel, ...],
    runtime: Runtime,
) -> Estimates:
    """Return the unbiased MMD² for each kernel and labelling, as the coresets estimate it."""
    frame, sizes = _frame(reference, kernels), batches.units.sizes.astype(np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        tables = _tables(reader, batches, thinning, kernels, frame, runtime)
        require_none_overflows(kernels, 8 * batches.count**2 * np.abs(tables).max(axis=(1, 2)))
    pairs = np.triu(np.outer(sizes, sizes), 1) + np.diag(sizes * (sizes - 1) / 2)
    largest = np.array([np.abs(table / np.maximum(pairs, 1)).max() for table in tables])
    # A constant leaves MMD² as it is. Without it, the subtractions that follow lose no digits.
    tables -= pairs * (tables.sum(axis=(1, 2), keepdims=True) / pairs.sum())
    labellings = batches.permutations.labellings
    sums = PairSums.zeros(len(tables), labellings.count)
    sums.split[:], sums.both[:] = table_sums(tables, labellings, runtime.runner)
    sums.total[:], sums.walk_rounding[:] = tables.sum(axis=(1, 2)), _ROUNDING * largest
    estimates = unbiased(sums, len(batches.order), labellings.marked())
    return estimates.allowing_for_float32() if frame.is_float32 else estimates


def _frame(reference: Reference, kernels: tuple[Kernel, ...]) -> Frame:
    """Return one frame for the whole bank, since thinning adds its kernels up."""
    extent = reference.extent
    if products := [kernel for kernel in kernels if kernel._measure == Measure.DOT]:
        return product_frame(extent, products)
    smallest = smallest_bandwidth(kernels)
    frame = reference.frame(smallest)

    is_general = any(isinstance(kernel, RationalQuadratic) and kernel.alpha != 1 for kernel in kernels)
    if not is_general and all(varies_in_float32(kernel, frame, len(extent.median)) for kernel in kernels):
        return frame
    return distance_frame(extent, False, smallest)


def _diagonal_sums(rows: Array, kernels: tuple[Kernel, ...], frame: Frame, runtime: Runtime) -> Floats:
    """Return each kernel's sum of k(z, z) over these rows."""
    points = Points.of(rows, frame)
    squares = np.einsum("pkr,pkr->pr", points.panels, points.panels, dtype=np.float64).ravel()[: points.rows]
    specs, zeros = points.specs(kernels), np.zeros_like(squares)
    measures = [squares if kernel._measure == Measure.DOT else zeros for kernel in kernels]
    return np.array([runtime.runner.evaluate([s], m).sum() for s, m in zip(specs, measures, strict=True)])


def _tables(
    reader: Reader,
    batches: SizedBatches,
    thinning: Compression,
    kernels: tuple[Kernel, ...],
    frame: Frame,
    runtime: Runtime,
) -> Floats:
    """Return the sums between units over distinct rows, or their estimates from the coresets."""
    chunk, batched, sizes = chunk_rows(reader.columns, 1), batches.count * batches.size, batches.units.sizes
    require_copies(len(kernels) * len(sizes) ** 2, "Use fewer kernels or bins.")
    # Left-over rows are not thinned. Where they outnumber all the coresets, as many stand for them all.
    kept = np.minimum(sizes, max(batches.count * thinning.coreset_size, _FEWEST_LEFT_OVER))
    kept[: batches.count] = thinning.coreset_size
    pairs = thinning.pairs + float(kept.sum()) ** 2 / 2
    seconds = pairs * (_KERNEL_SECONDS * len(kernels) + _COLUMN_SECONDS * reader.columns)
    runtime.announce(seconds * (1 if frame.is_float32 else 2), "A lower compression is quicker.")
    spare = np.split(batches.order[batched:], np.cumsum(sizes[batches.count :]))
    left_over = [rows[:count] for rows, count in zip(spare, kept[batches.count :], strict=False)]
    take: Callable[[Ints], Array] = reader.take
    rows = np.concatenate([batches.order[:batched], *left_over])
    if thinning.levels:
        require_copies(kept.sum() * reader.columns, "Use a lower compression.")
        key = batches.permutations.seed.key(Stream.THINNING)
        size = chunk // 2
        chunks = runtime.progress.track(reader.chunks(size, rows[:batched]), -(-batched // size))
        coresets = thinning.coresets(chunks, kernels, frame, key, runtime)
        held = np.vstack([coresets, *map(reader.take, left_over)])
        take, rows = functools.partial(np.take, held, axis=0), np.arange(len(held))
    tables = chunked_table(take, rows, kept, kernels, frame, chunk, runtime)
    weights = sizes / kept
    tables *= np.outer(weights, weights)
    # A row of a coreset stands for several rows, so its pair with itself stands for pairs of distinct ones.
    for number, coreset in enumerate(np.split(coresets, batches.count) if thinning.levels else ()):
        diagonal = _diagonal_sums(coreset, kernels, frame, runtime)
        tables[:, number, number] += weights[0] * (weights[0] - 1) / 2 * diagonal
    # A random subset holds this share of its unit's pairs.
    for unit in batches.count + np.flatnonzero(weights[batches.count :] > 1):
        tables[:, unit, unit] *= (1 - 1 / sizes[unit]) / (1 - 1 / kept[unit])
    return tables
