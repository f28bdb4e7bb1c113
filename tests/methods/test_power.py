"""`power`, against a test whose power is known."""

import json
import types

import numpy as np
import pytest
from scipy import stats

import flashmmd as fm


def test_power_of_the_z_test():
    def z_test(x, y, rng):
        pvalue = stats.norm.sf((y.mean() - x.mean()) / np.sqrt(2 / 50))
        return types.SimpleNamespace(pvalue=pvalue, reject=pvalue <= 0.05)

    def estimate():
        return fm.power(z_test, lambda rng: rng.normal([[0], [0.4]], size=(2, 50)), n_trials=1000, rng=1)

    found = estimate()
    assert found.low < stats.norm.sf(stats.norm.isf(0.05) - 2) < found.high
    interval = stats.binomtest(round(1000 * found.power), 1000).proportion_ci()
    assert (found.low, found.high) == pytest.approx(interval)
    assert json.loads(json.dumps(found.to_dict())) == estimate().to_dict()


def test_bad_samplers_are_explained():
    with pytest.raises(TypeError, match="without calling"):
        fm.power(fm.mmd_test, fm.datasets.blobs(5))
    with pytest.raises(TypeError, match="two samples"):
        fm.power(fm.mmd_test, lambda rng: rng.normal(size=9))
