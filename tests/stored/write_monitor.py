"""Writes a monitor's file from simulated data, with later windows and the verdicts on them.

    python tests/stored/write_monitor.py monitor_1

Run it once for each version of the format, under a new name. Never rewrite a stored file.
"""

import json
import lzma
import sys
import tempfile
from pathlib import Path

import numpy as np

import flashmmd as fm


def day(number, rows=40):
    """Return a window as JSON values, since a later NumPy may draw other numbers from the same seed."""
    rng = np.random.default_rng(number)
    heat = 15 + 8 * np.sin(number / 2) + rng.normal(0, 2, rows)
    return {
        "at": [str(np.datetime64("2024-01-01T00:00") + 1440 * number + 9 * row) for row in range(rows)],
        "id": list(range(100 * number, 100 * number + rows)),
        "heat": heat.round(1).tolist(),
        "power": [None if rng.random() < 0.1 else round(3 * value + rng.normal()) for value in heat],
        "gear": rng.integers(1, 4, rows).tolist(),
        "state": rng.choice(["on", "off", "007"], rows).tolist(),
        "place": [
            f"Straße {place}" for place in rng.integers(400, size=rows) % (3 + 397 * (rng.random(rows) < 0.6))
        ],
    }


def verdict(result):
    return {
        "verdict": result.verdict,
        "pvalue": result.pvalue,
        "scores": [result.statistic, result.threshold, *result.column_scores.tolist()],
        "similar": list(result.similar),
        "columns": [column.name for column in result.columns if column.differs],
        "pairs": [list(pair.names) for pair in result.pairs],
    }


def main(name):
    faults = [
        {},
        {"heat": [1.8 * value + 32 for value in day(41)["heat"]]},
        {"heat": [9.5] * 40},
        {"power": [None] * 40},
        {"power": day(44)["power"][::-1]},
        {"state": ["ON", "7", "Off", "broken"] * 10},
        {"gear": [1, 2, 3, 9] * 10},
        {"place": ["Straße 77"] * 40},
    ]
    windows = [*(day(40 + at) | fault for at, fault in enumerate(faults)), day(50, 12), day(51, 90)]
    with tempfile.TemporaryDirectory() as folder:
        monitor = fm.Monitor.fit([day(number) for number in range(20)], time="at")
        monitor.save(path := Path(folder, name))
        for action in (monitor.check, monitor.accept):
            action(day(30) | faults[6])
        monitor.check(windows[2])
        content, log = path.read_bytes(), monitor.log
        cases = [[window, verdict(monitor.check(window))] for window in windows]
    for suffix, data in (("sqlite", content), ("json", json.dumps({"log": log, "cases": cases}).encode())):
        with lzma.open(Path(__file__).with_name(f"{name}.{suffix}.xz"), "xb") as file:
            file.write(data)


if __name__ == "__main__":
    main(sys.argv[1])
