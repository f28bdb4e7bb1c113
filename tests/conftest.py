import gc
import importlib.machinery
import importlib.util
import os
import subprocess
import sys
import textwrap

import hypothesis
import pytest

import cases
from flashmmd import _cpu
from flashmmd._base import gpu

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    # The fixtures only select a back end, which is the same for every example.
    suppress_health_check=[hypothesis.HealthCheck.function_scoped_fixture, hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")


def _load_harness(folder):
    """Put the CUDA sources, as built by tests/cuda/harness, in the place of the real module."""
    spec = importlib.machinery.PathFinder.find_spec("flashmmd._cuda", [folder])
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])


if HARNESS := os.environ.get("FLASHMMD_CUDA_HARNESS"):
    _load_harness(HARNESS)
INSTRUCTION_SETS = _cpu.instruction_sets()
GPUS, NO_GPU_REASON, _ = gpu.availability()


def pytest_configure(config):
    """Give each parallel worker one thread by default. Tests of threads ask for theirs."""
    if config.getoption("numprocesses", None):
        for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"):
            os.environ.setdefault(name, "1")
        os.environ.setdefault("OMP_WAIT_POLICY", "passive")


def pytest_collection_finish():
    gc.freeze()  # Otherwise every full collection walks all that PyTorch and pandas have made.


def pytest_report_header():
    cuda = "through the harness" if HARNESS else NO_GPU_REASON or f"{GPUS} devices"
    return f"instruction sets: {', '.join(INSTRUCTION_SETS)}; CUDA: {cuda}"


def pytest_runtest_setup(item):
    marks = {mark.name for mark in item.iter_markers()}
    if "cuda" in marks and not GPUS:
        pytest.skip(NO_GPU_REASON)
    if "harness" in marks and not HARNESS:
        pytest.skip("needs the CUDA harness")
    if "hardware" in marks and HARNESS and "cuda" in marks:
        pytest.skip("needs a real GPU")


@pytest.fixture(params=INSTRUCTION_SETS)
def isa(request, monkeypatch):
    monkeypatch.setenv("FLASHMMD_ISA", request.param)
    return request.param


def pytest_generate_tests(metafunc):
    """Run a backend on the best instruction set. The others are slow cases, unless marked `every_isa`."""
    marks = () if metafunc.definition.get_closest_marker("every_isa") else pytest.mark.slow
    for fixture, engines, on_gpu in (
        ("backend", ("gram", "count"), ("gram", "auto")),
        ("exact_backend", ("gram",), ("gram",)),
    ):
        if fixture in metafunc.fixturenames:
            backends = [
                *(
                    pytest.param(f"{e}-{name}", marks=marks)
                    for e in engines
                    for name in INSTRUCTION_SETS[:-1]
                ),
                *(f"{engine}-{INSTRUCTION_SETS[-1]}" for engine in engines),
                *(pytest.param(f"{engine}-cuda", marks=pytest.mark.cuda) for engine in on_gpu if GPUS),
            ]
            metafunc.parametrize(fixture, backends, indirect=True)


def _select(backend, monkeypatch):
    engine, target = backend.split("-")
    monkeypatch.setenv("FLASHMMD_ISA", "" if target == "cuda" else target)
    return {"engine": engine, "device": "cuda" if target == "cuda" else "cpu"}


@pytest.fixture
def backend(request, monkeypatch):
    """Keyword arguments that select each engine, on the CPU and on a GPU."""
    return _select(request.param, monkeypatch)


@pytest.fixture
def exact_backend(request, monkeypatch):
    """As `backend`, for those that keep float64 input exact."""
    return _select(request.param, monkeypatch)


@pytest.fixture(scope="session")
def data():
    return cases.data_folder() or pytest.skip("FLASHMMD_DATA does not name the data folder")


@pytest.fixture
def run_python():
    def run(code, **environment):
        command = [sys.executable, "-c", "import numpy as np, flashmmd as fm\n" + textwrap.dedent(code)]
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=600, env=os.environ | environment
        )
        assert done.returncode == 0, done.stderr
        return done

    return run


@pytest.fixture
def keeps_sparse(monkeypatch):
    """Treat even tiny sparse matrices as large and wide ones, which are not read as dense arrays."""
    monkeypatch.setattr("flashmmd._base.arrays.MOST_READ_WHOLE", 0)
    monkeypatch.setattr("flashmmd._rows.samples.MOST_NARROW", 0)
