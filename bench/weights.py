"""The level and power of the tests with weights, and what weights cost. See docs/calibration.md.

    python bench/weights.py level [TRIALS [PATTERN]] | power [TRIALS] | speed

`level` reads real data from the folder that FLASHMMD_DATA names, and exits 1 if a rate is clearly above 7%.
"""

import functools
import re
import sys
import timeit
import warnings

import numpy as np
from scipy import stats

import common
import flashmmd
import weighted_nulls

TESTS = (flashmmd.compare, flashmmd.mmd_fuse, flashmmd.mmd_agg, flashmmd.mmd_test, flashmmd.energy_test)
NAMES = ["compare", "any column", *(test.__name__ for test in TESTS[1:])]
HIGHEST_LEVEL = 0.07
CHEAP_FACTOR = 4  # mmd_test is the cheapest, and gets this many times the trials.


def rejections(null, trials: int, first_seed: int) -> tuple[dict[str, list[bool]], list]:
    """Return each test's rejections, and one result for each trial that was not refused."""
    outcomes, accepted = {name: [] for name in NAMES}, []
    for trial in range(CHEAP_FACTOR * trials):
        x, y, options = null(np.random.default_rng(seed := first_seed + trial))
        try:
            for test in TESTS if trial < trials else [flashmmd.mmd_test]:
                result = test(x, y, **options, n_resamples=199, rng=seed, n_threads=1)
                outcomes[test.__name__].append(result.reject)
                if test is flashmmd.compare:
                    outcomes["any column"].append(any(column.differs for column in result.columns))
        except ValueError as error:
            if not re.search("too heavy a tail|a test with weights needs", str(error)):
                raise
        else:
            accepted.append(result)
    return outcomes, accepted


def rate(outcomes: list[bool]) -> str:
    return f"{sum(outcomes)}/{len(outcomes)}"


def level(trials: str = "50", pattern: str = "") -> bool:
    common.print_header("null", "trials", "effective rows", "refused", "cannot tell", *NAMES)
    nulls, measured = weighted_nulls.SYNTHETIC | weighted_nulls.REAL | weighted_nulls.UNCOVERED, []
    for number, (name, null) in enumerate(nulls.items()):
        if re.search(pattern, name):
            outcomes, accepted = rejections(null, int(trials), number * 10**6)
            sizes = [min(result.effective_sample_sizes) for result in accepted]
            drawn, untold = CHEAP_FACTOR * int(trials), sum(r.verdict == "cannot tell" for r in accepted)
            size = f"{np.median(sizes):.0f}" if sizes else ""
            shares = f"{1 - len(accepted) / drawn:.0%}", f"{untold / drawn:.0%}"
            common.print_row(name, trials, size, *shares, *map(rate, outcomes.values()))
            measured.append(outcomes)
    pooled = [[outcome for own in measured for outcome in own[name]] for name in NAMES]
    common.print_row("all of the above", "", "", "", "", *map(rate, pooled))
    cells = pooled + [cell for own in measured for cell in own.values()]
    return all(stats.binom.sf(sum(cell) - 1, len(cell), HIGHEST_LEVEL) > 0.01 / len(cells) for cell in cells)


def power(trials: str = "100") -> bool:
    """Hold the weighted test against the exact one on as many unweighted rows, and on rows kept by weight."""
    common.print_header("weights", "mmd_fuse with weights", "as many unweighted rows", "rows kept by weight")
    for name in (
        "importance weights, shift 0.5",
        "importance weights, shift 1",
        "lognormal weights, sigma 1.5",
    ):
        outcomes = []
        for seed in range(int(trials)):
            rng = np.random.default_rng(seed)
            x, y, options = weighted_nulls.SYNTHETIC[name](rng)
            weights, y = options["sample_weight"][0], y + 0.13
            fuse = functools.partial(flashmmd.mmd_fuse, y=y, n_resamples=199, rng=seed, n_threads=1)
            plain = rng.normal(size=(round(weights.sum() ** 2 / np.square(weights).sum()), 3))
            kept = x[rng.random(len(x)) * weights.max() < weights]
            try:
                weighted = fuse(x, **options)
            except ValueError:  # The tail is too heavy.
                continue
            outcomes.append([weighted.reject, fuse(plain).reject, fuse(kept).reject])
        common.print_row(name, *map(rate, np.transpose(outcomes)))
    return True


def speed() -> bool:
    common.print_header("20,000 v 20,000, d = 10", "seconds", "with weights")
    rng = np.random.default_rng(0)
    (x, y), weights = rng.normal(size=(2, 20_000, 10)), rng.exponential(size=20_000)
    for test in TESTS[:2]:
        calls = (functools.partial(test, x, y, sample_weight=(own, None), rng=0) for own in (None, weights))
        common.print_row(
            test.__name__, *(f"{min(timeit.repeat(call, number=1, repeat=3)):.2f}" for call in calls)
        )
    return True


if __name__ == "__main__":
    warnings.simplefilter("ignore", flashmmd.FlashmmdWarning)
    study = {"level": level, "power": power, "speed": speed}.get(sys.argv[1] if sys.argv[1:] else "")
    sys.exit(not study(*sys.argv[2:]) if study else __doc__)
