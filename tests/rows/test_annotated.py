"""AnnData, in memory and on disk."""

import numpy as np
import pytest
import scipy.sparse as sp

import flashmmd as fm

anndata = pytest.importorskip("anndata")

FEW = {"n_resamples": 99, "rng": 0}
GENES = ["CD4", "CD8A", "MS4A1", "LYZ"]
X, Y = np.random.default_rng(0).poisson([1, 3, 9, 27], (2, 60, 4)).astype(np.float32)
Y[:, 1] += 4


def cells(matrix, genes=GENES):
    data = anndata.AnnData(matrix, {"site": np.arange(60) % 2})
    data.var_names = genes
    return data


def differing(result):
    return [column.name for column in result.columns if column.differs]


def test_var_names_name_and_choose_the_columns():
    x, y = cells(X), cells(sp.csr_array(Y))[:, ::-1]
    result = fm.compare(x, y, **FEW)
    assert differing(result) == ["CD8A"]
    np.testing.assert_array_equal(result.witness(x[:3]), result.witness(X[:3]))
    with pytest.raises(ValueError, match="name their columns differently"):
        result.witness(y[:3])
    assert not fm.compare(x, y, drop="CD8A", **FEW).reject
    assert [column.name for column in fm.compare(x, y, columns=["LYZ", "CD4"], **FEW).columns] == [
        "CD4",
        "LYZ",
    ]


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_repeated_names_are_told_apart_or_refused():
    x, y = cells(X, list("abba")), cells(Y, list("abba"))
    assert differing(fm.compare(x, y, **FEW)) == ["b (1)"]
    with pytest.raises(ValueError, match="some of those repeat"):
        fm.compare(x, cells(Y, list("aabb")))


def test_features_and_detectors_match_the_variables():
    from flashmmd.integrations.sklearn import DriftDetector

    x, y = cells(X), cells(Y)[:, ::-1]
    found, expected = (fm.mmd_test(*pair, features=np.log1p, **FEW) for pair in ((x, y), (X, Y)))
    assert found.statistic == expected.statistic
    assert differing(DriftDetector(n_resamples=99).fit(x).test(y)) == ["CD8A"]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("form", [np.array, sp.csr_matrix, sp.csc_matrix])
def test_backed_files(form, tmp_path):
    data = cells(form(np.ascontiguousarray(Y[:, ::-1])), GENES[::-1])
    for table in (data.obs, data.var):  # Some releases cannot write the text type of pandas 3.
        table.index = table.index.astype(object)
    data.write_h5ad(tmp_path / "y.h5ad")
    y = anndata.read_h5ad(tmp_path / "y.h5ad", backed="r")
    try:
        assert fm.nystrom_test(cells(X), y, **FEW).statistic == fm.nystrom_test(X, Y, **FEW).statistic
        assert differing(fm.compare(y, cells(X), **FEW)) == ["CD8A"]
    finally:
        y.file.close()


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (cells(Y), {"obsm": "X_pca"}, "x has no 'X_pca' in obsm. It has none"),
        (cells(Y), {"strata": "batch"}, "x has no column 'batch' in obs. It has 'site'"),
        (anndata.AnnData(obs=cells(Y).obs), {}, "y has no X"),
        (cells(Y, [*GENES[:3], "NKG7"]), {}, "y lacks 1 of the var_names of x: 'LYZ'"),
        (cells(Y).to_df()[GENES[::-1]], {}, "Column 0 is 'CD4' in x but 'LYZ' in y"),
    ],
)
def test_mistakes_are_explained(y, options, message):
    with pytest.raises(ValueError, match=message):
        fm.mmd_fuse(cells(X), y, **options)


@pytest.mark.slow
def test_recognising_an_input_imports_nothing(run_python):
    done = run_python("""
        import sys
        fm.mmd_fuse([0, 1, 2, 3], [1, 3, 4, 6, 7])
        print({"anndata", "scipy.sparse"} & set(sys.modules))
    """)
    assert done.stdout.strip() == "set()"


@pytest.mark.parametrize("test", [fm.compare, fm.mmd_test])
def test_a_column_of_obs_weighs_the_rows(test):
    x, y, weights = cells(X), cells(Y), np.linspace(1, 2, 60)
    x.obs["weight"] = y.obs["weight"] = weights
    expected = test(X, Y, sample_weight=(weights, weights), **FEW)
    assert test(x, y, sample_weight="weight", **FEW).statistic == expected.statistic
