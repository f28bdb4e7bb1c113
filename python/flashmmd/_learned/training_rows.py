"""Enough about the training rows to notice when `retest` is given the wrong ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.extras import frame_columns
from .._base.types import Array, Bools, Words
from .._units.repeats import fingerprints


def column_names(table: Any) -> list[str] | None:
    names = frame_columns(table)
    return None if names is None else [str(name) for name in names]


@dataclass(frozen=True)
class TrainingRows:
    names: list[str] | None
    fingerprints: Words
    # Discrete rows recur by chance. The held-out rows show how often.
    recurring: int
    held_out: int

    @classmethod
    def of(
        cls, train: tuple[Array, Array], held_out: tuple[Array, Array], names: list[str] | None
    ) -> "TrainingRows":
        seen = np.unique(fingerprints(*train))
        recurs = np.isin(fingerprints(*held_out), seen)
        return cls(names, seen, int(recurs.sum()), len(recurs))

    def used(self, x: Array, y: Array, names: list[str] | None) -> Bools | None:
        """Which rows of x and then y were trained on, if chance does not explain so many."""
        if None not in (names, self.names) and names != self.names:
            raise ValueError(
                "These columns are not those of training. Select the same ones, in the same order."
            )
        recurs = np.isin(fingerprints(x, y), self.fingerprints)
        share = (self.recurring + recurs.sum()) / (self.held_out + len(recurs))
        error = np.sqrt(share * (1 - share) * (1 / self.held_out + 1 / len(recurs)))
        return recurs if recurs.mean() > self.recurring / self.held_out + 4 * error else None
