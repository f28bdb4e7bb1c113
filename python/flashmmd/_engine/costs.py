"""Rough costs, from which plans are made.

Times are core-seconds on an AVX2 processor. They ignore the actual machine, so that the choice of engine
is the same everywhere.
"""

from collections.abc import Iterator, Sequence

from .._base.machine import STATISTIC_BYTES, require_memory
from .._base.types import TermSpec
from .._kernels.built_in import DISTANCES, Gaussian, Kernel, Measure
from .terms import TermKind

LABELLING_CHUNK = 4096  # Labellings go through the engines this many at a time, which bounds the workspaces.
_COUNT_SETUP_SECONDS = 4e-3  # The count engine's pilot and bins take this long.
_SWEEP_SETUP_SECONDS = 1e-4  # The sweep engine takes this long to prepare each kernel.
_USUAL_NODES = 200  # The sweep visits about this many nodes for a Gaussian in a default bank.
_USUAL_TABLES = 16  # The moments of two distances leave about this many tables of any smooth bank.
_LARGE_TILE_ROWS = 7168  # From this many rows on, choose_grid in csrc/cpu/count.cpp takes larger tiles.


def labelling_chunks(count: int, size: int = LABELLING_CHUNK) -> Iterator[tuple[int, int]]:
    return ((start, min(start + size, count)) for start in range(0, count, size))


def gram_seconds(rows: int, columns: int, kernels: int, labellings: int) -> float:
    return rows**2 / 2 * 1e-9 * (0.1 * columns + kernels * (3 + 0.015 * labellings))


def count_seconds(rows: int, columns: int, distances: int, labellings: int) -> float:
    return rows**2 / 2 * 1e-9 * (0.05 * columns + distances * (3 + 0.004 * labellings))


def walk_seconds(rows: int, nodes: int, kernels: int, is_smooth: bool, labellings: int) -> float:
    """Return the time of one pass of the sweep engine, which takes labellings 64 at a time."""
    per_row, per_step = (0.7, 2.5) if is_smooth else (0.2, 0.12)
    return -(-labellings // 64) * 64e-9 * (per_row * rows + per_step * nodes * kernels)


def sweep_seconds(rows: int, kernels: Sequence[Kernel], labellings: int) -> float:
    smooth = sum(isinstance(kernel, Gaussian) for kernel in kernels)
    plain, nodes = len(kernels) - smooth, min(rows, _USUAL_NODES)
    walks = ((rows, plain, False), (nodes, smooth, True))
    setup = _SWEEP_SETUP_SECONDS * (4 + len(kernels))
    setup += 1e-9 * (rows * (150 + 20 * plain) + 1000 * nodes * smooth)
    return setup + sum(walk_seconds(rows, *walk, labellings) for walk in walks if walk[1])


def pair_seconds(rows: int, columns: int, kernels: Sequence[Kernel], labellings: int) -> tuple[float, float]:
    """Return the time that the distance kernels among these take with the count engine, and with gram."""
    measures = [kernel._measure for kernel in kernels if kernel._measure in DISTANCES]
    counting = _COUNT_SETUP_SECONDS + count_seconds(rows, columns, len(set(measures)), labellings)
    return (counting, gram_seconds(rows, columns, len(measures), labellings)) if measures else (0.0, 0.0)


def table_seconds(pairs: float, columns: int, kernels: Sequence[Kernel]) -> float:
    """Return the time before the terms are known, on the guess that moments resolve the distance kernels."""
    measures = [kernel._measure for kernel in kernels]
    distances = len(set(measures) & set(DISTANCES))
    others = sum(10 if m == Measure.BLOCK else 2 for m in measures if m not in DISTANCES)
    return pairs * 1e-9 * (0.03 * columns * max(distances, 1) + 0.5 * distances + others)


def term_seconds(pairs: float, columns: int, terms: Sequence[TermSpec]) -> float:
    per_feature = {TermKind.EXACT: 0.5, TermKind.EXPONENTIAL: 0.15, TermKind.MOMENTS: 0.04}
    features = sum(per_feature[TermKind(kind)] * weights.shape[1] for kind, _, _, weights in terms)
    return pairs * 1e-9 * (0.03 * columns * len({spec[1] for _, spec, _, _ in terms}) + features)


def table_permuting_seconds(units: int, kernels: int, labellings: int) -> float:
    return gram_seconds(units, 0, min(kernels, _USUAL_TABLES), labellings)


def table_bytes(rows: int, units: int, kernels: int, labellings: int) -> float:
    entries = units**2 if units < rows else rows
    labels = units * min(labellings, LABELLING_CHUNK) / 4
    return STATISTIC_BYTES * kernels * labellings + labels + 16 * min(kernels, _USUAL_TABLES) * entries


def workspace_bytes(
    rows: int, kernels: int, labellings: int, threads: int, holds_labels: bool = True
) -> float:
    """Return the memory of the engines that read every row's labels."""
    chunk = min(labellings, LABELLING_CHUNK)
    labels = 2 * rows * chunk / 8 if holds_labels else 0
    per_thread = min(16e6 if rows < _LARGE_TILE_ROWS else 48e6, 16 * rows**2) + 16 * kernels * chunk
    return STATISTIC_BYTES * kernels * labellings + labels + threads * per_thread


def require_bytes(size: float) -> None:
    require_memory(size, "Use fewer resamples, kernels, rows or threads.")


def require_workspace(rows: int, kernels: int, labellings: int, threads: int) -> None:
    require_bytes(workspace_bytes(rows, kernels, labellings, threads))
