"""The count engine's shortcuts give the very integers that the long way does."""

import numpy as np
import pytest

import flashmmd as fm
import oracle
from flashmmd import _cpu
from flashmmd._engine.frame import Frame
from flashmmd._engine.points import Points
from flashmmd._engine.runtime import Runtime
from flashmmd._units.labellings import pack
from support import slow

L1, L2 = 0, 1


def points_of(rows):
    return Points.of(rows.astype(float), Frame(np.zeros(rows.shape[1]), 1.0, True, 1.0))


def count_on_a_line(isa, threads, positions, marks, bins, near=None):
    """Each of the distances 0 to 7 has a bin of its own, among `bins`."""
    points, runner = points_of(positions[:, None]), _cpu.Runner(isa, threads, None)
    slot_map = _cpu.SlotMap(1.0, 1.0, 8.0)
    slots = slot_map.slots(np.arange(8.0)).astype(int)
    first_slots = np.union1d(slots, np.linspace(slots[1], slots[-1], bins - 8).astype(int))
    binning = {L1: (slot_map, first_slots.tolist())}
    counts = runner.count(points.panels, points.rows, binning, pack(marks), True, near, may_merge=False)
    table = (first_slots == slots[:, None]).astype(float)
    return "degrees" in counts.shortcuts, [counts.weigh(runner, L1, both, table) for both in (False, True)]


def pairs_by_distance(positions, first, second):
    """Ordered pairs from `first` to `second`, for each labelling. A row pairs with itself too."""
    at = (positions[:, None] == np.arange(8)).astype(np.float32)
    apart = np.abs(np.arange(8)[:, None] - np.arange(8)) == np.arange(8)[:, None, None]
    sizes = [(side.astype(np.float32) @ at).astype(np.int64) for side in (first, second)]
    return np.einsum("bp,dpq,bq->db", sizes[0], apart, sizes[1])


def labels(rng, labellings, rows):
    return rng.random((labellings, rows), np.float32) < np.linspace(1, 0, labellings)[:, None]


def assert_all_pairs(isa, threads, rows, spread, labellings, bins):
    rng = np.random.default_rng(rows)
    positions, marks = rng.integers(spread, size=rows), labels(rng, labellings, rows)
    uses_degrees, (split, both) = count_on_a_line(isa, threads, positions, marks, bins)
    assert uses_degrees
    within = pairs_by_distance(positions, marks, marks)
    within[0] -= marks.sum(axis=1)
    np.testing.assert_array_equal(split, pairs_by_distance(positions, marks, ~marks))
    np.testing.assert_array_equal(both, within // 2)


@pytest.mark.parametrize(
    ("threads", "rows", "spread", "labellings", "bins"),
    [
        (1, 1100, 1, 1600, 8),
        (5, 1025, 8, 2049, 8),
        (3, 2500, 3, 1537, 70),
        (16, 700, 8, 4096, 20),
        slow(1, 7300, 8, 1537, 8),
        (2, 3000, 8, 1025, 8),
        slow(2, 3000, 8, 1536, 8),
    ],
)
def test_degrees_give_the_pairs_with_both_rows_marked(isa, threads, rows, spread, labellings, bins):
    assert_all_pairs(isa, threads, rows, spread, labellings, bins)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "spread", "labellings", "bins"), [(30_000, 8, 4096, 450), (66_000, 1, 2048, 8)]
)
def test_degrees_over_several_regions(isa, rows, spread, labellings, bins):
    assert_all_pairs(isa, 3, rows, spread, labellings, bins)


def test_degrees_between_two_blocks(isa):
    rng, divide, rows = np.random.default_rng(0), 1024, 1900
    positions, marks = rng.integers(8, size=rows), labels(rng, 1600, rows)
    uses_degrees, (split, both) = count_on_a_line(isa, 2, positions, marks, 8, (divide, 1, 1, divide))
    assert uses_degrees
    left = np.arange(rows) < divide
    np.testing.assert_array_equal(both, pairs_by_distance(positions, marks & left, marks & ~left))
    np.testing.assert_array_equal(
        split, sum(pairs_by_distance(positions, side & left, ~side & ~left) for side in (marks, ~marks))
    )


@pytest.mark.parametrize("near", [(1, 1, 900, 1500), (700, 0, 0, 2000)], ids=["band", "blocks"])
def test_degrees_of_near_pairs(isa, near):
    rng, (unit, nearest, farthest, leading) = np.random.default_rng(0), near
    positions, marks = rng.integers(8, size=2000), labels(rng, 2048, 2000)
    uses_degrees, (_, both) = count_on_a_line(isa, 2, positions, marks, 8, near)
    assert uses_degrees
    i, j = np.triu_indices(2000, 1)
    kept = (nearest <= j // unit - i // unit) & (j // unit - i // unit <= farthest) & (i < leading)
    i, j = i[kept], j[kept]
    for b in (0, 700, 1500):
        wanted = np.bincount(np.abs(positions[i] - positions[j]), marks[b, i] & marks[b, j], 8)
        np.testing.assert_array_equal(both[:, b], wanted)


def histograms(isa, rows, measures):
    points, slot_map = points_of(rows), _cpu.SlotMap(1.0, 1.0, 1e5)
    binnings = dict.fromkeys(measures, (slot_map, [0]))
    no_labels = np.zeros((-(-len(rows) // 64), 0), np.uint64)
    counts = _cpu.Runner(isa, 2, None).count(points.panels, points.rows, binnings, no_labels, False, None)
    return "packed_rows" in counts.shortcuts, np.array([counts.histogram(measure) for measure in measures])


@pytest.mark.parametrize("measures", [[L1], [L2], [L1, L2]])
@pytest.mark.parametrize(("columns", "unit"), [(32, 1), (67, 2**-8), (1001, 4)])
def test_small_integers_have_the_same_distances_to_the_bit(isa, measures, columns, unit):
    rows = np.random.default_rng(columns).integers(-255, 256, (150, columns)) * unit
    rows[:2] = np.array([[255], [-255]]) * unit
    is_packed, packed = histograms(isa, rows, measures)
    # A constant column changes no distance.
    is_also_packed, plain = histograms(isa, np.column_stack([rows, np.full(150, 0.1)]), measures)
    assert is_packed
    assert not is_also_packed
    np.testing.assert_array_equal(packed, plain)


@pytest.mark.parametrize("intruder", [0.5, 256, -256, 1e-30, 1e30])
@pytest.mark.parametrize("row", [0, 99])
def test_one_other_value_keeps_rows_from_being_packed(intruder, row):
    rows = np.random.default_rng(0).integers(-255, 256, (100, 40)).astype(float)
    rows[row, -1] = intruder
    assert not histograms(_cpu.instruction_sets()[-1], rows, [L1])[0]


def all_counts(isa, points, marks, measures, count_both, may_merge):
    slot_map, runner = _cpu.SlotMap(1.0, 0.5, 20.0), _cpu.Runner(isa, 3, None)
    first_slots = np.union1d([0, 1], slot_map.slots(np.linspace(0.5, 20, 60))).tolist()
    binnings = dict.fromkeys(measures, (slot_map, first_slots))
    counts = runner.count(
        points.panels, points.rows, binnings, pack(marks), count_both, None, may_merge=may_merge
    )
    arrays = [array for m in measures for array in (*counts.histogram(m), counts.lines(m, False))]
    return "merged_rows" in counts.shortcuts, arrays


@pytest.mark.parametrize(
    ("rows", "distinct", "columns", "labellings", "measures", "count_both", "is_float32"),
    [
        (16, 1, 1, 1, [L1], True, True),
        (99, 3, 2, 0, [L2], False, True),
        (3000, 50, 2, 2048, [L1, L2], True, True),
        (1000, 7, 1, 513, [L1, L2], True, False),
        (1201, 70, 40, 1100, [L2], False, True),
        slow(9700, 600, 3, 33, [L1, L2], True, True),
    ],
)
def test_merged_duplicates_give_the_same_integers(
    isa, rows, distinct, columns, labellings, measures, count_both, is_float32
):
    rng = np.random.default_rng(rows)
    values = rng.normal(size=(distinct, columns))[(distinct * rng.random(rows) ** 3).astype(int)]
    points = Points.of(values, Frame(np.zeros(columns), 1.0, is_float32, 1.0))
    marks = labels(rng, labellings, rows)
    (is_merged, merged), (is_also_merged, plain) = (
        all_counts(isa, points, marks, measures, count_both, may_merge) for may_merge in (True, False)
    )
    assert is_merged
    assert not is_also_merged
    for found, wanted in zip(merged, plain, strict=True):
        np.testing.assert_array_equal(found, wanted)


def test_many_distinct_rows_are_not_merged():
    points = points_of((np.arange(1000) // 2)[:, None])
    assert not all_counts("baseline", points, np.ones((1, 1000), bool), [L1], False, True)[0]


def test_a_large_table_of_categories_agrees_with_its_closed_form():
    rng, levels, kernel = np.random.default_rng(0), np.arange(5.0), fm.Laplace(2.0)
    x, y = rng.integers(5, size=120_000), rng.integers(5, size=80_000)
    result = fm.mmd_test(x, y, kernel, n_resamples=99, rng=0, engine="count", progress=False)
    gram, a, b = np.exp(-np.abs(levels[:, None] - levels) / 2), np.bincount(x), np.bincount(y)
    within = sum((c @ gram @ c - c.sum()) / (c.sum() * (c.sum() - 1)) for c in (a, b))
    exact = within - 2 * a @ gram @ b / (len(x) * len(y))
    assert abs(result.statistic - exact) < 1e-4 * result.null_distribution.std()


def test_a_few_rare_rows_keep_their_p_value_under_a_wide_kernel():
    """On two values every kernel orders the labellings alike. The null deviation here is about 1e-15."""
    x, y = np.zeros((2, 100_000), np.float32)
    x[:8] = 1
    narrow, wide = (
        fm.mmd_test(x, y, fm.Gaussian(h), n_resamples=499, rng=0, engine="count", progress=False)
        for h in (1, 1000)
    )
    assert wide.pvalue == narrow.pvalue == pytest.approx(2 / 2**8, abs=0.012)


@pytest.mark.parametrize("marked", [150, 60])
def test_every_statistic_is_right_where_most_rows_are_equal(marked):
    rng, kernels = np.random.default_rng(0), [fm.Gaussian(2.0), fm.Laplace(1.0), fm.Energy()]
    z = rng.integers(4, size=(300, 2)) * (rng.random((300, 1)) < 0.15)
    marks = oracle.random_labellings(rng, marked, 300 - marked, 40)
    for unbiased in (True, False):
        found = fm.permuted_mmd2(z, marks, kernels, unbiased=unbiased, engine="count", rng=0)
        exact = oracle.permuted_mmd2(z, marks, kernels, unbiased)
        allowed = 0.03 * exact.std(axis=1, keepdims=True)
        assert (np.abs(found - exact) < allowed).all()
    options = {"kernels": kernels, "resampling": "wild", "n_resamples": 99, "rng": 0, "device": "cpu"}
    fast, exact = (fm.mmd_agg(z[:150], z[150:], engine=engine, **options) for engine in ("count", "gram"))
    assert (np.abs(fast.kernel_statistics - exact.kernel_statistics) < allowed[:, 0]).all()


@pytest.mark.parametrize(("levels", "is_long"), [(2000, False), (10**6, True)])
def test_only_rows_that_stay_unmerged_are_announced_as_slow(levels, is_long, monkeypatch):
    class Announced(Exception):
        pass

    def stop(runtime, seconds, advice):
        raise Announced(seconds > 60)

    monkeypatch.setattr(Runtime, "announce", stop)
    rng = np.random.default_rng(0)
    x, y = rng.integers(levels, size=(2, 100_000)) * (rng.random((2, 100_000)) < 0.4)
    with pytest.raises(Announced, match=str(is_long)):
        fm.mmd_fuse(x, y, device="cpu", engine="count")


def test_a_fallback_to_gram_is_announced(monkeypatch):
    said = []
    monkeypatch.setattr(Runtime, "announce", lambda self, seconds, advice: said.append(advice))
    x, y = np.random.default_rng(0).standard_cauchy((2, 500, 2))
    assert fm.mmd_agg(x, y, n_resamples=99, rng=0, engine="count").engine == "count+gram"
    assert any("need the gram engine" in advice for advice in said)
