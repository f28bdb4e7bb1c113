"""What this process may use: instruction set, threads and memory."""

import contextlib
import functools
import math
import os
import re
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

from .. import _cpu

_CGROUP_ROOT = Path("/sys/fs/cgroup")
# These are each version's limit, and the uses that cannot be reclaimed: the heap, and files held in memory.
_CGROUP_MEMORY = {"memory.max": ("anon", "shmem"), "memory.limit_in_bytes": ("total_rss", "total_shmem")}
ALWAYS_AFFORDABLE = 1 << 26  # Fewer bytes than this are not worth checking.
STATISTIC_BYTES = 48  # This holds the sums behind one statistic, and the temporaries of a test.
_USUAL_STACK = 8 << 20  # glibc reserves these addresses for each thread's stack.
_THREAD_HEAP = 64 << 20  # It reserves these for each thread's heap.
_SCIPY_ADDRESSES = 128 << 20  # Importing SciPy takes these addresses.
_SCIPY_HEAP = 88 << 20  # This much of them counts as heap.
_BLAS_WORKSPACE = 52 << 20  # SciPy's BLAS takes this much when it is first used.
_BARE_SHORTAGES = ("std::bad_alloc", "Unable to allocate", "malloc of size", "realloc of size")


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
    return usable_threads(int(min(_cpu.default_threads(), _cpu_quota())))


def usable_threads(wanted: int) -> int:
    """Return how many of these threads can surely start. OpenMP ends the process if one cannot."""
    if wanted == 1 or sys.platform != "linux":
        return wanted
    import resource

    stack = max(resource.getrlimit(resource.RLIMIT_STACK)[0], _USUAL_STACK)
    addresses, heap = _room_under_limits()
    # Every Python thread may be starting a team at this moment, so each gets a share of half the room.
    tasks = _room_for_tasks() / 2 / threading.active_count()
    spare = min(wanted - 1, addresses / 2 / (stack + _THREAD_HEAP), heap / 4 / stack, tasks)
    return 1 + int(spare)


@contextlib.contextmanager
def explained_shortage() -> Iterator[None]:
    """Add advice to the error of an allocation that no `require_memory` foresaw."""
    try:
        yield
    except MemoryError as error:
        if str(error) and not str(error).startswith(_BARE_SHORTAGES):
            raise
        raise MemoryError(
            "This needs more memory than the process may use. Use fewer rows, columns, resamples, kernels or "
            "threads, or allow it more memory."
        ) from error


def require_memory(needed: float, remedy: str) -> None:
    """Refuse work that would not fit, before any of it is allocated."""
    if needed > ALWAYS_AFFORDABLE and needed > (available := available_memory()):
        raise MemoryError(
            f"This needs about {needed / 1e9:,.2f} GB of memory, but {available / 1e9:,.2f} GB is available. "
            + remedy
        )


def require_statistics(statistics: int, labellings: int) -> None:
    """Refuse if this many statistics under each labelling would not fit, with their temporaries."""
    require_memory(STATISTIC_BYTES * statistics * labellings, "Use fewer resamples or kernels.")


def require_copies(values: float, remedy: str = "Use fewer rows or columns.") -> None:
    """Refuse if a float64 array of this many values would not fit, with two temporaries like it."""
    require_memory(24 * values, remedy)


def require_room_to_import(module: str) -> None:
    """Refuse if `ulimit` leaves no room for this part of SciPy, whose OpenBLAS would retry for ever."""
    if module in sys.modules:
        return
    has_blas = "scipy.special" in sys.modules or "scipy.linalg" in sys.modules
    needs = (_BLAS_WORKSPACE, _BLAS_WORKSPACE) if has_blas else (_SCIPY_ADDRESSES, _SCIPY_HEAP)
    for room, needed in zip(_room_under_limits(), needs, strict=False):
        if room < needed:
            raise MemoryError(
                f"This needs about {needed / 1e6:.0f} MB of memory to load SciPy, but the process's limit "
                f"leaves {room / 1e6:.0f} MB. Raise that limit (ulimit -v or -d)."
            )


def _lines(path: Path) -> list[str]:
    """Return the file's lines, or none if it is unreadable. The names in it can be any bytes."""
    try:
        return os.fsdecode(path.read_bytes()).split("\n")
    except (OSError, ValueError):
        return []


def _words(path: Path) -> list[str]:
    return " ".join(_lines(path)).split()


def _is_count(word: str) -> bool:
    return bool(re.fullmatch("[0-9]{1,20}", word))


def _number(path: Path, after: str | None = None) -> float:
    """Return the file's first word, or the one that follows `after`. Return infinity if that is no count."""
    words = _words(path)
    if after is not None:
        words = words[words.index(after) + 1 :] if after in words else []
    return int(words[0]) if words and _is_count(words[0]) else math.inf


def _in_use(path: Path, after: str | None = None) -> float:
    """Return what `_number` does, but 0 if there is no count."""
    count = _number(path, after)
    return count if count < math.inf else 0


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """Yield this process's control groups and their ancestors, in both versions of the interface."""
    for entry in filter(None, _lines(Path("/proc/self/cgroup"))):
        controllers, _, group = entry.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            relative = Path(group.lstrip("/"))
            for folder in (relative, *relative.parents):
                yield _CGROUP_ROOT / (controller if controllers else "") / folder


@functools.cache
def _cpu_quota() -> float:
    cores = math.inf
    for folder in _cgroup_folders("cpu"):
        version_1 = _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
        words = _words(folder / "cpu.max") or version_1
        if len(words) == 2 and all(map(_is_count, words)) and int(words[1]):
            cores = min(cores, max(1, math.ceil(int(words[0]) / int(words[1]))))
    return cores


@functools.cache
def _task_quotas() -> dict[Path, float]:
    """Return the control groups that limit threads and processes, each with its limit."""
    quotas = {folder: _number(folder / "pids.max") for folder in _cgroup_folders("pids")}
    return {folder: quota for folder, quota in quotas.items() if quota < math.inf}


def _room_for_tasks() -> float:
    """Return how many more threads the control groups allow. The native code minds `ulimit -u` itself."""
    rooms = (quota - _in_use(folder / "pids.current") for folder, quota in _task_quotas().items())
    return max(min(rooms, default=math.inf), 0)


def physical_memory() -> float:
    """Return the bytes that the machine and its control groups can still give to the heap or to files."""
    available = 1024 * _number(Path("/proc/meminfo"), "MemAvailable:")
    if sys.platform == "win32":
        return available
    available = min(available, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for folder in _cgroup_folders("memory"):
        for limit, kinds in _CGROUP_MEMORY.items():
            if (most := _number(folder / limit)) < math.inf:
                available = min(
                    available, most - sum(_in_use(folder / "memory.stat", kind) for kind in kinds)
                )
    return max(available, 0)


def _room_under_limits() -> Iterator[float]:
    """Yield the bytes that `ulimit -v` leaves, and then those that `ulimit -d` does."""
    if sys.platform == "win32":
        return
    import resource

    for kind, used in ((resource.RLIMIT_AS, "VmSize:"), (resource.RLIMIT_DATA, "VmData:")):
        if (limit := resource.getrlimit(kind)[0]) == resource.RLIM_INFINITY:
            yield math.inf
        else:
            yield max(limit - 1024 * _in_use(Path("/proc/self/status"), used), 0)


def available_memory() -> float:
    """Return the bytes that this process can still allocate."""
    return min([physical_memory(), *_room_under_limits()])


def allocatable_memory() -> float:
    """Return the bytes after which `ulimit` makes an allocation fail, even one that is never touched."""
    return min(_room_under_limits(), default=math.inf)


def _unescaped(mount: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), mount)


def is_held_in_memory(folder: str) -> bool:
    """Return whether the folder's files take up memory, as those in /tmp do on many systems."""
    mounts, path = (line.split(" ") for line in _lines(Path("/proc/self/mounts"))), Path(folder).resolve()
    systems = {Path(_unescaped(fields[1])): fields[2] for fields in mounts if len(fields) > 2}
    return next((systems[at] for at in (path, *path.parents) if at in systems), "") in ("tmpfs", "ramfs")
