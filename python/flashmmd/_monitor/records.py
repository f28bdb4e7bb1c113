"""Turns a monitor's state into the records of its file, and back. docs/drift.md describes the format.

Reading trusts nothing. Whatever is wrong with a record raises `Damaged`.
"""

import dataclasses
import functools
import json
import math
import types
import typing
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._base.types import Floats
from .distances import Ruler
from .fields import Field
from .history import History, Window, usual_rows
from .state import Check, Settings, State
from .summaries import WAVES, Layout, rank_owners

_Kind = TypeVar("_Kind")
_LARGEST_INTEGER = 2**53  # A float holds every count up to this.
_MOST_HASHED = 1 << 16  # No release writes more slots for a column, and they would take memory.
_LARGEST_NUMBER = 1e6  # Only a summary's quantiles, and scores, can be larger than this.


class Damaged(Exception):
    """Says which part of a file makes no sense."""


class Row(NamedTuple):
    record: bytes  # This is a JSON object.
    numbers: bytes  # These are little-endian float64.


@dataclasses.dataclass(frozen=True)
class _WindowRecord:
    name: str
    start: float | None
    rows: int
    digest: str
    excused: tuple[int, ...]


def _row(record: Any, *arrays: Floats) -> Row:
    text = json.dumps(dataclasses.asdict(record), allow_nan=False, separators=(",", ":"))
    return Row(text.encode(), b"".join(array.astype("<f8").tobytes() for array in arrays))


def fit_row(state: State) -> Row:
    history = state.history
    return _row(state.settings, history.ruler.layout.frequencies, history.centres, history.scales)


def window_row(window: Window) -> Row:
    record = _WindowRecord(window.name, window.start, window.rows, window.digest, window.excused)
    return _row(record, window.summary, window.scores)


def check_row(check: Check) -> Row:
    return _row(check)


def _require(condition: Any, part: str) -> None:
    if not condition:
        raise Damaged(f"{part} is not valid")


_hints = functools.cache(typing.get_type_hints)


def _typed(value: Any, kind: Any, part: str) -> Any:
    """Return a JSON value as the type that its attribute is annotated with."""
    if kind is float:
        _require(type(value) in (int, float) and abs(value) < 1e308, part)
        return float(value)
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return None if value is None else _typed(value, arguments[0], part)
    if origin is tuple:
        _require(type(value) is list, part)
        return tuple(_typed(item, arguments[0], part) for item in value)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        hints = _hints(kind)
        _require(type(value) is dict and value.keys() >= hints.keys(), part)
        return kind(**{name: _typed(value[name], hint, f"{part}.{name}") for name, hint in hints.items()})
    _require(value in arguments if origin is typing.Literal else type(value) is kind, part)
    _require(kind is not int or 0 <= value <= _LARGEST_INTEGER, part)
    return value


def _record(row: Row, kind: type[_Kind], part: str) -> _Kind:
    try:
        value = json.loads(row.record)
    except (ValueError, RecursionError):
        raise Damaged(f"{part} is not JSON") from None
    return typing.cast(_Kind, _typed(value, kind, part))


def _arrays(row: Row, sizes: Sequence[int], part: str) -> list[Floats]:
    _require(len(row.numbers) == 8 * sum(sizes), f"the length of {part}")
    numbers = np.frombuffer(row.numbers, "<f8").astype(np.float64, copy=False)
    _require((np.abs(numbers) <= 1e300).all(), f"a number of {part}")
    return np.split(numbers, np.cumsum(sizes)[:-1])


def _is_sound(field: Field) -> bool:
    if field.is_category:
        has_slots = 0 < field.hashed <= _MOST_HASHED and all(slot < field.size for slot in field.marked)
        return has_slots and not (field.deviation or field.limits) and len(field.marked) < field.size
    if len(field.limits) != 2 * bool(field.deviation) or not set(field.limits) <= set(field.edges):
        return False
    return len(field.edges) > 1 and field.deviation >= 0 and sorted(set(field.edges)) == list(field.edges)


def _is_time(start: float | None) -> bool:
    return start is None or abs(start) < _LARGEST_INTEGER


def _window(row: Row, layout: Layout) -> Window:
    record = _record(row, _WindowRecord, "window")
    summary, scores = _arrays(row, (layout.ends[-1], len(layout.fields) + 2), "a window")
    parts = layout.split(summary)
    shares = np.concatenate([parts.shares, parts.missing, parts.ties])
    others = np.concatenate([parts.spread, parts.covariances, parts.waves])
    is_sound = ((shares >= 0) & (shares <= 1)).all() and (np.abs(others) < _LARGEST_NUMBER).all()
    is_sound &= (parts.covariances[layout.pairs[0] == layout.pairs[1]] >= 0).all() and (scores >= 0).all()
    has_aspects = all(aspect < Ruler.count(layout) for aspect in record.excused)
    _require(is_sound and has_aspects and record.rows > 1 and _is_time(record.start), "a window")
    return Window(record.name, record.start, record.rows, record.digest, summary, scores, record.excused)


def settings_of(fit: Row) -> Settings:
    return _record(fit, Settings, "fit")


def state_of(fit: Row, rows: Sequence[Row]) -> State:
    settings = settings_of(fit)
    fields, fitted, probe = settings.fields, settings.fitted_windows, settings.probe
    _require(fields and all(map(_is_sound, fields)), "a column")
    _require(len({field.name for field in fields}) == len(fields), "a column's name")
    _require(0 < fitted <= len(rows) and 1 / (fitted + 1) <= settings.alpha < 1, "the number of windows")
    _require(probe is None or {len(row) for row in probe.values} == {len(fields)}, "the probe")
    _require(all(len(pair) == 2 for pair in settings.habits.units), "a unit")
    shape = len(rank_owners(fields)), WAVES
    aspects = Ruler.count(Layout(fields, np.zeros(0)))
    frequencies, centres, scales = _arrays(fit, (math.prod(shape), aspects, aspects), "the fit")
    is_bounded = all((np.abs(array) < _LARGEST_NUMBER).all() for array in (frequencies, centres, scales))
    _require(is_bounded and (scales >= 1 / _LARGEST_INTEGER).all(), "a scale")
    layout = Layout(fields, frequencies.reshape(shape))
    windows = tuple(_window(row, layout) for row in rows)
    ruler = Ruler(layout, np.array([w.summary for w in windows[:fitted]]), usual_rows(windows[:fitted]))
    return State(settings, History(ruler, settings.alpha, centres, scales, windows))


def check_of(row: Row, state: State) -> Check:
    check = _record(row, Check, "check")
    has_scores = len(check.scores) == len(state.settings.fields) + 2 and min(check.scores) >= 0
    _require(has_scores and check.threshold >= 0 and _is_time(check.start), "a check")
    return check
