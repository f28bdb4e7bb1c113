import numpy as np
import pytest

from flashmmd import _cpu
from flashmmd._units.labellings import pack


@pytest.mark.parametrize(
    ("rows", "cells", "labellings"), [(3, 1, 1), (1025, 7, 513), (700, 256, 2100), (140_000, 2, 70)]
)
def test_score_sums_match_a_dense_product(isa, rows, cells, labellings):
    rng = np.random.default_rng(rows)
    cell_of_row = rng.integers(cells, size=(3, rows), dtype=np.uint8)
    cell_of_row[0] = cells - 1  # enough rows in one cell to fill its counters
    scores = rng.integers(-9, 10, size=(3, 5, cells)).astype(float)
    marks = rng.random((labellings, rows)) < np.linspace(1, 0, labellings)[:, None]
    expected = np.take_along_axis(scores, cell_of_row[:, None].astype(int), axis=2) @ marks.T
    for threads in (1, 2):
        found = _cpu.Runner(isa, threads, None).score_sums(cell_of_row, scores, pack(marks))
        np.testing.assert_array_equal(found, expected)


def test_a_cell_without_scores_is_refused(isa):
    with pytest.raises(ValueError, match="cells"):
        _cpu.Runner(isa, 1, None).score_sums(
            np.array([[0, 2]], np.uint8), np.ones((1, 1, 2)), pack(np.ones((1, 2), bool))
        )
