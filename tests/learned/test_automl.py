import importlib.util
import pickle
import sys

import numpy as np
import pytest
from scipy import stats

import flashmmd as fm
from flashmmd._learned.estimators import weighted_correlation

pytest.importorskip("sklearn")

from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

# Importing FLAML here would change this process's logging and warning filters.
needs_flaml = pytest.mark.skipif(importlib.util.find_spec("flaml") is None, reason="needs the automl extra")


def shifted(m, n):
    rng = np.random.default_rng([m, n])
    return rng.normal(size=(m, 2)) + 1, rng.normal(size=(n, 2))


def test_the_witness_is_the_weighted_least_squares_fit_and_the_test_is_one_sided():
    x, y = shifted(80, 30)
    result = fm.automl_test(x, y, LinearRegression(), rng=0)
    rows = np.column_stack([np.vstack([x[result.train_rows[0]], y[result.train_rows[1]]]), np.ones(55)])
    labels = np.arange(55) < 40
    root_weights = np.sqrt(np.where(labels, 15, 40))
    slope = np.linalg.lstsq(rows * root_weights[:, None], labels * root_weights, rcond=None)[0][:2]
    np.testing.assert_allclose(result.estimator.coef_, slope)

    a, b = shifted(6, 4)
    expected = stats.permutation_test(
        (a @ slope, b @ slope), lambda u, v: u.mean() - v.mean(), alternative="greater"
    )
    found = result.retest(a, b)
    assert (found.statistic, found.pvalue) == pytest.approx((expected.statistic, expected.pvalue))
    assert result.reject
    assert result.retest(*shifted(50, 50)[::-1], rng=0).pvalue > 0.99


def test_a_constant_witness_finds_nothing():
    assert fm.automl_test(*shifted(50, 31), DummyRegressor(), rng=0).pvalue == 1


def test_the_search_ranks_models_by_their_rescaled_weighted_loss():
    labels = (np.arange(50) < 12).astype(float)
    predictions = (labels + np.random.default_rng(0).normal(size=50))[:, None]
    weights = np.where(labels == 1, 38, 12)
    explained = LinearRegression().fit(predictions, labels, weights).score(predictions, labels, weights)
    assert weighted_correlation(predictions[:, 0], labels) == pytest.approx(np.sqrt(explained))


@needs_flaml
def test_the_search_survives_offsets_and_unequal_sizes():
    x, y = (sample * [1e-60, 1] + [0, 1e12] for sample in shifted(300, 120))
    result = fm.automl_test(x, y, time_budget=1, rng=0)
    assert result.pvalue < 0.002
    copy = pickle.loads(pickle.dumps(result))
    np.testing.assert_array_equal(copy.estimator.predict(x), result.estimator.predict(x))


@needs_flaml
def test_the_search_leaves_no_trace(run_python, tmp_path):
    done = run_python(f"""
        import logging, os, pickle, random, warnings
        import sklearn.pipeline
        os.chdir({str(tmp_path)!r})
        logging.basicConfig(level=logging.INFO)
        def state():
            loggers = map(logging.getLogger, ["", "flaml", "flaml.automl.logger", "flaml.tune.tune"])
            return (
                [(log.level, log.handlers[:], log.propagate, log.disabled) for log in loggers],
                warnings.filters[:], random.getstate(), pickle.dumps(np.random.get_state()),
            )
        before = state()
        fm.automl_test(*np.random.default_rng(0).normal(size=(2, 60, 2)), time_budget=0.3)
        assert state() == before
    """)
    assert (done.stdout, done.stderr, list(tmp_path.iterdir())) == ("", "", [])


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(ModuleNotFoundError, match=r"\[automl\]"):
        fm.automl_test(*shifted(20, 20))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"time_budget": 0}, ValueError, "positive"),
        ({"time_budget": 1, "estimator": LinearRegression()}, ValueError, "default search only"),
        ({"estimator": LogisticRegression()}, TypeError, "c2st"),
    ],
)
def test_bad_options_are_explained(options, error, message):
    with pytest.raises(error, match=message):
        fm.automl_test(*shifted(20, 20), **options)
