"""The table engine against the dense oracle, on the very labellings that a test draws."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cases
import flashmmd as fm
import oracle
from flashmmd._engine import plan
from flashmmd._engine.cluster import tiles
from flashmmd._kernels.bank import given_bank, make_bank
from flashmmd._methods.resampling import plan_test, resample
from flashmmd._rows.samples import Samples
from flashmmd._stats.aggregation import AGG_GRID
from flashmmd._stats.priors import make_prior
from flashmmd._units.labellings import host_words, unpack
from flashmmd._units.permutations import Permutations
from support import on_cpu, slow

BANKS = {"fuse": make_prior(None, None, None, None).bank, "agg": make_bank(None, AGG_GRID)}
Z = np.random.default_rng(0).normal(size=(6000, 3))


@pytest.fixture
def at_any_size(monkeypatch):
    """Groups and lopsided samples get the table also where the oracle can follow."""
    monkeypatch.setattr(plan, "MOST_ROWS_AS_PUBLISHED", 0)


def run(x, y, bank, permute="batches", engine="auto", **design):
    samples = Samples.of_two(x, y)
    permutations = Permutations.of(samples.sizes, 150, 0.05, 0, permute=permute, **design)
    with on_cpu(engine=engine) as runtime:
        return resample(samples, permutations, bank, runtime)


def assert_accurate(found, z, allowed=0.01):
    permutations, kernels = found.permutations, found.statistics.kernels
    labels = unpack(host_words(permutations.labellings, 0, 151), len(z))
    grams = [oracle.gram(z[permutations.order], kernel) for kernel in kernels]
    expected = np.array([oracle.mmd2_of_gram(gram, labels) for gram in grams])
    by_rows = np.random.default_rng(0).permuted(np.tile(labels[0], (100, 1)), axis=1)
    deviations = np.array([oracle.mmd2_of_gram(gram, by_rows).std() for gram in grams])
    errors = found.estimates.values - expected
    assert found.statistics.engine == "table"
    assert (np.sqrt(np.mean(errors[:, 1:] ** 2, axis=1)) <= allowed * expected[:, 1:].std(axis=1)).all()
    assert (np.abs(errors[:, 0]) <= 3 * allowed * deviations + 1e-3 * np.abs(expected[:, 0])).all()
    squares = [np.square(gram).sum() - np.square(gram.diagonal()).sum() for gram in grams]
    np.testing.assert_allclose(found.statistics.sums_of_squares(), squares, rtol=1e-3)


@pytest.mark.parametrize("bank", BANKS)
@pytest.mark.parametrize("name", [name for name in cases.SYNTHETIC if name != "normal d=1"])
def test_default_banks_keep_the_promise(name, bank):
    z = cases.SYNTHETIC[name](np.random.default_rng(1), 401)
    assert_accurate(run(z[:220], z[220:], BANKS[bank]), z, 0.03 if name in cases.HEAVY_TAILED else 0.01)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_every_kernel_on_every_instruction_set(isa, dtype):
    z, kernels = Z[:333].astype(dtype), [*cases.DISTANCE_KERNELS, *cases.PRODUCT_KERNELS]
    assert_accurate(run(z[:130], z[130:], given_bank(kernels)), z)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.integers(256, size=(400, 70), dtype=np.uint8),
        lambda rng: np.vstack([np.tile(rng.normal(size=(100, 4)), (2, 1)), rng.normal(size=(200, 4))]),
        lambda rng: rng.normal(size=(400, 4)) + 3 * (np.arange(400) < 200)[:, None],
        lambda rng: rng.normal(size=(400, 4)) * np.where(np.arange(400) == 7, 1e9, 1)[:, None],
        lambda rng: 1e20 * rng.standard_normal((400, 4), "f4"),
    ],
    ids=["pixels", "rows logged twice", "far apart", "outlier", "huge"],
)
def test_awkward_rows_keep_the_promise(draw):
    z = draw(np.random.default_rng(0))
    assert_accurate(run(z[:200], z[200:], BANKS["fuse"]), z)


def test_kernels_from_the_caller():
    z = Z[:700]
    gaussian, expected = fm.Gaussian(1), run(z[:300], z[300:], given_bank(fm.Gaussian(1)), engine="gram")
    for kernel, rows in (
        (fm.Precomputed(oracle.gram(z, gaussian)), np.arange(700)),
        (fm.BlockKernel(lambda a, b: np.exp(-np.square(a[:, None] - b).sum(axis=2) / 2)), z),
        (fm.DistanceKernel(lambda t: np.exp(-t * t / 2)), z),
    ):
        found = run(rows[:300], rows[300:], given_bank(kernel))
        allowed = 0.03 if isinstance(kernel, fm.DistanceKernel) else 1e-9
        assert found.statistics.engine == "table"
        assert (
            np.abs(found.estimates.values - expected.estimates.values).max()
            < allowed * expected.estimates.values.std()
        )


def test_a_kernel_with_a_jump_is_summed_exactly():
    bank, z = given_bank(fm.DistanceKernel(lambda t: 1.0 * (t <= 1))), Z[:600].round()
    found, expected = (run(z[:300], z[300:], bank, engine=engine) for engine in ("auto", "gram"))
    np.testing.assert_allclose(found.estimates.values, expected.estimates.values, atol=1e-13)


@pytest.mark.usefixtures("at_any_size")
def test_a_small_sample_beside_a_large_one(isa):
    z, kernels = Z[:900], [fm.Gaussian(1), fm.Laplace(2), fm.Polynomial()]
    found = run(z[:889], z[889:], given_bank(kernels), permute="auto")
    assert found.permutations.permuted == "rows"
    assert_accurate(found, z)


@pytest.mark.usefixtures("at_any_size")
@pytest.mark.parametrize("design", ["strata", "close strata", "groups", "both"])
def test_designs_match_the_gram_engine(design):
    rng, rows = np.random.default_rng(0), 900
    groups = np.sort(np.r_[rng.integers(20, size=400), rng.integers(20, 45, size=500)])
    strata = groups % 3 if design == "both" else rng.binomial(2, np.where(np.arange(rows) < 400, 0.4, 0.6))
    z = Z[:rows] * (1e-3 if design == "close strata" else 1) + strata[:, None]
    options = {
        "strata": None if design == "groups" else strata,
        "groups": groups if design in ("groups", "both") else None,
    }
    bank, permute = given_bank([fm.Gaussian(1), fm.Laplace(2)]), "batches" if "strata" in design else "auto"
    found, expected = (run(z[:400], z[400:], bank, permute, engine, **options) for engine in ("auto", "gram"))
    assert (found.statistics.engine, expected.statistics.engine) == ("table", "gram")
    errors = found.estimates.values - expected.estimates.values
    assert (errors.std(axis=1) < 0.01 * expected.estimates.values.std(axis=1)).all()


@pytest.mark.parametrize("test", [fm.mmd_fuse, fm.mmd_agg, fm.mmd_test])
@pytest.mark.parametrize("columns", [2, slow(40)])
def test_bandwidths_are_those_of_all_pairs(test, columns):
    x, y = np.random.default_rng(0).standard_t(8, size=(2, 2500, columns))
    found, expected = (test(x, y, n_resamples=19, rng=0, permute=permute) for permute in ("auto", "rows"))
    assert (found.engine, expected.engine != "table") == ("table", True)
    for ours, theirs in zip(found.kernels, expected.kernels, strict=True):
        assert ours.bandwidth == pytest.approx(theirs.bandwidth, rel=0.01)


@pytest.mark.parametrize(
    ("test", "m"), [(fm.mmd_fuse, 2503), (fm.compare, 31), slow(fm.mmd_fuse, 31), slow(fm.compare, 2503)]
)
def test_threads_and_executors_change_no_bit(test, m, monkeypatch):
    monkeypatch.setattr(tiles, "job_count", lambda *_: 7)
    submitted = []

    class Counting(ThreadPoolExecutor):
        def submit(self, *arguments):
            submitted.append(1)
            return super().submit(*arguments)

    expected = test(Z[:m], Z[m:], n_resamples=99, rng=1, n_threads=1)
    assert expected.engine == "table"
    with Counting(2) as pool:
        for options in ({"n_threads": 3}, {"executor": pool}):
            assert test(Z[:m], Z[m:], n_resamples=99, rng=1, **options).to_dict() == expected.to_dict()
    assert len(submitted) >= 7


def test_a_plan_prints_what_will_run():
    samples = Samples.of_two(Z[:3000], Z[3000:])
    with on_cpu(1) as runtime:
        by_rows, by_batches = (
            plan_test(
                samples,
                Permutations.of(samples.sizes, 2000, 0.05, 0, permute=permute),
                BANKS["fuse"],
                runtime,
            )
            for permute in ("rows", "auto")
        )
    assert str(by_rows).startswith("6,000 rows, 2,001 labellings: count engine on cpu, float32")
    assert " units, 2,001 labellings: table engine on cpu" in str(by_batches)
    assert by_batches.seconds < by_rows.seconds / 5
