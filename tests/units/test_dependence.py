"""The check for rows that follow their neighbours."""

import numpy as np
import pytest

import cases
import flashmmd as fm
from flashmmd._units.dependence import find_dependence
from support import slow
from verdict_cases import series


def found(x, y, strata=None):
    return find_dependence([x, y], [None, None], [strata, strata])


def clusters(rng, rows, size):
    return rng.normal(size=(rows, 3))[np.arange(rows) // size] + 0.6 * rng.normal(size=(rows, 3))


DEPENDENT = {
    "series": lambda rng, n: series(rng, n, 1, 0.6)[:, 0],
    "heavy-tailed series": lambda rng, n: np.exp(5 * series(rng, n, 2, 0.6)),
    "one column of many": lambda rng, n: np.c_[rng.normal(size=(n, 15)), series(rng, n, 1, 0.7)],
    "series with row numbers": lambda rng, n: np.c_[np.arange(n), series(rng, n, 3, 0.6)],
    "frames": lambda rng, n: (series(rng, n, 64, 0.6) > 0).astype(np.uint8).reshape(n, 8, 8),
    "series with gaps": lambda rng, n: np.where(rng.random((n, 2)) < 0.02, np.inf, series(rng, n, 2, 0.6)),
    "small clusters": lambda rng, n: clusters(rng, n, 3),
    "large clusters": lambda rng, n: clusters(rng, n, n // 15),
    "clusters with ids": lambda rng, n: np.c_[np.arange(n) // 10, clusters(rng, n, 10)],
}
INDEPENDENT = cases.SYNTHETIC | {
    "rare": lambda rng, n: rng.random((n, 30)) < 3 / n,
    "constant": lambda rng, n: np.ones((n, 2)),
    "missing": lambda rng, n: np.where(rng.random((n, 2)) < 0.7, np.inf, rng.normal(size=(n, 2))),
    "correlated": lambda rng, n: rng.normal(size=(n, 1)) + 0.1 * rng.normal(size=(n, 100)),
    "powers": lambda rng, n: rng.normal(size=(n, 1)) ** [2, 1, 3],
    "counts": lambda rng, n: rng.poisson(8, (n, 1)) + rng.normal(size=(n, 3)) * [1, 0, 0.3],
    "classes": lambda rng, n: (
        np.c_[np.eye(4), [-4, 1, 3, 9]][rng.integers(4, size=n)][:, ::-1]
        + rng.normal(size=(n, 1)) * [1, 0, 0, 0, 0]
    ),
}


@pytest.mark.parametrize("name", DEPENDENT)
@pytest.mark.parametrize(("rows", "trials"), [(300, 3), (5000, 1), slow(300, 10), slow(5000, 10)])
def test_dependent_rows_are_found(name, rows, trials):
    rng = np.random.default_rng(0)
    assert all(found(DEPENDENT[name](rng, rows), DEPENDENT[name](rng, rows)) for _ in range(trials))


@pytest.mark.parametrize("name", INDEPENDENT)
@pytest.mark.parametrize("trials", [1, slow(8)])
def test_independent_rows_pass_in_any_order(name, trials):
    rng = np.random.default_rng(1)
    for rows in [2, 5, 40, 70, 200, 1500] * trials:
        samples = np.split(INDEPENDENT[name](rng, 2 * rows), 2)
        assert not found(*samples)
        x, y = (own[np.argsort(own[:, min(1, own.shape[1] - 1)], kind="stable")] for own in samples)
        assert not found(x[::-1], y[::-1])
        assert not found(*(own[np.lexsort(own.T[::-1])] for own in samples))


@pytest.mark.parametrize(("coefficient", "least", "most"), [(0.3, 1, 32), (0.9, 16, 64), (0.995, 256, 4096)])
def test_the_reach_follows_the_memory_also_in_long_samples(coefficient, least, most):
    x, y = np.split(series(np.random.default_rng(0), 200_000, 2, coefficient), 2)
    assert least <= found(x, y).reach <= most


def test_the_dependent_sample_is_named():
    rng = np.random.default_rng(3)
    result = fm.mmd_test(rng.normal(size=(200, 2)), series(rng, 400, 2, 0.7), rng=0)
    assert result.notes[0].startswith("Rows of y follow their neighbours, so the test took one in")


@pytest.mark.parametrize("size", [3, 20, 150])
def test_strata_stored_together_are_not_dependence(size):
    rng = np.random.default_rng(2)
    strata, (x, y) = np.arange(600) // size, clusters(rng, 600, size) + 0.1 * rng.normal(size=(2, 600, 3))
    assert fm.mmd_test(x, y[::-1], strata=(strata, strata[::-1]), n_resamples=19, rng=0).permuted == "rows"


def test_long_groups_are_kept_and_short_ones_are_joined():
    x, y = np.split(series(np.random.default_rng(4), 4000, 2, 0.9), 2)
    assert fm.mmd_test(x, y, groups=np.arange(4000) // 200, rng=0).permuted == "groups"
    assert fm.mmd_test(x, y, groups=np.arange(4000) // 5, rng=0).permuted == "blocks"


def test_a_shared_season_hides_no_shift():
    rng = np.random.default_rng(5)
    x, y = 3 * np.sin(np.linspace(0, 2 * np.pi, 1200))[:, None] + series(rng, 2400, 2, 0.8).reshape(
        2, 1200, 2
    )
    assert not fm.mmd_fuse(x, y, rng=0).reject
    result = fm.mmd_fuse(x, y + 1, rng=0)
    assert result.reject
    assert "matching stretches" in result.notes[0]


def test_row_indices_are_not_data():
    index = np.arange(200).reshape(20, 10)[np.random.default_rng(5).permutation(20)].ravel()
    rows = np.random.default_rng(6).normal(size=(200, 2))
    assert fm.mmd_test(index[:100], index[100:], fm.Precomputed(rows @ rows.T), rng=0).permuted == "rows"


@pytest.mark.parametrize(("file", "year"), [("beijing_pm25.csv", "year"), slow("bike_hour.csv", "yr")])
def test_hourly_data_are_dependent(data, file, year):
    table = np.genfromtxt(data / file, delimiter=",", names=True, max_rows=18000)
    assert found(*(np.array(table[table[year] == value].tolist()) for value in np.unique(table[year])[:2]))


def test_shuffled_real_data_are_not(data):
    features, is_signal = cases.higgs(data)
    assert not found(features[is_signal], features[~is_signal])
    assert not found(*cases.magic(data))
    assert not found(*cases.mnist_and_gan(data))
