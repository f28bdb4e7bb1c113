"""Rows in the native layout (csrc/core/points.hpp)."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _cpu
from .._base.arrays import row_chunks, slices
from .._base.sparse import SparseRows
from .._base.types import Array, Floats, Ints, KernelSpec
from .._kernels.built_in import Kernel, Measure
from .frame import Frame, subtract, subtract_from_sparse
from .runtime import Runtime
from .sparse_measures import cross_measures, paired_measures
from .tiled import TILE_ROWS, Tiles

PANEL_ROWS = 16  # A panel holds this many rows, column by column.
_LINE_BYTES = 64  # Panels start at a cache line.


def aligned_empty(shape: tuple[int, int, int], dtype: type[np.floating]) -> Array:
    size = shape[0] * shape[1] * shape[2] * np.dtype(dtype).itemsize
    raw = np.empty(size + _LINE_BYTES, np.uint8)
    start = -raw.ctypes.data % _LINE_BYTES
    return raw[start : start + size].view(dtype).reshape(shape)


@dataclass(frozen=True)
class Points:
    panels: Any  # The shape is (rows / 16, columns, 16), on the host or on a GPU.
    rows: int
    frame: Frame

    @classmethod
    def of(cls, rows: Array, frame: Frame) -> "Points":
        if isinstance(rows, SparseRows):
            framed_rows = subtract_from_sparse(rows, frame.origin).matrix
            framed_rows.data *= 1 / frame.unit  # These values are a copy.
            return SparsePoints(framed_rows, frame)
        count, columns = rows.shape
        shape = (-(-count // PANEL_ROWS), columns, PANEL_ROWS)
        panels = aligned_empty(shape, np.float32 if frame.is_float32 else np.float64)
        # With a unit that is a power of two, float32 rounds once too.
        stays_narrow = frame.is_float32 and rows.dtype == np.float32 and 2.0**-64 < frame.unit < 2.0**64
        for chunk in row_chunks(count, columns, multiple=PANEL_ROWS):
            framed = rows[chunk] - frame.origin if stays_narrow else subtract(rows[chunk], frame.origin)
            framed *= 1 / frame.unit
            if spare := -len(framed) % PANEL_ROWS:
                framed = np.vstack([framed, np.zeros((spare, columns))])
            first = chunk.start // PANEL_ROWS
            by_panel = framed.reshape(-1, PANEL_ROWS, columns).transpose(0, 2, 1)
            panels[first : first + len(by_panel)] = by_panel
        return cls(panels, count, frame)

    @property
    def columns(self) -> int:
        return int(self.panels.shape[1])

    @property
    def native(self) -> tuple[Any, int]:
        """Return the two arguments by which native code takes these rows."""
        return self.panels, self.rows

    def specs(self, kernels: Sequence[Kernel]) -> list[KernelSpec]:
        return [kernel._spec(self.frame.unit, self.columns) for kernel in kernels]

    def take(self, indices: Ints) -> Array:
        """Return these rows as a (rows, columns) array, in the frame."""
        return np.asarray(self.panels[indices // PANEL_ROWS, :, indices % PANEL_ROWS])

    def subset(self, indices: Ints) -> "Points":
        padded = np.resize(indices, -(-len(indices) // PANEL_ROWS) * PANEL_ROWS)
        panels = self.take(padded).reshape(-1, PANEL_ROWS, self.columns).transpose(0, 2, 1)
        return Points(np.ascontiguousarray(panels), len(indices), self.frame)

    def measures(self, others: "Points", measure: Measure, runner: _cpu.Runner) -> Floats:
        """Return the measure between each of these rows and each of the others, which are on the host."""
        if isinstance(others, SparsePoints):
            return others.sparse(self).measures(others, measure, runner)
        return runner.cross_measures(*self.native, *others.native, measure)

    def kernel_sums(
        self,
        others: "Points",
        specs: list[KernelSpec],
        weights: Floats,
        leave_out_own: bool,
        with_squares: bool,
        runtime: Runtime,
    ) -> tuple[Floats, Floats]:
        """Return weighted sums over the others of each kernel and its square, as (kernels, sets, rows)."""
        return runtime.runner.kernel_sums(
            *self.native, *others.native, specs, weights, leave_out_own, with_squares
        )

    def products(self, others: "Points") -> Floats:
        """Return the inner product of each row with the same row of the others."""
        return np.asarray(np.einsum("pcr,pcr->pr", self.panels, others.panels).ravel()[: self.rows])

    def absolute_sum(self) -> float:
        chunks = row_chunks(len(self.panels), self.panels[0].size)
        return float(sum(np.abs(self.panels[chunk]).sum() for chunk in chunks))

    def on_host(self) -> "Points":
        return self

    def span(self, start: int, stop: int) -> "Points":
        """Return consecutive rows without a copy. `start` is a multiple of PANEL_ROWS."""
        stop = min(stop, self.rows)
        return Points(self.panels[start // PANEL_ROWS : -(-stop // PANEL_ROWS)], stop - start, self.frame)


class SparsePoints(Points):
    """Holds the framed rows as a CSR matrix of float64. Code that asks for the panels gets a dense copy."""

    matrix: Any

    def __init__(self, matrix: Any, frame: Frame) -> None:
        vars(self).update(matrix=matrix, rows=matrix.shape[0], frame=frame)

    def _dense(self, rows: Array) -> Points:
        return Points.of(rows, Frame(np.zeros(rows.shape[1]), 1.0, self.frame.is_float32, 1.0))

    def sparse(self, others: Points) -> "SparsePoints":
        """Return other rows of the same frame in this form."""
        if isinstance(others, SparsePoints):
            return others
        return SparsePoints(
            SparseRows(others.take(np.arange(others.rows)).astype(np.float64)).matrix, self.frame
        )

    @functools.cached_property
    def panels(self) -> Any:
        return self._dense(np.asarray(SparseRows(self.matrix))).panels

    @property
    def columns(self) -> int:
        return int(self.matrix.shape[1])

    def take(self, indices: Ints) -> Array:
        return np.asarray(SparseRows(self.matrix[indices]))

    def subset(self, indices: Ints) -> "SparsePoints":
        return SparsePoints(self.matrix[indices], self.frame)

    def span(self, start: int, stop: int) -> "SparsePoints":
        return SparsePoints(self.matrix[start:stop], self.frame)

    def measures(self, others: Points, measure: Measure, runner: _cpu.Runner) -> Floats:
        def of_dense(a: Array, b: Array) -> Floats:
            return self._dense(a).measures(self._dense(b), measure, runner)

        with np.errstate(over="ignore", invalid="ignore"):  # The caller reports an overflow.
            return cross_measures(self.matrix, self.sparse(others).matrix, measure, of_dense)

    def paired(self, first: Ints, second: Ints, measure: Measure) -> Floats:
        """Return the measure between rows first[i] and second[i]."""
        return paired_measures(self.matrix, first, second, measure)

    def tiles(self, others: Points, specs: Sequence[KernelSpec], runner: _cpu.Runner) -> Tiles:
        """Return the maker of tiles between these rows and the others, for kernels of one measure."""

        def tile(down: slice, across: slice) -> Iterator[Floats]:
            a, b = self.span(down.start, down.stop), others.span(across.start, across.stop)
            measures = a.measures(b, Measure(specs[0][1]), runner)
            return (runner.evaluate([spec], measures.ravel()).reshape(measures.shape) for spec in specs)

        return tile

    def kernel_sums(
        self,
        others: Points,
        specs: list[KernelSpec],
        weights: Floats,
        leave_out_own: bool,
        with_squares: bool,
        runtime: Runtime,
    ) -> tuple[Floats, Floats]:
        sums, squares = np.zeros((2, len(specs), len(weights), self.rows))
        tiles = self.tiles(others, specs, runtime.runner)
        pairs = itertools.product(slices(self.rows, TILE_ROWS), slices(others.rows, TILE_ROWS))
        for down, across in runtime.progress.track(list(pairs)):
            for k, values in enumerate(tiles(down, across)):
                if leave_out_own and down.start == across.start:
                    np.fill_diagonal(values, 0)
                with np.errstate(over="ignore", invalid="ignore"):  # The caller reports an overflow.
                    sums[k, :, down] += np.einsum("wj,ij->wi", weights[:, across], values)
                    if with_squares:
                        squares[k, :, down] += np.einsum("wj,ij,ij->wi", weights[:, across], values, values)
        return sums, squares if with_squares else np.empty(0)

    def products(self, others: Points) -> Floats:
        return np.asarray(self.matrix.multiply(self.sparse(others).matrix).sum(axis=1)).ravel()

    def absolute_sum(self) -> float:
        return float(np.abs(self.matrix.data).sum())
