"""The features of the ME and SCF tests, and the search for their points and width, on standardised rows."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from .._engine.runtime import Runtime
from .._types import Floats, Ints

_WIDTHS = np.geomspace(1 / 45, 3, 30)  # in median distances
_MEDIAN_PAIRS = 2000
_JITTER = 0.01  # in median distances; parts locations that start on equal rows
_RIDGE = 1e-5  # features lie within ±1, so it has no units
_MOST_STEPS = 100
_POINT_STEP = 0.3
_LOG_WIDTH_STEP = 0.06
_TOLERANCE = 1e-3

# From the gradient in the features to those in the points and in log(width).
Pullback = Callable[[Floats], tuple[Floats, float]]


class Family(Protocol):
    def features(self, rows: Floats, points: Floats, width: float) -> tuple[Floats, Pullback]: ...

    def start(
        self, rows: Floats, labels: Ints, count: int, distance: float, rng: np.random.Generator
    ) -> Floats:
        """The first points. `distance` is the median one between rows."""

    def stride(self, width: float) -> float:
        """How far a point must move for its feature to change."""


def _squared_norms(rows: Floats) -> Floats:
    return np.asarray(np.einsum("nd,nd->n", rows, rows))


class MeanEmbedding:
    """exp(-|row - point|² / (2 width²))"""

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
        # Rows, because a Gaussian fitted to clustered data puts most of its draws where there are none.
        chosen = [np.resize(rng.permutation(np.flatnonzero(labels == label)), count) for label in (1, 0)]
        points = rows[np.column_stack(chosen).ravel()[:count]]
        return points + _JITTER * distance / np.sqrt(rows.shape[1]) * rng.standard_normal(points.shape)

    def stride(self, width: float) -> float:
        return width


class SmoothCharacteristic:
    """exp(-|u|² / 2) times the sine and the cosine of point·u, where u = row / width"""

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

    def stride(self, width: float) -> float:
        return 1.0


def criterion(features: Floats, labels: Ints) -> tuple[float, Floats]:
    """The test's statistic, with a ridge, and its gradient in the features."""
    rows, m = len(labels), int(labels.sum())
    contrast = np.where(labels == 1, 1 / m, -1 / (rows - m))
    centred = features - features.mean(axis=0)
    difference = contrast @ centred
    direction = np.linalg.solve(centred.T @ centred / rows + _RIDGE * np.eye(len(difference)), difference)
    size = m * (rows - m) / rows
    gradient = np.outer(2 * size * (contrast - centred @ direction / rows), direction)
    return size * float(difference @ direction), gradient


def _median_distance(rows: Floats, rng: np.random.Generator) -> float:
    """Over random pairs of rows that differ."""
    first, second = rng.integers(len(rows), size=(2, _MEDIAN_PAIRS))
    squares = _squared_norms(rows[first] - rows[second])
    return float(np.sqrt(np.median(squares[squares > 0]) if squares.any() else rows.shape[1]))


def optimise(
    family: Family, rows: Floats, labels: Ints, count: int, rng: np.random.Generator, runtime: Runtime
) -> tuple[Floats, float]:
    """The best points and width met in a grid search over widths and then a gradient ascent in both."""
    distance = _median_distance(rows, rng)
    points = family.start(rows, labels, count, distance, rng)
    runtime.progress.expect(len(_WIDTHS) + _MOST_STEPS)
    values = []
    for width in distance * _WIDTHS:
        with runtime.step(1):
            values.append(criterion(family.features(rows, points, width)[0], labels)[0])
    # Among widths that tie but for rounding, the choice must not depend on the data's units.
    width = float(distance * _WIDTHS[np.argmax(np.round(values, 6))])
    best, best_value, previous = (points, width), -np.inf, -np.inf
    for step in range(1, _MOST_STEPS + 1):
        with runtime.step(1):
            features, pull_back = family.features(rows, points, width)
            value, gradient = criterion(features, labels)
            in_points, in_log_width = pull_back(gradient)
        slope = float(np.linalg.norm(in_points))
        if not np.isfinite([value, slope, in_log_width]).all():
            raise FloatingPointError("The search for test points diverged. Remove extreme outliers.")
        if value > best_value:
            best, best_value = (points, width), value
        if abs(value - previous) <= _TOLERANCE:
            break
        previous, decay = value, step**-0.5
        points = points + _POINT_STEP * decay * family.stride(width) / max(slope, _TOLERANCE) * in_points
        width *= float(np.exp(_LOG_WIDTH_STEP * decay * np.clip(in_log_width, -1, 1)))
    runtime.progress.expect(0)
    runtime.progress.report(0)
    return best
