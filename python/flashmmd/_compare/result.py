"""What `compare` returns."""

from dataclasses import dataclass, field
from typing import Any

from .._result import TestResult
from .._tables.table import Table
from .._types import Array, Floats, Ints
from .findings import ColumnFinding, ViewFinding


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CompareResult(TestResult):
    names: tuple[str, str]  # of the samples
    columns: tuple[ColumnFinding, ...]  # in the order of `_table.columns`
    column_adjustment: str  # "Holm", or "Westfall-Young" for very wide tables
    views: tuple[ViewFinding, ...]
    effect_size: Any  # _explain.effect.EffectSize: estimate, low, high, standard_error, confidence, kernel
    witness_kernel: str  # in words
    typical_rows: tuple[Ints, Ints]  # positions within each sample, the most typical first; up to 16 each
    warnings: tuple[str, ...]  # reasons to distrust the verdict
    notes: tuple[str, ...]  # how the input was read
    _table: Table = field(repr=False)
    _images: Array | None = field(repr=False)  # the pooled rows as (N, height, width[, 3 or 4]), for image input
    _row_witness: Floats = field(repr=False)  # at the pooled rows; positive where the first sample has more
