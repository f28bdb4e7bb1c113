"""`max_pairs=`: how a budget of pairs is shared out."""

import numbers
from dataclasses import dataclass
from typing import Any

from ..features.sums import BLOCK_FEATURES
from ..runtime import Runtime

# "auto" takes every pair up to this many rows, which take about equally long without batches and with them.
_MOST_ROWS_IN_FULL, _MOST_BATCHED_ROWS_IN_FULL = 32_768, 90_000
_LEAST_AUTO_PAIRS, _AUTO_PAIRS_PER_ROW = 10**8, 192  # beyond them, it takes the larger of these budgets
_LEAST_PAIRS_PER_ROW, _ALL_PAIRS = 4, 2**62
_BLOCK_SHARE, _MOST_LANDMARKS = 2 / 3, 256


def _obstacle(runtime: Runtime) -> str | None:
    """The option that asks for the full test."""
    if runtime.executor is not None:
        return "executor"
    if runtime.device.startswith("cuda"):
        return f"device={runtime.device!r}"
    return "engine='gram'" if runtime.engine == "gram" else None


def check_max_pairs(max_pairs: Any) -> int | str | None:
    """None, "auto" or a whole number."""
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
    """Each row meets the others in its block, and the landmarks."""

    max_pairs: int
    block_rows: int  # a power of two
    landmarks: int

    @classmethod
    def of(
        cls, max_pairs: int | str | None, rows: int, runtime: Runtime, has_batches: bool
    ) -> "Budget | None":
        """None where the full test is to run."""
        if isinstance(max_pairs, str):
            if rows <= (_MOST_BATCHED_ROWS_IN_FULL if has_batches else _MOST_ROWS_IN_FULL) or _obstacle(
                runtime
            ):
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
        for_blocks = max(_BLOCK_SHARE * per_row, per_row - _MOST_LANDMARKS)
        block_rows = 1 << (int(2 * for_blocks + 1).bit_length() - 1)
        landmarks = min(_MOST_LANDMARKS, int(per_row - (block_rows - 1) / 2))
        return cls(max_pairs, block_rows, landmarks // BLOCK_FEATURES * BLOCK_FEATURES or landmarks)

    def __str__(self) -> str:
        return (
            f"at most {self.max_pairs:,} pairs, from blocks of {self.block_rows:,} nearby rows and "
            f"{self.landmarks:,} landmarks"
        )
