"""What every test makes of its samples and of the options that tests share."""

import numpy as np
import pytest
import scipy.sparse

import flashmmd as fm
import verdict_cases as known
from contract.public_tests import TESTS, each, each_route, each_test, samples
from support import slow

X, Y = samples(70, 50, shift=0.15)
PLACES = {"engine", "device", "max_pairs"}  # These options settle the engine.

BAD_OPTIONS = [
    ("alpha", 0, ValueError),
    ("alpha", 5, ValueError),
    ("alpha", np.nan, ValueError),
    ("n_resamples", 0, ValueError),
    ("n_resamples", 99.5, TypeError),
    ("rng", "seed", TypeError),
    ("rng", -1, ValueError),
    ("permute", "columns", ValueError),
    ("metric", "angle", ValueError),
    ("obsm", "X_pca", TypeError),
    ("engine", "fast", ValueError),
    ("device", "gpu", ValueError),
    ("n_threads", 0, ValueError),
    ("progress", "yes", TypeError),
    ("executor", "dask", TypeError),
    ("train_size", 1, ValueError),
]


@each_test
def test_a_bad_option_is_named(test):
    for option, value, error in BAD_OPTIONS:
        if test.takes(option):
            with pytest.raises(error, match=option):
                test(X, Y, **{option: value})


@each_test
def test_a_bad_sample_is_named(test):
    for y, error, message in [
        (np.where(Y[7, 2] == Y, np.nan, Y), ValueError, "y has NaN at row 7, column 2"),
        (Y[:1], ValueError, "two rows"),
        (Y[:, :2], ValueError, "x has 3 columns and y has 2"),
        (Y.astype(complex), TypeError, "complex"),
    ]:
        with pytest.raises(error, match=message):
            test(X, y)


@each_test
def test_too_few_resamples_cannot_tell(test):
    with pytest.warns(fm.FlashmmdWarning, match="19 resamples") as caught:
        result = test(X, Y + 2, n_resamples=18)
    assert (result.verdict, result.warnings) == ("cannot tell", (str(caught[0].message),))


@each_test
def test_units_offsets_and_integer_types_change_nothing(test):
    x, y = (np.clip(128 + 40 * rows, 0, 255).astype(np.uint8) for rows in (X, Y))
    expected = test(1.0 * x, 1.0 * y).pvalue
    for convert in (np.uint8, lambda rows: rows * 1e-20, lambda rows: rows * 1e20, lambda rows: rows + 1e6):
        assert test(convert(x), convert(y)).pvalue == pytest.approx(expected, abs=0.011)


@each(TESTS, taking="features")
def test_features_give_the_test_of_the_mapped_rows(test):
    found, expected = test(X, Y, features=np.square), test(X**2, Y**2)
    assert found.statistic == expected.statistic
    np.testing.assert_array_equal(found.null_distribution, expected.null_distribution)


def outcome(result):
    return result.statistic, result.pvalue


def thinned(rows):
    """Return rows that are half zeros, with one full column and one that is all zeros."""
    return np.column_stack([rows[:, 0] + 9, rows * (rows > 0), np.zeros(len(rows))])


@each_route
def test_sparse_rows_give_the_dense_result(test, keeps_sparse):
    exact = {"engine": "gram"} if test.takes("engine") and not test.options.keys() & PLACES else {}
    x, y = thinned(X[:50]), thinned(Y)
    found = test(scipy.sparse.csc_array(x), scipy.sparse.coo_matrix(y), **exact)
    assert outcome(found) == pytest.approx(outcome(test(x, y, **exact)), rel=1e-5)


@each_test
def test_anndata_gives_the_result_of_its_matrix(test):
    anndata = pytest.importorskip("anndata")
    x, y = anndata.AnnData(X), anndata.AnnData(scipy.sparse.csr_array(Y))
    assert outcome(test(x, y[:, ::-1])) == outcome(test(X, Y))
    with pytest.raises(ValueError, match="y lacks 1 of the var_names of x: '2'"):
        test(x, y[:, :2])


@each(TESTS, taking="obsm")
def test_anndata_names_its_embedding_and_its_labels(test):
    anndata = pytest.importorskip("anndata")
    labels = {"site": np.arange(120) // 5 % 2, "donor": np.arange(120) // 5}
    both = anndata.AnnData(np.zeros((120, 1)), labels, obsm={"X_pca": np.vstack([X, Y])})
    found = test(both[:70], both[70:], obsm="X_pca", strata="site", groups="donor")
    assert outcome(found) == outcome(test(X, Y, strata=labels["site"], groups=labels["donor"]))


@each(TESTS, taking="metric")
def test_the_cosine_metric_sees_only_directions(test):
    x, y = (rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (X, Y))
    assert outcome(test(X, 100 * Y, metric="cosine")) == pytest.approx(outcome(test(x, y)), rel=1e-4)
    with pytest.raises(ValueError, match="Row 7 of y is all zeros"):
        test(X, Y * (np.arange(50) != 7)[:, None], metric="cosine")


@each_test
def test_strata_are_kept_to_or_refused(test):
    strata = np.repeat([0, 1, 0, 1], [55, 15, 10, 40])
    x, y = np.split(np.vstack([X, Y - 0.15]) + 3 * strata[:, None], [70])
    if test.takes("strata"):
        assert test(x, y, permute="rows").pvalue == 0.01 < test(x, y, strata=strata).pvalue
        assert test(x, y + 1, strata=strata).reject
    else:
        with pytest.raises(ValueError, match=f"{test.function.__name__} .*strata=.* compare"):
            test(x, y, strata=strata)


@each_test
def test_groups_are_kept_to_or_refused(test):
    groups = np.arange(120) // 10
    x, y = np.split(np.vstack([X, Y]) + 2 * samples(seed=1)[0][groups], [70])
    if test.takes("groups"):
        found = test(x, y, groups=groups)
        assert test(x, y, permute="rows").pvalue == 0.01 < found.pvalue
        assert found.permuted == "groups"
    else:
        with pytest.raises(ValueError, match=f"{test.function.__name__} .*groups=.* compare"):
            test(x, y, groups=groups)


@each_test
def test_independent_rows_are_tested_as_published(test):
    assert test(X, Y).to_dict() == test(X, Y, permute=test.permutes).to_dict()


@each_test
@pytest.mark.filterwarnings("ignore:As these blocks allow only")  # A held-out half may have too few.
@pytest.mark.parametrize("trials", [1, slow(5)])
def test_rows_that_follow_their_neighbours_are_permuted_in_blocks(test, trials):
    smallest = 0
    for seed in range(trials):
        x, y, _ = known.adjacent(0.8, 600, 3)(np.random.default_rng(seed))
        guarded, plain = test(x, y, rng=seed), test(x, y, rng=seed, permute=test.permutes)
        assert (guarded.permuted, plain.notes) == ("blocks", ())
        assert guarded.pvalue >= plain.pvalue
        assert f"permute={test.permutes!r}" in guarded.notes[0]
        smallest += guarded.pvalue == 0.01
    assert smallest <= trials // 3
    assert test(x, y + 3).reject


@each_test
def test_copies_shared_rows_and_rounding_are_noted(test):
    for case, words in (
        (known.logged_twice, "copies"),
        (known.shared(0.6), "450 rows"),
        (known.converted(np.float16), "float16"),
    ):
        result = test(*case(np.random.default_rng(0))[:2], n_resamples=19)
        assert words in result.notes[0]
        assert words in " ".join(str(result).split())
