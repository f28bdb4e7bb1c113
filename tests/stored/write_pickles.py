"""Pickles one of everything that the docs say can be stored: `python write_pickles.py version_N.pickle.xz`.

Run it with the release that brings in a format version. test_pickles.py opens the files in later ones.
"""

import functools
import lzma
import pickle
import sys

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import StandardScaler

import flashmmd as fm
from flashmmd.integrations.sklearn import DriftDetector

KERNELS = [
    fm.Gaussian(1.5),
    fm.Laplace(2),
    fm.IMQ(1),
    fm.RationalQuadratic(1, 2),
    fm.Matern(1, 2.5, "l1"),
    fm.Energy(0.5),
    fm.Linear(),
    fm.Polynomial(2),
    fm.DistanceKernel(np.cos, 4.0),
    fm.BlockKernel(np.inner),
]


def samples(seed, *shape):
    x, y = np.random.default_rng(seed).normal(size=(2, 40, *(shape or (3,))))
    return x, y + 1


def tables(seed):
    rng = np.random.default_rng(seed)
    return [
        pd.DataFrame(
            {
                "size": np.where(rng.random(40) < 0.1, np.nan, rows[:, 0]),
                "colour": rng.choice(["red", "green", "blue"], 40),
                "is new": rows[:, 1] > 0,
                "day": np.datetime64("2020-01-01") + rng.integers(9, size=40),
            }
        )
        for rows in samples(seed)
    ]


def new_points(name):
    return tables(1)[0] if "table" in name else samples(1, 8, 8)[0] if "images" in name else samples(1)[0]


def things():
    """Returns the objects by name. Those named "torch ..." need PyTorch to open."""
    (x, y), few = samples(0), {"n_resamples": 99, "rng": 0}
    plain = "compare mmd_fuse mmd_agg mmd_test energy_test heller_test distance_test ctt actt mmd_agg_inc"
    plain += " nystrom_test rff_test mmd_split mmd_optimized me_test scf_test c2st"
    found = {name: getattr(fm, name)(x, y, **few) for name in plain.split()}
    effect = fm.effect_size(x, y)
    stream = DriftDetector(n_resamples=99, random_state=0).fit(x)
    stream.test_next(y)
    by_agg = functools.partial(fm.mmd_agg, kernels=[fm.Gaussian(1.0)])
    return found | {
        "compare tables": fm.compare(*tables(0), **few),
        "compare images": fm.compare(*samples(0, 8, 8), **few),
        "compare features": fm.compare(x, y, features=StandardScaler(), **few),
        "compare budget": fm.compare(x, y, max_pairs=800, **few),
        "fuse budget": fm.mmd_fuse(x, y, max_pairs=800, **few),
        "fuse groups": fm.mmd_fuse(x, y, groups=np.arange(80) // 2, **few),
        "spectral": fm.mmd_test(x, y, null="spectral", **few),
        "rff bins": fm.rff_test(x, y, n_bins=20, **few),
        "me chi2": fm.me_test(x, y, n_locations=2, null="chi2", rng=0),
        "c2st linear": fm.c2st(x, y, LogisticRegression(), **few),
        "automl": fm.automl_test(x, y, LinearRegression(), **few),
        "torch ard": fm.mmd_ard(x, y, n_steps=3, **few),
        "torch deep": fm.mmd_deep(x, y, n_steps=3, **few),
        "effect": effect,
        "tolerance": effect.exceeds(0.01),
        "critic": fm.mmd_critic(x, n_prototypes=3, n_criticisms=2),
        "kid": fm.kid(x, y),
        "kid subsets": fm.kid(x, y, n_subsets=3, subset_size=20, rng=0),
        "cmmd": fm.cmmd(x, y),
        "fid": fm.fid(x, y),
        "power": fm.power(
            fm.mmd_test, functools.partial(fm.datasets.gaussian_mixture, 20), n_trials=3, rng=0
        ),
        "kernels": KERNELS,
        "precomputed": fm.Precomputed(np.inner(x, x)),
        "plan": fm.LabelPlan(5, 7, **few),
        "detector": stream,
        "detector of tables": DriftDetector(n_resamples=99, random_state=0).fit(tables(0)[0]),
        "detector with method": DriftDetector(by_agg, n_resamples=99, random_state=0).fit(x),
        "batches": DriftDetector(fm.mmd_test, n_resamples=99, random_state=0).fit(x).test_many(samples(1)),
    }


def behaviour(name, thing):
    """Returns what the object holds and can do, as plain values. Using a detector changes it."""
    x, y = samples(1)
    found = thing.to_dict() if hasattr(thing, "to_dict") else {}
    if hasattr(thing, "witness"):
        found["witness"] = thing.witness(None if "features" in name else new_points(name)).tolist()
    if hasattr(thing, "retest"):
        found["retest"] = thing.retest(x, y, n_resamples=99, rng=1).statistic
    if hasattr(thing, "exceeds"):
        found["exceeds"] = thing.exceeds(0.1).pvalue
    if hasattr(thing, "test_next"):
        following = thing.test_next(new_points(name))
        found = {"alpha": following.alpha, "seed": following.seed, "seen": thing.n_batches_seen_}
    readers = {
        "kernels": lambda: fm.mmd2(x, y, thing),
        "precomputed": lambda: [fm.mmd2(range(20), range(20, 40), thing)],
        "plan": lambda: thing.to_array().ravel(),
        "critic": lambda: [*thing.prototypes, *thing.criticisms, thing.kernel.bandwidth],
        "batches": lambda: thing.adjusted_pvalues,
    }
    return found | ({"values": list(map(float, readers[name]()))} if name in readers else {})


if __name__ == "__main__":
    # Each object is pickled alone, beside plain values, so that one can be opened without the others' needs.
    stored = {name: (pickle.dumps(thing), behaviour(name, thing)) for name, thing in things().items()}
    with lzma.open(sys.argv[1], "wb") as file:
        pickle.dump(stored, file)
