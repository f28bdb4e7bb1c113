import numpy as np
import pytest
from scipy.spatial.distance import cdist

import flashmmd as fm
from flashmmd import _cpu
from flashmmd._engine.frame import Frame
from flashmmd._engine.points import Points
from support import slow


@pytest.mark.parametrize(("rows", "columns"), [(2, 1), (65, 3), (600, 70), slow(1100, 1100)])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_kernel_sums_match_a_dense_product(isa, rows, columns, is_mirrored):
    rng = np.random.default_rng(rows)
    z, weights = rng.normal(size=(rows, columns)) / columns**0.5, rng.integers(-1, 3, (2, rows)) / 3
    a = Points.of(z, Frame(np.zeros(columns), 1.0, False, 1.0))
    b = a if is_mirrored else Points.of(z, a.frame)
    gram = np.exp(-cdist(z, z, "sqeuclidean") / (2 * np.array([1, 4]))[:, None, None]) * (1 - np.eye(rows))
    specs = a.specs([fm.Gaussian(1), fm.Gaussian(2)])
    one, two = (
        _cpu.Runner(isa, threads, None).kernel_sums(
            a.panels, rows, b.panels, rows, specs, weights, True, True
        )
        for threads in (1, 2)
    )
    np.testing.assert_array_equal(one, two)
    np.testing.assert_allclose(one, [weights @ gram, weights @ gram**2], rtol=1e-11, atol=1e-13)
