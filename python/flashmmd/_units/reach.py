"""Finds the rows of one sample that lie beyond the reach of the other's weights.

Weights cannot stand in for rows that were never drawn. A sample that happens to lack its heaviest rows looks
moderate, so its weights cannot show the gap. The other sample can, as it has rows where the weights would be
larger than any that were drawn. Equal distributions stay equal without that region.
"""

import math
from collections.abc import Sequence

import numpy as np

from .._base.remarks import cannot_tell
from .._base.types import Array, Bools, Floats, Ints
from .serial import spread
from .weights import TAIL_ROWS, effective_sizes, normalised, tail_index

_LIGHT_TAIL = 0.3  # Below this tail index, the rows that were not drawn hold little of the weight.
_WIDEST_GAP = 2  # A gap holds at most this many times the weight of the tail. More is a real difference.
_MOST_CUT = 0.5  # So is more than this share of a sample.
_SCREENED = 1024  # This many rows and columns are searched for the columns that predict the weights.
_MOST_COLUMNS = 32  # The weights may follow a mixture of this many columns.
_PLAIN_COLUMNS = 3  # This many of them also serve as they are, which is more precise than a mixture.
_NEGLIGIBLE = 1e-9  # A smaller variance, or difference of log weights, is rounding.
_ROWS_PER_TERM = 10  # With this many rows for each term, the fit does not follow noise.
_LEAST_EXPLAINED = 0.5  # The fit must explain this share of the variance of the log weights.


def within_reach(samples: Sequence[Array], weights: Floats, names: tuple[str, str], undo: str) -> Floats:
    """Return the pooled weights, with 0 for rows beyond the other sample's reach if those would matter."""
    sizes = tuple(map(len, samples))
    parts, kept = np.split(weights, sizes[:1]), np.split(weights.copy(), sizes[:1])
    # The null allows for a gap as small as the standard error of a mean.
    harmless = math.sqrt(sum(1 / size for size in effective_sizes(weights, sizes)))
    for own, other in ((0, 1), (1, 0)):
        if tail_index(parts[own]) < _LIGHT_TAIL:
            continue
        is_beyond = _beyond(samples[own], np.abs(parts[own]), samples[other])
        widest = min(_MOST_CUT, _WIDEST_GAP * np.sort(np.abs(parts[own]))[-TAIL_ROWS:].sum())
        if harmless < (share := parts[other][is_beyond].sum()) < widest:
            kept[other][is_beyond] = 0
            cannot_tell(
                f"{share:.1%} of {names[other]} lies where {names[own]} has no rows and its weights would be "
                f"largest, so the test left that part out. Draw more rows of {names[own]} there, or cut both "
                f"samples to a region where the weights are moderate. {undo}"
            )
    cut = np.concatenate(kept)
    return weights if np.array_equal(cut, weights) else normalised(cut, sizes, names)


def _beyond(sample: Array, weights: Floats, other: Array) -> Bools:
    """Return a mask of the other sample's rows whose predicted weight exceeds that of all this one's."""
    rows = np.flatnonzero(weights)
    logs = np.log(weights[rows])
    logs -= logs.mean()
    columns = _best_columns(sample, rows, logs)
    cells = np.hstack([_cells(sample, rows, columns), _cells(other, np.arange(len(other)), columns)])
    scores = np.vstack([np.ones(cells.shape[1]), _predictors(_normal_scores(cells), logs)])
    first, second = np.triu_indices(len(scores))
    terms = scores[first] * scores[second]
    known = terms[:, : len(rows)]
    factors = np.linalg.lstsq(known @ known.T, known @ logs, _NEGLIGIBLE)[0]
    fitted, predicted = np.split(factors @ terms, [len(rows)])
    is_explained = fitted.var() >= _LEAST_EXPLAINED * logs.var()
    return np.asarray((predicted > fitted.max() + _NEGLIGIBLE) & is_explained)


def _best_columns(sample: Array, rows: Ints, logs: Floats) -> Ints:
    """Return the columns whose scores, or their squares, correlate most with the rows' log weights."""
    drawn, columns = spread(len(rows), _SCREENED), spread(math.prod(sample.shape[1:]), _SCREENED)
    scores = _normal_scores(_cells(sample, rows[drawn], columns))
    powers = np.array([scores, np.square(scores)])
    powers -= powers.mean(axis=2, keepdims=True)
    strengths = np.einsum("pcr,r->pc", powers, logs[drawn]) ** 2
    strengths /= np.square(powers).sum(axis=2) + _NEGLIGIBLE
    count = np.clip(len(rows) // _ROWS_PER_TERM, 1, _MOST_COLUMNS)
    return columns[np.argsort(-strengths.sum(axis=0), kind="stable")[:count]]


def _predictors(scores: Floats, logs: Floats) -> Floats:
    """Return a few mixtures of the scores, in which the first rows' log weights may be quadratic.

    These are the slope, the two principal Hessian directions (Li, 1992), and the best columns.
    """
    centred = scores - scores[:, : len(logs)].mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(centred[:, : len(logs)])))
    white = (axes * (variances > _NEGLIGIBLE) / np.sqrt(np.maximum(variances, _NEGLIGIBLE))).T @ centred
    known = white[:, : len(logs)]
    slope = known @ logs / len(logs)
    curvatures, directions = np.linalg.eigh(known * (logs - slope @ known) @ known.T)
    curved = directions.T[np.argsort(-np.abs(curvatures))[:2]] @ white
    sloped = slope @ white / (np.linalg.norm(slope) or 1)
    predictors = np.vstack([sloped, curved[:1], scores[:_PLAIN_COLUMNS], curved[1:]])
    count = sum(math.comb(k + 3, 2) * _ROWS_PER_TERM <= len(logs) for k in range(len(predictors)))
    return predictors[: max(count, 1)]


def _cells(sample: Array, rows: Ints, columns: Ints) -> Array:
    """Return these flat columns of these rows, as (columns, rows)."""
    places = np.unravel_index(columns, sample.shape[1:]) if sample.ndim > 1 else ()
    return np.transpose(sample[(rows[:, None], *places)])


def _normal_scores(cells: Array) -> Floats:
    """Return each column's ranks as nearly normal quantiles, by Tukey's lambda. Ties share their score."""
    scores = np.empty(cells.shape)
    for own, column in zip(scores, cells, strict=True):
        kinds, counts = np.unique(column, return_inverse=True, return_counts=True)[1:]
        below = (np.cumsum(counts) - counts / 2) / len(column)
        own[:] = 4.91 * (below**0.14 - (1 - below) ** 0.14)[kinds]
    return scores
