"""The level of every test and engine, on real and awkward nulls. See docs/calibration.md.

Prints that page's tables, and exits 1 if a verdict fails. FLASHMMD_DATA names the folder of real data.
"""

import argparse
import re
import sys
from collections import Counter
from pathlib import Path

import common  # noqa: F401
import cases
from level import plan, tables, trials, verdicts
from level.candidates import CANDIDATES, missing_tests
from level.nulls import NULLS

_SAVED = Path(__file__).resolve().parents[1] / "build" / "calibration.jsonl"


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", default="", metavar="REGEX", help="run only the tests that match")
    parser.add_argument("--nulls", default="", metavar="REGEX", help="run only the nulls that match")
    parser.add_argument("--scale", type=float, default=1, help="multiply the trials of each cell")
    parser.add_argument("--workers", type=int, default=2, help="single-threaded processes (default 2)")
    parser.add_argument("--file", type=Path, default=_SAVED, help="where the p-values are saved")
    saved = parser.add_mutually_exclusive_group()
    saved.add_argument("--resume", action="store_true", help="keep the saved trials, and add those missing")
    saved.add_argument("--table", action="store_true", help="run nothing; print the saved run's tables")
    saved.add_argument("--replan", action="store_true", help="run nothing; set trials.csv by the saved costs")
    return parser


def main(arguments: list[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    if missing := missing_tests(CANDIDATES.values()):
        sys.exit(f"FAILED: add {', '.join(missing)} to bench/level/candidates.py.")
    if options.replan:
        plan.rewrite(trials.load(options.file))
        return 0
    tests = [test for test in CANDIDATES if re.search(options.tests, test)]
    nulls = [null for null in NULLS if re.search(options.nulls, null)]
    if not (tests and nulls and options.scale > 0):
        sys.exit(f"Nothing to run. The tests are {list(CANDIDATES)}, and the nulls are {list(NULLS)}.")
    counts = plan.trial_counts(tests, nulls, options.scale)
    if not options.table:
        if cases.data_folder() is None and any(NULLS[null].is_real for null in nulls):
            sys.exit("Set FLASHMMD_DATA to the folder of real data, or choose other --nulls.")
        if not options.resume:
            options.file.unlink(missing_ok=True)
        trials.run_missing(counts, options.file, options.workers)

    found = {cell: outcomes for cell, outcomes in trials.load(options.file).items() if cell in counts}
    if short := [cell for cell, count in counts.items() if cell not in found or found[cell].trials < count]:
        sys.exit(f"{options.file} lacks trials of {len(short)} cells. Use --resume, or that run's options.")
    failures = verdicts.failures(found)
    print(tables.render(found, failures))
    if not options.table:
        for warning, count in Counter(w for o in found.values() for w in o.warnings).most_common():
            print(f"{count:,} trials gave {warning}", file=sys.stderr)
    for test, null, reason in failures:
        print(f"FAILED: {test or 'all tests'} on {null or 'all nulls'}: {reason}", file=sys.stderr)
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
