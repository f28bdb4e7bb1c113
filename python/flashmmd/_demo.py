"""`flashmmd demo`."""

import time

import numpy as np

from ._methods.fuse import mmd_fuse
from ._methods.single import mmd_test
from ._types import Floats

_ROWS = 3000
_CENTRES = np.array([[-20.0, -20.0], [-20.0, 20.0], [20.0, -20.0], [20.0, 20.0]])


def _four_clusters(rng: np.random.Generator, first_spread: float) -> Floats:
    cluster = rng.integers(len(_CENTRES), size=_ROWS)
    spread = np.where(cluster == 0, first_spread, 1.0)
    return np.asarray(_CENTRES[cluster] + spread[:, None] * rng.standard_normal((_ROWS, 2)))


def run_demo() -> None:
    rng = np.random.default_rng(0)
    x, y = _four_clusters(rng, 1.0), _four_clusters(rng, 1.5)
    print(f"x and y each have {_ROWS:,} points in four clusters. One cluster is 1.5 times as wide in y.")
    for title, test in (
        ("The usual test, with one bandwidth set to the median distance", mmd_test),
        ("MMD-FUSE, which weighs many bandwidths at once", mmd_fuse),
    ):
        start = time.perf_counter()
        result = test(x, y, rng=0)
        print(f"\n{title} ({time.perf_counter() - start:.2f} s):\n{result}")
