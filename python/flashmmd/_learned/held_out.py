"""What the learned tests share: they train on one part of the rows, and test on the rest or on new rows."""

import copy
import math
from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._base.record import updated, versus
from .._base.remarks import cannot_tell, collecting
from .._base.seed import Stream
from .._base.types import Array, Floats, Ints, Rng
from .._engine.runtime import Runtime
from .._methods.driver import Options, run_test
from .._rows.samples import Samples
from .._stats.result import TestResult
from .._units.arrangements import Arrangement
from .._units.permutations import Permutations
from .split import Split, TooFewUnits, TrainingRows


class Fitted(Protocol):
    """Training returns this fixed statistic, which pickles with the result."""

    def test(self, x: Array, y: Array, permutations: Permutations, runtime: Runtime) -> dict[str, Any]:
        """Test these rows, and return the result's attributes, with those that describe what was learned."""


Train: TypeAlias = Callable[[Array, Array, np.random.Generator, Runtime], Fitted]


class LearnedResult(TestResult):
    """`sample_sizes` counts the tested rows, and `train_rows` lists the rows of x and y that trained."""

    train_rows: tuple[Ints, Ints]
    _fitted: Any
    _training: TrainingRows
    _row_shape: tuple[int, ...]

    # Only some tests have the rest.
    bandwidth: float
    training_curve: Floats
    relevance: Floats
    balanced_accuracy: float
    width: float
    degrees_of_freedom: int
    locations: Floats
    frequencies: Floats
    center: Floats

    @property
    def estimator(self) -> Any:
        """Return the model of `c2st` or `automl_test`. It takes flat rows, and x has the label 1."""
        return self._fitted.model

    @property
    def network(self) -> Any:
        """Return a copy of the module that `mmd_deep` trained, on the CPU and in evaluation mode."""
        return copy.deepcopy(self._fitted.encoder.module)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"The result of this test has no {name!r}.")

    def retest(
        self,
        x: ArrayLike,
        y: ArrayLike,
        *,
        permute: str = "auto",
        n_resamples: int = 2000,
        alpha: float | None = None,
        rng: Rng = None,
        progress: bool | None = None,
        device: str = "auto",
        engine: str = "auto",
        n_threads: int | None = None,
    ) -> "LearnedResult":
        """Test all these rows with what was learned. Any that it was trained on are set aside."""
        options = Options.among(locals() | {"alpha": self.alpha if alpha is None else alpha})
        (first, second), shape = _on_host(Samples.of_two(x, y)), self._row_shape
        if first[0].size != math.prod(shape) or (first.ndim > 2 and first.shape[1:] != shape):
            raise ValueError(f"These rows have shape {first.shape[1:]}, but training saw {shape}.")
        reads_scores, is_permuted = self.engine == "score", self.null_distribution is not None

        def test(samples: Samples, units: Arrangement, runtime: Runtime) -> dict[str, Any]:
            permutations = _permutations(samples.sizes, units.groups, options, reads_scores, is_permuted)
            return dict(self._fitted.test(*_on_host(samples), permutations, runtime))

        with collecting():
            x, y = self._training.unseen(first.reshape(-1, *shape), second.reshape(-1, *shape), x)
            return updated(self, **vars(run_test(self.method, x, y, options, test, takes_blocks=is_permuted)))

    def _details(self) -> dict[str, str]:
        details = {"trained on": f"{versus(tuple(map(len, self.train_rows)))} other rows"}
        if hasattr(self, "balanced_accuracy"):
            details["accuracy"] = f"{self.balanced_accuracy:.1%} on the tested rows, where guessing gives 50%"
        return details | super()._details()


def train_and_test(
    method: str,
    x: ArrayLike,
    y: ArrayLike,
    train: Train,
    train_size: float,
    options: Options,
    reads_scores: bool = False,
    is_permuted: bool = True,
) -> LearnedResult:
    """Split the rows, train on one part and test on the other. The options are checked before training."""
    earlier_runs: list[dict[str, Any]] = []

    def test(samples: Samples, units: Arrangement, runtime: Runtime) -> dict[str, Any]:
        try:
            split = Split.of(*_on_host(samples), train_size, options.seed, units.groups)
        except TooFewUnits:
            if not earlier_runs:
                raise
            cannot_tell("Too few independent rows remain to train and to test. Use more rows, or compare.")
            return earlier_runs[0] | {"pvalue": 1.0}
        sizes, rows = tuple(map(len, split.held_out)), split.train_rows
        permutations = _permutations(sizes, split.blocks, options, reads_scores, is_permuted)
        fitted = train(*split.train, options.seed.generator(Stream.TRAINING), runtime)
        attributes = fitted.test(*split.held_out, permutations, runtime) | {
            "train_rows": rows if units.rows is None else tuple(map(np.take, units.rows, rows)),
            "held_out_sizes": sizes,
            "_fitted": fitted,
            "_training": TrainingRows.of(split, x),
            "_row_shape": split.train[0].shape[1:],
        }
        earlier_runs.append(attributes)
        return attributes

    attributes = vars(run_test(method, x, y, options, test, takes_blocks=is_permuted))
    attributes["sample_sizes"] = attributes.pop("held_out_sizes")  # The driver counts all the rows.
    return LearnedResult(**attributes)


def _on_host(samples: Samples) -> tuple[Array, Array]:
    """Return both samples in one dtype, with rows shaped like those of x."""
    pooled = samples.pooled().reshape(samples.rows, *(samples.parts["x"].shape[1:] or (1,)))
    return pooled[: samples.sizes[0]], pooled[samples.sizes[0] :]


def _permutations(
    sizes: tuple[int, ...], groups: Any, options: Options, reads_scores: bool, is_permuted: bool
) -> Permutations:
    """Return the labellings of the tested rows. Only the table engine gains from permuting batches."""
    cannot_use_table = reads_scores or options.engine != "auto"
    permute = "rows" if options.permute == "auto" and cannot_use_table else options.permute
    return Permutations.of(
        sizes,
        options.resamples,
        options.alpha,
        options.seed.value,
        None,
        groups,
        permute,
        is_used=is_permuted,
    )
