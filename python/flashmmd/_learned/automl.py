"""The AutoML two-sample test, whose witness function is a regressor."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import positive_number
from .._base.types import Array, Rng
from .._engine.runtime import Runtime
from .._methods.driver import Options
from .._units.permutations import Permutations
from .._units.refusals import READS_ROWS, SPLITS_ROWS, refusing
from .estimators import as_floats, check_estimator, finite_scores, fit_clone, labelled_rows
from .held_out import LearnedResult, train_and_test
from .model_search import search_regressor
from .scores import score_test, shuffled_rows

_DEFAULT_SECONDS = 60.0
_ABSURD_PREDICTION = 1e6  # A regressor that predicts this for labels of 0 and 1 has diverged.


@dataclass(frozen=True)
class FittedRegressor:
    model: Any
    is_default: bool

    def test(self, x: Array, y: Array, permutations: Permutations, runtime: Runtime) -> dict[str, Any]:
        rows = shuffled_rows(x, y, permutations)
        scores = finite_scores(self.model.predict, rows if self.is_default else as_floats(rows))
        if np.median(np.abs(scores)) > _ABSURD_PREDICTION:
            raise RuntimeError(
                "The regressor's predictions are nowhere near its labels, 0 and 1, so its training has "
                "diverged. Standardise the columns in a pipeline, or lower its learning rate."
            )
        return score_test(scores, permutations, runtime, two_sided=False)


@refusing(SPLITS_ROWS, READS_ROWS)
def automl_test(
    x: ArrayLike,
    y: ArrayLike,
    estimator: Any = None,
    *,
    time_budget: float | None = None,
    train_size: float = 0.5,
    permute: str = "auto",
    n_resamples: int = 2000,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
) -> LearnedResult:
    """Regress the label (1 for x, 0 for y) on the rows, and test the predictions on held-out rows.

    The squared loss gives both samples equal weight. The permutation test is one-sided, and its level is
    exact for any regressor.

    Parameters
    ----------
    x, y : array_like
        The samples, one row per observation. Further axes are flattened.
    estimator : scikit-learn regressor or pipeline, optional
        It is cloned and seeded as in `c2st`. By default FLAML searches over boosted trees, forests,
        nearest neighbours and their settings, which needs the "automl" extra.
    time_budget : float, optional
        Seconds of wall time for that search; 60 by default. How far it gets depends on the machine and its
        load, so **the same `rng` need not repeat the result**. With an `estimator`, it does.
    train_size : float
        The share of each sample that trains the regressor. The rest is tested.
    permute, n_resamples, alpha, rng, progress
        As for `mmd_fuse`.

    Returns
    -------
    TestResult
        `statistic` is the mean prediction on x less that on y. It also has `train_rows`, `retest` and the
        fitted `estimator`, which takes flat rows.

    References
    ----------
    Kübler, Stimper, Buchholz, Muandet and Schölkopf, AutoML Two-Sample Test, NeurIPS 2022.
    """
    options = Options.among(locals())
    seconds = _DEFAULT_SECONDS if time_budget is None else positive_number(time_budget, "time_budget")
    if estimator is not None:
        check_estimator(estimator, "regressor", "RandomForestRegressor()")
        if time_budget is not None:
            raise ValueError("time_budget limits the default search only. Leave out it or the estimator.")

    def train(x: Array, y: Array, rng: np.random.Generator, runtime: Runtime) -> FittedRegressor:
        rows, labels = labelled_rows(x, y, rng)
        if estimator is None:
            return FittedRegressor(search_regressor(rows, labels, seconds, rng, runtime), is_default=True)
        model, _ = fit_clone(estimator, rows, labels.astype(float), rng, runtime)
        return FittedRegressor(model, is_default=False)

    return train_and_test("AutoML test", x, y, train, train_size, options, reads_scores=True)
