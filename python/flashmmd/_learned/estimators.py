"""Checks, fits and calls scikit-learn estimators."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.arrays import row_chunks
from .._base.extras import require
from .._base.isolation import is_parameter, seeded_clone, seeded_globals
from .._base.types import Array, Floats, Ints
from .._engine.runtime import Runtime
from .standardise import Standardiser

_CHUNK_ROWS = 4096  # A call to a model is slow, but its temporaries grow with the rows.


def sklearn_module(name: str = "") -> Any:
    return require(f"sklearn.{name}".rstrip("."), "sklearn", "A test with a classifier or regressor")


def check_estimator(estimator: Any, kind: str, example: str) -> None:
    base = sklearn_module("base")
    if isinstance(estimator, type):
        raise TypeError(f"estimator must be an instance: write {estimator.__name__}(), with the brackets.")
    if not all(hasattr(estimator, method) for method in ("get_params", "fit", "predict")):
        raise TypeError(f"estimator must be a scikit-learn {kind}, such as {example}, not {estimator!r}.")
    other = "regressor" if kind == "classifier" else "classifier"
    if isinstance(estimator, base.BaseEstimator) and getattr(base, f"is_{other}")(estimator):
        test = "automl_test" if other == "regressor" else "c2st"
        raise TypeError(f"estimator must be a {kind}, such as {example}. For a {other}, use {test}.")


def draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31 - 1))


def labelled_rows(x: Array, y: Array, rng: np.random.Generator) -> tuple[Array, Ints]:
    """Return the flat pooled rows in random order, and their labels: 1 for x and 0 for y."""
    order = rng.permutation(len(x) + len(y))
    return np.concatenate([x, y]).reshape(len(order), -1)[order], (order < len(x)).astype(np.int64)


def balancing_weights(labels: Array) -> Floats:
    """Return weights that average 1 and give each sample the same total."""
    return np.asarray(0.5 / np.where(labels == 1, labels.mean(), 1 - labels.mean()))


def weighted_correlation(predictions: Array, labels: Array) -> float:
    """Return the correlation of predictions and labels, with both samples weighing the same.

    Like the test, it ignores the predictions' scale. The squared loss prefers a constant to a weak signal.
    """
    if np.ptp(labels) == 0 or np.ptp(predictions) == 0:
        return 0.0
    weights = balancing_weights(labels) / len(labels)
    centred = predictions - weights @ predictions
    return float(weights @ (centred * (2 * labels - 1)) / np.sqrt(weights @ centred**2))


def as_floats(rows: Array) -> Array:
    """Return float32 or float64 rows. Some transformers wrap integers, and few take wider floats."""
    return rows if rows.dtype == np.float32 else rows.astype(np.float64, copy=False)


def after_standardising(standardiser: Standardiser, model: Any) -> Any:
    """Return a fitted pipeline that takes rows in the data's units."""
    step = sklearn_module("preprocessing").FunctionTransformer(standardiser)
    return sklearn_module("pipeline").Pipeline([("standardise", step), ("model", model)])


def fit_clone(
    estimator: Any, rows: Array, labels: Array, rng: np.random.Generator, runtime: Runtime
) -> tuple[Any, bool]:
    """Return a fitted copy, and whether the two samples carried equal weight in it."""
    model = seeded_clone(estimator, lambda: draw_seed(rng))
    is_balanced = 2 * int(labels.sum()) == len(labels) or any(
        is_parameter(path, "class_weight") and value is not None
        for path, value in model.get_params(deep=True).items()
    )
    keyword = None if is_balanced else _weight_keyword(model)
    weights = {} if keyword is None else {keyword: balancing_weights(labels)}
    runtime.progress.report(0)
    # Shuffling splitters and the models in a search grid have seeds that get_params does not list.
    seeds = draw_seed(rng), draw_seed(rng)
    with seeded_globals(*seeds), sklearn_module().config_context(enable_metadata_routing=False):
        model.fit(as_floats(rows), labels, **weights)
    return model, is_balanced or keyword is not None


def _weight_keyword(model: Any) -> str | None:
    if isinstance(model, sklearn_module("pipeline").Pipeline):
        name, last = model.steps[-1]
        keyword = _weight_keyword(last)
        return keyword and f"{name}__{keyword}"
    takes_weights = sklearn_module("utils.validation").has_fit_parameter(model, "sample_weight")
    return "sample_weight" if takes_weights else None


def finite_scores(predict: Callable[[Array], Any], rows: Array) -> Floats:
    """Return what `predict` gives for each row, and refuse anything but one finite number."""
    scores = np.empty(len(rows))
    for chunk in row_chunks(len(rows), rows.shape[1], _CHUNK_ROWS):
        predicted = np.asarray(predict(rows[chunk]), np.float64)
        if predicted.size != len(scores[chunk]):
            raise ValueError(
                f"The estimator must give one score per row, but gave shape {predicted.shape} for "
                f"{len(scores[chunk])} rows."
            )
        scores[chunk] = predicted.ravel()
    if not np.isfinite(scores).all():
        raise RuntimeError(
            "The estimator gave scores that are NaN or infinite, so its training may have diverged. "
            "Standardise the columns in a pipeline, or lower its learning rate."
        )
    return scores
