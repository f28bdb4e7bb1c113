"""Compress Then Test against the `goodpoints` package, at equal settings.

python bench/thinning.py speed      exits 1 unless twice as fast on one thread
python bench/thinning.py power      exits 1 if over 2.5 standard errors less powerful, on the same samples
"""

import sys
import time
from functools import partial

import numpy as np

import common
import flashmmd as fm

COLUMNS, BANDWIDTH, RESAMPLES, TRIALS = 10, 4.0, 39, 300


def samples(rows: int, shift: float = 0.0, seed: int = 0) -> np.ndarray:
    z = np.random.default_rng(seed).normal(size=(2, rows, COLUMNS))
    z[1, :, 0] += shift
    return z


def ours(x: np.ndarray, y: np.ndarray, g: int, seed: int = 0, threads: int | None = 1) -> float:
    kernel = fm.Gaussian(BANDWIDTH)
    return fm.ctt(x, y, kernel, compression=g, n_resamples=RESAMPLES, rng=seed, n_threads=threads).reject


def theirs(x: np.ndarray, y: np.ndarray, g: int, seed: int = 0) -> float:
    """Its kernel is exp(-(distance / lam)²), and it returns a probability of rejection."""
    from goodpoints.ctt import ctt

    return ctt(x, y, g, B=RESAMPLES, lam=2**0.5 * BANDWIDTH, null_seed=seed, statistic_seed=seed + 1).rejects


def seconds(run: partial) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def speed() -> int:
    ratios = []
    for test in ours, theirs:
        test(*samples(1024), 0)
    common.print_header("rows per sample", "compression", "goodpoints", "one thread", "ratio", "all threads")
    for rows, g in (16_384, 4), (32_000, 4), (65_536, 4), (262_144, 2):
        data = (*samples(rows), g)
        reference, alone = seconds(partial(theirs, *data)), seconds(partial(ours, *data))
        together = seconds(partial(ours, *data, threads=None))
        ratios.append(reference / alone)
        common.print_row(
            f"{rows:,}", g, f"{reference:.2f} s", f"{alone:.2f} s", f"{ratios[-1]:.1f}", f"{together:.2f} s"
        )
    return int(min(ratios) < 2)


def power() -> int:
    failed = False
    common.print_header("rows per sample", "compression", "shift", "goodpoints", "ctt", "difference")
    for rows, g, shift in (4096, 0, 0.11), (4096, 2, 0.08), (6000, 1, 0.07):
        found = np.array(
            [
                [test(*samples(rows, shift, seed), g, seed) for test in (theirs, ours)]
                for seed in range(TRIALS)
            ]
        )
        gain = found[:, 1] - found[:, 0]
        error = gain.std(ddof=1) / TRIALS**0.5
        rates = (f"{rate:.2f}" for rate in found.mean(axis=0))
        common.print_row(f"{rows:,}", g, shift, *rates, f"{gain.mean():+.2f} ± {error:.2f}")
        failed |= gain.mean() < -2.5 * error
    return int(failed)


if __name__ == "__main__":
    sys.exit({"speed": speed, "power": power}[sys.argv[1]](*sys.argv[2:]))
