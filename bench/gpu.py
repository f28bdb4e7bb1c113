"""Proves the CUDA engine on a real GPU, in one command that needs no network:

    python bench/gpu.py [STEP ...]      steps: test, sanitize, speed (default: all); exits 1 on a failure

It builds into build/gpu with nvcc and CMake. Python needs pybind11, pytest, pytest-xdist, hypothesis,
threadpoolctl, CuPy and PyTorch; the tests also use JAX if it is there.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build" / "gpu"
SITE = BUILD / "site"
# These options replace the usual ones, so that the tests share the GPU with no parallel worker.
OPTIONS = ["-q", "-p", "no:cacheprovider", "-o", "addopts=--import-mode=importlib"]
CUDA_TESTS = [sys.executable, "-m", "pytest", *OPTIONS, "-m", "cuda and not slow"]
# Between them, these launch every kernel. Racecheck is far slower, so it gets those that use shared memory.
MEMCHECKED = "test_device_arrays or test_precomputed or ((test_engine or test_table) and not cannot_fit)"
RACECHECKED = "test_which_path_runs or test_scores_of_device or (exact_integers and 577-129)"
SANITIZER = ["compute-sanitizer", "--error-exitcode", "1", "--tool"]
# name: (seconds allowed, command), which add up to under ten minutes with the build
STEPS = {
    "test": [(130, [*CUDA_TESTS, "-rs"])],
    "sanitize": [
        (80, [*SANITIZER, "memcheck", *CUDA_TESTS, "-k", MEMCHECKED]),
        (50, [*SANITIZER, "racecheck", *CUDA_TESTS, "-k", RACECHECKED]),
    ],
    "speed": [(200, [sys.executable, "bench/gpu_speed.py"])],
}


def output(*command: str) -> str:
    return subprocess.check_output(command, text=True).strip()


def build(capability: str) -> None:
    """With CMake directly, as pip would fetch its build tools."""
    settings = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_INSTALL_PREFIX": SITE,
        "FLASHMMD_CUDA": "ON",
        "FLASHMMD_CUDA_ARCHITECTURES": capability,
        "Python_EXECUTABLE": sys.executable,
        "pybind11_DIR": output(sys.executable, "-m", "pybind11", "--cmakedir"),
    }
    shutil.rmtree(SITE, ignore_errors=True)
    shutil.copytree(ROOT / "python" / "flashmmd", SITE / "flashmmd")
    metadata = SITE / "flashmmd-0+gpu.dist-info" / "METADATA"
    metadata.parent.mkdir()
    metadata.write_text("Metadata-Version: 2.1\nName: flashmmd\nVersion: 0+gpu\n")
    output(
        "cmake", "-S", str(ROOT), "-B", str(BUILD), *(f"-D{name}={value}" for name, value in settings.items())
    )
    subprocess.check_call(
        ["cmake", "--build", BUILD, "--target", "install", "--parallel", str(os.cpu_count())]
    )


def run(command: list[str], seconds: int, environment: dict[str, str]) -> str:
    if not shutil.which(command[0]):
        return f"needs {command[0]}, which was not found"
    process = subprocess.Popen(command, cwd=ROOT, env=environment, start_new_session=True)
    try:
        return "failed" if process.wait(seconds) else "passed"
    except subprocess.TimeoutExpired:
        return f"ran past {seconds} s"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # children would go on using the GPU
        process.wait()


def main(steps: list[str]) -> int:
    if unknown := set(steps) - set(STEPS):
        sys.exit(f"Unknown step {unknown.pop()!r}. Choose from {', '.join(STEPS)}.")
    if not shutil.which("nvidia-smi"):
        sys.exit("This needs a machine with an NVIDIA GPU: nvidia-smi was not found.")
    start = time.monotonic()
    build(
        output("nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader").split()[0].replace(".", "")
    )
    environment = os.environ | {"PYTHONPATH": str(SITE), "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    # The tests would skip without a usable device, which must not pass for success.
    probe = "import flashmmd as fm; fm.show_config(); fm.mmd2([0, 1], [1, 2], fm.Linear(), device='cuda')"
    subprocess.check_call([sys.executable, "-c", probe], env=environment)

    outcomes = [
        (step, run(command, seconds, environment))
        for step in steps or STEPS
        for seconds, command in STEPS[step]
    ]
    print(", ".join(" ".join(outcome) for outcome in outcomes), f"({time.monotonic() - start:.0f} s)")
    return int(any(outcome != "passed" for _, outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
