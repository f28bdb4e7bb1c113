"""The random split into training and held-out rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import real_number
from .._input import Samples
from .._seed import Seed, Stream
from .._types import Array, Ints


def rows_on_host(x: Any, y: Any) -> tuple[Array, Array]:
    """Both samples, checked and of one type, with rows shaped like those of `x`."""
    samples = Samples.of_two(x, y)
    pooled = samples.pooled().reshape(samples.rows, *(samples.parts["x"].shape[1:] or (1,)))
    return pooled[: samples.sizes[0]], pooled[samples.sizes[0] :]


@dataclass(frozen=True)
class Split:
    """Each pair has x's part and then y's, in random order."""

    train: tuple[Array, Array]
    held_out: tuple[Array, Array]
    train_rows: tuple[Ints, Ints]

    @classmethod
    def of(cls, x: Array, y: Array, train_size: float, seed: Seed) -> "Split":
        share = real_number(train_size, "train_size")
        if not 0 < share < 1:
            raise ValueError(
                f"train_size is a share of the rows, strictly between 0 and 1, not {train_size}."
            )
        rng, parts = seed.generator(Stream.SPLIT), []
        for name, sample in (("x", x), ("y", y)):
            size = int(share * len(sample))
            if min(size, len(sample) - size) < 2:
                raise ValueError(
                    f"{name} has {len(sample)} rows, of which train_size={share:g} trains on {size}, but "
                    "training and testing each need two. Use more rows, or a test that does not split them."
                )
            parts.append(np.split(rng.permutation(len(sample)), [size]))
        (x_train, x_rest), (y_train, y_rest) = parts
        return cls((x[x_train], y[y_train]), (x[x_rest], y[y_rest]), (x_train, y_train))
