"""One test's shuffle of the rows, its units and their labellings."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.checks import one_of, significance_level, whole_number
from .._base.limits import MOST_BATCHES, MOST_RESAMPLES, SMALLEST_FOLLOWED_ALPHA
from .._base.machine import require_statistics
from .._base.remarks import cannot_tell
from .._base.seed import Seed, Stream
from .._base.types import Floats, Ints, Rng
from . import labellings as by_rows
from .batches import fewest_batches, random_batches
from .design import Design, log_binomial
from .design_labellings import EnumeratedDesignLabellings, RandomDesignLabellings, design_labellings
from .labellings import JoinedLabellings, Labellings, RandomLabellings

PERMUTE = ("auto", "rows", "batches")
USUAL_RESAMPLES = 2000  # With this many, a p-value near 0.05 has a standard error of 0.005.
MOST_ROWS_AS_PUBLISHED = 4096  # Up to this, "auto" permutes rows, as the papers' experiments do.
LONGEST_ROUND = 1 << 16  # A round of a far tail draws at most this many labellings.
_LOPSIDED = 64  # "auto" also permutes rows where a sample is less than one part in this many.
_FAR_DRAWS = 10  # A far tail draws this many labellings over alpha, while they are cheap.
_CHEAP_DRAWS = 1 << 20  # This many are cheap. A far tail still never draws fewer than one over alpha.
_YARDSTICKS = 2047  # With the observed one, this many labellings fill whole words.
_MORE_LABELLINGS = {
    "batches": "Pass permute='rows', or use more rows.",
    "groups": "Use more groups.",
    "blocks": "Use a longer stretch of rows.",
    "strata": "Use more rows, or wider strata.",
}


@dataclass(frozen=True)
class Permutations:
    """Holds a test's labellings, which may serve several encodings of the same rows."""

    order: Ints  # Pooled row i is row order[i] of x stacked on y.
    labellings: Labellings  # These label the shuffled rows, and the first is the observed one.
    seed: Seed
    alpha: float
    sample_sizes: tuple[int, ...]
    design: Design | None = None  # This comes from `strata=` and `groups=`.
    batches: Design | None = None  # These lie within the design's strata.
    pairs: Ints | None = None  # The wild bootstrap swaps rows within these.
    may_use_table: bool = False
    far_draws: int = 0  # It takes this many more labellings to reach `alpha`.

    @classmethod
    def of(
        cls,
        sizes: tuple[int, ...],
        n_resamples: int | None,
        alpha: float,
        rng: Rng,
        strata: Any = None,
        groups: Any = None,
        permute: str = "rows",
        wild: bool = False,
        is_used: bool = True,
        usual_resamples: int = USUAL_RESAMPLES,
    ) -> "Permutations":
        """Draw the labellings. If they are not used, as by an asymptotic test, they limit no p-value."""
        alpha, seed, (m, n) = significance_level(alpha), Seed.from_rng(rng), sizes
        permute = one_of(permute, "permute", PERMUTE)
        count = usual_resamples if n_resamples is None else n_resamples
        count = whole_number(count, "n_resamples", 1, MOST_RESAMPLES)
        is_far = n_resamples is None and SMALLEST_FOLLOWED_ALPHA <= alpha < 1 / (count + 1)
        far_draws = math.ceil(max(1 / alpha, min(_FAR_DRAWS / alpha, _CHEAP_DRAWS))) if is_far else 0
        # A row's position gives its label away, so nothing downstream sees the original order.
        order = seed.generator(Stream.ROW_ORDER).permutation(m + n)
        in_first, design, batches, pairs = order < m, None, None, None
        if wild:
            _require_pairs(sizes, strata is not None or groups is not None, permute)
            pairs = by_rows.random_pairs(in_first, seed)
        else:
            design = None if strata is None and groups is None else Design.of(strata, groups, (m, n), order)
            batches = _batches(permute, order, (m, n), design, alpha, seed)

        units = batches or design
        log_all = units.log_labellings if units else m * math.log(2) if wild else log_binomial(m + n, m)
        if far_draws and log_all <= math.log(min(far_draws, LONGEST_ROUND) + 0.5):
            count, far_draws = LONGEST_ROUND, 0  # All labellings are then enumerated.
        if units is not None:
            labellings = design_labellings(units, count, seed)
        elif pairs is not None:
            labellings = by_rows.pair_swaps(in_first, pairs, count, seed)
        else:
            labellings = by_rows.permutations(in_first, count, seed)
        may_use_table = permute != "rows"
        drawn = cls(order, labellings, seed, alpha, (m, n), design, batches, pairs, may_use_table, far_draws)
        if is_used:
            require_statistics(1, labellings.count)
            drawn.warn_if_powerless(round(math.exp(min(log_all, 40))) if far_draws else None)
        return drawn

    @classmethod
    def of_pairs(cls, sizes: tuple[int, ...], n_resamples: int, alpha: float, rng: Rng) -> "Permutations":
        """Draw the wild bootstrap for rows ordered pair by pair, without the larger sample's spare rows."""
        n_resamples = whole_number(n_resamples, "n_resamples", 1, MOST_RESAMPLES)
        alpha, seed, size = significance_level(alpha), Seed.from_rng(rng), min(sizes)
        draw = seed.generator(Stream.PAIRING).permutation
        order = np.column_stack([draw(sizes[0])[:size], sizes[0] + draw(sizes[1])[:size]]).ravel()
        pairs, in_first = np.arange(2 * size).reshape(size, 2), order < sizes[0]
        labellings = by_rows.pair_swaps(in_first, pairs, n_resamples, seed)
        drawn = cls(order, labellings, seed, alpha, tuple(sizes), pairs=pairs)
        drawn.warn_if_powerless()
        return drawn

    def rearranged(self, positions: Ints) -> "Permutations":
        """Return these with the rows in another label-blind order. The first are then no random sample."""
        order, n_resamples = self.order[positions], self.labellings.count - (not self.enumerated)
        parts = self.design, self.batches
        design, batches = (part and replace(part, unit_of_row=part.unit_of_row[positions]) for part in parts)
        if units := batches or design:
            labellings = design_labellings(units, n_resamples, self.seed)
        else:
            labellings = by_rows.permutations(order < self.sample_sizes[0], n_resamples, self.seed)
        return replace(self, order=order, labellings=labellings, design=design, batches=batches)

    def shortened(self, count: int) -> "Permutations":
        """Return these with at most `count` labellings, unless they are enumerated."""
        if self.enumerated or self.labellings.count <= count:
            return self
        return replace(self, labellings=self._drawn(count, self.seed.key(Stream.LABELS)))

    def far_round(self, number: int, draws: int) -> "Permutations":
        """Return a round's labellings: the observed one, the yardsticks, the observed again, and new draws.

        The yardsticks are the same in every round. A statistic that takes its means and deviations from them
        alone is one fixed function of a labelling, so the rounds can be counted together.
        """
        keys = self.seed.generator(Stream.FAR_TAIL).integers(1 << 63, size=number + 2).tolist()
        parts = self._drawn(1 + _YARDSTICKS, keys[0]), self._drawn(1 + draws, keys[-1])
        return replace(self, labellings=JoinedLabellings(*parts))

    def _drawn(self, count: int, key: int) -> Labellings:
        assert isinstance(self.labellings, RandomLabellings | RandomDesignLabellings)
        return replace(self.labellings, count=count, key=key)

    @property
    def yardsticks(self) -> slice:
        """Return the labellings that may give means and deviations. Outside a far round, that is all."""
        return slice(1, 1 + _YARDSTICKS) if isinstance(self.labellings, JoinedLabellings) else slice(None)

    @property
    def enumerated(self) -> bool:
        return isinstance(self.labellings, by_rows.EnumeratedLabellings | EnumeratedDesignLabellings)

    @property
    def permuted(self) -> str:
        if self.batches:
            return "batches"
        return self.design.noun if self.design and self.design.has_groups else "rows"

    @property
    def is_plain(self) -> bool:
        return self.design is None

    @property
    def smaller_size(self) -> int:
        """Return the smaller sample's size. Where that varies, only its mean is label-blind."""
        return min(self.sample_sizes) if self.design is None else round(self.design.chances.sum())

    def title(self, method: str) -> str:
        """Return the test's name, followed by the design if there is one."""
        return method if self.design is None else f"{method}, {self.design}"

    def warn_if_powerless(self, possible: int | None = None, scarcity: tuple[str, str] | None = None) -> None:
        """Warn if the p-value cannot reach alpha.

        `possible` counts all labellings, if any of them may be drawn. `scarcity` names the units and a
        remedy.
        """
        design, units, (m, n) = self.design, self.batches or self.design, self.sample_sizes
        if scarcity is None and units:
            noun = self.permuted if self.batches or (design and design.has_groups) else "strata"
            scarcity = noun, _MORE_LABELLINGS[noun]
        is_balanced = units.has_mirror_images if units else m == n or self.pairs is not None
        is_all = self.enumerated or possible is not None
        warn_if_powerless(possible or self.labellings.count, is_all, is_balanced, self.alpha, scarcity)

    def result_fields(self, test_statistics: Floats, pvalue: float) -> dict[str, Any]:
        """Return the attributes of a TestResult, except for `method`, `device` and `engine`."""
        return {
            "statistic": float(test_statistics[0]),
            "pvalue": float(pvalue),
            "alpha": self.alpha,
            "null_distribution": test_statistics[0 if self.enumerated else 1 :].copy(),
            "enumerated": self.enumerated,
            "permuted": self.permuted,
            "sample_sizes": self.sample_sizes,
            "seed": self.seed.value,
        }


def warn_if_powerless(
    count: int, is_all: bool, is_balanced: bool, alpha: float, scarcity: tuple[str, str] | None = None
) -> None:
    """Warn if `count` labellings cannot reach alpha. With `is_all` no others exist, and mirrors may tie."""
    if (smallest := (2 if is_all and is_balanced else 1) / count) <= alpha:
        return
    units, remedy = scarcity or ("samples", "Use more rows.")
    cause = f"As these {units} allow only {count} labellings"
    if not is_all:
        cause = f"With n_resamples={count - 1}"
        remedy = f"Use at least {np.ceil(1 / alpha) - 1:.0f} resamples."
    cannot_tell(
        f"{cause}, the p-value cannot fall below {smallest:.3g}, so never to alpha={alpha:g}. {remedy}"
    )


def _require_pairs(sizes: tuple[int, ...], has_design: bool, permute: str) -> None:
    if has_design or permute == "batches":
        option = "strata or groups" if has_design else "permute='batches'"
        raise ValueError(
            f"The wild bootstrap swaps rows within random pairs, so it cannot keep to {option}. "
            "Use resampling='permutation'."
        )
    if sizes[0] != sizes[1]:
        raise ValueError(
            f"The wild bootstrap needs samples of equal size, but x has {sizes[0]} rows and y has "
            f"{sizes[1]}. Use resampling='permutation'."
        )


def _batches(
    permute: str, order: Ints, sizes: tuple[int, int], design: Design | None, alpha: float, seed: Seed
) -> Design | None:
    has_groups, rows = design is not None and design.has_groups, len(order)
    if permute == "batches" and has_groups:
        raise ValueError("groups= permutes whole groups, which batches would split. Leave out permute.")
    if permute == "rows" or has_groups:
        return None
    if permute == "auto" and (rows <= MOST_ROWS_AS_PUBLISHED or _LOPSIDED * min(sizes) < rows):
        return None
    if design is None:
        batches = random_batches(by_rows.smaller_sample(order < sizes[0]), None, alpha, seed)
    else:
        batches = random_batches(design.observed[design.unit_of_row], design.stratum_of_row, alpha, seed)
    if batches is None and permute == "batches":
        within = "" if design is None else " within these strata"
        raise ValueError(
            f"{sizes[0]:,} v {sizes[1]:,} rows cannot be cut into batches{within}. Each sample must fill "
            f"{fewest_batches(alpha)} batches of two rows or more, and both "
            f"together at most {MOST_BATCHES:,}. Pass permute='rows', or leave it out."
        )
    return batches
