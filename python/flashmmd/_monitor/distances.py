"""Measures how far a window lies from the past windows nearest to it, in each of many aspects."""

import math
from typing import NamedTuple

import numpy as np

from .._base.types import Bools, Floats, Ints
from .summaries import WAVES, Layout

ASPECTS = ("values", "missing cells", "repeats", "spread", "new values")  # Each column has these.
_MOST_NEIGHBOURS = 8  # More would add little precision, and would reach into other seasons.
_RARE_SHARE = 0.01  # A level weighs by the inverse root of its share plus this, so that rare ones show.
_LEVEL_WEIGHT = 0.25  # This gives a category about as much say as a number in the choice of neighbours.
# A scale is at least this, for each of `ASPECTS`. Rounding a column moves its repeats and spread that much.
_LEAST_SCALES = (0, 0, 0.02, 0.02, 0)
_LEAST_COVARIANCE = 0.25  # A covariance's is this many standard errors, as sparse columns seldom show theirs.


class Aspects(NamedTuple):
    """Views of a vector that has a value for each aspect. Their order is part of the stored format."""

    columns: Floats  # The shape is (ASPECTS, columns).
    pairs: Floats  # There is one for each covariance.
    joint: Floats  # This one is of the waves.
    overall: Floats  # This one is of all the columns' values together.


class Ruler:
    """Turns summaries into points, whose distances are MMDs. The first windows of the history fix it."""

    def __init__(self, layout: Layout, summaries: Floats, usual_rows: int) -> None:
        self.layout, self.usual_rows, self._columns = layout, usual_rows, len(layout.fields)
        self._mean = summaries.mean(axis=0)
        self._weights = _LEVEL_WEIGHT / np.sqrt(layout.split(self._mean).shares + _RARE_SHARE)
        self._may_be_new = np.ones(layout.starts[-1], np.bool_)
        for at, field in enumerate(layout.fields):
            if field.limits:
                low, high = np.searchsorted(field.edges, field.limits)
                self._may_be_new[layout.slots_of(at)][low + 1 : high + 1] = False
        self._links_columns = np.not_equal(*layout.owners[layout.pairs])

    @staticmethod
    def count(layout: Layout) -> int:
        """Return the number of aspects."""
        return len(ASPECTS) * len(layout.fields) + int(layout.pairs.shape[1]) + 2

    def split(self, aspects: Floats) -> Aspects:
        own = len(ASPECTS) * self._columns
        return Aspects(aspects[:own].reshape(len(ASPECTS), -1), aspects[own:-2], aspects[-2:-1], aspects[-1:])

    def least_scales(self) -> Floats:
        """Return for each aspect a change too small to matter, even if the history never changed at all."""
        least = np.full(self.count(self.layout), 1 / self.usual_rows)
        aspects = self.split(least)
        aspects.columns[:] += np.array(_LEAST_SCALES)[:, None]
        aspects.pairs[:] = _LEAST_COVARIANCE / math.sqrt(self.usual_rows)
        return least

    def points(self, summaries: Floats) -> Floats:
        """Return the summaries with weighted levels, and with cumulative shares for numbers."""
        points = summaries.copy()
        parts = self.layout.split(points)
        for at, field in enumerate(self.layout.fields):
            shares = parts.shares[..., self.layout.slots_of(at)]
            if field.is_category:
                shares *= self._weights[self.layout.slots_of(at)]
            else:
                shares[:] = shares.cumsum(axis=-1) / math.sqrt(field.size)
        parts.low[:] = parts.median[:] = parts.high[:] = 0  # These only serve descriptions.
        return points

    def used(self, summaries: Floats) -> Bools:
        """Return which slots each window uses, and then which of its columns are all blank."""
        parts = self.layout.split(summaries)
        return np.hstack([parts.shares > 0, parts.missing == 1])

    def new_slots(self, is_seen: Bools) -> Bools:
        return self._may_be_new & ~is_seen[: -self._columns]

    def _nearest(self, summary: Floats, points: Floats, is_allowed: Bools, say: Floats | float) -> Ints:
        """Return the allowed windows whose pool is nearest, the nearest first.

        Distances are summed over the columns without squaring, so one broken column hardly sways the choice.
        """
        slots, presence = self.layout.starts[-1], say * self._presence(summary)
        point, past = self.points(summary)[:slots], points[:, :slots]
        totals = self._by_column(past - point) @ presence
        order = np.flatnonzero(is_allowed)[np.argsort(totals[is_allowed], kind="stable")[:_MOST_NEIGHBOURS]]
        pools = past[order].cumsum(axis=0) / np.arange(1, len(order) + 1)[:, None]
        return order[: 1 + int(np.argmin(self._by_column(pools - point) @ presence))]

    def distances(self, summary: Floats, rows: int, pool: Floats, is_seen: Bools) -> Floats:
        """Return each aspect's distance from a window to a point. `is_seen` is what the past has `used`."""
        parts, presence = self.layout.split(summary), self._presence(summary)
        gaps = self.layout.split(self.points(summary) - pool)
        values = self._by_column(gaps.shares) * presence
        new = np.add.reduceat(parts.shares * self.new_slots(is_seen), self.layout.starts[:-1])
        is_newly_blank = (parts.missing == 1) & ~is_seen[-self._columns :]
        distances = np.concatenate(
            [
                values,
                np.abs(gaps.missing),
                np.maximum(gaps.ties, 0) * presence,
                np.abs(gaps.spread) * presence,
                new * (1 - parts.missing) + is_newly_blank,
                np.abs(gaps.covariances) * self._links_columns,
                [np.linalg.norm(gaps.waves) / math.sqrt(WAVES), np.linalg.norm(values)],
            ]
        )
        return np.asarray(np.maximum(distances - 1 / rows, 0))  # One row alone is never a sign.

    def measure(
        self,
        summary: Floats,
        rows: int,
        points: Floats,
        is_allowed: Bools,
        is_seen: Bools,
        say: Floats | float = 1,
    ) -> tuple[Floats, Ints]:
        """Return the distances to the nearest windows, as a window of the usual size would have them.

        A short window is noisier by the root of its shortness. Its noise is measured from its neighbours if
        the stream has seasons, and from the history's mean if it has none, so the lesser distance counts.
        `say` weighs the columns in the choice of neighbours.
        """
        near, root = (
            self._nearest(summary, points, is_allowed, say),
            math.sqrt(min(rows / self.usual_rows, 1)),
        )
        distances = root * self.distances(summary, rows, points[near].mean(axis=0), is_seen)
        if root < 1:
            shrunk = self._mean + root * (summary - self._mean)
            pool = points[self._nearest(shrunk, points, is_allowed, say)].mean(axis=0)
            lesser = self.distances(shrunk, self.usual_rows, pool, is_seen)
            self.split(lesser).columns[-1] = np.inf  # A mixture with the mean is never blank.
            distances = np.minimum(distances, lesser)
        return distances, near

    def _presence(self, summary: Floats) -> Floats:
        """Return each column's weight, which falls as fast as its missing cells make it noisier."""
        return np.sqrt(np.maximum(1 - self.layout.split(summary).missing, 0))

    def _by_column(self, gaps: Floats) -> Floats:
        return np.asarray(np.sqrt(np.add.reduceat(np.square(gaps), self.layout.starts[:-1], axis=-1)))
