"""What `permute="auto"` does around every test: it fits the test to the data, and says how."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from .._base.checks import one_of
from .._base.record import updated
from .._base.remarks import collecting, how_to_undo, note
from .._base.types import Array, Floats
from .._rows.samples import Samples, is_cosine
from .._stats.result import TestResult
from .._tables.matching import listed
from .._tables.precision import match_precision
from .._units.arrangements import Arrangement, arrangements
from .._units.permutations import PERMUTE
from .._units.weights import effective_sizes


class _HasPvalue(Protocol):
    @property
    def pvalue(self) -> float: ...


_Run = TypeVar("_Run", bound=_HasPvalue)
_Result = TypeVar("_Result", bound=TestResult)


def numbered_columns(columns: Sequence[int]) -> str:
    return f"column{'s' * (len(columns) > 1)} {listed([str(column) for column in columns])}"


def at_one_precision(
    samples: Samples, names: tuple[str, str] = ("x", "y"), undo: str = how_to_undo()
) -> tuple[Samples, list[Array]]:
    """Return the samples to test, and their rows for the checks. Rows on a GPU stay there unless changed."""
    (x, y), extremes = samples.for_checks()
    matched, notes = match_precision(x, y, names, extremes)
    note(*(f"{message.format(numbered_columns(columns))} {undo}" for message, columns in notes.items()))
    return samples.holding(matched) if notes else samples, matched


def under_metric(samples: Samples, metric: str, permute: str) -> Samples:
    """Return the samples as `metric=` wants them. Scaling would hide their precision, so that comes first."""
    if not is_cosine(metric):
        return samples
    return (at_one_precision(samples)[0] if permute == "auto" else samples).unit_length()


def arranged_runs(
    run: Callable[[Samples, Arrangement], _Run],
    samples: Samples,
    asked: Arrangement,
    takes_blocks: bool = True,
    undo: str = how_to_undo(),
) -> tuple[list[_Run], Arrangement]:
    """Return one run or two, of which the first takes the rows as they come, and the last's arrangement."""
    if one_of(asked.permute, "permute", PERMUTE) != "auto":
        return [run(samples, asked)], asked
    samples, rows = at_one_precision(samples, undo=undo)
    ways = arrangements(
        rows, asked.strata, asked.groups, takes_blocks=takes_blocks, undo=undo, weights=asked.weights
    )
    runs = [run(samples if way.rows is None else samples.holding(way.take(rows)), way) for way in ways]
    return runs, ways[-1]


def least_significant(runs: Sequence[_Run]) -> _Run:
    """Return the run with the largest p-value, or the first if they tie."""
    return max(runs, key=lambda run: run.pvalue)


def permuted_units(last_run: str | None, arrangement: Arrangement) -> str | None:
    """Return what the result says was permuted. Batches hold copies with their originals, so they stay."""
    keeps_name = last_run is None or (last_run, arrangement.permuted) == ("batches", "copies")
    return last_run if keeps_name else arrangement.permuted or last_run


def weight_fields(weights: Floats | None, sizes: tuple[int, ...]) -> dict[str, Any]:
    """Return the attributes that only a result with weights has."""
    return {} if weights is None else {"effective_sample_sizes": effective_sizes(weights, sizes)}


def guarded(
    run: Callable[[Samples, Arrangement], _Result],
    samples: Samples,
    asked: Arrangement,
    takes_blocks: bool = True,
    undo: str = how_to_undo(),
    holds_data: bool = True,
) -> _Result:
    """Return the result of a test, with its warnings and notes. `holds_data` is false for row indices."""
    with collecting() as remarks:
        if holds_data:
            runs, last = arranged_runs(run, samples, asked, takes_blocks, undo)
        else:
            runs, last = [run(samples, asked)], asked
    changes = {"permuted": permuted_units(runs[-1].permuted, last), "sample_sizes": samples.sizes}
    return updated(
        least_significant(runs),
        **changes | weight_fields(asked.weights, samples.sizes) | remarks.result_fields(),
    )
