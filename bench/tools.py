"""Runs one tool on one saved problem, and prints its seconds, peak bytes and p-value as JSON.

    python bench/tools.py TOOL PROBLEM.npz

Each tool imports only its own package, so this also runs in the peers' environment.
"""

import json
import sys
import time
from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.special import logsumexp

import common

RESAMPLES = 2000
Test = Callable[[np.ndarray, np.ndarray], float]


def dense_numpy(fuse: bool) -> Test:
    """A careful dense version: float32 Gram matrices, and one product per kernel."""

    def statistics(gram: np.ndarray, labels: np.ndarray, m: int, n: int) -> np.ndarray:
        gram -= gram.mean()
        np.fill_diagonal(gram, 0)
        row_sums = gram.sum(axis=1)
        both, either = np.einsum("bi,bi->b", labels @ gram, labels, dtype=np.float64), labels @ row_sums
        rest = row_sums.sum() - 2 * either + both
        return both / (m * (m - 1)) + rest / (n * (n - 1)) - 2 * (either - both) / (m * n)

    def test(x: np.ndarray, y: np.ndarray) -> float:
        z, m, n = np.vstack([x, y]).astype(np.float32), len(x), len(y)
        labels = np.tile(np.arange(m + n) < m, (RESAMPLES + 1, 1))
        labels[1:] = np.random.default_rng(0).permuted(labels[1:], axis=1)
        labels = labels.astype(np.float32)
        z -= z.mean(axis=0)
        norms = np.einsum("ij,ij->i", z, z)
        squares = np.maximum(norms[:, None] + norms - 2 * z @ z.T, 0)
        if fuse:
            exponents = []
            for power, distances in ((2, squares), (1, squareform(pdist(z, "cityblock").astype(np.float32)))):
                low, high = np.quantile(distances[:: 1 + len(z) // 500], (0.05, 0.95)) ** (1 / power)
                for h in np.linspace(low / 2, 2 * high, 10):
                    gram = np.exp(distances * np.float32(-0.5 / h**2 if power == 2 else -(2**0.5) / h))
                    norm = np.sqrt(np.vdot(gram, gram) - len(z))
                    exponents.append(statistics(gram, labels, m, n) * min(m, n) ** 3 / norm)
            values = logsumexp(exponents, axis=0)
        else:
            values = statistics(
                np.exp(squares / (-2 * np.median(squares[:: 1 + len(z) // 500]))), labels, m, n
            )
        return float(np.mean(values >= values[0]))

    return test


def load(tool: str) -> Test:
    if tool in ("mmd_fuse", "mmd_test"):
        import flashmmd

        return lambda x, y: getattr(flashmmd, tool)(x, y, rng=0, device="cpu").pvalue
    if tool == "kerneltests":
        from kt.mmdfuse import mmdfuse

        return lambda x, y: mmdfuse(x, y, return_details=True)[1]["p_value"]
    if tool == "pted":
        import pted
        import torch

        # Float32 tensors are its fastest input.
        return lambda x, y: pted.pted(
            torch.tensor(x).float(), torch.tensor(y).float(), permutations=RESAMPLES, two_tailed=False, rng=0
        )
    if tool == "alibi-detect":
        from alibi_detect.cd import MMDDrift

        options = {"backend": "pytorch", "device": "cpu", "n_permutations": RESAMPLES}
        return lambda x, y: MMDDrift(x.astype("f4"), **options).predict(y.astype("f4"))["data"]["p_val"]
    return dense_numpy({"dense FUSE": True, "dense MMD": False}[tool])


def main(tool: str, problem: str) -> None:
    test, arrays = load(tool), np.load(problem)
    x, y = arrays["x"], arrays["y"]
    times: list[float] = []
    while len(times) < 5 and sum(times) < 5:
        start = time.perf_counter()
        pvalue = float(test(x, y))
        times.append(time.perf_counter() - start)
    print(json.dumps({"seconds": min(times), "bytes": common.peak_bytes(), "pvalue": pvalue}))


if __name__ == "__main__":
    main(*sys.argv[1:])
