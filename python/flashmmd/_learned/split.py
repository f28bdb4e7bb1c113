"""The random split into training and held-out rows."""

from dataclasses import dataclass

import numpy as np

from .._base.checks import real_number
from .._base.seed import Seed, Stream
from .._base.types import Array, Ints
from .._rows.samples import Samples
from .._units.design import Blocks


class TooFewUnits(ValueError):
    """Training or testing would be left without enough."""


def rows_on_host(samples: Samples) -> tuple[Array, Array]:
    """Both samples, of one type, with rows shaped like those of `x`."""
    pooled = samples.pooled().reshape(samples.rows, *(samples.parts["x"].shape[1:] or (1,)))
    return pooled[: samples.sizes[0]], pooled[samples.sizes[0] :]


@dataclass(frozen=True)
class Split:
    """Each pair has x's part and then y's, in random order."""

    train: tuple[Array, Array]
    held_out: tuple[Array, Array]
    train_rows: tuple[Ints, Ints]
    blocks: Blocks | None  # of the held-out rows

    @classmethod
    def of(cls, x: Array, y: Array, train_size: float, seed: Seed, blocks: Blocks | None = None) -> "Split":
        """A block lies wholly in one part."""
        share = real_number(train_size, "train_size")
        if not 0 < share < 1:
            raise ValueError(
                f"train_size is a share of the rows, strictly between 0 and 1, not {train_size}."
            )
        rng, parts = seed.generator(Stream.SPLIT), []
        codes = np.split(np.arange(len(x) + len(y)) if blocks is None else blocks.codes, [len(x)])
        for name, sample, own in zip("xy", (x, y), codes, strict=True):
            length = int(np.count_nonzero(own == own[0]))  # the blocks are equally long
            size = int(share * (len(sample) // length)) * length
            if min(size, len(sample) - size) < 2:
                raise TooFewUnits(
                    f"{name} has {len(sample)} rows, of which train_size={share:g} trains on {size}, but "
                    "training and testing each need two. Use more rows, or a test that does not split them."
                )
            shuffled = rng.permutation(np.arange(len(sample)).reshape(-1, length)).ravel()
            parts.append(np.split(shuffled, [size]))
        (x_train, x_rest), (y_train, y_rest) = parts
        held_out = blocks and Blocks(np.concatenate([codes[0][x_rest], codes[1][y_rest]]))
        return cls((x[x_train], y[y_train]), (x[x_rest], y[y_rest]), (x_train, y_train), held_out)
