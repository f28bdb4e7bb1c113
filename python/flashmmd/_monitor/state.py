"""All that a fitted monitor knows, and how it reads a later window."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from .._base.types import Array, Floats, Ints
from .._tables.adapters import Source
from .._tables.table import Column
from .cells import Habits, window_column
from .features import Probe, embedded, selected
from .fields import Field
from .history import History, Window
from .reading import as_source, positions, window_columns
from .summaries import Layout

FEATURE_PREFIX = "feature "


@dataclass(frozen=True)
class Settings:
    """What fitting fixed, apart from arrays. These attributes' names are part of the stored format."""

    fit: str  # This random name tells one fit from another.
    alpha: float
    fitted_windows: int  # Any later windows of the history were accepted.
    fields: tuple[Field, ...]
    time: str | None
    ignored: tuple[str, ...] | None  # A window may also have these columns, or any others if this is None.
    habits: Habits
    probe: Probe | None
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Check:
    """An entry of the log. These attributes' names are part of the stored format."""

    name: str
    start: float | None
    rows: int
    digest: str
    checked_at: str
    verdict: Literal["differ", "no difference found", "cannot tell"]
    pvalue: float
    threshold: float
    scores: tuple[float, ...]  # These are as in `Window`.
    findings: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class State:
    settings: Settings
    history: History

    def with_window(self, window: Window) -> "State":
        """Return the state with the window accepted, unless the history holds it already."""
        if self.history.holds(window):
            return self
        windows = (*self.history.windows, self.history.accepting(window))
        return replace(self, history=replace(self.history, windows=windows))

    def read(self, rows: Any, features: Any, name: str | None) -> tuple[Window, list[Column]]:
        """Return a later window, yet to be scored, and its columns."""
        settings, label, times = self.settings, "The window", None
        ignored, prefix = settings.ignored, ""
        if settings.time is not None:
            source = Source.of(rows, label)
            cells = source.read(positions(source, [settings.time], None)[0])
            times = window_column(settings.time, "date", cells, settings.habits).values
        if settings.probe is not None:
            if settings.probe.columns is not None:
                rows = selected(rows, label, settings.probe.columns, ignored)
            rows, ignored, prefix = embedded(features, rows), (), FEATURE_PREFIX
            label = "The output of features"
        if (source := as_source(rows, label, prefix)).rows() < 2:
            raise ValueError("The window has only one row, but at least two are needed.")
        columns = window_columns(source, settings.fields, ignored, settings.habits)
        slots = [field.slots(column) for field, column in zip(settings.fields, columns, strict=True)]
        window = make_window(self.history.ruler.layout, [c.values for c in columns], slots, times, name)
        return window, columns


def make_window(
    layout: Layout, values: Sequence[Array], slots: Sequence[Ints], times: Floats | None, name: str | None
) -> Window:
    """Return a window without scores. Its name defaults to its start, or else to its digest."""
    cells = [s if f.is_category else v for f, v, s in zip(layout.fields, values, slots, strict=True)]
    digest = hashlib.sha256()
    for part in cells if times is None else [times, *cells]:
        digest.update(np.where(np.isnan(part), np.nan, part + 0.0).astype("<f8").tobytes())  # -0 is 0.
    start = None if times is None or np.isnan(times).all() else float(np.nanmin(times))
    if name is None:
        name = f"window {digest.hexdigest()[:8]}" if start is None else show_time(start)
    return Window(
        name, start, len(cells[0]), digest.hexdigest(), layout.summarise(values, slots), np.zeros(0)
    )


def show_time(seconds: float) -> str:
    return Column("", "date", np.zeros(0), clock="date").show(seconds)
