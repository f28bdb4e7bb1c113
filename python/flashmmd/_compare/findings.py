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
    aspect: str  # what differs most: "location", "spread", "shape", "frequencies", "missing cells", or ""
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
