"""Sparse matrices give what their dense arrays give, without a dense copy of the whole."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

import flashmmd as fm
import verdict_cases as known
from flashmmd._base.sparse import SparseRows
from flashmmd._engine.components import as_points
from flashmmd._engine.devices import open_runtime
from flashmmd._kernels.built_in import Measure
from flashmmd._units.repeats import fingerprints
from support import slow

WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, 400)
FEW = {"n_resamples": 39, "rng": 0}


def counts(rows, columns, seed=0, rate=1.0):
    """Return counts in which a few columns are nearly full, and most are rare."""
    return np.random.default_rng(seed).poisson(3 * rate / np.arange(1, columns + 1) ** 0.9, (rows, columns))


X, Y = counts(60, 150), counts(45, 150, seed=1, rate=1.3)
SX, SY = sp.csr_array(X), sp.csr_array(Y)


def dense_mmd2(x, y, kernel):
    xx, yy = kernel(x, x), kernel(y, y)
    within = sum((k.sum() - k.trace()) / (len(k) * (len(k) - 1)) for k in (xx, yy))
    return within - 2 * kernel(x, y).mean()


FORMULAS = {
    fm.Gaussian(5): lambda a, b: np.exp(-cdist(a, b, "sqeuclidean") / 50),
    fm.Laplace(20): lambda a, b: np.exp(-cdist(a, b, "cityblock") / 20),
    fm.Energy(): lambda a, b: -cdist(a, b),
    fm.Linear(): lambda a, b: a @ b.T,
    fm.Polynomial(): lambda a, b: (a @ b.T / a.shape[1] + 1) ** 3,
    fm.DistanceKernel(np.sqrt, metric="l1"): lambda a, b: np.sqrt(cdist(a, b, "cityblock")),
    fm.BlockKernel(lambda a, b: np.tanh(a @ b.T / 50)): lambda a, b: np.tanh(a @ b.T / 50),
}


def test_every_kernel_agrees_with_its_formula_over_several_tiles(keeps_sparse):
    x, y = (counts(rows, 200, rows) * np.resize([0.7, -1.1], 200) for rows in (400, 150))
    expected = [dense_mmd2(x, y, formula) for formula in FORMULAS.values()]
    np.testing.assert_allclose(fm.mmd2(sp.csr_array(x), y, list(FORMULAS)), expected, rtol=1e-9)


def test_distances_keep_their_digits():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(90, 400)) * (rng.random((90, 400)) < 0.9 / np.arange(1, 401) ** 0.7)
    rows[1], rows[3], rows[4] = rows[0], rows[2] * (1 + 1e-9), 0
    points = as_points(SparseRows(rows), is_float32=False)
    with open_runtime("", "cpu", "gram", 1, False) as runtime:
        for measure, name in ((Measure.L1, "cityblock"), (Measure.L2, "euclidean")):
            found = points.measures(points, measure, runtime.runner)
            np.testing.assert_allclose(found, cdist(rows, rows, name), rtol=1e-13, atol=0)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("is_large", [False, True])
def test_formats_and_types(is_large, request):
    if is_large:
        request.getfixturevalue("keeps_sparse")
    kernel = fm.Laplace(20)
    expected = dense_mmd2(X, Y, FORMULAS[kernel])
    for name in ("csr", "csc", "coo", "bsr", "dia", "dok", "lil"):
        for kind in ("array", "matrix"):
            assert fm.mmd2(getattr(sp, f"{name}_{kind}")(X), SY, kernel) == pytest.approx(expected, rel=1e-9)
    for dtype in (bool, np.uint8, np.int8, np.uint64, np.float32, np.longdouble):
        x, y = X.astype(dtype), Y.astype(dtype)
        expected = dense_mmd2(x.astype(float), y.astype(float), FORMULAS[kernel])
        assert fm.mmd2(x, sp.csr_array(y), kernel) == fm.mmd2(sp.csr_array(x), y, kernel)
        assert fm.mmd2(sp.csr_array(x), y, kernel) == pytest.approx(expected, rel=1e-5)


def test_an_offset_beyond_float64_costs_no_digits(keeps_sparse):
    offset = 2**60 * (np.arange(150) < 3)
    found = fm.mmd2(sp.csr_array(X + offset), sp.csr_array(Y + offset), fm.Gaussian(5))
    assert found == pytest.approx(dense_mmd2(X, Y, FORMULAS[fm.Gaussian(5)]), rel=1e-9)


def test_duplicates_and_explicit_zeros_are_read_and_left_alone(keeps_sparse):
    # Each row lists every column twice, and backwards, with values that add up to its own.
    data = np.hstack([X - 1, np.ones_like(X)])[:, ::-1].ravel()
    indices = np.tile(np.arange(150)[::-1], 2 * len(X))
    messy = sp.csr_array((data.copy(), indices.copy(), 300 * np.arange(len(X) + 1)), shape=X.shape)
    assert fm.mmd_test(messy, SY, **FEW).to_dict() == fm.mmd_test(SX, SY, **FEW).to_dict()
    assert np.array_equal(messy.data, data)
    assert np.array_equal(messy.indices, indices)
    np.testing.assert_array_equal(fingerprints(SparseRows(messy)), fingerprints(X))


def test_bad_cells_are_placed_and_empty_matrices_are_alike(keeps_sparse):
    bad = sp.lil_array(Y.astype(float))
    bad[7, 140] = np.nan
    with pytest.raises(ValueError, match="y has NaN at row 7, column 140"):
        fm.mmd_fuse(SX, bad)
    for test in (fm.mmd_fuse, fm.compare, fm.energy_test):
        assert test(sp.csr_array((20, 9), dtype="f4"), sp.csr_array((30, 9)), **FEW).pvalue == 1


def test_estimates_and_explanations(keeps_sparse):
    labels = np.random.default_rng(0).permuted(np.tile(np.arange(60) < 20, (3, 1)), axis=1)
    calls = [
        lambda x, y: fm.witness(x, y),
        lambda x, y: fm.witness(x, y, x[:5], fm.Linear()),
        lambda x, y: fm.witness(x, y, Y[:5], "laplace", metric="cosine"),
        lambda x, y: fm.effect_size(x, y).high,
        lambda x, y: fm.effect_size(x, y, groups=(np.arange(60) // 2, 99 + np.arange(45) // 2)).high,
        lambda x, y: fm.mmd_critic(x).criticisms,
        lambda x, y: fm.permuted_mmd2(x, labels, fm.Polynomial(), unbiased=False),
        lambda x, y: fm.kid(x, y).standard_error,
        lambda x, y: fm.kid(x, y, n_subsets=2, subset_size=20, rng=0).value,
        lambda x, y: fm.cmmd(x, y).value,
        lambda x, y: fm.fid(x[:, :9], y[:, :9]).value,
        lambda x, y: fm.fid(fm.fid_moments(x[:, :9]), y[:, :9]).value,
        lambda x, y: fm.mmd_test(x, y, null="spectral", **FEW).pvalue,
        lambda x, y: fm.mmd_test(x, y, strata=np.arange(105) % 4 == 0, engine="gram", **FEW).statistic,
        lambda x, y: fm.mmd_test(x, y, features=lambda rows: rows[:, 1:], engine="gram", **FEW).statistic,
    ]
    for call in calls:
        np.testing.assert_allclose(call(SX, SY), call(X, Y), rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize("design", [{"permute": "batches"}, {"groups": np.arange(600) // 5}])
def test_tables_between_units(design, keeps_sparse):
    x, y, kernels = counts(400, 60), counts(200, 60, 1), [fm.Gaussian(5), fm.Laplace(20), fm.Linear()]
    found = fm.mmd_fuse(sp.csr_array(x), sp.csr_array(y), kernels, **design, **FEW)
    expected = fm.mmd_fuse(x, y, kernels, engine="gram", **design, **FEW)
    np.testing.assert_allclose(found.null_distribution, expected.null_distribution, rtol=1e-5, atol=1e-7)
    assert found.engine == ("table" if "permute" in design else "gram")


def test_bandwidths_of_many_rows_come_from_a_sample_of_pairs(keeps_sparse, monkeypatch):
    monkeypatch.setattr("flashmmd._engine.cpu._MOST_EXACT_SPARSE", 0)
    x, y = np.split(counts(1100, 30) * np.random.default_rng(0).random((1100, 30)), 2)
    found, expected = (fm.mmd_test(form(x), form(y), **FEW).kernels[0] for form in (sp.csr_array, np.array))
    assert found.bandwidth == pytest.approx(expected.bandwidth, rel=0.01)


def with_wild_cell(rng):
    x, y = rng.normal(size=(2, 100, 3))
    y[4, 1] = 1e30
    return x, y


@pytest.mark.parametrize(
    "case",
    [
        known.logged_twice,
        known.shared(0.6),
        known.converted(np.float32),
        known.adjacent(0.8, 300, 3),
        lambda rng: (rng.normal(size=(200, 2)), rng.normal(size=(200, 2)).round(1)),
        with_wild_cell,
    ],
)
def test_the_checks_do_what_they_do_to_arrays(case, keeps_sparse):
    x, y = (
        np.pad(rows.reshape(len(rows), -1), [(0, 0), (1, 0)]) for rows in case(np.random.default_rng(0))[:2]
    )
    found, expected = (
        fm.energy_test(form(x), form(y), engine="gram", **FEW) for form in (sp.csr_array, np.array)
    )
    assert (found.notes, found.permuted, found.pvalue) == (expected.notes, expected.permuted, expected.pvalue)
    assert found.notes
    assert found.statistic == pytest.approx(expected.statistic, rel=1e-5)


@pytest.mark.parametrize(
    "options", [{}, slow({"strata": np.arange(105) % 2, "drop": [0, 5]}), slow({"metric": "cosine"})]
)
def test_compare_explains_as_it_does_for_arrays(options, keeps_sparse):
    x, y = counts(60, 200, rate=3), counts(45, 200, 1, rate=3)
    y[:, 30] += 4
    x, y = (rows * np.random.default_rng(0).uniform(1, 2, rows.shape) for rows in (x, y))
    found, expected = (
        fm.compare(form(x), form(y), engine="gram", **options, n_resamples=99, rng=0)
        for form in (sp.csr_array, np.array)
    )
    assert [column.name for column in found.columns if column.differs] == ["30"]
    assert (found.columns, found.pairs, found.pvalue) == (expected.columns, expected.pairs, expected.pvalue)
    assert [view.pvalue for view in found.views] == [view.pvalue for view in expected.views]
    assert found.separation.auc == pytest.approx(expected.separation.auc, abs=0.01)
    assert found.effect_size.estimate == pytest.approx(expected.effect_size.estimate, rel=1e-4)
    restored = pickle.loads(pickle.dumps(found))
    for points in (None, x[:3] ** 1.1, sp.csr_array(y[:3] ** 1.1)):
        np.testing.assert_allclose(restored.witness(points), expected.witness(points), atol=1e-5)
    assert str(restored) == str(expected)
    assert "<svg" in restored.to_html()


def test_other_routes_take_a_dense_copy(keeps_sparse):
    with ThreadPoolExecutor(1) as pool:
        for options in ({"engine": "count"}, {"executor": pool}):
            assert (
                fm.mmd_fuse(SX, SY, **options, **FEW).to_dict()
                == fm.mmd_fuse(X, Y, **options, **FEW).to_dict()
            )


def test_a_detector_keeps_its_reference_sparse(keeps_sparse):
    from flashmmd.integrations.sklearn import DriftDetector

    detector = DriftDetector(method=fm.energy_test, n_resamples=99).fit(SX)
    assert sp.issparse(detector.reference_)
    assert detector.test(3 * SY).reject


def scattered(rows, columns, values, seed):
    rng = np.random.default_rng(seed)
    places = np.repeat(np.arange(rows), values), rng.integers(columns, size=rows * values)
    return sp.csr_array((rng.random(rows * values), places), shape=(rows, columns))


@pytest.mark.parametrize(
    ("call", "rows", "columns", "share"),
    [
        (lambda x, y: fm.mmd_fuse(x, y, n_bandwidths=2, **FEW), 400, 100_000, 0.1),
        (lambda x, y: fm.energy_test(x, y, metric="cosine", **FEW), 400, 100_000, 0.1),
        (lambda x, y: (fm.witness(x, y), fm.effect_size(x, y), fm.cmmd(x, y)), 400, 100_000, 0.1),
        (lambda x, y: fm.mmd_test(x, y, sample_weight=(WEIGHTS, WEIGHTS), **FEW), 400, 100_000, 0.1),
        slow(lambda x, y: fm.mmd2(x, y, fm.Gaussian(5), sample_weight=(WEIGHTS, None)), 400, 100_000, 0.1),
        (fm.fid, 40_000, 200, 0.5),
        slow(lambda x, y: fm.heller_test(x, y, n_centers=4, **FEW), 1000, 100_000, 0.1),
        slow(lambda x, y: fm.nystrom_test(x, y, "gaussian", n_features=16, **FEW), 100_000, 500, 0.25),
        slow(lambda x, y: fm.compare(x, y, **FEW), 5000, 4000, 0.7),
    ],
)
def test_peak_memory_is_a_small_share_of_the_dense_matrix(call, rows, columns, share):
    x, y = scattered(rows, columns, 10, 0), scattered(rows, columns, 10, 1)
    tracemalloc.start()
    try:
        call(x, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < share * 16 * rows * columns


def test_what_needs_a_huge_dense_copy_is_refused():
    x, y = scattered(1500, 100_000, 3, 0), scattered(1500, 100_000, 3, 1)
    for call in (fm.mmd_split, fm.nystrom_test, lambda x, y: fm.mmd_fuse(x, y, engine="count")):
        with pytest.raises(MemoryError, match=r"more than 268,435,456 values\. Use mmd_fuse"):
            call(x, y)


@pytest.mark.parametrize("metric", ["euclidean", slow("cosine")])
def test_weights_count_as_they_do_on_dense_rows(keeps_sparse, metric):
    x, y = counts(450, 60), counts(150, 60, seed=1, rate=1.3)
    rng = np.random.default_rng(0)
    options = {"sample_weight": (rng.uniform(0.5, 2, 450), rng.uniform(0.5, 2, 150)), "metric": metric}
    sparse, kernels = (sp.csr_array(x), sp.csr_array(y)), [fm.Gaussian(5), fm.Laplace(20)]
    np.testing.assert_allclose(fm.mmd2(*sparse, kernels, **options), fm.mmd2(x, y, kernels, **options), 1e-8)
    for test in (fm.mmd_test, fm.compare):
        found, expected = (test(*pair, **options, **FEW).statistic for pair in (sparse, (x, y)))
        assert found == pytest.approx(expected, rel=0.02)
