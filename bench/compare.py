"""The power of `compare`, beside that of `mmd_fuse`.

python bench/compare.py [REPETITIONS]
"""

import functools
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import common
import compare_problems
import flashmmd as fm

warnings.simplefilter("ignore", UserWarning)


def rejection_rates(repetitions: int, name: str) -> np.ndarray:
    rng, draw = np.random.default_rng(list(name.encode())), compare_problems.problems()[name]
    draws = (draw(rng, 500) for _ in range(repetitions))
    options = {"n_resamples": 499, "rng": rng, "n_threads": 1}
    return np.mean(
        [[test(x, y, **options).reject for test in (fm.mmd_fuse, fm.compare)] for x, y in draws], 0
    )


def power(repetitions: int = 200) -> int:
    names, rates = list(compare_problems.problems()), []
    common.print_header("difference", "mmd_fuse", "compare")
    with ProcessPoolExecutor() as pool:
        for name, found in zip(
            names, pool.map(functools.partial(rejection_rates, repetitions), names), strict=True
        ):
            common.print_row(name, *(f"{rate:.2f}" for rate in found))
            rates.append(found)
    common.print_row("mean", *(f"{rate:.2f}" for rate in np.mean(rates, axis=0)))
    return 0


if __name__ == "__main__":
    sys.exit(power(*map(int, sys.argv[1:])))
