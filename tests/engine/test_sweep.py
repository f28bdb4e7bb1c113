import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import flashmmd as fm
import oracle
from flashmmd import _cpu
from flashmmd._base import gpu
from flashmmd._engine import costs
from flashmmd._engine.cdf_gaps import exact_points
from flashmmd._engine.devices import open_runtime
from flashmmd._engine.plan import make_plan
from flashmmd._engine.runtime import Runtime
from flashmmd._engine.statistics import KernelStatistics
from flashmmd._engine.sweep.column import ColumnDistances, SortedColumn
from flashmmd._engine.sweep.exponentials import GAUSSIAN_TERMS
from flashmmd._kernels.bank import given_bank, make_bank
from flashmmd._rows.samples import Samples
from flashmmd._stats.aggregation import AGG_GRID
from flashmmd._units.labellings import GivenLabellings, RandomLabellings, pack
from support import on_cpu

COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "counts": lambda rng, n: rng.poisson(3, n),
    "rounded": lambda rng, n: rng.normal(size=n).round(2),
    "evenly spaced": lambda rng, n: rng.permutation(n) / 100,
    "mostly copies": lambda rng, n: np.r_[rng.normal(size=3), np.full(n - 3, 0.3)],
    "outlier": lambda rng, n: np.r_[1e30, rng.normal(size=n - 1)],
    "float32": lambda rng, n: rng.standard_normal(n, "f4"),
    "offset": lambda rng, n: 1e12 + rng.normal(size=n),
}
WIDTHS = (0.2, 1.0, 30.0, 1e6)
BANK = [family(h) for family in (fm.Laplace, fm.Gaussian) for h in WIDTHS] + [fm.Matern(2, 0.5), fm.Energy()]


@pytest.fixture
def always(monkeypatch):
    """Sweep also the samples that are small enough for the oracle."""
    monkeypatch.setattr(costs, "_SWEEP_SETUP_SECONDS", -1e9)


def statistics_of(z, labels, kernels=BANK):
    with on_cpu() as runtime:
        order, labellings = np.random.default_rng(0).permutation(len(z)), GivenLabellings.of(labels)
        samples, bank = Samples.of_pooled(z), given_bank(kernels)
        plan = make_plan(samples, bank, labellings, runtime, may_approximate=False)
        return KernelStatistics(samples, order, bank, labellings, runtime, plan)


def labellings_with_a_separated_one(rng, z, m, count):
    labels = oracle.random_labellings(rng, m, len(z) - m, count)
    labels[1] = np.argsort(np.argsort(z)) < m
    return labels


def test_the_terms_add_up_to_a_gaussian_everywhere():
    t = np.r_[np.linspace(0, 12, 50_001), np.geomspace(1e-12, 1e3, 1000)]
    found = sum(weight * np.exp(-rate * t) for rate, weight in GAUSSIAN_TERMS).real
    assert np.abs(found - np.exp(-t * t / 2)).max() < 3e-13  # most of which is this sum's rounding
    assert abs(math.fsum((rate * weight).real for rate, weight in GAUSSIAN_TERMS)) < 3e-13


@pytest.mark.parametrize("column", COLUMNS)
def test_statistics_match_the_oracle(isa, always, column):
    rng = np.random.default_rng(0)
    z = COLUMNS[column](rng, 200)
    grams = [oracle.gram(z, kernel) for kernel in BANK]
    mixed = rng.permuted(np.arange(200) < rng.integers(2, 199, (70, 1)), axis=1)
    for labels in (*(labellings_with_a_separated_one(rng, z, m, 4) for m in (100, 2)), mixed):
        found = statistics_of(z, labels)
        assert found.engine == "sweep"
        for k, unbiased, biased, squares in zip(
            grams, found.unbiased().values, found.biased(), found.sums_of_squares(), strict=True
        ):
            error = 2e-11 * np.abs(k).mean()
            assert unbiased == pytest.approx(oracle.mmd2_of_gram(k, labels), abs=error, rel=0)
            assert biased == pytest.approx(oracle.mmd2_of_gram(k, labels, False), abs=error, rel=0)
            assert squares == pytest.approx((k**2).sum() - (k.diagonal() ** 2).sum(), rel=1e-10)


def test_many_segments_and_more_labellings_than_a_chunk(isa):
    rng, kernels = np.random.default_rng(0), [fm.Laplace(1), fm.Gaussian(0.02), fm.Gaussian(3), fm.Energy()]
    for rows, count in ((4500, 2), (500, 4200)):
        z, plan = rng.normal(size=rows), fm.LabelPlan(200, rows - 200, n_resamples=count, rng=0)
        found, expected = (fm.permuted_mmd2(z, plan, kernels, engine=name) for name in ("auto", "gram"))
        assert 0 < np.abs(found - expected).max() < 1e-12


@pytest.mark.parametrize("column", ["normal", "cauchy", "rounded", "evenly spaced"])
@pytest.mark.parametrize("m", [2, 10_000, 20_000])
def test_reflected_labellings_tie_within_a_small_tolerance(column, m):
    rng = np.random.default_rng(0)
    half = np.sort(np.abs(COLUMNS[column](rng, 20_000))) / (100 if column == "evenly spaced" else 1)
    z = np.r_[-half[::-1], half]
    labels = labellings_with_a_separated_one(rng, z, m, 31)
    statistics = statistics_of(z, np.vstack([labels, labels[:, ::-1]]))
    found = statistics.unbiased()
    assert statistics.engine == "sweep"
    assert (np.abs(found.values[:, :32] - found.values[:, 32:]).max(axis=1) <= found.tolerance / 2).all()
    seen = np.array([kernel != fm.Gaussian(1e6) for kernel in BANK])  # gram is blind to that one too
    assert (found.tolerance < 1e-3 * found.values[:, 2:32].std(axis=1))[seen].all()


def test_ties_hold_where_each_step_decays_by_a_few_roundings():
    rng = np.random.default_rng(0)
    half = np.sort(np.r_[np.abs(rng.normal(size=19_999)), 1e30])
    z, labels = np.r_[-half[::-1], half], oracle.random_labellings(rng, 3, 39_997, 31)
    kernels = [fm.Laplace(10.0**power) for power in range(10, 14)]
    statistics = statistics_of(z, np.vstack([labels, labels[:, ::-1]]), kernels)
    found = statistics.unbiased()
    assert statistics.engine == "sweep"
    assert (np.abs(found.values[:, :32] - found.values[:, 32:]).max(axis=1) <= found.tolerance).all()


def test_two_rows_against_evenly_spaced_ones_keep_the_promise(isa, always):
    """The worst case: a narrow kernel's diagonal dwarfs its mean, and every step rounds the same way."""
    z, labels = np.arange(1000.0), oracle.random_labellings(np.random.default_rng(0), 2, 998, 40)
    kernels = [fm.Gaussian(h) for h in np.linspace(5.6, 8, 8)]
    found = statistics_of(z, labels, kernels)
    assert found.engine == "sweep"
    for values, k in zip(found.unbiased().values, (oracle.gram(z, each) for each in kernels), strict=True):
        assert values == pytest.approx(oracle.mmd2_of_gram(k, labels), abs=1e-10 * k.mean(), rel=0)


def test_evenly_spaced_rows_do_not_pile_up_rounding(isa):
    rows, h = 400_000, 200_000.0
    lags, m = np.arange(1, rows), rows // 2
    k = np.exp(-lags / h)
    within = math.fsum(k * np.maximum(m - lags, 0))
    expected = 4 * within / (m * (m - 1)) - 2 * (math.fsum(k * (rows - lags)) - 2 * within) / m**2
    assert fm.mmd2(np.arange(m), np.arange(m, rows), fm.Laplace(h)) == pytest.approx(
        expected, abs=3e-13, rel=0
    )


@pytest.mark.filterwarnings("ignore:As these samples allow")
@pytest.mark.parametrize("test", [fm.mmd_fuse, fm.mmd_agg, fm.mmd_test, fm.energy_test])
@pytest.mark.parametrize("scale", [0.1, 1e-20, 1e20])
def test_enumerated_pvalues_count_every_tie(always, test, scale):
    for x, y in (([0, 1, 1, 3, 4], [0, 2, 3, 3, 4]), ([0, 1, 3], [2, 4, 5, 6, 7]), ([5, 5, 5], [5, 5, 5, 5])):
        found = test(np.multiply(x, scale), np.multiply(y, scale), rng=0)
        assert found.engine.endswith("sweep")
        assert found.enumerated
        assert found.pvalue == test(x, y, rng=0, engine="gram").pvalue


@pytest.mark.parametrize("column", ["normal", "cauchy", "counts"])
@pytest.mark.parametrize("design", ["plain", "wild", "strata", "groups"])
def test_whole_tests_agree_with_gram(always, column, design):
    rng = np.random.default_rng(1)
    x, y = np.split(COLUMNS[column](rng, 240), [120 if design == "wild" else 90])
    test = fm.mmd_agg if design in ("plain", "wild") else fm.mmd_fuse
    options = {
        "plain": {},
        "wild": {"resampling": "wild"},
        "strata": {"strata": (rng.random(90) < 0.2, rng.random(150) < 0.6)},
        "groups": {"groups": (rng.integers(9, size=90), rng.integers(9, 17, size=150))},
    }[design]
    found, expected = (test(x, y, n_resamples=99, rng=0, engine=e, **options) for e in ("auto", "gram"))
    assert (found.engine, found.kernels, found.pvalue) == ("sweep", expected.kernels, expected.pvalue)
    assert found.kernel_statistics == pytest.approx(expected.kernel_statistics, abs=1e-12, rel=0)


def test_huge_integers_keep_their_digits(always):
    x, y = np.random.default_rng(0).integers(1000, size=(2, 100))
    near, far = (fm.mmd_fuse(x + offset, y + offset, n_resamples=99, rng=0) for offset in (0, 2**62))
    assert (far.engine, far.kernels, far.statistic) == ("sweep", near.kernels, near.statistic)


def test_a_few_rows_among_copies_still_count():
    x, y = np.zeros((2, 100_000))
    y[:12] = np.linspace(1, 2, 12)
    found = fm.mmd_fuse(x, np.random.default_rng(0).permutation(y), n_resamples=99, rng=0)
    assert (found.engine, found.pvalue) == ("sweep", 0.01)
    assert len(np.unique(found.null_distribution)) > 80


def test_a_few_rare_rows_keep_their_pvalue_under_a_wide_kernel():
    """On two values every kernel orders the labellings alike. The null deviation here is about 1e-15."""
    x, y = np.zeros((2, 100_000), np.float32)
    x[:8] = 1
    narrow, wide = (fm.mmd_test(x, y, fm.Gaussian(h), n_resamples=499, rng=0) for h in (1, 1000))
    assert (wide.engine, wide.pvalue) == ("sweep", narrow.pvalue)
    assert 0.002 < wide.pvalue < 0.03


def test_the_widest_kernels_on_heavy_tails_stay_sharp():
    """The narrow Gaussian makes the wide one take many steps, whose rounding it carries into the tails."""
    rng = np.random.default_rng(0)
    half = np.sort(np.abs(rng.standard_cauchy(100_000)))
    z, labels = np.r_[-half[::-1], half], oracle.random_labellings(rng, 100_000, 100_000, 20)[1:]
    kernels = [fm.Gaussian(8), fm.Laplace(2 * np.ptp(z)), fm.Gaussian(2 * np.ptp(z))]
    statistics = statistics_of(z, np.vstack([labels, labels[:, ::-1]]), kernels)
    found = statistics.unbiased()
    assert statistics.engine == "sweep"
    assert (found.tolerance < 1e-5 * found.values.std(axis=1)).all()
    assert (np.abs(found.values[:, :20] - found.values[:, 20:]).max(axis=1) < found.tolerance / 25).all()


@pytest.mark.parametrize("family", [fm.Laplace, fm.Gaussian])
@pytest.mark.parametrize("bandwidth", [0.03, 1e-300])
def test_a_kernel_that_is_lost_beside_its_diagonal_goes_to_gram(always, family, bandwidth):
    z, labels = np.arange(40.0), oracle.random_labellings(np.random.default_rng(0), 20, 20, 5)
    kernels = [family(1), family(bandwidth)]
    found = statistics_of(z, labels, kernels)
    assert found.engine == "gram+sweep"
    with np.errstate(over="ignore"):
        assert found.unbiased().values == pytest.approx(
            oracle.permuted_mmd2(z, labels, kernels), rel=1e-10, abs=0
        )


def test_a_kernel_that_drowns_in_rounding_goes_to_gram(always):
    """The outlier makes the terms large whenever it is marked, and only the other rows give any signal."""
    z = np.r_[1e9, np.random.default_rng(0).normal(size=11)]
    labels = oracle.all_labellings(2, 10)
    engines = [statistics_of(z, labels, [fm.Gaussian(h)]).engine for h in (1e3, 3e5, 1e8)]
    assert engines == ["sweep", "gram", "sweep"]  # gram could not see the last either


@pytest.mark.parametrize(("rows", "engine"), [(60, "gram+sweep"), (1500, "count+gram+sweep")])
def test_a_mixed_bank_shares_its_kernels_out(always, rows, engine):
    x, y = np.random.default_rng(0).normal(size=(2, rows // 2))
    kernels = ["imq", fm.Linear(), "laplace", fm.Energy(0.5), "gaussian"]
    found, expected = (
        fm.mmd_fuse(x, y, kernels, n_bandwidths=2, n_resamples=99, rng=0, engine=e) for e in ("auto", "gram")
    )
    assert (found.engine, found.kernels) == (engine, expected.kernels)
    assert found.kernel_statistics == pytest.approx(expected.kernel_statistics, abs=0.05 / rows)
    swept = [3, 4, 6, 7]
    assert found.kernel_statistics[swept] == pytest.approx(
        expected.kernel_statistics[swept], abs=1e-12, rel=0
    )


@pytest.mark.parametrize("column", COLUMNS)
def test_distances_are_selected_exactly(column):
    rng = np.random.default_rng(0)
    z = COLUMNS[column](rng, 900)[:, None]
    listed = np.sort(pdist(z, "cityblock"))
    listed = listed[listed > 0]
    with on_cpu(1) as runtime:
        distances = ColumnDistances(SortedColumn.of(exact_points(z)), runtime)
    assert distances.positive_pairs == len(listed)
    for rank in (*rng.integers(len(listed), size=12).tolist(), 0, 1, len(listed) - 1):
        assert distances.at(rank) == listed[rank]
        assert distances.rank_of(listed[rank]) == np.searchsorted(listed, listed[rank])


@pytest.mark.parametrize(("rows", "sets", "labellings"), [(5, 1, 1), (4133, 6, 70)])
def test_marked_sums_match_a_matrix_product(isa, rows, sets, labellings):
    rng = np.random.default_rng(0)
    scores, marks = rng.normal(size=(sets, rows)), rng.random((labellings, rows)) < 0.5
    found = _cpu.Runner(isa, 2, None).marked_sums(scores, pack(marks))
    assert found == pytest.approx(scores @ marks.T, abs=1e-11, rel=0)


def test_threads_and_executors_change_no_bit(isa):
    x, y = np.split(np.random.default_rng(0).standard_cauchy(5000), [2000])
    with ThreadPoolExecutor(2) as pool:
        one, *others = (
            fm.mmd_fuse(x, y, n_resamples=130, rng=0, **options)
            for options in ({"n_threads": 1}, {"n_threads": 3}, {"executor": pool})
        )
    for other in others:
        assert (other.engine, other.statistic) == ("sweep", one.statistic)
        np.testing.assert_array_equal(other.null_distribution, one.null_distribution)


def test_only_auto_on_one_column_sweeps():
    x, y = np.random.default_rng(0).normal(size=(2, 600, 2))
    engines = [fm.energy_test(x[:, 0], y[:, 0], engine=name).engine for name in ("auto", "gram", "count")]
    assert engines == ["sweep", "gram", "count"]
    assert "sweep" not in fm.energy_test(x, y).engine + fm.energy_test(x[:, 0], y[:, 0], power=0.5).engine


def test_a_sweep_is_not_announced_as_long_or_sent_to_a_gpu(monkeypatch, capsys):
    monkeypatch.setattr(gpu, "availability", lambda: (1, "", False))
    labellings = RandomLabellings(np.arange(2_000_000) < 10**6, 4001, 0)
    with open_runtime("", "auto", "auto", 1, False) as runtime:
        for columns in (1, 2):
            samples = Samples.of_pooled(np.zeros((2_000_000, columns), "f4"))
            plan = make_plan(samples, make_bank(None, AGG_GRID), labellings, runtime, may_approximate=True)
            assert (plan.device == "cuda:0") == (columns == 2)
    x, y = np.random.default_rng(0).normal(size=(2, 100_000))
    fm.mmd_fuse(x, y, n_resamples=19, progress=True, n_threads=1)
    printed = capsys.readouterr().err
    assert "100%" in printed
    assert "may take" not in printed


def test_a_fall_to_the_count_engine_is_announced(monkeypatch):
    said = []
    monkeypatch.setattr(Runtime, "announce", lambda self, seconds, advice: said.append(advice))
    x, y = np.random.default_rng(0).normal(size=(2, 1000))
    assert "sweep" not in fm.mmd_test(x, y, fm.Gaussian(1e-6), rng=0).engine
    assert any("pass over all pairs" in advice for advice in said)


def test_a_sweep_reports_its_progress_and_can_be_stopped(isa):
    shares = []

    def report(share):
        shares.append(share)
        if share > 0.5:
            raise KeyboardInterrupt

    rows = 200_000
    column, marks = (np.arange(float(rows)), np.arange(rows + 1), 0.0), np.zeros((1, rows), np.uint64)
    with pytest.raises(KeyboardInterrupt):
        _cpu.Runner(isa, 2, report).sweep(*column, [(1, 1)], np.empty((0, rows)), marks, np.array([0]))
    assert len(shares) > 3
    assert shares == sorted(shares)
