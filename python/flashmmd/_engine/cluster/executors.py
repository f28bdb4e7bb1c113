"""Checks the caller's `executor`, and opens the workers behind it."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

from ..._base import config, machine
from .dask_workers import DaskWorkers
from .pool_workers import PoolWorkers
from .setting import Setting
from .workers import Workers


def _is_dask_client(executor: Any) -> bool:
    distributed = sys.modules.get("distributed")
    return distributed is not None and isinstance(executor, distributed.Client)


def _workers_of(executor: Any, setting: Setting, report: Callable[[float], None]) -> Workers[Any]:
    if isinstance(executor, type) or not callable(getattr(executor, "submit", None)):
        raise TypeError(
            f"executor must be a Dask Client or a concurrent.futures.Executor, not {executor!r}. "
            "For a Dask cluster, pass Client(cluster)."
        )
    client = getattr(executor, "_client", executor)  # as behind Client.get_executor()
    if not _is_dask_client(client):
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
