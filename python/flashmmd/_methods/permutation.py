"""From a bank and its labellings to statistics, and from statistics to a p-value."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from .._bank import Bank
from .._engine.plan import Plan, make_plan
from .._engine.runtime import Runtime
from .._engine.statistics import Estimates, KernelStatistics
from .._input import Samples
from .._kernels import Kernel
from .._remarks import cannot_tell
from .._types import Floats
from .._units.permutations import Permutations


def permutation_pvalue(statistics: Floats, least_observed: float) -> float:
    """The share of labellings, the observed one among them, that reach the observed statistic.

    `least_observed` is that statistic less its rounding error, so that true ties count as ties.
    """
    if not (np.isfinite(statistics).all() and np.isfinite(least_observed)):
        raise ValueError("The statistic overflowed. Rescale the data, or use milder options.")
    return (1 + np.count_nonzero(statistics[1:] >= least_observed)) / len(statistics)


class Origin(Protocol):
    """What a result says about where its statistics came from."""

    @property
    def kernels(self) -> tuple[Kernel, ...]: ...

    @property
    def device(self) -> str: ...

    @property
    def engine(self) -> str: ...

    def is_blind(self, estimates: Estimates) -> bool: ...


@dataclass(frozen=True)
class Resampling:
    """A bank's statistics under the observed labelling (column 0) and the resampled ones."""

    permutations: Permutations
    statistics: Origin
    estimates: Estimates

    @classmethod
    def of_statistics(cls, permutations: Permutations, statistics: KernelStatistics) -> "Resampling":
        if permutations.design is not None:
            estimates = statistics.centred(permutations.design.chances, permutations.yardsticks)
        else:
            estimates = (
                statistics.unbiased() if permutations.pairs is None else statistics.paired(permutations.pairs)
            )
        return cls(permutations, statistics, estimates)

    def under(self, permutations: Permutations) -> "Resampling":
        """With other labellings of the same units."""
        assert isinstance(self.statistics, KernelStatistics)
        return self.of_statistics(permutations, self.statistics.under(permutations.labellings))

    @property
    def is_blind(self) -> bool:
        return self.statistics.is_blind(self.estimates)

    def result_fields(self, test_statistics: Floats, pvalue: float) -> dict[str, Any]:
        """The arguments of KernelTestResult, but for `method`."""
        return {
            **self.permutations.result_fields(test_statistics, pvalue),
            "device": self.statistics.device,
            "engine": self.statistics.engine,
            "kernels": self.statistics.kernels,
            "kernel_statistics": self.estimates.values[:, 0].copy(),
        }


def plan_test(samples: Samples, permutations: Permutations, bank: Bank, runtime: Runtime) -> Plan:
    return make_plan(samples, bank, permutations.labellings, runtime, True, permutations.may_use_table)


def resample(
    samples: Samples, permutations: Permutations, bank: Bank, runtime: Runtime, plan: Plan | None = None
) -> Resampling:
    """`samples` holds x and then y, unshuffled, in one part or two."""
    plan = plan or plan_test(samples, permutations, bank, runtime)
    has_strata = permutations.design is not None and permutations.design.has_strata
    bank = replace(bank, has_narrow_null=has_strata and not bank.is_loose)
    statistics = KernelStatistics(samples, permutations.order, bank, permutations.labellings, runtime, plan)
    run = Resampling.of_statistics(permutations, statistics)
    # This reads all labellings alike, so the level stays exact.
    if not (has_strata and runtime.engine == "auto" and statistics.is_too_coarse(run.estimates)):
        return run
    if statistics.plan.engine == "table":
        return resample(samples, permutations, bank, runtime, replace(statistics.plan, is_exact=True))
    return resample(samples, permutations, bank, replace(runtime, engine="gram"))


def warn_if_blind(is_blind: bool, is_unbounded: bool = False) -> None:
    if is_blind:
        remedy = (
            "Remove extreme outliers or a large offset, or use a smaller power."
            if is_unbounded
            else "Bring the bandwidths nearer to the distances between rows, or remove a large offset."
        )
        cannot_tell(
            f"The kernels vary too little on these rows to rise above rounding, so the p-value may be too "
            f"large. {remedy}"
        )
