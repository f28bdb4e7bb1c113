"""Inputs on which other MMD tools go wrong."""

import numpy as np
import pytest

import flashmmd as fm

X, Y = np.array([0.0, 1, 2]), np.array([1.0, 3, 4, 6, 7])
U, V = 0.186117482525, 0.539281009518
UNIT = fm.Gaussian(1)
TESTS = [fm.mmd_test, fm.mmd_fuse, fm.mmd_agg]


def close(value, backend):
    return pytest.approx(value, abs=1e-6 if backend["engine"] != "gram" else 1e-11)


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("last", [1, 0], ids=["zero median", "all rows equal"])
def test_zero_median_distance(backend, test, last):
    result = test([0] * 5, [0] * 4 + [last], **backend)
    assert result.pvalue == 1
    assert np.isfinite([result.statistic, *result.null_distribution, *result.kernel_statistics]).all()


@pytest.mark.parametrize("test", TESTS)
def test_pvalue_is_never_zero(backend, test):
    assert test(np.arange(20), np.arange(100, 120), UNIT, n_resamples=99, rng=0, **backend).pvalue == 0.01


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kernel", [UNIT, fm.Laplace(3), fm.Energy(), None])
def test_rounding_does_not_break_ties(backend, test, dtype, kernel):
    result = test(np.array([1, 1, 1, 1], dtype), np.array([1, 1, 1, 9], dtype), kernel, **backend)
    assert result.pvalue == 1
    assert result.kernel_statistics == pytest.approx(0, abs=1e-14)


def test_result_does_not_depend_on_tiling(backend):
    x = np.arange(20) / 10
    assert fm.mmd2(x, x + 0.3, fm.Gaussian(0.5), **backend) == pytest.approx(-0.00859965367151, abs=1e-13)
    assert fm.mmd_test(x, x + 0.3, fm.Gaussian(0.5), rng=0, **backend).statistic == close(
        -0.00859965367151, backend
    )


def test_float32_offset_does_not_cancel(backend):
    x, y = (X + 100_000).astype(np.float32), (Y + 100_000).astype(np.float32)
    result = fm.mmd_test(x, y, UNIT, **backend)
    assert [result.statistic, fm.mmd2(x, y, UNIT, **backend)] == pytest.approx([U, U], abs=1e-6)
    assert result.pvalue == 11 / 56


def test_integers_do_not_wrap(backend):
    x, y = np.array([0, 16, 32], np.uint8), np.array([128, 144, 160], np.uint8)
    result = fm.mmd_test(x, y, fm.Gaussian(16), alpha=0.1, **backend)
    assert result.statistic == close(0.898931065047, backend)
    assert result.pvalue == 2 / 20


@pytest.mark.parametrize(("x", "y"), [(X, Y), (Y, X)])
def test_unequal_sizes(backend, x, y):
    result = fm.mmd_test(x, y, UNIT, **backend)
    assert result.statistic == close(U, backend)
    assert (result.pvalue, result.sample_sizes, len(result.null_distribution)) == (
        11 / 56,
        (len(x), len(y)),
        56,
    )
    assert fm.mmd2(x, y, UNIT, unbiased=False, **backend) == pytest.approx(V, abs=1e-11)


def test_diagonal_does_not_leak(exact_backend):
    result = fm.mmd_test(X, Y, fm.Linear(), **exact_backend)
    assert result.statistic == pytest.approx(8.76666666667, abs=1e-10)
    assert result.pvalue == 5 / 56


def test_negative_estimate_is_not_clipped(backend):
    assert fm.mmd2([0, 1], [0, 1], UNIT, unbiased=False, **backend) == pytest.approx(0, abs=1e-15)
    assert fm.mmd2([0, 1], [0, 1], UNIT, **backend) == pytest.approx(-0.393469340287, abs=1e-11)


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_units_do_not_change_the_answer(backend, test, factor):
    plain, scaled = test(X, Y, rng=0, **backend), test(X * factor, Y * factor, rng=0, **backend)
    assert scaled.kernel_statistics == close(plain.kernel_statistics, backend)
    assert scaled.pvalue == plain.pvalue


@pytest.mark.parametrize("test", TESTS)
def test_seed_decides_the_result(backend, test):
    x, y = np.random.default_rng(0).normal(size=(2, 350, 4))
    before = str(np.random.get_state())  # noqa: NPY002
    one, two, many = (test(x, y[:300], n_resamples=99, rng=5, n_threads=n, **backend) for n in (1, 2, 7))
    assert one.to_dict() == two.to_dict() == many.to_dict()
    assert test(x, y[:300], n_resamples=99, rng=6, **backend).to_dict() != one.to_dict()
    assert str(np.random.get_state()) == before  # noqa: NPY002


@pytest.mark.parametrize("test", [fm.heller_test, fm.energy_test, fm.distance_test])
def test_the_other_tests_keep_their_digits_and_their_ties(test):
    expected = test(X, Y, rng=0).pvalue
    for convert in (lambda rows: np.float32(rows + 100_000), lambda rows: rows.astype(int) + 2**52):
        assert test(convert(X), convert(Y), rng=0).pvalue == expected
    assert test([1, 1, 1, 1], [1, 1, 1, 9], rng=0).pvalue == 1
