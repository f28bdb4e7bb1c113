"""What the learned tests share: train on one part of the rows, and test on the rest or on fresh ones."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._checks import warn
from .._dependence import dependence_warning
from .._engine.runtime import Runtime, open_runtime
from .._result import TestResult, versus
from .._seed import Seed, Stream
from .._types import Array, Ints, Rng
from .._units.permutations import Permutations
from .split import Split, rows_on_host
from .training_rows import TrainingRows, column_names


class Fitted(Protocol):
    """What training leaves: a fixed statistic. It pickles."""

    def test(self, x: Array, y: Array, permutations: Permutations, runtime: Runtime) -> dict[str, Any]:
        """The result's fields that depend on these rows, `device` and `engine` among them."""


_Fitted = TypeVar("_Fitted", bound=Fitted)
_Result = TypeVar("_Result", bound="LearnedResult")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LearnedResult(TestResult):
    """`sample_sizes` counts the rows that were tested. `train_rows` has those of x and y that were not."""

    train_rows: tuple[Ints, Ints]
    _fitted: Fitted = field(repr=False)
    _training: TrainingRows = field(repr=False)
    _row_shape: tuple[int, ...] = field(repr=False)

    def retest(
        self: _Result,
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
    ) -> _Result:
        """Test all these rows with what was learned. None of them may be a row that it was trained on."""
        first, second = rows_on_host(x, y)
        if first[0].size != np.prod(self._row_shape) or (
            first.ndim > 2 and first.shape[1:] != self._row_shape
        ):
            raise ValueError(f"These rows have shape {first.shape[1:]}, but training saw {self._row_shape}.")
        first, second = first.reshape(-1, *self._row_shape), second.reshape(-1, *self._row_shape)
        self._training.check(first, second, column_names(x))
        level = self.alpha if alpha is None else alpha
        permutations = Permutations.of(
            (len(first), len(second)),
            n_resamples,
            level,
            rng,
            permute=_settled(permute, "score" if self.engine == "score" else engine),
            is_used=self.null_distribution is not None,
        )
        _warn_if_dependent(first, second)
        with open_runtime(self.method, device, engine, n_threads, progress) as runtime:
            return replace(self, **self._fitted.test(first, second, permutations, runtime))

    def _details(self) -> dict[str, str]:
        trained = versus(tuple(map(len, self.train_rows)))
        return {"trained on": f"{trained} other rows", **super()._details()}


def _settled(permute: str, engine: str) -> str:
    """Only the table engine gains from batches."""
    return "rows" if permute == "auto" and engine != "auto" else permute


def _warn_if_dependent(x: Array, y: Array) -> None:
    if message := dependence_warning({"x": x, "y": y}):
        warn(message)


def train_and_test(
    method: str,
    x: ArrayLike,
    y: ArrayLike,
    train: Callable[[Array, Array, np.random.Generator, Runtime], _Fitted],
    train_size: float,
    n_resamples: int,
    alpha: float,
    rng: Rng,
    runtime: Runtime,
    is_asymptotic: bool = False,
    permute: str = "rows",
) -> tuple[_Fitted, dict[str, Any]]:
    """What `train` returned, and the arguments of LearnedResult. Options are checked before training."""
    seed, (first, second) = Seed.from_rng(rng), rows_on_host(x, y)
    split = Split.of(first, second, train_size, seed)
    permutations = Permutations.of(
        tuple(map(len, split.held_out)),
        n_resamples,
        alpha,
        seed.value,
        permute=_settled(permute, runtime.engine),
        is_used=not is_asymptotic,
    )
    _warn_if_dependent(first, second)
    fitted = train(*split.train, seed.generator(Stream.TRAINING), runtime)
    fields = {
        "method": method,
        "train_rows": split.train_rows,
        "_fitted": fitted,
        "_row_shape": first.shape[1:],
        "_training": TrainingRows.of(split.train, split.held_out, column_names(x)),
    }
    return fitted, fields | fitted.test(*split.held_out, permutations, runtime)
