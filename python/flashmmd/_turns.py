"""Other libraries' code reads process-wide generators and settings. Threads borrow those in turn."""

import contextlib
import os
import threading
from collections.abc import Iterator

_lock = threading.RLock()


def _renew_lock() -> None:
    """The thread that held it does not exist in a forked child."""
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


@contextlib.contextmanager
def own_turn() -> Iterator[None]:
    with _lock:
        yield
