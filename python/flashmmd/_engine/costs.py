"""Rough costs, which choose the engine, pace the progress bar and refuse what cannot fit.

Times are core-seconds on an AVX2 processor. They ignore the actual machine, so that the choice of engine
is the same everywhere.
"""

from collections.abc import Iterator

from .._bank import Bank
from .._kernels import DISTANCES
from .._machine import require_memory

# Labellings go through the engines this many at a time, which bounds the workspaces.
LABELLING_CHUNK = 4096
_COUNT_SETUP_SECONDS = 4e-3


def labelling_chunks(count: int, size: int = LABELLING_CHUNK) -> Iterator[tuple[int, int]]:
    return ((start, min(start + size, count)) for start in range(0, count, size))


def gram_seconds(rows: int, columns: int, kernels: int, labellings: int) -> float:
    return rows**2 / 2 * 1e-9 * (0.1 * columns + kernels * (3 + 0.015 * labellings))


def count_seconds(rows: int, columns: int, distances: int, labellings: int) -> float:
    return rows**2 / 2 * 1e-9 * (0.05 * columns + distances * (3 + 0.004 * labellings))


def distance_seconds(rows: int, columns: int, bank: Bank, labellings: int) -> tuple[float, float]:
    """For the bank's distance kernels: with the count engine, and with gram."""
    kernels = sum(kernel._measure in DISTANCES for kernel in bank.templates)
    counting = _COUNT_SETUP_SECONDS + count_seconds(rows, columns, len(bank.distances), labellings)
    return (counting, gram_seconds(rows, columns, kernels, labellings)) if kernels else (0.0, 0.0)


def require_workspace(
    rows: int, kernels: int, labellings: int, threads: int, holds_labels: bool = True
) -> None:
    chunk = min(labellings, LABELLING_CHUNK)
    statistics = 6 * 8 * kernels * labellings  # the sums, and the tests' temporaries
    labels = 2 * rows * chunk / 8 if holds_labels else 0
    per_thread = min(16e6, 16 * rows**2) + 16 * kernels * chunk
    require_memory(
        statistics + labels + threads * per_thread, "Use fewer resamples, kernels, rows or threads."
    )
