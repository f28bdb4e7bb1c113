"""Rough costs, which choose the engine, pace the progress bar and refuse what cannot fit.

Times are core-seconds on an AVX2 processor. They ignore the actual machine, so that the choice of engine
is the same everywhere.
"""

from collections.abc import Iterator, Sequence

from .._bank import Bank
from .._kernels import DISTANCES, Gaussian, Kernel
from .._machine import require_memory
from .exponentials import has_terms

# Labellings go through the engines this many at a time, which bounds the workspaces.
LABELLING_CHUNK = 4096
_COUNT_SETUP_SECONDS = 4e-3
_SWEEP_SETUP_SECONDS = 1e-4
_USUAL_NODES = 200  # of a Gaussian in a default bank
_NEGLIGIBLE_SHARE = 0.1
_LARGE_TILE_ROWS = 7168  # see choose_grid in csrc/cpu/count.cpp


def labelling_chunks(count: int, size: int = LABELLING_CHUNK) -> Iterator[tuple[int, int]]:
    return ((start, min(start + size, count)) for start in range(0, count, size))


def gram_seconds(rows: int, columns: int, kernels: int, labellings: int) -> float:
    return rows**2 / 2 * 1e-9 * (0.1 * columns + kernels * (3 + 0.015 * labellings))


def count_seconds(rows: int, columns: int, distances: int, labellings: int) -> float:
    return rows**2 / 2 * 1e-9 * (0.05 * columns + distances * (3 + 0.004 * labellings))


def walk_seconds(rows: int, nodes: int, kernels: int, is_smooth: bool, labellings: int) -> float:
    """One pass of the sweep engine, which takes labellings 64 at a time."""
    per_row, per_step = (0.7, 2.5) if is_smooth else (0.2, 0.12)
    return -(-labellings // 64) * 64e-9 * (per_row * rows + per_step * nodes * kernels)


def _sweep_seconds(rows: int, kernels: Sequence[Kernel], labellings: int) -> float:
    smooth = sum(isinstance(kernel, Gaussian) for kernel in kernels)
    plain, nodes = len(kernels) - smooth, min(rows, _USUAL_NODES)
    walks = ((rows, plain, False), (nodes, smooth, True))
    return (
        _SWEEP_SETUP_SECONDS * (4 + len(kernels))
        + 1e-9 * (rows * (150 + 20 * plain) + 1000 * nodes * smooth)
        + sum(walk_seconds(rows, *walk, labellings) for walk in walks if walk[1])
    )


def _pair_seconds(rows: int, columns: int, kernels: Sequence[Kernel], labellings: int) -> tuple[float, float]:
    measures = [kernel._measure for kernel in kernels if kernel._measure in DISTANCES]
    counting = _COUNT_SETUP_SECONDS + count_seconds(rows, columns, len(set(measures)), labellings)
    return (counting, gram_seconds(rows, columns, len(measures), labellings)) if measures else (0.0, 0.0)


def distance_seconds(rows: int, columns: int, bank: Bank, labellings: int) -> tuple[float, float]:
    """For the bank's distance kernels: with the count engine, and with gram."""
    return _pair_seconds(rows, columns, bank.templates, labellings)


def auto_plan(rows: int, columns: int, bank: Bank, labellings: int, is_test: bool) -> tuple[list[int], float]:
    """The positions of the kernels that engine="auto" sweeps, and its time for all the distance kernels."""

    def by_pairs(kernels: Sequence[Kernel]) -> float:
        counting, direct = _pair_seconds(rows, columns, kernels, labellings)
        return min(counting, direct) if is_test else direct

    kernels = bank.templates
    swept = [k for k, kernel in enumerate(kernels) if columns == 1 and has_terms(kernel)]
    if swept:
        sweeping = _sweep_seconds(rows, [kernels[k] for k in swept], labellings)
        others = by_pairs([kernel for kernel in kernels if not has_terms(kernel)])
        # Even where the others' count pass would serve all, a cheap sweep spares some a fall to gram.
        if sweeping < by_pairs(kernels) - (1 - _NEGLIGIBLE_SHARE) * others:
            return swept, sweeping + others
    return [], by_pairs(kernels)


def require_workspace(
    rows: int, kernels: int, labellings: int, threads: int, holds_labels: bool = True
) -> None:
    chunk = min(labellings, LABELLING_CHUNK)
    statistics = 6 * 8 * kernels * labellings  # the sums, and the tests' temporaries
    labels = 2 * rows * chunk / 8 if holds_labels else 0
    per_thread = min(16e6 if rows < _LARGE_TILE_ROWS else 48e6, 16 * rows**2) + 16 * kernels * chunk
    require_memory(
        statistics + labels + threads * per_thread, "Use fewer resamples, kernels, rows or threads."
    )
