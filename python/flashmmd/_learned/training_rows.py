"""Enough about the training rows to notice when `retest` is given the wrong ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import warn
from .._extras import frame_columns
from .._input import row_chunks
from .._types import Array, Words


def _fingerprints(*samples: Array) -> Words:
    found = []
    for sample in samples:
        flat = sample.reshape(len(sample), -1)
        factors = np.random.default_rng(0).integers(1 << 63, size=flat.shape[1], dtype=np.uint64) | np.uint64(
            1
        )
        for chunk in row_chunks(*flat.shape):
            bits = np.add(flat[chunk], 0.0, dtype=np.float64, casting="unsafe").view(np.uint64)
            found.append(((bits ^ bits >> np.uint64(32)) * factors).sum(axis=1))
    return np.concatenate(found)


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
        seen = np.unique(_fingerprints(*train))
        recurs = np.isin(_fingerprints(*held_out), seen)
        return cls(names, seen, int(recurs.sum()), len(recurs))

    def check(self, x: Array, y: Array, names: list[str] | None) -> None:
        if None not in (names, self.names) and names != self.names:
            raise ValueError(
                "These columns are not those of training. Select the same ones, in the same order."
            )
        recurs = np.isin(_fingerprints(x, y), self.fingerprints)
        share = (self.recurring + recurs.sum()) / (self.held_out + len(recurs))
        error = np.sqrt(share * (1 - share) * (1 / self.held_out + 1 / len(recurs)))
        if recurs.mean() > self.recurring / self.held_out + 4 * error:
            warn(
                f"{recurs.mean():.0%} of these rows were used in training, so the p-value may be far too "
                "small. Pass only new rows."
            )
