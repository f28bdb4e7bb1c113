import os
import subprocess
import sys
import textwrap

import hypothesis
import pytest

import cases
from flashmmd import _cpu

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

INSTRUCTION_SETS = _cpu.instruction_sets()


def pytest_report_header():
    return f"instruction sets: {', '.join(INSTRUCTION_SETS)}"


def _forced(isa, value):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FLASHMMD_ISA", isa)
        yield value


@pytest.fixture(params=INSTRUCTION_SETS)
def isa(request):
    yield from _forced(request.param, request.param)


@pytest.fixture(params=[f"{engine}-{isa}" for engine in ("gram", "count") for isa in INSTRUCTION_SETS])
def backend(request):
    """Keyword arguments that select each engine, with each instruction set in force."""
    engine, isa = request.param.split("-")
    yield from _forced(isa, {"engine": engine, "device": "cpu"})


@pytest.fixture(params=INSTRUCTION_SETS)
def exact_backend(request):
    """As `backend`, for the engines that do not bin."""
    yield from _forced(request.param, {"engine": "gram", "device": "cpu"})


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
