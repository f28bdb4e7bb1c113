import numpy as np
import pytest

from flashmmd._tables.pooling import pool_tables


def pooled(x, y):
    return pool_tables({"v": x}, {"v": y}).columns[0].values.reshape(2, -1).tolist()


@pytest.mark.parametrize("digits", [15, 9, 7])
def test_rounded_copy_is_the_same(digits):
    full = [0.1 + 0.2, 1 / 3, 2 / 3, -1 / 7, 0.0] * 2
    rounded = [float(f"{value:.{digits}g}") for value in full]
    assert pooled(full, rounded) == pooled(rounded, full) == [rounded, rounded]


def test_constant_with_a_stray_last_digit():
    assert pooled([0.1 + 0.2] * 2, [0.3] * 2) == [[0.3] * 2] * 2


@pytest.mark.parametrize(
    "values",
    [
        [0, 51.50001, 51.50001, 51.50002],
        [0, 1e15, 1e15, 1e15 + 1],
        [1 / 3, 1 / 3 + 1e-9],
        [0, *(1e6 + np.random.default_rng(0).normal(size=20) / 100)],
    ],
)
def test_close_values_stay_apart(values):
    assert pooled(values, values) == [values, values]
