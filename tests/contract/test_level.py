"""The level is exact. It is simulated on one instruction set. bench/calibration.py is the long version."""

import itertools

import numpy as np
import pytest
from scipy import stats

import cases
import flashmmd as fm
from contract.public_tests import ROUTES, TESTS, Row, each, each_route

pytestmark = pytest.mark.filterwarnings("ignore::flashmmd.FlashmmdWarning")

# A sound test fails one comparison of its rejections with this chance.
FALSE_ALARM = 1e-4


def in_order(*samples):
    """Sort each sample by its first column, so that a test that reads positions goes wrong."""
    return [rows[rows[:, 0].argsort()] for rows in samples]


def normal(m, n, columns=2, **options):
    return lambda rng: (*in_order(rng.normal(size=(m, columns)), rng.normal(size=(n, columns))), options)


def unequal(rng):
    return *in_order(rng.standard_cauchy((62, 2)), rng.standard_cauchy((21, 2))), {}


def tied(rng):
    return *rng.poisson(0.3, (2, 40, 1)), {}


def scattered(rng, labels, in_x):
    """Shuffle each sample's labels. In runs, they would lead to blocks, which hide an ignored design."""
    return np.concatenate([rng.permutation(labels[in_x]), rng.permutation(labels[~in_x])])


def confounded(rng, shift=0.0):
    strata = scattered(rng, np.repeat([0, 1, 0, 1], [45, 15, 15, 45]), np.arange(120) < 60)
    z = rng.normal(size=(120, 2)) + 2 * strata[:, None]
    return z[:60], z[60:] + shift, {"strata": strata}


def clustered(rng, shift=0.0):
    groups = np.repeat(range(20), rng.integers(1, 12, 20))
    groups = scattered(rng, groups, groups < 8)
    z = rng.normal(size=(20, 2))[groups] + 0.5 * rng.normal(size=(len(groups), 2))
    return z[groups < 8], z[groups >= 8] + shift, {"groups": groups}


def clustered_in_strata(rng, shift=0.0):
    x, y, options = clustered(rng, shift)
    strata = np.repeat([0, 1, 0, 1], [6, 2, 3, 9])[options["groups"]]
    return x + 3 * strata[: len(x), None], y + 3 * strata[len(x) :, None], {"strata": strata, **options}


def matched(rng, shift=0.0):
    x, y = 2 * rng.normal(size=(40, 2)) + 0.7 * rng.normal(size=(2, 40, 2))
    return x, y + shift, {"strata": (range(40), range(40))}


def batches_in_strata(rng):
    strata = np.repeat([0, 1, 0, 1], [121, 40, 50, 123])
    z = rng.normal(size=(len(strata), 2)) + 2 * strata[:, None]
    return z[:161], z[161:], {"strata": strata, "permute": "batches"}


# A null draws x and y from one distribution, and gives the options that say in what sense.
PLAIN = {"sorted": normal(40, 40, 3), "one column": normal(40, 40, 1), "unequal": unequal, "tied": tied}
DESIGNS = {draw.__name__: draw for draw in (confounded, clustered, clustered_in_strata, matched)}
FOR_THE_TABLE = {
    "sorted": normal(128, 128, permute="batches"),
    "left-over rows": normal(263, 391, permute="batches"),
    "unequal": normal(500, 41, permute="batches"),
    "lopsided": normal(7, 500),
    "strata": batches_in_strata,
    "groups": clustered,
}


def over(nulls):
    """Pass `draws`. The quick run takes the nulls in turn, and the slow one gives each five times as many."""
    alone = (pytest.param([draw], 5, id=name, marks=pytest.mark.slow) for name, draw in nulls.items())
    return pytest.mark.parametrize(
        ("draws", "effort"), [pytest.param([*nulls.values()], 1, id="in turn"), *alone]
    )


def simulate(test, draws, trials, engine=None):
    """Return the p-values, and whether each came from tied rows."""
    rng, pvalues, has_ties = np.random.default_rng(0), [], []
    for draw in itertools.islice(itertools.cycle(draws), trials):
        x, y, options = draw(rng)
        result = test(x, y, n_resamples=39, rng=rng, **options)
        assert engine in (None, result.engine)
        pvalues.append(result.pvalue)
        has_ties.append(draw is tied)
    return np.array(pvalues), np.array(has_ties)


def assert_uniform(pvalues, has_ties):
    """Ties may make a test reject too seldom, but nothing may make it reject too often."""
    untied = pvalues[~has_ties]
    for level in (0.05, 0.1, 0.25, 0.5, 0.75):
        assert np.count_nonzero(pvalues <= level) <= stats.binom.isf(FALSE_ALARM, len(pvalues), level)
        assert np.count_nonzero(untied <= level) >= stats.binom.ppf(FALSE_ALARM, len(untied), level)


@each_route
@over(PLAIN)
def test_null_pvalues_are_uniform(test, draws, effort):
    if test.options.get("resampling") == "wild":  # It needs samples of equal size.
        draws = [normal(21, 21) if draw is unequal else draw for draw in draws]
    assert_uniform(*simulate(test, draws, effort * test.trials))


@each(TESTS | {name: ROUTES[name] for name in ("mmd_fuse, count", "mmd_fuse, budget")}, taking="strata")
@over(DESIGNS)
def test_null_pvalues_are_uniform_under_strata_and_groups(test, draws, effort):
    assert_uniform(*simulate(test, draws, effort * test.trials * 3 // 4))


@over({"mixed": lambda rng: (cases.mixed_table(rng, 40), cases.mixed_table(rng, 20), {})})
def test_null_pvalues_are_uniform_on_tables(draws, effort):
    assert_uniform(*simulate(TESTS["compare"], draws, effort * 40))


@over(FOR_THE_TABLE)
def test_null_pvalues_are_uniform_on_the_table_engine(draws, effort, monkeypatch):
    monkeypatch.setattr("flashmmd._engine.plan.MOST_ROWS_AS_PUBLISHED", 0)
    monkeypatch.setattr("flashmmd._engine.costs._COUNT_SETUP_SECONDS", 1)
    monkeypatch.setattr("flashmmd._methods.driver.favours_table", lambda *_: True)
    assert_uniform(*simulate(Row(fm.mmd_test, {"kernel": fm.Gaussian(1)}), draws, effort * 120, "table"))


@over({"equal": normal(40, 40, 1), "unequal": normal(15, 65, 1), "tied": tied})
def test_null_pvalues_are_uniform_on_the_sweep_engine(draws, effort, monkeypatch):
    monkeypatch.setattr("flashmmd._engine.costs._SWEEP_SETUP_SECONDS", -1e9)
    assert_uniform(*simulate(TESTS["mmd_fuse"], draws, effort * 90, "sweep"))


def test_the_check_fails_a_test_that_ignores_the_design_of_one_null_in_four():
    def without_strata(rng):
        return *confounded(rng)[:2], {}

    with pytest.raises(AssertionError):
        assert_uniform(*simulate(TESTS["mmd_test"], [without_strata, *[normal(20, 20)] * 3], 60))


@pytest.mark.parametrize(
    ("draw", "shift"),
    [
        pytest.param(confounded, -0.8, id="Simpson"),  # The shift hides the strata's imbalance.
        (confounded, 0.8),
        (clustered, 1.7),
        (clustered_in_strata, [2, -2]),
        (matched, 0.7),
    ],
)
def test_strata_and_groups_leave_power(draw, shift):
    pvalues, _ = simulate(TESTS["mmd_fuse"], [lambda rng: draw(rng, shift)], 12)
    assert np.mean(pvalues <= 0.05) >= 0.7


# The other tests draw some of their parts at random from the rows.
@each(
    {name: TESTS[name] for name in ("compare", "mmd_fuse", "mmd_agg", "mmd_test", "energy_test")}
    | {name: ROUTES[name] for name in ("mmd_fuse, count", "mmd_agg, count", "mmd_fuse, cuda")}
)
@pytest.mark.parametrize("is_tied", [False, True])
def test_level_holds_over_every_split(test, is_tied):
    """This is no simulation: of all the ways to split some rows, at most a share p has a p-value up to p."""
    rng = np.random.default_rng(1)
    z = rng.integers(3, size=(7, 2)) / 10 if is_tied else rng.normal(size=(7, 2))
    assert_valid_over_splits(lambda in_x: test(z[in_x], z[~in_x]), is_tied, test.function is fm.compare)


def test_level_holds_over_every_split_of_a_table():
    table = cases.mixed_table(np.random.default_rng(1), 7)

    def run(in_x):
        return TESTS["compare"](
            *({name: cells[own] for name, cells in table.items()} for own in (in_x, ~in_x))
        )

    assert_valid_over_splits(run, is_tied=False, follows_shuffle=True)


def assert_valid_over_splits(run, is_tied, follows_shuffle):
    """compare's rounding follows the shuffle, which differs between splits and may swap two close ranks."""
    results = [run(np.isin(range(7), rows)) for rows in itertools.combinations(range(7), 2)]
    pvalues = np.array([result.pvalue for result in results])
    assert all(result.enumerated for result in results)
    assert (np.mean(pvalues[:, None] <= pvalues, axis=0) <= pvalues + follows_shuffle / 21 + 1e-12).all()
    assert is_tied or len(set(pvalues)) > 15
