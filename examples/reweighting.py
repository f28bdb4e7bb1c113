"""Weighted events of a gamma-ray telescope: a prescale, a background subtraction, and a reweighting.

python examples/reweighting.py DATA_FOLDER

The folder holds magic04.data, the MAGIC Gamma Telescope data by R. K. Bock (2004, CC BY 4.0,
doi:10.24432/C52C8B). Its events are simulated showers of gamma rays, the signal, and of hadrons.
"""

import argparse
from pathlib import Path

import numpy as np

import flashmmd

COLUMNS = ("length", "width", "size", "conc", "conc1", "asym", "m3long", "m3trans", "alpha", "dist")
SIZE, ALPHA = COLUMNS.index("size"), COLUMNS.index("alpha")


def check(
    title: str, events: np.ndarray, weights: np.ndarray | None, gammas: np.ndarray, seed: int
) -> flashmmd.TestResult:
    """Compare the weighted events with unweighted gamma rays, and print one line."""
    x, y = (dict(zip(COLUMNS, rows.T, strict=True)) for rows in (events, gammas))
    result = flashmmd.compare(x, y, sample_weight=(weights, None), names=("events", "gammas"), rng=seed)
    differing = sum(column.differs for column in result.columns)
    print(f"{title:42} p = {result.pvalue:.4f}   {result.verdict:20} columns that differ: {differing}")
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder with magic04.data")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--report", type=Path, help="write the last comparison's report to this HTML file")
    options = parser.parse_args()

    cells, seed = np.loadtxt(options.data / "magic04.data", delimiter=",", dtype=str), options.seed
    rng = np.random.default_rng(seed)
    gammas, hadrons = (rng.permutation(cells[cells[:, -1] == kind, :-1].astype(float)) for kind in "gh")
    reference, gammas = gammas[:3000], gammas[3000:]

    # A trigger keeps one small shower in five. Each that it keeps then stands for five.
    prescales = np.where(gammas[:, SIZE] < 2.8, 5, 1)
    is_kept = rng.random(len(gammas)) < 1 / prescales
    check("prescaled, without weights", gammas[is_kept], None, reference, seed)
    check("prescaled, with weights", gammas[is_kept], prescales[is_kept], reference, seed)

    # The telescope sees gamma rays and hadrons. Hadrons from an empty patch of sky get negative weights.
    events = np.concatenate([gammas[:3000], hadrons[:2000]])
    is_off_source, order = np.arange(5000) >= 4000, rng.permutation(5000)
    for share in (1, 0.5):
        weights = np.where(is_off_source, -share, 1)
        check(f"{share:.0%} of the background subtracted", events[order], weights[order], reference, seed)

    # Weights from one histogram make that column agree. They are fitted on events that are not tested.
    edges = np.quantile(gammas[:, ALPHA], np.linspace(0, 1, 21)[1:-1])
    (fitted, tested), bins = np.array_split(hadrons, 2), edges.searchsorted
    ratios = np.bincount(bins(gammas[:, ALPHA])) / np.bincount(bins(fitted[:, ALPHA]))
    result = check(
        "hadrons, reweighted in alpha alone", tested, ratios[bins(tested[:, ALPHA])], reference, seed
    )
    print(f"\n{result}")
    if options.report:
        result.to_html(options.report)


if __name__ == "__main__":
    main()
