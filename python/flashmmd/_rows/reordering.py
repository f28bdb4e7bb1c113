"""Rows in any order from a file larger than memory, in two passes that both read long runs."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from .._base.machine import available_memory
from .._base.mapped import WINDOW_BYTES
from .._base.scratch import scratch_file
from .._base.types import Array, Ints

_WRITE_BYTES = 1 << 18  # enough to be worth a seek
_BUCKETS_IN_MEMORY = 8


def by_window(positions: Ints, rows: int, step: int) -> Iterator[tuple[slice, Ints]]:
    """Each run of `step` rows that some positions fall in, with the indices of those, ascending."""
    # NumPy sorts narrow integers by radix.
    windows = (positions // step).astype(np.min_scalar_type(rows // step))
    stops = np.cumsum(np.bincount(windows)).tolist()
    indices = np.argsort(windows, kind="stable")
    for window, (start, stop) in enumerate(itertools.pairwise([0, *stops])):
        if stop > start:
            yield slice(window * step, (window + 1) * step), indices[start:stop]


def _bucket_rows(rows: int, row_bytes: int, size: int) -> int:
    """Whole batches. Every window writes to every bucket, so both grow as the root of the file."""
    wanted = max(WINDOW_BYTES, math.sqrt(rows * row_bytes * _WRITE_BYTES))
    return size * max(1, int(min(wanted, available_memory() / _BUCKETS_IN_MEMORY)) // (size * row_bytes))


def reordered_on_disk(take: Callable[[Ints], Array], rows: int, order: Ints, size: int) -> Iterator[Array]:
    """As `take` of each `size` of `order`, which it is only ever asked for a window at a time.

    The first pass deals each window of the source out to buckets, which are runs of the result. The second
    reads a bucket at a time and puts it in order.
    """
    layout = take(order[:1])
    step = _bucket_rows(len(order), layout.nbytes, size)
    starts = range(0, len(order), step)
    with scratch_file(len(order) * layout.nbytes) as file:
        filled = np.array(starts)
        # With repeats in `order`, a window may be wanted for more rows than it has.
        groups = (np.split(group, range(step, len(group), step)) for _, group in by_window(order, rows, step))
        for wanted in itertools.chain.from_iterable(groups):
            cuts = np.searchsorted(wanted, [*starts, len(order)])
            found = take(order[wanted])
            for bucket in np.flatnonzero(np.diff(cuts)):
                file.seek(int(filled[bucket]) * layout.nbytes)
                file.write(found[cuts[bucket] : cuts[bucket + 1]].view(np.uint8).data)
            filled += np.diff(cuts)
            del found
        file.seek(0)
        for start in starts:
            positions = order[start : start + step]
            bucket_rows = np.empty((len(positions), layout.shape[1]), layout.dtype)
            for _, places in by_window(positions, rows, step):
                dealt = np.frombuffer(file.read(len(places) * layout.nbytes), layout.dtype)
                bucket_rows[places] = dealt.reshape(len(places), -1)
            for first in range(0, len(positions), size):
                yield bucket_rows[first : first + size]
