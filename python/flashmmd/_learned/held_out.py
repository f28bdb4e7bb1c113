"""What the learned tests share: train on one part of the rows, and test on the rest or on fresh ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._base.record import updated, versus
from .._base.remarks import cannot_tell, collecting, note
from .._base.seed import Seed, Stream
from .._base.types import Array, Bools, Ints, Rng
from .._engine.devices import open_runtime
from .._engine.runtime import Runtime
from .._methods.guarding import arranged_runs, guarded, least_significant, permuted_units
from .._rows.samples import Samples
from .._stats.result import TestResult
from .._units.arrangements import Arrangement
from .._units.permutations import Permutations
from .split import Split, TooFewUnits, rows_on_host
from .training_rows import TrainingRows, column_names


class Fitted(Protocol):
    """What training leaves: a fixed statistic. It pickles."""

    def test(self, x: Array, y: Array, permutations: Permutations, runtime: Runtime) -> dict[str, Any]:
        """The result's fields that depend on these rows, `device` and `engine` among them."""


_Fitted = TypeVar("_Fitted", bound=Fitted)
_Result = TypeVar("_Result", bound="LearnedResult")


class LearnedResult(TestResult):
    """`sample_sizes` counts the rows that were tested. `train_rows` has those of x and y that were not."""

    train_rows: tuple[Ints, Ints]
    _fitted: Fitted
    _training: TrainingRows
    _row_shape: tuple[int, ...]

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
        """Test all these rows with what was learned. Any that it was trained on are set aside."""
        first, second = rows_on_host(Samples.of_two(x, y))
        if first[0].size != np.prod(self._row_shape) or (
            first.ndim > 2 and first.shape[1:] != self._row_shape
        ):
            raise ValueError(f"These rows have shape {first.shape[1:]}, but training saw {self._row_shape}.")
        first, second = first.reshape(-1, *self._row_shape), second.reshape(-1, *self._row_shape)
        level, seed = self.alpha if alpha is None else alpha, Seed.from_rng(rng)

        def test(samples: Samples, units: Arrangement) -> _Result:
            permutations = Permutations.of(
                samples.sizes,
                n_resamples,
                level,
                seed.value,
                groups=units.groups,
                permute=_settled(permute, "score" if self.engine == "score" else engine),
                is_used=is_permuted,
            )
            return updated(self, **self._fitted.test(*rows_on_host(samples), permutations, runtime))

        is_permuted = self.null_distribution is not None
        with collecting(), open_runtime(self.method, device, engine, n_threads, progress) as runtime:
            if (is_used := self._training.used(first, second, column_names(x))) is not None:
                first, second = _fresh_rows(first, second, is_used)
            return guarded(
                test, Samples.of_two(first, second), Arrangement(permute), takes_blocks=is_permuted
            )

    def _details(self) -> dict[str, str]:
        trained = versus(tuple(map(len, self.train_rows)))
        return {"trained on": f"{trained} other rows", **super()._details()}


def _settled(permute: str, engine: str) -> str:
    """Only the table engine gains from batches."""
    return "rows" if permute == "auto" and engine != "auto" else permute


def _fresh_rows(x: Array, y: Array, is_used: Bools) -> tuple[Array, Array]:
    x, y = x[~is_used[: len(x)]], y[~is_used[len(x) :]]
    if min(len(x), len(y)) < 2:
        raise ValueError("These rows were used in training, so they can test nothing. Pass new rows.")
    note(f"{np.count_nonzero(is_used):,} rows were used in training, and were set aside.")
    return x, y


@dataclass(frozen=True)
class _Trained(Generic[_Fitted]):
    fitted: _Fitted
    fields: dict[str, Any]

    @property
    def pvalue(self) -> float:
        return float(self.fields["pvalue"])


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
    permute: str = "auto",
    reads_scores: bool = False,
) -> tuple[_Fitted, dict[str, Any]]:
    """What `train` returned, and the arguments of LearnedResult. Options are checked before training."""
    seed, done = Seed.from_rng(rng), list[_Trained[_Fitted]]()

    def run(samples: Samples, units: Arrangement) -> _Trained[_Fitted]:
        first, second = rows_on_host(samples)
        try:
            split = Split.of(first, second, train_size, seed, units.groups)
        except TooFewUnits:
            if not done:
                raise
            cannot_tell(
                "Too few independent rows remain both to train and to test. Use more rows, or compare."
            )
            return replace(done[0], fields=done[0].fields | {"pvalue": 1.0})
        permutations = Permutations.of(
            tuple(map(len, split.held_out)),
            n_resamples,
            alpha,
            seed.value,
            groups=split.blocks,
            permute=_settled(permute, "score" if reads_scores else runtime.engine),
            is_used=not is_asymptotic,
        )
        fitted = train(*split.train, seed.generator(Stream.TRAINING), runtime)
        fields = {
            "method": method,
            "train_rows": split.train_rows
            if units.rows is None
            else tuple(map(np.take, units.rows, split.train_rows)),
            "_fitted": fitted,
            "_row_shape": first.shape[1:],
            "_training": TrainingRows.of(split.train, split.held_out, column_names(x)),
        }
        done.append(_Trained(fitted, fields | fitted.test(*split.held_out, permutations, runtime)))
        return done[-1]

    with collecting() as remarks:
        runs, last = arranged_runs(
            run, Samples.of_two(x, y), Arrangement(permute), takes_blocks=not is_asymptotic
        )
    chosen, permuted = least_significant(runs), permuted_units(runs[-1].fields["permuted"], last)
    return chosen.fitted, chosen.fields | remarks.result_fields() | {"permuted": permuted}
