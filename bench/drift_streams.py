"""The weekly streams of the drift benchmarks, and the faults that are put into their later weeks.

It needs only pandas, so it also runs in the peers' environments. FLASHMMD_DATA names the folder of real data.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

WEEK = 168  # Both tables are hourly.


@dataclass(frozen=True)
class Fault:
    name: str
    column: str
    change: Callable[[pd.Series], object]

    def put_into(self, week: pd.DataFrame) -> pd.DataFrame:
        return week.assign(**{self.column: self.change(week[self.column])})


@dataclass(frozen=True)
class Stream:
    name: str
    history: pd.DataFrame
    weeks: list[pd.DataFrame]
    faults: list[Fault]
    stamps: list[str]  # The peers are spared these columns, which the monitor leaves out by itself.
    categories: list[str]


def _stuck(column: str) -> Fault:
    return Fault("stuck sensor", column, lambda values: values.iloc[0])


def _shuffled(column: str) -> Fault:
    rng = np.random.default_rng(0)
    return Fault("shuffled within the week", column, lambda values: rng.permutation(values.to_numpy()))


def _cut(file: str, weeks: int) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
    table = pd.read_csv(Path(os.environ["FLASHMMD_DATA"]) / file)
    starts = range(weeks * WEEK, len(table) - WEEK + 1, WEEK)
    return table[: weeks * WEEK], [table[start : start + WEEK] for start in starts]


def beijing() -> Stream:
    faults = [
        Fault("Fahrenheit for Celsius", "TEMP", lambda celsius: 1.8 * celsius + 32),
        Fault("pressure 30 too high", "PRES", lambda pressure: pressure + 30),
        _stuck("TEMP"),
        Fault("pressure 10 too high", "PRES", lambda pressure: pressure + 10),
        _shuffled("TEMP"),
    ]
    return Stream("Beijing", *_cut("beijing_pm25.csv", 156), faults, ["No", "year", "month", "day"], ["cbwd"])


def bikes() -> Stream:
    faults = [
        Fault("Fahrenheit for Celsius", "temp", lambda share: 1.8 * share + 32 / 41),  # It is °C over 41.
        Fault("humidity 30 points too high", "hum", lambda share: share + 0.3),
        _stuck("temp"),
        _shuffled("temp"),
    ]
    stamps, categories = (
        ["instant", "dteday", "season", "yr", "mnth"],
        ["holiday", "workingday", "weathersit"],
    )
    return Stream("bikes", *_cut("bike_hour.csv", 52), faults, stamps, categories)


def print_rates(
    stream: Stream, tool: str, judge: Callable[[Fault | None], list[tuple[bool, set[str]]]]
) -> None:
    """Print how often a tool alarms, and names the column. `judge` returns both for each later week."""
    for fault in (None, *stream.faults):
        verdicts = judge(fault)
        line = f"{stream.name}, {len(verdicts)} weeks, {tool}, {fault.name if fault else 'no fault'}: "
        line += f"alarms {np.mean([alarm for alarm, _ in verdicts]):.0%}"
        for column in [fault.column] if fault else dict.fromkeys(each.column for each in stream.faults):
            line += f", names {column} {np.mean([column in named for _, named in verdicts]):.0%}"
        print(line, flush=True)
