"""Every public test, as a guest in someone else's program."""

import pickle
import random
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import flashmmd as fm

X, Y = np.random.default_rng(0).normal(size=(2, 80, 3))


def noisy_map(rows):
    time.sleep(0.002)  # lets another thread in
    return rows + np.random.random(rows.shape)  # noqa: NPY002


NAMES = "compare mmd_fuse mmd_agg mmd_test ctt actt mmd_agg_inc nystrom_test rff_test heller_test energy_test"
TESTS = {
    **{name: getattr(fm, name) for name in [*NAMES.split(), "mmd_split", "me_test", "scf_test"]},
    "budget": partial(fm.mmd_fuse, max_pairs=2000),
    "features": partial(fm.mmd_test, features=noisy_map),
    "mmd_deep": partial(fm.mmd_deep, n_steps=3),
}


def shared_state():
    return random.getstate(), np.random.get_state()[1].tolist(), np.geterr(), list(warnings.filters)  # noqa: NPY002


@pytest.mark.parametrize("name", TESTS)
def test_is_silent_thread_safe_and_pickles(name, capfd):
    if name == "mmd_deep":
        pytest.importorskip("torch")

    def run(seed):
        return TESTS[name](X, Y, n_resamples=39, rng=seed)

    alone = [run(seed).to_dict() for seed in range(3)]
    before = shared_state()
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(run, range(3)))
    assert shared_state() == before
    assert [pickle.loads(pickle.dumps(result)).to_dict() for result in together] == alone
    assert capfd.readouterr() == ("", "")


def test_kernels_pickle():
    scaled = [kind(2.0) for kind in (fm.Gaussian, fm.Laplace, fm.IMQ, fm.RationalQuadratic, fm.Matern)]
    kernels = [*scaled, fm.Energy(), fm.Linear(), fm.Polynomial(), fm.DistanceKernel(np.log1p)]
    assert pickle.loads(pickle.dumps(kernels)) == kernels
    assert np.array_equal(pickle.loads(pickle.dumps(fm.Precomputed(X @ X.T))).gram, X @ X.T)


@pytest.mark.process
def test_fork_while_another_thread_has_its_turn(run_python):
    done = run_python("""
        import os, signal, threading
        x = np.random.default_rng(0).normal(size=(60, 2))
        inside, leave = threading.Event(), threading.Event()
        def waiting(rows):
            inside.set(), leave.wait()
            return rows
        thread = threading.Thread(target=fm.mmd_test, args=(x, x), kwargs={"features": waiting})
        thread.start(), inside.wait()
        if os.fork() == 0:
            signal.alarm(20)
            print(fm.mmd_test(x, x + 3, features=np.tanh, rng=0).reject, flush=True)
            os._exit(0)
        os.wait(), leave.set()
    """)
    assert done.stdout == "True\n"
