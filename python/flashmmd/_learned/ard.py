"""The ARD kernel is a Gaussian with a learned weight for each column."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.types import Array, Floats, Rng
from .._engine.runtime import Runtime
from .._methods.driver import Options
from .._rows.samples import Samples
from .._units.permutations import Permutations
from .._units.refusals import SPLITS_ROWS, refusing
from .bandwidth import gaussian_test, starting_bandwidth
from .criterion import criterion_and_gradient, membership
from .held_out import LearnedResult, train_and_test
from .standardise import Scaling
from .training import LARGEST_LOG_CHANGE, LARGEST_LOG_STEP, LEAST_EXPONENT, Schedule

# These are Adam's usual constants.
_MEAN_DECAY = 0.9
_SQUARE_DECAY = 0.999
_LEAST_GRADIENT = 1e-8


@dataclass(frozen=True)
class FittedArd:
    scaling: Scaling
    weights: Array
    curve: Floats

    def test(self, x: Array, y: Array, permutations: Permutations, runtime: Runtime) -> dict[str, Any]:
        samples = Samples.of_two(self.scaling(x) * self.weights, self.scaling(y) * self.weights)
        weights = self.weights.astype(np.float64).reshape(x.shape[1:])
        learned = {"training_curve": self.curve, "relevance": weights / (weights.max() or 1.0)}
        return gaussian_test([(1.0, samples, 1.0)], permutations, runtime) | learned


def log_weight_gradient(rows: Array, m: int) -> tuple[float, Floats]:
    """Return the criterion of Gaussian(1) on weighted rows, and its gradient in the log weights."""
    squares = rows * rows
    half_norms = squares.sum(axis=1) / 2
    kernel = rows @ rows.T
    kernel -= half_norms
    kernel -= half_norms[:, None]
    np.exp(np.clip(kernel, LEAST_EXPONENT, 0, out=kernel), out=kernel)
    np.fill_diagonal(kernel, 0)
    sides = membership(m, len(rows) - m).astype(rows.dtype)
    criterion, of_sums = criterion_and_gradient((sides @ kernel).astype(np.float64), m)
    kernel *= of_sums.astype(rows.dtype).T @ sides
    # This is the sum over pairs of -kernel[i, j] * (rows[i] - rows[j])², expanded into products.
    products = 2 * np.einsum("ic,ic->c", rows, kernel @ rows)
    return criterion, (products - (kernel.sum(axis=0) + kernel.sum(axis=1)) @ squares).astype(np.float64)


def _train(schedule: Schedule, x: Array, y: Array, rng: np.random.Generator, runtime: Runtime) -> FittedArd:
    scaling = Scaling.of(x, y)
    varies = scaling.varies
    start = varies / starting_bandwidth(x, y, scaling, runtime)
    change, mean, square = np.zeros((3, len(start)))
    weights, curve = start.astype(np.float32), []
    for step, (rows, m) in enumerate(schedule.batches(x, y, rng, runtime), 1):
        with np.errstate(over="ignore", invalid="ignore"):
            criterion, gradient = log_weight_gradient(scaling(rows) * weights, m)
            mean += (1 - _MEAN_DECAY) * (gradient - mean)
            square += (1 - _SQUARE_DECAY) * (gradient**2 - square)
            size = np.sqrt(square / (1 - _SQUARE_DECAY**step)) + _LEAST_GRADIENT
            jump = schedule.learning_rate * mean / (1 - _MEAN_DECAY**step) / size
            change += jump
        # Single weights may fade away, but not all of them.
        has_run_away = varies.any() and not abs(change[varies].max()) < LARGEST_LOG_CHANGE
        if has_run_away or np.abs(jump).max() > LARGEST_LOG_STEP:
            raise schedule.divergence(step)
        weights = (start * np.exp(np.maximum(change, -LARGEST_LOG_CHANGE))).astype(np.float32)
        curve.append(criterion)
    return FittedArd(scaling, weights, np.array(curve))


@refusing(SPLITS_ROWS)
def mmd_ard(
    x: ArrayLike,
    y: ArrayLike,
    *,
    train_size: float = 0.5,
    n_steps: int = 500,
    batch_size: int = 64,
    learning_rate: float = 0.02,
    permute: str = "auto",
    n_resamples: int = 2000,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    device: str = "auto",
    engine: str = "auto",
    n_threads: int | None = None,
) -> LearnedResult:
    """Learn a weight for each column on some rows (automatic relevance determination), and test on the rest.

    The kernel is Gaussian on the weighted columns. Each column is first centred and scaled, from the training
    rows; the pixels of an image share one scale.

    Parameters
    ----------
    x, y : array_like
        The samples, one row per observation. Rows may have any shape.
    train_size : float
        As for `mmd_split`.
    n_steps : int
        How many steps Adam takes on the power criterion.
    batch_size : int
        The most rows of each sample in one step. Memory in training grows with its square. The criterion
        aims at the power of a test of about this size, and large batches neglect the spread of the null.
    learning_rate : float
        Adam's learning rate, for the logarithms of the weights.
    permute, n_resamples, alpha, rng, progress, device, engine, n_threads
        As for `mmd_fuse`. Training runs on the CPU, in NumPy.

    Returns
    -------
    TestResult
        `statistic` is the unbiased MMD² of the held-out rows. `relevance` has the weights in the shape of a
        row, from 0 to 1; they mean little unless the test rejects. It also has `training_curve`,
        `train_rows` and ``retest(x, y)``.

    Raises
    ------
    RuntimeError
        If training diverges.

    References
    ----------
    Sutherland et al., Generative Models and Model Criticism via Optimized Maximum Mean Discrepancy,
    ICLR 2017.
    """
    options, schedule = Options.among(locals()), Schedule(n_steps, batch_size, learning_rate)
    return train_and_test("MMD-ARD", x, y, partial(_train, schedule), train_size, options)
