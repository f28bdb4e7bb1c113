"""Where mmd_fuse by rows spends its cycles on one AVX2 thread, beside the floor of each stage.

python bench/stages.py GHZ

It needs Linux's perf, the processor's clock rate under load, and a build that keeps its symbols:
pip install . -C install.strip=false -C cmake.define.CMAKE_STRIP=
"""

import collections
import os
import re
import subprocess
import sys
import tempfile

import common

CASES = [(500, 10, 150), (10_000, 10, 2), (5000, 784, 2)]  # rows per sample, columns, calls
LABELLINGS, DISTANCES, KERNELS, BINS = 2048, 2, 20, 450
VECTOR_OPERATIONS, STORES, FMAS = 4, 2, 2  # per cycle, on Zen 3
SYMBOLS = {
    "labels": "mark_block|share_marks|VectorWords|draw_blocks|transpose_line|LabelRows",
    "distances": "sum_strip|measure_slots|measure_as",
    "sort": "PairQueues",
    "count": "add_pairs|TileCounter",
    "final product": "weigh_counts|unslice|read_line",
}
REST = "pilot, bins, Python, page faults"
# perf starts switched off, and the child turns it on once it has warmed up.
CALLS = """
import sys, time, numpy as np, flashmmd
rows, columns, calls = map(int, sys.argv[1:4])
x, y = np.random.default_rng(0).standard_normal((2, rows, columns), "f4")
flashmmd.mmd_fuse(x[:500], y[:500], device="cpu")
with open(sys.argv[4], "w") as control:
    control.write("enable\\n")
start = time.perf_counter()
for seed in range(calls):
    flashmmd.mmd_fuse(x, y, permute="rows", rng=seed, device="cpu", n_threads=1, progress=False)
print((time.perf_counter() - start) / calls)
with open(sys.argv[4], "w") as control:
    control.write("disable\\n")
"""


def floors(rows: int, columns: int) -> dict[str, float]:
    """Cycles per pair."""
    pairs = rows * (rows - 1) / 2
    philox = 10 * 8 / 4 / 128  # operations per bit: rounds, steps, lanes, bits
    tosses = 1 if rows <= 4096 else 2
    return {
        "labels": tosses * rows * LABELLINGS * philox / VECTOR_OPERATIONS / pairs,
        "distances": (4 * columns + 12 * DISTANCES) / 8 / VECTOR_OPERATIONS,
        "sort": DISTANCES * 4 / STORES,
        "count": DISTANCES * 5.5 * LABELLINGS / 256 / VECTOR_OPERATIONS,
        "final product": KERNELS * BINS * LABELLINGS / 4 / FMAS / pairs,
    }


def profile(rows: int, columns: int, calls: int) -> dict[str, float]:
    """Seconds per call."""
    with tempfile.TemporaryDirectory() as folder:
        data, control = f"{folder}/data", f"{folder}/control"
        os.mkfifo(control)
        record = ["perf", "record", "-q", "-o", data, "-D", "-1", f"--control=fifo:{control}", "--"]
        child = [sys.executable, "-c", CALLS, *map(str, (rows, columns, calls)), control]
        environment = {**os.environ, "FLASHMMD_ISA": "avx2", "OPENBLAS_NUM_THREADS": "1"}
        seconds = float(subprocess.check_output(record + child, env=environment))
        samples = subprocess.check_output(["perf", "script", "-i", data, "-F", "ip,sym"], text=True)
    stages = collections.Counter(
        next((stage for stage, pattern in SYMBOLS.items() if re.search(pattern, line)), REST)
        for line in samples.splitlines()
    )
    if not stages["count"]:
        sys.exit(f"perf found none of the engine's symbols.\n\n{__doc__}")
    return {stage: seconds * stages[stage] / stages.total() for stage in [*SYMBOLS, REST]}


def main(gigahertz: float) -> None:
    cells = collections.defaultdict(list)
    for size, columns, calls in CASES:
        lowest, pairs = floors(2 * size, columns), size * (2 * size - 1)
        cycles = {
            stage: took * gigahertz * 1e9 / pairs for stage, took in profile(size, columns, calls).items()
        }
        cycles["all"], lowest["all"] = sum(cycles.values()), sum(lowest.values())
        for stage, found in cycles.items():
            floor = f" ({lowest[stage]:.3g}, {lowest[stage] / found:.0%})" if stage in lowest else ""
            cells[stage].append(f"{found:.3g}{floor}")
    common.print_header("stage", *(f"{size:,} v {size:,}, d = {columns}" for size, columns, _ in CASES))
    for stage, row in cells.items():
        common.print_row(stage, *row)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__))
