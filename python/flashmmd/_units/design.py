"""Which units may change sample, and with which others."""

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
    """New codes, and the first row of each."""
    first_rows, places = np.unique(codes, return_index=True, return_inverse=True)[1:]
    return np.argsort(np.argsort(first_rows))[places], np.sort(first_rows)


def _row_astray(clusters: RowLabels, values: Ints | Bools) -> tuple[int, int] | None:
    """Two rows of one cluster whose values differ."""
    leaders = np.take(*np.unique(clusters.codes, return_index=True, return_inverse=True)[1:])
    astray = np.flatnonzero(values != values[leaders])
    return (int(leaders[astray[0]]), int(astray[0])) if len(astray) else None


def _check_clusters(clusters: RowLabels, strata: RowLabels | None, in_x: Bools) -> None:
    if rows := _row_astray(clusters, in_x):
        raise ValueError(
            f"Group {clusters.name_at(rows[0])} has rows in both samples, but groups= moves whole groups "
            "between them. If each subject was measured in both, pass the subjects as strata=, and as "
            "groups= a label for each subject and sample together, such as 'donor 7, treated'. "
            "If the ids merely restart in each sample, make them distinct, as with a prefix."
        )
    if strata is not None and (rows := _row_astray(clusters, strata.codes)):
        raise ValueError(
            f"Group {clusters.name_at(rows[0])} has rows in the strata {strata.name_at(rows[0])} and "
            f"{strata.name_at(rows[1])}, but each group must lie within one. Merge those strata or, if the "
            "ids merely restart in each stratum, make them distinct."
        )
    for name, codes in (("x", clusters.codes[in_x]), ("y", clusters.codes[~in_x])):
        if (codes == codes[0]).all():
            raise ValueError(
                f"All rows of {name} are in one group, but each sample needs at least two. Use smaller "
                "groups that are still independent of each other, or collect more."
            )


def read_design(
    strata: Any, groups: Any, sizes: tuple[int, ...]
) -> tuple[RowLabels | None, RowLabels | None]:
    layers = None if strata is None else read_labels(strata, "strata", sizes)
    clusters = None if groups is None else read_labels(groups, "groups", sizes)
    if clusters is not None:
        _check_clusters(clusters, layers, np.arange(sum(sizes)) < sizes[0])
    return layers, clusters


@dataclass(frozen=True)
class Blocks:
    """Runs of neighbouring rows, which a test takes in place of the caller's groups."""

    codes: Ints  # per row of x stacked on y


@dataclass(frozen=True)
class Design:
    """A unit is a row, batch, block or group. A labelling marks a fixed number of them in each stratum.

    Rows are the shuffled ones, and only `observed` depends on which units are in which sample.
    """

    unit_of_row: Ints
    stratum_starts: Ints  # stratum s holds units stratum_starts[s] .. stratum_starts[s + 1] - 1
    marked_units: Ints  # per stratum
    observed: Bools  # per unit: whether it is marked
    has_strata: bool
    has_groups: bool
    noun: str = "groups"  # or "blocks"

    @classmethod
    def of(cls, strata: Any, groups: Any, sizes: tuple[int, ...], order: Ints) -> "Design":
        rows = len(order)
        layers, checked = read_design(strata, None if isinstance(groups, Blocks) else groups, sizes)
        clusters = checked or groups
        stratum_of_row = np.zeros(rows, np.int64) if layers is None else layers.codes[order]
        cluster_of_row, first_rows = by_first_appearance(order if clusters is None else clusters.codes[order])
        stratum_of_cluster = by_first_appearance(stratum_of_row)[0][first_rows]
        cluster_of_unit = np.argsort(stratum_of_cluster, kind="stable")
        unit_of_row = np.argsort(cluster_of_unit)[cluster_of_row]
        units = np.bincount(stratum_of_cluster)
        starts = np.concatenate([[0], np.cumsum(units)])

        in_x = order[first_rows[cluster_of_unit]] < sizes[0]
        x_units = np.add.reduceat(in_x, starts[:-1], dtype=np.int64)
        if layers is not None and not ((x_units > 0) & (x_units < units)).any():
            raise ValueError(
                f"No stratum holds rows of both samples (x starts with {layers.name_at(0)}, y with "
                f"{layers.name_at(sizes[0])}), so nothing can be compared. Spell the labels alike in both, "
                "or use wider strata. For clusters that each lie in one sample, use groups=."
            )
        # The side that is smaller on average: which is smaller as observed would depend on the labels.
        marks_x = 2 * np.sum(np.repeat(x_units / units, units)[unit_of_row]) <= rows
        marked_units, observed = (x_units, in_x) if marks_x else (units - x_units, ~in_x)
        noun = "blocks" if isinstance(groups, Blocks) else "groups"
        return cls(
            unit_of_row, starts, marked_units, observed, layers is not None, clusters is not None, noun
        )

    @property
    def units(self) -> Ints:
        """How many each stratum holds."""
        return np.diff(self.stratum_starts)

    @functools.cached_property
    def sizes(self) -> Ints:
        """How many rows each unit holds."""
        return np.bincount(self.unit_of_row)

    def by_unit(self, by_row: Floats) -> Floats:
        """Of a number that the rows of a unit share."""
        found = np.empty(len(self.observed))
        found[self.unit_of_row] = by_row
        return found

    @property
    def log_labellings(self) -> float:
        """The logarithm of their number."""
        mixed = self.mixed_strata
        return sum(map(log_binomial, self.units[mixed].tolist(), self.marked_units[mixed].tolist()))

    @property
    def mixed_strata(self) -> Ints:
        """Those that hold both samples."""
        return np.flatnonzero((self.marked_units > 0) & (self.marked_units < self.units))

    @property
    def stratum_of_row(self) -> Ints:
        return np.repeat(np.arange(len(self.units)), self.units)[self.unit_of_row]

    @property
    def chances(self) -> Floats:
        """Each row's probability of being marked."""
        return np.asarray((self.marked_units / self.units)[self.stratum_of_row])

    @property
    def has_mirror_images(self) -> bool:
        """Whether swapping the two samples is itself allowed."""
        return bool((2 * self.marked_units == self.units).all())

    @property
    def has_fixed_sizes(self) -> bool:
        """Whether every labelling marks equally many rows."""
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
