"""The threads of other libraries and of the caller, which a call must leave as it found them."""

import importlib.util
import os
import subprocess
import sys

import pytest

from flashmmd import _cpu
from support import linux_only, slow

pytestmark = [linux_only, pytest.mark.process]


@pytest.mark.skipif(not _cpu.uses_openmp(), reason="built without OpenMP")
def test_a_child_can_use_the_openmp_that_we_used(run_python):
    """The fork is C's, so that none of Python's hooks run. The parent's limit must outlive it."""
    done = run_python("""
        import ctypes, os, signal
        libc, openmp = ctypes.PyDLL(None), ctypes.CDLL(fm._cpu.__file__)
        openmp.omp_set_num_threads(5)
        x = np.random.default_rng(0).normal(size=(600, 2))
        for _ in range(2):
            fm.mmd_test(x, x + 0.1, n_threads=2, device="cpu")
            if libc.fork() == 0:
                signal.alarm(20)
                openmp.GOMP_parallel(libc.getpid, None, 2, 0)
                os._exit(0)
            print(os.wait()[1], openmp.omp_get_max_threads())
    """)
    assert done.stdout == "0 5\n" * 2


def test_threads_that_already_run_count_against_the_users_limit(run_python):
    """The limit does not bind root, so root's test becomes a user with no other process."""
    done = run_python("""
        import os, resource, threading
        x = np.random.default_rng(0).normal(size=(1500, 3))
        def run(threads):
            return fm.mmd_test(x, x + 0.1, n_resamples=99, n_threads=threads, device="cpu", rng=0).statistic
        alone = run(1)
        for _ in range(18):
            threading.Thread(target=threading.Event().wait, daemon=True).start()
        if os.getuid() == 0:
            os.setuid(54321)
        resource.setrlimit(resource.RLIMIT_NPROC, (20, 20))
        print(run(8) == alone)
    """)
    assert done.stdout == "True\n"


@pytest.mark.skipif(not _cpu.uses_openmp(), reason="built without OpenMP")
@pytest.mark.parametrize(
    "order",
    [
        "flashmmd, sklearn",
        slow("flashmmd, sklearn, torch"),
        slow("sklearn, torch, flashmmd"),
        slow("torch, flashmmd, sklearn"),
    ],
)
def test_a_child_can_use_the_libraries_that_we_called(order):
    """The order of the imports decides which of them share a copy of libgomp."""
    if not all(map(importlib.util.find_spec, order.split(", "))):
        pytest.skip(f"needs {order}")
    pytest.importorskip("sklearn", minversion="1.8")  # Older wheels may hold a libgomp from before GCC 9.
    code = f"""if True:
        import {order}, os, signal, sys, numpy as np, threadpoolctl
        from sklearn.ensemble import HistGradientBoostingClassifier

        x, trees = np.random.default_rng(0).normal(size=(600, 2)), HistGradientBoostingClassifier(max_iter=2)
        torch = sys.modules.get("torch")
        def run():
            features = (lambda rows: rows + torch.ones(10**6).sum().item()) if torch else None
            test = flashmmd.mmd_test(x, x + 0.1, features=features, n_resamples=99, device="cpu", rng=0)
            return test.statistic, flashmmd.c2st(x, x + 1, trees, n_resamples=99, rng=0).statistic

        limits, expected = threadpoolctl.threadpool_info(), run()
        if os.fork() == 0:
            signal.alarm(20)
            os._exit(run() != expected)
        after = threadpoolctl.threadpool_info()
        print(os.wait()[1], run() == expected, all(pool in after for pool in limits))
    """
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True, env=environment) == "0 True True\n"
    )


@pytest.mark.slow
def test_training_under_a_passing_limit_leaves_later_threads_free(run_python):
    pytest.importorskip("torch")
    code = """
        import concurrent.futures, threadpoolctl, torch
        x, y = np.random.default_rng(0).normal(size=(2, 40, 2))
        with threadpoolctl.threadpool_limits(1):
            fm.mmd_deep(x, y, n_steps=1, n_resamples=99, rng=0)
        print(concurrent.futures.ThreadPoolExecutor().submit(torch.get_num_threads).result())
    """
    assert run_python(code, OMP_NUM_THREADS="2", MKL_NUM_THREADS="2").stdout == "2\n"
