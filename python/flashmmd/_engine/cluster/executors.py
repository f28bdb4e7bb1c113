"""Checks the caller's `executor`, and opens the workers behind it."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from ..._base import config, machine
from ..._base.extras import is_instance
from .dask_workers import DaskWorkers
from .pool_workers import PoolWorkers
from .setting import Setting
from .workers import Workers


def _workers_of(executor: Any, setting: Setting, report: Callable[[float], None]) -> Workers[Any]:
    if isinstance(executor, type) or not callable(getattr(executor, "submit", None)):
        raise TypeError(
            f"executor must be a Dask Client or a concurrent.futures.Executor, not {executor!r}. "
            "For a Dask cluster, pass Client(cluster)."
        )
    client = getattr(executor, "_client", executor)  # Client.get_executor() keeps its client here.
    if not is_instance(client, "distributed", "Client"):
        return PoolWorkers(executor, setting, report)
    if client.asynchronous:
        raise TypeError("executor is an asynchronous Dask Client. Pass one made without asynchronous=True.")
    return DaskWorkers(client, getattr(executor, "_kwargs", {}), setting, report)


@contextlib.contextmanager
def open_workers(executor: Any, threads: int, report: Callable[[float], None]) -> Iterator[Workers[Any]]:
    workers = _workers_of(executor, Setting(config.__version__, machine.instruction_set(), threads), report)
    has_failed = True
    try:
        yield workers
        has_failed = False
    finally:
        workers.close(has_failed)
