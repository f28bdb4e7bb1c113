"""A monitor's file: a damaged one gives what the sound one gave, or a worded refusal."""

import contextlib
import functools
import json
import sqlite3
import tempfile
import warnings
import zlib
from pathlib import Path

import numpy as np

import flashmmd as fm
from streams import fahrenheit, orders

from .case import in_empty_folder, refusals_allowed
from .damage import damaged_bytes, damaged_text, token

_NUMBERS = (0, -1, 1, 2, 0.5, 1e-320, 1e9, 1e299, 1e308, -1e308, float("nan"), float("inf"))


def _features(table):
    return np.c_[table["items"], table["total"]]


@functools.cache
def _sound(features):
    """Return a file with an accepted window and a log, and what it does."""
    monitor = fm.Monitor.fit([orders(seed, 30) for seed in range(9)], alpha=0.1, features=features)
    monitor.check(fahrenheit(10))
    monitor.accept(fahrenheit(10))
    with tempfile.TemporaryDirectory() as folder:
        monitor.save(path := Path(folder, "m"))
        return path.read_bytes(), _use(path, features)


def _use(path, features):
    monitor = fm.Monitor.load(path, features=features)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fm.FlashmmdWarning)
        result = monitor.check(fahrenheit(11))
    monitor.accept(orders(12))
    return json.dumps(result.to_dict(), allow_nan=False), str(result), monitor.to_html()


def damaged_monitor_bytes(case):
    content, expected = _sound(None)
    # Most bytes are numbers, so aim also at the pages' heads and tails, where SQLite keeps its structure.
    page = 4096 * case.pick(0, case.number(0, 5), case.number(0, len(content) // 4096 - 1))
    start, stop = case.pick((0, len(content)), (page, page + 4096))
    with in_empty_folder(), refusals_allowed(ValueError, OSError):
        Path("m").write_bytes(content[:start] + damaged_bytes(case, content[start:stop]) + content[stop:])
        assert _use("m", None) == expected


def _forged(case, value):
    """Return a JSON value with one part of it changed."""
    if isinstance(value, dict | list) and value and case.chance(0.9):
        key = case.pick(*(value if isinstance(value, dict) else range(len(value))))
        key = "fields" if isinstance(value, dict) and "fields" in value and case.chance() else key
        if case.chance(0.1):
            del value[key]
        else:
            value[key] = _forged(case, value[key])
        return value
    if isinstance(value, str) and value and case.chance():
        return damaged_text(case, value.encode()).decode(errors="replace")
    return case.pick(*_NUMBERS, 10**400, 2**53, None, True, [], {}, [value], token(case), "category", "date")


def forged_monitor_records(case):
    """The checksums are right, so the verdict may change, but nothing may break."""
    features, table = case.pick(None, None, _features), case.pick("fit", "fit", "windows", "checks")
    with in_empty_folder():
        Path("m").write_bytes(_sound(features)[0])
        with contextlib.closing(sqlite3.connect("m", isolation_level=None)) as connection:
            rows = connection.execute(f"SELECT id, record, numbers FROM {table}").fetchall()
            key, record, numbers = case.pick(*rows)
            if numbers and case.chance(0.3):
                values, start = np.frombuffer(numbers).copy(), case.number(0, len(numbers) // 8 - 1)
                values[start : start + case.size(200)] = case.pick(*_NUMBERS)
                numbers = values.tobytes()[: case.pick(None, None, None, -3, -8)]
            elif case.chance(0.1):
                record = damaged_text(case, record)
            else:
                record = json.dumps(_forged(case, json.loads(record))).encode()
            changed = record, numbers, zlib.crc32(record + numbers), key
            connection.execute(f"UPDATE {table} SET record = ?, numbers = ?, crc = ? WHERE id = ?", changed)
        with refusals_allowed(ValueError, TypeError):
            _use("m", features)


DRIVERS = [damaged_monitor_bytes, forged_monitor_records]
