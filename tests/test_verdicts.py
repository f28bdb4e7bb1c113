"""The default verdict on data as people have them. bench/verdicts.py runs the same cases many more times."""

import functools
import json
import pickle

import numpy as np
import pytest

import flashmmd as fm
import verdict_cases as known
from flashmmd._cli import main

pytestmark = pytest.mark.filterwarnings("ignore::flashmmd.FlashmmdWarning")
QUICK = {"n_resamples": 199, "n_threads": 1}


def runs(test, case, trials, **settings):
    for seed in range(trials):
        x, y, options = case(np.random.default_rng(seed))
        yield test(x, y, rng=seed, **options | settings)


def rejections(test, case, trials, **settings):
    return sum(result.reject for result in runs(test, case, trials, **settings))


@pytest.mark.parametrize(
    "name", [name for name in known.ALIKE if "3,000" not in name] + list(known.ALIKE_TABLES)
)
def test_samples_that_are_alike_seldom_differ(name):
    assert rejections(fm.compare, (known.ALIKE | known.ALIKE_TABLES)[name], 6, **QUICK) <= 2


@pytest.mark.parametrize("name", known.DIFFERENT | known.DIFFERENT_TABLES)
def test_real_differences_are_still_found(name):
    assert rejections(fm.compare, (known.DIFFERENT | known.DIFFERENT_TABLES)[name], 3, **QUICK) == 3


@pytest.mark.parametrize("name", known.BLIND_SPOTS)
def test_no_blind_spots(name):
    assert rejections(fm.compare, known.BLIND_SPOTS[name], 2, n_resamples=999) == 2


@pytest.mark.parametrize("name", known.NO_COLUMN_DIFFERS)
def test_no_column_is_named_falsely(name):
    results = runs(fm.compare, known.NO_COLUMN_DIFFERS[name], 4, **QUICK)
    assert sum(any(column.differs for column in result.columns) for result in results) <= 1


def test_real_rows(data):
    alike, different = known.real_cases(data)
    assert all(rejections(fm.compare, case, 6, **QUICK) <= 2 for case in alike.values())
    assert all(rejections(fm.compare, case, 2) == 2 for case in different.values())


@pytest.mark.parametrize(
    ("files", "options"),
    [
        (["abalone.csv"], ["--by", "0", "--values", "M", "I"]),
        (["penguins.csv"], ["--by", "sex"]),
        (["winequality-red.csv", "winequality-white.csv"], []),
    ],
)
def test_real_files_in_their_own_order_differ(data, capsys, files, options):
    assert main(["compare", *(str(data / name) for name in files), *options, "--json", "--seed", "0"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["verdict"], result["permuted"]) == ("differ", "blocks")
    assert sum(column["differs"] for column in result["columns"]) >= 4


TESTS = [
    *(fm.mmd_fuse, fm.mmd_agg, fm.mmd_test, fm.energy_test, fm.heller_test, fm.distance_test),
    *(fm.ctt, fm.actt, fm.mmd_agg_inc, fm.nystrom_test, fm.rff_test, fm.mmd_split, fm.me_test),
]


@pytest.mark.parametrize("test", TESTS)
def test_every_test_fits_its_units_to_the_rows(test):
    literal = "batches" if test in (fm.ctt, fm.actt) else "rows"
    results = list(runs(test, known.adjacent(0.8, 600, 3), 5, n_resamples=199))
    assert sum(result.reject for result in results) <= 2
    assert {result.permuted for result in results} == {"blocks"}
    assert f"permute={literal!r}" in results[0].notes[0]
    plain = list(runs(test, known.adjacent(0.8, 600, 3), 5, n_resamples=199, permute=literal))
    assert all(
        own.pvalue <= guarded.pvalue and not own.notes for own, guarded in zip(plain, results, strict=True)
    )
    assert sum(own.reject for own in plain) >= 3
    assert rejections(test, known.adjacent(0.5, 1200, 3, shift=1), 1, n_resamples=199) == 1

    for case, words in (
        (known.logged_twice, "copies of others"),
        (known.shared(0.6), "450 rows are in both"),
        (known.converted(np.float16), "x was rounded to float16"),
    ):
        (result,) = runs(test, case, 1, n_resamples=199)
        assert words in result.notes[0]
        assert words in " ".join(str(result).split())


@pytest.mark.parametrize("test", TESTS)
def test_independent_rows_are_tested_as_published(test):
    x, y = known.normal(np.random.default_rng(0), 200, 3)
    literal = test(x, y, rng=0, n_resamples=99, permute="batches" if test in (fm.ctt, fm.actt) else "rows")
    assert test(x, y, rng=0, n_resamples=99).to_dict() == literal.to_dict()


def test_a_test_that_trains_keeps_blocks_apart():
    x, y, _ = known.adjacent(0.8, 2000, 2)(np.random.default_rng(0))
    result = fm.mmd_split(x, y, rng=0)
    runs_of_rows = np.split(rows := np.sort(result.train_rows[0]), np.flatnonzero(np.diff(rows) > 1) + 1)
    assert len({len(own) for own in runs_of_rows}) == 1
    assert len(runs_of_rows[0]) >= 20
    walks = np.random.default_rng(0).normal(size=(2, 40, 2)).cumsum(axis=1)
    assert fm.mmd_split(*walks, rng=0, train_size=0.3).verdict == "cannot tell"


def test_the_same_rows_are_called_so():
    x = np.random.default_rng(0).normal(size=(200, 3))
    result = fm.compare(x, x[::-1], rng=0)
    assert (result.verdict, result.notes) == ("no difference found", ("x and y hold the same rows.",))
    assert "nearly the same rows: 198" in fm.mmd_test(x[:-1], x[1:], rng=0).notes[0]


def test_a_subset_is_tested_against_the_other_rows():
    x = np.random.default_rng(0).normal(size=(600, 3))
    result = fm.mmd_test(x, x[:200], rng=0)
    assert "to leave 400 v 200" in result.notes[0]
    assert result.pvalue == fm.mmd_test(x[200:], x[:200], rng=0).pvalue
    assert result.sample_sizes == (600, 200)


@pytest.mark.parametrize(
    "test", [fm.energy_test, fm.distance_test, functools.partial(fm.mmd_test, kernel=fm.Linear())]
)
@pytest.mark.parametrize("rows", [100, 300])
def test_a_wild_cell_hides_no_shift(test, rows):
    x, y = known.normal(np.random.default_rng(0), 300, 3)
    x[0, 0] = 1e30
    result = test(x, y[:rows] + 1, rng=0)
    assert result.reject
    assert "pulled in, in column 0" in result.notes[0]
    assert x[0, 0] == 1e30


def test_estimates_take_numbers_as_given():
    x = np.arange(30) % 3 / 3
    kernel = fm.Gaussian(1e-6)
    assert fm.mmd2(x, x.round(4), kernel) > 0.3
    assert not fm.mmd_test(x, x.round(4), kernel, rng=0).reject


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda x, y: fm.compare(x[:3], y[:3]), "only 20 labellings"),
        (lambda x, y: fm.compare(x.cumsum(axis=0), (x.sum(axis=0) + y.cumsum(axis=0))), "These blocks allow"),
        (lambda x, y: fm.mmd_fuse(x, y, n_resamples=9), "n_resamples=9"),
        (lambda x, y: fm.mmd_test(x, y + 1, fm.Gaussian(1e-9)), "vary too little"),
    ],
)
def test_cannot_tell(call, reason):
    with pytest.warns(fm.FlashmmdWarning, match=reason) as caught:
        result = call(*known.normal(np.random.default_rng(1)))
    assert result.warnings == tuple(str(warning.message) for warning in caught)
    assert caught[0].filename == __file__
    assert (
        result.verdict
        == result.to_dict()["verdict"]
        == pickle.loads(pickle.dumps(result)).verdict
        == "cannot tell"
    )
    pages = [result.to_html(), result._repr_html_()] if hasattr(result, "to_html") else []
    for text in (" ".join(str(result).split()), *pages):
        assert "cannot tell" in text.lower()
        assert reason in text
        assert "no difference" not in text.lower()


@pytest.mark.parametrize("method", ["compare", "mmd_fuse"])
def test_the_command_never_passes_what_it_cannot_tell(tmp_path, method):
    for name, values in (("a", [1, 2, 3]), ("b", [11, 12, 13])):
        np.save(tmp_path / name, values)
    command = ["compare", str(tmp_path / "a.npy"), str(tmp_path / "b.npy"), "--method", method]
    assert (main(command), main([*command, "--fail-on-difference"])) == (0, 4)


def test_the_advice_on_donors_in_both_samples_names_the_design_that_works():
    rng, donors = np.random.default_rng(0), np.repeat([f"donor {k}" for k in range(8)], 25)

    def cells(condition):
        noise = np.repeat(rng.normal(size=8), 25) + rng.normal(size=200)
        return {"donor": donors, "sample": np.char.add(donors, condition), "value": noise}

    with pytest.raises(
        ValueError, match=r"Group 'donor 0'.*subjects as strata=, and as groups= a label for each"
    ):
        fm.compare(cells("a"), cells("b"), groups="donor")
    assert (
        sum(
            fm.compare(cells("a"), cells("b"), strata="donor", groups="sample", rng=0).reject
            for _ in range(10)
        )
        <= 2
    )
