"""A design says which units may change sample, and with which others."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.types import Bools, Floats, Ints
from .row_labels import RowLabels, read_labels


def log_binomial(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


def by_first_appearance(codes: Ints) -> tuple[Ints, Ints]:
    """Return the codes renumbered in the order in which they first appear, and the first row of each."""
    first_rows, places = np.unique(codes, return_index=True, return_inverse=True)[1:]
    return np.argsort(np.argsort(first_rows))[places], np.sort(first_rows)


def _row_astray(groups: RowLabels, values: Ints | Bools) -> tuple[int, int] | None:
    """Return two rows of one group whose values differ, or None."""
    leaders = np.take(*np.unique(groups.codes, return_index=True, return_inverse=True)[1:])
    astray = np.flatnonzero(values != values[leaders])
    return (int(leaders[astray[0]]), int(astray[0])) if len(astray) else None


def _check_groups(groups: RowLabels, strata: RowLabels | None, in_x: Bools) -> None:
    if rows := _row_astray(groups, in_x):
        raise ValueError(
            f"Group {groups.name_at(rows[0])} has rows in both samples, but groups= moves whole groups "
            "between them. If each subject was measured in both, pass the subjects as strata=, and as "
            "groups= a label for each subject and sample together, such as 'donor 7, treated'. "
            "If the ids merely restart in each sample, make them distinct, as with a prefix."
        )
    if strata is not None and (rows := _row_astray(groups, strata.codes)):
        raise ValueError(
            f"Group {groups.name_at(rows[0])} has rows in the strata {strata.name_at(rows[0])} and "
            f"{strata.name_at(rows[1])}, but each group must lie within one. Merge those strata or, if the "
            "ids merely restart in each stratum, make them distinct."
        )
    for name, codes in (("x", groups.codes[in_x]), ("y", groups.codes[~in_x])):
        if (codes == codes[0]).all():
            raise ValueError(
                f"All rows of {name} are in one group, but each sample needs at least two. Use smaller "
                "groups that are still independent of each other, or collect more."
            )


def read_design(
    strata: Any, groups: Any, sizes: tuple[int, ...]
) -> tuple[RowLabels | None, RowLabels | None]:
    strata = None if strata is None else read_labels(strata, "strata", sizes)
    groups = None if groups is None else read_labels(groups, "groups", sizes)
    if groups is not None:
        _check_groups(groups, strata, np.arange(sum(sizes)) < sizes[0])
    return strata, groups


@dataclass(frozen=True)
class Blocks:
    """Runs of neighbouring rows, which a test takes in place of the caller's groups."""

    codes: Ints  # This is the block of each row of x stacked on y.


@dataclass(frozen=True)
class Design:
    """A unit is a row, batch, block or group. A labelling marks a fixed number of them in each stratum.

    Rows are the shuffled ones, and only `observed` depends on which units are in which sample.
    """

    unit_of_row: Ints
    stratum_starts: Ints  # Stratum s holds the units from entry s up to, but not including, entry s + 1.
    marked_units: Ints  # This counts the marked units of each stratum.
    observed: Bools  # This says which units the observed labelling marks.
    has_strata: bool
    has_groups: bool
    noun: str = "groups"  # Messages call the units this, or "blocks".

    @classmethod
    def of(cls, strata: Any, groups: Any, sizes: tuple[int, ...], order: Ints) -> "Design":
        noun = "blocks" if isinstance(groups, Blocks) else "groups"
        strata, checked = read_design(strata, None if noun == "blocks" else groups, sizes)
        rows, groups = len(order), checked or groups
        stratum_of_row = np.zeros(rows, np.int64) if strata is None else strata.codes[order]
        group_of_row, first_rows = by_first_appearance(order if groups is None else groups.codes[order])
        stratum_of_group = by_first_appearance(stratum_of_row)[0][first_rows]
        group_of_unit = np.argsort(stratum_of_group, kind="stable")
        unit_of_row = np.argsort(group_of_unit)[group_of_row]
        units = np.bincount(stratum_of_group)
        starts = np.concatenate([[0], np.cumsum(units)])

        in_x = order[first_rows[group_of_unit]] < sizes[0]
        x_units = np.add.reduceat(in_x, starts[:-1], dtype=np.int64)
        if strata is not None and not ((x_units > 0) & (x_units < units)).any():
            raise ValueError(
                f"No stratum holds rows of both samples (x starts with {strata.name_at(0)}, y with "
                f"{strata.name_at(sizes[0])}), so nothing can be compared. Spell the labels alike in both, "
                "or use wider strata. For clusters that each lie in one sample, use groups=."
            )
        # Mark the side that is smaller on average. Which is smaller as observed would depend on the labels.
        marks_x = 2 * np.sum(np.repeat(x_units / units, units)[unit_of_row]) <= rows
        marked_units, observed = (x_units, in_x) if marks_x else (units - x_units, ~in_x)
        return cls(unit_of_row, starts, marked_units, observed, strata is not None, groups is not None, noun)

    @property
    def units(self) -> Ints:
        """Return how many units each stratum holds."""
        return np.diff(self.stratum_starts)

    @functools.cached_property
    def sizes(self) -> Ints:
        """Return how many rows each unit holds."""
        return np.bincount(self.unit_of_row)

    def by_unit(self, by_row: Floats) -> Floats:
        """Return, for each unit, the number that all its rows have in `by_row`."""
        values = np.empty(len(self.observed))
        values[self.unit_of_row] = by_row
        return values

    @property
    def log_labellings(self) -> float:
        """Return the logarithm of the number of possible labellings."""
        mixed = self.mixed_strata
        return sum(map(log_binomial, self.units[mixed].tolist(), self.marked_units[mixed].tolist()))

    @property
    def mixed_strata(self) -> Ints:
        """Return the strata that hold both samples."""
        return np.flatnonzero((self.marked_units > 0) & (self.marked_units < self.units))

    @property
    def stratum_of_row(self) -> Ints:
        return np.repeat(np.arange(len(self.units)), self.units)[self.unit_of_row]

    @property
    def chances(self) -> Floats:
        """Return each row's probability of being marked."""
        return np.asarray((self.marked_units / self.units)[self.stratum_of_row])

    @property
    def has_mirror_images(self) -> bool:
        """Return whether swapping the two samples is itself an allowed labelling."""
        return bool((2 * self.marked_units == self.units).all())

    @property
    def has_fixed_sizes(self) -> bool:
        """Return whether every labelling marks equally many rows."""
        rows, starts = self.sizes, self.stratum_starts[:-1]
        is_even = np.minimum.reduceat(rows, starts) == np.maximum.reduceat(rows, starts)
        return bool(is_even[self.mixed_strata].all())

    def __str__(self) -> str:
        text = f"permuting {len(self.observed):,} {self.noun}" if self.has_groups else "permuting"
        if self.has_strata:
            strata, mixed = len(self.units), len(self.mixed_strata)
            text += f" within {mixed:,}" + (f" of {strata:,}" if mixed < strata else "")
            text += " strata" if strata > 1 else " stratum"
        return text
