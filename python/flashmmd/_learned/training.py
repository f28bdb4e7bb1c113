"""The steps of gradient ascent, which the ARD and deep kernels share."""

from collections.abc import Iterator

import numpy as np

from .._base.checks import positive_number, whole_number
from .._base.limits import MOST_ROWS, MOST_STEPS
from .._base.machine import require_copies
from .._base.types import Array
from .._engine.runtime import Runtime

LARGEST_LOG_CHANGE = 20.0  # A scale whose logarithm has moved this far has run away.
LARGEST_LOG_STEP = 3.0  # So has one that jumps this far in a step, as the kernel and its gradient go flat.
LEAST_EXPONENT = -40.0  # This keeps kernel values above the subnormal numbers, on which processors are slow.


class Schedule:
    def __init__(self, n_steps: int, batch_size: int, learning_rate: float) -> None:
        self.n_steps = whole_number(n_steps, "n_steps", 1, MOST_STEPS)
        self.batch_size = whole_number(batch_size, "batch_size", 2, MOST_ROWS)
        self.learning_rate = positive_number(learning_rate, "learning_rate")

    def batches(
        self, x: Array, y: Array, rng: np.random.Generator, runtime: Runtime
    ) -> Iterator[tuple[Array, int]]:
        """Yield each step's pooled rows, and how many of them, at the front, come from x."""
        m, n = min(self.batch_size, len(x)), min(self.batch_size, len(y))
        require_copies((m + n) * (m + n + x[0].size), "Use a smaller batch_size.")
        for _ in runtime.progress.track(range(self.n_steps), self.n_steps):
            first, second = rng.choice(len(x), m, replace=False), rng.choice(len(y), n, replace=False)
            yield np.concatenate([x[first], y[second]]), m

    def divergence(self, step: int) -> RuntimeError:
        return RuntimeError(
            f"Training diverged at step {step:,}, so there is no p-value. Use a learning_rate below "
            f"{self.learning_rate:g}."
        )
