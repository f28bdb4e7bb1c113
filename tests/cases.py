"""Data that the tests and the benchmarks share."""

import os
from pathlib import Path

import numpy as np

import flashmmd as fm

DISTANCE_KERNELS = [
    fm.Gaussian(1.3),
    fm.Laplace(2.1),
    fm.IMQ(0.9),
    fm.RationalQuadratic(1.2),
    fm.RationalQuadratic(0.8, alpha=2.5),
    *(fm.Matern(1.7, nu, metric) for nu in (0.5, 1.5, 2.5, 3.5, 4.5) for metric in ("l1", "l2")),
    fm.Energy(),
    fm.Energy(0.5),
]
PRODUCT_KERNELS = [fm.Linear(), fm.Polynomial(), fm.Polynomial(2, gamma=0.3, coef0=-0.5)]

# name: (rng, rows) -> rows
SYNTHETIC = {
    "normal d=1": lambda rng, n: rng.normal(size=(n, 1)),
    "normal d=10": lambda rng, n: rng.normal(size=(n, 10)),
    "normal d=500": lambda rng, n: rng.normal(size=(n, 500)),
    "clusters": lambda rng, n: rng.normal(size=(n, 2)) + 40 * rng.integers(2, size=(n, 2)),
    "poisson": lambda rng, n: rng.poisson(1, (n, 3)),
    "duplicates": lambda rng, n: rng.normal(size=(n, 3)) * (rng.random((n, 1)) < 0.1),
    "cauchy": lambda rng, n: rng.standard_cauchy((n, 5)),
    "lognormal": lambda rng, n: rng.lognormal(sigma=2, size=(n, 3)),
}
HEAVY_TAILED = {"cauchy", "lognormal"}


def mixed_table(rng, n):
    """Every kind of column, with missing cells."""
    age = rng.normal(40, 10, n)
    return {
        "age": np.where(rng.random(n) < 0.15, np.nan, age),
        "income": np.exp(10 + 0.02 * age + rng.normal(size=n)),
        "children": rng.poisson(0.7, n),
        "plan": rng.choice(np.array(["free", "paid", "trial", None]), n, p=[0.6, 0.25, 0.05, 0.1]),
        "town": np.array([f"town {code}" for code in rng.zipf(1.6, n) % 50]),
        "active": rng.random(n) < 0.3,
        "joined": np.datetime64("2020-01-01") + rng.integers(900, size=n),
    }


def confounded(rng, n):
    """The sites differ, and the samples hold them in different shares."""
    sites = rng.choice(3, n, p=[0.6, 0.3, 0.1]), rng.choice(3, n, p=[0.2, 0.3, 0.5])
    return (*(rng.normal(size=(n, 3)) + 1.5 * site[:, None] for site in sites), {"strata": sites})


def clustered(rng, n):
    """Clusters of 1 to 9 rows, which share half their variance."""
    clusters = n // 5
    labels = [np.repeat(np.arange(clusters), rng.integers(1, 10, clusters)) for _ in "xy"]
    x, y = (rng.normal(size=(clusters, 3))[own] + rng.normal(size=(len(own), 3)) for own in labels)
    return x, y, {"groups": (labels[0], labels[1] + clusters)}


def data_folder():
    folder = os.environ.get("FLASHMMD_DATA")
    return Path(folder) if folder and Path(folder).is_dir() else None


def wine(folder):
    files = (folder / f"winequality-{colour}.csv" for colour in ("red", "white"))
    return tuple(np.loadtxt(file, delimiter=";", skiprows=1)[:, :11] for file in files)


def magic(folder):
    values = np.loadtxt(folder / "magic04.data", delimiter=",", usecols=range(10))
    gamma = np.loadtxt(folder / "magic04.data", delimiter=",", usecols=10, dtype=str) == "g"
    return values[gamma], values[~gamma]


def mnist_and_gan(folder):
    """The GAN's samples were saved with the darker half of the range clipped, so MNIST is mapped alike."""
    real = np.load(folder / "mnist_test.npz")["images"].astype(np.int16)
    return np.clip(2 * real - 255, 0, 255).astype(np.uint8), np.load(folder / "mnist_gan.npz")["images"]


def higgs(folder):
    """The features, and whether each row is signal."""
    table = np.loadtxt(folder / "higgs_7000.tsv")
    return table[:, 1:], table[:, 0] == 1


REAL = {"wine": wine, "MAGIC": magic, "MNIST v GAN": mnist_and_gan}


def ripple(rng, n, amplitude):
    """Uniform on the unit square, against the density 1 + amplitude sin(40 pi u) sin(40 pi v)."""
    y = rng.random((n, 2))
    # Shifting v by half a period turns a trough into a crest.
    is_moved = rng.random(n) < -amplitude * np.prod(np.sin(40 * np.pi * y), axis=1)
    y[is_moved, 1] = (y[is_moved, 1] + 1 / 40) % 1
    return rng.random((n, 2)), y


def shift(rng, n, size):
    """Ten normal columns, of which one is shifted."""
    x, y = rng.normal(size=(n, 10)), rng.normal(size=(n, 10))
    y[:, 3] += size
    return x, y
