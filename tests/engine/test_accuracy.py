"""The accuracy promises for default banks, scales and offsets."""

import numpy as np
import pytest

import cases
import flashmmd as fm
import oracle
from support import slow

TESTS = [fm.mmd_test, fm.mmd_fuse, fm.mmd_agg]


def assert_accurate(z, m, test, backend, promise):
    result = test(z[:m], z[m:], permute="rows", n_resamples=19, rng=0, **backend)
    labels = oracle.random_labellings(np.random.default_rng(0), m, len(z) - m, 100)
    exact = oracle.permuted_mmd2(z, labels, result.kernels)
    found = fm.permuted_mmd2(z, labels, result.kernels, rng=0, **backend)
    deviation = exact[:, 1:].std(axis=1)
    assert (np.sqrt(np.mean((found - exact)[:, 1:] ** 2, axis=1)) <= promise * deviation).all()
    allowed = 3 * promise * deviation + 1e-3 * np.abs(exact[:, 0])
    assert (np.abs(result.kernel_statistics - exact[:, 0]) <= allowed).all()


@pytest.mark.parametrize("test", [fm.mmd_fuse, fm.mmd_agg])
@pytest.mark.parametrize("name", cases.SYNTHETIC)
def test_default_banks_keep_the_promise(backend, test, name):
    z = cases.SYNTHETIC[name](np.random.default_rng(0), 260 if "500" in name else 420).astype(np.float32)
    z[:100] *= 1.5
    assert_accurate(z, 100, test, backend, 0.03 if name in cases.HEAVY_TAILED else 0.01)


@pytest.mark.parametrize("name", ["normal d=1", "normal d=10", "normal d=500", "clusters", "poisson"])
@pytest.mark.parametrize("test", TESTS)
def test_light_tails_need_no_fallback(test, name):
    z = cases.SYNTHETIC[name](np.random.default_rng(0), 1200)
    engine = "count" if z.shape[1] == 1 else "auto"  # which would sweep one column
    assert test(z[:600], z[600:], rng=0, device="cpu", engine=engine).engine == "count"


@pytest.mark.parametrize("name", cases.REAL)
def test_default_bank_on_real_data(backend, data, name):
    x, y = cases.REAL[name](data)
    assert_accurate(np.concatenate([x[:150], y[:150]]).astype(np.float32), 150, fm.mmd_fuse, backend, 0.01)


@pytest.mark.parametrize("share", [slow(0.8), 0.9, slow(0.97)])
def test_copies_of_one_row_need_no_fallback(share):
    rng, engines = np.random.default_rng(0), []
    for seed in range(12):
        z = rng.normal(size=(600, 3))
        z[rng.random(600) < share] = z[0]
        options = {"n_resamples": 999, "rng": seed, "device": "cpu"}
        fast, exact = (
            fm.mmd_test(z[:200], z[200:], fm.Energy(), engine=e, **options) for e in ("count", "gram")
        )
        error = fast.null_distribution - exact.null_distribution
        assert np.sqrt(np.mean(error**2)) <= 0.01 * exact.null_distribution.std()
        engines.append(fast.engine)
    assert engines.count("count") >= 10


def test_strata_get_finer_bins(isa):
    """With the bins of a plain test, the error here is 2.5%."""
    x, y, design = cases.confounded(np.random.default_rng(0), 500)
    options = {"kernels": fm.Gaussian(8), "n_resamples": 299, "rng": 0, "device": "cpu", **design}
    fast, exact = (fm.mmd_fuse(x, y, engine=engine, **options) for engine in ("count", "gram"))
    assert fast.engine == "count"
    assert (fast.null_distribution - exact.null_distribution).std() <= 0.01 * exact.null_distribution.std()


def test_bank_that_the_pilot_misjudges(backend):
    """The narrow kernel sees only a few near-duplicates, which the pilot is unlikely to meet."""
    rng = np.random.default_rng(0)
    z = rng.normal(size=(900, 20))
    z[:6] = z[6:12] + 1e-3 * rng.normal(size=(6, 20)) * rng.random((6, 1))
    labels, kernels = oracle.random_labellings(rng, 450, 450, 100), [fm.Gaussian(2e-3), fm.Gaussian(4)]
    exact = oracle.permuted_mmd2(z, labels, kernels)
    error = fm.permuted_mmd2(z, labels, kernels, rng=0, **backend) - exact
    assert (np.sqrt(np.mean(error**2, axis=1)) <= 0.01 * exact.std(axis=1)).all()


@pytest.mark.parametrize(
    "name", ["normal d=1", "normal d=500", "clusters", "poisson", "duplicates", "cauchy"]
)
def test_bandwidths_follow_the_published_rules(backend, name):
    z = cases.SYNTHETIC[name](np.random.default_rng(1), 301)
    tolerance = 1e-12 if backend["engine"] == "gram" else 0.01
    options = {"n_resamples": 19, "rng": 0, **backend}
    found = [kernel.bandwidth for kernel in fm.mmd_fuse(z[:99], z[99:], **options).kernels]
    assert found == pytest.approx([kernel.bandwidth for kernel in oracle.fuse_bank(z)], rel=tolerance)
    if median := oracle.median(z):
        assert fm.mmd_test(z[:99], z[99:], **options).kernels[0].bandwidth == pytest.approx(
            median, rel=tolerance
        )


@pytest.mark.parametrize(("rows", "tolerance"), [(4096, 1e-12), (4100, 0.01)])
@pytest.mark.hardware
def test_median_on_either_side_of_the_exact_limit(exact_backend, rows, tolerance):
    z = np.random.default_rng(2).normal(size=(rows, 2))
    result = fm.mmd_test(z[:2000], z[2000:], n_resamples=19, rng=0, **exact_backend)
    assert result.kernels[0].bandwidth == pytest.approx(oracle.median(z), rel=tolerance)


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize(
    ("factor", "dtype"),
    [(1e-20, "f4"), (1e20, "f4"), (1e-200, "f8"), (1e200, "f8")],
)
def test_rescaling_changes_nothing(backend, test, factor, dtype):
    x, y = np.random.default_rng(3).normal(size=(2, 60, 3))
    plain, scaled = (
        test((x * f).astype(dtype), (1.2 * y * f).astype(dtype), n_resamples=199, rng=0, **backend)
        for f in (1, factor)
    )
    # Rounding the input to float32 can move a pair to the next bin.
    tolerance = 1e-12 if dtype == "f8" else 2e-5 if backend["engine"] != "gram" else 1e-7
    assert scaled.kernel_statistics == pytest.approx(plain.kernel_statistics, abs=tolerance)
    assert scaled.pvalue == plain.pvalue


@pytest.mark.parametrize(
    ("offset", "dtype"), [(2**22, "f4"), (2**50, "f8"), (2**62, "i8"), (-(2**62), "i8"), (2**64 - 99, "u8")]
)
def test_offset_costs_no_digits(backend, offset, dtype):
    x, y = np.random.default_rng(4).integers(50, size=(2, 40, 2)).astype(dtype)
    shift = np.array(offset, dtype)
    plain, shifted = (
        fm.mmd_fuse(x + s, y + s, n_resamples=99, rng=0, **backend) for s in (np.zeros_like(shift), shift)
    )
    assert shifted.statistic == pytest.approx(plain.statistic, rel=1e-9)
    assert shifted.pvalue == plain.pvalue


def test_offset_does_not_blind_the_linear_kernel(exact_backend):
    x, y = np.random.default_rng(5).integers(50, size=(2, 40, 2))
    plain, shifted = (fm.mmd_test(x + s, y + s + 9, fm.Linear(), rng=0, **exact_backend) for s in (0, 1e12))
    assert (shifted.statistic, shifted.pvalue) == (pytest.approx(plain.statistic), plain.pvalue)


def test_integers_at_both_ends_of_their_range(backend):
    low, high = np.iinfo(np.int64).min, np.iinfo(np.int64).max
    x, y = np.array([low, low + 1, low + 2]), np.array([high, high - 1, high - 2])
    assert fm.mmd2(x, y, fm.Energy(), **backend) == pytest.approx(2.0**65)


@pytest.mark.parametrize(("far", "dtype"), [(1e9, "f8"), (1e30, "f8"), (1e30, "f4"), (1e100, "f8")])
def test_far_rows_do_not_blur_the_near_ones(backend, far, dtype):
    z = np.random.default_rng(6).normal(size=(200, 2))
    z[: 80 if far == 1e9 else 1] += far
    z = np.random.default_rng(7).permutation(z).astype(dtype)
    result = fm.mmd_fuse(
        z[:100], z[100:], [fm.Gaussian(0.5), fm.Laplace(2)], n_resamples=19, rng=0, **backend
    )
    for kernel, found in zip(result.kernels, result.kernel_statistics, strict=True):
        k = oracle.gram(z, kernel)
        exact = oracle.mmd2_of_gram(k, np.arange(200) < 100)[0]
        assert found == pytest.approx(exact, abs=0.05 * oracle.null_deviation(k, 100))


def test_overflow_is_an_error(exact_backend):
    x = np.arange(1.0, 9) * 1e100
    with pytest.raises(ValueError, match=r"Polynomial.* overflows"):
        fm.mmd_test(x, 2 * x, fm.Polynomial(), **exact_backend)


@pytest.mark.parametrize("seed", range(6))
def test_tight_clusters_far_apart_stay_in_float64(seed):
    """Just over 5% of the pairs are close, and the grid's low end depends on them."""
    rng = np.random.default_rng(0)
    z = 1e9 * rng.normal(size=(18, 2))[rng.integers(18, size=600)] + rng.normal(size=(600, 2))
    result = fm.mmd_fuse(z[:300], z[300:], n_resamples=19, rng=seed, engine="count")
    assert result.kernels[10].bandwidth == pytest.approx(oracle.fuse_grid(z, "l2")[0], rel=0.01)


def test_outlier_beyond_the_square_root_of_the_float_range(backend):
    x, y = np.random.default_rng(8).normal(size=(2, 60, 2))
    y[0] = 1e200
    assert fm.mmd_fuse(x, y + 2, n_bandwidths=3, n_resamples=39, rng=0, **backend).pvalue == 1 / 40


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_null_with_distant_modes_gets_no_false_ties(backend, dtype):
    x, y = np.random.default_rng(9).normal(size=(2, 100, 2)).astype(dtype)
    y += 1
    y[:2] = 1e9
    assert fm.mmd_test(x, y, fm.Energy(), n_resamples=99, rng=0, **backend).pvalue == 0.01


@pytest.mark.parametrize("kernel", [fm.Gaussian(1e7), fm.Polynomial()])
def test_warns_when_rounding_hides_the_signal(exact_backend, kernel):
    x, y = np.random.default_rng(10).normal(1e7, size=(2, 100, 2))
    with pytest.warns(UserWarning, match="rise above rounding"):
        fm.mmd_test(x, y, kernel, n_resamples=39, **exact_backend)
