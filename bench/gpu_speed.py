"""MMD-FUSE on a GPU beside dense CuPy and PyTorch versions. bench/gpu.py runs this.

Exits 1 unless 20,000 v 20,000 is 10 times as fast as CuPy, and 100,000 v 100,000 takes under 10 s and 1 GB.
"""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import cupy
import torch

import common
import flashmmd
from dense import RESAMPLES, dense_fuse

KERNELS, COLUMNS = 20, 10


def best_seconds(call: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        torch.cuda.synchronize()
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def matrix_rate() -> float:
    """FLOP/s of a large half-precision product."""
    a = torch.randn(8192, 8192, device="cuda", dtype=torch.float16)
    return 10 * 2 * 8192**3 / best_seconds(lambda: [a @ a for _ in range(10)], 4)


@contextlib.contextmanager
def device_peak() -> Iterator[list[int]]:
    """The most that free memory fell by, polled every millisecond."""
    before, peak, done = torch.cuda.mem_get_info()[0], [0], threading.Event()

    def poll() -> None:
        while not done.wait(1e-3):
            peak[0] = max(peak[0], before - torch.cuda.mem_get_info()[0])

    thread = threading.Thread(target=poll)
    thread.start()
    try:
        yield peak
    finally:
        done.set()
        thread.join()


def report(name: str, rows: int, call: Callable[[], Any], rate: float | None = None) -> tuple[float, int]:
    torch.cuda.empty_cache()
    cupy.get_default_memory_pool().free_all_blocks()
    with device_peak() as peak:
        pvalue = call()
    seconds = best_seconds(call, 2)
    # One multiply-add per unordered pair, kernel and labelling is the least that the gram engine can do.
    share = f"{(2 * rows) ** 2 * KERNELS * RESAMPLES / seconds / rate:.0%}" if rate else ""
    common.print_row(
        name, f"{rows:,} v {rows:,}", f"{seconds:.3g}", f"{peak[0] / 1e6:,.0f}", f"{pvalue:.3f}", share
    )
    return seconds, peak[0]


def main() -> int:
    rate = matrix_rate()
    print(f"{torch.cuda.get_device_name()}: {rate / 1e12:.0f} TFLOP/s in half precision")
    common.print_header("MMD-FUSE by", "rows", "seconds", "device MB", "p", "share of the matrix rate")
    torch.manual_seed(0)

    def ours(z: torch.Tensor) -> tuple[float, int]:
        rows = len(z) // 2
        return report(
            "flashmmd",
            rows,
            lambda: flashmmd.mmd_fuse(z[:rows], z[rows:], permute="rows", rng=0, device="cuda").pvalue,
            rate,
        )

    z = torch.randn(40_000, COLUMNS, device="cuda")
    own, _ = ours(z)
    dense, _ = report("CuPy, float32", 20_000, lambda: dense_fuse(cupy, cupy.from_dlpack(z), 20_000))
    torch.backends.cuda.matmul.allow_tf32 = True
    with torch.device("cuda"):
        report("PyTorch, TF32", 20_000, lambda: dense_fuse(torch, z, 20_000))
        report("PyTorch, bfloat16", 20_000, lambda: dense_fuse(torch, z, 20_000, torch.bfloat16))
    large, memory = ours(torch.randn(200_000, COLUMNS, device="cuda"))
    print(f"\n{dense / own:.1f} times as fast as dense float32 CuPy")
    return int(dense < 10 * own or large > 10 or memory > 1e9)


if __name__ == "__main__":
    sys.exit(main())
