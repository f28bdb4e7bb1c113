"""What `compare_groups` finds, and the input that it takes."""

import dataclasses
import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse, stats

import flashmmd as fm
import oracle
from support import slow

pd = pytest.importorskip("pandas")

BELL = fm.Gaussian(1.5)
QUICK = {"kernels": BELL, "rng": 0}


def grouped(sizes=(40, 15, 20, 25), shifted=2, shift=1.5, seed=0):
    """Return normal rows, of which one group is shifted, and their groups, in random order."""
    rng = np.random.default_rng(seed)
    by = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return rng.normal(size=(len(by), 3)) + shift * (by == shifted)[:, None], by


def named(result):
    return [group.name for group in result.groups if group.differs]


def dense_mmd2(z, by, kernels, is_unbiased):
    gram = np.mean([oracle.gram(z, kernel) for kernel in kernels], axis=0)
    marks = (by == np.unique(by)[:, None]).astype(float)
    sizes, means = marks.sum(axis=1), marks @ gram @ marks.T
    within = (means.diagonal() - is_unbiased * marks @ gram.diagonal()) / (sizes * (sizes - is_unbiased))
    return (within[:, None] + within - 2 * means / np.outer(sizes, sizes)) * (1 - np.eye(len(sizes)))


def test_energy_distances_between_the_iris_species_are_those_of_r():
    iris = pytest.importorskip("sklearn.datasets").load_iris(as_frame=True).frame
    result = fm.compare_groups(iris, "target", kernels=fm.Energy(), rng=0)
    scaled = result.distances[np.triu_indices(3, 1)] * 50 * 50 / (50 + 50)
    np.testing.assert_allclose(scaled, [123.55381, 195.30396, 38.85415], atol=5e-6, rtol=0)
    assert named(result) == ["0", "1", "2"]


@pytest.mark.parametrize("control", [None, 1])
@pytest.mark.parametrize("kernels", [[BELL, fm.Laplace(2), fm.Linear(), fm.Polynomial()], None])
def test_distances_agree_with_the_oracle(kernels, control):
    z, by = grouped((37, 300, 150, 9), shift=0.3)
    result = fm.compare_groups(z, by, control, kernels=kernels, n_resamples=99, rng=0)
    for found, is_unbiased in ((result.distances, False), (result.mmd2, True)):
        expected = dense_mmd2(z, by, result.kernels, is_unbiased)
        np.testing.assert_allclose(found, expected, atol=1e-10 if kernels else 3e-5, rtol=0)
    if control:
        np.testing.assert_allclose([group.mmd2 for group in result.groups], expected[1, [0, 2, 3]], atol=3e-5)


def test_own_and_precomputed_kernels_give_the_built_in_ones_answer():
    z, by = grouped((530, 15, 40), shift=0.3)
    expected, bell = (
        fm.compare_groups(z, by, 0, **QUICK),
        fm.DistanceKernel(lambda t: np.exp(-t * t / 2), 1.5),
    )
    for data, kernel in ((z, bell), (np.arange(len(z)), fm.Precomputed(oracle.gram(z, BELL)))):
        found = fm.compare_groups(data, by, 0, kernels=kernel, rng=0)
        np.testing.assert_allclose(found.distances, expected.distances, atol=1e-10)
        assert [group.pvalue for group in found.groups] == [group.pvalue for group in expected.groups]


@pytest.mark.parametrize("control", [None, 0])
def test_only_the_shifted_group_is_named(control):
    """Every other group differs from the rest pooled, and must not be named for that."""
    result = fm.compare_groups(*grouped((60, 50, 70, 40), shift=5), control, rng=0)
    assert (result.verdict, named(result), result.ranked[0].name) == ("differ", ["2"], "2")
    assert "2" not in result.reference


def test_a_small_group_beside_large_ones_counts_in_the_overall_test():
    result = fm.compare_groups(*grouped((1500, 1200, 8), shift=2.5), **QUICK)
    assert (result.reject, named(result), result.permuted) == (True, ["2"], "batches")


def test_two_groups_get_one_answer():
    result = fm.compare_groups(*grouped((30, 30), 1, 0.4), **QUICK)
    assert {group.adjusted_pvalue for group in result.groups} == {result.pvalue}


@pytest.mark.parametrize(
    ("groups", "correction"), [(60, "bh"), slow(3000, "bh"), slow(3000, "holm"), slow(1000, "by")]
)
def test_one_group_among_many_is_found(groups, correction):
    z, by = grouped((200, *[10] * groups), shift=3)
    result = fm.compare_groups(z, by, 0, correction=correction, **QUICK)
    assert (named(result), result.groups[1].pvalue < 0.01 / groups) == (["2"], True)
    known = np.isfinite(result.distances)
    assert (known[0].all(), known.sum(), result.to_dict()["distances"]) == (
        True,
        3 * groups + 1 + 29 * 28,
        None,
    )


@pytest.mark.parametrize("correction", ["bh", "by"])
def test_the_corrections_are_scipys(correction):
    pytest.importorskip("scipy", minversion="1.11")
    groups = fm.compare_groups(*grouped((40, *[12] * 6), shift=1), 0, correction=correction, **QUICK).groups
    expected = stats.false_discovery_control([group.pvalue for group in groups], method=correction)
    np.testing.assert_allclose([group.adjusted_pvalue for group in groups], expected)


@pytest.mark.parametrize("control", [None, 0])
def test_a_group_that_is_too_small_does_not_stop_the_rest(control):
    result = fm.compare_groups(*grouped((40, 1, 20, 25)), control, **QUICK)
    (small,) = (group for group in result.groups if group.untested)
    assert (small.name, small.pvalue, small.differs, named(result)) == ("1", None, False, ["2"])
    assert "Not tested, for fewer than 2 rows: '1'." in str(result)
    json.dumps(result.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("sizes", "control", "options", "message"),
    [
        ((2, 2), None, {}, "too few rows"),
        ((3, 2, 2), 0, {}, "No group has enough rows"),
        ((4, *[3] * 5), 0, {}, "no p-value can fall below 0.0286"),
        ((40, 15, 20, 25), 0, {"n_resamples": 30}, "at least 59 resamples"),
        ((40, 15, 20, 25), 0, {"kernels": fm.Gaussian(1e-9)}, "vary too little"),
    ],
)
def test_a_test_without_power_cannot_tell(sizes, control, options, message):
    with pytest.warns(fm.FlashmmdWarning, match=message):
        result = fm.compare_groups(*grouped(sizes, shift=0), control, **QUICK | options)
    assert result.verdict == "cannot tell"
    assert "Cannot tell" in result.to_html()


def test_equal_rows_give_no_evidence():
    result = fm.compare_groups(np.full((60, 3), 0.1), np.arange(60) % 3, rng=0)
    assert (result.pvalue, result.verdict, result.distances.max()) == (1, "no difference found", 0)


def test_units_and_offsets_change_nothing():
    z, by = grouped(shift=0.3)
    runs = [fm.compare_groups(rows, by, n_resamples=199, rng=0) for rows in (z, z * 1e-20, z * 1e20, z + 1e6)]
    assert np.ptp([result.pvalue for result in runs]) <= 0.011


def test_a_table_is_encoded_and_loses_its_keys():
    z, by = grouped((40, 30, 30, 30), shift=0)
    by, rng = np.sort(by), np.random.default_rng(1)
    table = pd.DataFrame({"huge": 1e6 * z[:, 0], "gappy": np.where(z[:, 1] > 1, np.nan, z[:, 2])})
    table["colour"] = np.where(by == 3, "red", rng.choice(["red", "green", "blue", "grey"], len(by)))
    table["row"], table["site"] = np.arange(len(by)), np.array(["s1", "s2", "s9", "s10"])[by]
    result = fm.compare_groups(table, "site", "s1", rng=0)
    assert (result.names, named(result)) == (("s1", "s2", "s9", "s10"), ["s10"])
    assert sum("'row' was left out" in note for note in result.notes) == 1
    assert not fm.compare_groups(table, "site", drop="colour", rng=0).reject


def test_an_array_loses_its_row_numbers():
    z, by = grouped(shift=0)
    numbered = np.c_[z, np.arange(len(z))]
    found, expected = (fm.compare_groups(rows, np.sort(by), **QUICK) for rows in (numbered, z))
    assert (found.pvalue, "'3' was left out" in found.notes[0]) == (expected.pvalue, True)
    assert fm.compare_groups(numbered, np.sort(by), drop=3, **QUICK).notes == ()


def test_anndata_names_its_labels_and_its_embedding(keeps_sparse):
    anndata = pytest.importorskip("anndata")
    z, by = grouped((60, 30, 40, 50))
    counts, every = np.maximum(z, 0), np.arange(len(z))
    obs = pd.DataFrame({"guide": pd.Categorical(by), "lane": every % 2, "well": every}, every.astype(str))
    adata = anndata.AnnData(
        sparse.csr_matrix(counts), obs, pd.DataFrame(index=list("abc")), obsm={"X_pca": z}
    )
    for options, rows, same in (
        ({}, counts, {}),
        ({"columns": ["c", "a"]}, counts[:, ::2], {}),
        ({"obsm": "X_pca", "metric": "cosine"}, z / np.linalg.norm(z, axis=1, keepdims=True), {}),
        ({"obsm": "X_pca", "strata": "lane", "groups": "well"}, z, {"strata": every % 2, "groups": every}),
    ):
        found = fm.compare_groups(adata, "guide", 0, **options, **QUICK)
        expected = fm.compare_groups(rows, by, 0, **same, **QUICK)
        np.testing.assert_allclose(found.distances, expected.distances, atol=1e-9)
        assert [group.pvalue for group in found.groups] == [group.pvalue for group in expected.groups]
    with pytest.raises(ValueError, match="no column 'gene' in obs"):
        fm.compare_groups(adata, "gene")


def test_sparse_rows_are_never_dense_all_at_once(keeps_sparse, monkeypatch):
    monkeypatch.setattr("flashmmd._base.sparse.MOST_DENSE_VALUES", 60 * 2000)
    by = np.arange(120) % 3
    rows = sparse.hstack([sparse.random(120, 1999, 0.01, random_state=0), 3.0 * (by[:, None] == 2)]).tocsr()
    result = fm.compare_groups(rows, by, rng=0)
    np.testing.assert_allclose(result.mmd2, dense_mmd2(rows.toarray(), by, result.kernels, True), atol=1e-9)
    assert named(result) == ["2"]


Z, BY = grouped()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"by": BY[1:]}, ValueError, "by has 99 labels, but data has 100 rows"),
        ({"by": "site"}, TypeError, "needs a table"),
        ({"by": None}, TypeError, "by must be"),
        ({"by": 0 * BY}, ValueError, "only the value '0'"),
        ({"by": np.arange(100)}, ValueError, "values repeat"),
        ({"by": np.where(BY, BY, np.nan)}, ValueError, "by has no label at row"),
        ({"control": "none"}, ValueError, "control='none' is not a value of by, whose values are '0', '1'"),
        ({"groups": np.arange(100) // 5}, ValueError, "moves clusters whole"),
        ({"strata": [1, 2]}, ValueError, "strata has 2 labels"),
        ({"data": np.where(Z > 2, np.nan, Z)}, ValueError, "data has NaN at row"),
        ({"data": {"a": Z[:, 0]}, "by": "b"}, ValueError, "no such column"),
        ({"data": {"a": Z[:, 0], "b": Z[:, 1] > 1}, "metric": "cosine"}, ValueError, "table of numbers"),
        ({"data": Z * 1e200, "kernels": fm.Polynomial()}, ValueError, "overflows"),
        ({"correction": "fdr"}, ValueError, "correction must be one of 'bh'"),
        ({"alpha": 5}, ValueError, "alpha"),
        ({"n_resamples": 0}, ValueError, "n_resamples"),
        ({"permute": "columns"}, ValueError, "permute"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message), np.errstate(all="ignore"):
        fm.compare_groups(**{"data": Z, "by": BY} | arguments)


@pytest.mark.parametrize("control", [None, 0.0])
def test_the_result_repeats_pickles_and_is_read_only(control):
    result = fm.compare_groups(Z, BY, control, n_threads=1)
    plain, copy = result.to_dict(), pickle.loads(pickle.dumps(result))
    assert fm.compare_groups(Z, BY, control, rng=result.seed, n_threads=3).to_dict() == plain
    assert (copy.to_dict(), str(copy), json.loads(json.dumps(plain, allow_nan=False))) == (
        plain,
        str(result),
        plain,
    )
    with pytest.raises(dataclasses.FrozenInstanceError):
        copy.groups = ()


@pytest.mark.parametrize("control", [None, 0])
def test_an_executor_takes_the_passes_and_changes_nothing(control, monkeypatch):
    monkeypatch.setattr("flashmmd._engine.table.strips._FEWEST_SENT_PAIRS", 0)
    monkeypatch.setattr("flashmmd._engine.cluster.tiles.job_count", lambda *_: 3)
    jobs = []

    class Counting(ThreadPoolExecutor):
        def submit(self, *arguments):
            jobs.append(arguments)
            return super().submit(*arguments)

    with Counting(2) as pool:
        found = fm.compare_groups(Z, BY, control, executor=pool, **QUICK)
    assert (len(jobs) > 9, found.to_dict()) == (True, fm.compare_groups(Z, BY, control, **QUICK).to_dict())


@pytest.mark.cuda
@pytest.mark.parametrize("control", [None, 0])
def test_the_gpu_agrees_with_the_cpu(control):
    z, by = grouped((150, 9, 21))
    found, expected = (
        fm.compare_groups(z, by, control, device=on, n_resamples=99, rng=0) for on in ("cuda", "cpu")
    )
    assert found.device == "cuda:0"
    np.testing.assert_allclose(found.mmd2, expected.mmd2, atol=1e-5)
    np.testing.assert_allclose(found.null_distribution, expected.null_distribution, atol=0.02)
