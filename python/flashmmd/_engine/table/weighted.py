"""MMD² of weighted samples and its null, from one table of weighted sums between batches."""

from dataclasses import replace

import numpy as np

from ..._base.machine import require_copies
from ..._base.types import Floats, Ints
from ..._kernels.bank import Bank
from ..._rows.samples import Samples
from ..._units.design import Design
from ..._units.flips import SignFlips
from .. import costs
from ..bank_rows import BankRows
from ..devices import falling_back, open_backend
from ..estimates import Estimates
from ..plan import Plan, choose_device, costed_columns, reads_sparse_rows
from ..runtime import Runtime
from ..sums import FLOAT64_ROUNDING, require_none_overflows
from .engine import unit_tables


def weighted_plan(
    samples: Samples, bank: Bank, batches: Design, labellings: int, runtime: Runtime, may_approximate: bool
) -> Plan:
    """Return the plan of the table engine, which is the only one that takes weights."""
    rows, units, kernels = samples.rows, len(batches.observed), bank.templates
    is_sparse = samples.stays_sparse and reads_sparse_rows(runtime)
    seconds = costs.table_seconds(rows**2 / 2, costed_columns(samples, is_sparse), kernels)
    gains = bank.reads_data and not is_sparse
    device = choose_device(runtime, samples.device, seconds * gains, bank.function_kernels)
    is_exact = runtime.engine == "gram" or not may_approximate or is_sparse
    size = costs.table_bytes(rows, units, len(kernels), labellings)
    return Plan(
        rows,
        units,
        labellings,
        "table",
        (),
        device,
        is_exact,
        may_approximate,
        True,
        size,
        seconds,
        is_sparse,
    )


class WeightedStatistics:
    """Visits every pair on construction. The rows are in the order that `KernelStatistics` describes."""

    engine = "table"

    def __init__(
        self,
        samples: Samples,
        random_order: Ints,
        bank: Bank,
        batches: Design,
        weights: Floats,
        runtime: Runtime,
        plan: Plan,
    ) -> None:
        bank.require_no_masks(samples.has_booleans)
        costs.require_bytes(plan.bytes)
        require_copies(2 * len(bank.templates) * plan.units**2, "Use fewer kernels.")
        self._batches, self._weights = batches, weights
        # Entry (k, a, c) with a <= c sums kernel k, less its origin, over the pairs between those batches.
        self._tables = np.empty((len(bank.templates), plan.units, plan.units))
        self._origins = np.empty(len(bank.templates))

        def run(where: Runtime) -> BankRows:
            own = plan if where is runtime else replace(plan, device="cpu")
            work = BankRows(samples, random_order, bank, open_backend(own.device, where), own)
            for kept in unit_tables(work, batches, weights):
                with np.errstate(over="ignore", invalid="ignore"):
                    by_kernel = kept.terms.by_kernel(work.backend.tables_on_host(kept.tables))
                self._tables[kept.terms.positions], self._origins[kept.terms.positions] = (
                    by_kernel,
                    kept.terms.origins,
                )
            return work

        self._work = work = falling_back(runtime, run)
        self.kernels, self.device, self.extent = work.kernels, work.backend.name, work.extent
        with np.errstate(over="ignore"):
            self._sizes = np.abs(self._tables).sum(axis=(1, 2))
        require_none_overflows(self.kernels, self._sizes)

    def _sums(self) -> tuple[Floats, Floats, Floats]:
        """Return the sums over the ordered pairs of different rows within x, within y, and between them."""
        split, tables = np.count_nonzero(self._batches.observed), self._tables
        parts = tables[:, :split, :split], tables[:, split:, split:], tables[:, :split, split:]
        within_x, within_y, between = (2 * part.sum(axis=(1, 2)) for part in parts)
        return within_x, within_y, between

    def unbiased(self) -> Floats:
        within_x, within_y, between = self._sums()
        in_x = self._batches.observed[self._batches.unit_of_row]
        y_squares, x_squares = np.bincount(in_x, np.square(self._weights))
        return np.asarray(within_x / (1 - x_squares) + within_y / (1 - y_squares) - between)

    def biased(self) -> Floats:
        (within_x, within_y, between), rows = self._sums(), np.arange(len(self._weights))
        diagonal = self._work.values(rows, rows) - self._origins[:, None]
        return np.asarray(
            within_x + within_y - between + np.einsum("kr,r->k", diagonal, np.square(self._weights))
        )

    def flipped(self, flips: SignFlips) -> Estimates:
        """Return the unbiased MMD², and then its value under each flip. Pairs within groups are left out."""
        runtime, count, units = self._work.runtime, flips.labellings.count, np.arange(len(flips.masses))
        chunks = [
            (slice(*span), flips.labellings.words(runtime.runner, *span))
            for span in costs.labelling_chunks(count)
        ]
        signs, stretches = np.outer(flips.signs, flips.signs), np.outer(flips.stretches, flips.stretches)
        swapped, values = flips.swapped, np.empty((len(self.kernels), count))
        for own, table, size in zip(
            runtime.progress.track(list(values)), self._tables, self._sizes, strict=True
        ):
            products = _centred(table / (size or 1), flips) * signs
            observed = products.sum()
            products *= stretches
            squares = np.square(products)
            widening = np.einsum("ac,c->a", squares, swapped) @ swapped / (squares.sum() or 1)
            for span, words in chunks:
                own[span] = products.sum() - 4 * runtime.runner.gram_of_matrix(products, units, words)[0][0]
            own *= size * max(1, np.sqrt(widening))
            own[: 1 if flips.can_tell else count] = size * observed
        if not self._batches.has_groups:  # No flip changes the pairs within a batch, so they add a constant.
            values += (self.unbiased() - values[:, 0])[:, None]
        return Estimates(values, 4 * FLOAT64_ROUNDING * self._sizes)


def _centred(table: Floats, flips: SignFlips) -> Floats:
    """Return the inner products between different batches' sums, each less what the pooled mean predicts.

    The pooled mean's products are estimated without the diagonal, which would bias them. This is U-centring
    (Székely and Rizzo, 2014) with weights: the result is 0 for a kernel that is a sum f(x) + f(y).
    """
    products = table + table.T
    np.fill_diagonal(products, 0)
    masses, pooling = flips.masses, flips.pooling
    sums, divisors = np.einsum("ac,c->a", products, pooling), 1 - 2 * pooling * masses
    mean = np.sum(pooling * sums / divisors) / (1 + np.sum(pooling * masses / divisors))
    effects = np.outer(masses, (sums - masses * mean) / divisors)
    products -= effects + effects.T
    np.fill_diagonal(products, 0)
    return np.asarray(products)
