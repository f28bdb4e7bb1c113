"""The one way from two samples and a bank of kernels to a result, for the tests that need no training."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from .._bank import Bank
from .._distances import wide_grid
from .._engine.plan import favours_table
from .._engine.runtime import Runtime, open_runtime
from .._features import embed
from .._input import Samples
from .._kernels import Energy, Linear, Polynomial, Precomputed
from .._large.budget import Budget, check_max_pairs
from .._large.nearby import nearby_positions
from .._large.reader import Reader
from .._large.reference import require_distance_kernels
from .._large.scales import Scales
from .._remarks import collecting
from .._result import KernelTestResult, TestResult
from .._seed import Seed
from .._types import Floats, Rng
from .._units.arrangements import Arrangement
from .._units.design import Blocks
from .._units.permutations import USUAL_RESAMPLES, Permutations
from .._units.row_labels import DesignLabels
from .far_tail import PROMISING, follow_tail
from .guarding import guarded
from .permutation import Resampling, permutation_pvalue, plan_test, resample, warn_if_blind
from .wild_cells import without_wild_cells

_Result = TypeVar("_Result", bound=TestResult)


@dataclass(frozen=True)
class Options:
    """What all these tests take. `mmd_fuse` describes them."""

    features: Any
    strata: DesignLabels
    groups: DesignLabels
    permute: str
    n_resamples: int | None
    alpha: float
    rng: Rng
    progress: bool | None
    device: str
    engine: str
    n_threads: int | None
    executor: Any

    def runtime(self, title: str) -> AbstractContextManager[Runtime]:
        return open_runtime(title, self.device, self.engine, self.n_threads, self.progress, self.executor)

    def samples(self, x: Any, y: Any, seed: Seed, runtime: Runtime, is_streamed: bool = False) -> Samples:
        x, y = (x, y) if self.features is None else embed(self.features, x, y, seed, runtime)
        return Samples.of_two(x, y, is_streamed)


@dataclass(frozen=True)
class Scores:
    """A test's statistic under each labelling."""

    values: Floats
    # The least that the observed one could be without rounding. Several give a p-value each.
    least: Floats | float
    fields: dict[str, Any] = field(default_factory=dict)  # for the result
    promising: float = PROMISING  # a p-value that is worth following into a far tail; it is label-blind


@dataclass(frozen=True)
class Outcome:
    pvalues: Floats  # for each of the scores' `least`; the smallest is the test's
    fields: dict[str, Any]  # the arguments of the result
    max_pairs: int | None  # the budget that was kept to


def kernel_result(outcome: Outcome) -> KernelTestResult:
    return KernelTestResult(**outcome.fields)


def run_test(
    method: str,
    x: Any,
    y: Any,
    bank: Bank,
    score: Callable[[Resampling], Scores],
    options: Options,
    result: Callable[[Outcome], _Result],
    *,
    far_score: Callable[[Resampling], Scores] | None = None,
    usual_resamples: int = USUAL_RESAMPLES,
    wild: bool = False,
    max_pairs: float | str | None = None,
    budget_refusal: str | None = None,
) -> _Result:
    """In a far tail, `score` or else `far_score` may compare a labelling with the yardsticks alone."""
    limit, seed = check_max_pairs(max_pairs), Seed.from_rng(options.rng)
    is_unbounded = all(isinstance(kernel, Energy | Linear | Polynomial) for kernel in bank.templates)

    def test(samples: Samples, units: Arrangement) -> _Result:
        permutations = Permutations.of(
            samples.sizes,
            options.n_resamples,
            options.alpha,
            seed.value,
            units.strata,
            units.groups,
            settled_permute(units.permute, samples, bank, limit, runtime),
            wild
            and (units.rows is None or samples.sizes[0] == samples.sizes[1])
            and not isinstance(units.groups, Blocks),
            usual_resamples=usual_resamples,
        )
        if budget := Budget.of(limit, samples.rows, runtime, permutations.batches is not None):
            require_distance_kernels(bank, "A budget", "Leave out max_pairs, or use nystrom_test.")
            if budget_refusal:
                raise ValueError(budget_refusal)
            reader = Reader.of(samples)
            positions = nearby_positions(reader, permutations.order, budget.block_rows, runtime)
            under: Callable[[Permutations], Resampling] = functools.partial(
                _resample_within, budget, reader, bank, runtime
            )
            run = under(permutations.rearranged(positions))
        else:
            samples = replace(samples, is_streamed=False) if samples.is_streamed else samples
            plan = plan_test(samples, permutations, bank, runtime)
            plan.announce(runtime)
            run = resample(samples, permutations, bank, runtime, plan)
            under = run.under
        warn_if_blind(run.is_blind, is_unbounded)

        def far_statistic(drawn: Permutations) -> list[tuple[Floats, float]]:
            found = (far_score or score)(under(drawn))
            return [(found.values, least) for least in np.atleast_1d(found.least)]

        scores = score(run)
        first = np.array([permutation_pvalue(scores.values, least) for least in np.atleast_1d(scores.least)])
        pvalues, drawn = follow_tail(first, run.permutations, far_statistic, runtime, scores.promising)
        fields = {"method": permutations.title(method), "extra_resamples": drawn}
        fields |= run.result_fields(scores.values, pvalues.min()) | scores.fields
        return result(Outcome(pvalues, fields, None if budget is None else budget.max_pairs))

    with collecting(), options.runtime(method) as runtime:
        given = options.samples(x, y, seed, runtime, is_streamed=limit is not None)
        if is_unbounded and options.permute == "auto":
            given = without_wild_cells(given, seed)
        asked = Arrangement(options.permute, options.strata, options.groups)
        return guarded(test, given, asked, holds_data=not isinstance(bank.templates[0], Precomputed))


def settled_permute(
    permute: str, samples: Samples, bank: Bank, limit: int | str | None, runtime: Runtime
) -> str:
    """Turns "auto" into "rows" where those are the faster, as on one column."""
    if not isinstance(permute, str) or permute != "auto" or Budget.of(limit, samples.rows, runtime, False):
        return permute
    return permute if favours_table(samples, bank, runtime) else "rows"


def _resample_within(
    budget: Budget, reader: Reader, bank: Bank, runtime: Runtime, permutations: Permutations
) -> Resampling:
    """The bank twice: over all rows by features, then within blocks with its families' grids shrunk."""
    scales = Scales.of(
        reader, permutations.order, (bank, bank.with_rule(wide_grid)), budget, permutations, runtime
    )
    return Resampling(permutations, scales, scales.estimates)
