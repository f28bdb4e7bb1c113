"""Counts that do not fit in 32 bits, against their closed form."""

import math

import numpy as np
import pytest

from flashmmd import _cpu
from flashmmd._engine.frame import Frame
from flashmmd._engine.points import Points
from flashmmd._units.labellings import pack

L1 = 0
# At most half of all pairs are split, so it takes over 2^17 rows to split 2^32 of them.
CROWD, HAMLET, FAR = 132_000, 100, 4e6


@pytest.mark.slow
@pytest.mark.parametrize(
    ("marked", "count_both"),
    [((66_050, 66_050), False), ((65_000, 131_000, 2), True)],
    ids=["equal", "unequal"],
)
def test_one_bin_holds_more_than_2_to_the_32_pairs(marked, count_both):
    """Distinct rows on a line, in two groups. Bin 0 has the pairs within a group, and bin 1 those across."""
    rng = np.random.default_rng(0)
    positions = rng.permutation(np.append(np.arange(CROWD), FAR + np.arange(HAMLET)))
    marks = np.array([rng.permutation(len(positions)) < size for size in marked])
    points = Points.of(positions[:, None], Frame(np.zeros(1), 1.0, True, 1.0))
    slot_map, runner = _cpu.SlotMap(1.0, 1.0, 2 * FAR), _cpu.Runner(_cpu.instruction_sets()[-1], 2, None)
    edge = int(slot_map.slots(FAR / 4))
    counts = runner.count(
        points.panels, points.rows, {L1: (slot_map, [0, edge])}, pack(marks), count_both, None
    )

    a, b = (marks[:, group].sum(axis=1, dtype=np.int64) for group in (positions < FAR, positions >= FAR))
    split = np.array([a * (CROWD - a) + b * (HAMLET - b), a * (HAMLET - b) + b * (CROWD - a)])
    both = np.array([(a * (a - 1) + b * (b - 1)) // 2, a * b])
    totals = [math.comb(CROWD, 2) + math.comb(HAMLET, 2), CROWD * HAMLET]
    assert np.add.reduceat(counts.histogram(L1)[0], [0, edge]).tolist() == totals
    assert split[0, 0] > 2**32
    np.testing.assert_array_equal(counts.weigh(runner, L1, False, np.eye(2)), split)
    if count_both:
        assert both[0, 1] > 2**32
        np.testing.assert_array_equal(counts.weigh(runner, L1, True, np.eye(2)), both)
