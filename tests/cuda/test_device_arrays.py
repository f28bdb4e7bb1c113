"""Input through DLPack, on a GPU and in the harness."""

import gc
import warnings

import numpy as np
import pytest

import flashmmd as fm
import oracle

pytestmark = pytest.mark.cuda

X, Y = np.random.default_rng(0).integers(100, size=(2, 21, 6)).astype(float)
KERNELS = [fm.Gaussian(70), fm.Laplace(200), fm.Linear(), fm.Polynomial(2, 1e-4)]
EXPECTED = pytest.approx(fm.mmd2(X, Y, KERNELS, device="cpu"), rel=1e-9)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"])
@pytest.mark.parametrize("versioned", [True, False])
def test_types(on_device, dtype, versioned):
    x, y = (on_device(a.astype(dtype), versioned=versioned) for a in (X, Y))
    assert fm.mmd2(x, y, KERNELS) == EXPECTED
    assert x.host_copies == 0


def test_bfloat16_and_bool(on_device):
    halves = [on_device((a.astype("f4").view("u4") >> 16).astype("u2"), code=4) for a in (X, Y)]
    assert fm.mmd2(*halves, KERNELS) == EXPECTED
    found = fm.mmd2(on_device(X > 50), on_device(Y > 50), fm.Laplace(2))
    assert found == pytest.approx(fm.mmd2(X > 50, Y > 50, fm.Laplace(2), device="cpu"))


@pytest.mark.parametrize(
    "arrange",
    [
        np.asfortranarray,
        lambda a: np.pad(a, 3)[3:-3, 3:-3],
        lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
        lambda a: a.reshape(-1, 3, 2).transpose(2, 0, 1).copy().transpose(1, 2, 0),
    ],
    ids=["fortran", "offset", "reversed", "permuted axes"],
)
def test_layouts(on_device, arrange):
    assert fm.mmd2(on_device(arrange(X)), on_device(arrange(Y)), KERNELS) == EXPECTED


@pytest.mark.parametrize("test", [fm.mmd_test, fm.mmd_fuse, fm.mmd_agg])
@pytest.mark.parametrize("dtype", ["f4", "f8", "u1"])
def test_same_result_as_from_the_host(on_device, test, dtype):
    x, y = X.astype(dtype), Y.astype(dtype)
    options = {"n_resamples": 39, "rng": 0}
    expected = test(x, y, device="cuda", **options).to_dict()
    assert test(on_device(x), on_device(y), **options).to_dict() == expected
    assert test(x, on_device(y), **options).to_dict() == expected


@pytest.mark.parametrize("device", ["auto", "cpu", pytest.param("cuda:1", marks=pytest.mark.harness)])
@pytest.mark.parametrize("unbiased", [True, False])
def test_labels_on_the_device(on_device, device, unbiased):
    z, labels = (
        np.vstack([X, Y] * 2),
        np.random.default_rng(2).random((5, 84)) < np.linspace(0.2, 0.8, 5)[:, None],
    )
    expected = oracle.permuted_mmd2(z, labels, KERNELS, unbiased)
    rows = z if device == "cuda:1" else on_device(z)
    assert fm.permuted_mmd2(rows, on_device(labels), KERNELS, unbiased, device=device) == pytest.approx(
        expected
    )
    assert fm.permuted_mmd2(z, on_device(1.0 * labels[0]), KERNELS, unbiased) == pytest.approx(
        expected[:, :1]
    )


def test_precomputed_from_the_device(on_device):
    kernel = fm.Precomputed(on_device(oracle.gram(np.vstack([X, Y]), KERNELS[0])))
    found = fm.mmd2(on_device(np.arange(21)), on_device(np.arange(21, 42)), kernel)
    assert found == pytest.approx(fm.mmd2(X, Y, KERNELS[0], device="cpu"))


def changed(value, dtype):
    y = Y.astype(dtype)
    y[7, 4] = y[9, 1] = value
    return y


@pytest.mark.parametrize("device", ["cuda", "cpu"])
@pytest.mark.parametrize(
    ("y", "error", "message"),
    [
        (changed(np.nan, "f4"), ValueError, "y has NaN at row 7, column 4"),
        (changed(np.inf, "f2"), ValueError, "y has infinity at row 7, column 4"),
        (Y.astype("c8"), TypeError, "complex numbers"),
        (Y[:1], ValueError, "two rows are needed"),
        (Y[:, :2], ValueError, "x has 6 columns and y has 2"),
    ],
)
def test_bad_device_arrays(on_device, device, y, error, message):
    with pytest.raises(error, match=message):
        fm.mmd_fuse(on_device(X), on_device(y), device=device)
    gc.collect()  # the traceback holds the borrowed arrays


def test_integers_that_the_gpu_would_round(on_device):
    x, y = X.astype("i8"), changed(2**60, "i8")
    with pytest.raises(ValueError, match=r"y has integers of 2\*\*53 or more"):
        fm.mmd2(on_device(x), on_device(y), KERNELS[0])
    assert fm.mmd2(on_device(x), on_device(y), KERNELS[0], device="cpu") == fm.mmd2(x, y, KERNELS[0])
    gc.collect()


@pytest.mark.parametrize("flaw", ["copies", "shared", "dependent", "rounded", "two types", "wild cell"])
def test_the_checks_see_what_they_see_on_the_host(on_device, flaw):
    x, y = np.random.default_rng(3).normal(size=(2, 60, 3))
    x, y = {
        "copies": (np.vstack([x, x[:30]]), y),
        "shared": (x, np.vstack([y, x[:30]])),
        "dependent": (x.cumsum(axis=0), y.cumsum(axis=0)),
        "rounded": (x, y.round(1)),
        "two types": (x.round(1), y.round(1).astype("f2")),
        "wild cell": (np.vstack([x, [[1e9, 0, 0]]]), y),
    }[flaw]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fm.FlashmmdWarning)
        on_gpu, on_host = (
            fm.energy_test(*pair, n_resamples=39, rng=0) for pair in (map(on_device, (x, y)), (x, y))
        )
    assert on_host.notes
    assert (on_gpu.notes, on_gpu.pvalue, on_gpu.permuted) == (on_host.notes, on_host.pvalue, on_host.permuted)


def test_bad_device_labels(on_device):
    with pytest.raises(ValueError, match="must be booleans"):
        fm.permuted_mmd2(X, on_device(np.arange(21) % 3), KERNELS)
