"""The parts of `compare`'s answer."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ColumnFinding:
    """One column, tested on its own."""

    name: str
    kind: str  # "number", "boolean", "date" or "category"
    encoding: str  # how the test saw it, in words
    pvalue: float
    adjusted_pvalue: float  # allowing for all the columns
    differs: bool  # whether adjusted_pvalue <= alpha
    # What differs most: "location", "spread", "shape", "rare values", "frequencies", "missing cells", or "".
    aspect: str
    distance: float  # from 0 to 1: the largest gap in the share of rows below a value, or in a set of levels
    description: str  # the two samples' values, in words


@dataclass(frozen=True)
class Evidence:
    """One statistic of a view. `score` is near -log10 of its p-value on its own, and has no ceiling."""

    name: str  # a kernel family, or what was measured
    length_scale: float | None  # a kernel's bandwidth, in the view's units
    score: float


@dataclass(frozen=True)
class ViewFinding:
    """One way of looking at the rows."""

    name: str
    description: str
    pvalue: float  # on its own
    share: float  # its weight over its p-value, scaled so that the views' shares add up to 1
    evidence: tuple[Evidence, ...]


@dataclass(frozen=True)
class PairFinding:
    """Two columns, and how their relation differs between the samples."""

    names: tuple[str, str]
    adjusted_pvalue: float  # asymptotic, and allowing for all the pairs
    differs: bool  # whether the samples differ, and adjusted_pvalue <= alpha
    description: str


@dataclass(frozen=True)
class Separation:
    """The chance that a classifier tells which of two new rows is from which sample: 0.5 is guessing."""

    auc: float
    low: float  # of a 95% interval
    high: float
