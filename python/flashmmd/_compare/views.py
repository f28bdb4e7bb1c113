"""Views, and how they are fused into one statistic."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._methods.calibration import Standardised, log_mean_exp, observed_pvalues, rank_scores
from .._types import Array, Floats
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
    "isolation": (2, "each row's distance from the centre and from its neighbours: outliers and gaps"),
}
_ROUNDING = 1e-4  # of a sum of squared standardised contrasts


@dataclass(frozen=True)
class Statistic:
    name: str
    scores: Array  # by labelling
    length_scale: float | None = None
    weight: float = 1.0  # within its view


@dataclass(frozen=True)
class View:
    name: str
    statistics: Sequence[Statistic]  # empty if nothing in it varies

    def scores(self) -> Floats:
        scores = np.array([statistic.scores for statistic in self.statistics], np.float64)
        return log_mean_exp(scores, np.array([[statistic.weight] for statistic in self.statistics]))


def scored_squares(squares: Array) -> tuple[Array, Array]:
    """Scores for sums of squared contrasts, and which of them vary."""
    found = Standardised.of(squares, _ROUNDING)
    return found.scores(), found.varies


def statistics_of(squares: dict[str, Array]) -> list[Statistic]:
    scores, live = scored_squares(np.array(list(squares.values())))
    return [Statistic(name, row) for name, row, kept in zip(squares, scores, live, strict=True) if kept]


def fuse(views: Sequence[View], labellings: int) -> tuple[Floats, tuple[ViewFinding, ...]]:
    """The log of the weighted mean of the views' reciprocal p-values, for each labelling.

    Views of one name are parts of one view.
    """
    merged = (
        View(name, [s for view in views if view.name == name for s in view.statistics]) for name in VIEWS
    )
    views = [view for view in merged if view.statistics]
    if not views:
        return np.zeros(labellings), ()
    weights = np.array([VIEWS[view.name][0] for view in views], np.float64)
    pooled = np.array([view.scores() for view in views])
    pvalues = observed_pvalues(pooled)
    shares = weights / pvalues / np.sum(weights / pvalues)
    findings = tuple(
        ViewFinding(view.name, VIEWS[view.name][1], float(pvalue), float(share), _evidence(view))
        for view, pvalue, share in zip(views, pvalues, shares, strict=True)
    )
    return log_mean_exp(np.array([rank_scores(scores) for scores in pooled]), weights[:, None]), findings


def _evidence(view: View) -> tuple[Evidence, ...]:
    return tuple(Evidence(s.name, s.length_scale, float(s.scores[0]) / math.log(10)) for s in view.statistics)
