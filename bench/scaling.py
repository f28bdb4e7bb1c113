"""MMD-FUSE at 100,000 rows per sample: time against 10,000, peak memory, and the wait after Ctrl-C.

python bench/scaling.py      exits 1 past 110 times, 500 MB or a second
"""

import os
import signal
import statistics
import sys
import threading
import time

import numpy as np

import common
import flashmmd


def seconds(rows: int, engine: str = "auto") -> float:
    x, y = np.random.default_rng(0).standard_normal((2, rows, 10))
    start = time.perf_counter()
    flashmmd.mmd_fuse(x, y, rng=0, device="cpu", engine=engine)
    return time.perf_counter() - start


def interrupt_wait(rows: int, engine: str, after: float) -> float:
    threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT)).start()
    due = time.perf_counter() + after
    try:
        seconds(rows, engine)
    except KeyboardInterrupt:
        return time.perf_counter() - due
    raise RuntimeError("The test ended before it was interrupted.")


def main() -> int:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    small = [seconds(10_000) for _ in range(4)]
    large = seconds(100_000)
    typical = statistics.median(small + [seconds(10_000) for _ in range(4)])
    peak = common.peak_bytes()
    runs = [(100_000, engine, after) for engine in ("auto", "count") for after in (0.1, 0.4, 0.8, 3)]
    runs += [(4000, "gram", 2)]
    wait = max(interrupt_wait(*run) for run in runs)
    print(f"10,000 v 10,000: {typical:.2f} s (median of 8, half before and half after)")
    print(f"100,000 v 100,000: {large:.1f} s, {large / typical:.0f} times as long, peak {peak / 1e6:.0f} MB")
    print(f"longest wait after Ctrl-C: {wait:.2f} s")
    return int(large > 110 * typical or peak > 500e6 or wait > 1)


if __name__ == "__main__":
    sys.exit(main())
