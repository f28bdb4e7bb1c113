"""The table engine: one pass without labels, after which a labelling costs the same whatever the rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ... import _cpu
from ..._base.machine import require_copies
from ..._base.types import Floats, Ints, Words
from ..._kernels.built_in import IDENTITY_SPEC
from ..._units.design import Design
from ..._units.design_labellings import of_units
from ..._units.labellings import Labellings
from .. import costs
from ..cpu import CpuBackend
from ..function_source import TILE_ROWS, FunctionSource
from ..gram import MatrixSource
from ..points import Points
from ..runtime import Runtime
from ..sums import PairSums
from ..terms import Terms, exact_term


def unit_layout(design: Design) -> tuple[Ints, Ints]:
    """The rows unit after unit, and where each unit starts among them."""
    order = np.argsort(design.unit_of_row.astype(np.uint16), kind="stable")
    return order, np.concatenate([[0], np.cumsum(design.sizes)])


def split_and_both(tables: Floats, words: Words, runner: _cpu.Runner) -> tuple[Floats, Floats]:
    """As in PairSums, for labellings of units. Entry (a, c), a <= c, sums the pairs between those units."""
    units = np.arange(tables.shape[1])
    split, both = np.concatenate([runner.gram_of_matrix(table, units, words)[:2] for table in tables], axis=1)
    return split, both + runner.marked_sums(np.einsum("kaa->ka", tables).copy(), words)


def _chunks(labellings: Labellings, runner: _cpu.Runner) -> Iterator[tuple[slice, Words]]:
    for start, stop in costs.labelling_chunks(labellings.count):
        yield slice(start, stop), labellings.words(runner, start, stop)


def table_sums(tables: Floats, labellings: Labellings, runner: _cpu.Runner) -> tuple[Floats, Floats]:
    """`split_and_both` under all the labellings."""
    split, both = np.empty((2, len(tables), labellings.count))
    for chunk, words in _chunks(of_units(labellings), runner):
        split[:, chunk], both[:, chunk] = split_and_both(tables, words, runner)
    return split, both


def unit_sums(scores: Floats, labellings: Labellings, runner: _cpu.Runner) -> Floats:
    """From (any, units) to their sums over the marked units, as (any, labellings)."""
    scores = np.ascontiguousarray(scores)
    return np.hstack(
        [runner.marked_sums(scores, words) for _, words in _chunks(of_units(labellings), runner)]
    )


def ordered_sums(tables: Floats, weights: Floats) -> Floats:
    """(tables, weight sets, units): over each unit's rows, their weighted sums over all other rows."""
    return np.asarray(np.einsum("kac,wc->kwa", tables, weights) + np.einsum("kca,wc->kwa", tables, weights))


class Pass(Protocol):
    """What one pass keeps of some kernels."""

    @property
    def terms(self) -> Terms: ...

    @property
    def totals(self) -> Floats:
        """Each output's sum over all pairs."""

    @property
    def features(self) -> Floats:
        """Each feature's sum over all pairs."""

    def sums(self, words: Words, runtime: Runtime) -> tuple[Floats, Floats]:
        """Each output's `split` and `both`."""


@dataclass(frozen=True)
class UnitTable:
    terms: Terms
    tables: Floats  # (outputs, units, units), upper triangular
    features: Floats

    @classmethod
    def of(cls, points: Points, terms: Terms, design: Design, backend: CpuBackend) -> "UnitTable":
        order, starts = unit_layout(design)
        require_copies(terms.outputs * len(starts) ** 2, "Use fewer kernels.")
        tables, features = backend.unit_table(points.subset(order), terms.specs, starts)
        return cls(terms, tables, features.sum(axis=0))

    @classmethod
    def of_blocks(
        cls, source: MatrixSource | FunctionSource, position: int, design: Design, runtime: Runtime
    ) -> "UnitTable":
        """For a kernel whose values come from the caller."""
        order, starts = unit_layout(design)
        table, squares = np.zeros((len(starts) - 1,) * 2), 0.0
        tiles = [
            (source.index[rows], *np.unique(design.unit_of_row[rows], return_index=True))
            for rows in np.split(order, range(TILE_ROWS, len(order), TILE_ROWS))
        ]
        for j, (columns, column_units, column_starts) in enumerate(tiles):
            for i, (rows, row_units, row_starts) in enumerate(tiles[: j + 1]):
                values = source.block(rows, columns)
                if i == j and isinstance(source, FunctionSource):
                    source.require_symmetric(values)
                values = np.triu(values, 1) if i == j else values
                with np.errstate(over="ignore", invalid="ignore"):  # the caller reports an overflow
                    squares += np.einsum("ij,ij->", values, values)
                    by_column = np.add.reduceat(values, column_starts, axis=1)
                    table[np.ix_(row_units, column_units)] += np.add.reduceat(by_column, row_starts)
            runtime.progress.report(((j + 1) / len(tiles)) ** 2)
        return cls(Terms([exact_term(IDENTITY_SPEC, position)]), table[None], np.array([0, squares]))

    @property
    def totals(self) -> Floats:
        return np.asarray(self.tables.sum(axis=(1, 2)))

    def sums(self, words: Words, runtime: Runtime) -> tuple[Floats, Floats]:
        return split_and_both(self.tables, words, runtime.runner)


@dataclass(frozen=True)
class RowTotals:
    """For a small sample beside a large one: each row's total, and each labelling's own pairs."""

    terms: Terms
    points: Points
    by_row: Floats  # (outputs, rows)
    features: Floats
    marked: int

    @classmethod
    def of(cls, points: Points, terms: Terms, marked: int, backend: CpuBackend) -> "RowTotals":
        require_copies(terms.outputs * points.rows, "Use fewer kernels.")
        sums, features = backend.sums_by_row(points, terms.specs, np.array([0, points.rows]))
        return cls(terms, points, sums[:, 0], features.sum(axis=0) / 2, marked)

    @property
    def totals(self) -> Floats:
        return np.asarray(self.by_row.sum(axis=1) / 2)

    def sums(self, words: Words, runtime: Runtime) -> tuple[Floats, Floats]:
        points = self.points
        both, either = runtime.runner.sums_of_marked(
            points.panels, points.rows, self.terms.specs, self.by_row, words
        )
        return either - 2 * both, both


def fill_sums(
    passes: list[Pass], labellings: Labellings, rows: int, runtime: Runtime, sums: PairSums
) -> None:
    """At the positions of the passes' kernels."""
    with np.errstate(over="ignore", invalid="ignore"):  # the caller reports an overflow
        for found in passes:
            terms, own = found.terms, found.terms.positions
            sums.total[own], sums.origin[own] = terms.by_kernel(found.totals), terms.origins
            sums.squares[own] = terms.squares(found.features, rows * (rows - 1) / 2)
            # A kernel that was summed from its origin rounds only with what is left of it.
            sums.nonzero_share[own] = terms.origins != 1
        has_units = isinstance(passes[0], UnitTable)
        chunks = _chunks(of_units(labellings) if has_units else labellings, runtime.runner)
        for chunk, words in runtime.progress.track(chunks, -(-labellings.count // costs.LABELLING_CHUNK)):
            for found in passes:
                split, both = map(found.terms.by_kernel, found.sums(words, runtime))
                sums.split[found.terms.positions, chunk], sums.both[found.terms.positions, chunk] = (
                    split,
                    both,
                )
