import numpy as np
import pytest

from flashmmd import _cpu
from flashmmd._engine.cdf_gaps import GapNorm
from flashmmd._units.labellings import pack


@pytest.mark.parametrize(("rows", "marked", "labellings"), [(4, 2, 1), (64, 3, 64), (1100, 401, 131)])
def test_norms_match_cumulative_sums_for_any_thread_count(isa, rows, marked, labellings):
    rng = np.random.default_rng(rows)
    marks = rng.permuted(np.tile(np.arange(rows) < marked, (labellings, 1)), axis=1)
    order, weights = np.argsort(rng.random((3, rows))), rng.random((3, rows))
    gaps = np.abs(np.cumsum(rows * marks[:, order] - marked, axis=2))
    expected = {
        GapNorm.LARGEST: (weights * gaps).max(axis=2),
        GapNorm.SUM: (weights * gaps).sum(axis=2),
        GapNorm.SQUARES: (weights * gaps**2).sum(axis=2),
    }
    for norm, values in expected.items():
        one, three = (
            _cpu.Runner(isa, threads, None).cdf_gaps(order, weights, norm, pack(marks), marked)
            for threads in (1, 3)
        )
        np.testing.assert_allclose(one, values.T, rtol=1e-13)
        np.testing.assert_array_equal(one, three)


def test_a_row_out_of_range_is_refused(isa):
    with pytest.raises(ValueError, match="order"):
        _cpu.Runner(isa, 1, None).cdf_gaps(np.array([[0, 2]]), np.ones((1, 2)), 0, pack(np.eye(2) > 0), 1)
