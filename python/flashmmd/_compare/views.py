"""Views, and how they are fused into one statistic."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._base.types import Array, Bools, Floats, Ints
from .._engine.runtime import Runtime
from .._engine.table.passes import unit_sums
from .._stats.scores import Standardised, log_mean_exp, observed_pvalues, rank_scores
from .._units.permutations import Permutations
from .findings import Evidence, ViewFinding

# Each view's weight, and what it sees.
VIEWS = {
    "distances": (3, "Gaussian and Laplace kernels on the rows: any difference, at any scale"),
    "detail": (2, "each Gaussian kernel less the next wider one: ripples and local clumps"),
    "boxes": (2, "the counts in boxes of nearby rows, at each size of box: local excesses and shortfalls"),
    "ranks": (1, "Laplace kernels on ranks: any difference, whatever the units and outliers"),
    "whitened": (1, "Gaussian kernels on principal components: differences that correlation hides"),
    "means": (1, "the means of the principal components: a shift in any direction"),
    "columns": (2, "each column on its own: its location, spread, shape, frequencies and missing cells"),
    "common change": (1, "the same change in all columns: in location, spread, skewness or tails"),
    "pairs": (1, "how two columns vary together"),
    "rare rows": (1, "which sample a column's few outliers, or the rows of a rare level, are in"),
    "isolation": (2, "each row's distance from the centre and from its neighbours: outliers and gaps"),
}
_ROUNDING = 1e-4  # of a sum of squared standardised contrasts
_MIXED_SHARE, _FEWEST_MIXED = 0.1, 20  # of the labellings


@dataclass(frozen=True)
class Statistic:
    name: str
    scores: Array  # by labelling
    evidence: float  # the observed score, for explanations
    length_scale: float | None = None
    weight: float = 1.0  # within its view


@dataclass(frozen=True)
class View:
    name: str
    statistics: Sequence[Statistic]  # empty if nothing in it varies

    def scores(self) -> Floats:
        scores = np.array([statistic.scores for statistic in self.statistics], np.float64)
        return log_mean_exp(scores, np.array([[statistic.weight] for statistic in self.statistics]))


@dataclass(frozen=True)
class Scored:
    """Some statistics, each under every labelling."""

    standardised: Standardised
    scores: Array
    # The observed labelling's, for explanations. Unlike its entries above, they have no ceiling.
    observed_z: Array
    evidence: Array

    @property
    def varies(self) -> Bools:
        return self.standardised.varies


@dataclass(frozen=True)
class Gauge:
    """What a statistic is measured against."""

    yardsticks: slice
    # A real difference widens a statistic's spread over labellings of batches, so that its standardised value
    # stops near their number. These labellings mix the two samples evenly, and show chance alone.
    mixed: Ints | None

    @classmethod
    def of(cls, permutations: Permutations, runtime: Runtime) -> "Gauge":
        if (
            batches := permutations.batches
        ) is None or permutations.labellings.count < _FEWEST_MIXED / _MIXED_SHARE:
            return cls(permutations.yardsticks, None)
        kept = unit_sums(batches.observed[None].astype(np.float64), permutations.labellings, runtime.runner)[
            0
        ]
        nearest = np.argsort(np.abs(kept[1:] - kept[1:].mean()), kind="stable")
        return cls(permutations.yardsticks, np.append(0, 1 + nearest[: int(_MIXED_SHARE * len(kept))]))

    def score(self, values: Array, tolerance: Array | float = _ROUNDING) -> Scored:
        """By default, of sums of squared contrasts."""
        found = Standardised.of(values, tolerance, self.yardsticks)
        scores = found.scores()
        if self.mixed is None:
            return Scored(found, scores, found.z[..., 0], scores[..., 0])
        calm = Standardised.of(values[..., self.mixed], tolerance)
        return Scored(found, scores, calm.z[..., 0], calm.scores()[..., 0])

    def statistics(self, squares: dict[str, Array]) -> list[Statistic]:
        found = self.score(np.array(list(squares.values())))
        named = zip(squares, found.scores, found.evidence, found.varies, strict=True)
        return [
            Statistic(name, scores, float(evidence)) for name, scores, evidence, is_live in named if is_live
        ]


def _merged(views: Sequence[View]) -> tuple[list[View], Floats]:
    """Views of one name are parts of one view. Also returns the views' weights."""
    merged = (
        View(name, [s for view in views if view.name == name for s in view.statistics]) for name in VIEWS
    )
    live = [view for view in merged if view.statistics]
    return live, np.array([VIEWS[view.name][0] for view in live], np.float64)


def fuse_far(views: Sequence[View]) -> Floats:
    """As `fuse`, with p-values extrapolated from moments, as ranks stop at the number of labellings."""
    views, weights = _merged(views)
    return log_mean_exp(np.array([view.scores() for view in views]), weights[:, None])


def fuse(views: Sequence[View], labellings: int) -> tuple[Floats, tuple[ViewFinding, ...]]:
    """The log of the weighted mean of the views' reciprocal p-values, for each labelling."""
    views, weights = _merged(views)
    if not views:
        return np.zeros(labellings), ()
    pooled = np.array([view.scores() for view in views])
    pvalues = observed_pvalues(pooled)
    shares = weights / pvalues / np.sum(weights / pvalues)
    findings = tuple(
        ViewFinding(view.name, VIEWS[view.name][1], float(pvalue), float(share), _evidence(view))
        for view, pvalue, share in zip(views, pvalues, shares, strict=True)
    )
    return log_mean_exp(np.array([rank_scores(scores) for scores in pooled]), weights[:, None]), findings


def _evidence(view: View) -> tuple[Evidence, ...]:
    return tuple(Evidence(s.name, s.length_scale, s.evidence / math.log(10)) for s in view.statistics)
