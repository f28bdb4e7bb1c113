"""Brings two samples' numbers to one precision, as 0.1 in float32 would otherwise differ from 0.1."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from .._base.arrays import column_extremes, common_type, released_chunks, row_chunks
from .._base.scratch import scratch_copy
from .._base.types import Array, Bools, Floats, Ints
from .._units.serial import spread
from .near_ties import may_have_near_ties, merge_near_ties

_DECIMALS, _DIGITS, _BITS = np.arange(9), np.arange(3, 7), np.array([8, 11, 24])
_FORMATS = (
    "whole numbers",
    *(f"{count} decimal{'s' * (count > 1)}" for count in _DECIMALS[1:].tolist()),
    *(f"{count} significant digits" for count in _DIGITS),
    *("bfloat16", "float16", "float32"),
)
_IS_BINARY = np.arange(len(_FORMATS)) >= len(_DECIMALS) + len(_DIGITS)
_NONE = len(_FORMATS)
_FINE = 0.15  # of a column's spread; rounding in larger steps changes the distribution
_NEGLIGIBLE, _FEW_TIES = 1e-4, 0.8
_FEWEST_CHANGED = 8
_PROBE_VALUES, _FEWEST_PROBE_ROWS, _TRIED_VALUES, _TRIED_DISTINCT = 4096, 32, 10, 1024
MERGED = "Repeated values that differ only by rounding were made equal in {}."


def _scales(values: Floats) -> Floats:
    """For each format, the factors that turn values of that format into whole numbers."""
    size = np.clip(np.where(values == 0, 1, np.abs(values)), 1e-290, 1e290)
    shape = (-1,) + (1,) * values.ndim
    return np.concatenate(
        [
            10.0 ** _DECIMALS.reshape(shape) * np.ones(values.shape),
            10.0 ** _DIGITS.reshape(shape) * 10.0 ** (-1 - np.floor(np.log10(size))),
            2.0 ** _BITS.reshape(shape) * np.ldexp(1.0, -np.frexp(size)[1]),
        ]
    )


def _holds(values: Floats, scales: Floats) -> Bools:
    """Which formats hold every value along the first axis. A decimal may have been through float32."""
    scaled = np.abs(np.clip(values, -1e290, 1e290) * scales)
    slack = np.maximum(np.minimum(scaled * 2.0**-23, 0.01), scaled * 1e-15)
    slack[_IS_BINARY] = 0
    return np.asarray((np.abs(scaled - np.rint(scaled)) <= slack).all(axis=1))


def _coarser(x: Floats, y: Floats, spreads: Floats) -> tuple[Ints, Ints]:
    """For each column of some values: the sample that is held less precisely, and its format, or _NONE."""
    scales, columns = [_scales(own) for own in (x, y)], np.arange(x.shape[1])
    holds = np.array([_holds(*own) for own in zip((x, y), scales, strict=True)])
    log_steps = np.array(
        [
            -(np.log(own) * (values != 0)).sum(axis=1) / np.maximum(np.count_nonzero(values, axis=0), 1)
            for values, own in zip((x, y), scales, strict=True)
        ]
    )
    # Of two formats that are as coarse, the first is the plainer.
    ranked = np.where(holds, log_steps - 1e-9 * np.arange(len(_FORMATS))[:, None], -np.inf)
    own = ranked.argmax(axis=1)  # each sample's coarsest
    is_fine = (np.exp(ranked.max(axis=1)) <= _FINE * spreads) | (own == _FORMATS.index("float32"))
    is_usable = is_fine & holds[[[0], [1]], own, columns] & ~holds[[[1], [0]], own, columns]
    side = np.where(is_usable, ranked.max(axis=1), -np.inf).argmax(axis=0)
    return side, np.where(is_usable.any(axis=0), own[side, columns], _NONE)


def _spreads(ascending: Floats) -> Floats:
    """Near the standard deviation, down the first axis."""
    quarter = len(ascending) // 4
    inner = (ascending[-1 - quarter] - ascending[quarter]) / 1.35
    return np.asarray(np.where(inner > 0, inner, (ascending[-1] - ascending[0]) / 4))


def _rounded(values: Floats, number: int) -> tuple[Floats, bool]:
    """To one of the formats; and whether they were of it already."""
    rounded, holds = np.empty(len(values)), True
    for chunk in row_chunks(len(values), len(_FORMATS)):
        scales = _scales(values[chunk])
        rounded[chunk] = np.rint(values[chunk] * scales[number]) / scales[number]
        holds &= bool(_holds(values[chunk], scales)[number])
    return rounded, holds


def _match_column(values: Floats, split: int, is_single: bool, names: tuple[str, str]) -> str | None:
    """Of finite values, in place. Returns a note, with a gap for the column's name."""
    parts = values[:split], values[split:]
    distinct = [np.unique(own) for own in parts]
    tried = (own[spread(len(own), _TRIED_DISTINCT), None] for own in distinct)
    spreads = _spreads(np.sort(values[spread(len(values), _PROBE_VALUES)])[:, None])
    (side,), (number,) = _coarser(next(tried), next(tried), spreads)
    if number != _NONE and len(parts[side]) >= _FEWEST_CHANGED and max(-values.min(), values.max()) < 1e290:
        (coarse, holds), (fine, _) = (_rounded(parts[own], number) for own in (side, 1 - side))
        changes = np.abs(fine - parts[1 - side])
        # No test sees tiny steps, except by the ties that they make.
        shows = changes.max() > _NEGLIGIBLE * spreads[0] or len(distinct[side]) < _FEW_TIES * len(coarse)
        if holds and shows and np.count_nonzero(changes) >= _FEWEST_CHANGED:
            parts[side][:], parts[1 - side][:] = coarse, fine
            return _rounding_note(names, side, _FORMATS[number])
    return MERGED if merge_near_ties(values, is_single) else None


def _rounding_note(names: tuple[str, str], side: int, format_name: str) -> str:
    coarse, fine = (names[own].replace("{", "{{").replace("}", "}}") for own in (side, 1 - side))
    return f"{fine} was rounded to {format_name}, the precision of {coarse}, in {{}}."


def _narrowed(samples: list[Array], notes: dict[str, list[int]], names: tuple[str, str]) -> None:
    """Where one sample is of a narrower type of float, rounds the other to that, as far as it reaches."""
    widths = [own.itemsize if own.dtype.kind == "f" else 9 for own in samples]
    side = int(np.argmin(widths))
    narrow, wide = samples[side].dtype, samples[1 - side]
    if widths[0] == widths[1] or widths[side] > 4 or wide.dtype.kind == "b":
        return
    copy, is_changed = None, np.zeros(wide[0].size, np.bool_)
    for chunk in released_chunks(wide):
        with np.errstate(over="ignore"):
            rounded = wide[chunk].astype(narrow)
        if (changed := np.isfinite(rounded) & (rounded != wide[chunk])).any():
            copy = scratch_copy(wide, common_type(samples)) if copy is None else copy
            copy[chunk][changed] = rounded[changed]
            is_changed |= changed.reshape(len(changed), -1).any(axis=0)
    if copy is not None:
        samples[1 - side] = copy
        notes[_rounding_note(names, side, narrow.name)] += np.flatnonzero(is_changed).tolist()


def _suspect_columns(samples: Sequence[Array], extremes: Sequence[Array]) -> Ints:
    """From a few rows and each column's extremes, which spares nearly all columns a closer look."""
    columns, found = samples[0][0].size, []
    rows = max(_FEWEST_PROBE_ROWS, _PROBE_VALUES // columns)
    probes = [
        np.concatenate([own[spread(len(own), rows)].reshape(-1, columns), ends])
        for own, ends in zip(samples, extremes, strict=True)
    ]
    for chunk in row_chunks(columns, 2 * _TRIED_VALUES * len(_FORMATS)):
        x, y = (np.sort(own[:, chunk].T.astype(np.float64)).T for own in probes)
        pooled = np.sort(np.concatenate([x.T, y.T], axis=1)).T
        numbers = _coarser(
            x[spread(len(x), _TRIED_VALUES)], y[spread(len(y), _TRIED_VALUES)], _spreads(pooled)
        )[1]
        found.append(chunk.start + np.flatnonzero((numbers != _NONE) | may_have_near_ties(pooled)))
    return np.concatenate(found)


def match_precision(
    x: Array, y: Array, names: tuple[str, str] = ("x", "y"), extremes: Sequence[Array] | None = None
) -> tuple[list[Array], dict[str, list[int]]]:
    """Of two finite arrays, which are left as they are. Also returns notes, and the columns of each."""
    samples, notes = [x, y], defaultdict[str, list[int]](list)
    _narrowed(samples, notes, names)
    if (dtype := common_type(samples)).kind != "f" or dtype.itemsize > 8:
        return samples, notes
    if notes or extremes is None:
        extremes = [column_extremes(own) for own in samples]
    is_copied = False
    for column in _suspect_columns(samples, extremes).tolist():
        places = [
            (slice(None), *np.unravel_index(column, own.shape[1:])) if own.ndim > 1 else ...
            for own in samples
        ]
        values = np.concatenate([own[at] for own, at in zip(samples, places, strict=True)], dtype=np.float64)
        if message := _match_column(values, len(x), np.float32 in (x.dtype, y.dtype), names):
            if not is_copied:
                samples, is_copied = [scratch_copy(own, dtype) for own in samples], True
            samples[0][places[0]], samples[1][places[1]] = values[: len(x)], values[len(x) :]
            notes[message].append(column)
    return samples, notes
