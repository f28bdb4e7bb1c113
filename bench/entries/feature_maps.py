"""The tests on Nyström and random Fourier features, with fewer resamples than by default."""

from functools import partial

from flashmmd._large.feature_tests import nystrom_test, rff_test

TESTS = {
    "Nystrom": partial(nystrom_test, n_resamples=499),
    "RFF": partial(rff_test, n_resamples=499),
    "RFF, 32 bins": partial(rff_test, n_bins=32, n_resamples=499),
}
