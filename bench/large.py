"""The near-linear tests at full size: time, memory and p-value, each run in a process of its own.

python bench/large.py [NAME ...]      exits 1 if a time grows over 15 times from 100,000 to 1,000,000 rows
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

import common
import cases
import flashmmd as fm

TESTS = {
    "compare": fm.compare,
    "mmd_fuse, budget": partial(fm.mmd_fuse, max_pairs="auto"),
    **{name: getattr(fm, name) for name in ("ctt", "actt", "mmd_agg_inc", "nystrom_test", "rff_test")},
    "nystrom_test, cheap": partial(fm.nystrom_test, n_bins=32),
    "rff_test, cheap": partial(fm.rff_test, n_bins=32),
}
PROBLEMS = {"shift": partial(cases.shift, size=0.015), "ripple": partial(cases.ripple, amplitude=0.15)}
MOST_GROWTH = 15


def measure(name: str, problem: str, rows: int) -> tuple[float, float, float]:
    x, y = PROBLEMS[problem](np.random.default_rng(0), rows)
    TESTS[name](x[:100], y[:100], rng=0)  # imports
    start = time.perf_counter()
    pvalue = TESTS[name](x, y, rng=0, progress=False).pvalue
    return time.perf_counter() - start, common.peak_bytes() / 1e6, pvalue


def in_own_process(*arguments: object) -> tuple[float, float, float]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def main(names: list[str]) -> int:
    common.print_header("test", "100,000", "1,000,000", "growth", "peak MB", "p, shift", "p, ripple")
    growths = []
    for name in names or TESTS:
        small = in_own_process(name, "shift", 10**5)[0]
        seconds, peak, pvalue = in_own_process(name, "shift", 10**6)
        ripple = in_own_process(name, "ripple", 10**6)[2]
        growths.append(seconds / small)
        cells = f"{small:.2f} s", f"{seconds:.1f} s", f"{growths[-1]:.1f}", f"{peak:,.0f}"
        common.print_row(name, *cells, f"{pvalue:.2g}", f"{ripple:.2g}")
    return int(max(growths) > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
