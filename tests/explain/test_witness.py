import numpy as np
import pytest

import flashmmd as fm
import oracle
from flashmmd._explain.witness import point_witness, row_witness, typical_rows
from support import on_cpu

KERNELS = [fm.Gaussian(1.3), fm.Laplace(2), fm.IMQ(1), fm.Energy(), fm.Linear(), fm.Polynomial()]
RNG = np.random.default_rng(0)
X, Y, POINTS = RNG.normal(size=(37, 3)), RNG.normal(0.5, 1, (301, 3)), RNG.normal(size=(19, 3))


def dense_at_points(x, y, points, kernel):
    k = oracle.gram(np.concatenate([x, y, points]), kernel)[-len(points) :, : -len(points)]
    return k[:, : len(x)].mean(axis=1) - k[:, len(x) :].mean(axis=1)


def dense_at_rows(x, y, kernel):
    k = oracle.gram(np.concatenate([x, y]), kernel)
    np.fill_diagonal(k, np.nan)
    return np.nanmean(k[:, : len(x)], axis=1) - np.nanmean(k[:, len(x) :], axis=1)


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_matches_the_formula(kernel, isa):
    np.testing.assert_allclose(fm.witness(X, Y, POINTS, kernel), dense_at_points(X, Y, POINTS, kernel), 1e-9)
    np.testing.assert_allclose(fm.witness(X, Y, kernel=kernel), dense_at_rows(X, Y, kernel), 1e-9)


def test_precomputed_reads_row_indices():
    z = np.random.default_rng(1).normal(size=(700, 2))  # more than one chunk of rows
    x, y, points = np.split(np.random.default_rng(2).permutation(700), [600, 680])
    given = fm.Precomputed(oracle.gram(z, fm.IMQ(1)))
    np.testing.assert_allclose(fm.witness(x, y, kernel=given), dense_at_rows(z[x], z[y], fm.IMQ(1)), 0, 1e-12)
    expected = dense_at_points(z[x], z[y], z[points], fm.IMQ(1))
    np.testing.assert_allclose(fm.witness(x, y, points, given), expected, 0, 1e-12)


@pytest.mark.parametrize(
    ("name", "family", "metric"), [(None, fm.Gaussian, "l2"), ("laplace", fm.Laplace, "l1")]
)
def test_a_family_takes_the_median_of_the_samples_alone(name, family, metric):
    expected = dense_at_points(X, Y, 3 * POINTS, family(oracle.median(np.vstack([X, Y]), metric)))
    np.testing.assert_allclose(fm.witness(X, Y, 3 * POINTS, name), expected, 1e-9)


@pytest.mark.parametrize(("dtype", "scale"), [(np.float32, 1e-20), (np.float32, 1e20), (np.float64, 1e-200)])
def test_scale_does_not_matter(dtype, scale):
    scaled = [(scale * rows).astype(dtype) for rows in (X, Y, POINTS)]
    np.testing.assert_allclose(fm.witness(*scaled), fm.witness(X, Y, POINTS), atol=1e-6)


def test_an_offset_costs_no_digits():
    x, y, points = (np.round(100 * rows).astype(np.int64) for rows in (X, Y, POINTS))
    np.testing.assert_allclose(
        fm.witness(x + 2**60, y + 2**60, points + 2**60), fm.witness(x, y, points), 1e-9
    )
    expected = points @ (x.mean(axis=0) - y.mean(axis=0))
    np.testing.assert_allclose(fm.witness(x + 10**15, y + 10**15, points, fm.Linear()), expected, 1e-10)


@pytest.mark.parametrize(("dtype", "far"), [(np.float32, 3e38), (np.float64, 1e300)])
def test_a_far_point_gets_zero_and_harms_no_other(dtype, far):
    x, y, near = ((1e-20 * rows).astype(dtype) for rows in (X, Y, POINTS))
    found = fm.witness(x, y, np.vstack([near, np.full((1, 3), far, dtype)]))
    np.testing.assert_allclose(found, [*fm.witness(X, Y, POINTS), 0], atol=1e-6)


def test_planted_rows_are_the_most_typical():
    x, y = np.random.default_rng(3).normal(size=(2, 600, 4))
    x[100:130], y[:30] = 0.2 * x[100:130] + 3, 0.2 * y[:30] - 3
    in_x, in_y = typical_rows(fm.witness(x, y, kernel=fm.Gaussian(0.5)), (600, 600), 16)
    assert set(in_x) <= set(range(100, 130))
    assert set(in_y) <= set(range(30))


def test_typical_rows_come_in_order_and_stop_at_the_sample():
    in_x, in_y = typical_rows(np.array([0.1, 0.3, 0.2, -0.5, 0.0]), (2, 3), 16)
    assert (in_x.tolist(), in_y.tolist()) == ([1, 0], [1, 2, 0])


def test_pooled_bytes_do_not_wrap():
    pooled, kernel = np.random.default_rng(4).integers(0, 256, (90, 5), np.uint8), fm.Gaussian(150)
    x, y, points = pooled[:40], pooled[40:], np.full((1, 5), -20.5)
    with on_cpu() as runtime:
        at_rows = row_witness(pooled, (40, 50), kernel, runtime)
        at_points = point_witness(pooled, (40, 50), points, kernel, runtime)
    np.testing.assert_allclose(at_rows, dense_at_rows(x, y, kernel), atol=1e-6)
    np.testing.assert_allclose(at_points, dense_at_points(x, y, points, kernel), atol=1e-6)


def test_threads_do_not_change_the_result():
    assert np.array_equal(fm.witness(X, Y, n_threads=1), fm.witness(X, Y, n_threads=3))


def test_one_point_or_none_gives_as_many_values():
    assert [fm.witness(X, Y, POINTS[:count]).shape for count in (1, 0)] == [(1,), (0,)]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((X, Y, POINTS[0]), ValueError, r"pass \[point\]"),
        ((X, Y, POINTS[:, :2]), ValueError, r"each of shape \(3,\)"),
        ((X, Y, [[0, np.nan, 0]]), ValueError, "points has NaN at row 0, column 1"),
        ((X, Y, fm.Linear()), TypeError, "Pass kernel="),
        ((X, Y, None, "all"), ValueError, "one kernel"),
        ((X * 1e200, Y, None, fm.Polynomial()), ValueError, "overflows"),
        (([0, 1], [2, 3], [0.5], fm.Precomputed(np.eye(4))), TypeError, "integer row indices"),
        (([0, 1], [2, 3], [4], fm.Precomputed(np.eye(4))), ValueError, "outside"),
        (([True, False], [False, True], None, fm.Precomputed(np.eye(2))), TypeError, "not masks"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        fm.witness(*arguments)
