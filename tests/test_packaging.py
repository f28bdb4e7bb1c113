"""What must hold of any installed copy. `.ci/full wheels` and cibuildwheel run this against the wheels."""

import importlib.util
import subprocess
import sys
from importlib import resources

import numpy as np
import pytest

import flashmmd as fm
import oracle
from flashmmd import _cpu

NEIGHBOURS_WORK = {
    # Integers, as the first parallel call of `exp` can lose digits (pytorch/pytorch#188792).
    "torch": "assert (2 * torch.arange(1 << 20) + 1).sum() == 1 << 40",
    "sklearn": "from sklearn.cluster import KMeans; "
    "assert np.bincount(KMeans(2, n_init=1, random_state=0).fit_predict(np.r_[x, x + 99]))[0] == len(x)",
}


@pytest.mark.parametrize("name", ["py.typed", "_cpu.pyi", "_cuda.pyi", "_report/page.css"])
def test_ships_the_files_that_are_not_modules(name):
    assert (resources.files("flashmmd") / name).is_file()


@pytest.mark.parametrize(
    ("engine", "dtype"), [("gram", np.float64), ("gram", np.float32), ("count", np.float64)]
)
def test_default_routines_agree_with_the_oracle(engine, dtype):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(301, 5)).astype(dtype)
    labels = oracle.random_labellings(rng, 170, 131, 40)
    kernels = [fm.Gaussian(2), fm.Laplace(4)]
    expected = oracle.permuted_mmd2(z, labels, kernels)
    found = fm.permuted_mmd2(z, labels, kernels, engine=engine, device="cpu", rng=0)
    errors = np.sqrt(np.mean((found - expected) ** 2, axis=1)) / expected.std(axis=1)
    assert errors.max() < (1e-9 if (engine, dtype) == ("gram", np.float64) else 0.01)


def test_compare_finds_the_changed_column():
    x, y = np.random.default_rng(0).normal(size=(2, 200, 3))
    y[:, 1] += 1
    result = fm.compare(x, y, n_resamples=499, rng=0)
    assert result.reject
    assert [column.differs for column in result.columns] == [False, True, False]


@pytest.mark.slow
@pytest.mark.parametrize("comes_first", [True, False])
@pytest.mark.parametrize("neighbour", NEIGHBOURS_WORK)
def test_beside_another_openmp_runtime(neighbour, comes_first):
    """A repaired wheel has its own copy of libgomp, and so has each neighbour."""
    if importlib.util.find_spec(neighbour) is None:
        pytest.skip(f"needs {neighbour}")
    code = f"""if True:
        import {f"{neighbour}, flashmmd" if comes_first else f"flashmmd, {neighbour}"}
        import os, sys, numpy as np, threadpoolctl
        from flashmmd._base import machine

        x = np.random.default_rng(0).normal(size=(1500, 3))
        def run(**options):
            return flashmmd.mmd_test(x, x + 0.05, n_resamples=99, device="cpu", rng=0, **options).statistic

        alone = run(n_threads=1)
        if {_cpu.uses_openmp() and sys.platform == "linux"}:
            for limit in (1, 2):
                before = len(os.listdir("/proc/self/task"))
                with threadpoolctl.threadpool_limits(limit, user_api="openmp"):
                    assert run() == alone
                started = len(os.listdir("/proc/self/task")) - before
                assert started == min(limit, machine._cpu_quota()) - 1, (limit, started)
        for _ in range(2):
            with threadpoolctl.threadpool_limits(2, user_api="openmp"):
                {NEIGHBOURS_WORK[neighbour]}
            assert run(n_threads=3) == alone
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
