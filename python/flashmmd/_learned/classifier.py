"""Classifier two-sample tests."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import one_of
from .._base.types import Array, Floats, Rng
from .._engine.runtime import Runtime
from .._methods.driver import Options
from .._units.permutations import Permutations
from .._units.refusals import READS_ROWS, SPLITS_ROWS, refusing
from .estimators import as_floats, check_estimator, finite_scores, fit_clone, labelled_rows
from .held_out import LearnedResult, train_and_test
from .perceptron import train_perceptron
from .scores import score_test, shuffled_rows

_METHODS = {"logit": "C2ST-L", "label": "C2ST-S"}


@dataclass(frozen=True)
class FittedClassifier:
    model: Any
    output: str  # This names the model's method that gives the scores.
    statistic: str
    trained_rows: int
    is_default: bool
    threshold: float = 0.0

    def scores(self, rows: Array) -> Floats:
        """Return a score for each row, which is positive where the row looks like x."""
        rows, predict = rows if self.is_default else as_floats(rows), getattr(self.model, self.output)
        if self.output != "predict_proba":
            return finite_scores(predict, rows) - self.threshold
        # Trees and neighbours give probabilities of 0 and 1, which no training set can justify.
        least = 1 / (self.trained_rows + 1)
        chance = np.clip(finite_scores(lambda some: predict(some)[:, 1], rows), least, 1 - least)
        return np.asarray(np.log(chance / (1 - chance)) - self.threshold)

    def test(self, x: Array, y: Array, permutations: Permutations, runtime: Runtime) -> dict[str, Any]:
        scores, in_x = self.scores(shuffled_rows(x, y, permutations)), permutations.order < len(x)
        called_x = scores > 0
        tested = scores if self.statistic == "logit" else called_x.astype(np.float64)
        accuracy = float(called_x[in_x].mean() + 1 - called_x[~in_x].mean()) / 2
        return score_test(tested, permutations, runtime, two_sided=True) | {"balanced_accuracy": accuracy}


def _train(
    estimator: Any, statistic: str, x: Array, y: Array, rng: np.random.Generator, runtime: Runtime
) -> FittedClassifier:
    rows, labels = labelled_rows(x, y, rng)
    if estimator is None:
        network = train_perceptron(rows, labels, rng, runtime)
        return FittedClassifier(network, "predict_proba", statistic, len(rows), is_default=True)
    model, is_balanced = fit_clone(estimator, rows, labels, rng, runtime)
    # A fit that favours the larger sample needs its threshold moved, which is exact for probabilities.
    outputs = ("decision_function", "predict_proba")[:: 1 if is_balanced else -1]
    output = next((name for name in outputs if hasattr(model, name)), "predict")
    classifier = FittedClassifier(model, output, statistic, len(rows), is_default=False)
    if output == "predict":
        return replace(classifier, threshold=0.5)
    if is_balanced:
        return classifier
    if output == "predict_proba":
        return replace(classifier, threshold=float(np.log(len(x) / len(y))))
    scores = classifier.scores(rows)
    return replace(classifier, threshold=float(scores[labels == 1].mean() + scores[labels == 0].mean()) / 2)


@refusing(SPLITS_ROWS, READS_ROWS)
def c2st(
    x: ArrayLike,
    y: ArrayLike,
    estimator: Any = None,
    *,
    statistic: str = "logit",
    train_size: float = 0.5,
    permute: str = "auto",
    n_resamples: int = 2000,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
) -> LearnedResult:
    """Train a classifier to tell the samples apart, and test its scores on held-out rows by permutation.

    The level is exact for any classifier. Needs the "sklearn" extra.

    Parameters
    ----------
    x, y : array_like
        The samples, one row per observation. Further axes are flattened.
    estimator : scikit-learn classifier or pipeline, optional
        It is cloned, and each ``random_state`` left at None is seeded from `rng`. Samples of unequal size
        get equal weight. The default is a multilayer perceptron on standardised columns.
    statistic : {"logit", "label"}
        What is averaged over each sample: the decision function or log-odds (C2ST-L), or the predicted
        label (C2ST-S).
    train_size : float
        The share of each sample that trains the classifier. The rest is tested.
    permute, n_resamples, alpha, rng, progress
        As for `mmd_fuse`.

    Returns
    -------
    TestResult
        `statistic` is the absolute difference between the two averages. It also has `balanced_accuracy`,
        `train_rows`, `retest` and the fitted `estimator`, which takes flat rows. Its class 1 is x.

    References
    ----------
    Lopez-Paz and Oquab, Revisiting Classifier Two-Sample Tests, ICLR 2017.

    Cheng and Cloninger, Classification Logit Two-sample Testing by Neural Networks, arXiv:1909.11298.
    """
    options = Options.among(locals())
    method = _METHODS[one_of(statistic, "statistic", _METHODS)]
    if estimator is not None:
        check_estimator(estimator, "classifier", "LogisticRegression()")
    train = functools.partial(_train, estimator, statistic)
    return train_and_test(method, x, y, train, train_size, options, reads_scores=True)
