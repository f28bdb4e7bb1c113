"""Compress Then Test. At the published sizes its default compresses nothing, so it also runs with less."""

from functools import partial

from flashmmd import actt, ctt

TESTS = {
    "CTT": partial(ctt, n_resamples=999),
    "ACTT": partial(actt, n_resamples=1999),
    "CTT, compression=0": partial(ctt, compression=0, n_resamples=999),
    "ACTT, compression=0": partial(actt, compression=0, n_resamples=1999),
}
