"""Runs the table engine for a bank: plans its terms, makes its passes, and keeps their tables."""

import numpy as np

from ..._base.types import Floats
from ..._units.design import Design
from ..._units.design_labellings import moved_units
from ..._units.labellings import Labellings
from ..bank_rows import BankRows
from ..centring import null_weight_sets, scores_from_sums
from ..function_source import FunctionSource
from ..gram import MatrixSource, PointSource
from ..points import Points
from ..sums import PairSums
from ..terms import TermKind, Terms, exact_term
from .passes import Pass, RowTotals, UnitTable, fill_sums, ordered_sums
from .pilot import TablePilot


def _planned(
    work: BankRows,
) -> tuple[list[tuple[Points, Terms]], list[tuple[MatrixSource | FunctionSource, int]]]:
    """Choose the kernels. Return the native passes, and the caller's own kernels with their positions."""
    bank = work.bank
    planned: list[tuple[Points, Terms]] = []
    if not work.is_sparse and (bank.wanted_distances or (bank.distances and work.may_round)):
        pilot = TablePilot.of(work.distance_points, bank.distances, work.backend)
        work.kernels = pilot.kernels(bank)
        smooth = {k: kernel for k, kernel in enumerate(work.kernels) if not work.has_spike(kernel)}
        if terms := pilot.terms(smooth, bank) if work.may_round else []:
            planned.append((work.distance_points, Terms(terms)))
    else:
        work.kernels = work.exact_kernels()
    others = []
    for source, positions in work.sources(work.all_but([k for _, terms in planned for k in terms.positions])):
        if isinstance(source, PointSource):
            planned.append((source.points, Terms(list(map(exact_term, source.specs, positions)))))
        else:
            others.append((source, positions[0]))
    return planned, others


def unit_tables(work: BankRows, units: Design, weights: Floats | None = None) -> list[UnitTable]:
    """Choose the kernels, and return the tables between these units that hold them all."""
    planned, others = _planned(work)
    tables = [UnitTable.of(*each, units, work.backend, weights) for each in planned]
    for source, position in others:
        work.warn_if_kept_here(position, "a table of its own")
        tables.append(UnitTable.of_blocks(source, position, units, work.backend, weights))
    return tables


class TableEngine:
    """Visits every pair on construction, without labels."""

    name = "table"

    def __init__(self, work: BankRows, labellings: Labellings) -> None:
        self._work, self._units = work, moved_units(labellings)
        self._passes: list[Pass]
        if self._units is None:
            self._passes = [RowTotals.of(*each, work.backend) for each in _planned(work)[0]]
        else:
            self._passes = [*unit_tables(work, self._units)]
        terms = (term for kept in self._passes for term in kept.terms.terms)
        self.rounded = [k for term in terms if term.spec[0] != TermKind.EXACT for k in term.positions]

    def fill(self, labellings: Labellings, sums: PairSums) -> None:
        fill_sums(self._passes, labellings, self._work.samples.rows, self._work.runtime, sums)

    def null_scores(self, w0: Floats) -> Floats:
        """Return K w0 summed within each unit, as (kernels, units); see centring.py."""
        assert self._units is not None
        by_unit, scores = self._units.by_unit(w0), np.empty((len(self._work.kernels), len(self._units.sizes)))
        for table in self._passes:
            assert isinstance(table, UnitTable)
            sums = table.terms.by_kernel(
                ordered_sums(table.backend.tables_on_host(table.tables), null_weight_sets(by_unit))
            )
            scores[table.terms.positions] = scores_from_sums(sums, by_unit, self._units.sizes)
        return scores
