"""Rejection rates under the null at alpha = 0.05.

python bench/calibration.py [REPETITIONS]      exits 1 if one is off by more than 3.3 standard errors
"""

import functools
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import common
import cases
import flashmmd

ALPHA, ROWS, RESAMPLES = 0.05, 50, 199
TESTS = {
    "mmd_test": flashmmd.mmd_test,
    "mmd_fuse": flashmmd.mmd_fuse,
    "mmd_agg": flashmmd.mmd_agg,
    "mmd_agg, wild": functools.partial(flashmmd.mmd_agg, resampling="wild"),
}


def rejection_rate(test: str, engine: str, repetitions: int, null: str) -> float | None:
    if "wild" in test and null == "unequal":
        return None
    rng = np.random.default_rng(list((test + engine + null).encode()))
    options = {"n_resamples": RESAMPLES, "alpha": ALPHA, "engine": engine, "n_threads": 1, "device": "cpu"}
    results = (TESTS[test](*cases.NULLS[null](rng, ROWS), rng=rng, **options) for _ in range(repetitions))
    return sum(result.reject for result in results) / repetitions


def main(repetitions: int) -> int:
    error, failed = np.sqrt(ALPHA * (1 - ALPHA) / repetitions), False
    print(f"{repetitions} repetitions, standard error {error:.4f}")
    common.print_header("test", "engine", *cases.NULLS)
    with ProcessPoolExecutor() as pool:
        rows = {
            (test, engine): pool.map(
                functools.partial(rejection_rate, test, engine, repetitions), cases.NULLS
            )
            for test in TESTS
            for engine in ("gram", "count")
        }
        for (test, engine), found in rows.items():
            rates = dict(zip(cases.NULLS, found, strict=True))
            common.print_row(
                test, engine, *("" if rate is None else f"{rate:.4f}" for rate in rates.values())
            )
            for null, rate in rates.items():
                excess = 0 if rate is None else (rate - ALPHA) / error
                failed |= excess > 3.3 or (excess < -3.3 and null != "tied")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000))
