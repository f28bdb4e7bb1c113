"""Threads, interrupts, progress and the rest of living in someone else's process."""

import ctypes.util
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

import flashmmd as fm
from flashmmd import _cpu
from flashmmd._base import machine, progress

X, Y = np.random.default_rng(0).normal(size=(2, 700, 3))
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses signals, fork or /proc")


@linux_only
@pytest.mark.process
@pytest.mark.parametrize("engine", ["gram", "count"])
def test_ctrl_c_stops_long_work(engine, run_python):
    """The work would take hours, so ending at all shows that the interrupt got through."""
    done = run_python(f"""
        import os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
        x = np.random.default_rng(0).normal(size=(400_000, 2))
        threading.Timer(2, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            fm.mmd_test(x, x, fm.Gaussian(1), engine={engine!r}, device="cpu")
        except KeyboardInterrupt:
            print("stopped", fm.mmd_test(x[:50], x[:50] + 9, engine={engine!r}).reject)
    """)
    assert done.stdout == "stopped True\n"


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


def test_calls_from_several_threads():
    def run(seed):
        return fm.mmd_fuse(X, Y, n_resamples=99, rng=seed).to_dict()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(4))) == list(map(run, range(4)))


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


@pytest.mark.skipif(not _cpu.uses_openmp(), reason="built without OpenMP")
def test_follows_threadpoolctl():
    with threadpoolctl.threadpool_limits(1, user_api="openmp"):
        assert machine.default_threads() == 1


@linux_only
def test_reads_the_container_quota(tmp_path, monkeypatch):
    (tmp_path / "cpu.max").write_text("250000 100000\n")
    (tmp_path / "memory.max").write_text("300000000\n")
    (tmp_path / "memory.stat").write_text("anon 100000000\nfile 5\n")
    monkeypatch.setattr(machine, "_cgroup_folders", lambda controller: [tmp_path])
    assert machine._cpu_quota.__wrapped__() == 3
    with pytest.raises(MemoryError, match=r"0\.25 GB of memory, but 0\.20 GB is available"):
        machine.require_memory(2.5e8, "")


@linux_only
@pytest.mark.process
def test_address_space_limit_is_refused_clearly(run_python):
    done = run_python("""
        import resource
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
        try:
            fm.mmd_fuse(np.arange(50), np.arange(50), n_resamples=5_000_000, device="cpu")
        except MemoryError as error:
            print(error)
    """)
    assert "Use fewer resamples" in done.stdout


def test_forced_instruction_set(isa, capsys):
    fm.show_config()
    assert f"instruction set: {isa} " in capsys.readouterr().out


def test_unavailable_instruction_set(monkeypatch):
    monkeypatch.setenv("FLASHMMD_ISA", "sparc")
    with pytest.raises(RuntimeError, match="FLASHMMD_ISA=sparc is not available"):
        fm.mmd_test(X, Y)


def test_progress_on_request(backend, capsys):
    fm.mmd_test(X, Y, n_resamples=99, progress=True, **backend)
    assert "MMD test: 100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("terminal", "late", "progress", "shown"),
    [
        (True, True, None, True),
        (True, False, None, False),
        (False, True, None, False),
        (True, True, False, False),
    ],
)
def test_progress_by_default_only_for_long_work_in_a_terminal(
    monkeypatch, capsys, terminal, late, progress, shown
):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0 if late else time.monotonic())
    fm.mmd_test(X, Y, progress=progress)
    captured = capsys.readouterr()
    assert (captured.out, "MMD test" in captured.err) == ("", shown)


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
