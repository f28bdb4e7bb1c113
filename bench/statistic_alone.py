"""Our whole default test, beside other libraries computing its 20 statistics once, with no test.

    python bench/statistic_alone.py      exits 1 unless ours is ten times as fast as the fastest of them

It needs PyTorch and scikit-learn. KeOps is timed too if it is installed and can compile. The others are
given the bandwidths, and all work in float32 on every core.
"""

import functools
import importlib.util
import sys
import timeit
from collections.abc import Callable

import numpy as np
import torch
from sklearn.metrics import pairwise_distances

import common
import flashmmd

ROWS, COLUMNS = 10_000, 10

# From two samples, the rates of exp(-rate * L1) and those of exp(-rate * L2²), to each kernel's sum.
Sums = Callable[[np.ndarray, np.ndarray, list[float], list[float]], np.ndarray]


def torch_sums(a: np.ndarray, b: np.ndarray, l1: list[float], l2: list[float]) -> np.ndarray:
    first, second = torch.from_numpy(a), torch.from_numpy(b)
    distances = torch.cdist(first, second, p=1), torch.cdist(first, second).square_()
    values = torch.empty_like(distances[0])
    return np.array(
        [
            torch.mul(own, -rate, out=values).exp_().sum().item()
            for own, rates in zip(distances, (l1, l2), strict=True)
            for rate in rates
        ]
    )


def sklearn_sums(a: np.ndarray, b: np.ndarray, l1: list[float], l2: list[float]) -> np.ndarray:
    distances = pairwise_distances(a, b, "manhattan").astype("f4"), pairwise_distances(a, b) ** 2
    return np.array(
        [np.exp(own * -rate).sum() for own, rates in zip(distances, (l1, l2), strict=True) for rate in rates],
        "f8",
    )


def keops_sums(a: np.ndarray, b: np.ndarray, l1: list[float], l2: list[float]) -> np.ndarray:
    from pykeops.numpy import LazyTensor

    gaps = LazyTensor(a[:, None]) - LazyTensor(b[None])
    l1_rates, l2_rates = (LazyTensor(-np.array(rates, "f4")[None, None]) for rates in (l1, l2))
    values = (gaps.abs().sum(-1) * l1_rates).exp().concat(((gaps**2).sum(-1) * l2_rates).exp())
    return values.sum(axis=1).sum(axis=0, dtype="f8")


def statistics(sums: Sums, tile: int, x: np.ndarray, y: np.ndarray, kernels: tuple) -> np.ndarray:
    """The unbiased MMD², from the tiles on and above the diagonal."""
    l1 = [1 / kernel.bandwidth for kernel in kernels if isinstance(kernel, flashmmd.Laplace)]
    l2 = [0.5 / kernel.bandwidth**2 for kernel in kernels if isinstance(kernel, flashmmd.Gaussian)]
    x_tiles, y_tiles = (np.split(own, range(tile, len(own), tile)) for own in (x, y))
    found = -2 * sum(sums(a, b, l1, l2) for a in x_tiles for b in y_tiles) / (len(x) * len(y))
    for tiles, rows in ((x_tiles, len(x)), (y_tiles, len(y))):
        within = sum(sums(a, b, l1, l2) * (1 + (a is not b)) for i, a in enumerate(tiles) for b in tiles[i:])
        found += (within - rows) / (rows * (rows - 1))
    return found


def main() -> int:
    x, y = np.random.default_rng(0).standard_normal((2, ROWS, COLUMNS), "f4")
    y *= 1.1
    test = functools.partial(flashmmd.mmd_fuse, x, y, rng=0, device="cpu", progress=False)
    ours, result = min(timeit.repeat(test, number=1, repeat=5)), test()
    rivals = {"PyTorch": (torch_sums, (250, 500, 1000)), "scikit-learn": (sklearn_sums, (250, 500, 1000))}
    if importlib.util.find_spec("pykeops"):
        rivals["KeOps"] = keops_sums, (1000, 2500)
    common.print_header("library", "what it computes", "seconds", "times ours")
    common.print_row("flashmmd", f"the whole test, permuting {result.permuted}", f"{ours:.3g}", "")
    ratios = []
    for name, (sums, tiles) in rivals.items():
        calls = [functools.partial(statistics, sums, tile, x, y, result.kernels) for tile in tiles]
        np.testing.assert_allclose(calls[0](), result.kernel_statistics, rtol=0.01, atol=1e-6)
        seconds = min(min(timeit.repeat(call, number=1, repeat=2)) for call in calls)
        ratios.append(seconds / ours)
        common.print_row(name, "the statistics once", f"{seconds:.3g}", f"{ratios[-1]:.0f}")
    return int(min(ratios) < 10)


if __name__ == "__main__":
    sys.exit(main())
