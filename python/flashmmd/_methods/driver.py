"""The one way from a public test's arguments to its result."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, TypeAlias

import numpy as np

from .._base.remarks import collecting, how_to_undo
from .._base.seed import Seed
from .._base.types import Floats, Rng
from .._engine.devices import open_runtime
from .._engine.near.budget import Budget, check_max_pairs
from .._engine.near.order import nearby_positions
from .._engine.near.scales import Scales
from .._engine.plan import favours_table
from .._engine.reference import require_distance_kernels
from .._engine.runtime import Runtime
from .._features import embed
from .._kernels.bandwidths import wide_grid
from .._kernels.bank import Bank
from .._kernels.built_in import Energy, Linear, Polynomial
from .._rows.annotated import annotated_labels, in_obsm
from .._rows.reader import Reader
from .._rows.samples import Samples
from .._stats.pvalues import Scores
from .._stats.result import TestResult
from .._units.arrangements import Arrangement
from .._units.design import Blocks
from .._units.permutations import USUAL_RESAMPLES, Permutations
from .._units.row_labels import DesignLabels
from .far_tail import follow_tail
from .guarding import guarded, under_metric
from .outliers import without_wild_cells
from .resampling import Resampling, plan_test, resample

Score: TypeAlias = Callable[[Resampling], Scores]


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options that tests share, as `mmd_fuse` describes them. A test without one gets its default."""

    permute: str
    n_resamples: int | None
    alpha: float
    rng: Rng
    progress: bool | None
    features: Any = None
    obsm: str | None = None
    metric: str = "euclidean"
    strata: DesignLabels = None
    groups: DesignLabels = None
    max_pairs: float | str | None = None
    device: str = "cpu"
    engine: str = "auto"
    n_threads: int | None = None
    executor: Any = None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "Options":
        """Return the options among a public function's `locals()`."""
        return cls(**{field.name: arguments[field.name] for field in fields(cls) if field.name in arguments})

    @functools.cached_property
    def seed(self) -> Seed:
        return Seed.from_rng(self.rng)

    @property
    def resamples(self) -> int:
        return USUAL_RESAMPLES if self.n_resamples is None else self.n_resamples

    def permutations(self, samples: Samples, units: Arrangement) -> Permutations:
        """Return the labellings of a test that permutes rows, unless `units` keeps some together."""
        design = units.strata, units.groups
        return Permutations.of(samples.sizes, self.resamples, self.alpha, self.seed.value, *design)


def run_test(
    method: str,
    x: Any,
    y: Any,
    options: Options,
    test: Callable[[Samples, Arrangement, Runtime], dict[str, Any]],
    *,
    is_streamed: bool = False,
    is_unbounded: bool = False,
    holds_data: bool = True,
    takes_blocks: bool = True,
    plain_permute: str = "rows",
) -> TestResult:
    """Check the samples, fit the units to them, and return the result whose attributes `test` gives.

    Parameters
    ----------
    is_streamed
        Whether the test reads the rows in chunks, so that they may exceed memory.
    is_unbounded
        Whether one wild cell could drown the statistic.
    holds_data, takes_blocks
        As for `guarded`.
    plain_permute
        The value of `permute` that turns the checks off, for the notes.
    """
    seed, where = options.seed, (options.device, options.engine, options.n_threads)

    def run(samples: Samples, units: Arrangement) -> TestResult:
        return TestResult(**{"method": method, "device": "cpu"} | test(samples, units, runtime))

    with collecting(), open_runtime(method, *where, options.progress, options.executor) as runtime:
        strata, groups = (annotated_labels(x, y, labels) for labels in (options.strata, options.groups))
        x, y = in_obsm(x, y, options.obsm)
        if options.features is not None:
            x, y = embed(options.features, x, y, seed, runtime)
        samples = under_metric(Samples.of_two(x, y, is_streamed), options.metric, options.permute)
        if is_unbounded and options.permute == "auto":
            samples = without_wild_cells(samples, seed)
        asked = Arrangement(options.permute, strata, groups)
        return guarded(run, samples, asked, takes_blocks, how_to_undo(plain_permute), holds_data)


def run_bank_test(
    method: str,
    x: Any,
    y: Any,
    bank: Bank,
    score: Score,
    options: Options,
    *,
    far_score: Score | None = None,
    usual_resamples: int = USUAL_RESAMPLES,
    wild: bool = False,
    takes_budget: bool = True,
) -> TestResult:
    """Run a permutation test whose statistic `score` makes from the bank's MMD² under every labelling.

    In a far tail, `score` (or `far_score`, if given) may compare a labelling only with the yardsticks.
    """
    limit = check_max_pairs(options.max_pairs)
    is_unbounded = all(isinstance(kernel, Energy | Linear | Polynomial) for kernel in bank.templates)

    def test(samples: Samples, units: Arrangement, runtime: Runtime) -> dict[str, Any]:
        can_pair = units.rows is None or samples.sizes[0] == samples.sizes[1]
        is_wild = wild and can_pair and not isinstance(units.groups, Blocks)
        permute = settled_permute(units.permute, samples, bank, limit, runtime)
        draws = samples.sizes, options.n_resamples, options.alpha, options.seed.value
        permutations = Permutations.of(
            *draws, units.strata, units.groups, permute, is_wild, usual_resamples=usual_resamples
        )
        budget = Budget.of(limit, samples.rows, runtime, permutations.batches is not None)
        if budget and not takes_budget:
            raise ValueError("A continuous prior needs the full test. Leave out max_pairs, or prior.")
        run, under = _first_run(samples, permutations, bank, budget, runtime)
        run.estimates.warn_if_blind(run.statistics.extent, is_unbounded)

        def far_statistic(drawn: Permutations) -> list[tuple[Floats, float]]:
            far = (far_score or score)(under(drawn))
            return [(far.values, least) for least in np.atleast_1d(far.least)]

        scores = score(run)
        first = scores.pvalues()
        pvalues, drawn = follow_tail(first, run.permutations, far_statistic, runtime, scores.promising)
        attributes = run.result_fields(scores.values, pvalues.min()) | scores.attributes_given(pvalues)
        return attributes | {"method": permutations.title(method), "extra_resamples": drawn}

    traits = {"is_streamed": limit is not None, "is_unbounded": is_unbounded, "holds_data": bank.reads_data}
    return run_test(method, x, y, options, test, plain_permute="rows", **traits)


def settled_permute(
    permute: str, samples: Samples, bank: Bank, limit: int | str | None, runtime: Runtime
) -> str:
    """Return "rows" in place of "auto" where rows are the faster, as they are on one column."""
    if not isinstance(permute, str) or permute != "auto" or Budget.of(limit, samples.rows, runtime, False):
        return permute
    return permute if favours_table(samples, bank, runtime) else "rows"


def _first_run(
    samples: Samples, permutations: Permutations, bank: Bank, budget: Budget | None, runtime: Runtime
) -> tuple[Resampling, Callable[[Permutations], Resampling]]:
    """Return the bank's statistics, and a function that repeats them under further labellings."""
    if budget is None:
        samples = replace(samples, is_streamed=False) if samples.is_streamed else samples
        plan = plan_test(samples, permutations, bank, runtime)
        plan.announce(runtime)
        run = resample(samples, permutations, bank, runtime, plan)
        return run, run.under
    require_distance_kernels(bank, "A budget", "Leave out max_pairs, or use nystrom_test.")
    reader = Reader.of(samples)

    def within_budget(drawn: Permutations) -> Resampling:
        # The bank serves twice: over all rows by features, then within boxes with its grids shrunk.
        scales = Scales.of(reader, drawn.order, (bank, bank.with_rule(wide_grid)), budget, drawn, runtime)
        return Resampling(drawn, scales, scales.estimates, budget.max_pairs)

    positions = nearby_positions(reader, permutations.order, budget.box_rows, runtime)
    return within_budget(permutations.rearranged(positions)), within_budget
