"""The table engine in CUDA, against the dense oracle and the CPU's table."""

import itertools

import numpy as np
import pytest

import flashmmd as fm
import oracle
from flashmmd import _cpu
from flashmmd._base import gpu
from flashmmd._engine import costs, plan
from flashmmd._engine.cuda.table import Pairs
from flashmmd._engine.frame import Frame
from flashmmd._engine.points import Points
from flashmmd._engine.terms import TermKind, exact_term
from flashmmd._units.labellings import pack

pytestmark = pytest.mark.cuda

DISTANCE_KERNELS = [
    fm.Gaussian(2),
    fm.Laplace(3),
    fm.IMQ(1),
    fm.RationalQuadratic(1, 2),
    fm.Matern(2, 2.5, "l1"),
    fm.Energy(0.5),
]
NO_CUTS = np.empty(0, np.int64)


def points_of(rows):
    return Points.of(rows, Frame(np.zeros(rows.shape[1], rows.dtype), 1.0, rows.dtype == np.float32, 1.0))


def exact_terms(rows, kernels):
    return [exact_term(spec, 0).spec for spec in points_of(rows[:1]).specs(kernels)]


def device_table(a, b, terms, rectangles, cuts, pairs, weights=(None, None), on_tensor_cores=False):
    runner = gpu.open_runner(0)
    sides = [
        (runner.upload(points_of(rows).panels), len(rows), None if own is None else runner.upload(own))
        for rows, own in zip((a, b), weights, strict=True)
    ]
    sums, totals = runner.table(*sides, terms, np.array(rectangles), np.array(cuts), pairs, on_tensor_cores)
    return runner.download(sums), totals


def triangle(starts):
    return [(start, stop, start, starts[-1]) for start, stop in itertools.pairwise(starts)]


@pytest.mark.parametrize(
    "kernels", [DISTANCE_KERNELS, [fm.Linear(), fm.Polynomial()]], ids=["distance", "dot"]
)
@pytest.mark.parametrize("pairs", Pairs)
@pytest.mark.parametrize("cuts", [[0, 1, 17, 17, 290, 301], NO_CUTS], ids=["segments", "columns"])
def test_exact_sums_of_awkward_weighted_rectangles(kernels, pairs, cuts):
    rng = np.random.default_rng(0)
    z, weights = rng.normal(size=(301, 3)), rng.normal(size=(2, 301))
    rectangles = [(0, 1, 0, 301), (3, 38, 5, 300), (40, 40, 0, 9), (285, 301, 270, 301)]
    sums, totals = device_table(z, z, exact_terms(z, kernels), rectangles, cuts, pairs, tuple(weights))
    i, j = np.indices((301, 301))
    counted = np.outer(*weights) * [True, i != j, i < j][pairs]
    inside = np.array([(i >= a) & (i < b) & (j >= c) & (j < d) for a, b, c, d in rectangles]) * counted
    segments = np.eye(301) if len(cuts) == 0 else np.diff(j[0] < np.array(cuts)[:, None], axis=0)
    for k, kernel in enumerate(kernels):
        gram = oracle.gram(z, kernel)
        assert sums[k] == pytest.approx((inside * gram).sum(axis=1) @ segments.T, abs=1e-10)
        assert totals[2 * k : 2 * k + 2] == pytest.approx([(inside * gram).sum(), (inside * gram**2).sum()])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("moments", [(4, 24), (8, 0), (0, 12), (16, 20)])
def test_float32_terms_agree_with_the_cpu(dtype, moments):
    z, starts = np.random.default_rng(1).normal(size=(330, 5)).astype(dtype), np.array([0, 5, 6, 300, 330])
    l1, l2 = points_of(z).specs([fm.Laplace(1), fm.Gaussian(1)])
    terms = [
        (TermKind.EXPONENTIAL, l1, (-0.3, 0.0), np.eye(2)),
        (TermKind.EXPONENTIAL, l2, (-1e-4, 1.0), np.eye(2)),
    ]
    terms += [
        (TermKind.MOMENTS, spec, (2.0, 24.0, 6.0, count == 12), np.eye(count))
        for spec, count in zip((l1, l2), moments, strict=True)
        if count
    ]
    sums, totals = device_table(z, z, terms, triangle(starts), starts, Pairs.ASCENDING)
    expected, features = _cpu.Runner("baseline", 1, None).unit_table(
        *points_of(z).native, terms, starts, 0, 4, 0
    )
    assert (
        np.abs(sums - expected) <= 3e-5 * np.sqrt(np.outer(*[np.diff(starts)] * 2)) + 2e-6 * np.abs(expected)
    ).all()
    assert totals == pytest.approx(features.sum(axis=0), rel=2e-6, abs=0.01)


def test_weighted_moments_are_those_of_repeated_rows():
    rng = np.random.default_rng(2)
    (a, b), counts = rng.normal(size=(2, 40, 2)).astype("f4"), rng.integers(4, size=(2, 40))
    terms = [(TermKind.MOMENTS, points_of(a).specs([fm.Laplace(1)])[0], (2.0, 8.0, 2.0, 0.0), np.eye(24))]
    weighted = device_table(a, b, terms, [(0, 40, 0, 40)], [0, 40], Pairs.ALL, tuple(1.0 * counts))[0]
    a, b = a.repeat(counts[0], axis=0), b.repeat(counts[1], axis=0)
    repeated = device_table(a, b, terms, [(0, len(a), 0, len(b))], [0, len(b)], Pairs.ALL)[0]
    assert weighted == pytest.approx(repeated, abs=2e-3)


def test_tall_units_and_several_launches():
    """This many features cut the columns into two bands, of which a launch takes three."""
    z = np.random.default_rng(3).integers(5, size=(16_500, 1)).astype(float)
    rectangles = [(0, 1, 0, 16_500), (100, 2300, 7, 9), (1, 2, 3, 16_500)]
    sums = device_table(z, z, exact_terms(z, [fm.Linear()] * 256), rectangles, [0, 8, 16_500], Pairs.ALL)[0]
    expected = [[z[a:b].sum() * z[c:8].sum(), z[a:b].sum() * z[8:d].sum()] for a, b, c, d in rectangles]
    assert (sums == expected).all()


@pytest.mark.parametrize("columns", [1, 17, 64])
def test_tensor_cores_keep_float32s_digits(columns):
    rng = np.random.default_rng(4)
    a, b = (rng.normal(size=(rows, columns)).astype("f4") for rows in (150, 135))
    b[:9], b[9:18] = a[20:29], a[40:49] + np.float32(1e-3)  # Subtraction would lose these distances.
    rectangles = [(row, row + 1, 0, 135) for row in (0, 20, 41, 149)] + [(5, 150, 3, 135)]
    for kernel in (fm.Energy(), fm.Linear()):
        sums = device_table(
            a, b, exact_terms(a, [kernel]), rectangles, NO_CUTS, Pairs.ALL, on_tensor_cores=True
        )[0][0]
        gram = oracle.gram(np.vstack([a, b]).astype(float), kernel)[:150, 150:]
        rounding = 1e-6 * columns if kernel == fm.Linear() else 0
        assert sums[:4] == pytest.approx(gram[[0, 20, 41, 149]], rel=1e-5, abs=rounding)
        assert sums[4, 3:] == pytest.approx(gram[5:, 3:].sum(axis=0), rel=1e-6, abs=10 * rounding)


@pytest.mark.parametrize("units", [2, 64, 131])
def test_permuting(units):
    rng, runner = np.random.default_rng(5), gpu.open_runner(0)
    tables, marks = np.triu(rng.normal(size=(3, units, units))), rng.random((35, units)) < 0.4
    marks = np.vstack([marks, ~marks])
    split, both = runner.permute_tables(runner.upload(tables), runner.upload(pack(marks)))
    assert both == pytest.approx(np.einsum("ba,kac,bc->kb", marks, tables, marks))
    assert split == pytest.approx(np.einsum("bac,kac->kb", marks[:, :, None] != marks[:, None], tables))
    assert (split[:, :35] == split[:, 35:]).all()


@pytest.fixture
def small_tables(monkeypatch):
    """Make "auto" choose the table at sizes that the harness can run."""
    monkeypatch.setattr(plan, "MOST_ROWS_AS_PUBLISHED", 0)
    monkeypatch.setattr(costs, "pair_seconds", lambda *_: (1.0, 1.0))


BATCHES = {"permute": "batches"}
CASES = {
    "left-over rows": (fm.mmd_fuse, 263, 311, 3, BATCHES),
    "largest distance": (fm.mmd_agg, 200, 130, 2, BATCHES),
    "energy": (fm.energy_test, 150, 100, 3, BATCHES),
    "inner products": (fm.mmd_fuse, 100, 90, 3, BATCHES | {"kernels": [fm.Linear(), fm.Polynomial(), "imq"]}),
    "strata": (
        fm.mmd_fuse,
        200,
        150,
        3,
        BATCHES | {"strata": np.arange(350) % 7 < np.repeat([2, 4], [200, 150])},
    ),
    "groups": (
        fm.mmd_fuse,
        120,
        99,
        3,
        {"groups": np.append(np.arange(120) ** 0.8 // 1, 99 + np.arange(99) // 3)},
    ),
    "small beside large": (fm.mmd_fuse, 5, 400, 3, {}),
    "wide": (fm.mmd_test, 60, 70, 260, BATCHES),
    "far tail": (fm.mmd_test, 200, 200, 2, BATCHES | {"alpha": 2e-4, "n_resamples": None}),
}


@pytest.mark.parametrize("case", CASES)
def test_one_seed_gives_the_cpus_test_and_the_same_bits_twice(small_tables, case):
    test, m, n, columns, options = CASES[case]
    z = np.random.default_rng(6).normal(size=(m + n, columns))
    z[:m] += 0.5 / columns**0.5
    first, again, cpu = (
        test(z[:m], z[m:], **{"n_resamples": 99, "rng": 0, "device": device} | options)
        for device in ("cuda", "cuda", "cpu")
    )
    assert first.to_dict() == again.to_dict()
    assert (first.device, first.engine, first.permuted) == ("cuda:0", "table", cpu.permuted)
    assert first.pvalue == pytest.approx(cpu.pvalue, abs=0.011)
    assert [k.bandwidth or 0 for k in first.kernels] == pytest.approx(
        [k.bandwidth or 0 for k in cpu.kernels], rel=1e-3
    )
    if not {"strata", "groups"} & set(options):  # Those are centred.
        exact = oracle.permuted_mmd2(z, np.arange(m + n)[None] < m, first.kernels, test is not fm.energy_test)
        assert first.kernel_statistics == pytest.approx(exact[:, 0], rel=2e-3, abs=0.01 / min(m, n))
    if test is not fm.mmd_agg:  # Its statistic is a rank.
        assert np.std(first.null_distribution - cpu.null_distribution) < 0.01 * cpu.null_distribution.std()


@pytest.mark.parametrize("code", [None, 4], ids=["float16", "bfloat16"])
def test_half_precision_is_read_where_it_lies(on_device, code):
    z = np.random.default_rng(7).integers(-100, 100, size=(2, 80, 3)).astype("f4") / 8
    halves = [
        on_device(a.astype("f2") if code is None else (a.view("u4") >> 16).astype("u2"), code=code) for a in z
    ]
    options = BATCHES | {"n_resamples": 39, "rng": 0}
    assert fm.mmd_fuse(*halves, **options).to_dict() == fm.mmd_fuse(*z, device="cuda", **options).to_dict()
    assert halves[0].host_copies == 0


@pytest.mark.parametrize(
    ("dtype", "columns", "accuracy"), [("f8", 20, 1e-10), ("f4", 20, 1e-4), ("f4", 256, 1e-4)]
)
def test_scores_of_device_arrays(on_device, dtype, columns, accuracy):
    z = np.abs(np.random.default_rng(8).normal(size=(130, columns))).astype(dtype)
    x, y = z[:60], 1.1 * z[60:] + z[60:, :1] / 4
    for score in (fm.kid, fm.cmmd) + (fm.fid,) * (columns < 60):
        given = on_device(x), on_device(y)
        on_gpu, on_cpu = score(*given), score(x, y)
        assert on_gpu.value == pytest.approx(on_cpu.value, rel=accuracy)
        assert (on_gpu.standard_error or 0) == pytest.approx(on_cpu.standard_error or 0, rel=accuracy)
        assert given[0].host_copies == 0


def test_a_row_of_zeros_has_no_direction(on_device):
    with pytest.raises(ValueError, match="Row 2 of y is all zeros"):
        fm.cmmd(on_device(np.eye(3)), on_device(np.diag([1.0, 1, 0])))


def test_compare_keeps_its_pairs_on_the_gpu(on_device, monkeypatch):
    x, y = np.random.default_rng(9).normal(size=(2, 90, 3))
    y[:, 1] *= 2.5
    cpu = fm.compare(x, y, n_resamples=99, rng=0, **BATCHES)
    fm.mmd2(x, y, fm.Linear(), device="cuda")  # The device's self-check needs the CPU's engines.
    for name in ("unit_table", "sums_by_row", "kernel_sums", "gram"):
        monkeypatch.setattr(_cpu.Runner, name, None)
    on_gpu = fm.compare(on_device(x), on_device(y), n_resamples=99, rng=0, **BATCHES)
    assert (on_gpu.device, on_gpu.pvalue, on_gpu.columns) == ("cuda:0", cpu.pvalue, cpu.columns)
    assert on_gpu.effect_size.estimate == pytest.approx(cpu.effect_size.estimate, rel=1e-4)
    assert on_gpu.witness() == pytest.approx(cpu.witness(), abs=1e-4)
