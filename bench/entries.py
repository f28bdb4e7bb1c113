"""The tests whose power is measured. Most get fewer resamples or steps than by default."""

from functools import partial

import flashmmd as fm

TESTS = {
    "compare": partial(fm.compare, n_resamples=499),
    "MMD-FUSE": partial(fm.mmd_fuse, n_resamples=499),
    "MMDAgg": partial(fm.mmd_agg, n_resamples=999),
    "MMD-Median": partial(fm.mmd_test, n_resamples=499),
    "MMD-FUSE, continuous prior": partial(fm.mmd_fuse, prior="continuous", n_resamples=499),
    "MMD-FUSE, Gamma prior": partial(fm.mmd_fuse, prior="gamma", n_resamples=499),
    "MMD-Split": partial(fm.mmd_split, n_resamples=499),
    "MMD-D": partial(fm.mmd_deep, n_steps=60, learning_rate=1e-3, n_resamples=499),
    "MMD-O": partial(fm.mmd_optimized, n_resamples=499),
    "MMD-ARD": partial(fm.mmd_ard, n_steps=200, n_resamples=499),
    "ME": fm.me_test,
    "SCF": fm.scf_test,
    "AutoML": partial(fm.automl_test, time_budget=2),  # published with 60 s
    "C2ST-L": partial(fm.c2st, statistic="logit"),
    "C2ST-S": partial(fm.c2st, statistic="label"),
    "CTT": partial(fm.ctt, n_resamples=999),
    "ACTT": partial(fm.actt, n_resamples=1999),
    "MMDAggInc": fm.mmd_agg_inc,
    "Nystrom": partial(fm.nystrom_test, n_resamples=499),
    "RFF": partial(fm.rff_test, n_resamples=499),
    "Heller": fm.heller_test,
    "energy": fm.energy_test,
    "sliced Wasserstein": fm.distance_test,
}


def find(names):
    """All of them, if no names are given."""
    return {name: TESTS[name] for name in names or TESTS}
