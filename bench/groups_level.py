"""The false alarms of `compare_groups` on real and awkward nulls, for docs/calibration.md.

Each trial draws alike groups, and makes three calls with the default options: without a control, with the
first group as the control, and without a control once the last group is shifted. It needs the data folder.
"""

import argparse
import re
import warnings
import zlib

import numpy as np
import pandas as pd

import flashmmd as fm
from common import print_header, print_row
from level.nulls import NULLS

ALPHA = 0.05
SIZES = (70, 12, 16, 20, 24, 20)
SHIFT = 2  # The planted group moves by this many standard deviations in every column.


def labels(sizes):
    return np.repeat(np.arange(len(sizes)), sizes)


def drawn(null, sizes=SIZES):
    """Return a null that cuts random rows of one of the main study's into groups."""
    return lambda rng: (NULLS[null].draw(rng, sum(sizes), 0).rows, labels(sizes), {})


def wine_table(rng):
    """As an array, the two columns of sulphur would hide a shift in the others."""
    rows, by, design = drawn("wine")(rng)
    return pd.DataFrame(rows).add_prefix("column "), by, design


def adult_table(rng):
    return NULLS["Adult"].draw(rng, sum(SIZES), 0).table.reset_index(drop=True), labels(SIZES), {}


def with_ids(rng):
    by = labels(SIZES)
    table = pd.DataFrame(rng.normal(size=(len(by), 3)), columns=list("abc"))
    table["row"], table["cell"] = np.arange(len(by)), [f"cell {code}" for code in rng.permutation(len(by))]
    table["trial"] = np.concatenate([np.arange(size) for size in SIZES])
    table["time"] = np.datetime64("2024-01-01T00") + np.arange(len(by))
    return table, by, {}


def copies(rng):
    by = labels(SIZES)
    rows = np.repeat(np.arange(len(by)), rng.choice([1, 2, 4], len(by), p=[0.7, 0.2, 0.1]))
    rows = rng.permutation(rows)
    return rng.normal(size=(len(by), 3))[rows], by[rows], {}


def series(correlation, dependent=slice(None), sizes=(300, 150, 150, 150)):
    """Return a null whose groups are stretches of one autoregressive series, or some of them are."""

    def draw(rng):
        by = labels(sizes)
        z = rng.normal(size=(len(by), 3))
        for row in np.flatnonzero(np.isin(by, np.arange(len(sizes))[dependent]))[1:]:
            z[row] = correlation * z[row - 1] + np.sqrt(1 - correlation**2) * z[row]
        return z, by, {}

    return draw


def strata(rng):
    """The sites differ, and each group draws on them in shares of its own."""
    site = np.concatenate([rng.choice(4, size, p=rng.dirichlet([3] * 4)) for size in SIZES])
    return rng.normal(size=(len(site), 3)) + 1.5 * site[:, None], labels(SIZES), {"strata": site}


def clusters(is_named):
    """Return a null with clusters of 1 to 9 rows, stored together, which share half their variance."""

    def draw(rng):
        group = labels((60, 40, 40, 40))
        cluster = np.repeat(np.arange(len(group)), rng.integers(1, 10, len(group)))
        z = rng.normal(size=(len(group), 3))[cluster] + rng.normal(size=(len(cluster), 3))
        return z, group[cluster], {"groups": cluster} if is_named else {}

    return draw


CASES = {
    "HIGGS": drawn("HIGGS"),
    "MAGIC": drawn("MAGIC"),
    "MNIST": drawn("MNIST"),
    "wine, as a table": wine_table,
    "Adult, as a table": adult_table,
    "90% duplicates": drawn("90% duplicates"),
    "Cauchy": drawn("Cauchy, 600 rows"),
    "HIGGS, groups of 3 to 600 rows": drawn("HIGGS", (600, 520, 3, 12)),
    "MAGIC, 16 groups": drawn("MAGIC", (60, *[8] * 15)),
    "ids, row numbers and time stamps": with_ids,
    "30% of rows logged again": copies,
    "stretches of AR(0.5)": series(0.5),
    "AR(0.8) in one group only": series(0.8, slice(1, 2)),
    "seven short stretches of AR(0.9)": series(0.9, sizes=[150] * 7),
    "clusters, not named": clusters(False),
    "clusters, in `groups=`": clusters(True),
    "confounded, with `strata=`": strata,
}


def planted(data, is_shifted):
    if isinstance(data, pd.DataFrame):
        names = [name for name in data.select_dtypes("number") if name not in ("row", "trial")]
        return data.astype(dict.fromkeys(names, float)).apply(
            lambda column: column + SHIFT * column.std() * is_shifted if column.name in names else column
        )
    rows = data.reshape(len(data), -1).astype(np.float64)
    return rows + SHIFT * np.minimum(rows.std(axis=0), 3 * np.median(rows.std(axis=0))) * is_shifted[:, None]


def trial(draw, rng):
    """Return one draw of each column of the table."""
    data, by, design = draw(rng)
    overall = fm.compare_groups(data, by, **design, rng=rng)
    screen = fm.compare_groups(data, by, 0, **design, rng=rng)
    shifted = fm.compare_groups(planted(data, by == by.max()), by, **design, rng=rng)
    named = [group.name for group in shifted.groups if group.differs]
    is_found = str(by.max()) in named
    alone = np.mean([group.pvalue <= ALPHA for group in screen.groups if not group.untested] or [0])
    return overall.reject, alone, screen.reject, (len(named) - is_found) / max(len(named), 1), is_found


def far_tail(rng, groups=400):
    """Return the p-values of a screen in which no group differs."""
    data, by, _ = drawn("d = 1", (4000, *rng.integers(10, 100, groups)))(rng)
    return [
        group.pvalue
        for group in fm.compare_groups(np.c_[data, rng.exponential(size=len(by))], by, 0, rng=rng).groups
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--screens", type=int, default=5, help="of 400 alike groups each")
    parser.add_argument("--nulls", default="", help="a regular expression")
    options = parser.parse_args()
    warnings.simplefilter("ignore", fm.FlashmmdWarning)
    print_header("null", "k-sample", "one group", "any group", "false among named", "planted one named")
    rates = []
    for name, draw in CASES.items():
        if re.search(options.nulls, name):
            rngs = (np.random.default_rng([zlib.crc32(name.encode()), at]) for at in range(options.trials))
            rates.append(100 * np.mean([trial(draw, rng) for rng in rngs], axis=0))
            print_row(name, *(f"{rate:.1f}" for rate in rates[-1]))
    print_row("all", *(f"{rate:.1f}" for rate in np.mean(rates, axis=0)))
    pvalues = np.ravel([far_tail(np.random.default_rng(at)) for at in range(options.screens)])
    for level in (0.05, 0.01, 0.001) * bool(options.screens):
        print(f"{np.count_nonzero(pvalues <= level)} of {len(pvalues):,} p-values are at most {level}.")


if __name__ == "__main__":
    main()
