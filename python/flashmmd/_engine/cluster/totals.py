"""Adds up the jobs' results, which are lists of arrays."""

from collections.abc import Iterable

import numpy as np

from ..._base.types import Array

Result = list[Array]


def add_integers(results: Iterable[Result]) -> Result:
    """Return the sums in 64 bits, where the order does not matter."""
    rest = iter(results)
    totals = [array.astype(np.uint64 if array.dtype.kind == "u" else np.int64) for array in next(rest)]
    for result in rest:
        for total, array in zip(totals, result, strict=True):
            total += array
    return totals


def add_floats(results: Iterable[Result]) -> Result:
    """Return compensated sums, as in csrc/core/compensated.hpp, so that ties hold over any number of jobs."""
    rest = iter(results)
    totals = list(next(rest))
    lost = [np.zeros_like(total) for total in totals]
    with np.errstate(over="ignore", invalid="ignore"):  # The caller reports an overflow, with its kernel.
        for result in rest:
            for k, term in enumerate(result):
                after = totals[k] + term
                added = after - totals[k]
                lost[k] += (totals[k] - (after - added)) + (term - added)
                totals[k] = after
        return [total + error for total, error in zip(totals, lost, strict=True)]
