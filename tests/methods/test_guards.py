"""What permute="auto" does about shared rows, wild cells and rounding, beyond the contract of every test."""

import functools

import numpy as np
import pytest

import flashmmd as fm
import verdict_cases as known


def test_a_subset_is_tested_against_the_other_rows():
    x = np.random.default_rng(0).normal(size=(600, 3))
    result = fm.mmd_test(x, x[:200], rng=0)
    assert "to leave 400 v 200" in result.notes[0]
    assert result.pvalue == fm.mmd_test(x[200:], x[:200], rng=0).pvalue
    assert result.sample_sizes == (600, 200)


@pytest.mark.parametrize(
    "test", [fm.energy_test, fm.distance_test, functools.partial(fm.mmd_test, kernel=fm.Linear())]
)
@pytest.mark.parametrize("rows", [100, 300])
def test_a_wild_cell_hides_no_shift(test, rows):
    x, y = known.normal(np.random.default_rng(0), 300, 3)
    x[0, 0] = 1e30
    result = test(x, y[:rows] + 1, rng=0)
    assert result.reject
    assert "pulled in, in column 0" in result.notes[0]
    assert x[0, 0] == 1e30


def test_estimates_take_numbers_as_given():
    x = np.arange(30) % 3 / 3
    kernel = fm.Gaussian(1e-6)
    assert fm.mmd2(x, x.round(4), kernel) > 0.3
    assert not fm.mmd_test(x, x.round(4), kernel, rng=0).reject


@pytest.mark.parametrize("test", [fm.energy_test, fm.distance_test])
@pytest.mark.parametrize("sizes", [(20, 44), (44, 20), (60, 60)])
def test_a_wild_cell_that_is_left_in_is_reported(test, sizes):
    rng = np.random.default_rng(0)
    x, y = (rng.normal(size=(rows, 3)) for rows in sizes)
    x[0, 0] = 1e30
    with pytest.warns(UserWarning, match="outlier"):
        assert test(x, y + 5, permute="rows", n_resamples=99, rng=0).warnings


@pytest.mark.parametrize("test", [fm.energy_test, fm.distance_test])
def test_true_ties_and_a_mild_outlier_give_no_warning(test):
    rng = np.random.default_rng(0)
    test(rng.poisson(0.5, 20), rng.poisson(0.5, 44), n_resamples=99, rng=0)
    test([1e6, *rng.normal(size=19)], rng.normal(size=44), n_resamples=99, rng=0)


def test_only_the_guard_keeps_the_halves_of_one_series_from_differing():
    x, y, _ = known.adjacent(0.8, 600, 3)(np.random.default_rng(0))
    plain, guarded = (fm.mmd_test(x, y, permute=how, n_resamples=199, rng=0) for how in ("rows", "auto"))
    assert (plain.reject, guarded.reject) == (True, False)
