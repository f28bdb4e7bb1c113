"""The learned kernels, with the budgets they are measured at: fewer steps and resamples than by default."""

from functools import partial

from flashmmd._learned.ard import mmd_ard
from flashmmd._learned.bandwidth import mmd_optimized, mmd_split
from flashmmd._learned.deep import mmd_deep

TESTS = {
    "MMD-Split": partial(mmd_split, n_resamples=499),
    "MMD-O": partial(mmd_optimized, n_resamples=499),
    "MMD-ARD": partial(mmd_ard, n_steps=200, n_resamples=499),
    "MMD-D": partial(mmd_deep, n_steps=100, n_resamples=499),
}
