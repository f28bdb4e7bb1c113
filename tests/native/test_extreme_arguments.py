"""Arguments whose arithmetic could overflow, which the sanitizer build would report."""

import numpy as np
import pytest

from flashmmd import _cpu

RUNNER = _cpu.Runner("baseline", 1, None)


def test_too_many_bins_are_refused():
    slots, cells = np.ones((4, 1)), np.zeros((1, 1), np.uint16)
    with pytest.raises(ValueError, match="bin is out of range"):
        RUNNER.bin_kernels([], slots, np.zeros(1, np.int64), 2**63 - 1, cells, np.ones(1))


def test_totals_at_the_limit_wrap_without_undefined_behaviour():
    totals = np.full((1, 1, 32), 2**63 - 1)
    RUNNER.add_marked_sums(np.ones((1, 64, 32), np.uint16), np.ones((1, 1), np.uint64), totals)
    assert (totals == -(2**63)).all()


def test_too_many_labellings_are_refused():
    with pytest.raises(ValueError, match="do not match the labellings"):
        RUNNER.weigh_lines(np.zeros((1, 1, 512), np.uint64), 2**63 - 1, np.ones((1, 1)))
