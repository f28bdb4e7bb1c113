"""The power and speed of `compare`, beside those of `mmd_fuse`.

python bench/compare.py power [REPETITIONS]
python bench/compare.py speed                    exits 1 if it takes over 4 times as long at 10,000 v 10,000
"""

import functools
import sys
import timeit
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


def speed() -> int:
    rng, ratios = np.random.default_rng(0), {}
    common.print_header("rows", "columns", "mmd_fuse", "compare", "ratio")
    for rows, columns in [(500, 10), (2000, 10), (10_000, 10), (10_000, 784)]:
        x, y = rng.standard_normal((2, rows, columns), np.float32)
        fuse, compare = (
            min(timeit.repeat(functools.partial(test, x, y, rng=0), number=1, repeat=2 if rows > 2000 else 5))
            for test in (fm.mmd_fuse, fm.compare)
        )
        ratios[rows, columns] = compare / fuse
        common.print_row(
            f"{rows:,} v {rows:,}", columns, f"{fuse:.3g} s", f"{compare:.3g} s", f"{compare / fuse:.1f}"
        )
    return int(max(ratio for (rows, _), ratio in ratios.items() if rows == 10_000) > 4)


if __name__ == "__main__":
    sys.exit({"power": power, "speed": speed}[sys.argv[1]](*map(int, sys.argv[2:])))
