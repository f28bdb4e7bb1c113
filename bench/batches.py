"""What permuting batches costs and gains. See docs/calibration.md.

    python bench/batches.py level | power [TRIALS ROWS FILE] | seeds | tails

`power` and `tails` read real data from the folder that FLASHMMD_DATA names. Each exits 1 if it finds a fault.
"""

import functools
import runpy
import sys
import timeit
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy import stats

import common
import cases
import compare_problems
import flashmmd

TESTS = (flashmmd.mmd_fuse, flashmmd.compare)
LEVEL_TRIALS = 400


def sorted_rows(rng: np.random.Generator, m: int, n: int) -> tuple:
    x, y = (own[own[:, 0].argsort()] for own in (rng.normal(size=(m, 2)), rng.normal(size=(n, 2))))
    return x, y, {}


def with_strata(rng: np.random.Generator) -> tuple:
    strata = np.repeat([0, 1, 2, 0, 1, 2], [1203, 601, 350, 410, 777, 1001])
    z = rng.normal(size=(len(strata), 2)) + 2 * strata[:, None]
    return z[:2154], z[2154:], {"strata": strata}


def with_groups(rng: np.random.Generator) -> tuple:
    groups = np.repeat(np.arange(100), rng.integers(20, 80, 100))
    z = rng.normal(size=(len(groups), 2)) + rng.normal(size=(100, 2))[groups]
    return z[groups < 45], z[groups >= 45], {"groups": groups}


def within_a_budget(rng: np.random.Generator) -> tuple:
    return *sorted_rows(rng, 2111, 2079)[:2], {"max_pairs": 200_000}


NULLS = {
    "sorted, 2,112 v 2,112": functools.partial(sorted_rows, m=2112, n=2112),
    "sorted, rows left over, 2,143 v 2,079": functools.partial(sorted_rows, m=2143, n=2079),
    "sorted, 4,001 v 135": functools.partial(sorted_rows, m=4001, n=135),
    "sorted, 4,100 v 20": functools.partial(sorted_rows, m=4100, n=20),
    "three strata": with_strata,
    "100 groups": with_groups,
    "sorted, within a budget": within_a_budget,
}


def null_trial(name: str, seed: int) -> list[float]:
    x, y, options = NULLS[name](np.random.default_rng(seed))
    results = [test(x, y, n_resamples=99, rng=seed, n_threads=1, **options) for test in TESTS]
    assert all("table" in result.engine for result in results)
    return [result.pvalue for result in results]


def level() -> int:
    common.print_header("null", "`mmd_fuse`", "`compare`")
    faults = 0
    with ProcessPoolExecutor(common.processes()) as pool:
        for name in NULLS:
            pvalues = np.array(
                list(pool.map(functools.partial(null_trial, name), range(LEVEL_TRIALS), chunksize=25))
            )
            rejections = np.count_nonzero(pvalues <= 0.05, axis=0)
            faults += sum(stats.binomtest(count, LEVEL_TRIALS, 0.05).pvalue < 0.001 for count in rejections)
            common.print_row(name, *(f"{count / LEVEL_TRIALS:.1%}" for count in rejections))
    return int(faults > 0)


@functools.cache
def problems(file: str) -> dict:
    return runpy.run_path(file)["problems"]()


def power_trial(file: str, rows: int, name: str, seed: int) -> list[bool]:
    """The problems are set for about 500 rows, so some rows change sample to keep the power in the middle."""
    rng = np.random.default_rng(seed)
    x, y = (rng.permutation(own) for own in problems(file)[name](rng, rows))
    swapped = round(rows * (1 - (500 / rows) ** 0.5) / 2)
    x, y = np.concatenate([y[:swapped], x[swapped:]]), np.concatenate([x[:swapped], y[swapped:]])
    options = {"n_resamples": 499, "rng": seed, "n_threads": 1}
    return [
        test(x, y, permute=permute, **options).reject for test in TESTS for permute in ("rows", "batches")
    ]


def power(trials: str = "100", rows: str = "1600", file: str = compare_problems.__file__) -> int:
    """`file` defines problems(), as compare_problems.py does."""
    common.print_header("difference", "`mmd_fuse`, rows", "batches", "`compare`, rows", "batches")
    found = []
    with ProcessPoolExecutor(common.processes()) as pool:
        for name in (name for name in problems(file) if not name.startswith("null")):
            own = list(pool.map(functools.partial(power_trial, file, int(rows), name), range(int(trials))))
            common.print_row(name, *(f"{rate:.2f}" for rate in np.mean(own, axis=0)))
            found += own
    common.print_row("mean", *(f"{rate:.3f}" for rate in np.mean(found, axis=0)))
    losses = -np.diff(np.array(found, float))[:, ::2]
    print("losses", losses.mean(axis=0).round(3), "with standard errors", stats.sem(losses).round(3))
    return int(losses.mean(axis=0).max() > 0.01)


def seeds() -> int:
    """The spread of a p-value near 0.05 between seeds, on the same rows."""
    x, y = np.random.default_rng(0).normal(size=(2, 10_000, 10))
    shifts = np.linspace(0, 0.03, 31)
    shift = min(
        shifts, key=lambda own: abs(flashmmd.mmd_fuse(x, y + own, rng=0, n_resamples=20_000).pvalue - 0.05)
    )
    common.print_header("permuting", "mean p", "standard deviation")
    for permute in ("rows", "batches"):
        pvalues = [flashmmd.mmd_fuse(x, y + shift, rng=seed, permute=permute).pvalue for seed in range(40)]
        common.print_row(permute, f"{np.mean(pvalues):.3f}", f"{np.std(pvalues, ddof=1):.3f}")
    return 0


def tails() -> int:
    x, y = np.random.default_rng(0).standard_normal((2, 10_000, 10), "f4")
    events, is_signal = cases.higgs(cases.data_folder())
    signal, background = events[is_signal], events[~is_signal]
    calls = {
        "10,000 v 10,000 by rows, 2,000 resamples": functools.partial(
            flashmmd.mmd_fuse, x, y, permute="rows"
        ),
        "10,000 v 10,000 by batches, 100,000 resamples": functools.partial(
            flashmmd.mmd_fuse, x, y, n_resamples=100_000
        ),
    }
    for test in TESTS:
        halves, name = (signal[::2], signal[1::2]), f"`{test.__name__}`, HIGGS signal v"
        calls[f"{name} background, alpha 3e-7"] = functools.partial(test, signal, background, alpha=3e-7)
        for alpha in (3e-7, 0.05):
            calls[f"{name} signal, alpha {alpha:g}"] = functools.partial(
                test, *halves, alpha=alpha, permute="batches"
            )
    common.print_header("call", "seconds", "p")
    times, faults = [], 0
    for name, call in calls.items():
        start = timeit.default_timer()
        result = call(rng=0, progress=False)
        times.append(timeit.default_timer() - start)
        faults += result.reject != ("background" in name)
        common.print_row(name, f"{times[-1]:.3g}", f"{result.pvalue:.2g}")
    return int(faults > 0 or times[1] > 2 * times[0])


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    studies = {study.__name__: study for study in (level, power, seeds, tails)}
    sys.exit(studies[sys.argv[1]](*sys.argv[2:]) if sys.argv[1:] and sys.argv[1] in studies else __doc__)
