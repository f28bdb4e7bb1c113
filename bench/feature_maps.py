"""Seconds and p-values of nystrom_test and rff_test, for a shift of 0.015 in one of 10 normal columns.

python bench/feature_maps.py
"""

import time

import numpy as np

import common
from flashmmd._large.feature_tests import nystrom_test, rff_test

SIZES = (100_000, 1_000_000)


def main() -> None:
    x, y = np.random.default_rng(0).normal(size=(2, SIZES[-1], 10))
    y[:, 0] += 0.015
    common.print_header("test", "n_bins", *(f"{size:,} v {size:,}" for size in SIZES), "p-value of the last")
    for test in (nystrom_test, rff_test):
        test(x[:100], y[:100], rng=0)  # loads SciPy
        for n_bins in (None, 32):
            cells = []
            for size in SIZES:
                start = time.perf_counter()
                result = test(x[:size], y[:size], n_bins=n_bins, rng=0)
                cells.append(f"{time.perf_counter() - start:.2f} s")
            common.print_row(f"`{test.__name__}`", str(n_bins), *cells, f"{result.pvalue:.4f}")


if __name__ == "__main__":
    main()
