"""What the permutation tests share: shuffling, labellings and the p-value."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from .. import _labels
from .._bank import Bank
from .._checks import significance_level, warn, whole_number
from .._dependence import dependence_warning
from .._design import Design
from .._design_labellings import EnumeratedDesignLabellings, design_labellings
from .._engine.runtime import Runtime
from .._engine.statistics import Estimates, KernelStatistics
from .._input import Samples
from .._kernels import Kernel, Precomputed
from .._limits import MOST_RESAMPLES
from .._seed import Seed, Stream
from .._types import Floats, Ints, Rng


def permutation_pvalue(statistics: Floats, least_observed: float) -> float:
    """The share of labellings, the observed one among them, that reach the observed statistic.

    `least_observed` is that statistic less its rounding error, so that true ties count as ties.
    """
    if not (np.isfinite(statistics).all() and np.isfinite(least_observed)):
        raise ValueError("The statistic overflowed. Rescale the data, or use milder options.")
    return (1 + np.count_nonzero(statistics[1:] >= least_observed)) / len(statistics)


def warn_if_powerless(
    count: int,
    enumerated: bool,
    sizes: tuple[int, ...],
    design: Design | None,
    alpha: float,
    scarcity: tuple[str, str] | None = None,
) -> None:
    """`scarcity` names what is permuted, if not rows, and how to get more of it."""
    # With equal sizes, a labelling ties with its mirror image.
    balanced = sizes[0] == sizes[1] if design is None else design.has_mirror_images
    smallest = (2 if enumerated and balanced else 1) / count
    if smallest <= alpha:
        return
    if enumerated and design is not None:
        cause = f"These {'groups' if design.has_groups else 'strata'} allow only {count} labellings"
        remedy = "Use more groups." if design.has_groups else "Use more rows, or wider strata."
    elif enumerated:
        units, remedy = scarcity or ("samples", "Use more rows.")
        cause = f"These {units} allow only {count} labellings"
    else:
        cause, remedy = (
            f"With n_resamples={count - 1}",
            f"Use at least {np.ceil(1 / alpha) - 1:.0f} resamples.",
        )
    warn(f"{cause}, the p-value cannot fall below {smallest:.3g}, so never to alpha={alpha:g}. {remedy}")


@dataclass(frozen=True)
class Permutations:
    """One shuffle and one set of labellings, which may serve several encodings of the rows."""

    order: Ints  # pooled row i is row order[i] of x stacked on y
    labellings: _labels.Labellings  # of the shuffled rows; 0 is the observed one
    seed: Seed
    alpha: float
    enumerated: bool
    sample_sizes: tuple[int, ...]
    design: Design | None  # from `strata=` and `groups=`
    pairs: Ints | None  # of the wild bootstrap

    @classmethod
    def of(
        cls,
        sizes: tuple[int, ...],
        n_resamples: int,
        alpha: float,
        rng: Rng,
        strata: Any = None,
        groups: Any = None,
        wild: bool = False,
        is_used: bool = True,
    ) -> "Permutations":
        """An asymptotic test does not use the labellings, so their number cannot limit its p-value."""
        n_resamples = whole_number(n_resamples, "n_resamples", 1, MOST_RESAMPLES)
        alpha, seed = significance_level(alpha), Seed.from_rng(rng)
        m, n = sizes
        if wild and m != n:
            raise ValueError(
                f"The wild bootstrap needs samples of equal size, but x has {m} rows and y has {n}. "
                "Use resampling='permutation'."
            )
        # A row's position gives its label away, so nothing downstream sees the original order.
        order = seed.generator(Stream.ROW_ORDER).permutation(m + n)
        in_first, design, pairs = order < m, None, None
        if strata is not None or groups is not None:
            design = Design.of(strata, groups, (m, n), order)
            labellings = design_labellings(design, n_resamples, seed)
        elif wild:
            pairs = _labels.random_pairs(in_first, seed)
            labellings = _labels.pair_swaps(in_first, pairs, n_resamples, seed)
        else:
            labellings = _labels.permutations(in_first, n_resamples, seed)
        enumerated = isinstance(labellings, _labels.EnumeratedLabellings | EnumeratedDesignLabellings)
        if is_used:
            _labels.require_statistics(1, labellings.count)
            warn_if_powerless(labellings.count, enumerated, sizes, design, alpha)
        return cls(order, labellings, seed, alpha, enumerated, (m, n), design, pairs)

    @classmethod
    def of_pairs(cls, sizes: tuple[int, ...], n_resamples: int, alpha: float, rng: Rng) -> "Permutations":
        """The wild bootstrap on rows ordered pair by pair. The larger sample's spare rows are left out."""
        n_resamples = whole_number(n_resamples, "n_resamples", 1, MOST_RESAMPLES)
        alpha, seed, size = significance_level(alpha), Seed.from_rng(rng), min(sizes)
        draw = seed.generator(Stream.PAIRING).permutation
        order = np.column_stack([draw(sizes[0])[:size], sizes[0] + draw(sizes[1])[:size]]).ravel()
        pairs, in_first = np.arange(2 * size).reshape(size, 2), order < sizes[0]
        labellings = _labels.pair_swaps(in_first, pairs, n_resamples, seed)
        enumerated = isinstance(labellings, _labels.EnumeratedLabellings)
        warn_if_powerless(labellings.count, enumerated, (size, size), None, alpha)
        return cls(order, labellings, seed, alpha, enumerated, tuple(sizes), None, pairs)

    def rearranged(self, positions: Ints) -> "Permutations":
        """With the shuffled rows in another label-blind order. The first rows are then no random sample."""
        order, design = self.order[positions], self.design
        n_resamples = self.labellings.count - (not self.enumerated)
        if design is None:
            labellings = _labels.permutations(order < self.sample_sizes[0], n_resamples, self.seed)
        else:
            design = replace(design, unit_of_row=design.unit_of_row[positions])
            labellings = design_labellings(design, n_resamples, self.seed)
        return replace(self, order=order, labellings=labellings, design=design)

    @property
    def is_plain(self) -> bool:
        return self.design is None

    @property
    def smaller_size(self) -> int:
        """Of the two samples. Where that varies by labelling, the observed one is not label-blind."""
        return min(self.sample_sizes) if self.design is None else round(self.design.chances.sum())

    def title(self, method: str) -> str:
        """The test's name, with the design if there is one."""
        return method if self.design is None else f"{method}, {self.design}"

    def dependence_warning(self, parts: Mapping[str, Any]) -> str | None:
        """About dependence that the design leaves. `parts` has x and then y, unshuffled."""
        if self.design is None:
            return dependence_warning(parts)
        if self.design.has_groups:
            return None
        return dependence_warning(parts, self.design.stratum_of_row[np.argsort(self.order)])

    def estimates(self, samples: Samples, bank: Bank, runtime: Runtime) -> tuple[KernelStatistics, Estimates]:
        """`samples` holds x and then y, unshuffled, in one part or two."""
        if self.design is not None and self.design.has_strata and not bank.is_loose:
            bank = replace(bank, has_narrow_null=True)
        statistics = KernelStatistics(samples, self.order, bank, self.labellings, runtime, is_test=True)
        if self.design is None:
            return statistics, statistics.unbiased() if self.pairs is None else statistics.paired(self.pairs)
        centred = statistics.centred(self.design.chances)
        # This reads all labellings alike, so the level stays exact.
        if self.design.has_strata and runtime.engine == "auto" and statistics.is_too_coarse(centred):
            return self.estimates(samples, bank, replace(runtime, engine="gram"))
        return statistics, centred

    def result_fields(self, test_statistics: Floats, pvalue: float) -> dict[str, Any]:
        """The arguments of TestResult, but for `method`, `device` and `engine`."""
        return {
            "statistic": float(test_statistics[0]),
            "pvalue": float(pvalue),
            "alpha": self.alpha,
            "null_distribution": test_statistics[0 if self.enumerated else 1 :].copy(),
            "enumerated": self.enumerated,
            "sample_sizes": self.sample_sizes,
            "seed": self.seed.value,
        }


class Origin(Protocol):
    """What a result says about where its statistics came from."""

    @property
    def kernels(self) -> tuple[Kernel, ...]: ...

    @property
    def device(self) -> str: ...

    @property
    def engine(self) -> str: ...


@dataclass(frozen=True)
class Resampling:
    """A bank's statistics under the observed labelling (column 0) and the resampled ones."""

    plan: Permutations
    statistics: Origin
    estimates: Estimates

    def result_fields(self, test_statistics: Floats, pvalue: float) -> dict[str, Any]:
        """The arguments of KernelTestResult, but for `method`."""
        return {
            **self.plan.result_fields(test_statistics, pvalue),
            "device": self.statistics.device,
            "engine": self.statistics.engine,
            "kernels": self.statistics.kernels,
            "kernel_statistics": self.estimates.values[:, 0].copy(),
        }


def resample(samples: Samples, plan: Permutations, bank: Bank, runtime: Runtime) -> Resampling:
    """`plan.estimates`, with warnings about the rows."""
    statistics, estimates = plan.estimates(samples, bank, runtime)
    warn_if_blind(statistics.is_blind(estimates))
    warn_if_dependent(samples, plan, bank)
    return Resampling(plan, statistics, estimates)


def warn_if_blind(is_blind: bool) -> None:
    if is_blind:
        warn(
            "The kernels vary too little on these rows to rise above rounding, so the p-value may be too "
            "large. Bring the bandwidths nearer to the distances between rows, or remove a large offset."
        )


def warn_if_dependent(samples: Samples, plan: Permutations, bank: Bank | None = None) -> None:
    # A Precomputed kernel's rows are indices, whose order says nothing about the data.
    if bank is not None and isinstance(bank.templates[0], Precomputed):
        return
    if message := plan.dependence_warning(samples.parts):
        warn(message)
