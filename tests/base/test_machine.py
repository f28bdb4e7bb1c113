"""Threads, memory and instruction sets. Names in /proc and /sys can hold any bytes, and limits nonsense."""

import functools
import math
from pathlib import Path

import pytest
import threadpoolctl

import flashmmd as fm
from flashmmd import _cpu
from flashmmd._base import machine
from support import linux_only


@pytest.fixture
def system(monkeypatch):
    files = {}
    monkeypatch.setattr(Path, "read_bytes", lambda path: files.get(str(path), b""))
    return files


@linux_only
def test_process_name_cut_within_a_character(system):
    system["/proc/self/status"] = b"Name:\tauswertung_gr\xc3\nVmSize:\t 1000 kB\n"
    assert machine._number(Path("/proc/self/status"), "VmSize:") == 1000


@pytest.mark.parametrize("odd", [b"caf\xe9", "a\N{NO-BREAK SPACE}b".encode()])
@linux_only
def test_odd_mount_hides_no_other(system, odd):
    system["/proc/self/mounts"] = b"usb /media/" + odd + b" vfat rw 0 0\ntmpfs /my\\040tmp tmpfs rw 0 0\n"
    assert machine.is_held_in_memory("/my tmp/folder")
    assert not machine.is_held_in_memory("/media")


@pytest.mark.parametrize(
    ("quota", "cores"), [("250000 100000", 3), ("250000 0", math.inf), ("\N{SUPERSCRIPT TWO} 1", math.inf)]
)
@linux_only
def test_quota_of_a_group_with_a_space(system, quota, cores):
    system |= {"/proc/self/cgroup": b"0::/my job\n", "/sys/fs/cgroup/my job/cpu.max": quota.encode()}
    assert machine._cpu_quota.__wrapped__() == cores


@pytest.mark.skipif(not _cpu.uses_openmp(), reason="built without OpenMP")
@pytest.mark.parametrize("limit", [1, 2])
def test_the_default_threads_follow_threadpoolctl(limit):
    with threadpoolctl.threadpool_limits(limit, user_api="openmp"):
        assert machine.default_threads() == min(limit, machine._cpu_quota())


@linux_only
def test_reads_the_container_quota(tmp_path, monkeypatch):
    (tmp_path / "cpu.max").write_text("250000 100000\n")
    (tmp_path / "memory.max").write_text("300000000\n")
    (tmp_path / "memory.stat").write_text("anon 100000000\nfile 5\n")
    monkeypatch.setattr(machine, "_cgroup_folders", lambda controller: [tmp_path])
    assert machine._cpu_quota.__wrapped__() == 3
    with pytest.raises(MemoryError, match=r"0\.25 GB of memory, but 0\.20 GB is available"):
        machine.require_memory(2.5e8, "")


@pytest.mark.parametrize(
    ("limit", "uses"),
    [("memory.max", "anon {}\nshmem {}\n"), ("memory.limit_in_bytes", "total_rss {}\ntotal_shmem {}\n")],
)
@linux_only
def test_files_held_in_memory_fill_a_container(limit, uses, tmp_path, monkeypatch):
    (tmp_path / limit).write_text("3000\n")
    (tmp_path / "memory.stat").write_text(uses.format(1000, 1500) + "file 1900\n")
    monkeypatch.setattr(machine, "_cgroup_folders", lambda controller: [tmp_path])
    assert machine.available_memory() == 500


@linux_only
def test_threads_that_already_run_fill_a_container(system, monkeypatch):
    system |= {"/proc/self/cgroup": b"0::/job/step\n", "/sys/fs/cgroup/job/pids.max": b"100\n"}
    monkeypatch.setattr(machine, "_task_quotas", functools.cache(machine._task_quotas.__wrapped__))
    monkeypatch.setattr(_cpu, "default_threads", lambda: 64)
    monkeypatch.setattr(machine, "_cpu_quota", lambda: math.inf)
    for running, callers, threads in [(20, 1, 41), (20, 4, 11), (96, 1, 3), (100, 1, 1), (120, 1, 1)]:
        system["/sys/fs/cgroup/job/pids.current"] = b"%d\n" % running
        monkeypatch.setattr(machine.threading, "active_count", lambda callers=callers: callers)
        assert machine.usable_threads(64) == machine.default_threads() == threads


def test_forced_instruction_set(isa, capsys):
    fm.show_config()
    assert f"instruction set: {isa} " in capsys.readouterr().out


def test_unavailable_instruction_set(monkeypatch):
    monkeypatch.setenv("FLASHMMD_ISA", "sparc")
    with pytest.raises(RuntimeError, match="FLASHMMD_ISA=sparc is not available"):
        fm.mmd_test([0, 1], [2, 3])
