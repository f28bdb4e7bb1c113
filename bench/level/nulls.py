"""The nulls. Each draws pooled rows, and splits them at random."""

import functools
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

import common  # noqa: F401
import cases

# The engines treat equal and unequal sizes differently, so trials alternate between them.
SMALL = ((32, 32), (44, 20))
_WORD_BUCKETS = 32


@dataclass(frozen=True)
class Pool:
    """Rows in random order, of which the first `m` are x."""

    rows: np.ndarray
    m: int
    table: object = None  # a real table's own columns, text and missing cells included
    is_sorted: bool = False

    def split(self, in_x=None):
        """The positions of x and of y."""
        in_x = np.arange(len(self.rows)) < self.m if in_x is None else in_x
        parts = np.flatnonzero(in_x), np.flatnonzero(~in_x)
        return [part[np.argsort(self.rows[part, 0])] for part in parts] if self.is_sorted else parts


@dataclass(frozen=True)
class Null:
    draw: Callable[[np.random.Generator, int, int], Pool]  # from the number of rows, and of those in x
    sizes: tuple[tuple[int, int], ...] = SMALL
    has_ties: bool = False
    is_real: bool = False

    def pool(self, rng, trial, wants_equal_sizes):
        m, n = self.sizes[0 if wants_equal_sizes else trial % len(self.sizes)]
        return self.draw(rng, m + n, m)


def _normal(columns, dtype=np.float64):
    return lambda rng, rows, m: Pool(rng.standard_normal((rows, columns), dtype), m)


def _sorted(rng, rows, m):
    return replace(_normal(3)(rng, rows, m), is_sorted=True)


def _cauchy(rng, rows, m):
    return Pool(rng.standard_cauchy((rows, 2)), m)


def _duplicates(rng, rows, m):
    values = rng.normal(size=(rows, 3))
    values[rng.permutation(rows)[: round(0.9 * rows)]] = rng.normal(size=3)
    return Pool(values, m)


def _outlier(rng, rows, m):
    """In float32 every other time, where its square overflows."""
    values = rng.standard_normal((rows, 3), (np.float32, np.float64)[rng.integers(2)])
    values[rng.integers(rows), rng.integers(3)] = 1e30
    return Pool(values, m)


@functools.cache
def _images(file):
    return np.load(cases.data_folder() / file)["images"], None


@functools.cache
def _table(*files, **options):
    """The numeric columns with medians for missing cells, and the table as it is."""
    import pandas as pd

    parts = (pd.read_csv(cases.data_folder() / file, **options) for file in files)
    table = pd.concat(parts, ignore_index=True)
    numbers = table.select_dtypes("number")
    return numbers.fillna(numbers.median()).to_numpy(np.float64), table


@functools.cache
def _texts(*files):
    """Counts of hashed words, and the table as it is."""
    table = _table(*files)[1]
    counts = np.zeros((len(table), _WORD_BUCKETS), np.int64)
    for row, text in zip(counts, table["text"], strict=True):
        for word in text.lower().split():
            row[zlib.crc32(word.encode()) % _WORD_BUCKETS] += 1
    return counts, table


def _real(load, *files, **options):
    def draw(rng, rows, m):
        values, table = load(*files, **options)
        chosen = rng.choice(len(values), rows, replace=False)
        return Pool(values[chosen], m, None if table is None else table.iloc[chosen])

    return Null(draw, is_real=True)


_ADULT = {"header": None, "skipinitialspace": True, "na_values": "?"}

NULLS = {
    "abalone": _real(_table, "abalone.csv", header=None),
    "Adult": _real(_table, "adult-train.csv", "adult-test.csv", **_ADULT),
    "Banking77": _real(_texts, "banking77_train.csv", "banking77_test.csv"),
    "Beijing PM2.5": _real(_table, "beijing_pm25.csv"),
    "bike sharing": _real(_table, "bike_hour.csv"),
    "Fashion-MNIST": _real(_images, "fashion_mnist_test.npz"),
    "HIGGS": _real(_table, "higgs_7000.tsv", header=None, sep="\t"),
    "MAGIC": _real(_table, "magic04.data", header=None),
    "MNIST": _real(_images, "mnist_test.npz"),
    "MNIST GAN": _real(_images, "mnist_gan.npz"),
    "penguins": _real(_table, "penguins.csv"),
    "penguins, raw": _real(_table, "penguins_raw.csv"),
    "wine": _real(_table, "winequality-red.csv", "winequality-white.csv", sep=";"),
    "90% duplicates": Null(_duplicates, ((60, 60), (80, 40)), has_ties=True),
    "outlier at 1e30": Null(_outlier),
    "sorted": Null(_sorted),
    # More rows than a pilot reads or a tile holds.
    "Cauchy, 600 rows": Null(_cauchy, ((300, 300), (420, 180))),
    "d = 1": Null(_normal(1)),
    "d = 12,288": Null(_normal(12_288, np.float32), ((12, 12), (16, 8))),
    "12 v 300": Null(_normal(3), ((12, 300), (300, 12))),
    "2 v 300": Null(_normal(3), ((2, 300), (300, 2))),
    "2 v 10,000": Null(_normal(3), ((2, 10_000), (10_000, 2))),
}
