"""The monitor's false alarms and detections, and the time and size of a check.

    python bench/drift.py real|simulated|speed

FLASHMMD_DATA names the folder of real data. bench/drift_peers.py runs other tools on the same weeks.
"""

import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np

import flashmmd as fm
from drift_streams import WEEK, Fault, Stream, beijing, bikes, print_rates

ROWS = 200  # A simulated window has this many.
Draw = Callable[[np.random.Generator, int], object]


def on_weeks(stream: Stream) -> None:
    monitor = fm.Monitor.fit(stream.history, window=WEEK)

    def judge(fault: Fault | None) -> list[tuple[bool, set[str]]]:
        results = [monitor.check(fault.put_into(week) if fault else week) for week in stream.weeks]
        named = ({c.name for c in r.columns if c.differs}.union(*(p.names for p in r.pairs)) for r in results)
        return [(result.reject, names) for result, names in zip(results, named, strict=True)]

    print_rates(stream, "Monitor", judge)
    alarms = []
    for week in stream.weeks:
        alarms.append(monitor.check(week).reject)
        monitor.accept(week)
    print(f"{stream.name}, no fault, each week accepted after its check: alarms {np.mean(alarms):.0%}")


def real() -> None:
    for stream in (beijing(), bikes()):
        on_weeks(stream)


def _normal(rng: np.random.Generator, rows: int) -> np.ndarray:
    return rng.normal(size=(rows, 5))


def _mixed(rng: np.random.Generator, rows: int) -> dict[str, np.ndarray]:
    return {
        "wild": rng.standard_cauchy(rows),
        "gappy": np.where(rng.random(rows) < 0.02, np.nan, rng.lognormal(0, 2, rows)),
        "town": np.array([f"town {number}" for number in range(41)])[np.minimum(rng.zipf(1.5, rows), 40)],
        "count": rng.poisson(1, rows),
        "rare": rng.random(rows) < 0.01,
    }


def _wandering(rng: np.random.Generator, rows: int) -> np.ndarray:
    return rng.normal(size=(rows, 5)) + 0.3 * rng.normal(size=5)


def simulated(streams: int = 50, history: int = 59, checks: int = 12) -> None:
    """Print the share of alarms, with its standard error over the streams."""
    draws: dict[str, Draw] = {
        "five normal columns": _normal,
        "five mixed columns": _mixed,
        "five columns whose means wander": _wandering,
        "one normal column": lambda rng, rows: rng.normal(size=rows),
    }
    for seed, (name, draw) in enumerate(draws.items()):
        rng, rates = np.random.default_rng(seed), []
        for _ in range(streams):
            monitor = fm.Monitor.fit([draw(rng, ROWS) for _ in range(history)])
            sizes = (ROWS, ROWS // 4, 2 * ROWS)
            rates.append(
                [np.mean([monitor.check(draw(rng, n)).reject for _ in range(checks)]) for n in sizes]
            )
        errors = np.std(rates, axis=0) / np.sqrt(streams - 1)
        cells = zip(sizes, np.mean(rates, axis=0), errors, strict=True)
        print(
            f"{name}:",
            ", ".join(f"{n} rows {rate:.1%} ± {error:.1%}" for n, rate, error in cells),
            flush=True,
        )


def speed() -> None:
    rng = np.random.default_rng(0)
    history, window = rng.normal(size=(1_000_000, 10)), rng.normal(size=(10_000, 10))
    with tempfile.TemporaryDirectory() as folder:
        for rows in (100, 10_000):
            start, path = time.perf_counter(), Path(folder, f"{rows}.monitor")
            fm.Monitor.fit(history[: 100 * rows], window=rows).save(path)
            seconds = time.perf_counter() - start
            print(f"100 windows of {rows:,} rows: fit {seconds:.2f} s, {path.stat().st_size:,} bytes")
        windows = iter(rng.normal(size=(5, *window.shape)))  # Each is new to the log.
        check = min(timeit.repeat(lambda: fm.Monitor.load(path).check(next(windows)), number=1, repeat=5))
    whole = timeit.timeit(lambda: fm.compare(history, window, rng=0, device="cpu"), number=1)
    print(f"load, check and log {check:.3f} s; compare {whole:.1f} s; {whole / check:,.0f} times as long")


if __name__ == "__main__":
    {"real": real, "simulated": simulated, "speed": speed}[sys.argv[1]]()
