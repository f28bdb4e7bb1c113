"""Shares out the budget of pairs that `max_pairs=` gives."""

import math
import numbers
from dataclasses import dataclass
from typing import Any

from ..._base import gpu
from ..features.sums import BLOCK_FEATURES
from ..plan import choose_device
from ..runtime import Runtime

_MOST_ROWS_IN_FULL = 32_768  # Up to this many rows, "auto" takes every pair.
_MOST_BATCHED_ROWS_IN_FULL = 90_000  # In batches, this many take about as long.
_LEAST_AUTO_PAIRS = 10**8  # Beyond those, "auto" takes at least this many pairs.
_AUTO_PAIRS_PER_ROW = 192  # It takes this many for each row if that is more.
_LEAST_PAIRS_PER_ROW = 4  # With fewer, a row could not meet both a neighbour and a landmark.
_ALL_PAIRS = 2**62  # No rows have more pairs than this.
_BOX_SHARE = 2 / 3  # The boxes get this share of the budget, and the landmarks the rest.
_MOST_LANDMARKS = 256  # Any budget beyond these goes to the boxes too.


def _obstacle(runtime: Runtime) -> str | None:
    """Return the option that asks for the full test, or None."""
    if runtime.executor is not None:
        return "executor"
    if runtime.device.startswith("cuda"):
        return f"device={runtime.device!r}"
    return "engine='gram'" if runtime.engine == "gram" else None


def _speed(runtime: Runtime) -> float:
    """Return how many times as fast as two cores the table would be. A multiprocessor counts as a core."""
    _, is_gpu, index = choose_device(runtime, None, math.inf).partition(":")
    return gpu.facts(int(index)).multiprocessors / 2 if is_gpu else 1.0


def check_max_pairs(max_pairs: Any) -> int | str | None:
    """Return `max_pairs` as None, "auto" or a whole number."""
    if max_pairs is None or (isinstance(max_pairs, str) and max_pairs == "auto"):
        return max_pairs
    if isinstance(max_pairs, bool) or not isinstance(max_pairs, numbers.Real):
        raise TypeError(f"max_pairs must be a number, 'auto', or None for all pairs, not {max_pairs!r}.")
    number: Any = max_pairs
    if number > _ALL_PAIRS:
        return None
    if not number >= 1:
        raise ValueError(f"max_pairs must be at least 1, not {max_pairs}. Pass None for all pairs.")
    return int(number)


@dataclass(frozen=True)
class Budget:
    """Each row meets the others in its box, and the landmarks."""

    max_pairs: int
    box_rows: int  # A box holds this many rows, which is a power of two.
    landmarks: int

    @classmethod
    def of(
        cls, max_pairs: int | str | None, rows: int, runtime: Runtime, has_batches: bool
    ) -> "Budget | None":
        """Return the budget, or None if the full test is to run."""
        if isinstance(max_pairs, str):
            most_rows = _MOST_BATCHED_ROWS_IN_FULL if has_batches else _MOST_ROWS_IN_FULL
            if rows <= most_rows or _obstacle(runtime):
                return None
            if has_batches and rows <= most_rows * math.sqrt(_speed(runtime)):
                return None
            max_pairs = max(_LEAST_AUTO_PAIRS, _AUTO_PAIRS_PER_ROW * rows)
        if max_pairs is None or max_pairs >= rows * (rows - 1) // 2:
            return None
        if option := _obstacle(runtime):
            raise ValueError(
                f"{option} is for the full test, and max_pairs={max_pairs:,} asks for less. Leave out one of "
                "the two."
            )
        if max_pairs < (least := min(_LEAST_PAIRS_PER_ROW * rows, rows * (rows - 1) // 2)):
            raise ValueError(
                f"max_pairs={max_pairs:,} is too few for {rows:,} rows, as every row is used. Pass at least "
                f"{least:,}."
            )
        per_row = max_pairs / rows
        for_boxes = max(_BOX_SHARE * per_row, per_row - _MOST_LANDMARKS)
        box_rows = 1 << (int(2 * for_boxes + 1).bit_length() - 1)
        landmarks = min(_MOST_LANDMARKS, int(per_row - (box_rows - 1) / 2))
        return cls(max_pairs, box_rows, landmarks // BLOCK_FEATURES * BLOCK_FEATURES or landmarks)

    def __str__(self) -> str:
        parts = f"boxes of {self.box_rows:,} nearby rows and {self.landmarks:,} landmarks"
        return f"at most {self.max_pairs:,} pairs, from {parts}"
