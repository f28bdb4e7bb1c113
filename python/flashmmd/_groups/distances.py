"""MMD² between groups, for the mean of the bank's kernels, from all their rows."""

from typing import Any

import numpy as np

from .._base.types import Floats, Ints
from .._engine.estimates import mmd2_from_sums
from .._engine.table.strips import StripSums


class Distances:
    """Collects sums over ordered pairs of different rows. Those that were not measured are NaN."""

    def __init__(self, sums: StripSums, members: list[Ints]) -> None:
        self._sums, self._members = sums, members
        self._sizes = np.array([len(rows) for rows in members], np.float64)
        own = sums.own_values()
        self._own = np.array([own[rows].sum() for rows in members])
        self._within = np.full(len(members), np.nan)
        self._control: int | None = None
        self._with_control = self._within.copy()
        self._measured, self._between = np.zeros(0, np.int64), np.zeros((0, 0))

    def measure(self, groups: list[int]) -> None:
        """Sum the pairs between each two of these groups."""
        if groups:
            self._measured = np.sort(groups)
            self._between = self._sums.between([self._members[group] for group in self._measured])
            self._within[self._measured] = self._between.diagonal()

    def record(self, control: int, sums: dict[int, tuple[float, float]]) -> None:
        """Take the sums within some groups, and between them and the control."""
        self._control, self._within[control] = control, self._sums.between([self._members[control]])[0, 0]
        for group, (within, between) in sums.items():
            self._within[group], self._with_control[group] = within, between

    def _mmd2(self, first: Any, second: Any, between: Floats, is_unbiased: bool) -> Floats:
        """Return MMD² between the groups at two indices, which broadcast."""
        within = self._within + self._own * (not is_unbiased)
        sizes = np.where(self._sizes > is_unbiased, self._sizes, np.nan)
        mmd2 = mmd2_from_sums(
            within[first], within[second], between, sizes[first], sizes[second], is_unbiased
        )
        return np.where(first == second, 0, mmd2 if is_unbiased else np.maximum(mmd2, 0))

    def _matrix(self, is_unbiased: bool) -> Floats:
        return self._mmd2(self._measured[:, None], self._measured, self._between, is_unbiased)

    def _to_control(self, is_unbiased: bool) -> Floats:
        return self._mmd2(np.arange(len(self._sizes)), self._control, self._with_control, is_unbiased)

    def to_pooled(self, groups: list[int], pooled: list[int]) -> dict[int, float]:
        """Return the unbiased MMD² between each group and the control, or some measured groups pooled."""
        if self._control is not None:
            return dict(enumerate(self._to_control(True).tolist()))
        sums, sizes = self._between[:, pooled].sum(axis=1), np.where(self._sizes > 1, self._sizes, np.nan)
        mmd2 = mmd2_from_sums(self._within, sums[pooled].sum(), sums, sizes, self._sizes[pooled].sum())
        return {group: float(mmd2[group]) for group in groups}

    def most_typical(self, groups: list[int]) -> list[int]:
        """Return just over half of these groups: those that lie nearest to half of the others."""
        between = self._matrix(True)[np.ix_(groups, groups)]
        np.fill_diagonal(between, -np.inf)
        reach = np.partition(between, len(groups) // 2, axis=1)[:, len(groups) // 2]
        return [groups[at] for at in np.argsort(reach, kind="stable")[: len(groups) // 2 + 1]]

    def result_fields(self) -> dict[str, Any]:
        """Return the distances, the biased and then the unbiased, as the result stores them."""
        fields = {
            "_measured": self._measured,
            "_between": np.stack([self._matrix(False), self._matrix(True)]),
        }
        if self._control is None:
            return fields
        return fields | {"_to_control": np.stack([self._to_control(False), self._to_control(True)])}
