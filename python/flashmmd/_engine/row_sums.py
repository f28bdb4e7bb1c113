"""Sums one kernel along each row, on the CPU and in memory linear in the rows."""

import dataclasses
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .._base.arrays import row_chunks
from .._base.machine import require_copies
from .._base.seed import Seed, Stream
from .._base.types import Array, Floats, Ints
from .._kernels.built_in import DISTANCES, Energy, Kernel, Linear, Precomputed, ScaledKernel
from .._kernels.own import BlockKernel, DistanceKernel
from .frame import SAMPLE_ROWS, Extent, distance_frame, identity_frame, product_frame
from .function_source import FunctionSource
from .gram import MatrixSource
from .points import PANEL_ROWS, Points
from .runtime import Runtime
from .sums import require_no_overflow
from .terms import Term, float32_term


def fixed_order(rows: int) -> Ints:
    """Return a shuffle that is the same on every call, so that results repeat without a seed."""
    return Seed(0).generator(Stream.ROW_ORDER).permutation(rows)


class KernelRows(Protocol):
    """Rows as a kernel sees them. Only rows taken from one `kernel_rows` call can be paired."""

    def __len__(self) -> int: ...

    def take(self, positions: Ints) -> "KernelRows": ...

    def tail(self, start: int) -> "KernelRows":
        """Return the rows from a multiple of PANEL_ROWS on, without a copy."""

    def sums(
        self, others: "KernelRows", weights: Floats, leave_out_own: bool = False, with_squares: bool = False
    ) -> tuple[Floats, Floats]:
        """Return the sums over j of weights[w, j] times k(row i, others[j]), and times k², as (W, rows)."""

    def matrix(self, others: "KernelRows") -> Floats: ...

    def diagonal(self) -> Floats: ...


def kernel_rows(
    rows: Array, kernel: Kernel, runtime: Runtime, may_narrow: bool = False, data_rows: int | None = None
) -> KernelRows:
    """Return the rows as the kernel sees them. Those after `data_rows` set neither origin nor unit.

    Linear sees the rows that it sums over from their centre, so that an offset costs no digits. That changes
    no sum whose weights add up to 0. Without `data_rows` it sees all rows so, which leaves MMD² as it is.
    """
    if isinstance(kernel, Precomputed):
        return _MatrixRows(MatrixSource.of(rows, kernel), runtime)
    if isinstance(kernel, BlockKernel):
        return _MatrixRows(FunctionSource(kernel, rows, np.arange(len(rows)), runtime.runner), runtime)
    # Each row also holds a few dozen sums and kernel values.
    require_copies(len(rows) * (rows.shape[1] + 40))
    extent = Extent.of(rows, fixed_order(data_rows or len(rows))[:SAMPLE_ROWS])
    if kernel._measure in DISTANCES:
        allows_float32 = (may_narrow or rows.dtype == np.float32) and not isinstance(kernel, DistanceKernel)
        bandwidth = kernel.bandwidth if isinstance(kernel, ScaledKernel) else np.inf
        points = Points.of(rows, distance_frame(extent, allows_float32, bandwidth))
    else:
        points = Points.of(rows, product_frame(extent, [kernel]))
    if isinstance(kernel, DistanceKernel):
        return _MatrixRows(FunctionSource(kernel, points, np.arange(len(rows)), runtime.runner), runtime)
    term = float32_term(kernel, points, 0) if may_narrow else None
    is_moved = isinstance(kernel, Linear) and data_rows is not None
    queries = Points.of(rows, identity_frame(extent)) if is_moved else points
    return _PointRows(queries, points, kernel, runtime, term)


@dataclass(frozen=True)
class _PointRows:
    points: Points
    summed: Points  # These are the same rows, as they serve for the `others` of a sum.
    kernel: Kernel
    runtime: Runtime
    term: Term | None  # With this, the table engine may sum the kernel in float32.

    def __len__(self) -> int:
        return self.points.rows

    def take(self, positions: Ints) -> "_PointRows":
        points = self.points.subset(positions)
        summed = points if self.summed is self.points else self.summed.subset(positions)
        return _PointRows(points, summed, self.kernel, self.runtime, self.term)

    def tail(self, start: int) -> "_PointRows":
        assert start % PANEL_ROWS == 0
        points, summed = self.points.span(start, len(self)), self.summed.span(start, len(self))
        return _PointRows(points, summed, self.kernel, self.runtime, self.term)

    def sums(
        self, others: KernelRows, weights: Floats, leave_out_own: bool = False, with_squares: bool = False
    ) -> tuple[Floats, Floats]:
        assert isinstance(others, _PointRows)
        a, b = self.points, others.summed
        changes = 1 + np.flatnonzero((weights[:, 1:] != weights[:, :-1]).any(axis=0))
        if self.term is not None and len(changes) <= 1 and leave_out_own == (a is b):
            by_run = self._sums_by_run(self.term, b, np.array([0, *changes, b.rows]))
            sums, squares = np.einsum("wu,ouj->owj", weights[:, [0, *changes]], by_run)
            return sums, squares
        runner, specs = self.runtime.runner, a.specs([self.kernel])
        sums, squares = runner.kernel_sums(*a.native, *b.native, specs, weights, leave_out_own, with_squares)
        require_no_overflow(self.kernel, sums, squares)
        return sums[0], squares[0] if with_squares else squares

    def _sums_by_run(self, term: Term, b: Points, starts: Ints) -> Floats:
        """Return the sums of the kernel and of its square over these runs of b's rows: (2, runs, rows)."""
        a, first = self.points, 0 if self.points is b else PANEL_ROWS * len(b.panels)
        panels, stop = np.concatenate([b.panels, a.panels]) if first else a.panels, first + a.rows
        with_square = (*term.spec[:3], np.eye(2))
        return self.runtime.runner.sums_by_row(panels, stop, [with_square], starts, first, stop)[0]

    def matrix(self, others: KernelRows) -> Floats:
        assert isinstance(others, _PointRows)
        a, b = self.points, others.summed
        measures = self.runtime.runner.cross_measures(*a.native, *b.native, self.kernel._measure)
        return self._evaluate(measures.ravel()).reshape(a.rows, b.rows)

    def diagonal(self) -> Floats:
        if self.kernel._measure in DISTANCES:
            return np.full(len(self), 0.0 if isinstance(self.kernel, Energy) else 1.0)
        products = np.einsum("pcr,pcr->pr", self.points.panels, self.summed.panels)
        return self._evaluate(products.ravel()[: len(self)])

    def _evaluate(self, measures: Floats) -> Floats:
        values: Floats = self.runtime.runner.evaluate(self.points.specs([self.kernel]), measures)[0]
        if not isinstance(self.kernel, ScaledKernel):
            require_no_overflow(self.kernel, values)
        return values


@dataclass(frozen=True)
class _MatrixRows:
    source: MatrixSource | FunctionSource
    runtime: Runtime

    def __len__(self) -> int:
        return len(self.source.index)

    def take(self, positions: Ints | slice) -> "_MatrixRows":
        return _MatrixRows(dataclasses.replace(self.source, index=self.source.index[positions]), self.runtime)

    def tail(self, start: int) -> "_MatrixRows":
        return self.take(slice(start, None))

    def sums(
        self, others: KernelRows, weights: Floats, leave_out_own: bool = False, with_squares: bool = False
    ) -> tuple[Floats, Floats]:
        sums = np.empty((len(weights), len(self)))
        squares = np.empty(sums.shape if with_squares else 0)
        for chunk in self.runtime.progress.track(row_chunks(len(self), len(others))):
            values = self.take(chunk).matrix(others)
            if leave_out_own:
                np.fill_diagonal(values[:, chunk.start :], 0)
            sums[:, chunk] = np.einsum("wj,ij->wi", weights, values)
            if with_squares:
                squares[:, chunk] = np.einsum("wj,ij,ij->wi", weights, values, values)
        if not (np.isfinite(sums).all() and np.isfinite(squares).all()):
            raise ValueError("Sums of the kernel overflow. Rescale its values.")
        return sums, squares

    def matrix(self, others: KernelRows) -> Floats:
        assert isinstance(others, _MatrixRows)
        return self.source.block(self.source.index, others.source.index)

    def diagonal(self) -> Floats:
        return self.source.paired(self.source.index, self.source.index)
