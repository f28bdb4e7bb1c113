"""The engines against the dense oracle, at sizes around every tile, strip, panel and word edge."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import flashmmd as fm
import oracle
from cases import DISTANCE_KERNELS, PRODUCT_KERNELS

EDGES = [edge + step for edge in (8, 16, 64, 128, 256, 512) for step in (-1, 0, 1)]


@st.composite
def problems(draw):
    rows = draw(st.one_of(st.integers(4, 80), st.sampled_from(EDGES)))
    columns = draw(st.sampled_from([1, 2, 3, 7, 31, 64, 65, 130]))
    count = draw(st.sampled_from([1, 2, 63, 64, 65, 513] if rows < 300 else [1, 65]))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    z = rng.normal(size=(rows, columns)) / columns**0.5
    if draw(st.booleans()):
        z = z[rng.integers(max(3, rows // 3), size=rows)]
    if draw(st.booleans()):
        z = np.round(3 * z)
    sizes = draw(st.sampled_from([np.full(count, rows // 2), rng.integers(2, rows - 1, count)]))
    return z, rng.permuted(np.arange(rows) < sizes[:, None], axis=1)


def assert_exact(found, z, labels, kernels, unbiased=True, tolerance=1e-10):
    sizes = np.array([np.abs(oracle.gram(z, kernel)).mean() for kernel in kernels])
    errors = np.abs(found - oracle.permuted_mmd2(z, labels, kernels, unbiased)).max(axis=1)
    assert (errors <= tolerance * sizes).all()


def assert_within_promise(found, z, labels, kernels, unbiased=True):
    for values, kernel in zip(found, kernels, strict=True):
        k = oracle.gram(z, kernel)
        exact = oracle.mmd2_of_gram(k, labels, unbiased)
        with np.errstate(invalid="ignore"):
            deviations = {m: np.nan_to_num(oracle.null_deviation(k, m)) for m in set(labels.sum(axis=1))}
        allowed = 0.04 * np.array([deviations[m] for m in labels.sum(axis=1)]) + 1e-6 * np.abs(k).mean()
        assert (np.abs(values - exact) <= allowed).all(), kernel


def some(kernels):
    return st.lists(st.sampled_from(kernels), min_size=1, max_size=3)


@given(problems(), some(DISTANCE_KERNELS + PRODUCT_KERNELS), st.booleans())
@pytest.mark.every_isa
def test_float64_is_exact(exact_backend, problem, kernels, unbiased):
    z, labels = problem
    assert_exact(
        fm.permuted_mmd2(z, labels, kernels, unbiased, **exact_backend), z, labels, kernels, unbiased
    )


@given(problems(), some(DISTANCE_KERNELS), st.booleans(), st.sampled_from([np.float32, np.float64]))
@settings(max_examples=20)
@pytest.mark.every_isa
def test_fast_paths_keep_their_promise(backend, problem, kernels, unbiased, dtype):
    z, labels = problem[0].astype(dtype), problem[1]
    found = fm.permuted_mmd2(z, labels, kernels, unbiased, rng=0, **backend)
    assert_within_promise(found, z, labels, kernels, unbiased)


@pytest.mark.parametrize("unbiased", [True, False])
@pytest.mark.every_isa
def test_every_kernel(exact_backend, unbiased):
    rng = np.random.default_rng(0)
    z, labels = rng.normal(size=(70, 3)), oracle.random_labellings(rng, 45, 25, 9)
    kernels = DISTANCE_KERNELS + PRODUCT_KERNELS
    found = fm.permuted_mmd2(z, labels, kernels, unbiased, **exact_backend)
    assert (found.shape, found.dtype) == ((len(kernels), 10), np.float64)
    assert_exact(found, z, labels, kernels, unbiased, tolerance=1e-13)


@pytest.mark.parametrize("bandwidth", [1e-300, 0.02, 0.1, 1e3, 1e300])
@pytest.mark.every_isa
def test_extreme_bandwidths(exact_backend, bandwidth):
    rng = np.random.default_rng(0)
    z, labels = rng.normal(size=(40, 4)), oracle.random_labellings(rng, 20, 20, 5)
    kernels = [fm.Gaussian(bandwidth), fm.Laplace(bandwidth), fm.IMQ(bandwidth)]
    with np.errstate(over="ignore"):
        expected = oracle.permuted_mmd2(z, labels, kernels)
    scale = 1e-13 if bandwidth > 1 else 1e-10 * np.abs(expected).max(axis=1, keepdims=True)
    assert (np.abs(fm.permuted_mmd2(z, labels, kernels, **exact_backend) - expected) <= scale).all()


@pytest.mark.parametrize(("rows", "count"), [(2305, 3), (90, 4200)], ids=["many tiles", "many labellings"])
def test_several_passes(backend, rows, count):
    rng = np.random.default_rng(1)
    z, labels = rng.normal(size=(rows, 2)), oracle.random_labellings(rng, rows // 3, rows - rows // 3, count)
    kernels = [fm.Gaussian(1), fm.Laplace(2)]
    found = fm.permuted_mmd2(z, labels, kernels, rng=0, **backend)
    (assert_exact if backend["engine"] == "gram" else assert_within_promise)(found, z, labels, kernels)


@pytest.mark.every_isa
def test_tiny_sample_against_a_large_one(exact_backend):
    rng = np.random.default_rng(2)
    z, kernels = rng.normal(size=(1500, 2)), [fm.Gaussian(3)]
    labels = np.vstack([oracle.random_labellings(rng, m, 1500 - m, 2) for m in (2, 1498)])
    assert_exact(fm.permuted_mmd2(z, labels, kernels, **exact_backend), z, labels, kernels, tolerance=1e-13)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
@pytest.mark.parametrize("unbiased", [True, False])
@pytest.mark.every_isa
def test_precomputed_matrices_match_the_oracle(exact_backend, dtype, unbiased):
    rng = np.random.default_rng(3)
    matrix = np.asfortranarray((100 * oracle.gram(rng.normal(size=(150, 3)), fm.Polynomial())).astype(dtype))
    index, labels = rng.integers(150, size=131), oracle.random_labellings(rng, 70, 61, 6)
    expected = oracle.mmd2_of_gram(matrix[np.ix_(index, index)].astype(float), labels, unbiased)
    found = fm.permuted_mmd2(index, labels, fm.Precomputed(matrix), unbiased, **exact_backend)
    assert found[0] == pytest.approx(expected, abs=1e-10 * np.abs(matrix).mean(dtype=float))


@pytest.mark.every_isa
def test_the_null_has_the_mean_and_deviation_of_the_formula(backend):
    z, kernel = np.random.default_rng(4).normal(size=(12, 2)), fm.Gaussian(1)
    values = fm.permuted_mmd2(z, oracle.all_labellings(5, 7), kernel, rng=0, **backend)[0]
    assert values.mean() == pytest.approx(0, abs=1e-14)
    assert values.std() == pytest.approx(oracle.null_deviation(oracle.gram(z, kernel), 5), rel=1e-3)


def test_only_the_count_engine_bins():
    rng = np.random.default_rng(5)
    z, labels, kernels = (
        rng.normal(size=(900, 3)),
        oracle.random_labellings(rng, 450, 450, 600),
        [fm.Laplace(1)],
    )
    assert_exact(fm.permuted_mmd2(z, labels, kernels * 8, device="cpu")[:1], z, labels, kernels)
    assert_exact(fm.mmd2(z[:450], z[450:], kernels, engine="count")[:, None], z, labels[:1], kernels)
