"""Null rejection rates of every test at alpha = 0.05. A learned test trains once, and is retested.

python bench/levels.py [NAME ...]      exits 1 if an exact test is over 3.3 standard errors too high
"""

import sys
from functools import partial

import numpy as np

import common
import cases
import entries
import flashmmd as fm

ALPHA, ROWS, TRIALS, RESAMPLES = 0.05, 60, 1000, 99
NULLS = ("continuous", "tied", "unequal", "sorted")


def main(names: list[str]) -> int:
    error, failed = np.sqrt(ALPHA * (1 - ALPHA) / TRIALS), False
    print(f"{TRIALS} trials, standard error {error:.4f}")
    common.print_header("test", *NULLS)
    for name, test in entries.find(names).items():
        rates = []
        for null in NULLS:
            first = test(*cases.NULLS[null](np.random.default_rng(0), 2 * ROWS), rng=0)
            repeated = partial(getattr(first, "retest", test), n_resamples=RESAMPLES)
            seed = int.from_bytes((name + null).encode(), "little")
            rates.append(
                fm.power(repeated, partial(cases.NULLS[null], n=ROWS), n_trials=TRIALS, rng=seed).power
            )
        common.print_row(name, *(f"{rate:.3f}" for rate in rates))
        failed |= "asymptotic" not in str(first) and max(rates) > ALPHA + 3.3 * error
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
