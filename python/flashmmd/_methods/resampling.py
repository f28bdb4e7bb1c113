"""Computes a bank's MMD² under every labelling of a test."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

from .._base.types import Floats
from .._engine.estimates import Estimates
from .._engine.frame import Extent
from .._engine.plan import Plan, make_plan
from .._engine.runtime import Runtime
from .._engine.statistics import KernelStatistics
from .._engine.table.weighted import WeightedStatistics, weighted_plan
from .._kernels.bank import Bank
from .._kernels.built_in import Kernel
from .._rows.samples import Samples
from .._stats.pvalues import Scores
from .._units.flips import SignFlips
from .._units.permutations import Permutations


class Origin(Protocol):
    """What a result says about where its statistics came from."""

    @property
    def kernels(self) -> tuple[Kernel, ...]: ...

    @property
    def device(self) -> str: ...

    @property
    def engine(self) -> str: ...

    @property
    def extent(self) -> Extent: ...


@dataclass(frozen=True)
class Resampling:
    """A bank's statistics under the observed labelling (column 0) and the resampled ones."""

    permutations: Permutations
    statistics: Origin
    estimates: Estimates
    max_pairs: int | None = None  # This is the budget that was kept to, if any.

    @classmethod
    def of_statistics(cls, permutations: Permutations, statistics: KernelStatistics) -> "Resampling":
        if permutations.design is not None:
            estimates = statistics.centred(permutations.design.chances, permutations.yardsticks)
        elif permutations.pairs is not None:
            estimates = statistics.paired(permutations.pairs)
        else:
            estimates = statistics.unbiased()
        return cls(permutations, statistics, estimates)

    def under(self, permutations: Permutations) -> "Resampling":
        """Return the same statistics under other labellings of the same units."""
        assert isinstance(self.statistics, KernelStatistics)
        return self.of_statistics(permutations, self.statistics.under(permutations.labellings))

    def result_fields(self, test_statistics: Floats, pvalue: float) -> dict[str, Any]:
        """Return the attributes of a TestResult, except for `method`."""
        attributes, origin = self.permutations.result_fields(test_statistics, pvalue), self.statistics
        attributes |= {"device": origin.device, "engine": origin.engine, "kernels": origin.kernels}
        return attributes | {"kernel_statistics": self.estimates.values[:, 0].copy()}


def plan_test(samples: Samples, permutations: Permutations, bank: Bank, runtime: Runtime) -> Plan:
    if isinstance(permutations, SignFlips):
        return weighted_plan(
            samples, bank, permutations.batches, permutations.labellings.count, runtime, True
        )
    return make_plan(samples, bank, permutations.labellings, runtime, True, permutations.may_use_table)


def resample(
    samples: Samples, permutations: Permutations, bank: Bank, runtime: Runtime, plan: Plan | None = None
) -> Resampling:
    """Return the bank's statistics. `samples` holds x and then y, unshuffled, in one part or two."""
    plan = plan or plan_test(samples, permutations, bank, runtime)
    if isinstance(flips := permutations, SignFlips):
        weighted = WeightedStatistics(samples, flips.order, bank, flips.batches, flips.weights, runtime, plan)
        return Resampling(flips, weighted, weighted.flipped(flips))
    has_strata = permutations.design is not None and permutations.design.has_strata
    bank = replace(bank, has_narrow_null=has_strata and not bank.skips_error_bound)
    statistics = KernelStatistics(samples, permutations.order, bank, permutations.labellings, runtime, plan)
    run = Resampling.of_statistics(permutations, statistics)
    # This reads all labellings alike, so the level stays exact.
    if not (has_strata and runtime.engine == "auto" and statistics.is_too_coarse(run.estimates)):
        return run
    if statistics.plan.engine == "table":
        return resample(samples, permutations, bank, runtime, replace(statistics.plan, is_exact=True))
    return resample(samples, permutations, bank, replace(runtime, engine="gram"))


def near_linear_fields(
    permutations: Permutations, kernels: tuple[Kernel, ...], estimates: Estimates, scores: Scores
) -> dict[str, Any]:
    """Return the result's attributes for a test that made its estimates without `resample`."""
    pvalues = scores.pvalues()
    attributes = permutations.result_fields(scores.values, pvalues.min()) | scores.attributes_given(pvalues)
    return attributes | {"kernels": kernels, "kernel_statistics": estimates.values[:, 0].copy()}
