"""The count engine's integers, against counting pair by pair."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import flashmmd as fm
from flashmmd import _cpu
from flashmmd._engine.frame import Frame
from flashmmd._engine.points import Points
from flashmmd._units.labellings import pack

L1 = 0


def count(isa, threads, positions, marks, may_merge):
    """Rows are whole numbers below 8 on a line, and each distance has its own bin."""
    points = Points.of(positions[:, None].astype(float), Frame(np.zeros(1), 1.0, True, 1.0))
    slot_map, runner = _cpu.SlotMap(1.0, 1.0, 8.0), _cpu.Runner(isa, threads, None)
    slots = slot_map.slots(np.arange(8.0))
    counts = runner.count(
        points.panels,
        points.rows,
        {L1: (slot_map, slots.tolist())},
        pack(marks),
        True,
        None,
        may_merge=may_merge,
    )
    return counts.histogram(L1)[0][slots], *(
        counts.weigh(runner, L1, both, np.eye(8)) for both in (False, True)
    )


def expected(positions, marks):
    at = positions[:, None] == np.arange(8)
    marked = np.array([marks[:, column].sum(axis=1) for column in at.T]).T
    apart = np.abs(np.arange(8)[:, None] - np.arange(8)) == np.arange(8)[:, None, None]

    def within(sizes):
        ordered = np.einsum("bp,dpq,bq->db", sizes, apart, sizes)
        ordered[0] -= sizes.sum(axis=1)
        return ordered // 2

    totals, both = within(at.sum(axis=0)[None]), within(marked)
    return totals[:, 0], totals - both - within(at.sum(axis=0) - marked), both


def assert_counts(isa, threads, positions, marks):
    for may_merge in (False, True):
        counted = count(isa, threads, positions, marks, may_merge)
        for found, wanted in zip(counted, expected(positions, marks), strict=True):
            np.testing.assert_array_equal(found, wanted)


@given(
    rows=st.one_of(st.integers(2, 140), st.sampled_from([511, 512, 513, 1025])),
    labellings=st.sampled_from([1, 64, 511, 512, 513, 1025, 1600, 2048, 2049, 3100]),
    spread=st.integers(1, 8),
    threads=st.integers(1, 5),
)
def test_counts_are_exact(isa, rows, labellings, spread, threads):
    rng = np.random.default_rng([rows, labellings])
    marks = rng.random((labellings, rows)) < np.linspace(1, 0, labellings)[:, None]
    assert_counts(isa, threads, rng.integers(spread, size=rows), marks)


@pytest.mark.parametrize("rows", [6500, 7300])  # the second takes the largest tiles, if the cache has room
def test_histogram_is_handed_over_before_it_overflows(isa, rows):
    rng = np.random.default_rng(0)
    assert_counts(isa, 1, np.zeros(rows, int), rng.random((3, rows)) < 0.5)


@pytest.mark.slow
def test_counts_beyond_32_bits():
    rows = 96_000
    marks = np.array([np.arange(rows) >= 2, np.arange(rows) % 2 == 0])
    assert expected(np.zeros(rows, int), marks)[2].max() > 2**32
    assert_counts(_cpu.instruction_sets()[-1], 2, np.zeros(rows, int), marks)


def test_count_refuses_other_kernels():
    with pytest.raises(ValueError, match=r"functions of a distance, and Linear\(\) is not"):
        fm.mmd_test(np.arange(9), np.arange(9), fm.Linear(), engine="count")


def test_mixed_bank_uses_both_engines():
    x, y = np.random.default_rng(0).normal(size=(2, 300, 2))
    result = fm.mmd_fuse(x, y, ["gaussian", fm.Linear()], rng=0, device="cpu")
    assert result.engine == "count+gram"
    assert result.kernel_statistics == pytest.approx(fm.mmd2(x, y, result.kernels), abs=1e-4)
