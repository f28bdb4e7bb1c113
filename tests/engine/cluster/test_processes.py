"""Pools of processes."""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import flashmmd as fm
from flashmmd._base import config
from flashmmd._engine.cluster import pool_workers

pytestmark = [pytest.mark.process, pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")]

X, Y = np.random.default_rng(0).normal(size=(2, 1300, 40)).astype(np.float32)
OPTIONS = {"n_resamples": 99, "rng": 0, "device": "cpu"}
# The pause leaves the next request to the other worker.
PAUSE = "__import__('flashmmd') and __import__('time').sleep(0.05)"
STARTED = f"{PAUSE} or __import__('os').getpid()"
CALLS_HELD = f"{PAUSE} or len(__import__('sys').modules[{pool_workers.__name__!r}]._held)"


class MeteredPool(ProcessPoolExecutor):
    copies = 0

    def submit(self, *arguments):
        self.copies += len(pickle.dumps(arguments)) // (X.nbytes + Y.nbytes)
        return super().submit(*arguments)


def calls_held(pool):
    return list(pool.map(eval, [CALLS_HELD] * 2))


@pytest.fixture(scope="module", params=["spawn", "fork"])
def pool(request):
    with MeteredPool(2, multiprocessing.get_context(request.param)) as executor:
        # Both workers have to be up for the transfers to be predictable.
        while len(set(executor.map(eval, [STARTED] * 2))) < 2:
            pass
        yield executor


def test_identical_with_one_copy_per_worker(pool):
    pool.copies = 0
    found = fm.mmd_test(X, Y, executor=pool, **{**OPTIONS, "n_resamples": 4200})  # two passes
    local = fm.mmd_test(X, Y, **{**OPTIONS, "n_resamples": 4200})
    np.testing.assert_array_equal(found.null_distribution, local.null_distribution)
    assert 2 <= pool.copies <= 6  # in 42 jobs; a resent one can land on the other worker
    assert calls_held(pool) == [0, 0]


def test_gram_is_the_same_on_any_executor(pool):
    kernels = [fm.Gaussian(9), fm.Linear(), fm.Polynomial(), fm.Laplace(40)]
    with ThreadPoolExecutor(1) as thread:
        np.testing.assert_array_equal(*(fm.mmd2(X, Y, kernels, executor=e) for e in (pool, thread)))


def test_another_version_is_refused(pool, monkeypatch):
    monkeypatch.setattr(config, "__version__", "0.0.0")
    with pytest.raises(RuntimeError, match=r"calling process has 0\.0\.0"):
        fm.mmd_test(X, Y, executor=pool, **OPTIONS)


def test_a_worker_holds_few_calls_and_only_live_data(monkeypatch):
    monkeypatch.setattr(pool_workers, "_held", {})
    for call, token in [*((str(number), "old") for number in range(9)), ("8", "new")]:
        parcel = pickle.loads(pickle.dumps(pool_workers.Parcel(token, 1, is_wanted=True)))
        pool_workers._open(call, frozenset([token]), [parcel])
    assert pool_workers._held == {"5": {"old": 1}, "6": {"old": 1}, "7": {"old": 1}, "8": {"new": 1}}


@pytest.mark.slow
def test_joblibs_pool_gives_the_same_result():
    loky = pytest.importorskip("joblib.externals.loky")
    with loky.ProcessPoolExecutor(2) as pool:
        found = fm.mmd_test(X, Y, executor=pool, **OPTIONS)
    np.testing.assert_array_equal(found.null_distribution, fm.mmd_test(X, Y, **OPTIONS).null_distribution)
