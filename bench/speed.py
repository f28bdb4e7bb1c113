"""Whole public calls against the dense floor: 2 K N² B over this machine's float32 BLAS rate.

python bench/speed.py
"""

import timeit

import numpy as np

import common
import flashmmd


def own_kernel(x: np.ndarray, y: np.ndarray, **options: object) -> flashmmd.TestResult:
    return flashmmd.mmd_test(x, y, flashmmd.DistanceKernel(lambda t: np.exp(-t * t / 2), None), **options)


CALLS = [
    (flashmmd.mmd_fuse, 500, 500, 10),
    (flashmmd.mmd_fuse, 2000, 2000, 10),
    (flashmmd.mmd_fuse, 10_000, 10_000, 10),
    (flashmmd.mmd_fuse, 16_000, 4000, 10),
    (flashmmd.mmd_fuse, 5000, 5000, 784),
    (flashmmd.mmd_agg, 10_000, 10_000, 10),
    (flashmmd.mmd_test, 10_000, 10_000, 10),
    (own_kernel, 10_000, 10_000, 10),
]


def main() -> None:
    flashmmd.show_config()
    rate, rng = common.blas_rate(), np.random.default_rng(0)
    print(f"BLAS: {rate / 1e9:.0f} GFLOP/s")
    common.print_header("test", "rows", "columns", "seconds", "times the dense floor")
    for test, m, n, d in CALLS:
        times = []
        for seed in range(5):
            x, y = rng.standard_normal((m, d), "f4"), rng.standard_normal((n, d), "f4")
            start = timeit.default_timer()
            result = test(x, y, rng=seed, device="cpu", progress=False)
            times.append(timeit.default_timer() - start)
        floor = 2 * len(result.kernels) * (m + n) ** 2 * len(result.null_distribution) / rate
        common.print_row(
            f"`{test.__name__}`", f"{m:,} v {n:,}", d, f"{min(times):.3g}", f"{floor / min(times):.0f}"
        )


if __name__ == "__main__":
    main()
