"""Proves the CUDA engine on a real GPU, in one command that needs no network:

    python bench/gpu.py [STEP ...]      steps: test, sanitize, speed (default: all); exits 1 on a failure

It builds into build/gpu with nvcc and CMake. Python needs pybind11, pytest, hypothesis, threadpoolctl, CuPy
and PyTorch; the tests also use JAX if it is there.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build" / "gpu"
SITE = BUILD / "site"
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
# Every kernel, with no other GPU library in the process.
SANITIZED = [*PYTEST, "tests/cuda/test_engine.py", "-k", "not cannot_fit and not 577 and not promise"]
SANITIZER = ["compute-sanitizer", "--error-exitcode", "1", "--tool"]
# name: (seconds allowed, command), which add up to under ten minutes with the build
STEPS = {
    "test": [(200, [*PYTEST, "-m", "cuda and not slow", "-rs"])],
    "sanitize": [(60, [*SANITIZER, "memcheck", *SANITIZED]), (90, [*SANITIZER, "racecheck", *SANITIZED])],
    "speed": [(150, [sys.executable, "bench/gpu_speed.py"])],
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

    outcomes = []
    for step in steps or STEPS:
        for seconds, command in STEPS[step]:
            try:
                status = subprocess.run(command, cwd=ROOT, env=environment, timeout=seconds).returncode
                outcomes.append((step, "failed" if status else "passed"))
            except subprocess.TimeoutExpired:
                outcomes.append((step, f"ran past {seconds} s"))
    print(", ".join(" ".join(outcome) for outcome in outcomes), f"({time.monotonic() - start:.0f} s)")
    return int(any(outcome != "passed" for _, outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
