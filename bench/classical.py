"""The figures in docs/calibration.md and docs/choosing.md.

python bench/classical.py heller     power of the Heller-Heller test's options
python bench/classical.py speed      CPU seconds on one thread
python bench/classical.py errors     the scores' standard errors over their simulated deviations
"""

import itertools
import sys
import time
from functools import partial

import numpy as np

import common
import flashmmd as fm

PROBLEMS = {
    "mixture": partial(fm.datasets.gaussian_mixture, 500, std=1.6),
    "uniform, d = 1": partial(fm.datasets.perturbed_uniform, 500, d=1, amplitude=0.3),
    "uniform, d = 2": partial(fm.datasets.perturbed_uniform, 500, d=2, amplitude=0.6),
    "shift, d = 10": lambda rng: (rng.normal(size=(500, 10)), rng.normal(0.07, size=(500, 10))),
}


def heller() -> None:
    common.print_header("options", *PROBLEMS)
    for univariate, combine in itertools.product(("ad", "ks"), ("max", "sum")):
        test = partial(fm.heller_test, univariate=univariate, combine=combine, n_resamples=199)
        rates = [
            np.mean([test(*draw(rng=np.random.default_rng(trial)), rng=trial).reject for trial in range(200)])
            for draw in PROBLEMS.values()
        ]
        common.print_row(f"{univariate}, {combine}", *(f"{rate:.2f}" for rate in rates))


def speed() -> None:
    sizes = (500, 5_000, 20_000)
    common.print_header("test", *(f"{rows:,}" for rows in sizes))
    for test in (fm.heller_test, fm.distance_test, fm.energy_test):
        seconds = []
        for rows in sizes:
            x, y = np.random.default_rng(0).normal(size=(2, rows, 10))
            start = time.process_time()
            test(x, y, rng=0, n_threads=1)
            seconds.append(time.process_time() - start)
        common.print_row(test.__name__, *(f"{each:.2g}" for each in seconds))


def errors() -> None:
    shifts, rng = (0, 0.1, 0.3, 1), np.random.default_rng(0)
    mixing = rng.normal(size=(32, 32)) / np.sqrt(32)
    common.print_header("score", *(f"shift {shift}" for shift in shifts))
    for score in (fm.kid, fm.cmmd):
        ratios = []
        for shift in shifts:
            found = [
                score(*(np.maximum(rng.normal(mean, size=(300, 32)) @ mixing, 0) for mean in (0, shift)))
                for _ in range(400)
            ]
            typical = np.sqrt(np.mean([each.standard_error**2 for each in found]))
            ratios.append(typical / np.std([each.value for each in found], ddof=1))
        common.print_row(score.__name__, *(f"{ratio:.2f}" for ratio in ratios))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        {"heller": heller, "speed": speed, "errors": errors}[name]()
