"""The warning about dependent rows."""

import numpy as np
import pytest
from scipy.signal import lfilter

import cases
import flashmmd as fm
from flashmmd._dependence import dependence_warning


def fires(sample, strata=None):
    return dependence_warning({"x": sample}, strata) is not None


def series(rng, rows, columns, coefficient=0.6):
    return lfilter([1], [1, -coefficient], rng.normal(size=(rows, columns)), axis=0)


def clusters(rng, rows, size):
    return rng.normal(size=(rows, 3))[np.arange(rows) // size] + 0.6 * rng.normal(size=(rows, 3))


DEPENDENT = {
    "series": lambda rng, n: series(rng, n, 1)[:, 0],
    "heavy-tailed series": lambda rng, n: np.exp(5 * series(rng, n, 2)),
    "one column of many": lambda rng, n: np.c_[rng.normal(size=(n, 15)), series(rng, n, 1, 0.7)],
    "series with row numbers": lambda rng, n: np.c_[np.arange(n), series(rng, n, 3)],
    "frames": lambda rng, n: (series(rng, n, 64) > 0).astype(np.uint8).reshape(n, 8, 8),
    "series with gaps": lambda rng, n: np.where(rng.random((n, 2)) < 0.02, np.nan, series(rng, n, 2)),
    "small clusters": lambda rng, n: clusters(rng, n, 3),
    "large clusters": lambda rng, n: clusters(rng, n, n // 15),
    "clusters with ids": lambda rng, n: np.c_[np.arange(n) // 10, clusters(rng, n, 10)],
}
INDEPENDENT = cases.SYNTHETIC | {
    "rare": lambda rng, n: rng.random((n, 30)) < 3 / n,
    "constant": lambda rng, n: np.ones((n, 2)),
    "missing": lambda rng, n: np.where(rng.random((n, 2)) < 0.7, np.nan, rng.normal(size=(n, 2))),
    "correlated": lambda rng, n: rng.normal(size=(n, 1)) + 0.1 * rng.normal(size=(n, 100)),
    "powers": lambda rng, n: rng.normal(size=(n, 1)) ** [2, 1, 3],
    "counts": lambda rng, n: rng.poisson(8, (n, 1)) + rng.normal(size=(n, 3)) * [1, 0, 0.3],
    "classes": lambda rng, n: (
        np.c_[np.eye(4), 5 * rng.normal(size=4)][rng.integers(4, size=n)][:, ::-1]
        + rng.normal(size=(n, 1)) * [1, 0, 0, 0, 0]
    ),
}


@pytest.mark.parametrize("name", DEPENDENT)
@pytest.mark.parametrize("rows", [300, 5000])
def test_fires_on_dependent_rows(name, rows):
    rng = np.random.default_rng(0)
    assert all(fires(DEPENDENT[name](rng, rows)) for _ in range(10))


@pytest.mark.parametrize("name", INDEPENDENT)
def test_quiet_on_independent_rows(name):
    rng = np.random.default_rng(1)
    for rows in [2, 5, 40, 70, 200, 1500] * 8:
        sample = INDEPENDENT[name](rng, rows)
        assert not fires(sample)
        if name != "clusters":  # sorting those stores them together
            by_column = sample[np.argsort(sample[:, min(1, sample.shape[1] - 1)], kind="stable")]
            assert not fires(by_column)
            assert not fires(by_column[::-1])


@pytest.mark.parametrize("size", [3, 20, 150])
def test_strata_stored_together_are_not_dependence(size):
    rng = np.random.default_rng(2)
    strata, (x, y) = np.arange(600) // size, clusters(rng, 600, size) + 0.1 * rng.normal(size=(2, 600, 3))
    assert fires(x)
    fm.mmd_test(x, y[::-1], strata=(strata, strata[::-1]), n_resamples=19, rng=0)


@pytest.mark.parametrize("test", [fm.mmd_test, fm.mmd_fuse, fm.mmd_agg])
def test_every_test_warns_at_the_callers_line(test):
    rng = np.random.default_rng(3)
    with pytest.warns(UserWarning, match="rows of y are plainly dependent.*too small.*groups=") as caught:
        test(rng.normal(size=(200, 2)), series(rng, 200, 2, 0.8), n_resamples=19, rng=0)
    assert [warning.filename for warning in caught] == [__file__]


def test_groups_answer_the_warning_but_strata_do_not():
    x, y = series(np.random.default_rng(4), 400, 2, 0.8).reshape(2, 200, 2)
    fm.mmd_test(x, y, groups=np.arange(400) // 20, n_resamples=19, rng=0)
    with pytest.warns(UserWarning, match="rows of x and y"):
        fm.mmd_test(x, y, strata=np.arange(400) // 100 % 2, n_resamples=19, rng=0)


def test_row_indices_are_not_data():
    index = np.arange(200).reshape(20, 10)[np.random.default_rng(5).permutation(20)].ravel()
    rows = np.random.default_rng(6).normal(size=(200, 2))
    assert fires(index[:100])
    fm.mmd_test(index[:100], index[100:], fm.Precomputed(rows @ rows.T), n_resamples=19, rng=0)


@pytest.mark.parametrize(("file", "year"), [("beijing_pm25.csv", "year"), ("bike_hour.csv", "yr")])
def test_fires_on_hourly_data(data, file, year):
    table = np.genfromtxt(data / file, delimiter=",", names=True, max_rows=18000)
    for value in np.unique(table[year])[:2]:
        assert fires(np.array(table[table[year] == value].tolist()))


def test_quiet_on_real_data(data):
    features, is_signal = cases.higgs(data)
    adult = np.loadtxt(data / "adult-train.csv", delimiter=",", usecols=(0, 2, 4, 10, 11, 12))
    real = [sample for load in cases.REAL.values() for sample in load(data)]
    assert not any(map(fires, [*real, features[is_signal], features[~is_signal], adult]))
