"""One call's use of an executor: the data that its workers hold, and passes of jobs over that data."""

import abc
import contextlib
import functools
from collections.abc import Callable, Generator, Sequence
from typing import Any, Generic, TypeVar

from .setting import Setting
from .totals import Result, add_floats, add_integers

Handle = TypeVar("Handle")
Job = Callable[..., Result]  # A job takes the setting, a part of the pairs, the labels and the arrays.
Task = Callable[..., Result]  # A task is a job with its setting bound.
Outcomes = Generator[tuple[int, Result], None, None]  # Each is a count of jobs, and the sum of their results.

_MOST_ARRAYS = 3  # A bank sees the rows in up to three frames.


def _run(setting: Setting, job: Job, *arguments: Any) -> Result:
    setting.require_same_version()
    return job(setting, *arguments)


class Workers(abc.ABC, Generic[Handle]):
    def __init__(self, setting: Setting, report: Callable[[float], None]) -> None:
        self._setting, self._report = setting, report
        # The keys are ids, least recently used first. Keeping a value keeps its id from being reused.
        self._arrays: dict[int, tuple[Any, Handle]] = {}
        self._labels: dict[int, tuple[Any, Handle]] = {}

    @abc.abstractmethod
    def slots(self) -> int:
        """Return about how many jobs can run at once."""

    def total(
        self, job: Job, parts: Sequence[Any], labels: Any, arrays: Sequence[Any], is_exact: bool
    ) -> Result:
        """Return the sum of the parts' results. Unless `is_exact`, they are floats and add up in order."""
        results = self._results(job, parts, [self._shared(labels, self._labels, 1)], arrays, is_exact)
        with contextlib.closing(results):
            return (add_integers if is_exact else add_floats)(results)

    def each(self, job: Job, parts: Sequence[Any], arrays: Sequence[Any]) -> list[Result]:
        """Return the results of a job that needs no labels, in order."""
        return list(self._results(job, parts, [], arrays, is_exact=False))

    def _results(
        self, job: Job, parts: Sequence[Any], labels: list[Handle], arrays: Sequence[Any], is_exact: bool
    ) -> Generator[Result, None, None]:
        handles = labels + [self._shared(array, self._arrays, _MOST_ARRAYS) for array in arrays]
        task, done = functools.partial(_run, self._setting, job), 0
        with contextlib.closing(self._outcomes(task, parts, handles, is_exact)) as outcomes:
            for jobs, result in outcomes:
                done += jobs
                self._report(done / len(parts))
                yield result

    def close(self, has_failed: bool) -> None:
        self._setting.ended.set()
        for shelf in (self._arrays, self._labels):
            while shelf:
                self._release(shelf.popitem()[1][1])

    @property
    def _handles(self) -> list[Handle]:
        return [handle for shelf in (self._arrays, self._labels) for _, handle in shelf.values()]

    def _shared(self, value: Any, shelf: dict[int, tuple[Any, Handle]], most: int) -> Handle:
        entry = shelf.pop(id(value), None)
        if len(shelf) == most:
            self._release(shelf.pop(next(iter(shelf)))[1])
        shelf[id(value)] = entry or (value, self._share(value))
        return shelf[id(value)][1]

    @abc.abstractmethod
    def _share(self, value: Any) -> Handle: ...

    @abc.abstractmethod
    def _release(self, handle: Handle) -> None: ...

    @abc.abstractmethod
    def _outcomes(self, task: Task, parts: Sequence[Any], handles: list[Handle], is_exact: bool) -> Outcomes:
        """Yield the results, singly and in order unless `is_exact`. Closing this cancels the other jobs."""
