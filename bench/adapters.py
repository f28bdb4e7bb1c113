"""The alibi-detect and hyppo adapters beside their hosts' own permutation tests.

    python bench/adapters.py [alibi-detect] [hyppo] [--extrapolate]

The environment needs the hosts named, and PyTorch for alibi-detect. In full, the hosts take many minutes.
--extrapolate times each host at two small numbers of permutations and extends the line through them.
"""

import argparse
import functools
import time
import warnings
from collections.abc import Callable

import numpy as np

import common

ROWS, COLUMNS, PERMUTATIONS = 2000, 10, 1000
Test = Callable[[np.ndarray, np.ndarray, int], object]


def alibi_detect_tests() -> tuple[Test, Test]:
    from alibi_detect.cd import MMDDrift as HostDrift

    from flashmmd.integrations.alibi_detect import MMDDrift

    return (
        lambda x, y, count: MMDDrift(x, n_permutations=count).predict(y),
        lambda x, y, count: HostDrift(x, "pytorch", n_permutations=count).predict(y),
    )


def hyppo_tests() -> tuple[Test, Test]:
    from hyppo.ksample import MMD as HostMMD

    from flashmmd.integrations.hyppo import MMD

    # hyppo's default of one worker holds for both.
    return (
        lambda x, y, count: MMD().test(x, y, reps=count, auto=False),
        lambda x, y, count: HostMMD().test(x, y, reps=count, auto=False),
    )


# Each host's tests, and the numbers of permutations from which to extrapolate.
HOSTS = {"alibi-detect": (alibi_detect_tests, (5, 30)), "hyppo": (hyppo_tests, (1, 6))}


def seconds(test: Test, x: np.ndarray, y: np.ndarray, permutations: int) -> float:
    start = time.perf_counter()
    test(x, y, permutations)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hosts", nargs="*", metavar="host", help=f"any of {', '.join(HOSTS)}; by default all")
    parser.add_argument("--extrapolate", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.hosts) - set(HOSTS):
        parser.error(f"unknown host {unknown.pop()}")
    warnings.filterwarnings("ignore", "The number of replications is low")
    x, y = np.random.default_rng(0).standard_normal((2, ROWS, COLUMNS), np.float32)
    print(f"{ROWS:,} v {ROWS:,} rows of {COLUMNS} float32 columns, {PERMUTATIONS:,} permutations")
    common.print_header("host", "adapter", "host's own test", "times faster")
    for name in options.hosts or HOSTS:
        load, (few, more) = HOSTS[name]
        adapter, host = load()
        host(x[:50], y[:50], 2)  # compiles hyppo's loops
        own = np.median([seconds(adapter, x, y, PERMUTATIONS) for _ in range(5)])
        time_host, note = functools.partial(seconds, host, x, y), ""
        if options.extrapolate:
            short, long = time_host(few), time_host(more)
            other = short + (long - short) * (PERMUTATIONS - few) / (more - few)
            note = f", extrapolated from {short:.1f} s for {few} permutations and {long:.1f} s for {more}"
        else:
            other = time_host(PERMUTATIONS)
        common.print_row(name, f"{own:.3f} s", f"{other:,.0f} s{note}", f"{other / own:,.0f}")


if __name__ == "__main__":
    main()
