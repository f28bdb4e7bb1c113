"""Carries out a plan, and turns the sums into statistics. This is the engines' one entry point."""

import copy

import numpy as np

from .._base.types import Floats, Ints
from .._kernels.bank import Bank
from .._kernels.built_in import DISTANCES, Linear
from .._rows.samples import Samples
from .._units.design_labellings import labellings_by_unit
from .._units.labellings import Labellings
from . import costs, estimates
from .bank_rows import PROBED_ROWS, BankRows
from .by_rows import RowEngines
from .centring import null_weights
from .devices import falling_back, open_backend
from .estimates import Estimates
from .frame import Extent, identity_frame
from .plan import Plan, make_plan
from .runtime import Runtime
from .sums import PairSums, require_none_overflows
from .table.engine import TableEngine

# A fast path errs by under 1% of the plain null deviation, so by about a tenth of one this narrow.
_NARROWEST_FAST_NULL = 1 / 16


class KernelStatistics:
    """Every kernel of a bank under every labelling. All the quadratic work happens on construction.

    `random_order` is a permutation of the rows that is independent of the labels. If the plan may
    approximate, as a test's may, the labellings refer to the rows in that order. Otherwise the rows stay as
    they are, and the order only picks those that pilots read.
    """

    plan: Plan
    _work: BankRows
    _sums: PairSums
    _engine: TableEngine | RowEngines

    def __init__(
        self,
        samples: Samples,
        random_order: Ints,
        bank: Bank,
        labellings: Labellings,
        runtime: Runtime,
        plan: Plan,
    ) -> None:
        bank.require_no_masks(samples.has_booleans)
        self._order, self._size, self._labellings = random_order, samples.rows, labellings

        def run(where: Runtime) -> None:
            choices = plan.may_approximate, plan.may_use_table
            self.plan = plan if where is runtime else make_plan(samples, bank, labellings, where, *choices)
            costs.require_bytes(self.plan.bytes)
            self._work = BankRows(
                samples, random_order, bank, open_backend(self.plan.device, where), self.plan
            )
            self._sums = PairSums.zeros(len(bank.templates), labellings.count)
            if self.plan.engine == "table":
                self._engine = TableEngine(self._work, labellings)
                self._engine.fill(labellings, self._sums)
            else:
                self._engine = RowEngines(self._work, self.plan, labellings, self._sums)

        falling_back(runtime, run)
        work = self._work
        self.kernels, self.device, self.engine = work.kernels, work.backend.name, self._engine.name
        if bank.function_kernels:  # Like gram, refuse a function that is not finite between equal rows.
            work.values(*np.zeros((2, 1), np.int64))
        self._narrowed = self._engine.rounded  # These kernels read distances in float32.
        if bank.distances and work.distance_points.frame.is_float32:
            self._narrowed = [k for k, kernel in enumerate(self.kernels) if kernel._measure in DISTANCES]
        require_none_overflows(self.kernels, self._sums.total + self._sums.split.sum(axis=1))

    @property
    def extent(self) -> Extent:
        return self._work.extent

    def under(self, labellings: Labellings) -> "KernelStatistics":
        """Return the same kernels under other labellings of the same units. A table is not summed again."""
        work = self._work
        if isinstance(self._engine, RowEngines):
            costs.require_workspace(self._size, len(self.kernels), labellings.count, work.runtime.threads)
            return KernelStatistics(work.samples, self._order, work.bank, labellings, work.runtime, self.plan)
        other = copy.copy(self)
        other._labellings, other._sums = labellings, PairSums.zeros(len(self.kernels), labellings.count)
        self._engine.fill(labellings, other._sums)
        return other

    def unbiased(self) -> Estimates:
        exact = estimates.unbiased(self._sums, self._size, self._labellings.marked())
        return exact.allowing_for_float32(self._narrowed) if self._narrowed else exact

    def biased(self) -> Floats:
        rows, marked = self._size, self._labellings.marked()
        diagonal = self._work.values(np.arange(rows), np.arange(rows))
        if (diagonal == diagonal[:, :1]).all():
            return estimates.biased(self._sums, rows, marked, diagonal[:, :1] * marked, diagonal[:, 0] * rows)
        within = self._marked_sums(diagonal, self._labellings)
        return estimates.biased(self._sums, rows, marked, within, diagonal.sum(axis=1))

    def centred(self, chances: Floats, yardsticks: slice) -> Estimates:
        """Return |d - d0|² less its mean, for labellings that mark each row with these probabilities."""
        rows, marked, plain = self._size, self._labellings.marked(), self.unbiased()
        values = plain.values
        # The unmarked side's sum is had by subtraction, which loses digits where that side is small.
        tolerance = plain.tolerance * max(1.0, (rows / (rows - marked.max())) ** 2 / 32)
        if (w0 := null_weights(chances)) is not None:
            scores, by_unit = self._engine.null_scores(w0), isinstance(self._engine, TableEngine)
            within = self._marked_sums(
                scores, labellings_by_unit(self._labellings) if by_unit else self._labellings
            )
            values -= 2 * (within / marked - (scores.sum(axis=1, keepdims=True) - within) / (rows - marked))
            # The new term is at most twice as large as those of U, taken from no origin.
            tolerance = 3 * np.maximum(tolerance, self._sums.rounding(rows))
        return Estimates(values, tolerance).less_mean(yardsticks)

    def paired(self, pairs: Ints) -> Estimates:
        """Return the wild bootstrap's statistic, for labellings that split each of these pairs."""
        n, sums = len(pairs), self._sums
        # Every labelling splits a pair's own term, so adding it once takes it out.
        total = sums.total + (self._work.values(pairs[:, 0], pairs[:, 1]).sum(axis=1) - n * sums.origin)
        return Estimates(estimates.paired(total, sums.split, n * (n - 1) / 2), 2 * self.unbiased().tolerance)

    def sums_of_squares(self) -> Floats:
        """Return each kernel's sum of squares over the ordered pairs i != j."""
        squares, backend = self._sums.squares.copy(), self._work.backend
        # Linear ran on centred rows, which changes this and nothing else.
        if linear := [k for k, kernel in enumerate(self.kernels) if isinstance(kernel, Linear)]:
            points = self._work.rows.points(identity_frame(self.extent))
            any_labels = backend.labels(self._labellings, 0, 1)
            squares[linear] = backend.gram(points, points.specs([Linear()]), any_labels)[2][0, 1]
        require_none_overflows(self.kernels, squares)
        return 2 * squares

    def is_too_coarse(self, centred: Estimates) -> bool:
        """Return whether a design, such as matched pairs, narrows the null beyond a fast path's accuracy."""
        if isinstance(self._engine, RowEngines) and self._engine.is_sweep_too_coarse(centred):
            return True
        if not (rounded := self._engine.rounded):
            return False
        rows = min(PROBED_ROWS, self._size)
        first, second = np.triu_indices(rows, 1)
        values = self._work.values(first, second)[rounded]
        gram = np.zeros((len(values), rows, rows))
        gram[:, first, second] = gram[:, second, first] = values
        sums = gram.sum(axis=2)
        values -= (sums[:, first] + sums[:, second] - sums.sum(axis=1)[:, None] / (rows - 1)) / (rows - 2)
        marked = self._labellings.marked().mean()
        plain = np.sqrt(2 * np.mean(values**2, axis=1)) * (1 / marked + 1 / (self._size - marked))
        return bool((centred.values[rounded].std(axis=1) < _NARROWEST_FAST_NULL * plain).any())

    def _marked_sums(self, scores: Floats, labellings: Labellings) -> Floats:
        """Sum scores of shape (kernels, rows) over each labelling's marked rows."""
        backend, chunks = self._work.backend, costs.labelling_chunks(labellings.count)
        words = (backend.labels_on_host(labellings, *chunk) for chunk in chunks)
        return np.hstack([backend.runtime.runner.marked_sums(scores, chunk) for chunk in words])
