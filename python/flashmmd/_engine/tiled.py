"""Passes over the pairs for kernels whose values are made a tile at a time, outside the native engines."""

import itertools
from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np

from .._base.arrays import slices
from .._base.types import Floats, Ints, Words
from .._units.labellings import WORD_ROWS
from .runtime import Runtime

TILE_ROWS = 512  # This is a multiple of kStripColumns, as the divide between two tiles must be.

# This yields each kernel's values between two runs of rows.
Tiles: TypeAlias = Callable[[slice, slice], Iterable[Floats]]


def _pairs(rows: int, runtime: Runtime) -> Iterable[tuple[slice, slice]]:
    pairs = itertools.combinations_with_replacement(slices(rows, TILE_ROWS), 2)
    return runtime.progress.track(list(pairs))


def tiled_gram(
    tiles: Tiles, kernels: int, rows: int, labels: Words, runtime: Runtime
) -> tuple[Floats, Floats, Floats]:
    """Return what `Backend.gram` does."""
    joint = np.zeros((2 * TILE_ROWS, 2 * TILE_ROWS))  # This spans two tiles. One corner is read.
    total, lost = np.zeros((2, kernels, 2 * labels.shape[1] + 2))
    for down, across in _pairs(rows, runtime):
        words = [labels[s.start // WORD_ROWS : (s.start + TILE_ROWS) // WORD_ROWS] for s in (down, across)]
        for k, values in enumerate(tiles(down, across)):
            if down == across:
                sums = runtime.runner.gram_of_matrix(values, np.arange(len(values)), words[0])
            else:
                joint[:TILE_ROWS, TILE_ROWS : TILE_ROWS + values.shape[1]] = values
                both = np.arange(TILE_ROWS + values.shape[1]), np.vstack(words)
                sums = runtime.runner.gram_of_matrix(joint, *both, TILE_ROWS)
            # Kahan's summation keeps many tiles from parting true ties.
            with np.errstate(over="ignore", invalid="ignore"):  # The caller reports an overflow.
                term = np.concatenate(sums, axis=None) - lost[k]
                total[k], lost[k] = total[k] + term, (total[k] + term - total[k]) - term
    split, both_marked, moments = np.split(total, [labels.shape[1], 2 * labels.shape[1]], axis=1)
    return split, both_marked, moments


def tiled_table(tiles: Tiles, kernels: int, starts: Ints, runtime: Runtime) -> tuple[Floats, Floats]:
    """Return each kernel's table between the units that begin at `starts`, and its sum of squares."""
    units = len(starts) - 1
    unit_of_row = np.repeat(np.arange(units), np.diff(starts))
    tables, squares = np.zeros((kernels, units, units)), np.zeros(kernels)
    for down, across in _pairs(len(unit_of_row), runtime):
        row_units, row_starts = np.unique(unit_of_row[down], return_index=True)
        column_units, column_starts = np.unique(unit_of_row[across], return_index=True)
        for k, whole in enumerate(tiles(down, across)):
            values = np.triu(whole, 1) if down == across else whole
            with np.errstate(over="ignore", invalid="ignore"):  # The caller reports an overflow.
                squares[k] += np.einsum("ij,ij->", values, values)
                by_column = np.add.reduceat(values, column_starts, axis=1)
                tables[k][np.ix_(row_units, column_units)] += np.add.reduceat(by_column, row_starts)
    return tables, squares
