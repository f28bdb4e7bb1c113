"""Views are ways of looking at the rows. This file scores their statistics and fuses them into one."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from .._base.types import Array, Bools, Floats, Ints
from .._engine.runtime import Runtime
from .._engine.table.passes import unit_sums
from .._report.findings import Evidence, ViewFinding
from .._stats.scores import Standardised, log_mean_exp, observed_pvalues, rank_scores
from .._units.flips import SignFlips
from .._units.permutations import Permutations

# Each view has a weight, and a description of what it sees.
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
_ROUNDING = 1e-4  # This bounds the rounding error of a sum of squared contrasts.
_MIXED_SHARE = 0.1  # This share of the labellings counts as evenly mixed.
_FEWEST_MIXED = 20  # Fewer labellings give no usable deviation.


@dataclass(frozen=True)
class Statistic:
    name: str
    scores: Array  # There is one for each labelling.
    evidence: float  # This is the observed score as explanations use it.
    length_scale: float | None = None
    weight: float = 1.0  # This counts within the statistic's view.


@dataclass(frozen=True)
class View:
    name: str
    statistics: Sequence[Statistic]  # This is empty if nothing in the view varies.

    def scores(self) -> Floats:
        scores = np.array([statistic.scores for statistic in self.statistics], np.float64)
        return log_mean_exp(scores, np.array([[statistic.weight] for statistic in self.statistics]))


@dataclass(frozen=True)
class Scored:
    """Some statistics under every labelling. A score is near -log of a p-value."""

    z: Array
    scores: Array
    varies: Bools
    # These two are for the observed labelling. Unlike its entries above, they have no ceiling.
    observed_z: Array
    evidence: Array

    def statistics(self, labels: Iterable[tuple[str, float | None]]) -> list[Statistic]:
        """Return the statistics that vary, given the name and length scale of each."""
        named = ((k, name, scale) for k, (name, scale) in enumerate(labels) if self.varies[k])
        return [Statistic(name, self.scores[k], float(self.evidence[k]), scale) for k, name, scale in named]


@dataclass(frozen=True)
class Scorer:
    """Turns statistics into scores, by how far they stand out among the labellings."""

    reference: slice  # These labellings give each statistic its mean and deviation.
    # A real difference widens a statistic's spread over labellings of batches, which caps its score. These
    # labellings mix the two samples evenly, so they show chance alone, and explanations use them.
    mixed: Ints | None

    @classmethod
    def of(cls, permutations: Permutations, runtime: Runtime) -> "Scorer":
        batches, labellings = permutations.batches, permutations.labellings
        if batches is None or labellings.count < _FEWEST_MIXED / _MIXED_SHARE:
            return cls(permutations.yardsticks, None)
        pulls = batches.observed.astype(np.float64)
        if isinstance(permutations, SignFlips):  # A batch holds this share of a real difference.
            pulls = permutations.masses * (1 - permutations.pooling)
        unmoved = unit_sums(pulls[None], labellings, runtime.runner)[0]
        nearest = np.argsort(np.abs(unmoved[1:] - unmoved[1:].mean()), kind="stable")
        return cls(permutations.yardsticks, np.append(0, 1 + nearest[: int(_MIXED_SHARE * len(unmoved))]))

    def score(self, values: Array, tolerance: Array | float = _ROUNDING) -> Scored:
        overall = Standardised.of(values, tolerance, self.reference)
        scores = overall.scores()
        if self.mixed is None:
            return Scored(overall.z, scores, overall.varies, overall.z[..., 0], scores[..., 0])
        mixed = Standardised.of(values[..., self.mixed], tolerance)
        return Scored(overall.z, scores, overall.varies, mixed.z[..., 0], mixed.scores()[..., 0])

    def statistics(self, squares: dict[str, Array]) -> list[Statistic]:
        """Return a statistic for each named sum of squared contrasts that varies."""
        return self.score(np.array(list(squares.values()))).statistics((name, None) for name in squares)


def _merged(parts: Sequence[View]) -> tuple[list[View], Floats]:
    """Return one view for each name that has statistics, and their weights."""
    merged = (View(name, [s for p in parts if p.name == name for s in p.statistics]) for name in VIEWS)
    views = [view for view in merged if view.statistics]
    return views, np.array([VIEWS[view.name][0] for view in views], np.float64)


def fuse_far(parts: Sequence[View]) -> Floats:
    """Fuse the views' scores without ranking them, since ranks stop at the number of labellings."""
    views, weights = _merged(parts)
    return log_mean_exp(np.array([view.scores() for view in views]), weights[:, None])


def fuse(parts: Sequence[View], labellings: int) -> tuple[Floats, tuple[ViewFinding, ...]]:
    """Return each labelling's log of the weighted mean of the views' reciprocal p-values, and findings."""
    views, weights = _merged(parts)
    if not views:
        return np.zeros(labellings), ()
    scores = np.array([view.scores() for view in views])
    pvalues, findings = observed_pvalues(scores), []
    shares = weights / pvalues / np.sum(weights / pvalues)
    for view, pvalue, share in zip(views, pvalues, shares, strict=True):
        evidence = tuple(Evidence(s.name, s.length_scale, s.evidence / math.log(10)) for s in view.statistics)
        findings.append(ViewFinding(view.name, VIEWS[view.name][1], float(pvalue), float(share), evidence))
    return log_mean_exp(np.array(list(map(rank_scores, scores))), weights[:, None]), tuple(findings)
