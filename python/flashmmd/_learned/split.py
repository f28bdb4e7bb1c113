"""Splits the rows at random into a training part and a held-out part, and remembers which trained."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.checks import real_number
from .._base.extras import frame_columns
from .._base.remarks import note
from .._base.seed import Seed, Stream
from .._base.types import Array, Ints, Words
from .._units.design import Blocks
from .._units.repeats import fingerprints


class TooFewUnits(ValueError):
    """Training or testing would be left with fewer than two rows of a sample."""


@dataclass(frozen=True)
class Split:
    """Each pair holds x's part and then y's, with the rows in random order."""

    train: tuple[Array, Array]
    held_out: tuple[Array, Array]
    train_rows: tuple[Ints, Ints]
    blocks: Blocks | None  # These are the blocks of the held-out rows.

    @classmethod
    def of(cls, x: Array, y: Array, train_size: float, seed: Seed, blocks: Blocks | None) -> "Split":
        """Draw a split in which each block lies wholly in one part."""
        share = real_number(train_size, "train_size")
        if not 0 < share < 1:
            raise ValueError(f"train_size is a share of the rows, strictly between 0 and 1, not {share:g}.")
        rng, parts = seed.generator(Stream.SPLIT), []
        codes = np.split(np.arange(len(x) + len(y)) if blocks is None else blocks.codes, [len(x)])
        for name, block_of_row in zip("xy", codes, strict=True):
            rows = len(block_of_row)
            length = int(np.count_nonzero(block_of_row == block_of_row[0]))  # The blocks are equally long.
            size = int(share * (rows // length)) * length
            if min(size, rows - size) < 2:
                raise TooFewUnits(
                    f"{name} has {rows} rows, of which train_size={share:g} trains on {size}, but "
                    "training and testing each need two. Use more rows, or a test that does not split them."
                )
            parts.append(np.split(rng.permutation(np.arange(rows).reshape(-1, length)).ravel(), [size]))
        (x_train, x_rest), (y_train, y_rest) = parts
        held_out = blocks and Blocks(np.concatenate([codes[0][x_rest], codes[1][y_rest]]))
        return cls((x[x_train], y[y_train]), (x[x_rest], y[y_rest]), (x_train, y_train), held_out)


def _column_names(table: Any) -> list[str] | None:
    names = frame_columns(table)
    return None if names is None else [str(name) for name in names]


@dataclass(frozen=True)
class TrainingRows:
    """Holds enough about the training rows to notice when `retest` is given the wrong ones."""

    names: list[str] | None  # These are the column names of `table`, which is x as it was given.
    fingerprints: Words
    recurring: int  # Discrete rows recur by chance. This many held-out rows equalled a training row.
    held_out: int

    @classmethod
    def of(cls, split: Split, table: Any) -> "TrainingRows":
        seen = np.unique(fingerprints(*split.train))
        recurs = np.isin(fingerprints(*split.held_out), seen)
        return cls(_column_names(table), seen, int(recurs.sum()), len(recurs))

    def unseen(self, x: Array, y: Array, table: Any) -> tuple[Array, Array]:
        """Return the samples without the training rows, unless chance explains how many of those recur."""
        if self.names is not None and _column_names(table) not in (None, self.names):
            raise ValueError("These columns are not those of training. Select those, in the same order.")
        recurs = np.isin(fingerprints(x, y), self.fingerprints)
        share = (self.recurring + recurs.sum()) / (self.held_out + len(recurs))
        error = np.sqrt(share * (1 - share) * (1 / self.held_out + 1 / len(recurs)))
        if recurs.mean() <= self.recurring / self.held_out + 4 * error:
            return x, y
        x, y = x[~recurs[: len(x)]], y[~recurs[len(x) :]]
        if min(len(x), len(y)) < 2:
            raise ValueError("These rows were used in training, so they can test nothing. Pass new rows.")
        note(f"{np.count_nonzero(recurs):,} rows were used in training, and were set aside.")
        return x, y
