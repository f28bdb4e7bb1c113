"""The view of how two variables vary together."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._base.scratch import scratch_array
from .._base.types import Array, Floats, Ints
from .._engine.components import as_points, products
from .._engine.runtime import Runtime
from .._stats.scores import log_mean_exp, normal_scores
from .._units.serial import spread
from .columns import level_cells
from .contrasts import Contrasts
from .ranks import midranks, normal_scores_of
from .rows import PooledRows
from .views import Statistic, View

# The budget of pairs to correlate is this many values over the rows, within limits. Crossing takes a quarter.
_WORK, _FEWEST_PAIRS, _MOST_PAIRS = 1e8, 512, 4096
_FEWEST_SCREENED, _SCREENED_ROWS, _SCREENED_COLUMNS = 128, 2048, 1024
_COMPONENTS = 32
_CLASSES = 4
_SIGNS = np.array([[1.0, 1, -1, -1], [1, -1, -1, 1], [1, -1, 1, -1]])  # orthogonal over quartiles
_INTERACTIONS = np.kron(_SIGNS, _SIGNS)


@dataclass(frozen=True)
class _Pairs:
    variables: Array  # (variables, shuffled rows)
    first: Ints
    second: Ints

    @classmethod
    def of(cls, make: Callable[[int], Array], dtype: type, rows: int, pairs: Ints) -> "_Pairs":
        """Makes only the variables that the (2, pairs) use."""
        used, places = np.unique(pairs, return_inverse=True)
        variables = scratch_array((len(used), rows), dtype)
        for own, number in zip(variables, used.tolist(), strict=True):
            own[:] = make(number)
        return cls(variables, *places.reshape(2, -1))

    def __len__(self) -> int:
        return len(self.first)

    def combined(self, combine: Callable[[Array, Array], Array], chunk: slice) -> Callable[[slice], Array]:
        first, second = self.first[chunk], self.second[chunk]
        return lambda own: combine(self.variables[first[own]], self.variables[second[own]])


def _centred_scores(ranks: Array) -> Array:
    scores = normal_scores_of(ranks)
    return np.asarray(scores - scores.mean(axis=-1, keepdims=True))


def _within_budget(pairs: Ints, budget: int, promise: Callable[[], Floats]) -> Ints:
    """Beyond the budget, ever fewer pairs are worth their time, and the most promising are taken."""
    if (count := pairs.shape[1]) <= budget:
        return pairs
    chosen = np.argsort(-promise(), kind="stable")[: max(_FEWEST_SCREENED, budget**2 // count)]
    return pairs[:, np.sort(chosen)]


@dataclass(frozen=True)
class PairVariables:
    """Label-blind."""

    columns: _Pairs  # of normal scores
    components: _Pairs  # likewise; none unless some pairs of columns are left out
    classes: _Pairs  # of uint8, below _CLASSES

    @classmethod
    def of(
        cls, rows: PooledRows, ranks: Array, components: Array, order: Ints, runtime: Runtime
    ) -> "PairVariables":
        features, varying = rows.feature_of_column, np.flatnonzero(rows.column_varies)
        varying = varying[spread(len(varying), _SCREENED_COLUMNS)]
        levels = {
            j: level_cells(rows.table.columns[j], _CLASSES)[order]
            for j in varying[features[varying] < 0].tolist()
        }

        def scores(j: int, some: Ints | slice = slice(None)) -> Array:
            """A category stands for its commonest level against the rest."""
            return _centred_scores(
                0.25 + 0.5 * (levels[j][some] == 0) if j in levels else ranks[some, features[j]]
            )

        def classes(j: int) -> Array:
            return levels[j] if j in levels else np.minimum(ranks[:, features[j]] * _CLASSES, _CLASSES - 1)

        @functools.cache
        def promise() -> Floats:
            """A changed correlation mostly leaves one in the pooled rows. A category's effect need not."""
            some = spread(len(order), _SCREENED_ROWS)
            points = as_points(np.array([scores(j, some) for j in varying.tolist()]))
            pooled = np.abs(products(points, points, runtime)[tuple(places)]) / len(some)
            return np.asarray(pooled + 0.1 * (features[pairs] < 0).any(axis=0))

        places = np.array(np.triu_indices(len(varying), 1))
        pairs, budget = varying[places], int(np.clip(_WORK / len(order), _FEWEST_PAIRS, _MOST_PAIRS))
        leading = min(_COMPONENTS, components.shape[1]) * (pairs.shape[1] > budget)
        return cls(
            _Pairs.of(scores, np.float32, len(order), _within_budget(pairs, budget, promise)),
            _Pairs.of(
                lambda k: _centred_scores(midranks(components[:, k][None], runtime)[0]),
                np.float32,
                len(order),
                np.array(np.triu_indices(leading, 1)),
            ),
            _Pairs.of(classes, np.uint8, len(order), _within_budget(pairs, budget // 4, promise)),
        )

    def view(self, contrasts: Contrasts) -> View:
        found = _correlations(self.columns, "", contrasts) + _correlations(
            self.components, " of components", contrasts
        )
        return View("pairs", found + _crossings(self.classes, contrasts))


def _correlations(pairs: _Pairs, kind: str, contrasts: Contrasts) -> list[Statistic]:
    best, total = np.full(contrasts.labellings, -np.inf), np.zeros(contrasts.labellings)
    for chunk in contrasts.chunks(len(pairs), 1):
        z = contrasts.of_values(chunk.stop - chunk.start, pairs.combined(np.multiply, chunk))
        best = np.logaddexp(best, log_mean_exp(normal_scores(np.abs(z))) + math.log(len(z) / len(pairs) / 2))
        total += np.square(z).sum(axis=0)
    if not (together := contrasts.gauge.statistics({f"all correlations{kind}": total})):
        return []
    return [Statistic(f"one correlation{kind}", np.maximum(best, 0), max(float(best[0]), 0)), *together]


def _crossings(pairs: _Pairs, contrasts: Contrasts) -> list[Statistic]:
    """The interactions in each pair's contingency table, which see dependence that is not monotone."""
    best, live, evidence = np.full(contrasts.labellings, -np.inf), 0, -math.inf
    for chunk in contrasts.chunks(len(pairs), len(_INTERACTIONS)):
        cells = contrasts.cells(
            chunk.stop - chunk.start, pairs.combined(lambda a, b: a * _CLASSES + b, chunk)
        )
        found = contrasts.gauge.score(np.square(contrasts.of_shared(cells, _INTERACTIONS)).sum(axis=1))
        if count := int(found.varies.sum()):
            best = np.logaddexp(best, log_mean_exp(found.scores[found.varies]) + math.log(count))
            evidence = float(np.logaddexp.reduce(found.evidence[found.varies], initial=evidence))
            live += count
    if not live:
        return []
    return [Statistic("one cross-table", best - math.log(live), evidence - math.log(live), weight=2)]
