"""Some rows of the table between units, for tests that choose new units among the same rows many times."""

import functools
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from ..._base.arrays import slices
from ..._base.machine import require_copies
from ..._base.types import Floats, Ints, TermSpec
from ..._kernels.bank import Bank
from ..._kernels.built_in import DISTANCES, IDENTITY_SPEC, Measure
from ..._rows.samples import Samples
from .. import costs
from ..backend import Backend
from ..bank_rows import BankRows
from ..cpu import CpuBackend
from ..devices import open_backend
from ..function_source import FunctionSource
from ..gram import PointSource, Source
from ..plan import Plan, choose_device, costed_columns, reads_sparse_rows
from ..points import PANEL_ROWS, Points, aligned_empty
from ..runtime import Runtime
from ..sums import require_none_overflows
from ..terms import Terms, exact_term
from ..tiled import TILE_ROWS
from .pilot import TablePilot

_FEWEST_SENT_PAIRS = 1 << 22  # Fewer pairs are summed here sooner than an executor could be sent them.
_PIECE_ROWS = 1024  # A long run is summed in pieces of this many rows, so that threads can share it.
_STRIP_ENTRIES = 1 << 21  # A strip of the table between runs holds about this many numbers.

# This yields each kernel's values between two lists of the shuffled rows.
_Blocks = Callable[[Ints, Ints], Iterable[Floats]]


@dataclass(frozen=True)
class GatheredRows:
    """Some of the rows, in each form that the kernels read."""

    index: Ints  # These are their places among the shuffled rows.
    points: list[Points]
    padding: int = 0  # This many first rows only fill a panel.


class StripSums:
    """Chooses the bank from all the rows without their labels, and then sums it between any units.

    The sums are of outputs, which `loadings` turns into the kernels less their origins. A bank whose
    bandwidths were all given is summed exactly.
    """

    def __init__(self, samples: Samples, order: Ints, bank: Bank, pairs: float, runtime: Runtime) -> None:
        """`order` shuffles the rows, and about this many `pairs` will be summed in all."""
        bank.require_no_masks(samples.has_booleans)
        is_sparse = samples.stays_sparse and reads_sparse_rows(runtime)
        seconds = costs.table_seconds(pairs, costed_columns(samples, is_sparse), bank.templates)
        gains = bank.reads_data and not is_sparse
        device = choose_device(runtime, samples.device, seconds * gains, bank.function_kernels)
        is_exact, rows = is_sparse or not bank.wanted_distances, samples.rows
        plan = Plan(rows, rows, 0, "table", (), device, is_exact, True, True, 0, seconds, is_sparse)
        plan.announce(runtime, "For less work name a control, or for more machines pass executor=.")
        # The rows stay on the host, where units are chosen. Each pass sends its own to the device.
        self._work = work = BankRows(samples, order, bank, CpuBackend(runtime), plan)
        self.backend, self._places = open_backend(device, runtime), np.argsort(order)
        self._passes: list[tuple[Points, Terms]] = []
        self._blocks: list[tuple[_Blocks, Terms]] = []
        if is_exact:
            work.kernels = work.exact_kernels()
        else:
            pilot = TablePilot.of(work.distance_points, bank.distances, work.backend)
            work.kernels = pilot.kernels(bank)
            smooth = {k: kernel for k, kernel in enumerate(work.kernels) if not work.has_spike(kernel)}
            if fitted := pilot.terms(smooth, bank):
                self._passes.append((work.distance_points, Terms(fitted)))
        done = [k for _, terms in self._passes for k in terms.positions]
        for source, positions in work.sources(work.all_but(done)):
            if isinstance(source, PointSource) and not is_sparse:
                self._passes.append((source.points, Terms(list(map(exact_term, source.specs, positions)))))
            else:
                work.warn_if_kept_here(positions[0], "a table of its own")
                terms = Terms([exact_term(IDENTITY_SPEC, position) for position in positions])
                self._blocks.append((functools.partial(_block_values, source, runtime), terms))
        every = Terms([term for _, terms in (*self._passes, *self._blocks) for term in terms.terms])
        self.kernels, self._mean_origin = work.kernels, every.origins.mean()
        self.loadings = every.by_kernel(np.eye(every.outputs))[np.argsort(every.positions)]

    @property
    def rows_vary(self) -> bool:
        return bool(np.count_nonzero(self._work.extent.gaps) > 2)

    def gather(self, rows: Ints, behind: GatheredRows | None = None) -> GatheredRows:
        """Return these of the caller's rows, followed by any that were gathered before."""
        padding = 0 if behind is None else -len(rows) % PANEL_ROWS
        index = self._places[np.concatenate([rows[:1].repeat(padding), rows])]
        gathered = [points.subset(index) for points, _ in self._passes]
        if behind is None:
            return GatheredRows(index, gathered)
        joined = []
        for front, back in zip(gathered, behind.points, strict=True):
            shape = len(front.panels) + len(back.panels), front.columns, PANEL_ROWS
            panels = np.concatenate(
                [front.panels, back.panels], out=aligned_empty(shape, back.panels.dtype.type)
            )
            joined.append(replace(front, panels=panels, rows=front.rows + back.rows))
        return GatheredRows(np.concatenate([index, behind.index]), joined, padding)

    def strip(self, rows: GatheredRows, sizes: Ints, units: range) -> Floats:
        """Return those rows of the upper triangular table between units of these sizes.

        The shape is (outputs, len(units), len(sizes)). Rows beyond the last unit are ignored.
        """
        skipped = int(rows.padding > 0)
        starts = np.cumsum(np.concatenate([[0, rows.padding][: 1 + skipped], sizes]))
        units = range(units.start + skipped, units.stop + skipped)
        require_copies(4 * self.loadings.shape[1] * len(units) * len(sizes), "Use fewer kernels.")
        parts = [
            _strip(self.backend, points.span(0, int(starts[-1])), terms.specs, starts, units)
            for points, (_, terms) in zip(rows.points, self._passes, strict=True)
        ]
        parts += [
            _tiled_strip(blocks, terms.outputs, rows.index, starts, units) for blocks, terms in self._blocks
        ]
        sums = (parts[0] if len(parts) == 1 else np.concatenate(parts))[..., skipped:]
        if not np.isfinite(sums).all():
            is_lost = ~np.isfinite(sums).all(axis=(1, 2))
            require_none_overflows(self.kernels, np.where(self.loadings[:, is_lost].any(axis=1), np.inf, 0))
        return sums

    def of_mean_kernel(self, by_output: Floats) -> Floats:
        """Return the sums of the mean of the bank's kernels, from the outputs' along the first axis."""
        return np.asarray(np.einsum("o,o...->...", self.loadings.mean(axis=0), by_output))

    def between(self, runs: list[Ints]) -> Floats:
        """Return the mean kernel's sums over the ordered pairs of different rows, for each two runs."""
        pieces = [[part.stop - part.start for part in slices(len(run), _PIECE_ROWS)] for run in runs]
        sizes, counts = np.array([*itertools.chain(*pieces)]), list(map(len, pieces))
        run_of_piece, first_pieces = np.repeat(range(len(runs)), counts), np.cumsum([0, *counts[:-1]])
        require_copies(5 * len(runs) ** 2, "Use fewer groups, or name a control.")
        rows, sums = self.gather(np.concatenate(runs)), np.zeros((len(runs), len(runs)))
        step = max(1, _STRIP_ENTRIES // (len(sizes) * self.loadings.shape[1]))
        for part in self.backend.runtime.progress.track(slices(len(sizes), step)):
            strip = self.of_mean_kernel(self.strip(rows, sizes, range(part.start, part.stop)))
            np.add.at(sums, run_of_piece[part], np.add.reduceat(strip, first_pieces, axis=1))
        return sums + sums.T

    def own_values(self) -> Floats:
        """Return the mean kernel, less its origin, between each of the caller's rows and itself."""
        is_constant = all(kernel._measure in DISTANCES for kernel in self.kernels)
        places = self._places[:1] if is_constant else self._places
        values = self._work.values(places, places).mean(axis=0) - self._mean_origin
        return np.broadcast_to(values, len(self._places))


def _strip(backend: Backend, points: Points, terms: list[TermSpec], starts: Ints, units: range) -> Floats:
    runtime = backend.runtime
    pairs = (np.diff(starts) * (points.rows - starts[:-1].astype(np.float64)))[units.start : units.stop]
    if runtime.workers is None and backend.name != "cpu":
        from ..cuda import table
        from ..cuda.backend import CudaBackend

        assert isinstance(backend, CudaBackend)
        return backend.tables_on_host(table.unit_table(backend.held(points), terms, starts, units)[0])
    if runtime.workers is None or (backend.name == "cpu" and pairs.sum() < _FEWEST_SENT_PAIRS):
        return runtime.runner.unit_table(*points.native, terms, starts, units.start, units.stop, 0)[0]
    from ..cluster import tiles
    from ..cluster.backend import ClusterBackend

    assert isinstance(backend, ClusterBackend)
    seconds = costs.term_seconds(pairs.sum(), points.columns, terms) / backend.table_speed
    parts = tiles.even_ranges(pairs, tiles.job_count(seconds, backend.workers.slots()), 1)
    job = backend._table_job("unit_table", points, terms, starts)
    results = backend.workers.each(job, [units[part.start : part.stop] for part in parts], [points.panels])
    return np.concatenate([result[0] for result in results], axis=1)


def _block_values(source: Source, runtime: Runtime, first: Ints, second: Ints) -> Iterable[Floats]:
    if isinstance(source, PointSource):
        a, b = source.points.subset(first), source.points.subset(second)
        measures = a.measures(b, Measure(source.specs[0][1]), runtime.runner)
        return (
            runtime.runner.evaluate([spec], measures.ravel()).reshape(a.rows, -1) for spec in source.specs
        )
    values = source.block(source.index[first], source.index[second])
    if isinstance(source, FunctionSource) and first[0] == second[0]:
        source.require_symmetric(values[:, : len(first)])
    return [values]


def _tiled_strip(blocks: _Blocks, kernels: int, index: Ints, starts: Ints, units: range) -> Floats:
    """Return the strip of kernels that the native pass cannot sum: the caller's own, or on sparse rows."""
    unit_of_row = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    sums, stop = np.zeros((kernels, len(units), len(starts) - 1)), int(starts[units.stop])
    for row in range(starts[units.start], stop, TILE_ROWS):
        down = slice(row, min(row + TILE_ROWS, stop))
        row_units, row_starts = np.unique(unit_of_row[down] - units.start, return_index=True)
        for column in range(row, starts[-1], TILE_ROWS):
            across = slice(column, min(column + TILE_ROWS, starts[-1]))
            column_units, column_starts = np.unique(unit_of_row[across], return_index=True)
            for own, values in zip(sums, blocks(index[down], index[across]), strict=True):
                with np.errstate(over="ignore", invalid="ignore"):  # The caller reports an overflow.
                    by_column = np.add.reduceat(
                        np.triu(values, 1) if row == column else values, column_starts, 1
                    )
                    own[np.ix_(row_units, column_units)] += np.add.reduceat(by_column, row_starts)
    return sums
