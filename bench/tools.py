"""Runs one tool on one saved problem, and prints its seconds, peak bytes and p-value as JSON.

    python bench/tools.py TOOL PROBLEM.npz

Each tool imports only its own package, so this also runs in the peers' environment.
"""

import json
import sys
import time
from collections.abc import Callable

import numpy as np

import common
from dense import RESAMPLES, dense_fuse, dense_mmd

Test = Callable[[np.ndarray, np.ndarray], float]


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
    test = {"dense FUSE": dense_fuse, "dense MMD": dense_mmd}[tool]
    return lambda x, y: test(np, np.vstack([x, y]).astype(np.float32), len(x))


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
