"""Every release opens the monitors that earlier ones wrote, and gives the same verdicts."""

import json
import lzma
import runpy
from pathlib import Path

import pytest

import flashmmd as fm

FOLDER = Path(__file__).parent


def test_version_1_gives_the_same_verdicts(tmp_path):
    pytest.importorskip("pyarrow")  # The windows' dates are text.
    pytest.importorskip("pandas")
    verdict = runpy.run_path(str(FOLDER / "write_monitor.py"))["verdict"]
    stored = json.loads(lzma.decompress((FOLDER / "monitor_1.json.xz").read_bytes()))
    (tmp_path / "m").write_bytes(lzma.decompress((FOLDER / "monitor_1.sqlite.xz").read_bytes()))
    monitor = fm.Monitor.load(tmp_path / "m")
    assert json.loads(json.dumps(monitor.log)) == stored["log"]
    for window, expected in stored["cases"]:
        assert verdict(monitor.check(window)) == expected | {
            "scores": pytest.approx(expected["scores"], abs=1e-3)
        }
    assert len(monitor.log) == len(stored["cases"]) + 1  # The stored log had one of them, by the same digest.
    assert "(accepted since)" in monitor.to_html()
