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


def _on_cuda(*names):
    return [pytest.param(name, marks=pytest.mark.cuda) for name in names if GPUS]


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


def _forced(isa, value):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FLASHMMD_ISA", isa)
        yield value


@pytest.fixture(params=INSTRUCTION_SETS)
def isa(request):
    yield from _forced(request.param, request.param)


def _backend(name):
    engine, target = name.split("-")
    isa, device = ("", "cuda") if target == "cuda" else (target, "cpu")
    yield from _forced(isa, {"engine": engine, "device": device})


EXACT = [f"gram-{isa}" for isa in INSTRUCTION_SETS] + _on_cuda("gram-cuda")


@pytest.fixture(params=EXACT + [f"count-{isa}" for isa in INSTRUCTION_SETS] + _on_cuda("auto-cuda"))
def backend(request):
    """Keyword arguments that select each engine, on each instruction set and on a GPU."""
    yield from _backend(request.param)


@pytest.fixture(params=EXACT)
def exact_backend(request):
    """As `backend`, for those that keep float64 input exact."""
    yield from _backend(request.param)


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
