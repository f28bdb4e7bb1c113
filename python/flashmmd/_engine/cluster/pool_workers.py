"""The workers of any concurrent.futures.Executor, which offers no way to address one of them.

A job names its data by tokens. A worker that lacks some says so, and the job is sent again with that data,
which the worker keeps. With one job in flight per worker, the one that asked is the one that is free.
"""

import collections
import contextlib
import os
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass, replace
from typing import Any

from .setting import Setting, process_name
from .totals import Result
from .workers import Outcomes, Task, Workers

_MOST_CALLS_HELD = 4  # A worker drops the data of older calls, which may have ended without telling it.
_LOOKAHEAD = 4  # For each worker, this many results may wait for an earlier one.
_POLL_SECONDS = 0.25  # Waking this often lets Ctrl-C through and finds new workers.
_FORGET_PAUSES = (0.002, 0.01, 0.05, 0.2)  # Longer pauses spread the requests to forget over all workers.
_FORGET_SECONDS = 1.0  # A busy pool is not waited for any longer.

# In a worker, this has each call's values by token, with the least recently used call first.
_held: dict[str, dict[str, Any]] = {}
_lock = threading.Lock()


@dataclass(frozen=True)
class Parcel:
    """Holds a value, but loses it on the way to another process unless that has asked for it."""

    token: str
    value: Any
    has_travelled: bool = False
    is_wanted: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self.token, self.value if self.is_wanted else None, True, self.is_wanted)


@dataclass(frozen=True)
class _Reply:
    worker: tuple[str, int]  # This names the process and the thread.
    is_remote: bool
    missing: frozenset[str]
    result: Result


def _open(call: str, live: frozenset[str], parcels: list[Parcel]) -> dict[str, Any]:
    if not parcels[0].has_travelled:
        return {parcel.token: parcel.value for parcel in parcels}
    with _lock:
        values = {token: value for token, value in _held.pop(call, {}).items() if token in live}
        _held[call] = values = {p.token: p.value for p in parcels if p.is_wanted} | values
        if len(_held) > _MOST_CALLS_HELD:
            del _held[next(iter(_held))]
    return values


def _attempt(task: Task, part: Any, call: str, live: frozenset[str], parcels: list[Parcel]) -> _Reply:
    values = _open(call, live, parcels)
    missing = frozenset(parcel.token for parcel in parcels if parcel.token not in values)
    result = [] if missing else task(part, *(values[parcel.token] for parcel in parcels))
    return _Reply((process_name(), threading.get_ident()), parcels[0].has_travelled, missing, result)


def _forget(call: str, pause: float) -> str:
    with _lock:
        _held.pop(call, None)
    time.sleep(pause)  # This leaves the next such request to another worker.
    return process_name()


class PoolWorkers(Workers[Parcel]):
    def __init__(self, executor: Executor, setting: Setting, report: Callable[[float], None]) -> None:
        super().__init__(setting, report)
        self._executor, self._call = executor, uuid.uuid4().hex
        self._seen: set[tuple[str, int]] = set()
        self._holders: set[str] = set()
        self._has_sent = False

    def slots(self) -> int:
        # The standard library and loky use the first name, and mpi4py the second.
        for name in ("_max_workers", "num_workers"):
            if isinstance(count := getattr(self._executor, name, None), int) and count > 0:
                return count
        return max(os.cpu_count() or 1, len(self._seen) + 1)  # The spare job finds the next worker.

    def close(self, has_failed: bool) -> None:
        super().close(has_failed)
        # A pool that is broken or shut down refuses, and has no data left either.
        with contextlib.suppress(RuntimeError):
            for pause in _FORGET_PAUSES if self._has_sent else ():
                asked = [self._executor.submit(_forget, self._call, pause) for _ in range(self.slots())]
                done, busy = wait(asked, 0 if has_failed else _FORGET_SECONDS)
                self._holders -= {f.result() for f in done if not f.cancelled() and not f.exception()}
                if has_failed or busy or not self._holders:
                    break

    def _share(self, value: Any) -> Parcel:
        return Parcel(uuid.uuid4().hex, value)

    def _release(self, handle: Parcel) -> None:
        """Do nothing, since every job tells its worker which tokens are still live."""

    def _outcomes(self, task: Task, parts: Sequence[Any], handles: list[Parcel], is_exact: bool) -> Outcomes:
        live = frozenset(parcel.token for parcel in self._handles)
        waiting = collections.deque((number, frozenset[str]()) for number in range(len(parts)))
        running: dict[Future[_Reply], tuple[int, frozenset[str]]] = {}
        early: dict[int, Result] = {}
        turn = 0
        try:
            while turn < len(parts):
                slots = self.slots()
                horizon = len(parts) if is_exact else turn + _LOOKAHEAD * slots
                while waiting and len(running) < slots and waiting[0][0] < horizon:
                    number, wanted = waiting.popleft()
                    parcels = [replace(parcel, is_wanted=parcel.token in wanted) for parcel in handles]
                    self._has_sent |= bool(wanted)
                    future = self._executor.submit(_attempt, task, parts[number], self._call, live, parcels)
                    running[future] = number, wanted
                for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                    (number, wanted), reply = running.pop(future), future.result()
                    self._seen.add(reply.worker)
                    if reply.is_remote:
                        self._holders.add(reply.worker[0])
                    if reply.missing:
                        waiting.appendleft((number, wanted | reply.missing))
                        continue
                    early[turn if is_exact else number] = reply.result
                    while turn in early:
                        yield 1, early.pop(turn)
                        turn += 1
        finally:
            for future in running:
                future.cancel()
