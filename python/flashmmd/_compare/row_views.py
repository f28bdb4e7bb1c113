"""The views that give each row a few numbers, from its whitened coordinates."""

import numpy as np

from .._base.arrays import row_chunks
from .._base.types import Array, Ints
from .._engine.components import as_points
from .._engine.runtime import Runtime
from .._kernels.built_in import Measure
from .contrasts import Contrasts
from .ranks import RankContrasts
from .views import View

_NEIGHBOURHOODS = {"1%": 0.01, "4%": 0.04}  # These shares of the rows see small clumps, and larger ones.


def _squared_shifts(variables: Array, contrasts: Contrasts) -> Array:
    squares = np.zeros(contrasts.labellings)
    for chunk in contrasts.chunks(len(variables), 1):
        squares += np.square(contrasts.of_values(len(variables[chunk]), variables[chunk].__getitem__)).sum(0)
    return squares


def means_view(components: Array, remainder: Array, contrasts: Contrasts) -> View:
    """Return Hotelling's statistic for the leading components, and with the (variables, rows) that remain."""
    squares = {"shift": _squared_shifts(components.T, contrasts)}
    if len(remainder):
        squares["shift in all components"] = squares["shift"] + _squared_shifts(remainder, contrasts)
    return View("means", contrasts.scorer.statistics(squares))


def isolation_distances(whitened: Array, components: int, drawn: Ints, runtime: Runtime) -> Array:
    """Return each row's squared distances from the centre and from its neighbours among the rows `drawn`."""
    landmarks = as_points(whitened[drawn])
    ranks = [max(1, round(share * landmarks.rows)) for share in _NEIGHBOURHOODS.values()]
    distances = np.empty((1 + len(ranks), len(whitened)), np.float32)
    measure = runtime.runner.cross_measures
    for chunk in runtime.progress.track(row_chunks(len(whitened), landmarks.rows, multiple=64)):
        distances[0, chunk] = np.square(whitened[chunk, :components], dtype=np.float64).sum(axis=1)
        rows = as_points(whitened[chunk])
        squares = measure(rows.panels, rows.rows, landmarks.panels, landmarks.rows, Measure.L2)
        nearest = np.partition(squares.astype(np.float32), ranks[-1])[:, : ranks[-1] + 1]
        distances[1:, chunk] = np.sort(nearest)[:, ranks].T
    return distances


def isolation_view(ranks: Array, contrasts: Contrasts) -> View:
    # This tests location and spread together, as a wider cluster has more rows far out and fewer close in.
    squares = np.square(RankContrasts.of(ranks, contrasts).normal[:, :2]).sum(axis=1)
    names = ["from the centre", *(f"to the nearest {share}" for share in _NEIGHBOURHOODS)]
    return View("isolation", contrasts.scorer.statistics(dict(zip(names, squares, strict=True))))
