"""What `permute="auto"` does around every test: it fits the test to the data, and says how."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from .._base.checks import one_of
from .._base.record import updated
from .._base.remarks import collecting, note, undoing
from .._base.types import Array
from .._rows.samples import Samples
from .._stats.result import TestResult
from .._tables.matching import listed
from .._tables.precision import match_precision
from .._units.arrangements import Arrangement, arrangements
from .._units.permutations import PERMUTE


class _HasPvalue(Protocol):
    @property
    def pvalue(self) -> float: ...


_Run = TypeVar("_Run", bound=_HasPvalue)
_Result = TypeVar("_Result", bound=TestResult)


def numbered_columns(columns: Sequence[int]) -> str:
    return f"column{'s' * (len(columns) > 1)} {listed([str(column) for column in columns])}"


def at_one_precision(
    samples: Samples, names: tuple[str, str] = ("x", "y"), undo: str = undoing()
) -> tuple[Samples, list[Array]]:
    """The samples to test, and their rows on the host. Rows on a GPU stay there unless they change."""
    x, y = samples.on_host()
    matched, notes = match_precision(x, y, names, samples.extremes if samples.device is None else None)
    note(*(f"{message.format(numbered_columns(columns))} {undo}" for message, columns in notes.items()))
    return samples.holding(matched) if notes else samples, matched


def arranged_runs(
    run: Callable[[Samples, Arrangement], _Run],
    samples: Samples,
    asked: Arrangement,
    takes_blocks: bool = True,
    undo: str = undoing(),
) -> tuple[list[_Run], Arrangement]:
    """One run or two, the first of the rows as they come; and the arrangement of the last."""
    if one_of(asked.permute, "permute", PERMUTE) != "auto":
        return [run(samples, asked)], asked
    samples, rows = at_one_precision(samples, undo=undo)
    found = arrangements(rows, asked.strata, asked.groups, takes_blocks=takes_blocks, undo=undo)
    return [
        run(samples if own.rows is None else samples.holding(own.take(rows)), own) for own in found
    ], found[-1]


def least_significant(runs: Sequence[_Run]) -> _Run:
    """The first, if they tie."""
    return max(runs, key=lambda run: run.pvalue)


def permuted_units(last_run: str | None, arrangement: Arrangement) -> str | None:
    """Copies are dealt out to batches with their originals, so those remain what is permuted."""
    keeps_name = last_run is None or (last_run, arrangement.permuted) == ("batches", "copies")
    return last_run if keeps_name else arrangement.permuted or last_run


def guarded(
    run: Callable[[Samples, Arrangement], _Result],
    samples: Samples,
    asked: Arrangement,
    takes_blocks: bool = True,
    undo: str = undoing(),
    holds_data: bool = True,
) -> _Result:
    """The result of a test, with its warnings and notes. `holds_data` is false for rows of indices."""
    with collecting() as remarks:
        runs, last = (
            arranged_runs(run, samples, asked, takes_blocks, undo)
            if holds_data
            else ([run(samples, asked)], asked)
        )
    fields: dict[str, Any] = {
        "permuted": permuted_units(runs[-1].permuted, last),
        "sample_sizes": samples.sizes,
    }
    return updated(least_significant(runs), **fields | remarks.result_fields())
