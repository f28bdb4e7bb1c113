"""Times a screen of many groups against a control, beside a loop over `mmd_fuse` and pertpy's distance test.

The groups have 40 to 300 rows and the control 6,000, in 30 columns. One group in ten is shifted.
"""

import argparse
import subprocess
import sys
import tempfile
import time

import numpy as np

import flashmmd as fm
from common import peak_bytes, print_header, print_row
from flashmmd._stats.multiplicity import benjamini_hochberg

GROUPS = 300
CONTROL_ROWS = 6000
COLUMNS = 30
SHIFT = 0.12  # This moves every column so far that the smaller groups are hard to find.
# pertpy keeps a matrix of all distances for each group, of 300 MB here. So it gets few, and few permutations.
PERTPY_GROUPS = 3
PERTPY_PERMUTATIONS = (2, 12)
PERTPY = """
import sys, time, anndata, numpy as np, pandas as pd, pertpy
saved = np.load(sys.argv[1])
obs = pd.DataFrame({"by": pd.Categorical(saved["by"].astype(str))}, np.arange(len(saved["by"])).astype(str))
adata = anndata.AnnData(obs=obs, obsm={"X_pca": saved["rows"]})
for permutations in map(int, sys.argv[2:]):
    start = time.perf_counter()
    pertpy.tl.DistanceTest("edistance", permutations)(adata, "by", "0", show_progressbar=False)
    print(time.perf_counter() - start)
"""


def screen(groups):
    rng = np.random.default_rng(0)
    by = np.repeat(np.arange(1 + groups), [CONTROL_ROWS, *rng.integers(40, 301, groups)])
    rows = rng.standard_normal((len(by), COLUMNS), np.float32)
    rows[by % 10 == 1] += SHIFT
    return rows, by


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def report(name, differs, seconds, memory=""):
    is_shifted = np.arange(1, 1 + len(differs)) % 10 == 1
    found = f"{np.sum(differs & is_shifted)} of {is_shifted.sum()}"
    print_row(name, f"{len(differs):,}", f"{seconds:.2f}", found, np.sum(differs & ~is_shifted), memory)


def run_ours(groups):
    rows, by = screen(groups)
    fm.compare_groups(rows[:6400], by[:6400], 0, rng=0)
    result, seconds = timed(lambda: fm.compare_groups(rows, by, 0, rng=0))
    differs = np.array([group.differs for group in result.groups])
    report(
        "`compare_groups`",
        differs,
        seconds,
        f"{peak_bytes() / 1e6:.0f}, with {rows.nbytes / 1e6:.0f} of rows",
    )


def run_loop():
    rows, by = screen(GROUPS)
    control, *others = np.split(rows, np.flatnonzero(np.diff(by)) + 1)
    pvalues, seconds = timed(lambda: [fm.mmd_fuse(control, other, rng=0).pvalue for other in others])
    report("a loop over `mmd_fuse`", benjamini_hochberg(np.array(pvalues)) <= 0.05, seconds)


def run_pertpy(python):
    rows, by = screen(PERTPY_GROUPS)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/screen.npz", rows=rows, by=by)
        counts = PERTPY_PERMUTATIONS[:1] + PERTPY_PERMUTATIONS  # The first run compiles.
        printed = subprocess.check_output([python, "-c", PERTPY, f"{folder}/screen.npz", *map(str, counts)])
    slope, start = np.polyfit(PERTPY_PERMUTATIONS, list(map(float, printed.split()[-2:])), 1)
    seconds = (start + 1000 * slope) * GROUPS / PERTPY_GROUPS
    print_row("pertpy's E-test with 1,000 permutations, extrapolated", GROUPS, f"{seconds:,.0f}", "", "", "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pertpy", metavar="PYTHON", help="one with pertpy, filelock and statsmodels<0.15")
    parser.add_argument("--only", type=int, metavar="GROUPS", help="time only compare_groups, on so many")
    options = parser.parse_args()
    if options.only:
        run_ours(options.only)
    else:
        print_header("test", "groups", "seconds", "shifted groups found", "false alarms", "peak MB")
        for groups in (GROUPS, 10 * GROUPS):  # A process of its own shows each one's memory.
            subprocess.run([sys.executable, __file__, "--only", str(groups)], check=True)
        run_loop()
        if options.pertpy:
            run_pertpy(options.pertpy)
