"""The default verdict on data as people have them. bench/verdicts.py runs the same cases many more times."""

import itertools
import json
import pickle

import numpy as np
import pytest

import flashmmd as fm
import verdict_cases as known
from flashmmd._cli import main
from support import slow, slow_but

pytestmark = pytest.mark.filterwarnings("ignore::flashmmd.FlashmmdWarning")
QUICK = {"n_resamples": 199, "n_threads": 1}


def runs(test, case, trials, **settings):
    for seed in range(trials):
        x, y, options = case(np.random.default_rng(seed))
        yield test(x, y, rng=seed, **options | settings)


def assert_passes(outcomes, needed):
    """Run trials only until enough have passed, so that a chance alarm costs a trial and not the test."""
    assert sum(itertools.islice(filter(None, outcomes), needed)) == needed


def rejections(test, case, trials, **settings):
    return sum(result.reject for result in runs(test, case, trials, **settings))


@pytest.mark.parametrize(
    "name", [name for name in known.ALIKE if "3,000" not in name] + list(known.ALIKE_TABLES)
)
@pytest.mark.parametrize(("trials", "most", "alpha"), [(2, 1, 0.02), slow(6, 2, 0.05)])
def test_samples_that_are_alike_seldom_differ(name, trials, most, alpha):
    case = (known.ALIKE | known.ALIKE_TABLES)[name]
    results = runs(fm.compare, case, trials, alpha=alpha, **QUICK)
    assert_passes((not result.reject for result in results), trials - most)


@pytest.mark.parametrize("name", known.DIFFERENT | known.DIFFERENT_TABLES)
@pytest.mark.parametrize("trials", [1, slow(3)])
def test_real_differences_are_still_found(name, trials):
    assert rejections(fm.compare, (known.DIFFERENT | known.DIFFERENT_TABLES)[name], trials, **QUICK) == trials


# Each difference comes at two widths, and the narrower one first.
@pytest.mark.parametrize("name", slow_but(known.BLIND_SPOTS, *list(known.BLIND_SPOTS)[::2]))
@pytest.mark.parametrize("trials", [1, slow(2)])
def test_small_differences_among_many_columns_are_found(name, trials):
    assert rejections(fm.compare, known.BLIND_SPOTS[name], trials, n_resamples=999) == trials


@pytest.mark.parametrize("name", known.NO_COLUMN_DIFFERS)
@pytest.mark.parametrize("trials", [2, slow(4)])
def test_no_column_is_named_falsely(name, trials):
    results = runs(fm.compare, known.NO_COLUMN_DIFFERS[name], trials, **QUICK)
    assert_passes((not any(column.differs for column in result.columns) for result in results), trials - 1)


@pytest.mark.slow
def test_resampled_real_rows_are_alike_and_a_new_country_differs(data):
    alike, different = known.real_cases(data)
    assert all(rejections(fm.compare, case, 6, **QUICK) <= 2 for case in alike.values())
    assert all(rejections(fm.compare, case, 2) == 2 for case in different.values())


@pytest.mark.parametrize(
    ("files", "options"),
    [
        slow(["abalone.csv"], ["--by", "0", "--values", "M", "I"]),
        (["penguins.csv"], ["--by", "sex"]),
        slow(["winequality-red.csv", "winequality-white.csv"], []),
    ],
)
def test_real_files_in_their_own_order_differ(data, capsys, files, options):
    assert main(["compare", *(str(data / name) for name in files), *options, "--json", "--seed", "0"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["verdict"], result["permuted"]) == ("differ", "blocks")
    assert sum(column["differs"] for column in result["columns"]) >= 4


def test_the_same_rows_are_called_so():
    x = np.random.default_rng(0).normal(size=(200, 3))
    result = fm.compare(x, x[::-1], rng=0)
    assert (result.verdict, result.notes) == ("no difference found", ("x and y hold the same rows.",))
    assert "nearly the same rows: 198" in fm.mmd_test(x[:-1], x[1:], rng=0).notes[0]


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda x, y: fm.compare(x[:3], y[:3]), "only 20 labellings"),
        (lambda x, y: fm.compare(x.cumsum(axis=0), (x.sum(axis=0) + y.cumsum(axis=0))), "these blocks allow"),
        (lambda x, y: fm.mmd_fuse(x, y, n_resamples=9), "n_resamples=9"),
        (lambda x, y: fm.mmd_test(x, y + 1, fm.Gaussian(1e-9)), "vary too little"),
    ],
)
def test_a_test_that_could_not_reject_says_it_cannot_tell(call, reason):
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
    design = {"strata": "donor", "groups": "sample"}
    assert sum(fm.compare(cells("a"), cells("b"), **design, rng=0, **QUICK).reject for _ in range(5)) <= 1


def test_a_sorted_column_with_blanks_is_not_taken_for_a_time_series():
    rng = np.random.default_rng(0)
    x, y = (own[own[:, 0].argsort()] for own in known.normal(rng, 120, 3) + 2 * known.normal(rng, 120, 1))
    x[2::4, 0] = y[2::4, 0] = np.nan
    result = fm.compare(dict(zip("abc", x.T, strict=True)), dict(zip("abc", y.T, strict=True)), rng=0)
    assert (result.permuted, result.verdict) == ("rows", "no difference found")
