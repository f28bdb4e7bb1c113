"""The table engine: one pass without labels, after which a labelling costs the same whatever the rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ... import _cpu
from ..._base.machine import require_copies
from ..._base.types import Floats, Ints, Words
from ..._kernels.built_in import IDENTITY_SPEC
from ..._units.design import Design
from ..._units.design_labellings import labellings_by_unit
from ..._units.labellings import Labellings, pack
from .. import costs
from ..backend import Backend
from ..cpu import split_and_both
from ..function_source import FunctionSource
from ..gram import MatrixSource
from ..points import Points
from ..runtime import Runtime
from ..sums import PairSums
from ..terms import Terms, exact_term
from ..tiled import tiled_table


def unit_layout(design: Design) -> tuple[Ints, Ints]:
    """Return the rows unit after unit, and where each unit starts among them."""
    order = np.argsort(design.unit_of_row.astype(np.uint16), kind="stable")
    return order, np.concatenate([[0], np.cumsum(design.sizes)])


def _chunks(labellings: Labellings, runner: _cpu.Runner) -> Iterator[tuple[slice, Words]]:
    for start, stop in costs.labelling_chunks(labellings.count):
        yield slice(start, stop), labellings.words(runner, start, stop)


def table_sums(tables: Floats, labellings: Labellings, runner: _cpu.Runner) -> tuple[Floats, Floats]:
    """Return `split_and_both` under all the labellings."""
    split, both = np.empty((2, len(tables), labellings.count))
    for chunk, words in _chunks(labellings_by_unit(labellings), runner):
        split[:, chunk], both[:, chunk] = split_and_both(tables, words, runner)
    return split, both


def unit_sums(scores: Floats, labellings: Labellings, runner: _cpu.Runner) -> Floats:
    """Sum scores of shape (any, units) over each labelling's marked units."""
    scores = np.ascontiguousarray(scores)
    return np.hstack(
        [runner.marked_sums(scores, words) for _, words in _chunks(labellings_by_unit(labellings), runner)]
    )


def ordered_sums(tables: Floats, weights: Floats) -> Floats:
    """Return each unit's weighted sum over all other rows, as (tables, weight sets, units)."""
    return np.asarray(np.einsum("kac,wc->kwa", tables, weights) + np.einsum("kca,wc->kwa", tables, weights))


@dataclass(frozen=True)
class UnitTable:
    """What one pass keeps of some kernels, where batches or groups are permuted."""

    terms: Terms
    tables: Any  # These are upper triangular, of shape (outputs, units, units), and on the backend's device.
    features: Floats  # This is each feature's sum over all pairs.
    backend: Backend

    @classmethod
    def of(cls, points: Points, terms: Terms, design: Design, backend: Backend) -> "UnitTable":
        order, starts = unit_layout(design)
        require_copies(terms.outputs * len(starts) ** 2, "Use fewer kernels.")
        tables, features = backend.unit_table(points.subset(order), terms.specs, starts)
        return cls(terms, tables, features.sum(axis=0), backend)

    @classmethod
    def of_blocks(
        cls, source: MatrixSource | FunctionSource, position: int, design: Design, backend: Backend
    ) -> "UnitTable":
        """Return the table of a kernel whose values come from the caller."""
        order, starts = unit_layout(design)
        index = source.index[order]

        def tile(down: slice, across: slice) -> list[Floats]:
            values = source.block(index[down], index[across])
            if down == across and isinstance(source, FunctionSource):
                source.require_symmetric(values)
            return [values]

        tables, squares = tiled_table(tile, 1, starts, backend.runtime)
        return cls(Terms([exact_term(IDENTITY_SPEC, position)]), tables, np.append(0, squares), backend)

    def totals(self) -> Floats:
        """Return each output's sum over all pairs."""
        if isinstance(self.tables, np.ndarray):
            return np.asarray(self.tables.sum(axis=(1, 2)))
        every_unit = pack(np.ones((1, self.tables.shape[1]), np.bool_))
        return self.backend.permute_tables(self.tables, every_unit)[1][:, 0]

    def sums(self, labellings: Labellings, start: int, stop: int) -> tuple[Floats, Floats]:
        """Return each output's `split` and `both`. The labellings are of units."""
        return self.backend.permute_tables(
            self.tables, labellings.words(self.backend.runtime.runner, start, stop)
        )


@dataclass(frozen=True)
class RowTotals:
    """Serves a small sample beside a large one, with each row's total and each labelling's own pairs."""

    terms: Terms
    points: Points
    by_row: Floats  # The shape is (outputs, rows).
    features: Floats
    backend: Backend

    @classmethod
    def of(cls, points: Points, terms: Terms, backend: Backend) -> "RowTotals":
        require_copies(terms.outputs * points.rows, "Use fewer kernels.")
        sums, features = backend.sums_by_row(points, terms.specs, np.array([0, points.rows]))
        return cls(terms, points, sums[:, 0], features.sum(axis=0) / 2, backend)

    def totals(self) -> Floats:
        return np.asarray(self.by_row.sum(axis=1) / 2)

    def sums(self, labellings: Labellings, start: int, stop: int) -> tuple[Floats, Floats]:
        both, either = self.backend.sums_of_marked(
            self.points, self.terms.specs, self.by_row, labellings, start, stop
        )
        return either - 2 * both, both


Pass: TypeAlias = UnitTable | RowTotals


def fill_sums(
    passes: list[Pass], labellings: Labellings, rows: int, runtime: Runtime, sums: PairSums
) -> None:
    """Fill `sums` at the positions of the passes' kernels."""
    labellings = labellings_by_unit(labellings) if isinstance(passes[0], UnitTable) else labellings
    with np.errstate(over="ignore", invalid="ignore"):  # The caller reports an overflow.
        for kept in runtime.progress.track(passes):
            terms, positions = kept.terms, kept.terms.positions
            sums.total[positions], sums.origin[positions] = terms.by_kernel(kept.totals()), terms.origins
            sums.squares[positions] = terms.squares(kept.features, rows * (rows - 1) / 2)
            # A kernel that was summed from its origin rounds only with what is left of it.
            sums.nonzero_share[positions] = terms.origins != 1
            for start, stop in runtime.progress.track(costs.labelling_chunks(labellings.count)):
                split, both = map(terms.by_kernel, kept.sums(labellings, start, stop))
                sums.split[positions, start:stop], sums.both[positions, start:stop] = split, both
