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

# name: (rng, rows per sample) -> two samples from one distribution
NULLS = {
    "continuous": lambda rng, n: rng.normal(size=(2, n, 3)),
    "tied": lambda rng, n: rng.poisson(0.3, (2, n, 1)),
    "sorted": lambda rng, n: np.sort(rng.normal(size=(2, n)), axis=1),
    "heavy-tailed": lambda rng, n: rng.standard_cauchy((2, n, 2)),
    "unequal": lambda rng, n: (rng.normal(size=(2 * n - n // 5, 3)), rng.normal(size=(n // 5, 3))),
}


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
