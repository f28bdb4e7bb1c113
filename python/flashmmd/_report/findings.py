"""What a report shows, as plain values."""

import functools
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .._base.types import Array, Floats, Ints
from .._explain.effect import EffectSize
from .._tables.table import Table
from .text import shorten


@dataclass(frozen=True)
class ColumnFinding:
    """One column, tested on its own."""

    name: str
    kind: str  # "number", "boolean", "date" or "category"
    encoding: str  # This says in words how the column became numbers.
    pvalue: float
    adjusted_pvalue: float  # This allows for testing all the columns.
    differs: bool  # This is whether adjusted_pvalue <= alpha.
    # What differs most: "location", "spread", "shape", "rare values", "frequencies", "missing cells", or "".
    aspect: str
    distance: float  # This is the largest gap in the share of rows below a value, or in a set of levels.
    description: str  # This gives the two samples' values in words.


@dataclass(frozen=True)
class Evidence:
    """One statistic of a view. `score` is near -log10 of its p-value on its own, and has no ceiling."""

    name: str  # This is a family of kernels, or what was measured.
    length_scale: float | None  # This is a kernel's bandwidth, in the view's units.
    score: float


@dataclass(frozen=True)
class ViewFinding:
    """One way of looking at the rows."""

    name: str
    description: str
    pvalue: float
    share: float  # This is the view's weight over its p-value, scaled so that all shares add up to 1.
    evidence: tuple[Evidence, ...]


@dataclass(frozen=True)
class PairFinding:
    """Two columns, and how their relation differs between the samples."""

    names: tuple[str, str]
    adjusted_pvalue: float  # This is asymptotic, and allows for testing all the pairs.
    differs: bool  # This is whether the samples differ and adjusted_pvalue <= alpha.
    description: str


@dataclass(frozen=True)
class Separation:
    """The chance that a classifier tells two new rows' samples apart, with its 95% interval."""

    auc: float
    low: float
    high: float


@dataclass(frozen=True)
class Outcome:
    """The verdict of any permutation test. The fields that `TestResult` has too mean the same."""

    method: str
    verdict: str
    reject: bool
    pvalue: float
    alpha: float
    statistic: float
    null_distribution: Floats
    extra_resamples: int
    enumerated: bool
    permuted: str | None  # This is None with weights, where signs are flipped instead.
    seed: int
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    meaning: str  # This gives the p-value in words, or says why the test cannot tell.
    compared: ClassVar[str] = "samples"


@dataclass(frozen=True)
class Findings(Outcome):
    """What `compare` found. The fields that `CompareResult` has too mean the same."""

    columns: tuple[ColumnFinding, ...]
    pairs: tuple[PairFinding, ...]
    views: tuple[ViewFinding, ...]
    separation: Separation | None
    effect_size: EffectSize | None
    typical_rows: tuple[Ints, Ints]
    table: Table
    row_witness: Floats
    images: Array | None  # The shape is (rows, height, width), and then the channels if there are several.
    pixels: Ints  # This has the shape of one image, and gives each pixel's position in `columns`.

    @functools.cached_property
    def names(self) -> tuple[str, str]:
        """The samples' names, shortened and distinct."""
        first, second = (shorten(name, 28) for name in self.table.names)
        is_unclear = first == second or not (first.strip() and second.strip())
        return (f"{first} (first)", f"{second} (second)") if is_unclear else (first, second)

    @functools.cached_property
    def ranked(self) -> list[int]:
        """The columns' positions. Those that differ come first, by their gaps, as their p-values may tie."""
        keys = [(0 if column.differs else column.pvalue, -column.distance) for column in self.columns]
        return sorted(range(len(keys)), key=keys.__getitem__)

    @property
    def differing(self) -> list[int]:
        return [at for at in self.ranked if self.columns[at].differs]

    @property
    def differing_pairs(self) -> list[PairFinding]:
        return [pair for pair in self.pairs if pair.differs]

    @property
    def noun(self) -> str:
        """What a reader would call one column."""
        return "column" if self.images is None else "pixel" if self.images.ndim == 3 else "pixel channel"

    def label(self, at: int) -> str:
        """Return a column's name or, for images, its pixel's place."""
        if self.images is None:
            return shorten(self.columns[at].name)
        row, column, *channel = np.argwhere(self.pixels == at)[0]
        colours = (("red", "green", "blue", "alpha")[number] for number in channel)
        return ", ".join([f"row {row}, column {column}", *colours])
