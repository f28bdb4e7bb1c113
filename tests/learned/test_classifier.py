import pickle
import random

import numpy as np
import pytest

import flashmmd as fm
from flashmmd.datasets import blobs

pytest.importorskip("sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.random_projection import GaussianRandomProjection
from sklearn.svm import SVC


def shifted(m, n, shift=1.0):
    rng = np.random.default_rng(m + n)
    return rng.normal(size=(m, 3)) + shift, rng.normal(size=(n, 3))


def held_out(result, x, y):
    return [np.delete(sample, rows, axis=0) for sample, rows in zip((x, y), result.train_rows, strict=True)]


class Scorer(ClassifierMixin, BaseEstimator):
    def __init__(self, score=None):
        self.score = score

    def fit(self, rows, labels):
        return self

    def predict(self, rows):
        return self.score(rows)


def test_statistics_are_those_of_the_fitted_model_on_held_out_rows():
    x, y = shifted(90, 50, 0.5)
    logit, label = (fm.c2st(x, y, LogisticRegression(), statistic=s, rng=0) for s in ("logit", "label"))
    a, b = held_out(logit, x, y)
    decide, predict = logit.estimator.decision_function, logit.estimator.predict
    assert logit.statistic == pytest.approx(decide(a).mean() - decide(b).mean())
    accuracy = balanced_accuracy_score([1] * 45 + [0] * 25, predict(np.vstack([a, b])))
    assert logit.balanced_accuracy == label.balanced_accuracy == pytest.approx(accuracy)
    assert label.statistic == pytest.approx(2 * accuracy - 1)
    assert (logit.method, label.method, logit.sample_sizes) == ("C2ST-L", "C2ST-S", (45, 25))


def test_the_default_learns_blobs_in_any_units():
    x, y = (sample * [1e-25, 1] + [0, 1e9] for sample in blobs(900, rng=0))
    result = fm.c2st(x, y, rng=0)
    assert result.pvalue < 0.002
    assert result.balanced_accuracy > 0.56
    a, b = held_out(result, x, y)
    assert pickle.loads(pickle.dumps(result)).retest(a, b, rng=0).statistic == pytest.approx(result.statistic)
    assert result.estimator.predict(a).mean() > result.estimator.predict(b).mean() + 0.1


def test_the_default_finds_nothing_in_equal_rows():
    assert fm.c2st(np.ones((30, 2, 2), np.uint8), np.ones((20, 2, 2), np.uint8), rng=0).pvalue == 1


@pytest.mark.parametrize(
    "estimator",
    [
        None,
        make_pipeline(StandardScaler(), SVC()),
        LogisticRegression(class_weight="balanced"),
        KNeighborsClassifier(40),
        GridSearchCV(RidgeClassifier(), {"alpha": [1]}, cv=2),
    ],
    ids=["default", "weights", "class_weight", "prior odds", "midpoint"],
)
def test_the_smaller_sample_is_not_ignored(estimator):
    x, y = shifted(1500, 150, 0.7)  # the best balanced accuracy is 0.73; ignoring y gives 0.5
    assert fm.c2st(x, y, estimator, statistic="label", rng=0).balanced_accuracy > 0.65


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(GaussianRandomProjection(2), RandomForestClassifier(5)),
        GridSearchCV(make_pipeline(SVC()), {"svc": [RandomForestClassifier(5)]}, cv=KFold(2, shuffle=True)),
    ],
    ids=["nested", "unlisted"],
)
def test_rng_seeds_a_copy_and_leaves_global_generators_alone(estimator):
    before = pickle.dumps((estimator, random.getstate(), np.random.get_state()))  # noqa: NPY002
    first, second = (fm.c2st(*shifted(60, 60), estimator, rng=3).to_dict() for _ in range(2))
    assert pickle.dumps((estimator, random.getstate(), np.random.get_state())) == before  # noqa: NPY002
    np.random.random()  # noqa: NPY002
    assert first == second == fm.c2st(*shifted(60, 60), estimator, rng=3).to_dict()


def test_rng_seeds_an_estimator_that_draws_from_pytorch():
    torch = pytest.importorskip("torch")

    class Projection(ClassifierMixin, BaseEstimator):
        def fit(self, rows, labels):
            self.classes_, self.direction_ = np.array([0, 1]), torch.randn(rows.shape[1]).numpy()
            return self

        def decision_function(self, rows):
            return rows @ self.direction_

        predict = decision_function

    before = torch.get_rng_state()
    first, second = (fm.c2st(*shifted(60, 60), Projection(), rng=3).statistic for _ in range(2))
    assert first == second
    assert torch.equal(torch.get_rng_state(), before)


def test_a_model_cannot_read_labels_from_the_order_of_rows():
    by_place = Scorer(lambda rows: np.arange(len(rows)) < len(rows) / 2)
    pvalues = [fm.c2st(*shifted(80, 80), by_place, n_resamples=99, rng=seed).pvalue for seed in range(60)]
    assert np.mean(np.array(pvalues) <= 0.05) < 0.15


def test_integers_do_not_wrap_in_a_pipeline():
    x, y = np.full((20, 1), 16, np.uint8), np.zeros((20, 1), np.uint8)  # 16² wraps to 0
    assert fm.c2st(x, y, make_pipeline(FunctionTransformer(np.square), SVC()), rng=0).reject


def test_an_interrupt_stops_training(monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(MLPClassifier, "_backprop", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fm.c2st(*shifted(20, 20), rng=0)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"estimator": Scorer(lambda rows: rows[:, 0] * np.nan)}, RuntimeError, "diverged"),
        ({"estimator": Scorer(lambda rows: rows)}, ValueError, "one score per row"),
        ({"estimator": SVC}, TypeError, r"SVC\(\)"),
        ({"estimator": "forest"}, TypeError, "scikit-learn classifier"),
        ({"estimator": Ridge()}, TypeError, "automl_test"),
        ({"statistic": "auc"}, ValueError, "'logit', 'label'"),
    ],
)
def test_bad_options_are_explained(options, error, message):
    with pytest.raises(error, match=message):
        fm.c2st(*shifted(20, 20), **options)
