"""Finds the AutoML test's default regressor with FLAML, and keeps that search from leaving traces."""

import contextlib
import copy
import logging
import os
import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base.extras import require
from .._base.isolation import borrowing_globals, seeded_globals
from .._base.types import Array, Floats, Ints
from .._engine.runtime import Runtime
from .estimators import after_standardising, balancing_weights, draw_seed, weighted_correlation
from .standardise import Standardiser

_PURPOSE = "The model search of automl_test"
_TREES = ["lgbm", "extra_tree", "rf", "xgboost"]
# FLAML would start from 4 trees of 4 leaves, which show no sign of a local difference.
_STARTS = {"neighbours": {"n_neighbors": 20}} | {
    name: {"n_estimators": 16, "num_leaves" if name == "lgbm" else "max_leaves": 16} for name in _TREES
}
_FOLDS = 5
_FEW_ROWS = 10_000  # Beyond this, one validation set will do, neighbours are slow, and threads pay.
_LOGGERS = ("flaml", "flaml.automl.logger", "flaml.tune.logger", "flaml.tune.tune")


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """Silence FLAML, and then undo its changes to logging, warning filters and the environment."""
    with borrowing_globals(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        loggers = [logging.getLogger(name) for name in _LOGGERS]
        before = [(logger.level, logger.handlers[:], logger.propagate, logger.disabled) for logger in loggers]
        variables = set(os.environ)
        try:
            for logger in loggers:
                logger.disabled = True
            yield
        finally:
            for name in set(os.environ) - variables:
                del os.environ[name]
            for logger, (level, handlers, propagate, disabled) in zip(loggers, before, strict=True):
                logger.setLevel(level)
                logger.handlers, logger.propagate, logger.disabled = handlers, propagate, disabled


def _neighbours_learner() -> type:
    base = require("flaml.automl.model", "automl", _PURPOSE).KNeighborsEstimator

    def fit(self: Any, rows: Array, labels: Floats, *options: Any, **keywords: Any) -> Any:
        keywords.pop("sample_weight", None)  # Nearest neighbours take no weights.
        return base.fit(self, rows, labels, *options, **keywords)

    return type("Neighbours", (base,), {"fit": fit})


def search_regressor(
    rows: Array, labels: Ints, seconds: float, rng: np.random.Generator, runtime: Runtime
) -> Any:
    """Return the best regressor found, refitted on all the rows."""
    # Trees narrow their input to float32, which an offset or extreme units would not survive.
    standardiser = Standardiser.of(rows, per_column=True)
    is_small = len(rows) <= _FEW_ROWS

    def loss(rows: Array, labels: Floats, model: Any, *_: Any, **__: Any) -> tuple[float, Any]:
        runtime.progress.report(min((time.monotonic() - started) / seconds, 1))
        return -weighted_correlation(model.predict(rows), labels), {}

    with _silenced(), seeded_globals(draw_seed(rng), draw_seed(rng)):
        for module in ("sklearn", "pandas", "lightgbm", "xgboost", "flaml"):
            library = require(module, "automl", _PURPOSE)
        search, started = library.AutoML(), time.monotonic()
        search.add_learner("neighbours", _neighbours_learner())
        search.fit(
            standardiser(rows),
            labels.astype(np.float64),
            sample_weight=balancing_weights(labels),
            task="regression",
            metric=loss,
            estimator_list=["neighbours"] * is_small + _TREES,
            starting_points=copy.deepcopy(_STARTS),
            time_budget=seconds,
            eval_method="cv" if is_small else "holdout",
            n_splits=min(_FOLDS, len(rows) // 2),
            n_jobs=1 if is_small else runtime.threads,
            seed=draw_seed(rng),
            skip_transform=True,
            mlflow_logging=False,
            log_file_name="",
            verbose=0,
        )
    if search.model is None or search.model.estimator is None:
        raise RuntimeError(f"The search fitted no model in {seconds:g} s. Raise time_budget.")
    return after_standardising(standardiser, search.model.estimator)
