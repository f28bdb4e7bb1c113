"""Kernels that a few far rows put beyond the bins' reach."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import flashmmd as fm
import oracle
from flashmmd._engine import far_rows
from support import slow

ROWS = 1100


def _outlier(rng):
    z = rng.normal(size=(ROWS, 4))
    z[7] = 1e5
    return z


def _far_copies(rng):
    """Equal far rows, of which the 64 farthest rows hold only some."""
    z = rng.normal(size=(ROWS, 2))
    z[:40], z[40:80] = 3e4, -2e4
    return rng.permutation(z)


DATA = {
    "outlier": _outlier,
    "far copies": _far_copies,
    "cauchy": lambda rng: rng.standard_cauchy((ROWS, 3)).astype(np.float32),
    "counts": lambda rng: rng.zipf(1.7, (ROWS, 3)),
}


@pytest.fixture
def splits(monkeypatch):
    """The far rows and the kernels of each split. It is made even where gram would be quick."""
    made, add_far_pairs = [], far_rows._add_far_pairs

    def record(points, far, kernels, *rest):
        made.append((far, list(kernels)))
        add_far_pairs(points, far, kernels, *rest)

    monkeypatch.setattr(far_rows, "_add_far_pairs", record)
    monkeypatch.setattr(far_rows, "_LEAST_SECONDS", 0)
    monkeypatch.setattr(far_rows.costs, "count_seconds", lambda *_: 1e-4)
    return made


def wide_bank(z):
    reach = float(np.ptp(z))
    return [
        fm.Gaussian(2),
        fm.Gaussian(2 * reach),
        fm.Laplace(2 * reach),
        fm.Gaussian(reach / 9),
        fm.Energy(),
    ]


def assert_within_promise(found, exact):
    assert (np.sqrt(np.mean((found - exact) ** 2, axis=-1)) <= 0.01 * exact.std(axis=-1)).all()


@pytest.mark.parametrize("m", [slow(ROWS // 2), 200])
@pytest.mark.parametrize("name", DATA)
def test_far_and_near_pairs_add_up_to_the_oracle(splits, name, m):
    rng = np.random.default_rng(0)
    z, labels = DATA[name](rng), oracle.random_labellings(rng, m, ROWS - m, 150)
    found = fm.permuted_mmd2(z, labels, wide_bank(z), engine="count", rng=0, device="cpu")
    [(far, served)] = splits
    assert_within_promise(found[served], oracle.permuted_mmd2(z, labels, wide_bank(z))[served])
    assert not (z[far, None] == np.delete(z, far, axis=0)).all(axis=2).any()  # which would break ties


@pytest.mark.parametrize(
    "options",
    [
        {"n_resamples": 4200},
        {"strata": np.arange(ROWS) % 3},
        {"groups": np.arange(ROWS) // 550 * ROWS + np.arange(ROWS) % 550 * 7 // 23},
    ],
    ids=["several chunks", "strata", "groups"],
)
def test_fuse_agrees_with_gram(splits, options):
    z = _outlier(np.random.default_rng(1))
    options = {"kernels": wide_bank(z)[-1], "n_resamples": 199, "rng": 0, "device": "cpu", **options}
    fast, exact = (
        fm.mmd_fuse(z[:550], z[550:], permute="rows", engine=e, **options) for e in ("count", "gram")
    )
    assert len(splits) == 1
    assert fast.engine == "count"
    assert_within_promise(fast.null_distribution, exact.null_distribution)


@pytest.mark.parametrize("m", [20, 100])
def test_distant_modes_leave_the_ranks_alone(splits, m):
    """A pair of outliers makes the null's deviation huge, so that any error looks small beside it."""
    rng = np.random.default_rng(0)
    z = rng.lognormal(size=(ROWS, 2))
    z[-2:] = 1e8 * (1 + rng.random((2, 2)))
    options = {"n_resamples": 499, "rng": 0, "device": "cpu"}
    fast, exact = (
        fm.mmd_test(z[:m], z[m:], fm.Energy(), permute="rows", engine=e, **options) for e in ("count", "gram")
    )
    assert len(splits) == 1
    ranks = [result.null_distribution.argsort().argsort() for result in (fast, exact)]
    assert np.abs(ranks[0] - ranks[1]).max() <= 15
    assert fast.pvalue == pytest.approx(exact.pvalue, abs=0.01)


def test_the_wild_bootstrap_agrees_with_gram(splits):
    z = _outlier(np.random.default_rng(2))
    options = {"resampling": "wild", "n_resamples": 199, "rng": 0, "device": "cpu"}
    fast, exact = (
        fm.mmd_agg(z[:550], z[550:], fm.Energy(), permute="rows", engine=e, **options)
        for e in ("count", "gram")
    )
    assert len(splits) == 1
    deviation = oracle.null_deviation(oracle.gram(z, fm.Energy()), 550)
    assert fast.kernel_statistics == pytest.approx(exact.kernel_statistics, abs=0.03 * deviation)


def test_threads_and_executors_change_no_bit(splits):
    z = DATA["cauchy"](np.random.default_rng(3))
    with ThreadPoolExecutor(2) as pool:
        results = [
            fm.mmd_agg(z[:400], z[400:], n_resamples=199, rng=0, device="cpu", **options)
            for options in ({"n_threads": 1}, {"n_threads": 3}, {"executor": pool})
        ]
    assert len(splits) == 3
    assert {result.engine for result in results} == {"count"}
    for result in results[1:]:
        np.testing.assert_array_equal(result.kernel_statistics, results[0].kernel_statistics)
        np.testing.assert_array_equal(result.null_distribution, results[0].null_distribution)


def test_a_core_of_copies_has_nothing_to_resolve(splits):
    z = np.zeros((6000, 3))
    z[::90] = np.random.default_rng(0).standard_cauchy((67, 3))
    fast, exact = (
        fm.energy_test(z[:2000], z[2000:], n_resamples=99, rng=0, device="cpu", engine=engine)
        for engine in ("count", "gram")
    )
    assert [len(far) for far, _ in splits] == [67]
    assert fast.null_distribution == pytest.approx(exact.null_distribution, rel=1e-9)


def test_default_costs_choose_the_split():
    z = np.random.default_rng(4).standard_cauchy((3000, 5))
    assert fm.mmd_agg(z[:1500], z[1500:], n_resamples=999, rng=0, device="cpu").engine == "count"
