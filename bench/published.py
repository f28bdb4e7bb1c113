"""Power on the MMD-FUSE paper's synthetic problems, against its published rates.

python bench/published.py curves [PICTURE]      MMD-FUSE, MMDAgg and MMD-Median, 200 repetitions
python bench/published.py table [NAME ...]      any tests at three settings, 50 repetitions or $TRIALS

Each exits 1 if a rate is more than 3.5 combined standard errors below the published one.
"""

import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import common
import entries
import flashmmd as fm
from flashmmd.datasets import gaussian_mixture, perturbed_uniform

PUBLISHED = json.loads(Path(__file__).with_name("published_power.json").read_text())
PUBLISHED_TRIALS, LARGEST_SHORTFALL = 200, 3.5
CURVE_TESTS = ("MMD-FUSE", "MMDAgg", "MMD-Median")
KERNEL_COUNT = "perturbed_uniform_d1_vary_kernel_count"

# name: (title, label of the axis, its value -> sampler)
EXPERIMENTS = {
    "mixture_vary_std": ("mixture", "deviation", lambda v: partial(gaussian_mixture, 500, std=v)),
    "perturbed_uniform_d1_vary_amplitude": (
        "uniform, d = 1",
        "amplitude",
        lambda v: partial(perturbed_uniform, 500, amplitude=v),
    ),
    "perturbed_uniform_d2_vary_amplitude": (
        "uniform, d = 2",
        "amplitude",
        lambda v: partial(perturbed_uniform, 500, d=2, amplitude=v),
    ),
    KERNEL_COUNT: (
        "uniform, 6 waves",
        "kernels",
        lambda v: partial(perturbed_uniform, 500, amplitude=0.5, waves=6, random_signs=False),
    ),
    "mixture_vary_n": ("mixture", "rows", lambda v: partial(gaussian_mixture, v, std=1.3)),
    "perturbed_uniform_d1_vary_n": (
        "uniform, d = 1",
        "rows",
        lambda v: partial(perturbed_uniform, v, amplitude=0.2),
    ),
    "perturbed_uniform_d2_vary_n": (
        "uniform, d = 2",
        "rows",
        lambda v: partial(perturbed_uniform, v, d=2, amplitude=0.4),
    ),
}
TABLE = {
    "mixture_vary_std": 1.6,
    "perturbed_uniform_d1_vary_amplitude": 0.3,
    "perturbed_uniform_d2_vary_amplitude": 0.6,
}


def measure(name: str, experiment: str, value: float, trials: int, **options: object) -> float:
    if experiment == KERNEL_COUNT:
        options["n_bandwidths"] = value // 2
    test = partial(entries.find([name])[name], **options)
    seed = 1000 * list(EXPERIMENTS).index(experiment) + PUBLISHED[experiment]["x"].index(value)
    return fm.power(test, EXPERIMENTS[experiment][2](value), n_trials=trials, rng=seed, progress=False).power


def shortfall(found: float, published: float, trials: int) -> float:
    """In combined standard errors."""
    variance = found * (1 - found) / trials + published * (1 - published) / PUBLISHED_TRIALS
    return (published - found) / max(variance, 1e-12) ** 0.5


def table(*names: str) -> int:
    worst, trials = 0.0, int(os.environ.get("TRIALS", 50))
    common.print_header("test", *(EXPERIMENTS[experiment][0] for experiment in TABLE))
    for name in entries.find(names):
        cells = []
        for experiment, value in TABLE.items():
            found = measure(name, experiment, value, trials)
            cells.append(f"{found:.2f}")
            if curve := PUBLISHED[experiment].get(name):
                published = curve[PUBLISHED[experiment]["x"].index(value)]
                worst = max(worst, below := shortfall(found, published, trials))
                cells[-1] += f" ({published:.2f})" + " MISS" * (below > LARGEST_SHORTFALL)
        common.print_row(name, *cells)
    return int(worst > LARGEST_SHORTFALL)


def draw(found: dict[tuple[str, str], list[float]], picture: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 5.2), layout="constrained")
    *panels, key = figure.subplots(2, 4, sharey=True).ravel()
    for panel, (experiment, (title, label, _)) in zip(panels, EXPERIMENTS.items(), strict=True):
        panel.set(title=title, xlabel=label, ylim=(0, 1.03))
        for name, colour in zip(CURVE_TESTS, ("#0072b2", "#d55e00", "#009e73"), strict=True):
            if (experiment, name) in found:
                values = PUBLISHED[experiment]["x"]
                panel.plot(
                    values, PUBLISHED[experiment][name], "--", color=colour, label=f"{name}, published"
                )
                panel.plot(values, found[experiment, name], "o-", color=colour, markersize=3, label=name)
    figure.supylabel("rejection rate")
    key.axis("off")
    key.legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False)
    figure.savefig(picture, dpi=90)


def curves(picture: str = "published.png") -> int:
    found, shortfalls = {}, {name: [] for name in CURVE_TESTS}
    with ProcessPoolExecutor(common.processes()) as pool:
        running = {
            (experiment, name): pool.map(
                partial(measure, name, experiment, trials=200, n_threads=1), PUBLISHED[experiment]["x"]
            )
            for experiment in EXPERIMENTS
            for name in CURVE_TESTS
            if name in PUBLISHED[experiment]
        }
        for (experiment, name), rates in running.items():
            found[experiment, name] = list(rates)
            print(experiment, name, found[experiment, name], flush=True)
            pairs = zip(found[experiment, name], PUBLISHED[experiment][name], strict=True)
            shortfalls[name] += [(shortfall(ours, theirs, 200), ours - theirs) for ours, theirs in pairs]
    draw(found, picture)
    common.print_header("test", "points", "mean difference in power", "furthest below, in standard errors")
    for name, points in shortfalls.items():
        errors, differences = np.transpose(points)
        common.print_row(name, len(points), f"{differences.mean():+.3f}", f"{errors.max():.1f}")
    return int(max(error for points in shortfalls.values() for error, _ in points) > LARGEST_SHORTFALL)


if __name__ == "__main__":
    sys.exit({"curves": curves, "table": table}[sys.argv[1]](*sys.argv[2:]))
