"""The threads of other libraries and of the caller, which a call must leave as it found them."""

import pytest

from flashmmd import _cpu
from support import linux_only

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
