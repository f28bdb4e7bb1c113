"""Plans a pass over the pairs: which engine, on which device, at what cost. A plan is label-blind."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._base import gpu
from .._base.arrays import row_chunks
from .._kernels.bank import Bank
from .._kernels.built_in import DISTANCES, Kernel
from .._rows.samples import Samples
from .._units.design_labellings import design_of, moved_units
from .._units.labellings import Labellings, RandomLabellings
from .._units.permutations import MOST_ROWS_AS_PUBLISHED
from . import costs
from .runtime import Runtime
from .sweep.exponentials import has_terms

MOST_TABLE_UNITS = 2048  # The table takes quadratic memory.
# Below this many core-seconds, starting CUDA would cost more than it saves on a typical CPU. The real thread
# count is left out, as the result must not depend on it.
_LEAST_SECONDS_FOR_GPU = 4.0
_FEWEST_TENSOR_LABELLINGS = 8  # With fewer, the tensor cores would gain nothing on float64.
_FEWEST_TENSOR_ROWS = 40  # Nor would they with fewer rows.
_NEGLIGIBLE_SHARE = 0.1  # A sweep may add this share to the other kernels' time.
_MOST_DISTINCT = 4096  # The count engine merges equal rows into at most so many (csrc/cpu/duplicates.cpp).
_FEWEST_COPIES = 16  # It needs this many copies of each, on average.
_MOST_MERGED_ROWS = 2**24  # It merges no more rows than this.
_NOTICEABLE_SECONDS = 30  # A shorter pass is not worth a search for equal rows.
_SPARSE_COLUMNS = 4  # A row's stored value costs about as much as this many dense columns.
_ADVICE = "For less work use compare or max_pairs='auto', or for more machines executor=."


@dataclass(frozen=True)
class Plan:
    rows: int
    units: int  # These are as many as the rows, unless batches or groups are permuted.
    labellings: int
    engine: str  # This is "table", "count", "tensor" or "gram". Kernels that it cannot resolve fall to gram.
    swept: tuple[int, ...]  # The sweep engine first takes the kernels at these positions.
    device: str
    is_exact: bool  # This says that kernels are evaluated in float64 on every pair.
    may_approximate: bool
    may_use_table: bool
    bytes: float
    seconds: float  # This is the time on one core.
    is_sparse: bool = False  # This says that the engine reads sparse rows as they are.

    def __str__(self) -> str:
        units = f" in {self.units:,} units" if self.units < self.rows else ""
        engine = f"{self.engine} engine" + f" after a sweep of {len(self.swept)} kernels" * bool(self.swept)
        return (
            f"{self.rows:,} rows{units}, {self.labellings:,} labellings: {engine} on {self.device}, "
            f"{'float64' if self.is_exact else 'float32 where that suffices'}, "
            f"{self.bytes / 1e6:,.0f} MB, {self.seconds:.3g} core-seconds"
        )

    def announce(self, runtime: Runtime, advice: str = _ADVICE) -> None:
        """Say so if it will take long."""
        if self.device == "cpu":
            runtime.announce(self.seconds, "For less work, pass fewer resamples." if self.swept else advice)


def make_plan(
    samples: Samples,
    bank: Bank,
    labellings: Labellings,
    runtime: Runtime,
    may_approximate: bool,
    may_use_table: bool = False,
    may_sweep: bool = True,
) -> Plan:
    """Return the cheapest plan. It takes a faster, rounded path unasked only if it `may_approximate`."""
    rows, count, kernels = samples.rows, labellings.count, bank.templates
    is_auto, design = runtime.engine == "auto", moved_units(labellings)
    is_sparse = samples.stays_sparse and reads_sparse_rows(runtime)
    columns = costed_columns(samples, is_sparse)
    units = rows if design is None else len(design.observed)
    if runtime.engine == "count":
        _require_distances(kernels)

    def by_pairs(some: Sequence[Kernel]) -> tuple[float, str]:
        counting, direct = costs.pair_seconds(rows, columns, some, count)
        counts = runtime.engine == "count" or (is_auto and may_approximate and counting < direct)
        others = sum(kernel._measure not in DISTANCES for kernel in some)
        rest = costs.gram_seconds(rows, columns, others, count) if others else 0.0
        return (counting + rest, "count") if counts else (direct + rest, "gram")

    seconds, engine = by_pairs(kernels)
    may_sweep = may_sweep and is_auto and columns == 1
    swept = [k for k, kernel in enumerate(kernels) if may_sweep and has_terms(kernel)]
    if swept:
        sweeping = costs.sweep_seconds(rows, [kernels[k] for k in swept], count)
        others = by_pairs([kernel for kernel in kernels if not has_terms(kernel)])[0]
        # Even where the others' count pass would serve all, a cheap sweep spares some a fall to gram.
        is_better = sweeping < seconds - (1 - _NEGLIGIBLE_SHARE) * others
        swept, seconds = (swept, sweeping + others) if is_better else ([], seconds)
    if may_use_table and is_auto:
        tabling = _table_seconds(samples, bank, labellings)
        is_asked_for = design is not None and not design.has_groups and not swept
        if tabling < np.inf and (is_asked_for or (rows > MOST_ROWS_AS_PUBLISHED and tabling < seconds)):
            swept, seconds, engine = [], tabling, "table"

    if is_sparse and (engine != "table" or design is None):
        seconds, engine = costs.gram_seconds(rows, columns, len(kernels), count), "gram"
    elif is_sparse:
        seconds = costs.gram_seconds(rows, columns, len(kernels), 0)

    # The sweep beats a GPU, and sending it a matrix takes as long as using the matrix.
    gains = len(swept) < len(kernels) and bank.reads_data and not is_sparse
    device = choose_device(runtime, samples.device, seconds if gains else 0, bank.function_kernels)
    if device != "cpu" and engine != "table":
        may_narrow = samples.is_float32 or (may_approximate and is_auto)
        is_large = count >= _FEWEST_TENSOR_LABELLINGS and rows >= _FEWEST_TENSOR_ROWS
        swept, engine = [], "tensor" if may_narrow and is_large and bank.distances else "gram"
    elif engine == "count" and seconds > _NOTICEABLE_SECONDS and has_few_distinct_rows(samples):
        seconds = costs.count_seconds(_MOST_DISTINCT, columns, len(bank.distances), count)

    if engine == "table":
        size = costs.table_bytes(rows, units, len(kernels), count)
    else:
        holds_labels = bool(swept) or runtime.workers is None or not isinstance(labellings, RandomLabellings)
        size = costs.workspace_bytes(rows, len(kernels), count, runtime.threads, holds_labels)
    precision = engine == "gram" or is_sparse, may_approximate, may_use_table
    return Plan(rows, units, count, engine, tuple(swept), device, *precision, size, seconds, is_sparse)


def costed_columns(samples: Samples, is_sparse: bool) -> int:
    """Return how many dense columns cost as much as a row does, if it is read as `is_sparse` says."""
    return _SPARSE_COLUMNS * samples.stored_values // samples.rows + 2 if is_sparse else samples.columns


def reads_sparse_rows(runtime: Runtime) -> bool:
    """Return whether the call may run here in the gram or table engine, which alone can read sparse rows."""
    return runtime.engine != "count" and runtime.workers is None and not runtime.device.startswith("cuda")


def favours_table(samples: Samples, bank: Bank, runtime: Runtime) -> bool:
    """Return whether "auto" should permute batches. One column, or few distinct rows, is quick by rows."""
    is_swept = samples.columns == 1 and all(map(has_terms, bank.templates))
    if runtime.engine != "auto" or is_swept or samples.rows <= MOST_ROWS_AS_PUBLISHED:
        return False
    may_merge = all(kernel._measure in DISTANCES for kernel in bank.templates)
    return not (may_merge and has_few_distinct_rows(samples))


def has_few_distinct_rows(samples: Samples) -> bool:
    """Return whether the count engine will merge the equal rows."""
    if samples.device is not None or samples.stays_sparse or samples.rows > _MOST_MERGED_ROWS:
        return False
    most = min(_MOST_DISTINCT, samples.rows // _FEWEST_COPIES)
    seen: set[int] = set()
    for part in samples.parts.values():
        for chunk in row_chunks(len(part), 256 * samples.columns):
            flat = np.ascontiguousarray(part[chunk], np.float64).reshape(-1, samples.columns)
            seen.update(map(hash, flat.view(f"V{8 * samples.columns}").ravel().tolist()))
            if len(seen) > most:
                return False
    return True


def _table_seconds(samples: Samples, bank: Bank, labellings: Labellings) -> float:
    rows, columns, kernels = samples.rows, samples.columns, bank.templates
    if (design := moved_units(labellings)) is not None:
        units = len(design.observed)
        if units > MOST_TABLE_UNITS:
            return np.inf
        permuting = costs.table_permuting_seconds(units, len(kernels), labellings.count)
        return costs.table_seconds(rows**2 / 2, columns, kernels) + permuting
    # Sums by row cannot centre the statistic, which strata need.
    if bank.function_kernels or not bank.reads_data or design_of(labellings) is not None:
        return np.inf
    # This takes each row's sum over all the others, and each labelling's pairs of marked rows.
    pairs = rows**2 + labellings.count * float(labellings.marked()[0]) ** 2 / 2
    return costs.table_seconds(pairs, columns, kernels)


def choose_device(
    runtime: Runtime, held_on: int | None, seconds: float, functions: Sequence[Kernel] = ()
) -> str:
    """Return where to do this many core-seconds of work, on rows that may be held on a GPU."""
    held_on = runtime.home if held_on is None else held_on
    if not runtime.device.startswith("cuda"):
        is_free = runtime.device == "auto" and runtime.engine != "count" and runtime.workers is None
        gpu_pays = held_on is not None or seconds >= _LEAST_SECONDS_FOR_GPU
        return (
            f"cuda:{held_on or 0}" if is_free and not functions and gpu_pays and gpu.is_available() else "cpu"
        )
    if functions:
        raise ValueError(
            f"{functions[0]} is Python code, which cannot run in the CUDA engine. Leave out device."
        )
    if runtime.workers is not None:
        return runtime.device
    index = runtime.device.partition(":")[2]
    if index and held_on not in (None, int(index)):
        raise ValueError(
            f"The arrays are on cuda:{held_on}, but device={runtime.device!r}. Move them, or leave it out."
        )
    return f"cuda:{int(index or held_on or 0)}"


def _require_distances(kernels: list[Kernel]) -> None:
    for kernel in kernels:
        if kernel._measure not in DISTANCES:
            raise ValueError(
                f"engine='count' serves kernels that are functions of a distance, and {kernel} is not. "
                "Use engine='auto' or 'gram'."
            )
