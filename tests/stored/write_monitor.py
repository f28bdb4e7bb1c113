"""Writes monitors' files from simulated data, with later windows and the verdicts on them.

    python tests/stored/write_monitor.py monitor_1

Run it once for each version of the format, under a new name. Never rewrite a released file.
"""

import json
import sys
import tarfile
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas
import scipy.sparse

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


def texts(number, rows=40):
    """Return the other kinds of column, written as text. Its dates could have the day or the month first."""
    rng = np.random.default_rng(number)
    return {
        "weight": [f"{value:.1f} kg".replace(".", ",") for value in rng.normal(70, 9, rows)],
        "grams": [f"1.{value}" + ",5" * (number < 20) for value in rng.integers(100, 999, rows)],
        "born": [f"{d}/{m}/1990" for d, m in rng.integers(1, [29 if number < 20 else 13, 13], (rows, 2))],
        "alarm": [f"{h:02}:{m:02}" for h, m in rng.integers([24, 60], size=(rows, 2))],
        "lap": [f"0 days 00:{m:02}:{s:02}" for m, s in rng.integers(60, size=(rows, 2))],
        "paid": (rng.random(rows) < 0.4).tolist(),
        "humidity": rng.normal(80, 15, rows).clip(max=100).round().tolist(),
        "vector": rng.normal(size=(rows, 2)).round(2).tolist(),
    }


def numbers(number, columns, rows=12):
    return np.random.default_rng(number).integers(2, size=(rows, columns)).tolist()


def products(rows):
    """This is the features map. It takes each container in `FORMS`."""
    rows = rows.toarray() if hasattr(rows, "toarray") else rows
    a, b = (np.asarray(rows[name]) for name in "ab") if hasattr(rows, "keys") else np.asarray(rows).T
    return np.c_[a + 2 * b, a * b]


# Each of these turns a JSON window into what a user passes. The stored rows have a form for each container.
FORMS = {
    "dict": lambda rows: dict(zip("ab", np.array(rows).T, strict=True)),
    "array": np.array,
    "pandas": lambda rows: pandas.DataFrame(rows, columns=["a", "b"]),
    "sparse": scipy.sparse.csr_matrix,
}


def form_of(stream):
    return FORMS.get(stream, lambda window: window)


def load(folder, stream):
    return fm.Monitor.load(Path(folder, stream), features=products if stream in FORMS else None)


def verdict(monitor, window):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fm.FlashmmdWarning)  # Some windows are too short on purpose.
        result = monitor.check(window)
    return {
        "verdict": result.verdict,
        "pvalue": result.pvalue,
        "scores": [result.statistic, result.threshold, *result.column_scores.tolist()],
        "similar": list(result.similar),
        "columns": [column.name for column in result.columns if column.differs],
        "pairs": [list(pair.names) for pair in result.pairs],
    }


def streams():
    """Yield each stream's name, its monitor, and its later windows."""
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
    windows = [day(40 + at) | fault for at, fault in enumerate(faults)]
    monitor = fm.Monitor.fit([day(number) for number in range(20)], time="at")
    for action in (monitor.check, monitor.accept):
        action(day(30) | faults[6])
    monitor.check(windows[2])
    yield "days", monitor, windows + [day(50 + rows, rows) for rows in (3, 4, 12, 90)]

    faults = [{}, {"humidity": [101] * 9 + texts(41)["humidity"][9:]}, {"paid": ["yes", "No"] * 20}]
    faults.append({"weight": ["70 kg"] * 40})
    monitor = fm.Monitor.fit([texts(number) for number in range(20)])
    yield "texts", monitor, [texts(40 + at) | fault for at, fault in enumerate(faults)]
    # This has more columns than have their covariances stored.
    yield "wide", fm.Monitor.fit([numbers(at, 129, 4) for at in range(9)], alpha=0.1), [numbers(40, 129, 4)]
    for name, form in FORMS.items():
        monitor = fm.Monitor.fit([form(numbers(at, 2)) for at in range(9)], features=products, alpha=0.1)
        yield name, monitor, [numbers(40, 2)]


def main(name):
    expected = {}
    with (
        tempfile.TemporaryDirectory() as folder,
        tarfile.open(Path(__file__).with_name(f"{name}.tar.xz"), "x:xz") as archive,
    ):

        def add(path):
            entry = tarfile.TarInfo(path.name)  # This has no owner and no date.
            entry.size = path.stat().st_size
            with path.open("rb") as file:
                archive.addfile(entry, file)

        for stream, monitor, windows in streams():
            monitor.save(path := Path(folder, stream))
            add(path)
            log = monitor.log
            cases = [[window, verdict(monitor, form_of(stream)(window))] for window in windows]
            expected[stream] = {"log": log, "cases": cases, "digests": [c["digest"] for c in monitor.log]}
        (path := Path(folder, "expected.json")).write_text(json.dumps(expected))
        add(path)


if __name__ == "__main__":
    main(sys.argv[1])
