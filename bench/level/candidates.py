"""The tests under trial, each with the way that it is handed the pooled rows."""

import functools
import inspect
import typing
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from unittest import mock

import numpy as np

import flashmmd as fm
from flashmmd._engine import costs

RESAMPLES = 99  # so that p = 0.01 and p = 0.05 can both be reached
_PAIRS_PER_ROW = 8


def _arrays(pool, rng):
    x, y = pool.split()
    return pool.rows[x], pool.rows[y], {}


def _budgeted(pool, rng):
    return *_arrays(pool, rng)[:2], {"max_pairs": _PAIRS_PER_ROW * len(pool.rows)}


def _ranks(pool):
    """Along the sum of each row."""
    return pool.rows.reshape(len(pool.rows), -1).sum(axis=1).argsort(kind="stable").argsort()


def _stratified(pool, rng):
    """Three strata of like rows, which x draws on unequally."""
    strata = 3 * _ranks(pool) // len(pool.rows)
    while True:
        arrival = rng.exponential(size=len(strata)) * 2.5**strata
        x, y = pool.split(arrival.argsort().argsort() < pool.m)
        if np.intersect1d(strata[x], strata[y]).size:  # or nothing could be compared
            return pool.rows[x], pool.rows[y], {"strata": (strata[x], strata[y])}


def _grouped(pool, rng):
    """Groups of one to three like rows, which go whole to one sample."""
    rows = len(pool.rows)
    groups = np.repeat(np.arange(rows), rng.integers(1, 4, rows))[_ranks(pool)]
    count = groups.max() + 1
    in_x = rng.permutation(count) < np.clip(round(count * pool.m / rows), 2, count - 2)
    x, y = pool.split(in_x[groups])
    return pool.rows[x], pool.rows[y], {"groups": (groups[x], groups[y])}


def _tables(pool, rng):
    """A real table as it is. Other rows gain a category, and lose a tenth of their first column."""
    import pandas as pd

    table = pool.table
    if table is None:
        rows = len(pool.rows)
        table = pd.DataFrame(pool.rows.reshape(rows, -1)).rename(columns=str)
        table["0"] = table["0"].mask(rng.random(rows) < 0.1)
        table["category"] = rng.choice(np.array(["a", "b", "c", None]), rows, p=[0.6, 0.25, 0.05, 0.1])
    x, y = pool.split()
    return table.iloc[x], table.iloc[y], {}


def _ignoring(arrange):
    return lambda pool, rng: (*arrange(pool, rng)[:2], {})


def _with_batch_summary(batch):
    """Applied to each sample in turn, this map would give the labels away."""
    batch = np.asarray(batch, np.float64).reshape(len(batch), -1)
    return np.column_stack([batch, np.full(len(batch), np.median(batch.sum(axis=1)))])


def _tree_automl(x, y, **options):
    """The default search runs by the clock, so is not repeatable. A tree learns its rows by heart."""
    from sklearn.tree import DecisionTreeRegressor

    return fm.automl_test(x, y, DecisionTreeRegressor(max_features="sqrt"), **options)


def _tree_c2st(x, y, **options):
    from sklearn.tree import DecisionTreeClassifier

    return fm.c2st(x, y, DecisionTreeClassifier(max_features="sqrt"), statistic="label", **options)


def _best_of_three(x, y, **options):
    results = (fm.mmd_test(x, y, fm.Gaussian(bandwidth), **options) for bandwidth in (0.05, 0.3, 2.0))
    return min(results, key=lambda result: result.pvalue)


_tree_automl.__wrapped__ = fm.automl_test


@dataclass(frozen=True)
class Candidate:
    test: Callable
    options: dict = field(default_factory=dict)
    arrange: Callable = _arrays
    engine: str | None = None  # what the result should name
    effort: float = 1  # its trials, against those of a candidate of equal cost
    pvalue: Callable = lambda result: result.pvalue
    wants_equal_sizes: bool = False
    is_asymptotic: bool = False  # reported, but not held to its level
    is_discrete: bool = False  # conservative even without tied rows
    is_control: bool = False  # broken on purpose, and run on one null

    def run(self, pool, rng):
        """The p-value, and whether the engine that was asked for did any of the work."""
        x, y, design = self.arrange(pool, rng)
        result = self.test(x, y, **design, **self.options, n_resamples=RESAMPLES, rng=rng, progress=False)
        return float(self.pvalue(result)), self.engine in (None, *result.engine.split("+"))


def _on_both_engines(name, candidate):
    return {
        f"{name}, {engine}": replace(
            candidate, options={**candidate.options, "engine": engine}, engine=engine
        )
        for engine in ("gram", "count")
    }


def _swept(test, arrange=_arrays):
    """On the sum of each row. No option forces the sweep engine, and most nulls are too small to get it."""

    @functools.wraps(test)
    def run(x, y, **options):
        with mock.patch.object(costs, "_SWEEP_SETUP_SECONDS", -1e9):
            return test(*(rows.reshape(len(rows), -1).sum(axis=1) for rows in (x, y)), **options)

    return Candidate(run, arrange=arrange, engine="sweep")


def _least_column_pvalue(result):
    return min(column.adjusted_pvalue for column in result.columns)


_FEW_BINS = {"compression": 0, "n_bins": 16}  # by default, so few rows would not be compressed

CANDIDATES = {
    **_on_both_engines("compare", Candidate(fm.compare)),
    "compare, tables": Candidate(fm.compare, arrange=_tables),
    "compare, any column": Candidate(fm.compare, pvalue=_least_column_pvalue, effort=0.5, is_discrete=True),
    "compare, strata": Candidate(fm.compare, arrange=_stratified),
    "compare, groups": Candidate(fm.compare, arrange=_grouped),
    "compare, max_pairs": Candidate(fm.compare, arrange=_budgeted, engine="features"),
    **_on_both_engines("mmd_fuse", Candidate(fm.mmd_fuse, effort=1.5)),
    **_on_both_engines("mmd_fuse, strata", Candidate(fm.mmd_fuse, arrange=_stratified)),
    **_on_both_engines("mmd_fuse, groups", Candidate(fm.mmd_fuse, arrange=_grouped)),
    "mmd_fuse, sweep": _swept(fm.mmd_fuse),
    "mmd_fuse, strata, sweep": _swept(fm.mmd_fuse, arrange=_stratified),
    "mmd_fuse, groups, sweep": _swept(fm.mmd_fuse, arrange=_grouped),
    "mmd_fuse, max_pairs": Candidate(fm.mmd_fuse, arrange=_budgeted, engine="features"),
    "mmd_fuse, Gamma prior": Candidate(fm.mmd_fuse, {"prior": "gamma"}, effort=0.5),
    "mmd_fuse, features": Candidate(fm.mmd_fuse, {"features": _with_batch_summary}),
    **_on_both_engines("mmd_agg", Candidate(fm.mmd_agg)),
    **_on_both_engines(
        "mmd_agg, wild", Candidate(fm.mmd_agg, {"resampling": "wild"}, wants_equal_sizes=True)
    ),
    "mmd_agg, sweep": _swept(fm.mmd_agg),
    **_on_both_engines("mmd_test", Candidate(fm.mmd_test)),
    **_on_both_engines("energy_test", Candidate(fm.energy_test)),
    "energy_test, sweep": _swept(fm.energy_test),
    "heller_test": Candidate(fm.heller_test),
    "distance_test": Candidate(fm.distance_test),
    "ctt": Candidate(fm.ctt, _FEW_BINS, engine="thinning"),
    "actt": Candidate(fm.actt, _FEW_BINS, engine="thinning"),
    "mmd_agg_inc": Candidate(fm.mmd_agg_inc, {"n_diagonals": 5}),
    "nystrom_test": Candidate(fm.nystrom_test),
    "rff_test": Candidate(fm.rff_test),
    "rff_test, n_bins": Candidate(fm.rff_test, {"n_bins": 16}),
    **_on_both_engines("mmd_split", Candidate(fm.mmd_split)),
    **_on_both_engines("mmd_optimized", Candidate(fm.mmd_optimized)),
    **_on_both_engines("mmd_ard", Candidate(fm.mmd_ard, {"n_steps": 5})),
    "mmd_deep": Candidate(fm.mmd_deep, {"n_steps": 2}),  # its kernel is no function of one distance
    "c2st": Candidate(fm.c2st, effort=0.3),
    "c2st, tree": Candidate(_tree_c2st, is_discrete=True),
    "automl_test, tree": Candidate(_tree_automl, is_discrete=True),
    "me_test": Candidate(fm.me_test),
    "scf_test": Candidate(fm.scf_test),
    "mmd_test, spectral": Candidate(fm.mmd_test, {"null": "spectral"}, effort=0.3, is_asymptotic=True),
    "me_test, chi2": Candidate(fm.me_test, {"null": "chi2"}, effort=0.3, is_asymptotic=True),
    "scf_test, chi2": Candidate(fm.scf_test, {"null": "chi2"}, effort=0.3, is_asymptotic=True),
    "control: best of three bandwidths": Candidate(_best_of_three, is_control=True),
    "control: strata ignored": Candidate(fm.mmd_test, arrange=_ignoring(_stratified), is_control=True),
    "control: groups ignored": Candidate(fm.mmd_fuse, arrange=_ignoring(_grouped), is_control=True),
}


def missing_tests(candidates):
    """The public functions that return a TestResult, and that no candidate holds to its level."""
    covered = {inspect.unwrap(c.test) for c in candidates if not (c.is_control or c.is_asymptotic)}
    # These take other than two samples. bench/generative.py and bench/groups_level.py are their studies.
    covered |= {fm.relative_test, fm.copying_test, fm.compare_groups}
    missing = []
    for name in fm.__all__:
        if inspect.isfunction(function := getattr(fm, name)) and inspect.unwrap(function) not in covered:
            returned = typing.get_type_hints(function)["return"]
            if typing.get_origin(returned) is None and issubclass(returned, fm.TestResult):
                missing.append(name)
    return missing
