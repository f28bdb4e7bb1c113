"""Power against seconds at 100,000 v 100,000 rows, for the near-linear tests, the full test and subsampling.

python bench/frontier.py power RESULTS       about 25 minutes; saves as it goes, and resumes
python bench/frontier.py seconds RESULTS     one run of each with its defaults; needs an idle machine
python bench/frontier.py draw RESULTS PICTURE

Power is measured with fewer resamples than the default, which changes little but the time.
"""

import json
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import common
import cases
import flashmmd as fm
import oracle

ROWS, TRIALS, RESAMPLES, ALPHA = 100_000, 40, 399, 0.05
SHIFT, AMPLITUDE = 0.015, 0.2
PROBLEMS = {"shift": partial(cases.shift, size=SHIFT), "ripple": partial(cases.ripple, amplitude=AMPLITUDE)}
TITLES = {"shift": f"shift of {SHIFT} in one of ten columns", "ripple": f"ripple of amplitude {AMPLITUDE}"}
FULL = "full mmd_fuse"


def on_subsample(rows: int, x: np.ndarray, y: np.ndarray, **options: object) -> fm.TestResult:
    return fm.mmd_fuse(x[:rows], y[:rows], permute="rows", **options)


# A family's members, from the cheapest up.
FAMILIES = {
    "compare": [partial(fm.compare, max_pairs=pairs, permute="rows") for pairs in (10**7, "auto")],
    "mmd_fuse, max_pairs": [
        partial(fm.mmd_fuse, max_pairs=pairs, permute="rows") for pairs in (10**7, "auto")
    ],
    "mmd_fuse, subsample": [partial(on_subsample, rows) for rows in (3000, 10_000)],
    "ctt": [fm.ctt],
    "actt, compression=3": [partial(fm.actt, compression=3)],
    "mmd_agg_inc": [fm.mmd_agg_inc],
    "nystrom_test": [fm.nystrom_test],
    "rff_test": [fm.rff_test],
    "nystrom_test, cheap": [partial(fm.nystrom_test, n_bins=32)],
    "rff_test, cheap": [partial(fm.rff_test, n_bins=32)],
}
MEMBERS = {f"{family}/{at}": test for family, tests in FAMILIES.items() for at, test in enumerate(tests)}


def rejects(member: str, problem: str, trial: int) -> bool:
    x, y = PROBLEMS[problem](np.random.default_rng([1, trial]), ROWS)
    return bool(MEMBERS[member](x, y, n_resamples=RESAMPLES, rng=trial, n_threads=1, progress=False).reject)


def log_density_ratio(problem: str, z: np.ndarray) -> np.ndarray:
    """Of x's distribution over y's."""
    if problem == "shift":
        return SHIFT * (SHIFT / 2 - z[:, 3])
    return -np.log1p(AMPLITUDE * np.prod(np.sin(40 * np.pi * z), axis=1))


def full_power(problem: str, alternatives: int = 112) -> float:
    """Repeating the full test would take hours. So one pooled sample is labelled many times from the
    alternative's law of the labels given the rows (by Pareto sampling), and one pass scores them all."""
    rng = np.random.default_rng(2)
    z = rng.permutation(np.vstack(PROBLEMS[problem](rng, ROWS)))
    labels, odds = np.zeros((RESAMPLES + 1 + alternatives, 2 * ROWS), np.bool_), log_density_ratio(problem, z)
    for b, own in enumerate(labels):
        own[np.argpartition(rng.logistic(size=2 * ROWS) - odds * (b > RESAMPLES), ROWS)[:ROWS]] = True
    kernels = oracle.fuse_bank(z[:2000])
    norms = np.array(
        [np.sqrt(np.mean(oracle.gram(z[:2000], kernel)[np.triu_indices(2000, 1)] ** 2)) for kernel in kernels]
    )
    # With the published lambda, FUSE is the largest normalised MMD².
    fused = (fm.permuted_mmd2(z, labels, kernels, engine="count", rng=0) / norms[:, None]).max(axis=0)
    return float(np.mean(fused[RESAMPLES + 1 :] > np.quantile(fused[: RESAMPLES + 1], 1 - ALPHA)))


class Results:
    def __init__(self, path: str) -> None:
        self.path = Path(path)
        self.found = json.loads(self.path.read_text()) if self.path.exists() else {}

    def fill(self, key: str, measure: object) -> None:
        if key not in self.found:
            self.found[key] = measure()
            self.path.write_text(json.dumps(self.found, indent=1))
        print(key, self.found[key], flush=True)


def power(path: str) -> None:
    results = Results(path)
    with ProcessPoolExecutor(common.processes()) as pool:

        def rate(member: str, problem: str) -> float:
            return float(np.mean(list(pool.map(partial(rejects, member, problem), range(TRIALS)))))

        for member in MEMBERS:
            for problem in PROBLEMS:
                results.fill(f"power {problem} {member}", partial(rate, member, problem))
    for problem in PROBLEMS:
        results.fill(f"power {problem} {FULL}/0", partial(full_power, problem))


def timed(test: object, x: np.ndarray, y: np.ndarray) -> float:
    test(x[:100], y[:100], rng=0)  # imports
    start = time.perf_counter()
    test(x, y, rng=0, progress=False)
    return time.perf_counter() - start


def seconds(path: str) -> None:
    results = Results(path)
    for problem, draw_rows in PROBLEMS.items():
        x, y = draw_rows(np.random.default_rng(0), ROWS)
        for member, test in MEMBERS.items():
            results.fill(f"seconds {problem} {member}", partial(timed, test, x, y))
        # Its time is quadratic (bench/scaling.py), so a quarter of the rows takes a sixteenth.
        quarter = partial(timed, partial(fm.mmd_fuse, permute="rows"), x[: ROWS // 4], y[: ROWS // 4])
        results.fill(f"seconds {problem} {FULL}/0", lambda quarter=quarter: 16 * quarter())


def draw(path: str, picture: str) -> None:
    from matplotlib.figure import Figure

    found, figure = Results(path).found, Figure(figsize=(11, 4.2), layout="constrained")
    for panel, problem in zip(figure.subplots(1, 2, sharey=True), PROBLEMS, strict=True):
        for (family, tests), marker in zip({**FAMILIES, FULL: [None]}.items(), "osv^<>PXDd*", strict=True):
            members = [f"{problem} {family}/{at}" for at in range(len(tests))]
            x, y = ([found[f"{kind} {member}"] for member in members] for kind in ("seconds", "power"))
            panel.plot(
                x, y, marker=marker, markersize=8, label=family, color="black" if family == FULL else None
            )
            if family == "compare":
                panel.annotate("default", (x[-1], y[-1]), (8, -3), textcoords="offset points")
        panel.axhline(ALPHA, color="grey", linewidth=0.7, linestyle=":")
        panel.set(title=TITLES[problem], xlabel="seconds", xscale="log", ylim=(-0.03, 1.03))
    figure.supylabel("rejection rate")
    figure.legend(*panel.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(picture, dpi=90)


if __name__ == "__main__":
    {"power": power, "seconds": seconds, "draw": draw}[sys.argv[1]](*sys.argv[2:])
