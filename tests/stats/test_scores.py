import numpy as np
import pytest
from scipy import stats

from flashmmd._stats.scores import Standardised


@pytest.mark.parametrize("freedom", [1, 4, 50])
def test_scores_are_near_minus_log_p(freedom):
    tails = (np.arange(20_000) + 0.5) / 20_000
    scores = Standardised.of(stats.chi2.isf(tails, freedom), 0.0).scores()
    np.testing.assert_allclose(scores[:4000], -np.log(tails[:4000]), rtol=0.1)
    assert np.all(np.diff(scores) < 0)
