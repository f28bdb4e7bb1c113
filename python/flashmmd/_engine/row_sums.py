"""Sums one kernel along each row, on the CPU or a GPU, in memory linear in the rows."""

import dataclasses
from dataclasses import dataclass
from typing import Protocol, cast

import numpy as np

from .._base.arrays import row_chunks
from .._base.machine import require_copies
from .._base.seed import Seed, Stream
from .._base.sparse import SparseRows
from .._base.types import Array, Floats, Ints
from .._kernels.built_in import DISTANCES, Energy, Kernel, Linear, Polynomial, Precomputed, ScaledKernel
from .._kernels.own import BlockKernel, DistanceKernel
from .._rows.samples import Samples
from . import costs
from .backend import Rows
from .cpu import HostRows
from .cuda import table
from .cuda.rows import DevicePoints
from .devices import open_backend
from .frame import SAMPLE_ROWS, distance_frame, float32_product_frame, identity_frame, product_frame
from .function_source import FunctionSource
from .gram import MatrixSource
from .plan import choose_device
from .points import PANEL_ROWS, Points, SparsePoints
from .runtime import Runtime
from .sums import require_no_overflow
from .terms import Term, exact_term, float32_term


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


def row_device(rows: Array | Samples, runtime: Runtime) -> str:
    """Return where `kernel_rows` would sum a built-in kernel. An executor's workers take no part."""
    count, columns = (rows.rows, rows.columns) if isinstance(rows, Samples) else rows.shape
    held_on, seconds = (
        rows.device if isinstance(rows, Samples) else None,
        costs.gram_seconds(count, columns, 1, 0),
    )
    is_sparse = rows.stays_sparse if isinstance(rows, Samples) else isinstance(rows, SparseRows)
    return (
        "cpu" if runtime.workers is not None else choose_device(runtime, held_on, 0 if is_sparse else seconds)
    )


def kernel_rows(
    rows: Array | Samples,
    kernel: Kernel,
    runtime: Runtime,
    may_narrow: bool = False,
    data_rows: int | None = None,
) -> KernelRows:
    """Return the pooled rows as the kernel sees them. Those after `data_rows` set neither origin nor unit.

    Linear sees the rows that it sums over from their centre, so that an offset costs no digits. That changes
    no sum whose weights add up to 0. Without `data_rows` it sees all rows so, which leaves MMD² as it is.
    """
    device = (
        "cpu" if isinstance(kernel, Precomputed | BlockKernel | DistanceKernel) else row_device(rows, runtime)
    )
    count, held = rows.rows if isinstance(rows, Samples) else len(rows), _loaded(rows, device, runtime)
    if isinstance(kernel, Precomputed):
        return _MatrixRows(MatrixSource.of(held.on_host(), kernel), runtime)
    if isinstance(kernel, BlockKernel):
        return _MatrixRows(FunctionSource(kernel, held.on_host(), np.arange(count), runtime.runner), runtime)
    extent = held.extent(fixed_order(data_rows or count)[:SAMPLE_ROWS])
    if kernel._measure in DISTANCES:
        allows_float32 = (may_narrow or held.dtype == np.float32) and not isinstance(kernel, DistanceKernel)
        frame = distance_frame(
            extent, allows_float32, kernel.bandwidth if isinstance(kernel, ScaledKernel) else np.inf
        )
    else:
        is_wide = device != "cpu" and table.suits_tensor_cores(len(extent.median), int(device[5:]))
        may_round = is_wide and held.dtype == np.float32 and isinstance(kernel, Polynomial)
        frame = (may_round and float32_product_frame(extent)) or product_frame(extent, [kernel])
    points = held.points(frame)
    if isinstance(kernel, DistanceKernel):
        return _MatrixRows(FunctionSource(kernel, points, np.arange(count), runtime.runner), runtime)
    term = float32_term(kernel, points, 0) if may_narrow and not isinstance(points, SparsePoints) else None
    is_moved = isinstance(kernel, Linear) and data_rows is not None
    queries = held.points(identity_frame(extent)) if is_moved else points
    return (_PointRows if device == "cpu" else _DeviceRows)(queries, points, kernel, runtime, term)


def _loaded(rows: Array | Samples, device: str, runtime: Runtime) -> Rows:
    if device != "cpu":
        return open_backend(device, runtime).load(
            rows if isinstance(rows, Samples) else Samples({"z": rows}), None
        )
    pooled = rows.pooled_as_stored() if isinstance(rows, Samples) else rows
    values = len(pooled.stored_values) if isinstance(pooled, SparseRows) else pooled.size
    require_copies(values + 40 * len(pooled))  # Each row also holds a few dozen sums.
    return HostRows(pooled)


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
        return dataclasses.replace(self, points=points, summed=summed)

    def tail(self, start: int) -> "_PointRows":
        assert start % PANEL_ROWS == 0
        points, summed = self.points.span(start, len(self)), self.summed.span(start, len(self))
        return dataclasses.replace(self, points=points, summed=summed)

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
        specs = a.specs([self.kernel])
        sums, squares = a.kernel_sums(b, specs, weights, leave_out_own, with_squares, self.runtime)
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
        measures = a.measures(b, self.kernel._measure, self.runtime.runner)
        return self._evaluate(measures.ravel()).reshape(a.rows, b.rows)

    def diagonal(self) -> Floats:
        if self.kernel._measure in DISTANCES:
            return np.full(len(self), 0.0 if isinstance(self.kernel, Energy) else 1.0)
        return self._evaluate(self.points.products(self.summed))

    def _evaluate(self, measures: Floats) -> Floats:
        values: Floats = self.runtime.runner.evaluate(self.points.specs([self.kernel]), measures)[0]
        if not isinstance(self.kernel, ScaledKernel):
            require_no_overflow(self.kernel, values)
        return values


@dataclass(frozen=True)
class _DeviceRows(_PointRows):
    def sums(
        self, others: KernelRows, weights: Floats, leave_out_own: bool = False, with_squares: bool = False
    ) -> tuple[Floats, Floats]:
        assert isinstance(others, _DeviceRows)
        a, b = cast(DevicePoints, self.points), cast(DevicePoints, others.summed)
        terms = [(*(self.term or exact_term(a.specs([self.kernel])[0], 0)).spec[:3], np.eye(2))]
        pairs = table.Pairs.DISTINCT if leave_out_own else table.Pairs.ALL
        changes = 1 + np.flatnonzero((weights[:, 1:] != weights[:, :-1]).any(axis=0))
        if len(changes) <= len(weights):  # The weights are constant on a few runs, so one pass serves all.
            by_run = table.sums_by_column(b, a, terms, np.array([0, *changes, b.rows]), pairs)[0]
            sums, squares = np.einsum("wu,ouj->owj", weights[:, [0, *changes]], by_run)
        else:
            passes = [
                table.sums_by_column(b, a, terms, np.array([0, b.rows]), pairs, own)[0] for own in weights
            ]
            sums, squares = np.concatenate(passes, axis=1)
        require_no_overflow(self.kernel, sums, *[squares] * with_squares)
        return sums, squares

    def matrix(self, others: KernelRows) -> Floats:
        assert isinstance(others, _DeviceRows)
        a, b = cast(DevicePoints, self.points), others.summed
        measures = a.runner.cross_measures(*a.native, *b.native, self.kernel._measure)
        return self._evaluate(measures.ravel()).reshape(a.rows, b.rows)

    def diagonal(self) -> Floats:
        a, every = cast(DevicePoints, self.points), np.arange(len(self))
        return self._evaluate(a.runner.pair_measures(*a.native, self.kernel._measure, every, every))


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
