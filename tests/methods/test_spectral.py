import re

import numpy as np
import pytest
from scipy import stats

import flashmmd as fm


@pytest.mark.parametrize("kernel", [None, fm.Energy(), fm.Polynomial(2)])
def test_it_nears_the_permutation_pvalue(kernel):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(300, 2)), rng.normal(size=(200, 2)) + 0.1
    exact, spectral = (
        fm.mmd_test(x, y, kernel, null=null, n_resamples=4000, rng=0) for null in ("permutation", "spectral")
    )
    assert spectral.pvalue == pytest.approx(exact.pvalue, abs=0.03)
    assert spectral.statistic == pytest.approx(fm.mmd2(x, y, spectral.kernels[0]))
    assert spectral.null_distribution is None
    assert re.search("asymptotic|approximate", str(spectral))


def test_the_linear_kernel_gives_the_z_test():
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=250) + 1e6, rng.normal(size=400) + 1e6 + 0.1
    found = fm.mmd_test(x, y, fm.Linear(), null="spectral", n_resamples=50_000, rng=0).pvalue
    assert found == pytest.approx(stats.ttest_ind(x, y).pvalue, abs=0.01)


def test_equal_rows_give_no_evidence():
    assert fm.mmd_test([2] * 9, [2] * 9, null="spectral").pvalue == 1


def test_designs_are_refused():
    with pytest.raises(ValueError, match="independent rows"):
        fm.mmd_test([0, 1], [2, 3], null="spectral", groups=[0, 1, 2, 3])
