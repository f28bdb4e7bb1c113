"""How often the default verdict is right on data as people have them. See docs/calibration.md.

    python bench/verdicts.py [TRIALS [REGEX]]

The cases are in tests/verdict_cases.py, and FLASHMMD_DATA names the folder of real data. It exits 1 if
samples that are alike differ in clearly over 10% of the trials, or a difference is found in under 80%.
"""

import functools
import re
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy import stats

import common
import cases
import flashmmd
import verdict_cases as known

MOST_FALSE, LEAST_FOUND = 0.1, 0.8


@functools.cache
def sections() -> dict[str, dict]:
    alike, different = known.real_cases(cases.data_folder())
    return {
        "alike": known.ALIKE | alike | known.ALIKE_TABLES,
        "different": known.DIFFERENT | known.DIFFERENT_TABLES | known.BLIND_SPOTS | different,
        "no column differs": known.NO_COLUMN_DIFFERS,
    }


def trial(section: str, name: str, seed: int) -> list[bool]:
    """Whether `compare` finds a difference, whether it cannot tell, and whether `mmd_fuse` finds one."""
    x, y, options = sections()[section][name](np.random.default_rng(seed))
    result = flashmmd.compare(x, y, rng=seed, n_threads=1, **options)
    if section == "no column differs":
        return [any(column.differs for column in result.columns)]
    found = [result.reject, result.verdict == "cannot tell"]
    if section == "alike" and isinstance(x, np.ndarray):
        found.append(flashmmd.mmd_fuse(x, y, rng=seed, n_threads=1, **options).reject)
    return found


def main(trials: str = "40", pattern: str = "") -> int:
    headers = {
        "alike": ("`compare` rejects", "cannot tell", "`mmd_fuse` rejects"),
        "different": ("`compare` finds it", "cannot tell"),
        "no column differs": ("one is named",),
    }
    faults = 0
    with ProcessPoolExecutor(common.processes()) as pool:
        for section, header in headers.items():
            common.print_header(section, *header)
            for name in filter(re.compile(pattern).search, sections()[section]):
                counts = np.sum(
                    list(pool.map(functools.partial(trial, section, name), range(int(trials)))), axis=0
                )
                common.print_row(name, *map(str, counts), *[""] * (len(header) - len(counts)))
                if section == "different":
                    faults += counts[0] < LEAST_FOUND * int(trials)
                else:
                    faults += stats.binom.sf(counts[::2].max() - 1, int(trials), MOST_FALSE) < 0.01
    return int(faults > 0)


if __name__ == "__main__":
    warnings.simplefilter("ignore", flashmmd.FlashmmdWarning)
    sys.exit(main(*sys.argv[1:]))
