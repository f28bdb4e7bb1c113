"""Reads the labels that `strata=` and `groups=` take."""

import datetime
import numbers
from collections.abc import Hashable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._base.gpu import host_copy, host_items
from .._base.types import Array, Ints

_Column: TypeAlias = ArrayLike | Sequence[Hashable]
DesignLabels: TypeAlias = _Column | tuple[_Column, _Column] | None

_FORMS = "a pair (labels for x, labels for y), or one array over the rows of x and then y"


@dataclass(frozen=True)
class RowLabels:
    codes: Ints  # This has a code for each row of x stacked on y.
    names: list[Any]  # This has the label of each code.

    def name_at(self, row: int) -> str:
        return _shown(self.names[self.codes[row]])


def _shown(label: Any) -> str:
    return repr(str(label)) if isinstance(label, str) else str(label)


def _is_sequence(value: Any) -> bool:
    is_sized = hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0
    return is_sized and not isinstance(value, str | bytes | Mapping | Set)


def _as_column(value: Any, name: str) -> Array:
    if isinstance(value, list | tuple):  # NumPy would turn [1, "1"] into text.
        column = np.fromiter(host_items(value), object, len(value))
    elif hasattr(value, "__dlpack_device__") and not isinstance(value, np.ndarray):
        column = np.asarray(host_copy(value))
    elif isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        column = np.array(value.tolist(), object)
    elif hasattr(value, "to_pylist") and getattr(value, "null_count", False):  # Arrow can hide nulls.
        column = np.fromiter(value.to_pylist(), object, len(value))
    else:
        column = np.asarray(value)
    if column.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"{name} has shape {column.shape}, but each row needs one label. Join several columns into one."
        )
    return column.reshape(-1)


def _columns(value: Any, option: str, sizes: tuple[int, ...]) -> dict[str, Array]:
    if not _is_sequence(value):
        hint = " Only AnnData, and tables in compare, can name a column." if isinstance(value, str) else ""
        raise TypeError(f"{option} must be {_FORMS}, not {type(value).__name__}.{hint}")
    m, n = sizes
    # There are at least four rows, so two entries can only be a pair.
    if len(value) == 2 and all(map(_is_sequence, value)):
        names = [f"{option} for x", f"{option} for y"]
        columns = {name: _as_column(part, name) for name, part in zip(names, value, strict=True)}
        if (lengths := tuple(map(len, columns.values()))) != sizes:
            raise ValueError(
                f"{option} has {lengths[0]} labels for x and {lengths[1]} for y, but x has {m} rows and y "
                f"has {n}. Give one label per row."
            )
        return columns
    if len(value) != m + n:
        raise ValueError(f"{option} has {len(value)} labels, but x and y have {m} + {n} rows. Pass {_FORMS}.")
    return {option: _as_column(value, option)}


def _distinct(column: Array, name: str) -> tuple[list[Any], Ints]:
    if column.dtype.kind in "biufUSMm":
        values, codes = np.unique(column, return_inverse=True)
        return list(values) if column.dtype.kind in "Mm" else values.tolist(), codes
    seen: dict[Any, int] = {}
    for row, label in enumerate(labels := column.tolist()):
        if _is_sequence(label) or not isinstance(label, Hashable):
            raise TypeError(
                f"{name} has {label!r} at row {row}, but each row needs one label, such as a number, a "
                "string or a date. Join several into one string."
            )
        seen.setdefault(label, len(seen))
    return list(seen), np.array([seen[label] for label in labels])


def _is_missing(label: Any) -> bool:
    if isinstance(label, str):
        return not label.strip()
    return label is None or type(label).__name__ == "NAType" or bool(label != label)


def _nanoseconds(time: Any) -> int:
    """Return a date or a duration as an integer. Equal ones need not compare equal across libraries."""
    if hasattr(time, "to_numpy"):
        time = time.to_numpy()
    elif isinstance(time, datetime.datetime) and time.tzinfo is not None:
        time = np.datetime64(time.astimezone(datetime.timezone.utc).replace(tzinfo=None))
    elif isinstance(time, datetime.date | datetime.timedelta):
        time = np.datetime64(time) if isinstance(time, datetime.date) else np.timedelta64(time)
    if np.datetime_data(time.dtype)[0] == "ns":
        return int(time.astype(np.int64))
    return 1000 * int(time.astype(f"{time.dtype.kind}8[us]").astype(np.int64))


def _kind_and_key(label: Any) -> tuple[str, Hashable]:
    if isinstance(label, str):
        return "text", label
    if isinstance(label, datetime.date | np.datetime64):
        return "dates", _nanoseconds(label)
    if isinstance(label, datetime.timedelta | np.timedelta64):
        return "durations", _nanoseconds(label)
    if isinstance(label, numbers.Number | np.bool_):
        return "numbers", label.item() if isinstance(label, np.generic) else label
    return type(label).__name__, label


def read_labels(value: Any, option: str, sizes: tuple[int, ...]) -> RowLabels:
    if isinstance(value, RowLabels):
        return value
    code_of: dict[Hashable, int] = {}
    examples: dict[str, Any] = {}
    names: list[Any] = []
    codes = []
    for name, column in _columns(value, option, sizes).items():
        labels, codes_here = _distinct(column, name)
        shared_codes = np.empty(len(labels), np.int64)
        for code, label in enumerate(labels):
            if _is_missing(label):
                raise ValueError(
                    f"{name} has no label at row {np.argmax(codes_here == code)}. Give every row a label, "
                    "or remove those without one."
                )
            kind, key = _kind_and_key(label)
            examples.setdefault(kind, label)
            if key not in code_of:
                code_of[key] = len(names)
                names.append(label)
            shared_codes[code] = code_of[key]
        codes.append(shared_codes[codes_here])
    if len(examples) > 1:
        mix = " and ".join(f"{kind} (such as {_shown(label)})" for kind, label in examples.items())
        raise TypeError(f"{option} mixes {mix}, so it is unclear which are equal. Convert them to one type.")
    return RowLabels(np.concatenate(codes), names)
