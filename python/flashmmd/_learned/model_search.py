"""The default regressor of the AutoML test: FLAML's search, kept from leaving traces."""

import contextlib
import logging
import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._engine.runtime import Runtime
from .._extras import require
from .._types import Array, Floats, Ints
from .estimators import after_standardising, balancing_weights, borrowed_generators, draw_seed
from .standardise import Standardiser

_LEARNERS = ["lgbm", "rf", "extra_tree", "xgboost"]
_FOLDS = 5
_MOST_ROWS_FOR_FOLDS = 10_000  # beyond this, one validation set is precise enough
_LOGGERS = ("flaml", "flaml.automl.logger", "flaml.tune.logger", "flaml.tune.tune")


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """FLAML sets log levels, adds handlers and installs warning filters, on import and on every fit."""
    loggers = [logging.getLogger(name) for name in _LOGGERS]
    before = [(logger.level, logger.handlers[:], logger.propagate, logger.disabled) for logger in loggers]
    try:
        for logger in loggers:
            logger.disabled = True
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        for logger, (level, handlers, propagate, disabled) in zip(loggers, before, strict=True):
            logger.setLevel(level)
            logger.handlers, logger.propagate, logger.disabled = handlers, propagate, disabled


def search_regressor(
    rows: Array, labels: Ints, seconds: float, rng: np.random.Generator, runtime: Runtime
) -> Any:
    """The best regressor found, refitted on all the rows."""
    # Trees narrow their input to float32, which an offset or extreme units would not survive.
    standardiser = Standardiser.of(rows, per_column=True)
    share = float(labels.mean())

    def weighted_loss(rows: Any, labels: Floats, model: Any, *_: Any, **__: Any) -> tuple[float, Any]:
        runtime.progress.report(min((time.monotonic() - started) / seconds, 1))
        weights = np.where(labels == 1, 1 - share, share)
        return float(np.average((model.predict(rows) - labels) ** 2, weights=weights)), {}

    with _silenced(), borrowed_generators(rng):
        for module in ("sklearn", "pandas", "lightgbm", "xgboost", "flaml"):
            library = require(module, "automl", "The model search of automl_test")
        search, started = library.AutoML(), time.monotonic()
        with runtime.step(1):
            search.fit(
                standardiser(rows),
                labels.astype(np.float64),
                sample_weight=balancing_weights(labels),
                task="regression",
                metric=weighted_loss,
                estimator_list=list(_LEARNERS),
                time_budget=seconds,
                eval_method="cv" if len(rows) <= _MOST_ROWS_FOR_FOLDS else "holdout",
                n_splits=min(_FOLDS, len(rows) // 2),
                n_jobs=runtime.threads,
                seed=draw_seed(rng),
                skip_transform=True,
                mlflow_logging=False,
                log_file_name="",
                verbose=0,
            )
    if search.model is None or search.model.estimator is None:
        raise RuntimeError(f"The search fitted no model in {seconds:g} s. Raise time_budget.")
    return after_standardising(standardiser, search.model.estimator)
