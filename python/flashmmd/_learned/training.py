"""What the kernels trained by gradient ascent share: the budget, mini-batches and divergence."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from .._base.checks import positive_number, whole_number
from .._base.limits import MOST_ROWS, MOST_STEPS
from .._base.machine import require_memory
from .._base.types import Array, Floats
from .._engine.runtime import Runtime
from .held_out import LearnedResult

# A scale that has moved by e to this power has run away.
LARGEST_LOG_CHANGE = 20.0
# So has one that jumps by this much in one step: the kernel goes flat, and its gradient with it.
LARGEST_LOG_STEP = 3.0
# Kernel values stop here, short of the subnormal numbers, on which processors are slow.
LEAST_EXPONENT = -40.0


class TrainedKernelResult(LearnedResult):
    """Adds `training_curve`: the power criterion of each step's batch."""

    training_curve: Floats

    def _details(self) -> dict[str, str]:
        return {**super()._details(), "training": f"{len(self.training_curve):,} steps"}


@dataclass(frozen=True)
class Budget:
    n_steps: int
    batch_size: int  # rows of each sample
    learning_rate: float

    @classmethod
    def of(cls, n_steps: int, batch_size: int, learning_rate: float) -> "Budget":
        return cls(
            whole_number(n_steps, "n_steps", 1, MOST_STEPS),
            whole_number(batch_size, "batch_size", 2, MOST_ROWS),
            positive_number(learning_rate, "learning_rate"),
        )

    def batches(
        self, x: Array, y: Array, rng: np.random.Generator, runtime: Runtime
    ) -> Iterator[tuple[Array, int]]:
        """For each step, pooled rows and how many of them, at the front, come from x."""
        m, n = min(self.batch_size, len(x)), min(self.batch_size, len(y))
        require_memory(48 * (m + n) * (m + n + x[0].size), "Use a smaller batch_size.")
        for _ in runtime.progress.track(range(self.n_steps), self.n_steps):
            first, second = rng.choice(len(x), m, replace=False), rng.choice(len(y), n, replace=False)
            yield np.concatenate([x[first], y[second]]), m

    def diverged(self, step: int) -> NoReturn:
        raise RuntimeError(
            f"Training diverged at step {step:,}, so there is no p-value. Use a learning_rate below "
            f"{self.learning_rate:g}."
        )
