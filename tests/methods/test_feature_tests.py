"""nystrom_test and rff_test."""

from functools import partial

import numpy as np
import pytest
import threadpoolctl

import flashmmd as fm
import oracle

each_test = pytest.mark.parametrize("test", [fm.nystrom_test, fm.rff_test])
X, Y = [0, 1, 2], [1, 3, 4, 6, 7]


def normal(m, n, shift=0.0):
    rng = np.random.default_rng(0)
    return rng.normal(size=(m, 2)), rng.normal(size=(n, 2)) + shift


@each_test
@pytest.mark.parametrize("n_bins", [None, 16])
def test_finds_a_shift_whatever_the_threads(test, n_bins):
    x, y = normal(3000, 6000, 0.15)
    one, three = (test(x, y, n_bins=n_bins, n_resamples=199, rng=0, n_threads=n) for n in (1, 3))
    assert one.pvalue <= 0.01
    assert one.to_dict() == three.to_dict()
    assert one.n_features == 128
    assert len(one.kernels) == 6
    assert one.permuted == ("batches" if n_bins else "rows")


@each_test
def test_the_threads_of_blas_change_only_the_last_digits_of_nystrom(test):
    rng, results = np.random.default_rng(700), []
    x, y = rng.normal(size=(700, 5)), rng.normal(size=(525, 5)) + 0.02
    for threads in (1, 2):
        with threadpoolctl.threadpool_limits(threads, user_api="blas"):
            results.append(test(x, y, n_resamples=99, rng=0))
    one, two = results
    assert one.pvalue == two.pvalue
    assert abs(one.statistic - two.statistic) <= (1e-12 if test is fm.nystrom_test else 0)


@each_test
def test_enumerates_small_samples(test):
    options = {"kernels": fm.Gaussian(1), "rng": 0} | ({"n_features": 20_000} if test is fm.rff_test else {})
    biased = oracle.permuted_mmd2(np.float64(X + Y), oracle.all_labellings(3, 5), [fm.Gaussian(1)], False)[0]
    for x, y in ((X, Y), (Y, X), (np.float32(X) + 100_000, np.float32(Y) + 100_000)):
        result = test(x, y, **options)
        assert result.enumerated
        assert result.pvalue == np.mean(biased >= biased[0] - 1e-12)
        assert result.kernel_statistics[0] == pytest.approx(biased[0] - biased.mean(), abs=0.01)
    x, y = np.uint8([0, 16, 32]), np.uint8([128, 144, 160])
    assert test(x, y, fm.Gaussian(16), alpha=0.1, rng=0).pvalue == 2 / 20
    with pytest.warns(UserWarning, match="only 6 labellings"):
        assert test([0, 1], [5, 6], rng=0).pvalue == 2 / 6


@each_test
def test_ties_and_constants(test):
    for x, y in (([1] * 4, [1, 1, 1, 9]), ([0] * 5, [0, 0, 0, 0, 1]), ([2] * 30, [2] * 50)):
        assert test(x, y, rng=0).pvalue == 1


@each_test
def test_an_outlier_hides_nothing(test):
    x, y = normal(150, 100, 0.2)
    x[0] = 1e30
    assert test(x, y + 1, n_resamples=199, n_features=32, rng=0).pvalue == 1 / 200


@each_test
def test_several_chunks_from_a_mapped_file(test, tmp_path, monkeypatch):
    x, y = normal(5000, 4001)
    np.save(tmp_path / "x.npy", x)
    for n_bins in (None, 16):
        run = partial(test, kernels="imq", n_features=20, n_bins=n_bins, n_resamples=99, rng=0)
        whole = run(x, y)
        with monkeypatch.context() as patch:
            patch.setattr("flashmmd._methods.feature_tests.chunk_rows", lambda *_: 4096)
            assert run(np.load(tmp_path / "x.npy", mmap_mode="r"), y).to_dict() == whole.to_dict()


def test_batches_estimate_the_mmd():
    x, y = normal(64, 64, 1.0)
    result = fm.nystrom_test(x, y, fm.Gaussian(1), n_features=128, n_bins=64, rng=0)
    exact = oracle.permuted_mmd2(np.vstack([x, y]), (np.arange(128) < 64)[None], [fm.Gaussian(1)])
    assert result.left_over == (0, 0)
    assert result.kernel_statistics[0] == pytest.approx(exact[0, 0], rel=0.05)


@each_test
def test_warns_when_blind(test):
    with pytest.warns(UserWarning, match="vary too little"):
        assert test(*normal(30, 30, 1), fm.Gaussian(1e30), rng=0).pvalue == 1


@pytest.mark.parametrize(
    ("test", "options", "message"),
    [
        (fm.rff_test, {"kernels": fm.Energy()}, "Energy.*nystrom_test"),
        (fm.rff_test, {"kernels": "matern_1.5_l1"}, "l1.*nystrom_test"),
        (fm.rff_test, {"n_features": 0}, "n_features"),
        (fm.nystrom_test, {"n_features": 5000}, "n_features"),
        (fm.nystrom_test, {"kernels": fm.Precomputed(np.eye(8))}, "Precomputed"),
        (fm.nystrom_test, {"kernels": fm.Polynomial(100, gamma=1e9)}, "overflows"),
        (fm.nystrom_test, {"n_bins": 1}, "n_bins"),
    ],
)
def test_bad_options_are_named(test, options, message):
    with pytest.raises(ValueError, match=message):
        test(X, Y, **options)
