"""Whole calls on a GPU, beside dense PyTorch tests and PyTorch computing the statistics alone.

bench/gpu.py runs this. It exits with 1 if a call misses its limit, which is set for an H100 or H200, or if a
statistic differs from PyTorch's.
"""

import contextlib
import functools
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

import common
import flashmmd
from dense import dense_fuse

# Each case is (function, rows of each sample, columns, the most seconds, the most device bytes).
CASES = [
    (flashmmd.mmd_fuse, 10_000, 10, 0.02, None),
    (flashmmd.mmd_fuse, 100_000, 10, 0.3, None),
    (flashmmd.mmd_fuse, 1_000_000, 10, 25, 1e9),
    (flashmmd.mmd_fuse, 25_000, 2048, 1, None),
    (flashmmd.compare, 100_000, 10, 3, None),
    (flashmmd.mmd_test, 25_000, 2048, None, None),
    (flashmmd.kid, 25_000, 2048, None, None),
    (flashmmd.cmmd, 25_000, 768, None, None),
    (flashmmd.fid, 25_000, 2048, None, None),
]
MOST_TERMS_ALONE = 6e12  # PyTorch is given no more pairs times columns than this.
STRIP_VALUES = 1 << 27  # It holds this many distances at once.


def best_seconds(call: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        torch.cuda.synchronize()
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


@contextlib.contextmanager
def device_peak() -> Iterator[list[int]]:
    """Record the most that free memory fell by, polled every millisecond."""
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


def statistics_alone(z: torch.Tensor, m: int, kernels: Any) -> np.ndarray:
    """Return each kernel's unbiased MMD², with no permutations, a strip of the upper triangle at a time."""
    rows = len(z)
    sums = torch.zeros(len(kernels), 3, dtype=torch.float64, device=z.device)
    step = max(1, STRIP_VALUES // rows)
    for start in (*range(0, m, step), *range(m, rows, step)):
        strip, later = z[start : min(start + step, m if start < m else rows)], z[start:]
        squares, in_x = torch.cdist(strip, later).square_(), max(m - start, 0)
        l1 = torch.cdist(strip, later, p=1) if isinstance(kernels[0], flashmmd.Laplace) else squares
        for k, kernel in enumerate(kernels):
            is_laplace = isinstance(kernel, flashmmd.Laplace)
            values = (l1 / -kernel.bandwidth if is_laplace else squares / (-2 * kernel.bandwidth**2)).exp_()
            values[:, : len(strip)].triu_(1)
            sums[k, 0] += values[:, :in_x].sum(1).double().sum()
            sums[k, 1 if start < m else 2] += values[:, in_x:].sum(1).double().sum()
    n, (within_x, between, within_y) = rows - m, sums.cpu().numpy().T
    return 2 * (within_x / (m * (m - 1)) + within_y / (n * (n - 1)) - between / (m * n))


def report(
    name: str, z: torch.Tensor, call: Callable[[], Any], limit: float | None = None
) -> tuple[Any, float, int]:
    """Print a row of the table, and return the call's result, its seconds and its device bytes."""
    torch.cuda.empty_cache()
    with device_peak() as peak:
        start = time.perf_counter()
        result = call()
    first = time.perf_counter() - start
    seconds = first if first > 5 else best_seconds(call, 5 if first < 1 else 1)
    common.print_row(
        name, f"{len(z) // 2:,}", z.shape[1], f"{seconds:.3g}", limit or "", f"{peak[0] / 1e6:,.0f}"
    )
    return result, seconds, peak[0]


def main() -> int:
    print(torch.cuda.get_device_name())
    common.print_header("call", "rows a side", "columns", "seconds", "limit", "device MB")
    torch.manual_seed(0)
    misses = []
    for function, m, columns, most_seconds, most_bytes in CASES:
        z = torch.randn(2 * m, columns, device="cuda")
        z[m:, 0] *= 1.2
        name = f"{function.__name__}, {m:,} x {columns:,}"
        call = functools.partial(function, z[:m], z[m:])
        result, seconds, peak = report(function.__name__, z, call, most_seconds)
        if seconds > (most_seconds or np.inf) or peak > (most_bytes or np.inf):
            misses.append(f"{name} is over its limit")
        if hasattr(result, "kernels") and z.numel() * len(z) <= MOST_TERMS_ALONE:
            alone = report(
                "PyTorch, statistics alone", z, functools.partial(statistics_alone, z, m, result.kernels)
            )[0]
            if not np.allclose(result.kernel_statistics, alone, rtol=0.01, atol=0.05 / m):
                misses.append(f"{name} differs from PyTorch")

    z = torch.randn(20_000, 10, device="cuda")
    report("mmd_fuse, by rows", z, lambda: flashmmd.mmd_fuse(z[:10_000], z[10_000:], permute="rows"))
    torch.backends.cuda.matmul.allow_tf32 = True
    with torch.device("cuda"):
        report("dense PyTorch, TF32", z, lambda: dense_fuse(torch, z, 10_000))
        report("dense PyTorch, bfloat16", z, lambda: dense_fuse(torch, z, 10_000, torch.bfloat16))
    print("", *misses, sep="\n")
    return int(bool(misses))


if __name__ == "__main__":
    sys.exit(main())
