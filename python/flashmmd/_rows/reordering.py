"""Reads rows in any order from a file larger than memory, in two passes that both read long runs."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from .._base.machine import available_memory
from .._base.mapped import WINDOW_BYTES
from .._base.scratch import scratch_file
from .._base.types import Array, Ints

_WRITE_BYTES = 1 << 18  # A write of this size is worth a seek.
_BUCKETS_IN_MEMORY = 8  # This leaves room for a bucket's copies.


def by_window(positions: Ints, rows: int, step: int) -> Iterator[tuple[slice, Ints]]:
    """Yield each window of `step` rows that holds some positions, with their indices in ascending order."""
    # NumPy sorts narrow integers by radix.
    windows = (positions // step).astype(np.min_scalar_type(rows // step))
    stops = np.cumsum(np.bincount(windows)).tolist()
    indices = np.argsort(windows, kind="stable")
    for window, (start, stop) in enumerate(itertools.pairwise([0, *stops])):
        if stop > start:
            yield slice(window * step, (window + 1) * step), indices[start:stop]


def _bucket_rows(rows: int, row_bytes: int, size: int) -> int:
    """Return the rows in a bucket, which holds whole chunks of `size`.

    Every window writes to every bucket, so both grow as the root of the file's size.
    """
    wanted = max(WINDOW_BYTES, math.sqrt(rows * row_bytes * _WRITE_BYTES))
    return size * max(1, int(min(wanted, available_memory() / _BUCKETS_IN_MEMORY)) // (size * row_bytes))


def reordered_on_disk(take: Callable[[Ints], Array], rows: int, order: Ints, size: int) -> Iterator[Array]:
    """Yield `take` of each `size` rows of `order`, but only ever ask `take` for one window of the source.

    The first pass deals each window out to buckets, which are runs of the result. The second reads one bucket
    at a time and puts it in order.
    """
    one_row = take(order[:1])
    step = _bucket_rows(len(order), one_row.nbytes, size)
    starts = range(0, len(order), step)
    with scratch_file(len(order) * one_row.nbytes) as file:
        filled = np.array(starts)
        # With repeats in `order`, a window may be wanted for more rows than it has.
        groups = (np.split(group, range(step, len(group), step)) for _, group in by_window(order, rows, step))
        for wanted in itertools.chain.from_iterable(groups):
            cuts = np.searchsorted(wanted, [*starts, len(order)])
            taken = take(order[wanted])
            for bucket in np.flatnonzero(np.diff(cuts)):
                file.seek(int(filled[bucket]) * one_row.nbytes)
                file.write(taken[cuts[bucket] : cuts[bucket + 1]].view(np.uint8).data)
            filled += np.diff(cuts)
            del taken
        file.seek(0)
        for start in starts:
            positions = order[start : start + step]
            bucket_rows = np.empty((len(positions), one_row.shape[1]), one_row.dtype)
            for _, places in by_window(positions, rows, step):
                dealt = np.frombuffer(file.read(len(places) * one_row.nbytes), one_row.dtype)
                bucket_rows[places] = dealt.reshape(len(places), -1)
            yield from np.split(bucket_rows, range(size, len(positions), size))
