"""Whole public calls. Rows are set against the dense floor, 2 K N² B over this machine's float32 BLAS rate,
and the default against rows.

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
    (flashmmd.mmd_fuse, 40_000, 40_000, 10, normal),
    (flashmmd.mmd_fuse, 16_000, 4000, 10, normal),
    (flashmmd.mmd_fuse, 20_000, 100, 10, normal),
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
    (flashmmd.compare, 500, 500, 10, normal),
    (flashmmd.compare, 2000, 2000, 10, normal),
    (flashmmd.compare, 10_000, 10_000, 10, normal),
    (flashmmd.compare, 5000, 5000, 784, normal),
    (flashmmd.compare, 1_000_000, 1_000_000, 10, normal),
]


def best_time(call: tuple, permute: str) -> tuple[float, flashmmd.TestResult]:
    """Of five calls on fresh data, or of fewer where they take ten seconds."""
    (test, m, n, d, draw), rng, times = call, np.random.default_rng(0), []
    while len(times) < 5 and sum(times) < 10:
        x, y = draw(rng, (m, d)), draw(rng, (n, d))
        start = timeit.default_timer()
        result = test(x, y, permute=permute, rng=len(times), device="cpu", progress=False)
        times.append(timeit.default_timer() - start)
    return min(times), result


def main() -> None:
    flashmmd.show_config()
    rate = common.blas_rate()
    print(f"BLAS: {rate / 1e9:.0f} GFLOP/s")
    common.print_header(
        "test", "data", "rows", "columns", "by rows, s", "times the dense floor", "default, s", "times rows"
    )
    for call in CALLS:
        test, m, n, d, draw = call
        (slow, by_rows), (fast, default) = best_time(call, "rows"), best_time(call, "auto")
        floor = (
            2 * len(getattr(by_rows, "kernels", ())) * (m + n) ** 2 * len(by_rows.null_distribution) / rate
        )
        common.print_row(
            f"`{test.__name__}`",
            draw.__name__,
            f"{m:,} v {n:,}",
            d,
            f"{slow:.3g}",
            f"{floor / slow:,.0f}" if floor else "",
            *((f"{fast:.3g}", f"{slow / fast:.1f}") if "table" in default.engine else ("the same", "")),
        )


if __name__ == "__main__":
    main()
