"""The cosine metric."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

import flashmmd as fm

FEW = {"n_resamples": 99, "rng": 0}
X, Y = np.random.default_rng(0).normal(size=(2, 60, 4))


def test_kernels_read_the_cosine_distance(keeps_sparse):
    pooled = np.vstack([X, Y])
    gram = fm.Precomputed(np.exp(-cdist(pooled, pooled, "cosine") / 0.25))
    expected = fm.mmd2(np.arange(60), np.arange(60, 120), gram)
    for x in (X, sp.csr_array(X * 1e200), X * 1e-200):
        assert fm.mmd2(x, Y, fm.Gaussian(0.5), metric="cosine") == pytest.approx(expected, rel=1e-9)
    with pytest.raises(ValueError, match="Row 59 of x is all zeros"):
        fm.mmd2(sp.csr_array(X * (np.arange(60) < 59)[:, None]), Y, fm.Linear(), metric="cosine")


def test_a_kernel_points_to_the_option():
    for make in (lambda: fm.Matern(1, metric="cosine"), lambda: fm.DistanceKernel(np.exp, metric="cosine")):
        with pytest.raises(ValueError, match="pass metric='cosine' to the function"):
            make()


@pytest.mark.parametrize(
    ("form", "options"), [(np.array, {}), (np.array, {"features": np.negative}), (lambda v: {"v": v}, {})]
)
def test_compare_and_its_witness_ignore_lengths(form, options):
    assert not fm.compare(form(X), form(5 * Y), metric="cosine", **options, **FEW).reject
    result = fm.compare(form(X), form(Y + [2, 0, 0, 0]), metric="cosine", **options, **FEW)
    assert result.reject and "scaled to length 1" in result.notes[-1]
    np.testing.assert_allclose(result.witness(form(8 * X[:5])), result.witness(form(X[:5])), atol=1e-6)


def test_a_table_must_hold_only_numbers():
    with pytest.raises(ValueError, match="column 'kind' holds something else"):
        fm.compare({"v": X, "kind": ["a", "b"] * 30}, {"v": Y, "kind": ["a", "b"] * 30}, metric="cosine")


def test_two_precisions_are_matched_before_scaling():
    x, y = np.random.default_rng(0).integers(1, 4, (2, 300, 2)) / 10
    assert not fm.compare(x, y.astype(np.float32), metric="cosine", **FEW).reject


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_rounding_does_not_part_rows_of_one_direction(form, keeps_sparse):
    rng = np.random.default_rng(2)
    x, y = rng.integers(1, 4, (2, 300, 3))
    x, y = (form(rows.astype(np.float32)) for rows in (x, y * rng.uniform(1, 9, (300, 1))))
    assert not fm.compare(x, y, metric="cosine", **FEW).reject
