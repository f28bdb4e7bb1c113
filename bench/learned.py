"""Power of the learned tests at alpha = 0.05, with their default budgets.

python bench/learned.py blobs              exits 1 unless every learned kernel beats the median heuristic
python bench/learned.py ard [PICTURE]      exits 1 unless ARD beats one bandwidth; needs FLASHMMD_DATA

As in Liu et al. (2020), a test trains a few times and is retested on many fresh draws after each.
"""

import sys
from functools import partial

import numpy as np

import common
import cases
import flashmmd as fm

RESAMPLES = 199
BLOBS_ROWS, BLOBS_TRAININGS, BLOBS_DRAWS = (180, 360), 6, 50
LEARNED_KERNELS = {"MMD-Split": fm.mmd_split, "MMD-O": fm.mmd_optimized, "MMD-D": fm.mmd_deep}
CLASSIFIERS = {"C2ST-L": partial(fm.c2st, statistic="logit"), "C2ST-S": partial(fm.c2st, statistic="label")}
UNTRAINED = {"MMD-Median": fm.mmd_test, "MMD-FUSE": fm.mmd_fuse}
MNIST_TRAINING_ROWS, MNIST_ROWS, MNIST_TRAININGS, MNIST_DRAWS = 2000, (10, 20, 30), 5, 100


def rate(test, sampler, draws: int, seed: int) -> float:
    return fm.power(partial(test, n_resamples=RESAMPLES), sampler, n_trials=draws, rng=seed).power


def summary(rates) -> str:
    """The mean over trainings, and its standard error."""
    return f"{np.mean(rates):.2f} ± {np.std(rates, ddof=1) / np.sqrt(len(rates)):.2f}"


def blobs_rates(name: str, rows: int) -> list[float]:
    """An untrained test gets as many rows as a learned one sees in training and testing together."""
    rates = []
    for seed in range(BLOBS_TRAININGS):
        if name in UNTRAINED:
            test, sampler = UNTRAINED[name], partial(fm.datasets.blobs, 2 * rows)
        else:
            trained = (LEARNED_KERNELS | CLASSIFIERS)[name](*fm.datasets.blobs(2 * rows, rng=seed), rng=seed)
            test, sampler = trained.retest, partial(fm.datasets.blobs, rows)
        rates.append(rate(test, sampler, BLOBS_DRAWS, seed))
    return rates


def blobs() -> int:
    common.print_header("test", *(f"{rows} + {rows} rows" for rows in BLOBS_ROWS))
    power = {}
    for name in UNTRAINED | LEARNED_KERNELS | CLASSIFIERS:
        rates = [blobs_rates(name, rows) for rows in BLOBS_ROWS]
        power[name] = np.mean(rates, axis=1)
        common.print_row(name, *map(summary, rates))
    in_order = (power["MMD-D"] > power["C2ST-L"]) & (power["C2ST-L"] > power["C2ST-S"])
    common.print_row("MMD-D > C2ST-L > C2ST-S", *("yes" if holds else "no" for holds in in_order))
    return int(not all((power[name] > power["MMD-Median"]).all() for name in LEARNED_KERNELS))


def draw_rows(samples, rows: int, rng):
    return tuple(sample[rng.choice(len(sample), rows, replace=False)] for sample in samples)


def draw_relevance(relevance, samples, picture: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.2, 2.3), layout="constrained")
    panels = {"mean of MNIST": samples[0].mean(axis=0), "mean of the GAN": samples[1].mean(axis=0)}
    for axes, (title, image) in zip(
        figure.subplots(1, 3), (panels | {"relevance": relevance}).items(), strict=True
    ):
        shown = axes.imshow(image, cmap="gray" if title in panels else "viridis")
        axes.set(title=title, xticks=[], yticks=[])
    figure.colorbar(shown)
    figure.savefig(picture, dpi=80)


def ard(picture: str = "relevance.png") -> int:
    samples = cases.mnist_and_gan(cases.data_folder() or sys.exit("Set FLASHMMD_DATA to the data folder."))
    common.print_header("test", *(f"{rows} rows" for rows in MNIST_ROWS))
    power = {}
    for name, test in (("MMD-O", fm.mmd_optimized), ("MMD-ARD", fm.mmd_ard)):
        rates = []
        for seed in range(MNIST_TRAININGS):
            generator = np.random.default_rng(seed)
            parts = (np.split(generator.permutation(each), [2 * MNIST_TRAINING_ROWS]) for each in samples)
            seen, fresh = zip(*parts, strict=True)
            trained = test(*seen, n_resamples=RESAMPLES, rng=seed)
            samplers = (partial(draw_rows, fresh, rows) for rows in MNIST_ROWS)
            rates.append([rate(trained.retest, sampler, MNIST_DRAWS, seed) for sampler in samplers])
        power[name] = np.mean(rates, axis=0)
        common.print_row(name, *map(summary, np.transpose(rates)))
    draw_relevance(trained.relevance, samples, picture)
    return int(not (power["MMD-ARD"] > power["MMD-O"]).all())


if __name__ == "__main__":
    sys.exit({"blobs": blobs, "ard": ard}[sys.argv[1]](*sys.argv[2:]))
