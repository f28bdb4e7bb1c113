"""Gives the table engine's sums between units, for statistics that permute nothing."""

from dataclasses import dataclass, replace

import numpy as np

from .._base.machine import require_copies
from .._base.types import Floats, Ints
from .._kernels.bank import Bank
from .._kernels.built_in import Kernel
from .._rows.samples import Samples
from .._units.design import Design
from .._units.design_labellings import RandomDesignLabellings
from .bank_rows import BankRows
from .devices import open_backend
from .plan import make_plan, reads_sparse_rows
from .runtime import Runtime
from .sums import require_none_overflows
from .table.engine import unit_tables
from .table.strips import StripSums
from .terms import TermKind

_MOST_EXACT_ROWS = 1024  # Up to this, evaluating every kernel in float64 costs little more than planning.
_EXACT_ROUNDING = 1e-13  # A mean over pairs in float64 is off by at most about this share.
_FAST_ROUNDING = 2e-7  # This is the same for sums in float32.


@dataclass(frozen=True)
class KernelTables:
    kernels: tuple[Kernel, ...]
    # Entry (k, a, c) sums kernel k, less a constant, over the ordered pairs of rows from units a and c.
    sums: Floats
    rounding: float
    device: str


def kernel_tables(
    samples: Samples, order: Ints, unit_of_row: Ints, bank: Bank, runtime: Runtime
) -> KernelTables:
    """Return the sums between fewer units than rows. `unit_of_row` lists the rows in the random `order`."""
    units = int(unit_of_row.max()) + 1
    require_copies(len(bank.templates) * units**2, "Use fewer kernels.")
    if samples.stays_sparse and reads_sparse_rows(runtime):
        return _of_sparse_rows(samples, order, unit_of_row, bank, runtime)
    # The plan takes its units from labellings, of which none is drawn here.
    design = Design(unit_of_row, np.array([0, units]), np.array([1]), np.arange(units) == 0, False, False)
    labellings = RandomDesignLabellings(design, 1, key=0)
    plan = make_plan(samples, bank, labellings, runtime, True, may_use_table=True, may_sweep=False)
    plan = replace(plan, is_exact=samples.rows <= _MOST_EXACT_ROWS)
    plan.announce(runtime, "For less work use fewer rows, or for more machines executor=.")
    work = BankRows(samples, order, bank, open_backend(plan.device, runtime), plan)
    passes = unit_tables(work, design)
    upper = np.empty((len(work.kernels), units, units))
    with np.errstate(over="ignore", invalid="ignore"):
        for kept in passes:
            upper[kept.terms.positions] = kept.terms.by_kernel(kept.backend.tables_on_host(kept.tables))
        sums = upper + upper.transpose(0, 2, 1)
        require_none_overflows(work.kernels, sums.sum(axis=(1, 2)))
    is_exact = all(term.spec[0] == TermKind.EXACT for kept in passes for term in kept.terms.terms)
    rounding = _EXACT_ROUNDING if is_exact else _FAST_ROUNDING
    return KernelTables(work.kernels, sums, rounding, work.backend.name)


def _of_sparse_rows(
    samples: Samples, order: Ints, unit_of_row: Ints, bank: Bank, runtime: Runtime
) -> KernelTables:
    """Return the same tile by tile, as the native pass would need a dense copy of the rows."""
    strips, sizes = StripSums(samples, order, bank, samples.rows**2 / 2, runtime), np.bincount(unit_of_row)
    rows = strips.gather(order[np.argsort(unit_of_row, kind="stable")])
    upper = np.einsum("ko,oac->kac", strips.loadings, strips.strip(rows, sizes, range(len(sizes))))
    return KernelTables(strips.kernels, upper + upper.transpose(0, 2, 1), _FAST_ROUNDING, strips.backend.name)
