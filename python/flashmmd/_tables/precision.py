"""Brings two samples' numbers to one precision, as 0.1 in float32 would otherwise differ from 0.1."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from .._base.arrays import column_extremes, common_type, released_chunks, row_chunks, slices
from .._base.scratch import scratch_copy
from .._base.sparse import SparseColumn, SparseRows, columns_at, halves
from .._base.types import Array, Bools, Floats, Ints
from .._units.serial import spread
from .near_ties import may_have_near_ties, merge_near_ties

# A format is a number of decimals, of significant digits, or of bits.
_DECIMALS = np.arange(9)
_DIGITS = np.arange(3, 7)
_BITS = np.array([8, 11, 24])
_FORMATS = (
    "whole numbers",
    *(f"{count} decimal{'s' * (count > 1)}" for count in _DECIMALS[1:].tolist()),
    *(f"{count} significant digits" for count in _DIGITS),
    *("bfloat16", "float16", "float32"),
)
_NO_FORMAT = len(_FORMATS)
_FINE = 0.15  # Rounding in steps above this share of a column's spread changes its distribution.
_NEGLIGIBLE = 1e-4  # No test sees steps below this share of the spread, except by the ties that they make.
_FEW_TIES = 0.8  # Those ties do not show either while this share of the values stays distinct.
_FEWEST_CHANGED = 8  # Fewer values could fit a format by chance.
_PROBE_VALUES = 4096  # A first look at all columns reads about this many values, from at least 32 rows.
_PROBE_COLUMNS = 1 << 14  # It makes this many sparse columns dense at a time.
_TRIED_VALUES = 10  # It tries the formats on this many values of each sample.
_TRIED_DISTINCT = 1024  # A closer look tries them on this many.


def _scales(values: Floats) -> Floats:
    """Return for each format the factors that turn values of that format into whole numbers."""
    size = np.clip(np.where(values == 0, 1, np.abs(values)), 1e-290, 1e290)
    shape = (-1,) + (1,) * values.ndim
    decimals = 10.0 ** _DECIMALS.reshape(shape) * np.ones(values.shape)
    digits = 10.0 ** _DIGITS.reshape(shape) * 10.0 ** (-1 - np.floor(np.log10(size)))
    return np.concatenate([decimals, digits, 2.0 ** _BITS.reshape(shape) * np.ldexp(1.0, -np.frexp(size)[1])])


def _holds(values: Floats, scales: Floats) -> Bools:
    """Return which formats hold every value along the first axis. A decimal may have been through float32."""
    scaled = np.abs(np.clip(values, -1e290, 1e290) * scales)
    slack = np.maximum(np.minimum(scaled * 2.0**-23, 0.01), scaled * 1e-15)
    slack[-len(_BITS) :] = 0
    return np.asarray((np.abs(scaled - np.rint(scaled)) <= slack).all(axis=1))


def _coarser(x: Floats, y: Floats, spreads: Floats) -> tuple[Ints, Ints]:
    """Return for each column the sample that is held less precisely, and its format, or _NO_FORMAT."""
    fits, steps, columns = [], [], np.arange(x.shape[1])
    for values in (x, y):
        fits.append(_holds(values, scales := _scales(values)))
        steps.append(-(np.log(scales) * (values != 0)).sum(1) / np.maximum(np.count_nonzero(values, 0), 1))
    holds = np.array(fits)
    # Of two formats with equal steps, the first is the plainer.
    log_steps = np.where(holds, np.array(steps) - 1e-9 * np.arange(len(_FORMATS))[:, None], -np.inf)
    coarsest, log_step = log_steps.argmax(axis=1), log_steps.max(axis=1)
    is_fine = (np.exp(log_step) <= _FINE * spreads) | (coarsest == _FORMATS.index("float32"))
    is_usable = is_fine & holds[[[0], [1]], coarsest, columns] & ~holds[[[1], [0]], coarsest, columns]
    side = np.where(is_usable, log_step, -np.inf).argmax(axis=0)
    return side, np.where(is_usable.any(axis=0), coarsest[side, columns], _NO_FORMAT)


def _spreads(ascending: Floats) -> Floats:
    """Return a robust standard deviation of each column."""
    quarter = len(ascending) // 4
    inner = (ascending[-1 - quarter] - ascending[quarter]) / 1.35
    return np.asarray(np.where(inner > 0, inner, (ascending[-1] - ascending[0]) / 4))


def _rounded(values: Floats, format_: int) -> tuple[Floats, bool]:
    """Return the values rounded to a format, and whether they were of that format already."""
    rounded, holds = np.empty(len(values)), True
    for chunk in row_chunks(len(values), len(_FORMATS)):
        scales = _scales(values[chunk])
        rounded[chunk] = np.rint(values[chunk] * scales[format_]) / scales[format_]
        holds &= bool(_holds(values[chunk], scales)[format_])
    return rounded, holds


def _match_column(values: Floats, split: int, is_single: bool, names: tuple[str, str]) -> str | None:
    """Round finite values in place. Return a note with a gap for the column's name, if any changed."""
    parts = values[:split], values[split:]
    distinct = [np.unique(part) for part in parts]
    tried = (part[spread(len(part), _TRIED_DISTINCT), None] for part in distinct)
    spreads = _spreads(np.sort(values[spread(len(values), _PROBE_VALUES)])[:, None])
    (side,), (format_,) = _coarser(next(tried), next(tried), spreads)
    has_format = format_ != _NO_FORMAT and len(parts[side]) >= _FEWEST_CHANGED
    if has_format and max(-values.min(), values.max()) < 1e290:
        (coarse, holds), (fine, _) = (_rounded(parts[k], format_) for k in (side, 1 - side))
        changes = np.abs(fine - parts[1 - side])
        shows = changes.max() > _NEGLIGIBLE * spreads[0] or len(distinct[side]) < _FEW_TIES * len(coarse)
        if holds and shows and np.count_nonzero(changes) >= _FEWEST_CHANGED:
            parts[side][:], parts[1 - side][:] = coarse, fine
            return _rounding_note(names, side, _FORMATS[format_])
    merged = "Repeated values that differ only by rounding were made equal in {}."
    return merged if merge_near_ties(values, is_single) else None


def _rounding_note(names: tuple[str, str], side: int, format_name: str) -> str:
    coarse, fine = (names[k].replace("{", "{{").replace("}", "}}") for k in (side, 1 - side))
    return f"{fine} was rounded to {format_name}, the precision of {coarse}, in {{}}."


def _narrow(samples: list[Array], notes: dict[str, list[int]], names: tuple[str, str]) -> None:
    """If one sample has a narrower type of float, round the other to it wherever that does not overflow."""
    widths = [part.itemsize if part.dtype.kind == "f" else 9 for part in samples]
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
    """Return the columns that deserve a closer look, judged from a few rows and their extremes."""
    columns, suspects = samples[0][0].size, []
    rows = max(32, _PROBE_VALUES // columns)
    probes = [
        np.concatenate([part[spread(len(part), rows)].reshape(-1, columns), ends])
        for part, ends in zip(samples, extremes, strict=True)
    ]
    for chunk in row_chunks(columns, 2 * _TRIED_VALUES * len(_FORMATS)):
        x, y = (np.sort(part[:, chunk].T.astype(np.float64)).T for part in probes)
        pooled = np.sort(np.concatenate([x.T, y.T], axis=1)).T
        x, y = x[spread(len(x), _TRIED_VALUES)], y[spread(len(y), _TRIED_VALUES)]
        formats = _coarser(x, y, _spreads(pooled))[1]
        suspects.append(chunk.start + np.flatnonzero((formats != _NO_FORMAT) | may_have_near_ties(pooled)))
    return np.concatenate(suspects)


def _match_sparse(parts: list[Any], names: tuple[str, str]) -> tuple[list[Array], dict[str, list[int]]]:
    """Do the same to the stored values of sparse rows. Zero is exact in every format."""
    notes, is_single = defaultdict[str, list[int]](list), np.float32 in (parts[0].dtype, parts[1].dtype)
    stored = [part.stored_values[:, None] for part in parts]
    if all(map(len, stored)):
        _narrow(stored, notes, names)
    for side, (part, values) in enumerate(zip(parts, stored, strict=True)):
        if notes and (is_changed := values[:, 0] != part.stored_values).any():
            notes[next(iter(notes))] = np.unique(part.matrix.indices[is_changed]).tolist()
            parts[side] = part.with_values(values[:, 0])
    if (dtype := common_type(parts)).kind != "f" or dtype.itemsize > 8:
        return parts, notes
    filled = np.flatnonzero(parts[0].column_counts + parts[1].column_counts >= _FEWEST_CHANGED)
    suspects = []
    for chunk in slices(len(filled), _PROBE_COLUMNS):
        some = [columns_at(part, filled[chunk]) for part in parts]
        suspects += filled[chunk][_suspect_columns(some, list(map(column_extremes, some)))].tolist()
    if not suspects:
        return parts, notes
    pooled, split, is_matched = SparseRows.stacked(parts, dtype), len(parts[0]), False
    matrix = pooled.by_column
    for column in suspects:
        values = np.asarray(SparseColumn(pooled, column), np.float64)
        if message := _match_column(values, split, is_single, names):
            places, is_matched = slice(*matrix.indptr[column : column + 2]), True
            matrix.data[places] = values[matrix.indices[places]]
            notes[message].append(column)
    return halves(SparseRows(matrix), split) if is_matched else parts, notes


def match_precision(
    x: Array, y: Array, names: tuple[str, str] = ("x", "y"), extremes: Sequence[Array] | None = None
) -> tuple[list[Array], dict[str, list[int]]]:
    """Return two finite arrays at one precision, copied if they change, and notes with their columns."""
    if isinstance(x, SparseRows):
        return _match_sparse([x, cast(SparseRows, y)], names)
    samples, notes = [x, y], defaultdict[str, list[int]](list)
    _narrow(samples, notes, names)
    if (dtype := common_type(samples)).kind != "f" or dtype.itemsize > 8:
        return samples, notes
    if notes or extremes is None:
        extremes = [column_extremes(part) for part in samples]
    is_copied = False
    for column in _suspect_columns(samples, extremes).tolist():
        in_x, in_y = ((slice(None), *np.unravel_index(column, part.shape[1:])) for part in samples)
        values = np.concatenate([samples[0][in_x], samples[1][in_y]], dtype=np.float64)
        if message := _match_column(values, len(x), np.float32 in (x.dtype, y.dtype), names):
            if not is_copied:
                samples, is_copied = [scratch_copy(part, dtype) for part in samples], True
            samples[0][in_x], samples[1][in_y] = values[: len(x)], values[len(x) :]
            notes[message].append(column)
    return samples, notes
