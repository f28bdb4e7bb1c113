"""Whole public calls against the dense floor: 2 K N² B over this machine's float32 BLAS rate.

python bench/speed.py
"""

import timeit

import numpy as np

import common
import flashmmd


def own_kernel(x: np.ndarray, y: np.ndarray, **options: object) -> flashmmd.TestResult:
    return flashmmd.mmd_test(x, y, flashmmd.DistanceKernel(lambda t: np.exp(-t * t / 2), None), **options)


def normal(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.standard_normal(shape, "f4")


def cauchy(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.standard_cauchy(shape)


def pixels(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.integers(256, size=shape, dtype=np.uint8)


def categories(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.integers(5, size=shape)


CALLS = [
    (flashmmd.mmd_fuse, 500, 500, 10, normal),
    (flashmmd.mmd_fuse, 2000, 2000, 10, normal),
    (flashmmd.mmd_fuse, 10_000, 10_000, 10, normal),
    (flashmmd.mmd_fuse, 16_000, 4000, 10, normal),
    (flashmmd.mmd_fuse, 5000, 5000, 784, normal),
    (flashmmd.mmd_agg, 10_000, 10_000, 10, normal),
    (flashmmd.mmd_test, 10_000, 10_000, 10, normal),
    (own_kernel, 10_000, 10_000, 10, normal),
    (flashmmd.mmd_agg, 10_000, 10_000, 10, cauchy),
    (flashmmd.mmd_fuse, 5000, 5000, 784, pixels),
    (flashmmd.mmd_fuse, 10_000, 10_000, 3, categories),
    (flashmmd.mmd_fuse, 1_000_000, 1_000_000, 3, categories),
    (flashmmd.mmd_fuse, 10_000, 10_000, 1, normal),
    (flashmmd.mmd_fuse, 1_000_000, 1_000_000, 1, normal),
    (flashmmd.energy_test, 1_000_000, 1_000_000, 1, normal),
]


def main() -> None:
    flashmmd.show_config()
    rate, rng = common.blas_rate(), np.random.default_rng(0)
    print(f"BLAS: {rate / 1e9:.0f} GFLOP/s")
    common.print_header("test", "data", "rows", "columns", "seconds", "times the dense floor")
    for test, m, n, d, draw in CALLS:
        times = []
        for seed in range(5):
            x, y = draw(rng, (m, d)), draw(rng, (n, d))
            start = timeit.default_timer()
            result = test(x, y, rng=seed, device="cpu", progress=False)
            times.append(timeit.default_timer() - start)
        floor = 2 * len(result.kernels) * (m + n) ** 2 * len(result.null_distribution) / rate
        common.print_row(
            f"`{test.__name__}`",
            draw.__name__,
            f"{m:,} v {n:,}",
            d,
            f"{min(times):.3g}",
            f"{floor / min(times):,.0f}",
        )


if __name__ == "__main__":
    main()
