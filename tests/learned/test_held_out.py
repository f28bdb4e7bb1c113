"""What the learned tests share: the split, training that goes wrong, and `retest`."""

import numpy as np
import pytest

import flashmmd as fm
import verdict_cases as known


def test_training_rows_are_set_aside():
    x, y = np.random.default_rng(0).normal(size=(2, 60, 3))
    trained = fm.mmd_split(x, y, rng=0)
    again = trained.retest(x, y)
    assert again.statistic == pytest.approx(trained.statistic)
    assert again.notes == ("60 rows were used in training, and were set aside.",)
    with pytest.raises(ValueError, match="Pass new rows"):
        trained.retest(x[trained.train_rows[0]], y)


def test_discrete_rows_may_recur():
    x, y, new_x, new_y = np.random.default_rng(0).poisson(2, size=(4, 200, 2))
    assert fm.mmd_split(x, y, rng=0).retest(new_x, new_y, rng=0).sample_sizes == (200, 200)


def test_columns_must_be_those_of_training():
    pandas = pytest.importorskip("pandas")
    x, y, *new = (
        pandas.DataFrame(z, columns=["a", "b"]) for z in np.random.default_rng(0).random((4, 30, 2))
    )
    with pytest.raises(ValueError, match="same order"):
        fm.mmd_split(x, y, rng=0).retest(*(table[["b", "a"]] for table in new))


@pytest.mark.parametrize(("test", "rate"), [("mmd_ard", 8), ("mmd_deep", 1.5)])
def test_divergence_in_the_last_step_raises(test, rate):
    pytest.importorskip("torch")
    x, y = np.random.default_rng(0).normal(size=(2, 60, 3))
    with pytest.raises(RuntimeError, match="diverged"):
        getattr(fm, test)(x, y + 1.5, n_steps=1, learning_rate=rate, rng=0)


def test_a_network_may_look_up_tokens():
    torch = pytest.importorskip("torch")
    x, y = np.random.default_rng(0).integers(5, size=(2, 60, 4))
    network = torch.nn.Sequential(torch.nn.Embedding(10, 3), torch.nn.Flatten())
    assert fm.mmd_deep(x, y + 5, network, rescale=False, n_steps=3, rng=0).reject


@pytest.mark.parametrize("test", ["mmd_ard", "me_test", "scf_test"])
def test_an_outlier_among_few_training_rows(test):
    x, y = np.random.default_rng(0).normal(size=(2, 40, 2))
    x[fm.mmd_split(x, y, rng=0).train_rows[0][0]] = 1e30
    assert getattr(fm, test)(x, y + 2, rng=0).reject


def test_one_wild_score_hides_nothing():
    linear = pytest.importorskip("sklearn.linear_model")
    x, y, new_x, new_y = np.random.default_rng(0).normal(size=(4, 200, 2))
    new_x[0] = 1e30
    assert fm.c2st(x, y + 2, linear.LogisticRegression(), rng=0).retest(new_x, new_y + 2, rng=0).reject


def test_a_diverged_regressor_raises():
    linear = pytest.importorskip("sklearn.linear_model")
    x, y = 1000 * np.random.default_rng(0).normal(size=(2, 100, 3))
    with pytest.raises(RuntimeError, match="diverged"):
        fm.automl_test(x, y, linear.SGDRegressor(), rng=1)


def test_resamples_do_not_limit_an_asymptotic_pvalue():
    x, y, new_x, new_y = np.random.default_rng(0).normal(size=(4, 300, 2))
    result = fm.me_test(x, y + 2, null="chi2", alpha=1e-6, rng=0)
    assert result.reject
    assert result.retest(new_x, new_y + 2).reject


def test_a_test_that_trains_keeps_blocks_apart():
    x, y, _ = known.adjacent(0.8, 2000, 2)(np.random.default_rng(0))
    result = fm.mmd_split(x, y, rng=0)
    runs_of_rows = np.split(rows := np.sort(result.train_rows[0]), np.flatnonzero(np.diff(rows) > 1) + 1)
    assert len({len(own) for own in runs_of_rows}) == 1
    assert len(runs_of_rows[0]) >= 20
    walks = np.random.default_rng(0).normal(size=(2, 40, 2)).cumsum(axis=1)
    with pytest.warns(fm.FlashmmdWarning):
        assert fm.mmd_split(*walks, rng=0, train_size=0.3).verdict == "cannot tell"
