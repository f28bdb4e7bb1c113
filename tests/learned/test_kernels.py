"""MMD-Split, MMD-O, ARD and MMD-D, as users meet them."""

import itertools
from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import flashmmd as fm

TESTS = {
    "split": fm.mmd_split,
    "optimized": fm.mmd_optimized,
    "ard": partial(fm.mmd_ard, n_steps=10),
    "deep": partial(fm.mmd_deep, n_steps=5),
}


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(params=TESTS)
def learned(request):
    if request.param == "deep":
        pytest.importorskip("torch")
    return partial(TESTS[request.param], n_resamples=199, rng=0)


def samples(m=60, n=80, shape=(3,), shift=1.0, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(m, *shape)), rng.normal(size=(n, *shape)) + shift


def gaussian(z, bandwidth):
    return np.exp(-cdist(z, z, "sqeuclidean") / (2 * bandwidth**2))


def dense_kernel(result, z):
    """The learned kernel, from its definition."""
    fitted = result._fitted
    if hasattr(result, "bandwidth"):
        return gaussian(z, result.bandwidth)
    if hasattr(result, "relevance"):
        return gaussian(fitted.scaling(z) * result.relevance, 1 / float(fitted.weights.max()))
    import torch

    rows = fitted.scaling(z)
    features = result.network(torch.from_numpy(rows)).detach().numpy()
    on_features = (1 - fitted.epsilon) * gaussian(features, fitted.feature_bandwidth) + fitted.epsilon
    return on_features * gaussian(rows, fitted.row_bandwidth)


def dense_mmd2(k, first):
    k, m, n = k - np.eye(len(k)), first.sum(), (~first).sum()
    within = k[first][:, first].sum() / (m * (m - 1)) + k[~first][:, ~first].sum() / (n * (n - 1))
    return within - 2 * k[first][:, ~first].mean()


def test_statistic_is_the_learned_kernels_on_the_other_rows(learned):
    x, y = samples()
    result = learned(x, y, train_size=0.25, engine="gram")
    z = np.vstack(
        [np.delete(each, rows, axis=0) for each, rows in zip((x, y), result.train_rows, strict=True)]
    )
    assert result.sample_sizes == (45, 60)
    assert result.statistic == pytest.approx(dense_mmd2(dense_kernel(result, z), np.arange(105) < 45), 1e-4)
    assert result.pvalue == 1 / 200


def test_pvalue_matches_enumeration(learned):
    trained, (x, y) = learned(*samples()), samples(4, 5, shift=0.5, seed=1)
    k = dense_kernel(trained, np.vstack([x, y]))
    null = np.array([dense_mmd2(k, np.isin(range(9), c)) for c in itertools.combinations(range(9), 4)])
    assert trained.retest(x, y).pvalue == pytest.approx(np.mean(null >= null[0]))


def test_held_out_rows_do_not_reach_training(learned):
    x, y = samples()
    first, changed = learned(x, y), 3 * y
    changed[first.train_rows[1]] = y[first.train_rows[1]]
    fresh = samples(seed=1)
    assert learned(x, changed).retest(*fresh, rng=0).statistic == first.retest(*fresh, rng=0).statistic


def test_a_wild_value_does_not_blind_it(learned):
    x, y = samples(200, 200)
    x[:2, 0] = 1e30, -1e30
    assert learned(x, y).reject


@pytest.mark.parametrize("name", ["ard", "deep"])
def test_divergence_and_bad_budgets_raise(name, torch):
    with pytest.raises(RuntimeError, match=r"diverged.*learning_rate"):
        TESTS[name](*samples(), learning_rate=1e3, rng=0)
    for option, value in (("n_steps", 0), ("batch_size", 1), ("learning_rate", -1)):
        with pytest.raises(ValueError, match=option):
            TESTS[name](*samples(), **{option: value})


def test_ard_finds_the_column_whatever_its_units():
    x, y = samples(400, 300, (20,), shift=0)
    y[:, 7] *= 2
    units = np.geomspace(1e-6, 1e6, 20)
    x[:, 3] = y[:, 3] = 5
    result = fm.mmd_ard(x * units, y * units, rng=0)
    assert result.reject
    assert (result.relevance[7], result.relevance[3]) == (1, 0)
    assert np.median(result.relevance) < 0.25


def test_relevance_has_the_shape_of_a_row():
    x, y = samples(200, 200, (4, 5), shift=0)
    y[:, 1, 3] += 2
    assert np.argwhere(fm.mmd_ard(x, y, n_steps=100, rng=0).relevance == 1).tolist() == [[1, 3]]


def test_training_beats_one_bandwidth_on_fresh_rows(torch):
    def draw(seed):
        x, y = samples(600, 600, (8,), shift=0, seed=seed)
        y[:, 1] = 0.9 * y[:, 0] + np.sqrt(0.19) * y[:, 1]
        return x, y

    def score(test):
        result = test(*draw(0), n_resamples=99, rng=0).retest(*draw(1), n_resamples=199, rng=0)
        return result.statistic / result.null_distribution.std()

    assert score(partial(fm.mmd_deep, n_steps=150, learning_rate=1e-3)) > 2 * score(fm.mmd_optimized)


@pytest.mark.parametrize("shape", [(2, 2), (9, 14), (1, 8, 8), (8, 8, 1), (3, 33, 5), (2, 2, 2, 2)])
def test_default_network_takes_any_shape(torch, shape):
    result = TESTS["deep"](*samples(40, 50, shape), rng=0)
    assert result.reject
    assert any(isinstance(layer, torch.nn.Conv2d) for layer in result.network) == (len(shape) < 4)


def test_a_network_that_rounds_equal_rows_differently_gives_the_same_test(torch):
    noisy = torch.nn.Identity()
    noisy.register_forward_hook(lambda module, _, rows: rows + 1e-7 * torch.arange(len(rows))[:, None])
    x, y = np.random.default_rng(0).poisson([[0.2], [1]], (2, 60))
    found, expected = (TESTS["deep"](x, y, network=each, rng=0) for each in (noisy, torch.nn.Identity()))
    assert found.statistic == pytest.approx(expected.statistic, rel=1e-2)


def test_channels_first_or_last(torch):
    x, y = (np.clip(128 + 40 * each, 0, 255).astype(np.uint8) for each in samples(40, 50, (3, 6, 7), 0.3))
    first = TESTS["deep"](x, y, rng=0)
    last = TESTS["deep"](np.moveaxis(x, 1, 3), np.moveaxis(y, 1, 3), rng=0)
    assert last.statistic == pytest.approx(first.statistic, rel=1e-3)


def test_own_network_and_global_state_are_left_alone(torch):
    nn = torch.nn
    network = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(0.5), nn.Linear(8, 2)).double()
    before = {name: value.clone() for name, value in network.state_dict().items()}
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    run = partial(TESTS["deep"], *samples(), network=network, rng=0, n_threads=threads + 1)
    result = run()
    assert network.training
    assert all(torch.equal(value, before[name]) for name, value in network.state_dict().items())
    assert not result.network.training
    assert not torch.equal(result.network[0].weight, network[0].weight)
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads
    with torch.inference_mode():
        assert run().statistic == result.statistic


def test_network_sees_shuffled_unscaled_rows_in_bounded_batches(torch):
    seen, network = [], torch.nn.Identity()
    network.register_forward_hook(lambda module, _, rows: seen.append((module.training, rows.numpy().copy())))
    result = TESTS["deep"](*samples(shift=100), network=network, rescale=False, batch_size=10, rng=0)
    assert [len(rows) for training, rows in seen if training] == [20] * 5
    seen.clear()
    result.retest(*samples(shift=100, seed=1), rng=0)
    assert sum(len(rows) for _, rows in seen) == 140
    assert all(not training and len(rows) < 40 and 0 < np.mean(rows > 50) < 1 for training, rows in seen)


def test_bad_networks(torch):
    run = partial(TESTS["deep"], *samples(), rng=0)
    with pytest.raises(TypeError, match=r"torch\.nn\.Module"):
        run(network=np.tanh)
    with pytest.raises(TypeError, match="must return a tensor"):
        run(network=torch.nn.GRU(3, 2))
    with pytest.raises(ValueError, match="one row of features for each"):
        run(network=torch.nn.Flatten(0))
    with pytest.raises(RuntimeError, match="NaN"):
        run(network=torch.nn.Threshold(0, float("nan")))
    with pytest.raises(RuntimeError, match="no such GPU"):
        run(device="cuda:99")


def test_only_the_deep_kernel_needs_torch(run_python):
    done = run_python("""
        import sys
        sys.modules["torch"] = None
        x, y = np.random.default_rng(0).normal(size=(2, 40, 2))
        for test in fm.mmd_split, fm.mmd_optimized, fm.mmd_ard:
            test(x, y, rng=0)
        try:
            fm.mmd_deep(x, y)
        except ModuleNotFoundError as error:
            print(error)
    """)
    assert "pip install" in done.stdout


@pytest.mark.slow
@pytest.mark.process
@pytest.mark.parametrize("name", ["mmd_optimized", "mmd_ard"])
def test_memory_is_linear(run_python, name):
    done = run_python(f"""
        x, y = np.random.default_rng(0).normal(size=(2, 12_000, 8))
        fm.{name}(x, y, n_resamples=99, rng=0, n_threads=2)
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """)
    assert int(done.stdout) < 400_000  # kB; one matrix of the training rows would take 1.1 GB
