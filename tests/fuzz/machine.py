"""What the package reads about the machine, from stand-ins for /proc and /sys, and from the environment."""

import math
import os
from pathlib import Path
from unittest import mock

from flashmmd import _cpu
from flashmmd._base import machine

from .case import in_empty_folder, refusals_allowed
from .damage import damaged_text, token

_SYSTEM_FILES = {
    "proc/self/cgroup": "4:cpu,cpuacct:/job\n3:memory:/job\n0::/job/step\n",
    "proc/self/mounts": "/dev/sda1 / ext4 rw 0 0\ntmpfs /in-memory tmpfs rw,size=64k 0 0\n",
    "proc/self/status": "Name:\tpython\nVmSize:\t  1000 kB\nVmData:\t  500 kB\n",
    "proc/meminfo": "MemTotal: 900000 kB\nMemAvailable: 800000 kB\n",
    "sys/fs/cgroup/job/cpu.max": "250000 100000\n",
    "sys/fs/cgroup/job/pids.max": "50\n",
    "sys/fs/cgroup/job/pids.current": "20\n",
    "sys/fs/cgroup/job/step/memory.max": "300000000\n",
    "sys/fs/cgroup/job/step/memory.stat": "anon 100000000\nfile 5\n",
    "sys/fs/cgroup/cpu/job/cpu.cfs_quota_us": "400000\n",
    "sys/fs/cgroup/cpu/job/cpu.cfs_period_us": "100000\n",
    "sys/fs/cgroup/memory/job/memory.limit_in_bytes": "500000000\n",
    "sys/fs/cgroup/memory/job/memory.stat": "total_rss 7\n",
}


def system_files(case):
    """They never cause an error: what cannot be understood sets no limit."""
    damaged = {case.pick(*_SYSTEM_FILES) for _ in range(case.number(0, 3))}
    read = Path.read_bytes
    with (
        in_empty_folder(),
        mock.patch.object(Path, "read_bytes", lambda path: read(Path(f"./{path}"))),
        mock.patch.object(machine, "_task_quotas", machine._task_quotas.__wrapped__),
        mock.patch("resource.getrlimit", return_value=(1 << 40, 1 << 40)),
    ):
        for name, text in _SYSTEM_FILES.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(damaged_text(case, text.encode()) if name in damaged else text.encode())
        cores, memory = machine._cpu_quota.__wrapped__(), machine.available_memory()
        tasks = machine._room_for_tasks()
        is_in_memory = machine.is_held_in_memory("/in-memory/folder")
    assert cores >= 1
    assert 0 <= memory < math.inf
    assert damaged or (cores, memory, tasks, is_in_memory) == (3, 2e8, 30, True)


def environment(case):
    name = case.pick(*_cpu.instruction_sets(), "AVX2", "")
    value = case.pick(name, name + token(case), token(case) + name, "\udcff").replace("\0", "")
    with mock.patch.dict(os.environ, FLASHMMD_ISA=value), refusals_allowed(RuntimeError):
        assert machine.instruction_set() in _cpu.instruction_sets()


DRIVERS = [system_files, environment]
