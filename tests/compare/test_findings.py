"""On planted differences, compare names the planted columns, rows and scales."""

import numpy as np
import pytest
from scipy import stats

import cases
import flashmmd as fm
from support import slow


def differing(result):
    return {column.name: column.aspect for column in result.columns if column.differs}


def view(result, name):
    return next(view for view in result.views if view.name == name)


def test_planted_columns_and_aspects():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(600, 12)), rng.normal(size=(900, 12))
    y[:, 2] += 0.4
    y[:, 5] *= 1.4
    y[:, 9] = rng.choice([-1, 1], 900) * 0.95 + 0.5 * rng.normal(size=900)
    result = fm.compare(x, y, rng=0)
    assert differing(result) == {"2": "location", "5": "spread", "9": "shape"}
    assert result.column_adjustment == "Holm"
    assert result.columns[2].distance == pytest.approx(stats.ks_2samp(x[:, 2], y[:, 2]).statistic)


def test_planted_differences_in_a_table():
    rng = np.random.default_rng(1)
    x, y = cases.mixed_table(rng, 700), cases.mixed_table(rng, 600)
    y["age"][rng.random(600) < 0.2] = np.nan
    y["town"][rng.random(600) < 0.04] = "town 41"
    y["joined"] += 120
    found = differing(fm.compare(x, y, rng=0))
    assert found == {"age": "missing cells", "town": "frequencies", "joined": "location"}


def test_columns_are_named_below_the_floor_of_the_resamples():
    x, y = np.random.default_rng(0).normal(size=(2, 200, 12, 12))
    y[:, 3, 4:7] += 1
    result = fm.compare(x, y, n_resamples=499, rng=0)
    assert result.columns[40].adjusted_pvalue < 1e-4
    assert set(differing(result)) == {"40", "41", "42"}


@pytest.mark.parametrize("n_resamples", [399, 99])
@pytest.mark.parametrize(("trials", "most"), [(15, 3), slow(40, 6)])
def test_false_column_findings_are_rare(n_resamples, trials, most):
    rng, false = np.random.default_rng(0), 0
    for _ in range(trials):
        x, y = rng.normal(size=(2, 40, 8))
        y[:, 0] += 2
        result = fm.compare(x, y, n_resamples=n_resamples, rng=rng)
        false += bool(set(differing(result)) - {"0"})
    assert false <= most


def test_planted_rows():
    x, y = np.random.default_rng(0).normal(size=(2, 800, 6))
    y[::20] = 0.3 * y[::20] + [2, -2, 0, 0, 1, 0]
    result = fm.compare(x, y, rng=0)
    assert result.reject
    assert np.mean(result.typical_rows[1] % 20 == 0) >= 0.9


def test_a_change_in_correlation_names_no_single_column():
    x, y = np.random.default_rng(0).normal(size=(2, 600, 8))
    y[:, 1] = 0.4 * y[:, 0] + np.sqrt(1 - 0.4**2) * y[:, 1]
    result = fm.compare(x, y, rng=0)
    assert result.reject
    assert not differing(result)
    assert view(result, "pairs").share == max(view.share for view in result.views)
    assert "No single column" in str(result)


def test_evidence_peaks_at_the_scale_of_a_ripple():
    rng = np.random.default_rng(0)
    x, y = rng.random(2000), rng.random(4000)
    y = y[2 * rng.random(4000) < 1 + 0.4 * np.sin(2 * np.pi * 12 * y)]
    best = max(view(fm.compare(x, y, rng=0), "detail").evidence, key=lambda evidence: evidence.score)
    assert 0.005 < best.length_scale < 0.03


def test_strata_separate_a_column_that_differs_from_one_that_the_sites_explain():
    x, y, design = cases.confounded(np.random.default_rng(0), 400)
    y[:, 1] -= 0.5  # against the sites' own effect
    assert set(differing(fm.compare(x, y, rng=0))) == {"0", "1", "2"}
    assert set(differing(fm.compare(x, y, rng=0, **design))) == {"1"}


def test_red_and_white_wine_differ_in_the_known_columns(data):
    red, white = cases.wine(data)
    result = fm.compare(red[:300], white[:300], n_resamples=499, rng=0)
    assert {"1", "4", "6"} <= set(differing(result))  # volatile acidity, chlorides, total sulfur dioxide


@pytest.mark.parametrize("shift", [2, 5])
def test_a_small_sample_that_is_shifted_far_differs_in_location(shift):
    rng = np.random.default_rng(0)
    assert differing(fm.compare(rng.normal(size=30) + shift, rng.normal(size=1000), rng=0)) == {
        "0": "location"
    }


@pytest.mark.parametrize("seed", [0, slow(1), slow(2)])
@pytest.mark.parametrize(("column", "planted"), [("a", np.nan), ("c", "z")])
def test_typical_rows_are_those_with_the_planted_cells(seed, column, planted):
    rng = np.random.default_rng(seed)
    x, y = (
        {**dict(zip("abd", rng.normal(size=(3, 400)), strict=True)), "c": rng.choice(list("pqr"), 400)}
        for _ in "xy"
    )
    y[column][:30] = planted
    result = fm.compare(x, y, n_resamples=499, rng=0)
    assert np.mean(result.typical_rows[1] < 30) >= 0.9
    assert result.witness(y)[:30].max() < 0


def test_typical_rows_follow_one_column_among_many():
    x, y = np.random.default_rng(1).normal(size=(2, 200, 300))
    y[:, 7] += 0.7
    first, second = fm.compare(x, y, n_resamples=199, rng=0).typical_rows
    assert x[first, 7].max() < 0 < y[second, 7].min()


def test_closely_matched_pairs_name_the_shifted_column():
    rng = np.random.default_rng(0)
    x = 1000 * rng.normal(size=(100, 3))
    y = x + rng.normal(size=(100, 3)) + np.eye(3)[1]
    assert differing(fm.compare(x, y, strata=np.arange(200) % 100, n_resamples=199, rng=0)) == {
        "1": "location"
    }
