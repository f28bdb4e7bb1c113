"""The windows that count as usual, and the scale on which new ones are scored against them."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._base.types import Bools, Floats, Ints
from .distances import Ruler
from .summaries import Layout

_POWER = 3  # A scale is this power's mean of the excesses, so that an erratic aspect gets a wide one.
_GAP_SHARE = 25  # A past window is not compared with this fraction of the history on either side of it.


@dataclass(frozen=True, eq=False)
class Window:
    name: str
    start: float | None  # This is its earliest time, in seconds since 1970.
    rows: int
    digest: str  # This is the same for the same cells, in whatever form they came.
    summary: Floats
    scores: Floats  # These are each column's, the relations', and that of all columns together.
    excused: tuple[int, ...] = ()  # It was accepted although it was unusual in these aspects.


@dataclass(frozen=True, eq=False)
class Scored:
    aspects: Floats
    scores: Floats  # These are as in `Window`.
    near: Ints


@dataclass(frozen=True, eq=False)
class History:
    ruler: Ruler
    alpha: float
    centres: Floats  # A score is an aspect's distance, less its centre, over its scale.
    scales: Floats
    windows: tuple[Window, ...]

    @classmethod
    def fit(cls, layout: Layout, windows: Sequence[Window], alpha: float) -> "History":
        """Score each window against the others, as a later one will be scored against them all.

        A later window has no neighbours in time among them, and no say in the scale. So neither has these.
        """
        summaries, count = np.array([window.summary for window in windows]), len(windows)
        ruler = Ruler(layout, summaries, usual_rows(windows))
        points, is_used = ruler.points(summaries), ruler.used(summaries)
        distances = np.empty((count, Ruler.count(layout)))
        for at, window in enumerate(windows):
            is_allowed = np.abs(np.arange(count) - at) > max(1, count // _GAP_SHARE)
            is_seen = np.asarray(is_used[is_allowed].any(axis=0))
            distances[at] = ruler.measure(window.summary, window.rows, points, is_allowed, is_seen)[0]
        centres, least = np.median(distances, axis=0), ruler.least_scales()
        powers = np.maximum(distances - centres, 0) ** _POWER
        others = np.maximum(powers.sum(axis=0) - powers, 0) / (count - 1)
        own = (distances - centres) / (others ** (1 / _POWER) + least)
        scored = (replace(w, scores=_by_column(ruler, row)) for w, row in zip(windows, own, strict=True))
        return cls(ruler, alpha, centres, powers.mean(axis=0) ** (1 / _POWER) + least, tuple(scored))

    @functools.cached_property
    def summaries(self) -> Floats:
        return np.array([window.summary for window in self.windows])

    @functools.cached_property
    def _points(self) -> Floats:
        return self.ruler.points(self.summaries)

    @functools.cached_property
    def is_seen(self) -> Bools:
        return np.asarray(self.ruler.used(self.summaries).any(axis=0))

    @functools.cached_property
    def null(self) -> Floats:
        """Each past window's score."""
        return np.array([window.scores.max() for window in self.windows])

    @property
    def threshold(self) -> float:
        """A window has a p-value of at most `alpha` if its score is above this."""
        ranks = np.arange(1, len(self.null) + 1)
        return float(np.sort(self.null)[-np.count_nonzero(ranks / (len(ranks) + 1) <= self.alpha)])

    def score(self, window: Window) -> Scored:
        aspects, near = self._aspects(window, 1.0)
        by_column = self.ruler.split(aspects).columns
        worst = int(by_column.max(axis=0).argmax())
        if by_column.max() > self.threshold and by_column.shape[1] > 1:
            # A broken column picks odd neighbours, so the others get a second hearing. The alarm stands.
            again, near = self._aspects(window, 1.0 * (np.arange(by_column.shape[1]) != worst))
            self.ruler.split(again).columns[:, worst] = np.inf
            aspects = np.minimum(aspects, again)
        return Scored(aspects, _by_column(self.ruler, aspects), near)

    def _aspects(self, window: Window, say: Floats | float) -> tuple[Floats, Ints]:
        """Return each aspect's score, and the neighbours."""
        ruler, summary, everyone = self.ruler, window.summary, np.ones(len(self.windows), np.bool_)
        distances, near = ruler.measure(summary, window.rows, self._points, everyone, self.is_seen, say)
        # An accepted window may differ in one small way that the choice of neighbours overlooks.
        for past, point in zip(self.windows, self._points, strict=True):
            if excused := list(past.excused):
                noise = math.sqrt(sum(max(ruler.usual_rows / w.rows, 1) for w in (window, past)))
                direct = ruler.distances(summary, window.rows, point, self.is_seen) / noise
                distances[excused] = np.minimum(distances[excused], direct[excused])
        return (distances - self.centres) / self.scales, near

    def accepting(self, window: Window) -> Window:
        """Return the window as the history would hold it. Its score is capped, to spare the threshold."""
        scored = self.score(window)
        excused = np.flatnonzero(scored.aspects > self.threshold).tolist()
        return replace(window, scores=np.minimum(scored.scores, self.null.max()), excused=tuple(excused))

    def holds(self, window: Window) -> bool:
        return any(past.digest == window.digest for past in self.windows)


def usual_rows(windows: Sequence[Window]) -> int:
    return int(np.median([window.rows for window in windows]))


def rank_pvalue(score: float, null: Floats) -> float:
    return (1 + int(np.count_nonzero(null >= score))) / (len(null) + 1)


def _by_column(ruler: Ruler, aspects: Floats) -> Floats:
    columns, pairs, joint, overall = ruler.split(aspects)
    scores: Floats = np.concatenate([columns.max(axis=0), [pairs.max(initial=joint[0])], overall])
    return np.maximum(scores, 0)
