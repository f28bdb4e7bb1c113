"""The workers of a Dask Client. Dask moves the data, places the jobs and repeats those that are lost."""

import collections
import sys
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .setting import Setting
from .totals import Result, add_integers
from .workers import Outcomes, Task, Workers

_MOST_FETCHES = 256  # With more jobs, workers add up their results, so that no machine receives them all.
_WIDEST_SUM = 16  # One worker adds up no more results than this at once.
_GRAPH_WARNING = "distributed.admin.large-graph-warning-threshold"


def _as_is(value: Any) -> Any:
    return value


def _add(*results: Result) -> Result:
    return add_integers(results)


def _keys(kind: str, count: int) -> list[tuple[str, int]]:
    """Return keys in a task group of their own. Dask spreads a large group that rests on a few small ones."""
    name = f"flashmmd-{kind}-{uuid.uuid4().hex}"
    return [(name, number) for number in range(count)]


class DaskWorkers(Workers[Any]):
    def __init__(
        self, client: Any, options: Mapping[str, Any], setting: Setting, report: Callable[[float], None]
    ) -> None:
        super().__init__(setting, report)
        self._client, self._options = client, {**options, "pure": False}

    def slots(self) -> int:
        return int(sum(self._client.nthreads().values()))

    def _share(self, value: Any) -> Any:
        # Scattered data is lost with its last holder. The scheduler keeps a task, and can run it again.
        with sys.modules["dask"].config.set({_GRAPH_WARNING: sys.maxsize}):
            return self._client.submit(_as_is, value, key=_keys("data", 1)[0], **self._options)

    def _release(self, handle: Any) -> None:
        handle.release()

    def _outcomes(self, task: Task, parts: Sequence[Any], handles: list[Any], is_exact: bool) -> Outcomes:
        shared = ([handle] * len(parts) for handle in handles)
        jobs = self._client.map(task, parts, *shared, key=_keys("job", len(parts)), **self._options)
        pending = collections.deque((1, job) for job in jobs)
        try:
            if is_exact and (width := min(-(-len(jobs) // _MOST_FETCHES), _WIDEST_SUM)) > 1:
                pending = collections.deque(self._sums(jobs, width))
            # Dask runs them in this order too, and a result waits on its worker until it is fetched.
            while pending:
                count, future = pending[0]
                yield count, future.result()
                pending.popleft()[1].release()
        finally:
            for _, future in pending:
                future.release()

    def _sums(self, jobs: list[Any], width: int) -> list[tuple[int, Any]]:
        groups = [jobs[start : start + width] for start in range(0, len(jobs), width)]
        sums = [
            (len(group), self._client.submit(_add, *group, key=key, priority=1, **self._options))
            for group, key in zip(groups, _keys("sum", len(groups)), strict=True)
        ]
        for job in jobs:
            job.release()  # Dask then keeps a result only until it has been added.
        return sums
