"""Kernels that are Python functions, against the built-in ones and dense arithmetic."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import flashmmd as fm
import oracle


def bell(t):
    return np.exp(-t * t / 2)


def bell_between(a, b):
    return bell(cdist(a, b) / 1.5)


OWN = pytest.mark.parametrize("kernel", [fm.DistanceKernel(bell, 1.5), fm.BlockKernel(bell_between)], ids=str)
BUILT_IN = fm.Gaussian(1.5)


def samples(m=300, n=200):
    rng = np.random.default_rng(0)
    return rng.normal(size=(m, 3)), 1.1 * rng.normal(size=(n, 3))


@OWN
@pytest.mark.parametrize("rows", [9, 512, 600])
@pytest.mark.parametrize("unbiased", [True, False])
def test_tiles_match_the_oracle(kernel, rows, unbiased):
    rng = np.random.default_rng(0)
    z, labels = rng.normal(size=(rows, 3)) + 1e3, oracle.random_labellings(rng, 4, rows - 4, 70)
    found = fm.permuted_mmd2(z, labels, [kernel, fm.Laplace(1)], unbiased)
    expected = oracle.permuted_mmd2(z, labels, [BUILT_IN, fm.Laplace(1)], unbiased)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-11)


@pytest.mark.parametrize("function", [lambda t: 1 / (1 + t**3), np.sinc, lambda t: t < 1.3, np.log1p])
@pytest.mark.parametrize("metric", ["l1", "l2"])
def test_any_function_of_the_distance_keeps_the_count_engines_accuracy(function, metric):
    rng = np.random.default_rng(0)
    z, labels = rng.normal(size=(600, 3)), oracle.random_labellings(rng, 350, 250, 200)
    found = fm.permuted_mmd2(z, labels, fm.DistanceKernel(function, metric=metric), engine="count", rng=0)[0]
    expected = oracle.mmd2_of_gram(function(oracle.distances(z, metric)).astype(float), labels)
    assert np.sqrt(np.mean((found - expected) ** 2)) < 0.01 * expected.std()


def test_the_count_engine_calls_the_function_on_few_distances():
    sizes = []

    def counted(t):
        sizes.append(t.size)
        return bell(t)

    x, y = samples(2000, 2000)
    result = fm.mmd_test(x, y, fm.DistanceKernel(counted), n_resamples=199, rng=0)
    built_in = fm.mmd_test(x, y, fm.Gaussian(1), n_resamples=199, rng=0)
    assert (result.engine, result.pvalue) == ("count", built_in.pvalue)
    assert sum(sizes) < 4000**2 / 2 / 50


@pytest.mark.parametrize("test", [fm.mmd_test, fm.mmd_fuse])
def test_without_a_bandwidth_it_is_a_family(test):
    own, named = (
        test(*samples(), k, n_resamples=199, rng=0) for k in (fm.DistanceKernel(bell, None), "gaussian")
    )
    assert [k.bandwidth for k in own.kernels] == pytest.approx([k.bandwidth for k in named.kernels])
    assert own.pvalue == named.pvalue
    with pytest.raises(ValueError, match="needs a bandwidth"):
        fm.mmd2(*samples(), fm.DistanceKernel(bell, None))


@OWN
def test_every_full_method_takes_it(kernel):
    x, y = samples(60, 60)
    strata = (np.arange(60) < 20, np.arange(60) < 40)
    for run in (
        lambda k: (
            fm.mmd_fuse(x, y, [k, "laplace"], strata=strata, engine="gram", n_resamples=99, rng=0).statistic
        ),
        lambda k: (
            fm.mmd_agg(x, y, k, resampling="wild", engine="gram", n_resamples=99, rng=0).kernel_statistics
        ),
        lambda k: fm.mmd_test(x, y, k, null="spectral", rng=0).pvalue,
        lambda k: fm.witness(x, y, kernel=k),
        lambda k: fm.witness(x, y, x[:3], k),
        lambda k: fm.effect_size(x, y, k).estimate,
    ):
        np.testing.assert_allclose(run(kernel), run(BUILT_IN), rtol=1e-7, atol=1e-12)


@OWN
def test_ties_hold_and_the_result_names_the_function(kernel):
    with pytest.warns(UserWarning, match="Use at least"):
        assert fm.mmd_test([1, 1, 1, 1], [1, 1, 1, 9], kernel, n_resamples=10, rng=0).pvalue == 1
    result = pickle.loads(pickle.dumps(fm.mmd_test([0, 1, 2], [1, 3, 4, 6, 7], kernel)))
    assert result.pvalue == fm.mmd_test([0, 1, 2], [1, 3, 4, 6, 7], BUILT_IN).pvalue
    assert result.kernels == (kernel,)
    assert json.loads(json.dumps(result.to_dict()))["kernels"][0]["function"] == kernel.function.__name__


def test_integers_do_not_wrap_in_a_block():
    x, y = np.uint8([0, 16, 32]), np.uint8([128, 144, 160])
    assert fm.mmd2(x, y, fm.BlockKernel(lambda a, b: bell((a - b.T) / 16))) == pytest.approx(0.898931065047)


def test_on_an_executor():
    x, y = samples(700, 700)
    with ThreadPoolExecutor(2) as pool:
        local, shared = (fm.mmd_test(x, y, fm.DistanceKernel(bell), rng=0, executor=e) for e in (None, pool))
        assert np.array_equal(local.null_distribution, shared.null_distribution)
        with pytest.warns(UserWarning, match="not on the executor"):
            fm.mmd2(x, y, fm.BlockKernel(bell_between), executor=pool)


@pytest.mark.parametrize(
    ("kernel", "error", "message"),
    [
        (bell, TypeError, "Wrap a function"),
        (fm.DistanceKernel(lambda t: 1.0), ValueError, "a value for each t"),
        (fm.DistanceKernel(lambda t: np.sqrt(2 - t)), ValueError, "NaN or infinity"),
        (fm.DistanceKernel(lambda t: t * 1j), TypeError, "complex"),
        (fm.BlockKernel(lambda a, b: a), ValueError, "each row of b"),
        (fm.BlockKernel(lambda a, b: a[:, :1] - 2 * b[:, 0]), ValueError, "not symmetric"),
        (fm.BlockKernel(lambda a, b: 1 / 0), ZeroDivisionError, "division"),
    ],
)
def test_faulty_functions_give_no_pvalue(kernel, error, message):
    with pytest.raises(error, match=message):
        fm.mmd_test(*samples(), kernel)


@OWN
def test_native_only_paths_refuse_it(kernel):
    for test in (fm.ctt, fm.actt, fm.mmd_agg_inc, fm.nystrom_test, fm.rff_test):
        with pytest.raises(TypeError, match="native code"):
            test(*samples(), kernel)
    with pytest.raises(ValueError, match="CUDA engine"):
        fm.mmd_test(*samples(), kernel, device="cuda")


@pytest.mark.parametrize("function", [lambda t: t <= 1, lambda t: t < 1, lambda t: t == 1])
@pytest.mark.parametrize("step", [1, 49])
def test_a_jump_at_a_repeated_distance(function, step):
    x, y = np.arange(600.0) % 6, np.repeat(np.arange(6.0), [130, 70, 100, 130, 70, 100])
    kernel = fm.DistanceKernel(function, step)
    gram = function(oracle.distances(np.append(x, y), "l2")).astype(float)
    expected = oracle.mmd2_of_gram(gram, np.arange(1200) < 600)[0]
    for engine in ("auto", "count", "gram"):
        result = fm.mmd_test(
            step * x[::-1], step * y, kernel, permute="rows", engine=engine, n_resamples=99, rng=0
        )
        assert result.statistic == pytest.approx(expected, abs=1e-12)


def test_an_unhashable_function_and_one_that_is_infinite_at_zero():
    assert len(fm.mmd_agg(*samples(), fm.DistanceKernel(np.poly1d([-1, 0]), None), rng=0).kernels) == 10
    for size in (30, 1000):
        with pytest.raises(ValueError, match="row with itself"):
            fm.mmd_test(*samples(size, size), fm.DistanceKernel(np.log))
