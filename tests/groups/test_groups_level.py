"""The statistic is right and its level holds. bench/groups_level.py is the long version."""

import itertools

import numpy as np
import pytest
from scipy import signal, stats

import flashmmd as fm
import oracle
from flashmmd._groups import relabelling
from flashmmd._groups.layout import MOST_UNITS, Batching, Layout
from flashmmd._stats.multiplicity import benjamini_hochberg
from flashmmd._stats.sequential import Schedule, Tally, follow
from support import slow

pytestmark = pytest.mark.filterwarnings("ignore::flashmmd.FlashmmdWarning")

BELL = fm.Gaussian(1.5)
FALSE_ALARM = 1e-4  # A sound test fails one comparison of its rejections with this chance.


@pytest.mark.parametrize("dense_share", [0, 1])
@pytest.mark.parametrize("sizes", [(9, 31), (14, 9, 11), (160, 96), (96, 80, 80)])
def test_the_statistic_is_the_weighted_sum_of_each_groups_mmd2_to_the_rest(sizes, dense_share, monkeypatch):
    """Record the batches and the drawn labellings, and work each labelling out again from the rows."""
    monkeypatch.setattr(relabelling, "_DENSE_SHARE", dense_share)
    batches, labellings, found = [], [], []
    cut, sums = Layout.cut, relabelling.Relabeller.sums

    def recording_cut(layout, atoms, counts, size):
        batches.extend(cut(layout, atoms, counts, size)[0].reshape(-1, size))
        return cut(layout, atoms, counts, size)

    def recording_sums(relabeller, *arguments):
        found.append(sums(relabeller, *arguments)[:, 0])
        raise InterruptedError

    for name in ("_by_marks", "_by_looking_up"):
        method = getattr(relabelling.Relabeller, name)
        monkeypatch.setattr(
            relabelling.Relabeller, name, lambda *given, m=method: labellings.append(given[1]) or m(*given)
        )
    monkeypatch.setattr(Layout, "cut", recording_cut)
    monkeypatch.setattr(relabelling.Relabeller, "sums", recording_sums)
    by = np.repeat(range(len(sizes)), sizes)
    z = np.random.default_rng(0).normal(size=(len(by), 2)) + 0.3 * by[:, None]
    with pytest.raises(InterruptedError):
        fm.compare_groups(z, by, kernels=BELL, n_resamples=19, rng=0)

    gram, expected, batches = oracle.gram(z, BELL) - np.eye(len(z)), np.zeros(8), np.array(batches)
    assert batches.size == len(z)
    for drawn, at in itertools.product(labellings, range(8)):
        x = np.isin(range(len(z)), batches[drawn[:, at]])
        assert at or len(set(by[x])) == 1
        m, n = x.sum(), (~x).sum()
        mmd2 = x @ gram @ x / (m * (m - 1)) + ~x @ gram @ ~x / (n * (n - 1)) - 2 * x @ gram @ ~x / (m * n)
        expected[at] += mmd2 * (m - 1) * n * (n - 1) / ((m + n - 1) * (m + n - 2)) / batches.shape[1]
    np.testing.assert_allclose(found[0][:8] - found[0][0], expected - expected[0], atol=1e-10)


def plain(rng):
    by = np.repeat(range(4), [30, 6, 9, 14])
    return rng.standard_cauchy((len(by), 2)), by, {}


def batched(rng):
    by = np.repeat(range(3), [600, 35, 70])
    z = rng.normal(size=(len(by), 2))
    return z[np.lexsort((z[:, 0], by))], by, {}


def confounded(rng):
    by = np.repeat(range(3), [30, 15, 15])
    strata = (rng.random(len(by)) < np.array([0.5, 0.15, 0.85])[by]).astype(int)
    return rng.normal(size=(len(by), 2)) + 3 * strata[:, None], by, {"strata": strata}


def clustered(rng):
    cluster = rng.permutation(np.repeat(range(30), rng.integers(1, 7, 30)))
    z = rng.normal(size=(30, 2))[cluster] + 0.3 * rng.normal(size=(len(cluster), 2))
    return z, np.minimum(cluster // 8, 2), {"groups": cluster}


@pytest.mark.parametrize("trials", [12, slow(400)])
@pytest.mark.parametrize("draw", [plain, batched, confounded, clustered])
def test_null_pvalues_are_uniform(draw, trials):
    rng, pvalues = np.random.default_rng(0), []
    for trial in range(trials):
        z, by, design = draw(rng)
        control = 0 if trial % 2 else None
        result = fm.compare_groups(
            z, by, control, kernels=BELL, n_resamples=39, permute="rows", rng=rng, **design
        )
        pvalues.append(result.groups[0].pvalue if trial % 2 else result.pvalue)
    for level in (0.05, 0.25, 0.5):
        low, high = stats.binom.interval(1 - 2 * FALSE_ALARM, trials, level)
        assert low <= np.count_nonzero(np.array(pvalues) <= level) <= high


@pytest.mark.parametrize("draw", [confounded, clustered])
def test_a_design_matters_and_leaves_power(draw):
    z, by, design = draw(np.random.default_rng(1))
    options = {"kernels": BELL, "rng": 0}
    assert (
        fm.compare_groups(z, by, **options).pvalue
        < 0.05
        < fm.compare_groups(z, by, **design, **options).pvalue
    )
    assert fm.compare_groups(z + [3, -3] * (by == 1)[:, None], by, 0, **design, **options).groups[0].differs


def logged_again(rng, by):
    rows = np.repeat(np.arange(len(by)), rng.choice([1, 4], len(by), p=[0.7, 0.3]))
    return rng.normal(size=(len(by), 3))[rows], by[rows]


def following(rng, by, dependent=range(4)):
    z = rng.normal(size=(len(by), 3))
    for row in np.flatnonzero(np.isin(by, dependent))[1:]:
        z[row] = 0.7 * z[row - 1] + 0.51**0.5 * z[row]
    return z, by


@pytest.mark.parametrize(
    ("draw", "words"),
    [
        (logged_again, "copies"),
        (following, "blocks of"),
        (lambda *given: following(*given, [2]), "of '2' follow"),
    ],
)
def test_rows_that_are_not_independent_raise_no_false_alarm(draw, words):
    z, by = draw(np.random.default_rng(1), np.repeat(range(4), 300))
    options = {"kernels": BELL, "n_resamples": 199, "rng": 0}
    guarded, unguarded = (fm.compare_groups(z, by, 0, permute=way, **options) for way in ("auto", "batches"))
    assert (guarded.verdict, unguarded.verdict, unguarded.notes) == ("no difference found", "differ", ())
    assert words in guarded.notes[0]
    assert all(
        one.pvalue >= other.pvalue for one, other in zip(guarded.groups, unguarded.groups, strict=True)
    )
    assert fm.compare_groups(z + 2 * (by == 1)[:, None], by, **options).ranked[0].name == "1"


def test_pieces_of_a_random_walk_cannot_tell():
    z = np.random.default_rng(0).normal(size=(1200, 3)).cumsum(axis=0)
    assert fm.compare_groups(z, np.repeat(range(6), 200), kernels=fm.Energy(), rng=0).verdict == "cannot tell"


def test_a_group_too_short_for_blocks_still_differs_if_it_lies_far_apart():
    z, by = following(np.random.default_rng(0), np.repeat(range(4), [400, 400, 400, 16]))
    near, far = (
        fm.compare_groups(z + shift * (by == 3)[:, None], by, 0, kernels=BELL, rng=0) for shift in (0, 9)
    )
    assert ("blocks" in near.groups[2].untested, far.groups[2].differs) == (True, True)


def stretches(groups, rows, correlation, seed):
    z = signal.lfilter([1], [1, -correlation], np.random.default_rng(seed).normal(size=(groups * rows, 3)), 0)
    return z, np.repeat(range(groups), rows)


@pytest.mark.parametrize("groups", [7, slow(40)])
def test_a_group_that_lies_far_apart_is_named_though_all_are_short_of_blocks(groups):
    z, by = stretches(groups, 100, 0.9 if groups == 7 else 0.7, seed=0)
    near, far = (fm.compare_groups(z + s * (by == 3)[:, None], by, kernels=BELL, rng=0) for s in (0, 40))
    assert (near.reject, far.reject, far.ranked[0].name) == (False, True, "3")


@pytest.mark.slow
def test_short_stretches_of_one_series_are_seldom_told_apart():
    options = {"kernels": fm.Gaussian(4.6), "n_resamples": 99, "rng": 0}
    assert sum(fm.compare_groups(*stretches(7, 150, 0.9, seed), **options).reject for seed in range(100)) < 12


@pytest.mark.slow
def test_real_groups_whose_rows_follow_their_neighbours(data):
    pd = pytest.importorskip("pandas")
    bikes = fm.compare_groups(pd.read_csv(data / "bike_hour.csv"), "weekday", rng=0)
    assert [group.name for group in bikes.groups if group.differs] == ["0", "6"]
    wines = fm.compare_groups(pd.read_csv(data / "winequality-white.csv", sep=";"), "quality", rng=0)
    assert {"5", "6", "7"} <= {group.name for group in wines.groups if group.differs}
    assert "Even the most typical ones" in str(wines)


def test_stopping_early_keeps_the_level_and_the_discoveries():
    """Each test's draws are hits with its true p-value as their chance, which is uniform under the null."""
    rng, schedule = np.random.default_rng(0), Schedule.of(None, 0.05 / 1000, 1000)
    truths = np.concatenate([rng.random(900), 1e-4 * rng.random(100)])
    hits = rng.geometric(truths[:, None], (1000, schedule.enough_hits)).cumsum(axis=1)
    tallies = [[Tally(schedule)] for _ in truths]

    def advance(places, limit):
        for test, _ in places:
            tally = tallies[test][0]
            is_hit = np.zeros(limit - tally.drawn, bool)
            is_hit[hits[test][(hits[test] > tally.drawn) & (hits[test] <= limit)] - 1 - tally.drawn] = True
            tally.add(is_hit)

    found, most = follow(tallies, benjamini_hochberg, 0.05, advance), schedule.most_draws
    final = np.where(hits[:, -1] <= most, 10 / hits[:, -1], (1 + (hits <= most).sum(axis=1)) / (1 + most))
    assert (found >= final).all()
    np.testing.assert_array_equal(benjamini_hochberg(found) <= 0.05, benjamini_hochberg(final) <= 0.05)
    assert stats.kstest(found[:900], "uniform", alternative="greater").pvalue > 0.01
    assert sum(tally.drawn for (tally,) in tallies) < 5 * most  # To the end, it would be over 50 times.


@pytest.mark.parametrize(
    "atoms", [[[6000], [63]], [[50], [10**5]], [[300] * 40, [3] * 40], [[1] * 2000] * 3, [[9, 0], [0, 9]]]
)
def test_batches_fit_the_table_and_the_rows(atoms):
    batching = Batching.of(np.array(atoms))
    assert (batching.size * batching.counts <= atoms).all()
    assert max(batching.counts[0].sum(), batching.counts[1:].sum()) <= MOST_UNITS
    assert (batching.smallest_pvalue < 1e-9) == bool(np.min(atoms))
