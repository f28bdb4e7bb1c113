"""The table of public tests. Every check in this folder runs on each row that it applies to."""

import importlib.util
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pytest

import flashmmd as fm

pytest.importorskip("sklearn")

from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


@dataclass(frozen=True)
class Row:
    function: Callable
    options: dict = field(default_factory=dict)  # These make it quick, or choose its route.
    permutes: str = "rows"  # This value of `permute` takes the rows as they come.
    trials: int = 64  # A quick check of the level simulates this many nulls.
    marks: tuple = ()

    def __call__(self, x, y, **options):
        return self.function(x, y, **{"n_resamples": 99, "rng": 0} | self.options | options)

    def takes(self, option):
        return option in inspect.signature(self.function).parameters


def _mean_distance(a, b):
    return np.abs(a[:, None] - b).mean()


def _bell(t):
    return np.exp(-t * t / 2)


def _scaled(model):
    return {"estimator": make_pipeline(StandardScaler(), model)}


_FEW_KERNELS = {"n_bandwidths": 2}
_THINNED = {"compression": 0, "n_bins": 16}  # By default, so few rows would not be thinned.
_FEW_FEATURES = {"kernels": "gaussian", "n_bandwidths": 2, "n_features": 8}
_TORCH = (pytest.mark.skipif(importlib.util.find_spec("torch") is None, reason="needs PyTorch"),)
_GPU = (pytest.mark.cuda, pytest.mark.hardware)

# There is one row for each public test.
TESTS = {
    row.function.__name__: row
    for row in (
        Row(fm.compare, trials=48),
        Row(fm.mmd_fuse, _FEW_KERNELS),
        Row(fm.mmd_agg, _FEW_KERNELS),
        Row(fm.mmd_test),
        Row(fm.energy_test),
        Row(fm.heller_test, {"n_centers": 10}),
        Row(fm.distance_test),
        Row(fm.ctt, _THINNED, permutes="batches"),
        Row(fm.actt, _THINNED | _FEW_KERNELS, permutes="batches"),
        Row(fm.mmd_agg_inc, {"n_diagonals": 5} | _FEW_KERNELS),
        Row(fm.nystrom_test, _FEW_FEATURES),
        Row(fm.rff_test, _FEW_FEATURES),
        Row(fm.mmd_split),
        Row(fm.mmd_optimized),
        Row(fm.mmd_ard, {"n_steps": 5}),
        Row(fm.mmd_deep, {"n_steps": 2}, trials=40, marks=_TORCH),
        Row(fm.c2st, _scaled(LogisticRegression()), trials=40),
        Row(fm.automl_test, _scaled(LinearRegression()), trials=40),
        Row(fm.me_test, {"n_locations": 2}, trials=24),
        Row(fm.scf_test, {"n_frequencies": 2}, trials=24),
    )
}

# These options take a test down another route, which must keep the level and give sound results too.
ROUTES = {
    "compare, budget": Row(fm.compare, {"max_pairs": 1000}, trials=32),
    "mmd_fuse, budget": Row(fm.mmd_fuse, {"max_pairs": 1000} | _FEW_KERNELS),
    "mmd_fuse, count": Row(fm.mmd_fuse, {"engine": "count"} | _FEW_KERNELS),
    "mmd_fuse, cuda": Row(fm.mmd_fuse, {"device": "cuda"} | _FEW_KERNELS, marks=_GPU),
    "mmd_agg, count": Row(fm.mmd_agg, {"engine": "count"} | _FEW_KERNELS),
    "mmd_agg, wild": Row(fm.mmd_agg, {"resampling": "wild"} | _FEW_KERNELS),
    "mmd_agg, wild, cuda": Row(fm.mmd_agg, {"resampling": "wild", "device": "cuda"}, marks=_GPU),
    "mmd_test, own kernel": Row(fm.mmd_test, {"kernel": fm.DistanceKernel(_bell, None)}, trials=40),
    "heller_test, ks": Row(fm.heller_test, {"n_centers": 10, "univariate": "ks", "combine": "sum"}),
    "distance_test, own distance": Row(fm.distance_test, {"distance": _mean_distance}, trials=40),
    "nystrom_test, batches": Row(fm.nystrom_test, {"n_bins": 16} | _FEW_FEATURES, permutes="batches"),
    "rff_test, batches": Row(fm.rff_test, {"n_bins": 16} | _FEW_FEATURES, permutes="batches"),
}


class RowOfThree(Row):
    def __call__(self, *samples, **options):
        return self.function(*samples, **{"rng": 0} | self.options | options)


# These take three samples, and test_three_samples.py checks them.
THREE_SAMPLES = {
    "relative_test": RowOfThree(fm.relative_test, _FEW_KERNELS),
    "copying_test": RowOfThree(fm.copying_test, {"n_resamples": 99}),
}


def each(rows, taking=None):
    """Return a decorator that passes these rows as `test`, or only those that take an option."""
    chosen = {name: row for name, row in rows.items() if taking is None or row.takes(taking)}
    assert chosen
    return pytest.mark.parametrize(
        "test", [pytest.param(row, id=name, marks=row.marks) for name, row in chosen.items()]
    )


each_test, each_route = each(TESTS), each(TESTS | ROUTES)


def samples(m=70, n=70, shift=0.0, seed=0):
    """Return normal rows of three columns. They are read-only, so a test that writes to them fails."""
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(m, 3)), rng.normal(size=(n, 3)) + shift
    x.flags.writeable = y.flags.writeable = False
    return x, y
