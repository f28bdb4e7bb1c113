"""The gradient loops without PyTorch, so that they can run under emulation."""

import numpy as np
import pytest

import flashmmd as fm
from flashmmd import _cpu
from flashmmd._engine.frame import Frame
from flashmmd._engine.points import Points


@pytest.mark.parametrize("is_l1", [False, True])
def test_gradients_match_the_closed_form(isa, is_l1):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(70, 5)), rng.normal(size=(83, 5))
    gaps = (x[:, None] - y) / 2
    values = np.exp(-np.abs(gaps).sum(axis=2) if is_l1 else -(gaps**2).sum(axis=2) / 2)
    slopes = -values[:, :, None] * (np.sign(gaps) if is_l1 else gaps) / 2

    a, b = (Points.of(rows, Frame(np.zeros(5), 1.0, False, 1.0)) for rows in (x, y))
    specs = a.specs([fm.Laplace(2) if is_l1 else fm.Gaussian(2)])
    runner = _cpu.Runner(isa, 2, None)
    total, *found = runner.sum_and_gradients(a.panels, a.rows, b.panels, b.rows, specs, False, False, True)
    assert total == pytest.approx(values.sum(), rel=1e-13)
    for panels, expected in zip(found, (slopes.sum(axis=1), -slopes.sum(axis=0)), strict=True):
        rows = panels.transpose(0, 2, 1).reshape(-1, 5)
        np.testing.assert_allclose(rows[: len(expected)], expected, atol=1e-12)
