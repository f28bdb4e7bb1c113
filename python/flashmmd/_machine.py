"""What this process may use: instruction set, threads and memory."""

import functools
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from . import _cpu

_CGROUP_ROOT = Path("/sys/fs/cgroup")
ALWAYS_AFFORDABLE = 1 << 26


def instruction_set() -> str:
    available = _cpu.instruction_sets()
    forced = os.environ.get("FLASHMMD_ISA", "").strip().lower()
    if forced and forced not in available:
        raise RuntimeError(
            f"FLASHMMD_ISA={forced} is not available on this processor and build. "
            f"Unset it, or choose from {', '.join(available)}."
        )
    return forced or available[-1]


def default_threads() -> int:
    return int(min(_cpu.default_threads(), _cpu_quota()))


def require_memory(needed: float, remedy: str) -> None:
    """Refuse work that would not fit, before any of it is allocated."""
    if needed > ALWAYS_AFFORDABLE and needed > (available := available_memory()):
        raise MemoryError(
            f"This needs about {needed / 1e9:,.2f} GB of memory, but {available / 1e9:,.2f} GB is available. "
            + remedy
        )


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _number(path: Path, after: str | None = None) -> float:
    """The file's first word, or the one that follows `after`; infinity if that is no count."""
    words = _words(path)
    if after is not None:
        words = words[words.index(after) + 1 :] if after in words else []
    return int(words[0]) if words and words[0].isdigit() else math.inf


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """This process's control groups and their ancestors, in both versions of the interface."""
    for entry in _words(Path("/proc/self/cgroup")):
        controllers, _, group = entry.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            relative = Path(group.lstrip("/"))
            for folder in (relative, *relative.parents):
                yield _CGROUP_ROOT / (controller if controllers else "") / folder


@functools.cache
def _cpu_quota() -> float:
    cores = math.inf
    for folder in _cgroup_folders("cpu"):
        words = _words(folder / "cpu.max") or (
            _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
        )
        if len(words) == 2 and all(word.isdigit() for word in words):
            cores = min(cores, max(1, math.ceil(int(words[0]) / int(words[1]))))
    return cores


def physical_memory() -> float:
    """What the machine and its control groups can still give, to the heap or to cached files."""
    available = 1024 * _number(Path("/proc/meminfo"), "MemAvailable:")
    if sys.platform == "win32":
        return available
    available = min(available, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for folder in _cgroup_folders("memory"):
        for limit, used in (("memory.max", "anon"), ("memory.limit_in_bytes", "total_rss")):
            in_use = _number(folder / "memory.stat", used)
            available = min(available, _number(folder / limit) - (in_use if in_use < math.inf else 0))
    return max(available, 0)


def available_memory() -> float:
    """What this process can still allocate."""
    available = physical_memory()
    if sys.platform == "win32":
        return available
    import resource

    for kind, used in ((resource.RLIMIT_AS, "VmSize:"), (resource.RLIMIT_DATA, "VmData:")):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            in_use = 1024 * _number(Path("/proc/self/status"), used)
            available = min(available, limit - (in_use if in_use < math.inf else 0))
    return max(available, 0)


def is_held_in_memory(folder: str) -> bool:
    """Whether its files take up memory, as those in /tmp do on many systems."""
    words, path = _words(Path("/proc/self/mounts")), Path(folder).resolve()
    systems = dict(zip(map(Path, words[1::6]), words[2::6], strict=False))
    return next((systems[at] for at in (path, *path.parents) if at in systems), "") in ("tmpfs", "ramfs")
