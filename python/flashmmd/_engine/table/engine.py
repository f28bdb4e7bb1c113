"""Runs the table engine for a bank: plans its terms, makes its passes, and keeps their tables."""

import numpy as np

from ..._base.types import Floats
from ..._units.design_labellings import moved_units
from ..._units.labellings import Labellings
from ..bank_rows import BankRows
from ..centring import null_weight_sets, scores_from_sums
from ..gram import PointSource
from ..points import Points
from ..sums import PairSums
from ..terms import TermKind, Terms, exact_term
from .passes import Pass, RowTotals, UnitTable, fill_sums, ordered_sums
from .pilot import TablePilot


class TableEngine:
    """Visits every pair on construction, without labels."""

    name = "table"

    def __init__(self, work: BankRows, labellings: Labellings) -> None:
        self._work, self._units = work, moved_units(labellings)
        self.rounded: list[int] = []
        backend, bank = work.backend, work.bank
        planned: list[tuple[Points, Terms]] = []
        if bank.distances and not work.is_sparse:
            pilot = TablePilot.of(work.distance_points, bank.distances, backend)
            work.kernels = pilot.kernels(bank)
            smooth = {k: kernel for k, kernel in enumerate(work.kernels) if not work.has_spike(kernel)}
            if terms := pilot.terms(smooth, bank) if work.may_round else []:
                planned.append((work.distance_points, Terms(terms)))
                self.rounded = [k for term in terms if term.spec[0] != TermKind.EXACT for k in term.positions]
        else:
            work.kernels = work.exact_kernels()
        sources = work.sources(work.all_but([k for _, terms in planned for k in terms.positions]))
        planned += [
            (source.points, Terms(list(map(exact_term, source.specs, positions))))
            for source, positions in sources
            if isinstance(source, PointSource)
        ]
        self._passes: list[Pass]
        if self._units is None:
            self._passes = [RowTotals.of(*each, backend) for each in planned]
            return
        self._passes = [UnitTable.of(*each, self._units, backend) for each in planned]
        for source, positions in sources:
            if not isinstance(source, PointSource):
                work.warn_if_kept_here(positions[0], "a table of its own")
                self._passes.append(UnitTable.of_blocks(source, positions[0], self._units, backend))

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
