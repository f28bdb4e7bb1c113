"""The bindings copy or refuse an unaligned array. The sanitizer build sees one that gets through."""

import numpy as np
import pytest

from flashmmd import _cpu

RUNNER = _cpu.Runner("baseline", 1, None)


def unaligned(array):
    return np.frombuffer(bytearray(b"\0" + array.tobytes()), array.dtype, offset=1).reshape(array.shape)


def test_input_is_copied():
    assert RUNNER.cell_marks(unaligned(np.array([[7, 1]], np.uint64)), 1).tolist() == [[3, 1]]


def test_points_are_refused():
    panels = unaligned(np.zeros((1, 1, 16)))
    with pytest.raises(ValueError, match="aligned"):
        RUNNER.cross_measures(panels, 2, panels, 2, 0)


def test_totals_are_refused_as_a_copy_would_lose_the_sums():
    codes, words = np.ones((1, 64, 32), np.uint16), np.ones((1, 1), np.uint64)
    with pytest.raises(TypeError, match="aligned"):
        RUNNER.add_marked_sums(codes, words, unaligned(np.zeros((1, 1, 32), np.int64)))
