"""Threads, interrupts, forks and the rest of living in someone else's process."""

import ctypes.util
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import flashmmd as fm
from flashmmd._base import progress
from support import linux_only

X, Y = np.random.default_rng(0).normal(size=(2, 700, 3))


@linux_only
@pytest.mark.process
def test_ctrl_c_stops_long_work(run_python):
    """Each call would take many minutes, so ending at all shows that the interrupt got through."""
    done = run_python("""
        import signal
        signal.signal(signal.SIGVTALRM, signal.default_int_handler)
        x, y = np.random.default_rng(0).normal(size=(2, 2**20, 1))
        for test, rows, options in (
            (fm.mmd_test, 300_000, dict(engine="gram", permute="rows", device="cpu")),
            (fm.mmd_test, 300_000, dict(engine="count", permute="rows", device="cpu")),
            (fm.ctt, 2**20, dict(compression=9, n_bins=4, permute="batches")),
        ):
            try:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.6)
                test(x[:rows], y[:rows], fm.Gaussian(1), n_resamples=19, alpha=0.5, n_threads=2, **options)
            except KeyboardInterrupt:
                print("stopped", fm.mmd_test(x[:50], y[:50] + 9).reject)
    """)
    assert done.stdout == "stopped True\n" * 3


def test_other_threads_run_meanwhile(monkeypatch):
    """Native code reports twice only if Python code on another thread could run between the reports."""
    beats, seen, stop = [0], [], threading.Event()

    def beat():
        while not stop.wait(1e-3):
            beats[0] += 1

    def report(self, share):
        seen.append(beats[0])
        if len(seen) == 4:
            raise TimeoutError

    monkeypatch.setattr(progress.Progress, "report", report)
    x = np.random.default_rng(0).normal(size=(50_000, 2))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(beat)
        with pytest.raises(TimeoutError):
            fm.mmd_test(x, x, fm.Gaussian(1), device="cpu")
        stop.set()
    assert seen[-1] - seen[0] > 8


@linux_only
def test_works_after_fork(run_python):
    done = run_python("""
        import os
        x = np.random.default_rng(0).normal(size=(600, 2))
        def run():
            options = {"rng": 0, "n_threads": 2, "device": "cpu"}
            return [fm.mmd_test(x, x + 0.1, engine=e, **options).pvalue for e in ("gram", "count")]
        before = run()
        if os.fork() == 0:
            print(run() == before, flush=True)
            os._exit(0)
        os.wait()
    """)
    assert done.stdout == "True\n"


def test_import_needs_only_numpy(run_python):
    done = run_python("""
        import sys
        print(sorted({"scipy", "tqdm", "torch", "pandas", "matplotlib", "flashmmd._cuda"} & set(sys.modules)))
    """)
    assert done.stdout == "[]" + os.linesep


@linux_only
def test_works_when_first_imported_after_fork():
    """As in a multiprocessing worker whose parent has used OpenMP through another library."""
    code = """if True:
        import ctypes, os, signal
        gomp = ctypes.CDLL("libgomp.so.1")
        gomp.GOMP_parallel(ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda data: None), None, 2, 0)
        if os.fork() == 0:
            signal.alarm(60)
            import flashmmd
            result = flashmmd.mmd_test(range(600), range(300, 900), n_threads=2, device="cpu")
            print(result.reject, flush=True)
            os._exit(0)
        os.wait()
    """
    if not ctypes.util.find_library("gomp"):
        pytest.skip("no libgomp")
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True\n"


def noisy_map(rows):
    time.sleep(0.002)  # This lets another thread in.
    return rows + np.random.random(rows.shape)  # noqa: NPY002


def test_threads_share_neither_the_engines_nor_the_generator_of_a_feature_map():
    def run(seed):
        return fm.mmd_fuse(X, Y, features=noisy_map, n_resamples=99, rng=seed).to_dict()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(4))) == list(map(run, range(4)))


@pytest.mark.process
@linux_only
def test_a_fork_does_not_wait_for_a_feature_map_on_another_thread(run_python):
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
