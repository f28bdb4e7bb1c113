import pickle

import numpy as np
import pytest

import flashmmd as fm
import oracle
from cases import DISTANCE_KERNELS, PRODUCT_KERNELS

X, Y = np.random.default_rng(0).normal(size=(2, 15, 2))


def bank(*args, **options):
    return fm.mmd_fuse(X, Y, *args, n_resamples=19, **options).kernels


def test_a_bank_mixes_family_names_and_kernels():
    assert bank(["imq", fm.Linear(), "matern_2.5_l1"], bandwidths=[1, 2]) == (
        fm.IMQ(1),
        fm.IMQ(2),
        fm.Linear(),
        fm.Matern(1, 2.5, "l1"),
        fm.Matern(2, 2.5, "l1"),
    )
    assert bank(bandwidths=np.array([3])) == (fm.Laplace(3), fm.Gaussian(3))
    assert bank(fm.Energy()) == (fm.Energy(),)
    assert len(set(bank("all", n_bandwidths=3))) == 36


def test_family_gets_the_grid_of_its_own_distance():
    found = [kernel.bandwidth for kernel in bank("matern_1.5_l1", n_bandwidths=4)]
    assert found == pytest.approx(oracle.fuse_grid(np.vstack([X, Y]), "l1", 4))
    assert fm.mmd_test(X, Y, "laplace").kernels[0].bandwidth == pytest.approx(
        oracle.median(np.vstack([X, Y]), "l1")
    )


def test_grid_of_one_is_the_median():
    assert bank("gaussian", n_bandwidths=1) == fm.mmd_test(X, Y, n_resamples=19).kernels


def test_kernels_are_values():
    kernels = DISTANCE_KERNELS + PRODUCT_KERNELS
    assert pickle.loads(pickle.dumps(kernels)) == kernels
    assert np.array_equal(pickle.loads(pickle.dumps(fm.Precomputed(X @ X.T))).gram, X @ X.T)
    assert len(set(kernels)) == len(kernels)
    assert [k.bandwidth for k in (fm.Energy(), fm.Linear(), fm.Polynomial(), fm.Precomputed([[1]]))] == [
        None
    ] * 4


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: fm.Gaussian(0), ValueError, "bandwidth must be positive"),
        (lambda: fm.Laplace(np.inf), ValueError, "bandwidth must be finite"),
        (lambda: fm.IMQ("1"), TypeError, "bandwidth must be a number"),
        (lambda: fm.RationalQuadratic(1, -1), ValueError, "alpha must be positive"),
        (lambda: fm.Matern(1, nu=2), ValueError, "nu must be one of"),
        (lambda: fm.Matern(1, metric="cosine"), ValueError, "metric must be one of"),
        (lambda: fm.Energy(3), ValueError, "at most 2"),
        (lambda: fm.Polynomial(1.5), TypeError, "degree must be an integer"),
        (lambda: fm.Precomputed(np.ones((2, 3))), ValueError, "square"),
        (lambda: fm.Precomputed([[1, 0], [0.5, 1]]), ValueError, r"not symmetric: entry \(0, 1\)"),
        (lambda: fm.Precomputed([[1, np.nan], [np.nan, 1]]), ValueError, "NaN at row 0, column 1"),
        (lambda: bank(fm.Precomputed(np.eye(30))), TypeError, "integer row indices"),
        (lambda: fm.mmd2([0, 1], [2, 4], fm.Precomputed(np.eye(4))), ValueError, "index 4 lies outside"),
        (lambda: bank(["gaussian", fm.Precomputed(np.eye(30))]), ValueError, "cannot hold both"),
        (lambda: fm.mmd2([True, False], [False, True], fm.Precomputed(np.eye(2))), TypeError, "not masks"),
        (lambda: bank("cosine"), ValueError, "Unknown kernel family"),
        (lambda: bank([]), ValueError, "from 1 to"),
        (lambda: bank([1.0]), TypeError, "a family name or a kernel"),
        (lambda: bank(fm.Gaussian), TypeError, "is a class"),
        (lambda: bank(bandwidths=[1, -2]), ValueError, "bandwidth must be positive"),
        (lambda: bank(bandwidths=[]), ValueError, "bandwidths is empty"),
        (lambda: bank(bandwidths=[1], n_bandwidths=2), ValueError, "not both"),
        (lambda: bank(fm.Linear(), bandwidths=[1]), ValueError, "apply to family names"),
        (lambda: fm.mmd2(X, Y, "gaussian"), TypeError, "Expected a kernel"),
        (lambda: fm.mmd_test(X, Y, "all"), ValueError, "takes one kernel"),
    ],
)
def test_bad_kernels_are_explained(make, error, message):
    with pytest.raises(error, match=message):
        make()
