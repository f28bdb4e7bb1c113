"""`strata=` and `groups=`: the labels, the labellings and the statistic."""

import datetime

import numpy as np
import pytest
from scipy import special, stats

import flashmmd as fm
import oracle
from flashmmd import _cpu
from flashmmd._base import machine
from flashmmd._units.labellings import unpack
from flashmmd._units.permutations import Permutations
from flashmmd._units.row_labels import read_labels
from support import slow

RUNNER = _cpu.Runner(machine.instruction_set(), 1, None)
QUICK = {"n_bandwidths": 3, "alpha": 0.1, "rng": 0, "n_threads": 1}
X, Y = np.random.default_rng(0).normal(size=(2, 6, 2))


def digits(text):
    return np.array([int(digit, 36) for digit in text])


# name: (rows of x, options)
DESIGNS = {
    "strata": (6, {"strata": digits("000012" + "0111133")}),
    "pairs": (6, {"strata": digits("012345" + "543210")}),
    "groups": (7, {"groups": digits("0011112" + "34455566666666667")}),
    "equal groups": (8, {"groups": digits("00112233" + "445566")}),
    "both": (
        9,
        {"groups": digits("001112344" + "5666778899a"), "strata": digits("000000011" + "00001111111")},
    ),
}


def allowed(name):
    m, options = DESIGNS[name]
    rows = np.arange(len(next(iter(options.values()))))
    return oracle.design_labellings(rows < m, options.get("strata", 0 * rows), options.get("groups", rows))


def in_x(plan):
    """The plan's labellings over the original rows, checked against `marked`."""
    count = plan.labellings.count
    spans = [(start, min(start + 64, count)) for start in range(0, count, 64)]
    marks = unpack(np.hstack([plan.labellings.words(RUNNER, *span) for span in spans]), len(plan.order))
    assert (marks.sum(axis=1) == plan.labellings.marked()).all()
    marks = marks[:, np.argsort(plan.order)]
    return marks if marks[0, 0] else ~marks


def plan_of(name, n_resamples, rng):
    m, options = DESIGNS[name]
    return Permutations.of((m, len(next(iter(options.values()))) - m), n_resamples, 0.5, rng, **options)


@pytest.mark.parametrize("name", DESIGNS)
def test_enumeration_is_complete(name):
    expected = allowed(name)
    plan = plan_of(name, len(expected), 0)
    found = in_x(plan)
    assert plan.enumerated
    assert (found[0] == expected[0]).all()
    assert sorted(map(bytes, found)) == sorted(map(bytes, expected))


@pytest.mark.parametrize("name", DESIGNS)
def test_random_labellings_are_uniform(name):
    expected = allowed(name)
    counts = dict.fromkeys(map(bytes, expected), 0)
    for seed in range(30):
        plan = plan_of(name, len(expected) - 1, seed)
        found = in_x(plan)
        assert not plan.enumerated
        assert (found[0] == expected[0]).all()
        for labelling in found[1:]:
            counts[bytes(labelling)] += 1
    assert stats.chisquare(list(counts.values())).pvalue > 1e-3


def rows_for(name):
    labels = allowed(name)
    z = np.random.default_rng(1).normal(size=(labels.shape[1], 2))
    return z + DESIGNS[name][1].get("strata", np.zeros(len(z)))[:, None], labels, *DESIGNS[name]


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.parametrize(
    "kernel", [fm.Gaussian(1.3), fm.Laplace(2), fm.Energy(), fm.Linear(), fm.Polynomial()]
)
def test_statistic_matches_the_oracle(exact_backend, name, kernel):
    z, labels, m, options = rows_for(name)
    expected = oracle.design_mmd2(oracle.gram(z, kernel), labels)
    result = fm.mmd_test(z[:m], z[m:], kernel, alpha=0.1, rng=0, **options, **exact_backend)
    assert result.statistic == result.kernel_statistics[0] == pytest.approx(expected[0], abs=1e-10)
    assert np.sort(result.null_distribution) == pytest.approx(np.sort(expected), abs=1e-10)
    assert result.pvalue == np.mean(expected >= expected[0] - 1e-10)


@pytest.mark.parametrize("name", DESIGNS)
def test_precomputed_matches_the_oracle(name):
    z, labels, m, options = rows_for(name)
    gram, index = oracle.gram(z, fm.IMQ(1)), np.arange(len(z))[::-1]
    result = fm.mmd_test(index[:m], index[m:], fm.Precomputed(gram[::-1, ::-1]), alpha=0.1, **options)
    assert result.statistic == pytest.approx(oracle.design_mmd2(gram, labels)[0], abs=1e-10)


@pytest.mark.parametrize("name", DESIGNS)
def test_fuse_matches_the_oracle(backend, name):
    z, labels, m, options = rows_for(name)
    result = fm.mmd_fuse(z[:m], z[m:], lam="paper", alpha=0.1, rng=0, **options, **backend)
    values = np.array([oracle.design_mmd2(oracle.gram(z, kernel), labels) for kernel in result.kernels])
    expected = special.logsumexp(values / values.std(axis=1, keepdims=True), axis=0, b=1 / len(values))
    assert result.kernel_statistics == pytest.approx(values[:, 0], abs=1e-4)
    assert np.sort(result.null_distribution) == pytest.approx(np.sort(expected), abs=1e-3)


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.parametrize("tied", [slow(False), True])
def test_level_holds_over_every_allowed_split(name, tied):
    """Not a simulation. Whichever split is observed, the test sees the same λ and the same null."""
    z, labels, _, options = rows_for(name)
    z = np.round(z[:, :1] / 2) / 10 if tied else z
    results = [
        fm.mmd_fuse(z[a], z[~a], **QUICK, **{key: (v[a], v[~a]) for key, v in options.items()})
        for a in labels
    ]
    pvalues = np.array([result.pvalue for result in results])
    assert np.mean(pvalues[:, None] <= pvalues, axis=0) == pytest.approx(pvalues)
    assert len({result.lam for result in results}) == 1
    assert np.ptp([np.sort(result.null_distribution) for result in results], axis=0).max() < 1e-4


def test_binning_is_accurate_under_uneven_strata_and_groups():
    rng = np.random.default_rng(2)
    groups = np.sort(rng.integers(300, size=1200))
    m = np.searchsorted(groups, 140)
    strata = (groups % 4 == 0) ^ (groups < 140)
    z = rng.normal(size=(1200, 3)) + 3 * strata[:, None]
    exact, binned = (
        fm.mmd_test(
            z[:m], z[m:], fm.Laplace(3), strata=strata, groups=groups, n_resamples=99, rng=0, engine=engine
        )
        for engine in ("gram", "count")
    )
    assert binned.engine == "count"
    assert np.std(binned.null_distribution - exact.null_distribution) < 0.02 * exact.null_distribution.std()


@pytest.mark.parametrize(("noise", "engine"), [(1, "count"), (1e-3, "gram")])
def test_close_pairs_are_not_lost_in_the_bins(noise, engine):
    x, change = np.random.default_rng(5).normal(size=(2, 400, 2))
    y = x + noise * (change + 0.4)
    result = fm.mmd_fuse(x, y, strata=(range(400), range(400)), n_resamples=499, rng=0, device="cpu")
    assert (result.engine, result.pvalue) == (engine, 1 / 500)


def test_mirror_images_tie_beside_a_giant_group(backend):
    groups = np.repeat(range(4), [900, 1, 1, 1])
    z = np.random.default_rng(3).normal(size=(903, 2))
    for seed in range(4):
        result = fm.mmd_test(z[:901], z[901:], fm.Gaussian(1), groups=groups, alpha=0.5, rng=seed, **backend)
        assert round(6 * result.pvalue) % 2 == 0
        z = np.roll(z, 3, axis=0)


@pytest.mark.parametrize("name", DESIGNS)
def test_equal_rows_give_p_one(name):
    z, _, m, options = rows_for(name)
    assert fm.mmd_fuse(0 * z[:m], 0 * z[m:], alpha=0.1, **options).pvalue == 1


def test_form_and_spelling_change_nothing():
    rng = np.random.default_rng(4)
    z, strata = rng.normal(size=(60, 2)), rng.integers(4, size=60)
    words = np.array(["z", "b", "x", "a"])[strata]
    forms = [strata, (strata[:30], strata[30:]), words.reshape(2, 30), words.tolist(), -strata[:, None] / 2]
    first, *others = (fm.mmd_fuse(z[:30], z[30:], strata=form, rng=0).to_dict() for form in forms)
    assert others == [first] * 4


def test_printed_result_names_the_design():
    z, _, m, options = rows_for("both")
    assert "MMD-FUSE, permuting 11 groups within 2 strata:" in str(fm.mmd_fuse(z[:m], z[m:], **options))
    z, _, m, options = rows_for("strata")
    assert "MMD test, permuting within 2 of 4 strata:" in str(fm.mmd_test(z[:m], z[m:], **options))


def same_as_first(first, second):
    codes = read_labels((first, second), "strata", (len(first), len(second))).codes
    return (codes == codes[0]).tolist()


def test_equal_labels_match_across_types():
    day, other = datetime.date(2024, 1, 2), datetime.date(2024, 1, 3)
    days = np.array([other, day], "M8[D]")
    for first, second in [
        ([1, 2], np.array([2.0, 1.0])),
        (np.array([2**62, 2**62 + 1]), np.array([2**62 + 1, 2**62], np.uint64)),
        (["a", "b"], np.array(["b", "a"])),
        ([day, other], days),
        ([datetime.datetime(2024, 1, 2), other], days.astype("M8[ns]")),
        ([datetime.timedelta(1), datetime.timedelta(2)], np.array([48, 24], "m8[h]")),
    ]:
        assert same_as_first(first, second) == [True, False, False, True]


@pytest.mark.parametrize("labels", [[1, 2], ["a", "b"], [datetime.datetime(2024, 1, d) for d in (1, 2)]])
@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_columns_of_table_libraries(library, labels):
    module = pytest.importorskip(library)
    makers = {
        "pandas": [
            lambda v: module.Series(v, index=[7, 3]).convert_dtypes(),
            lambda v: module.Series(v, dtype="category"),
        ],
        "polars": [lambda v: module.Series(v)],
        "pyarrow": [lambda v: module.array(v), lambda v: module.chunked_array([v]).dictionary_encode()],
    }
    for make in makers[library]:
        assert same_as_first(make(labels), labels[::-1]) == [True, False, False, True]
        with pytest.raises(ValueError, match="strata for x has no label at row 1"):
            same_as_first(make([labels[0], None]), labels)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"strata": "site"}, TypeError, "Only AnnData, and tables in compare, can name a column"),
        ({"strata": 3}, TypeError, "must be a pair"),
        ({"strata": [0, 1]}, ValueError, r"has 2 labels, but x and y have 6 \+ 6 rows"),
        ({"groups": (range(5), range(5, 12))}, ValueError, "5 labels for x and 7 for y"),
        ({"strata": np.zeros((12, 2))}, ValueError, "each row needs one label"),
        ({"strata": [(0, 1)] * 12}, TypeError, "each row needs one label"),
        ({"strata": [0] * 11 + [None]}, ValueError, "no label at row 11"),
        ({"strata": (["a"] * 6, ["a", " "] * 3)}, ValueError, "for y has no label at row 1"),
        ({"strata": np.r_[np.zeros(10), np.nan, np.nan]}, ValueError, "no label at row 10"),
        ({"strata": np.array([0, "NaT"] * 6, "M8[D]")}, ValueError, "no label at row 1"),
        ({"strata": np.ma.masked_equal([0, 1] * 6, 1)}, ValueError, "no label at row 1"),
        ({"strata": [1, "1"] * 6}, TypeError, r"mixes numbers \(such as 1\) and text \(such as '1'\)"),
        ({"groups": (np.arange(6), np.arange(6).astype(str))}, TypeError, "mixes numbers"),
        ({"strata": (["a"] * 6, ["A"] * 6)}, ValueError, "No stratum holds rows of both.*'a'.*'A'"),
        ({"groups": (range(6), range(6))}, ValueError, "Group 0 has rows in both.*strata=.*restart"),
        ({"groups": ([0, 1] * 3, [2] * 6)}, ValueError, "All rows of y are in one group"),
        ({"groups": np.arange(12) // 2, "strata": ["a", "b"] * 6}, ValueError, "strata 'a' and 'b'"),
    ],
)
def test_bad_designs_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        fm.mmd_fuse(X, Y, **options)


def test_too_few_labellings_are_reported():
    with pytest.warns(UserWarning, match="groups allow only 20 labellings.*below 0.1,.*more groups"):
        fm.mmd_test(X, Y, groups=np.arange(12) // 2)
    with pytest.warns(UserWarning, match="strata allow only 7 labellings.*below 0.143,"):
        fm.mmd_test(X, Y, strata=[0] * 7 + [1] * 5)
