"""Runs the fuzz drivers for a bounded time. A case depends only on its driver, the seed and its number."""

import argparse
import ctypes
import itertools
import multiprocessing
import signal
import sys
import time
import traceback
import warnings

from . import capsules, command, files, machine, monitor_file, native, native_table  # noqa: F401
from .case import run_case

# Each group has an equal share of the time for each unit of its weight.
_GROUPS = ((native, 8), (files, 6), (command, 3), (monitor_file, 2), (machine, 0.5), (capsules, 0.5))
_HANG_SECONDS = 60
_MOST_FAILURES = 5  # of one driver

_SHARES = {
    driver: weight / len(group.DRIVERS) / sum(weight for _, weight in _GROUPS)
    for group, weight in _GROUPS
    for driver in group.DRIVERS
}
_DRIVERS = {driver.__name__: driver for driver in _SHARES}


def _report(driver, seed, number, cause):
    print(f"{cause}\nFAILED. Replay with: {driver.__name__} --seed {seed} --case {number}\n", flush=True)


def _run_cases(driver, seed, numbers, seconds, current):
    warnings.simplefilter("error")
    deadline, places = time.monotonic() + seconds, set()
    for current.value in numbers:
        signal.alarm(_HANG_SECONDS)
        try:
            run_case(driver, seed, current.value)
        except Exception as error:
            place = tuple(
                (frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)
            )
            if place not in places:
                places.add(place)
                _report(driver, seed, current.value, traceback.format_exc(-4).strip())
        if time.monotonic() > deadline or len(places) == _MOST_FAILURES:
            break
    sys.exit(2 if places else 0)  # the sanitizers exit with 1


def _passes(driver, seed, case, seconds):
    """In a process of its own, so that a crash or a hang is reported with its case."""
    context = multiprocessing.get_context("fork")
    current = context.RawValue(ctypes.c_int64)
    numbers = itertools.count() if case is None else [case]
    process = context.Process(target=_run_cases, args=(driver, seed, numbers, seconds, current))
    process.start()
    process.join()
    if process.exitcode not in (0, 2):
        cause = "It hung." if process.exitcode == -signal.SIGALRM else f"It died ({process.exitcode})."
        _report(driver, seed, current.value, cause)
    if case is None:
        print(f"{driver.__name__}: {current.value + 1:,} cases", flush=True)
    return process.exitcode == 0


def main():
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("drivers", nargs="*", help=f"by default all: {', '.join(_DRIVERS)}")
    parser.add_argument("--seconds", type=float, default=180, help="in all (default: 180)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--case", type=int, help="run only the case of this number")
    options = parser.parse_args()
    if unknown := set(options.drivers) - set(_DRIVERS):
        parser.error(f"there is no driver {', '.join(sorted(unknown))}")
    if undriven := native.undriven_entry_points():
        sys.exit(f"tests/fuzz/native.py needs a driver for {', '.join(undriven)}.")
    chosen = [_DRIVERS[name] for name in options.drivers or _DRIVERS]
    unit = options.seconds / sum(_SHARES[driver] for driver in chosen)
    passed = [_passes(driver, options.seed, options.case, unit * _SHARES[driver]) for driver in chosen]
    sys.exit(not all(passed))


main()
