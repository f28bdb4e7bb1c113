"""What the benchmarks share. Importing it also makes the tests' `cases` and `oracle` importable."""

import os
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

_BLAS_PROBE = """
import timeit, numpy as np
a = np.ones((3072, 3072), np.float32)
print(2 * 3072**3 / min(timeit.repeat(lambda: a @ a, number=1, repeat=8)))
"""


def unrestricted_environment() -> dict[str, str]:
    """Without the variables that hold OpenBLAS to slower kernels."""
    return {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}


def blas_rate() -> float:
    """The best float32 FLOP/s of a matrix product."""
    return float(subprocess.check_output([sys.executable, "-c", _BLAS_PROBE], env=unrestricted_environment()))


def peak_bytes() -> int:
    """This process's peak resident memory (Linux)."""
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def processes() -> int:
    """How many to run at once. OMP_NUM_THREADS limits this too."""
    return int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count())
