import tracemalloc
from functools import partial

import numpy as np
import pytest

import flashmmd as fm

X, Y = np.array([0.0, 1, 2]), np.array([1.0, 3, 4, 6, 7])
both = pytest.mark.parametrize("test", [fm.ctt, partial(fm.actt, n_bandwidths=3)], ids=["ctt", "actt"])


def shifted(m, n, shift=0.0, columns=2):
    rng = np.random.default_rng(m)
    return rng.normal(size=(m, columns)), rng.normal(size=(n, columns)) + shift


@pytest.mark.parametrize(
    ("x", "y", "kernel", "statistic", "pvalue"),
    [
        (X, Y, fm.Gaussian(1), 0.186117482525, 11 / 56),
        (Y, X, fm.Gaussian(1), 0.186117482525, 11 / 56),
        (np.float32(X + 1e5), np.float32(Y + 1e5), fm.Gaussian(1), 0.186117482525, 11 / 56),
        (X + 1e9, Y + 1e9, fm.Linear(), 8.76666666667, 5 / 56),
        (np.uint8([0, 16, 32]), np.uint8([128, 144, 160]), fm.Gaussian(16), 0.898931065047, 2 / 20),
        ([1, 1, 1, 1], [1, 1, 1, 9], fm.Gaussian(1), 0, 1),
        ([0] * 5, [0] * 4 + [1], None, 0, 1),
        ([0] * 5, [0] * 5, None, 0, 1),
    ],
)
def test_batches_of_one_row_give_the_full_test(x, y, kernel, statistic, pvalue):
    result = fm.ctt(x, y, kernel, alpha=0.1, rng=0)
    assert (result.statistic, result.pvalue) == pytest.approx((statistic, pvalue), abs=1e-10)
    assert result.enumerated


def test_actt_with_batches_of_one_row_is_mmd_agg():
    x, y = shifted(5, 7, 1)
    found, full = (
        fm.actt(x, y, weights="centred", rng=0),
        fm.mmd_agg(x, y, "gaussian", weights="centred", rng=0),
    )
    assert found.kernel_statistics == pytest.approx(full.kernel_statistics, abs=1e-12)
    assert found.kernel_adjusted_pvalues == pytest.approx(full.kernel_adjusted_pvalues)


@pytest.mark.parametrize("kernel", [fm.Laplace(2), fm.Gaussian(1e3), fm.Energy(), fm.Polynomial()])
def test_the_statistic_is_mmd2_without_compression_and_near_it_with(kernel):
    x, y = shifted(1024, 3072, 0.2)
    exact = fm.mmd2(x, y, kernel)
    plain, thinned = (
        fm.ctt(x, y, kernel, compression=g, n_resamples=99, rng=0, n_threads=1) for g in (None, 2)
    )
    assert (plain.coreset_size, thinned.coreset_size) == (128, 32)
    assert plain.statistic == pytest.approx(exact, rel=1e-4, abs=0)
    assert thinned.statistic == pytest.approx(exact, rel=0.25, abs=0)
    assert plain.pvalue == thinned.pvalue == 0.01


def test_thinning_keeps_far_more_of_the_signal_than_subsampling():
    x, y = shifted(8192, 8192)
    result = fm.ctt(x, y, compression=2, rng=0)
    rows = 16 * result.coreset_size
    subsampled = fm.ctt(x[:rows], y[:rows], result.kernels[0], compression=None, rng=0)
    assert result.null_distribution.std() < subsampled.null_distribution.std() / 4


@both
def test_batches_with_the_same_rows_are_tied(test):
    x, y = np.ones((1600, 1)), np.ones((3200, 1))
    assert test(x, y, compression=2, n_resamples=99, rng=0).pvalue == 1
    y[5] = 9.7
    assert test(x, y[:1600], compression=None, n_resamples=99, rng=0).pvalue == 1


@both
def test_units_offsets_and_threads_change_nothing(test):
    x, y = shifted(700, 900, 0.05)
    run = partial(test, compression=1, n_resamples=499, rng=3)
    first = run(x, y, n_threads=1)
    assert first.coreset_size < first.bin_size
    assert np.array_equal(run(x, y, n_threads=3).null_distribution, first.null_distribution)
    for scale, offset in (1e-20, 0), (1e20, 0), (1, 1e4):
        assert run(scale * x + offset, scale * y + offset).pvalue == pytest.approx(first.pvalue, abs=0.01)


@both
def test_the_result_tells_of_rows_left_over(test):
    result = test(*shifted(500, 500), compression=1, n_resamples=99, rng=0)
    assert (result.n_bins, result.bin_size, result.coreset_size, result.left_over) == (32, 31, 15, (4, 4))
    assert "4 v 4 rows" in str(result)
    assert "left over" not in str(test(*shifted(64, 64), n_resamples=99, rng=0))


def test_huge_batches_of_a_mapped_file_are_never_held_whole(tmp_path, monkeypatch):
    x, y = (np.float32(z) for z in shifted(20_000, 20_000, columns=200))
    run = partial(
        fm.ctt, kernel=fm.Gaussian(20), compression=0, n_bins=4, permute="batches", alpha=0.5, rng=0
    )
    expected = run(x, y)
    for name, z in ("x.npy", x), ("y.npy", y):
        np.save(tmp_path / name, z)
    mapped = [np.load(tmp_path / name, mmap_mode="r") for name in ("x.npy", "y.npy")]
    monkeypatch.setattr("flashmmd._engine.coresets.chunk_rows", lambda *_: 256)
    tracemalloc.start()
    try:
        found = run(*mapped)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert found.statistic == pytest.approx(expected.statistic, rel=1e-9)
    assert peak < x.nbytes


@pytest.mark.parametrize(
    ("test", "options", "error", "message"),
    [
        (fm.ctt, {"compression": -1}, ValueError, "compression must be from 0"),
        (fm.ctt, {"compression": True}, TypeError, "compression must be an integer"),
        (fm.actt, {"n_bins": 2}, ValueError, "n_bins must be from 4"),
        (fm.ctt, {"kernel": [fm.Linear(), fm.Energy()]}, ValueError, "use actt"),
        (fm.actt, {"kernels": fm.Precomputed(np.eye(8))}, ValueError, "Precomputed"),
        (fm.ctt, {"kernel": fm.Polynomial(100, gamma=1e10)}, ValueError, "overflows"),
        (fm.ctt, {"kernel": fm.Polynomial(100, gamma=1e10), "compression": 0}, ValueError, "overflows"),
    ],
)
def test_bad_options_are_named(test, options, error, message):
    with pytest.raises(error, match=message):
        test(*shifted(200, 200), **options)
