"""How many trials each cell gets. The counts are fixed in trials.csv, so that a run is repeatable."""

import csv
import math
import statistics
from pathlib import Path

from .candidates import CANDIDATES
from .nulls import NULLS

FEWEST_TRIALS = 5  # with fewer, a cell that always rejects would pass
CONTROL_NULL, CONTROL_TRIALS = "d = 1", 1000
_FILE = Path(__file__).with_name("trials.csv")
_CPU_SECONDS = 36 * 60


def trial_counts(tests, nulls, scale):
    """A cell that the file lacks gets the fewest. The controls always run, and in full."""
    with _FILE.open(newline="") as file:
        fixed = {row["test"]: row for row in csv.DictReader(file)}
    plan = {}
    for test, candidate in CANDIDATES.items():
        if candidate.is_control:
            plan[test, CONTROL_NULL] = CONTROL_TRIALS
        elif test in tests:
            for null in nulls:
                plan[test, null] = math.ceil(scale * int(fixed.get(test, {}).get(null, FEWEST_TRIALS)))
    return plan


def _cost(outcomes):
    """The slowest call may also have imported a package."""
    return statistics.fmean(sorted(outcomes.seconds)[:-1] or outcomes.seconds)


def rewrite(found):
    """Trials in proportion to 1 / sqrt(cost) give the least total variance for the time."""
    tests = [test for test, candidate in CANDIDATES.items() if not candidate.is_control]
    cells = [(test, null) for test in tests for null in NULLS]
    if unmeasured := [cell for cell in cells if cell not in found]:
        raise SystemExit(
            f"The saved run has no cost for {unmeasured[0]}. Run every test on every null first."
        )
    costs = {cell: _cost(found[cell]) for cell in cells}

    def count(cell, factor):
        wanted = 0 if found[cell].refusals else factor * CANDIDATES[cell[0]].effort / costs[cell] ** 0.5
        return max(FEWEST_TRIALS, int(float(f"{wanted:.2g}")))

    factor = 100.0
    while sum(count(cell, factor) * costs[cell] for cell in cells) > _CPU_SECONDS and factor > 0.01:
        factor *= 0.99
    with _FILE.open("w", newline="") as file:
        rows = ([test, *(count((test, null), factor) for null in NULLS)] for test in tests)
        csv.writer(file, lineterminator="\n").writerows([["test", *NULLS], *rows])
