import numpy as np
import pytest

from flashmmd._stats.multiplicity import CORRECTIONS


def test_adjusted_pvalues_match_worked_examples():
    holm, by = CORRECTIONS["holm"], CORRECTIONS["by"]
    assert holm(np.array([0.01, 0.04, 0.03, 0.005, 0.9])) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
    assert by(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx([1 / 9, 1 / 12, 1 / 9, 1])
