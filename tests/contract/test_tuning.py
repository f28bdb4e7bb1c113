"""What a test chooses from the data, it chooses without the labels."""

import numpy as np
import pytest
from scipy import stats

import flashmmd as fm
from flashmmd._engine.histogram import Pilot


@pytest.mark.parametrize("test", [fm.mmd_test, fm.mmd_fuse, fm.mmd_agg])
def test_the_bank_and_the_engine_are_chosen_without_the_labels(backend, test):
    """Moving the boundary between the samples leaves the bank and the engine as they were."""
    z = np.random.default_rng(2).normal(size=(300, 2))
    z[:100] += 3
    first, second = (test(z[:m], z[m:], n_resamples=19, rng=0, **backend) for m in (100, 217))
    assert (first.kernels, first.engine) == (second.kernels, second.engine)


def test_pilot_rows_are_not_taken_by_position(monkeypatch):
    seen, original = [], Pilot.of

    def spy(points, sample, distances_from):
        seen.append(points.take(sample[:32])[:, 0])
        return original(points, sample, distances_from)

    monkeypatch.setattr(Pilot, "of", spy)
    x, y = np.zeros(500), np.ones(500)
    fm.mmd_test(x, y, engine="count", rng=0)
    fm.permuted_mmd2(np.r_[x, y], np.arange(1000) < 500, fm.Gaussian(1), engine="count", rng=0)
    assert [8 <= np.sum(rows == rows[0]) <= 24 for rows in seen] == [True, True]


def test_compare_chooses_its_views_without_the_labels():
    """Relabel so that the shuffled rows stay as they are: every random labelling keeps its rank."""
    z = np.random.default_rng(2).lognormal(size=(80, 4))
    # The smaller sample has 30 rows either way.
    first, second = results = [fm.compare(z[:m], z[m:], n_resamples=999, rng=5) for m in (30, 50)]
    scales = [[e.length_scale for view in result.views for e in view.evidence] for result in results]
    assert scales[0] == scales[1]
    assert stats.spearmanr(first.null_distribution, second.null_distribution)[0] > 0.999


def test_a_budget_chooses_its_pairs_without_the_labels():
    """Move the boundary between the samples, so that the same rows carry other labels."""
    z = np.random.default_rng(2).lognormal(size=(800, 4))
    first, second = (fm.mmd_fuse(z[:m], z[m:], max_pairs=3e4, n_resamples=199, rng=5) for m in (300, 500))
    assert first.kernels == second.kernels
    assert np.corrcoef(first.null_distribution, second.null_distribution)[0, 1] > 0.99


def test_heller_chooses_its_centres_without_the_labels():
    pooled = np.random.default_rng(3).normal(size=(60, 2))
    first, second = (fm.heller_test(pooled[:m], pooled[m:], n_centers=10, rng=0) for m in (10, 45))
    np.testing.assert_array_equal(first.centers, second.centers)
