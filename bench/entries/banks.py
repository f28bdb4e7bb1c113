"""The tests that neither learn nor split. They get fewer resamples than by default, to save time."""

from functools import partial

import flashmmd as fm

TESTS = {
    "MMD-FUSE": partial(fm.mmd_fuse, n_resamples=499),
    "MMDAgg": partial(fm.mmd_agg, n_resamples=999),
    "MMD-Median": partial(fm.mmd_test, n_resamples=499),
    "MMD-FUSE, continuous prior": partial(fm.mmd_fuse, prior="continuous", n_resamples=499),
    "MMD-FUSE, Gamma prior": partial(fm.mmd_fuse, prior="gamma", n_resamples=499),
    "MMD-Median, spectral null": partial(fm.mmd_test, null="spectral"),
    "compare": partial(fm.compare, n_resamples=499),
}
