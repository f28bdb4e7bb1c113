"""From a history to a monitor's state."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.checks import significance_level
from .._base.remarks import collecting, note
from .._base.types import Array, Floats, Ints
from .._features import maps
from .._features.raw_rows import RawRows
from .._rows.annotated import is_annotated
from .._tables.adapters import Source, is_table
from .._tables.table import Column
from .._tables.text.request import Style
from .cells import Habits
from .cutting import cut, usable
from .features import Probe, check_features, embedded, fitted, selected
from .fields import Field
from .history import History, Window
from .reading import as_source, chosen_names, history_columns
from .stamps import find_stamps
from .state import FEATURE_PREFIX, Settings, State, make_window
from .summaries import Layout, draw_frequencies

_MOST_FIELDS = 256  # More columns than this are an embedding, so none of them is a key.
_TRAINING_SHARE = 5  # A map that needs fitting takes one in this many windows.


@dataclass(frozen=True)
class Options:
    """The options of `Monitor.fit`, and what the command knows of the files."""

    window: Any
    time: Any
    columns: Any
    drop: Any
    alpha: float
    features: Any = None
    habits: Habits = Habits()  # noqa: RUF009
    file_names: Sequence[str] | None = None


@dataclass(frozen=True)
class _Cut:
    """A history's windows. Each has its rows among those of all the parts."""

    rows: list[Ints]
    names: list[str | None]
    times: Floats | None

    def keeping(self, kept: Sequence[int]) -> "_Cut":
        return _Cut([self.rows[at] for at in kept], [self.names[at] for at in kept], self.times)


def fit_state(history: Any, options: Options) -> tuple[State, Any]:
    """Return the state, and the features map as it was used."""
    alpha, features, parts = significance_level(options.alpha), options.features, _parts(history, options)
    first, style = next(iter(parts.values())), Style()
    with collecting() as remarks:
        sources, names, time, ignored = [], None, None, None
        if features is None or is_table(first) or is_annotated(first):
            sources = [as_source(part, label) for label, part in parts.items()]
            names, time = chosen_names(sources[0], options.columns, options.drop, options.time)
            watched = set(names)
            if options.columns is None:
                ignored = [name for name in dict.fromkeys(sources[0].names) if name not in watched]
        elif not (options.time is options.columns is options.drop is None):
            raise TypeError("With features, time, columns and drop need a table. Leave them out.")
        sizes = [s.rows() for s in sources] or [len(RawRows.of({k: part})) for k, part in parts.items()]
        windows, probe = _cut(sizes, options, None if time is None else _times(sources, time, style)), None
        if features is None:
            windows = windows.keeping(usable(list(map(len, windows.rows)), alpha))
            columns = history_columns(sources, names or (), ignored, style)
            if options.columns is None and len(names or ()) <= _MOST_FIELDS:
                columns, stamps = _without_stamps(columns, windows.rows)
                ignored = [*(ignored or ()), *stamps]
        else:
            if names is not None:
                names = [name for name in dict.fromkeys(sources[0].names) if name in watched]
                parts = {label: selected(part, label, names, ignored) for label, part in parts.items()}
            features, probe, windows, columns = _embedded(features, parts, names, windows, alpha)
    layout, past = _summarised(columns, windows)
    habits = options.habits.completed(style, "another part of it")
    if habits.decimal is None and any(map(_has_fractions, columns)):
        habits = replace(habits, decimal=".")
    known, notes = None if ignored is None else tuple(ignored), tuple(dict.fromkeys(remarks.notes))
    settings = Settings(
        secrets.token_hex(8), alpha, len(past), layout.fields, time, known, habits, probe, notes
    )
    return State(settings, History.fit(layout, past, alpha)), features


def _parts(history: Any, options: Options) -> dict[str, Any]:
    """Return the tables or arrays that the history came in, by what messages call them."""
    is_list = isinstance(history, list | tuple)
    if options.window is not None:
        if is_list and options.features is None and any(is_table(p) or is_annotated(p) for p in history):
            raise TypeError("The history is a list of windows already. Leave out window, or join them.")
        return {"The history": history}
    if not is_list or not history:
        raise TypeError(
            "Say how to cut the history, as in window=1000 or window='7D', or pass a list of windows."
        )
    labels = options.file_names or [f"Window {at}" for at in range(len(history))]
    return dict(zip(labels, history, strict=True))


def _times(sources: Sequence[Source], time: str, style: Style) -> Floats:
    column = history_columns(sources, [time], None, style)[0]
    if column.clock != "date":
        raise TypeError(
            f"Column {time!r} gives the time, so it must hold dates. Convert it, or cut the history by rows."
        )
    return column.values


def _cut(sizes: list[int], options: Options, times: Floats | None) -> _Cut:
    if options.window is None:
        rows = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
        names = options.file_names or [f"window {at}" for at in range(len(rows))]
    else:
        rows = cut(sizes[0], options.window, times)
        names = [f"rows {part[0]:,} to {part[-1]:,}" for part in rows if len(part)]
    return _Cut(rows, [name if times is None else None for name in names], times)


def _without_stamps(columns: list[Column], windows: list[Ints]) -> tuple[list[Column], list[str]]:
    stamps = find_stamps(columns, windows)
    if len(stamps) == len(columns):
        raise ValueError(
            "Every column only names or orders the rows, so each new window would be unusual. To watch some "
            "anyway, name them in columns= (--columns)."
        )
    for name, reason in stamps.items():
        remedy = "To watch it, name it in columns= (--columns)."
        note(f"Column {name!r} was left out, as it looks like {reason}. {remedy}")
    return [column for column in columns if column.name not in stamps], list(stamps)


def _embedded(
    features: Any, parts: dict[str, Any], names: list[str] | None, windows: _Cut, alpha: float
) -> tuple[Any, Probe, _Cut, list[Column]]:
    """Return the fitted map, its probe, the windows that remain, and their features as columns."""
    check_features(features)
    # A map suits the rows that it was fitted to better than any later ones, so those cannot be history.
    training = -(-len(windows.rows) // _TRAINING_SHARE) if maps.needs_fitting(features) else 0
    kept, raw = usable(list(map(len, windows.rows)), alpha, training), list(parts.values())
    if len(raw) == 1:
        raw = list(map(RawRows.of(parts).take, windows.rows))
    if training:
        features = fitted(features, raw[:training])
        note(f"features was fitted to the first {training:,} windows, which were left out of the history.")
    label = "The output of features"
    sources = [as_source(embedded(features, raw[at]), label, FEATURE_PREFIX) for at in kept]
    windows = windows.keeping(kept)
    order = np.concatenate(windows.rows)
    rows = np.split(np.arange(len(order)), np.cumsum(list(map(len, windows.rows)))[:-1])
    windows = _Cut(rows, windows.names, None if windows.times is None else windows.times[order])
    probe = Probe.of(features, raw[kept[-1]], names)
    return features, probe, windows, history_columns(sources, sources[0].names, (), Style())


def _summarised(columns: list[Column], windows: _Cut) -> tuple[Layout, list[Window]]:
    fields = tuple(Field.fit(column, windows.rows) for column in columns)
    layout = Layout(fields, draw_frequencies(fields))
    slots: list[Array] = [
        field.slots(column).astype(np.int16) for field, column in zip(fields, columns, strict=True)
    ]
    past = []
    for rows, name in zip(windows.rows, windows.names, strict=True):
        times = None if windows.times is None else windows.times[rows]
        values = [column.values[rows] for column in columns]
        past.append(make_window(layout, values, [part[rows] for part in slots], times, name))
    return layout, past


def _has_fractions(column: Column) -> bool:
    values = column.values[np.isfinite(column.values)]
    return column.clock is None and bool((values != np.floor(values)).any())
