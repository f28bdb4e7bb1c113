"""How long the command takes to read a clean CSV, beside `pyarrow.csv` with its default threads.

Ours is the time of `load` for two copies of the file, halved. Arrow is told the format of the AM/PM stamps,
and nothing else. Each time is the best of three.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"  # The command does this too.

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from common import print_header, print_row
from flashmmd._cli.files.load import load
from flashmmd._tables.text.request import Request

ROWS = 10**6
AM_PM = "%m/%d/%Y %I:%M:%S %p"


def numbers(rng, rows, count):
    return {f"x{index}": rng.normal(size=rows).round(6) for index in range(count)}


def stamps(rng):
    return pa.array(rng.integers(1.5e9, 1.7e9, ROWS), pa.timestamp("s"))


def mixed(rng):
    return numbers(rng, ROWS, 3) | {
        "gaps": pa.array(rng.normal(size=ROWS).round(6), mask=rng.random(ROWS) < 0.05),
        "count": rng.integers(1000, size=ROWS),
        "town": pa.array(["Bern", "Basel", "Chur", "Sion"]).take(rng.integers(4, size=ROWS)),
        "paid": rng.random(ROWS) < 0.5,
        "seen": stamps(rng),
    }


def am_pm(rng):
    seen = stamps(rng).cast(pa.int64()).to_numpy()
    days, clocks = (
        pc.strftime(pa.array(np.arange(count) * step, pa.timestamp("s")), form)
        for count, step, form in zip((20_000, 86_400), (86_400, 1), AM_PM.split(" ", 1), strict=True)
    )
    return numbers(rng, ROWS, 3) | {
        "seen": pc.binary_join_element_wise(days.take(seen // 86_400), clocks.take(seen % 86_400), " ")
    }


FILES = {
    "a million rows of 8 numbers": lambda rng: numbers(rng, ROWS, 8),
    "a million rows of 8 mixed columns": mixed,
    "400 rows of 5,000 numbers": lambda rng: numbers(rng, 400, 5000),
    "a million AM/PM stamps beside 3 numbers": am_pm,
}


def seconds(read, repeats):
    """Return the least time on the clock, and the least time of all threads together."""
    times = []
    for _ in range(repeats):
        start = np.array([time.perf_counter(), time.process_time()])
        read()
        times.append([time.perf_counter(), time.process_time()] - start)
    return np.min(times, axis=0)


def report(name, path, repeats):
    options = pyarrow.csv.ConvertOptions(timestamp_parsers=[AM_PM] if "AM/PM" in name else None)
    pool = pa.mimalloc_memory_pool()  # This is Arrow's own default, and is faster.
    arrow = seconds(lambda: pyarrow.csv.read_csv(path, convert_options=options, memory_pool=pool), repeats)
    ours = seconds(lambda: load(Request(paths=[path, path])), repeats) / 2
    print_row(name, f"{arrow[0]:.2f} s", f"{ours[0]:.2f} s", *(f"{ratio:.1f}" for ratio in ours / arrow))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    print_header("file", "`pyarrow.csv`", "flashmmd", "ratio", "ratio of CPU times")
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "clean.csv"))
        for name, columns in FILES.items():
            table = pa.table(columns(np.random.default_rng(0)))
            pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))
            report(name, path, repeats)


if __name__ == "__main__":
    main()
