"""The view of how two variables vary together. The choice of pairs reads no label."""

import functools
import math
from collections.abc import Callable

import numpy as np

from .._base.scratch import scratch_array
from .._base.types import Array, Floats, Ints
from .._engine.components import as_points, products
from .._stats.scores import log_mean_exp, normal_scores
from .._units.serial import spread
from .columns import level_cells
from .contrasts import Contrasts
from .ranks import midranks, normal_scores_of
from .rows import PooledRows
from .views import Statistic, View

_WORK = 1e8  # The correlated pairs times the rows stay near this. Cross-tables get a quarter as many pairs.
_PAIRS_RANGE = 512, 4096  # The budget of pairs stays within these limits, whatever the rows.
_FEWEST_SCREENED = 128  # Even the widest table has this many of its pairs tested.
_SCREENED_ROWS = 2048  # These estimate a correlation well enough to rank the pairs.
_SCREENED_COLUMNS = 1024  # The cost of screening grows as the square of this.
_COMPONENTS = 32  # Their 496 pairs fit the smallest budget.
_CLASSES = 4  # A cross-table cuts each column into quartiles.
_SIGNS = np.array([[1.0, 1, -1, -1], [1, -1, -1, 1], [1, -1, 1, -1]])  # These are orthogonal over quartiles.
_INTERACTIONS = np.kron(_SIGNS, _SIGNS)


def pairs_view(rows: PooledRows, ranks: Array, components: Array, contrasts: Contrasts) -> View:
    """Return the view of the columns' pairs and, if those are too many to test, of the components' too."""
    order, runtime, features = contrasts.permutations.order, contrasts.runtime, rows.feature_of_column
    varying = rows.varying_columns(_SCREENED_COLUMNS)
    categories = varying[features[varying] < 0].tolist()
    levels = {j: level_cells(rows.table.columns[j], _CLASSES)[order] for j in categories}
    places = np.array(np.triu_indices(len(varying), 1))
    pairs, budget = varying[places], int(np.clip(_WORK / len(order), *_PAIRS_RANGE))

    def scores(j: int, some: Ints | slice = slice(None)) -> Array:
        """Return a column's normal scores. A category stands for its commonest level against the rest."""
        shares = 0.25 + 0.5 * (levels[j][some] == 0) if j in levels else ranks[some, features[j]]
        return _centred_scores(shares)

    def component_scores(k: int) -> Array:
        return _centred_scores(midranks(components[:, k][None], runtime)[0])

    def classes(j: int) -> Array:
        return levels[j] if j in levels else np.minimum(ranks[:, features[j]] * _CLASSES, _CLASSES - 1)

    @functools.cache
    def by_promise() -> Ints:
        """Rank the pairs. A changed correlation mostly shows in the pooled rows, but a category's may not."""
        some = spread(len(order), _SCREENED_ROWS)
        points = as_points(np.array([scores(j, some) for j in varying.tolist()]))
        pooled: Floats = np.abs(products(points, points, runtime)[tuple(places)]) / len(some)
        return np.argsort(-(pooled + 0.1 * (features[pairs] < 0).any(axis=0)), kind="stable")

    def within(most: int) -> Ints:
        """Return all the pairs if they fit. Beyond that, ever fewer are worth their time."""
        if (count := pairs.shape[1]) <= most:
            return pairs
        return pairs[:, np.sort(by_promise()[: max(_FEWEST_SCREENED, most**2 // count)])]

    leading = np.array(np.triu_indices(min(_COMPONENTS, components.shape[1]) * (pairs.shape[1] > budget), 1))
    statistics = _correlations(scores, within(budget), "", contrasts)
    statistics += _correlations(component_scores, leading, " of components", contrasts)
    return View("pairs", statistics + _cross_tables(classes, within(budget // 4), contrasts))


def _centred_scores(ranks: Array) -> Array:
    scores = normal_scores_of(ranks)
    return np.asarray(scores - scores.mean(axis=-1, keepdims=True))


def _variables(make: Callable[[int], Array], pairs: Ints, rows: int, dtype: type) -> tuple[Array, Ints]:
    """Return the variables that the (2, pairs) use, and the pairs as positions among those."""
    used, places = np.unique(pairs, return_inverse=True)
    variables = scratch_array((len(used), rows), dtype)
    for variable, number in zip(variables, used.tolist(), strict=True):
        variable[:] = make(number)
    return variables, places.reshape(2, -1)


def _combined(variables: Array, pairs: Ints, combine: Callable[..., Array]) -> Callable[[slice], Array]:
    return lambda chunk: combine(variables[pairs[0, chunk]], variables[pairs[1, chunk]])


def _correlations(
    make: Callable[[int], Array], pairs: Ints, kind: str, contrasts: Contrasts
) -> list[Statistic]:
    (variables, pairs), count = _variables(make, pairs, contrasts.rows, np.float32), pairs.shape[1]
    best, total = np.full(contrasts.labellings, -np.inf), np.zeros(contrasts.labellings)
    for chunk in contrasts.chunks(count, 1):
        z = contrasts.of_values(chunk.stop - chunk.start, _combined(variables, pairs[:, chunk], np.multiply))
        best = np.logaddexp(best, log_mean_exp(normal_scores(np.abs(z))) + math.log(len(z) / count / 2))
        total += np.square(z).sum(axis=0)
    if not (together := contrasts.scorer.statistics({f"all correlations{kind}": total})):
        return []
    return [Statistic(f"one correlation{kind}", np.maximum(best, 0), max(float(best[0]), 0)), *together]


def _cross_tables(make: Callable[[int], Array], pairs: Ints, contrasts: Contrasts) -> list[Statistic]:
    """Test the interactions in each pair's contingency table, which show dependence that is not monotone."""
    variables, pairs = _variables(make, pairs, contrasts.rows, np.uint8)
    best, tested, evidence = np.full(contrasts.labellings, -np.inf), 0, -math.inf
    for chunk in contrasts.chunks(pairs.shape[1], len(_INTERACTIONS)):
        crossed = _combined(variables, pairs[:, chunk], lambda a, b: a * _CLASSES + b)
        z = contrasts.of_shared(contrasts.cells(chunk.stop - chunk.start, crossed), _INTERACTIONS)
        scored = contrasts.scorer.score(np.square(z).sum(axis=1))
        if count := int(scored.varies.sum()):
            best = np.logaddexp(best, log_mean_exp(scored.scores[scored.varies]) + math.log(count))
            evidence = float(np.logaddexp.reduce(scored.evidence[scored.varies], initial=evidence))
            tested += count
    if not tested:
        return []
    return [Statistic("one cross-table", best - math.log(tested), evidence - math.log(tested), weight=2)]
