"""The figures for three samples and for KID in docs/calibration.md. They need the data folder.

python bench/generative.py relative     false alarms of relative_test, and the coverage of its interval
python bench/generative.py copying      false alarms of copying_test
python bench/generative.py found        the copies that it finds among 1,000 digits
python bench/generative.py kid          the coverage of KID's interval

A pattern after the name keeps only the matching cases.
"""

import argparse
import functools
import re
import warnings
import zlib

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter

import common
import cases
import flashmmd as fm

EVEN = (100, 100, 100)


@functools.cache
def digits(name):
    """Pixels from 0 to 1. The GAN's were saved with the darker half clipped, so MNIST's are mapped alike."""
    images = np.load(cases.data_folder() / f"mnist_{name}.npz")["images"].astype(np.float32) / 255
    return images if name == "gan" else np.clip(2 * images - 1, 0, 1)


@functools.cache
def real(name):
    folder = cases.data_folder()
    match name:
        case "MNIST":
            return digits("test")
        case "HIGGS":
            return np.loadtxt(folder / "higgs_7000.tsv")[:, 1:]
        case "MAGIC":
            return pd.read_csv(folder / "magic04.data", header=None)
        case "wine":
            return pd.read_csv(folder / "winequality-white.csv", sep=";")
    return pd.read_csv(folder / "adult-train.csv", header=None, skipinitialspace=True, na_values="?")


# Each function below returns a function that draws the three samples from a generator.


def split(name, sizes=EVEN):
    def draw(rng):
        parts = np.split(rng.choice(len(real(name)), sum(sizes), replace=False), np.cumsum(sizes[:2]))
        return [real(name).take(rows, axis=0) for rows in parts]

    return draw


def alike(rows, sizes=EVEN):
    return lambda rng: [rows(rng, size) for size in sizes]


def normal(columns, sizes=EVEN):
    return alike(lambda rng, size: rng.normal(size=(size, columns)), sizes)


def series(memory=0.5, sizes=(600, 600, 600)):
    """An autoregression of variance 1, in three columns."""
    return alike(
        lambda rng, size: lfilter([(1 - memory**2) ** 0.5], [1, -memory], rng.normal(size=(3, size + 30))).T[
            30:
        ],
        sizes,
    )


def changed(draw, change):
    return lambda rng: change(rng, *draw(rng))


def mirrored(draw, shift):
    """Move a and b in opposite directions along the first column."""
    return changed(draw, lambda rng, r, a, b: (r, a + (step := shift * np.eye(r.shape[1])[0]), b - step))


def symmetric(draw, move):
    """`move` keeps distances and undoes itself. It is applied to b, and to a random half of the reference."""

    def change(rng, r, a, b):
        is_moved = rng.random(len(r)) < 0.5
        r[is_moved] = move(r[is_moved])
        return r, a, move(b)

    return changed(draw, change)


def twice(rng, first, second, third):
    """Log a fifth of the second sample's rows twice."""
    return first, rng.permutation(np.vstack([second, second[: len(second) // 5]])), third


def with_ids(rng, *samples):
    starts = np.cumsum([0, *map(len, samples)])
    return [pd.DataFrame(s).assign(id=np.arange(len(s)) + at) for s, at in zip(samples, starts, strict=False)]


def with_outlier(rng, *samples):
    samples[rng.integers(3)][0, 0] = 1e30
    return samples


def skewed(rng, size):
    return rng.lognormal(size=(size, 2)) * [1, 3]


ALIKE = {
    **{name: split(name) for name in ("MNIST", "HIGGS", "wine", "Adult")},
    "d = 1, 20 rows each": normal(1, (20, 20, 20)),
    "d = 1, 300, 300 and 20 rows": normal(1, (300, 300, 20)),
    "d = 500": normal(500),
    "Cauchy": alike(cases.SYNTHETIC["cauchy"]),
    "counts": alike(cases.SYNTHETIC["poisson"]),
    "90% duplicates": alike(cases.SYNTHETIC["duplicates"]),
    "outlier at 1e30": changed(normal(3), with_outlier),
    "an id column": changed(normal(3), with_ids),
    "a fifth of a logged twice": changed(normal(30), twice),
    "half of a taken from the reference": changed(
        normal(30), lambda rng, r, a, b: (r, np.vstack([r[:50], a[50:]]), b)
    ),
}
EQUALLY_FAR = {
    "MNIST and its mirror image": symmetric(split("MNIST"), lambda rows: rows[:, :, ::-1]),
    "HIGGS with two columns swapped": symmetric(split("HIGGS"), lambda rows: rows[:, [1, 0, *range(2, 28)]]),
    "shifts of 0.5, d = 3, 600 rows each": mirrored(normal(3, (600, 600, 600)), 0.5),
    "shifts of 1 in counts": mirrored(alike(lambda rng, size: rng.binomial(4, 0.5, (size, 2))), 1),
    "shifts of 1 in AR(0.5), 600 rows each": mirrored(series(), 1),
}
# The normal approximation is at its worst on small samples, so these get more trials.
EQUALLY_FAR_AND_SMALL = {
    "shifts of 1, d = 1, 20 rows each": mirrored(normal(1, (20, 20, 20)), 1),
    "shifts of 0.5, d = 1, 300, 300 and 20 rows": mirrored(normal(1, (300, 300, 20)), 0.5),
    "shifts of 2, d = 10, 20, 100 and 300 rows": mirrored(normal(10, (20, 100, 300)), 2),
    "shifts of 2, d = 10, 300, 20 and 100 rows": mirrored(normal(10, (300, 20, 100)), 2),
    "lognormal columns swapped, 300, 30 and 100 rows": symmetric(
        alike(skewed, (300, 30, 100)), lambda rows: rows[:, ::-1]
    ),
}
# b is standard normal times `scale`, and a is moved by `shift`. The reference is standard normal.
SHIFT_AND_SCALE = {
    "d = 1, 30 rows each": (1, (30, 30, 30), 1.0, 1.5),
    "d = 10, 200, 50 and 100 rows": (10, (200, 50, 100), 1.0, 2.0),
    "d = 3, 100 rows each": (3, EVEN, 0.5, 1.0),
}
SMALL = (300, 100, 100)
NOT_COPIED = {
    **{name: split(name, SMALL) for name in ("MNIST", "HIGGS", "MAGIC", "wine", "Adult")},
    "d = 2": normal(2, SMALL),
    "d = 2, 20 v 300": normal(2, (300, 20, 300)),
    "d = 2, 300 v 20": normal(2, (300, 300, 20)),
    "counts": alike(lambda rng, size: rng.poisson(2, (size, 4)), SMALL),
    "10 bits": alike(lambda rng, size: rng.random((size, 10)) < 0.3, SMALL),
    "tenths, the held-out ones in float32": changed(
        normal(2, SMALL), lambda rng, t, g, h: (t.round(1), g.round(1), h.round(1).astype(np.float32))
    ),
    "training rows repeated up to 10 times": changed(
        normal(3, SMALL), lambda rng, t, g, h: (t.repeat(rng.integers(1, 11, len(t)), axis=0), g, h)
    ),
    "an id column": changed(normal(3, SMALL), with_ids),
    "a fifth of the generated rows logged twice": changed(normal(3, SMALL), twice),
    "AR(0.5), 600 rows each": series(),
    "AR(0.98), 600 rows each": series(0.98),
    "a generator with 0.7 of the spread, d = 10": changed(
        normal(10, (1000, 300, 300)), lambda rng, t, g, h: (t, 0.7 * g, h)
    ),
}


def trials_of(table, pattern, trials):
    """Yield each matching case with a generator for each of its trials."""
    for name, case in table.items():
        if re.search(pattern, name):
            yield name, case, [np.random.default_rng([zlib.crc32(name.encode()), t]) for t in range(trials)]


def false_alarms(title, test, table, pattern, trials):
    common.print_header(title, f"rejects, % of {trials:,}")
    for name, draw, generators in trials_of(table, pattern, trials):
        rejections = [test(*draw(rng), rng=rng, n_threads=1).reject for rng in generators]
        common.print_row(name, f"{100 * np.mean(rejections):.1f}")


def true_gap(kernels, columns, shift, scale):
    """The closed form for normal rows and Gaussian kernels."""
    squares = np.array([kernel.bandwidth for kernel in kernels]) ** 2

    def mean(variance, distance=0.0):
        return (1 + variance / squares) ** (-columns / 2) * np.exp(
            -(distance**2) / (2 * (squares + variance))
        )

    return np.mean(mean(2) - 2 * mean(2, shift) - mean(2 * scale**2) + 2 * mean(1 + scale**2))


def relative(pattern):
    false_alarms("all three alike", fm.relative_test, ALIKE, pattern, 200)
    false_alarms("different, but equally far", fm.relative_test, EQUALLY_FAR, pattern, 200)
    false_alarms("the same, with a small sample", fm.relative_test, EQUALLY_FAR_AND_SMALL, pattern, 400)
    common.print_header("a shift against a scale", "covers, % of 200")
    for name, (columns, sizes, shift, scale), generators in trials_of(SHIFT_AND_SCALE, pattern, 200):
        covers = []
        for rng in generators:
            r, a, b = normal(columns, sizes)(rng)
            a[:, 0] += shift
            found = fm.relative_test(r, a, scale * b, "gaussian", rng=rng, n_threads=1)
            covers.append(found.low <= true_gap(found.kernels, columns, shift, scale) <= found.high)
        common.print_row(name, f"{100 * np.mean(covers):.1f}")


def copying(pattern):
    false_alarms(
        "nothing is copied", functools.partial(fm.copying_test, n_resamples=199), NOT_COPIED, pattern, 200
    )


def found(pattern):
    """Each case has (copies among the 1,000, their noise, what makes the other rows from fresh ones)."""
    fresh = lambda rng, rows: rows  # noqa: E731
    table = {
        "5% copies, noise 0.05": (50, 0.05, fresh),
        "5% copies, noise 0.1": (50, 0.1, fresh),
        "5% copies, noise 0.2": (50, 0.2, fresh),
        "1% copies, noise 0.05": (10, 0.05, fresh),
        "fresh digits": (0, 0, fresh),
        "fresh digits, blurred": (0, 0, lambda rng, rows: gaussian_filter(rows, (0, 1, 1))),
        "a GAN that never saw them": (0, 0, lambda rng, rows: rng.choice(digits("gan"), 1000, replace=False)),
    }
    common.print_header("generated", "rejects, of 10", "copies named, %", "others named, mean")
    for name, (copies, noise, make), generators in trials_of(table, pattern, 10):
        results = []
        for rng in generators:
            train, generated, held_out = split("MNIST", (3000, 1000, 1000))(rng)
            generated = make(rng, generated)
            generated[:copies] = train[:copies] + rng.normal(0, noise, (copies, 28, 28))
            results.append(fm.copying_test(train, generated, held_out, rng=rng, n_threads=1))
        named = np.mean(
            [np.count_nonzero((r.suspects < copies) & (r.suspects == r.originals)) for r in results]
        )
        others = np.mean([np.count_nonzero(r.suspects >= copies) for r in results])
        share = f"{100 * named / copies:.0f}" if copies else ""
        common.print_row(name, sum(r.reject for r in results), share, f"{others:.1f}")


def kid(pattern):
    """The truth is KID between the whole populations, from which each trial draws a few rows."""
    mnist, gan = (digits(name).reshape(-1, 7, 4, 7, 4).mean((2, 4)).astype(float) for name in ("test", "gan"))
    rng = np.random.default_rng(0)
    first, second = np.maximum(rng.normal(size=(2, 10_000, 32)) @ rng.normal(size=(32, 64)) / 32**0.5, 0)
    table = {
        "MNIST v MNIST": (mnist, mnist),
        "MNIST v a GAN": (mnist, gan),
        "rectified normal, scale 1.1": (first, 1.1 * second),
        "rectified normal, scale 1.5": (first, 1.5 * second),
    }
    designs = (30, 30), (200, 200), (300, 40)
    common.print_header("covers, % of 200", *(f"{m} v {n}" for m, n in designs))
    for name, (x, y), generators in trials_of(table, pattern, 200):
        truth, cells = 0 if x is y else fm.kid(x, y, standard_error=False).value, []
        for m, n in designs:
            chosen = (np.split(rng.choice(len(x), m + n, replace=False), [m]) for rng in generators)
            scores = (fm.kid(x[in_x], y[in_y], n_threads=1) for in_x, in_y in chosen)
            cells.append(f"{100 * np.mean([score.low <= truth <= score.high for score in scores]):.1f}")
        common.print_row(name, *cells)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (relative, copying, found, kid)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=studies)
    parser.add_argument("pattern", nargs="?", default="")
    options = parser.parse_args()
    warnings.simplefilter("ignore", fm.FlashmmdWarning)
    studies[options.study](options.pattern)
