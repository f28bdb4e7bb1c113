"""Splits the one seed of a call into independent streams."""

import enum
import numbers
import secrets
from dataclasses import dataclass

import numpy as np

from .types import Rng

_SEED_BITS = 53  # Such a seed survives JSON readers that store numbers as doubles.


class Stream(enum.IntEnum):
    ROW_ORDER = 1
    LABELS = 2
    PAIRING = 3
    SPLIT = 4
    TRAINING = 5
    FEATURES = 6
    PROBES = 7  # This draws centres, directions, subsets and simulated nulls.
    TRIALS = 8
    DATA = 9
    THINNING = 10
    REFERENCE = 11
    BATCHES = 12
    FAR_TAIL = 13
    EXPLANATIONS = 14


@dataclass(frozen=True)
class Seed:
    """Passing `value` as `rng` repeats the call."""

    value: int

    @classmethod
    def from_rng(cls, rng: Rng) -> "Seed":
        if rng is None:
            return cls(secrets.randbits(_SEED_BITS))
        if isinstance(rng, np.random.Generator):
            return cls(int(rng.integers(1 << _SEED_BITS)))
        if isinstance(rng, bool) or not isinstance(rng, numbers.Integral):
            raise TypeError(f"rng must be None, an integer or a numpy.random.Generator, not {rng!r}.")
        if rng < 0:
            raise ValueError(f"rng must not be negative, but is {rng}.")
        return cls(int(rng))

    def generator(self, stream: Stream) -> np.random.Generator:
        return np.random.default_rng(self._sequence(stream))

    def key(self, stream: Stream) -> int:
        """Return a key for the native counter-based generator."""
        return int(self._sequence(stream).generate_state(1, np.uint64)[0])

    def _sequence(self, stream: Stream) -> np.random.SeedSequence:
        # The long spawn key keeps clear of the streams that callers draw their data from with the same seed.
        return np.random.SeedSequence(self.value, spawn_key=(0x4D4D44, int(stream)))
