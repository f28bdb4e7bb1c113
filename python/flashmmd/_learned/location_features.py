"""The features of the ME and SCF tests, and the search for their points and width, on standardised rows."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from .._base.types import Floats, Ints
from .._engine.runtime import Runtime

_WIDTHS = np.geomspace(1 / 45, 3, 30)  # The search tries these multiples of the median distance.
_MOST_STARTS = 100  # One point gets this many starts, as it may begin far from the difference.
_VALUES_FOR_STARTS = 2_000_000  # This bounds the starts' cost on large samples.
_GRID = 2.0**-20  # Rows are rounded to this, or the ascent would amplify the rounding of the data's units.
_MEDIAN_PAIRS = 2000  # This many pairs give the median distance closely enough.
_JITTER = 0.01  # This share of the median distance parts locations that start on equal rows.
_RIDGE = 1e-5  # This keeps the covariance invertible. Features lie within ±1, so it has no units.
_MOST_STEPS = 100
_POINT_STEP = 0.3  # The first step moves the points by this many strides.
_LOG_WIDTH_STEP = 0.06  # It changes the width's logarithm by at most this.
_TOLERANCE = 1e-3  # The ascent ends when a step changes the criterion by less.

# This turns the gradient in the features into those in the points and in log(width).
Pullback = Callable[[Floats], tuple[Floats, float]]


def _squared_norms(rows: Floats) -> Floats:
    return np.asarray(np.einsum("nd,nd->n", rows, rows))


class MeanEmbedding:
    """A point's feature is exp(-|row - point|² / (2 width²))."""

    method = "ME test"

    def features(self, rows: Floats, points: Floats, width: float) -> tuple[Floats, Pullback]:
        squares = _squared_norms(rows)[:, None] - 2 * (rows @ points.T) + _squared_norms(points)
        squares = np.maximum(squares, 0) / width**2
        values = np.exp(-squares / 2)

        def pull_back(gradient: Floats) -> tuple[Floats, float]:
            pull = gradient * values
            in_points = (pull.T @ rows - pull.sum(axis=0)[:, None] * points) / width**2
            return in_points, float(np.vdot(pull, squares))

        return values, pull_back

    def start(
        self, rows: Floats, labels: Ints, count: int, distance: float, rng: np.random.Generator
    ) -> Floats:
        """Return points near rows. Draws from a fitted Gaussian would mostly fall between clusters."""
        samples = [np.flatnonzero(labels == label) for label in rng.permutation(2)]
        chosen = [np.resize(rng.permutation(sample), count) for sample in samples]
        points = rows[np.column_stack(chosen).ravel()[:count]]
        return np.asarray(rng.normal(points, _JITTER * distance / np.sqrt(rows.shape[1])))


class SmoothCharacteristic:
    """A point's features are exp(-|u|² / 2) times sin(point·u) and cos(point·u), with u = row / width."""

    method = "SCF test"

    def features(self, rows: Floats, points: Floats, width: float) -> tuple[Floats, Pullback]:
        squares = _squared_norms(rows)[:, None] / width**2
        phases, envelope = rows @ points.T / width, np.exp(-squares / 2)
        sines, cosines = envelope * np.sin(phases), envelope * np.cos(phases)
        values = np.hstack([sines, cosines])

        def pull_back(gradient: Floats) -> tuple[Floats, float]:
            pull = gradient[:, : len(points)] * cosines - gradient[:, len(points) :] * sines
            return pull.T @ rows / width, float(np.vdot(gradient, values * squares) - np.vdot(pull, phases))

        return values, pull_back

    def start(
        self, rows: Floats, labels: Ints, count: int, distance: float, rng: np.random.Generator
    ) -> Floats:
        return rng.standard_normal((count, rows.shape[1]))


Family: TypeAlias = MeanEmbedding | SmoothCharacteristic


def criterion(features: Floats, labels: Ints) -> tuple[float, Floats]:
    """Return the test's statistic, with a ridge, and its gradient in the features."""
    rows, m = len(labels), int(labels.sum())
    contrast = np.where(labels == 1, 1 / m, -1 / (rows - m))
    centred = features - features.mean(axis=0)
    difference = contrast @ centred
    direction = np.linalg.solve(centred.T @ centred / rows + _RIDGE * np.eye(len(difference)), difference)
    size = m * (rows - m) / rows
    gradient = np.outer(2 * size * (contrast - centred @ direction / rows), direction)
    return size * float(difference @ direction), gradient


def _median_distance(rows: Floats, rng: np.random.Generator) -> float:
    """Return the median over random pairs of rows that differ."""
    first, second = rng.integers(len(rows), size=(2, _MEDIAN_PAIRS))
    squares = _squared_norms(rows[first] - rows[second])
    return float(np.sqrt(np.median(squares[squares > 0]) if squares.any() else rows.shape[1]))


def optimise(
    family: Family, rows: Floats, labels: Ints, count: int, rng: np.random.Generator, runtime: Runtime
) -> tuple[Floats, float]:
    """Return points and a width, from a grid search over widths and then a gradient ascent in both."""
    rows = np.round(rows / _GRID) * _GRID
    distance = _median_distance(rows, rng)
    # Ten points rarely all start far from the difference, and further starts would overfit.
    tries = max(1, min(_MOST_STARTS // count**2, _VALUES_FOR_STARTS // rows.size))
    starts = [family.start(rows, labels, count, distance, rng) for _ in range(tries)]
    candidates = [(points, float(width)) for points in starts for width in distance * _WIDTHS]
    tracked = runtime.progress.track(candidates)
    points, width = max(tracked, key=lambda pair: criterion(family.features(rows, *pair)[0], labels)[0])

    def evaluate(points: Floats, width: float) -> tuple[float, Floats, float]:
        features, pull_back = family.features(rows, points, width)
        value, gradient = criterion(features, labels)
        in_points, in_log_width = pull_back(gradient)
        if not np.isfinite([value, in_points.sum(), in_log_width]).all():
            raise RuntimeError("The search for test points diverged. Remove extreme outliers.")
        return value, in_points, in_log_width

    (value, in_points, in_log_width), caution = evaluate(points, width), 1.0
    for step in runtime.progress.track(range(1, _MOST_STEPS + 1)):
        decay, slope = caution / step**0.5, max(float(np.linalg.norm(in_points)), _TOLERANCE)
        stride = width if isinstance(family, MeanEmbedding) else 1.0  # Features change over this length.
        new_points = points + _POINT_STEP * decay * stride / slope * in_points
        new_width = width * float(np.exp(_LOG_WIDTH_STEP * decay * np.clip(in_log_width, -1, 1)))
        moved = evaluate(new_points, new_width)
        if abs(moved[0] - value) <= _TOLERANCE:
            break
        if moved[0] > value:
            points, width, (value, in_points, in_log_width) = new_points, new_width, moved
        else:
            caution /= 2
    return points, width
