"""The learned kernels, with the budgets they are measured at: fewer steps and resamples than by default."""

from functools import partial

import flashmmd as fm

TESTS = {
    "MMD-Split": partial(fm.mmd_split, n_resamples=499),
    "MMD-O": partial(fm.mmd_optimized, n_resamples=499),
    "MMD-ARD": partial(fm.mmd_ard, n_steps=200, n_resamples=499),
    "MMD-D": partial(fm.mmd_deep, n_steps=60, learning_rate=1e-3, n_resamples=499),
}
