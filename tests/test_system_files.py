"""Names in /proc and /sys can hold any bytes, and limits can be nonsense."""

import math
import sys
from pathlib import Path

import pytest

from flashmmd._base import machine

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has these files")


@pytest.fixture
def system(monkeypatch):
    files = {}
    monkeypatch.setattr(Path, "read_bytes", lambda path: files.get(str(path), b""))
    return files


def test_process_name_cut_within_a_character(system):
    system["/proc/self/status"] = b"Name:\tauswertung_gr\xc3\nVmSize:\t 1000 kB\n"
    assert machine._number(Path("/proc/self/status"), "VmSize:") == 1000


@pytest.mark.parametrize("odd", [b"caf\xe9", "a\N{NO-BREAK SPACE}b".encode()])
def test_odd_mount_hides_no_other(system, odd):
    system["/proc/self/mounts"] = b"usb /media/" + odd + b" vfat rw 0 0\ntmpfs /my\\040tmp tmpfs rw 0 0\n"
    assert machine.is_held_in_memory("/my tmp/folder")
    assert not machine.is_held_in_memory("/media")


@pytest.mark.parametrize(
    ("quota", "cores"), [("250000 100000", 3), ("250000 0", math.inf), ("\N{SUPERSCRIPT TWO} 1", math.inf)]
)
def test_quota_of_a_group_with_a_space(system, quota, cores):
    system |= {"/proc/self/cgroup": b"0::/my job\n", "/sys/fs/cgroup/my job/cpu.max": quota.encode()}
    assert machine._cpu_quota.__wrapped__() == cores
