"""Reads one column of one table into a form that is the same for every library."""

import datetime
import decimal
import math
import numbers
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from .._base.arrays import LARGEST_EXACT_INTEGER, LARGEST_VALUE
from .._base.scratch import ColumnStore
from .._base.types import Array, Bools, Floats
from .table import Clock

Family: TypeAlias = Literal["empty", "number", "boolean", "category", "vector"] | Clock

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9, "ps": 10**12, "fs": 10**15, "as": 10**18}
_MISSING_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}
_EPOCH = datetime.datetime(1970, 1, 1)
_COMPLEX = "holds complex numbers. Put the real and imaginary parts in separate columns"


class UnusableCells(Exception):
    """Completes the sentence "Column 'a' of x ...", for a caller who knows those names."""

    def __init__(self, complaint: str, error: type[Exception] = TypeError) -> None:
        super().__init__(complaint)
        self.error = error


@dataclass(frozen=True)
class Cells:
    family: Family
    values: Floats  # Time is in seconds, a category is a position in `levels`, and a missing cell is NaN.
    remainders: Floats | None = None  # These are the last digits, or parts of a second, that `values` lacks.
    levels: tuple[str, ...] = ()  # They are in any order, and each is used.
    elements: tuple["Cells", ...] = ()  # Only a vector has these.
    float_type: type = np.float64  # The table held its numbers in this type.
    is_text: bool = False  # The category was text, and not of a categorical type.
    is_mixed: bool = False  # The category's cells were of several types.


def empty(rows: int) -> Cells:
    return Cells("empty", np.full(rows, np.nan))


def from_codes(codes: Array, labels: Sequence[Any], is_text: bool = False) -> Cells:
    """Return a category from positions in `labels`. Negative ones are missing."""
    used = np.flatnonzero(np.bincount(codes[codes >= 0], minlength=len(labels))).tolist()
    texts = {code: _text(labels[code]) for code in used if not _is_missing(labels[code])}
    if not texts:
        return empty(len(codes))
    positions = {text: position for position, text in enumerate(dict.fromkeys(texts.values()))}
    recoded = np.full(len(labels) + 1, np.nan)
    recoded[list(texts)] = [positions[text] for text in texts.values()]
    return Cells("category", recoded[codes], levels=tuple(positions), is_text=is_text)


def from_ticks(clock: Clock, ticks: Array, unit: str, missing: Bools) -> Cells:
    """Return times from integers that count `unit`s."""
    if missing.all():
        return empty(len(ticks))
    seconds, rest = np.divmod(np.where(missing, 0, ticks).astype(np.int64), _TICKS_PER_SECOND[unit])
    return Cells(clock, np.where(missing, np.nan, seconds), rest / _TICKS_PER_SECOND[unit])


def from_numpy(array: Array, missing: Bools | None = None) -> Cells:
    if isinstance(array, np.ma.MaskedArray):
        array, missing = array.data, np.ma.getmaskarray(array)
    if missing is None:
        missing = np.broadcast_to(False, array.shape)
    if array.ndim > 1:
        return _from_matrix(array, missing)
    kind = array.dtype.kind
    if kind == "c":
        raise UnusableCells(_COMPLEX)
    if kind in "biuf":
        return _from_reals(array, missing)
    if kind in "Mm":
        unit, step = np.datetime_data(array.dtype)
        if unit not in _TICKS_PER_SECOND or step != 1:
            unit = unit if unit in _TICKS_PER_SECOND else "s"
            array = array.astype(f"{kind}8[{unit}]")
        clock: Clock = "date" if kind == "M" else "duration"
        return from_ticks(clock, array.astype(np.int64), unit, missing | np.isnat(array))
    if array.dtype.names is not None:
        raise UnusableCells("holds nested records. Give each field a column of its own")
    items = array.tolist()
    for row in np.flatnonzero(missing):
        items[row] = None
    return from_objects(items)


def _from_matrix(array: Array, missing: Bools) -> Cells:
    if array.ndim > 2 or array.shape[1] == 0:
        raise UnusableCells(f"holds arrays of shape {array.shape[1:]}. Give each row one flat vector")
    store = ColumnStore(*array.shape)
    elements = tuple(replace(e, values=store.keep(e.values)) for e in map(from_numpy, array.T, missing.T))
    if any(element.family not in ("number", "boolean", "empty") for element in elements):
        raise UnusableCells("holds lists of things other than numbers. Give each cell a single value")
    return Cells("vector", np.zeros(len(array)), elements=elements)


def _from_reals(array: Array, missing: Bools) -> Cells:
    with np.errstate(over="ignore"):
        values = array.astype(np.float64)
    values[missing] = np.nan
    if np.isnan(values).all():
        return empty(len(array))
    if array.dtype.kind == "b":
        return Cells("boolean", values)
    magnitudes, remainders = np.abs(values), None
    if array.dtype.kind == "f":
        if (too_large := (magnitudes > LARGEST_VALUE) & np.isfinite(array)).any():
            raise _too_large(int(too_large.argmax()))
    elif (magnitudes >= LARGEST_EXACT_INTEGER).any():
        low = array % array.dtype.type(2048)  # What this leaves has at most 53 bits.
        remainders = np.where(missing, 0, ((array - low).astype(np.float64) - values) + low)
    is_narrow = array.dtype.kind == "f" and array.itemsize < 8
    return Cells("number", values, remainders, float_type=array.dtype.type if is_narrow else np.float64)


def _too_large(row: int) -> UnusableCells:
    return UnusableCells(
        f"has too large a value at row {row}. Rescale it to below {LARGEST_VALUE}", ValueError
    )


def from_objects(items: Sequence[Any]) -> Cells:
    types = set(map(type, items))
    if types <= {float, type(None)}:
        return from_numpy(np.array(items, np.float64))
    rows: Array = np.arange(len(items))
    present = items
    if not types <= {str, int, bool}:
        rows = np.flatnonzero(~np.fromiter(map(_is_missing, items), bool, len(items)))
        present = [items[row] for row in rows.tolist()]
        types = set(map(type, present))
    families = set(map(_family, types))
    if not families:
        return empty(len(items))
    if "complex" in families:
        raise UnusableCells(_COMPLEX)
    if families == {"vector"}:
        return _from_vectors(present, rows, len(items))
    if unusable := families & {"vector", "opaque"}:
        row = next(row for row in rows if _family(type(items[row])) in unusable)
        content = type(items[row]).__name__
        raise UnusableCells(f"holds a {content} at row {row}. Give each cell a single number, date or text")

    def with_gaps(cells: Any, fill: float) -> Floats:
        values = np.full(len(items), fill)
        values[rows] = cells
        return values

    if families == {"boolean"}:
        return Cells("boolean", with_gaps(present, np.nan))
    if families == {"number"}:
        values, remainders = _split_numbers(present, rows)
        return Cells("number", with_gaps(values, np.nan), with_gaps(remainders, 0.0))
    if len(families) == 1 and families != {"category"}:
        clock, seconds, parts = _split_times(present, rows)
        return Cells(clock, with_gaps(seconds, np.nan), with_gaps(parts, 0.0))
    texts = present if types == {str} else list(map(_text, present))
    positions = {text: position for position, text in enumerate(dict.fromkeys(texts))}
    codes = np.fromiter(map(positions.__getitem__, texts), np.int64, len(texts))
    values = with_gaps(codes, np.nan)
    return Cells("category", values, levels=tuple(positions), is_text=True, is_mixed=len(families) > 1)


def _is_missing(item: Any) -> bool:
    if isinstance(item, str):
        return False
    if isinstance(item, (float, np.floating, np.datetime64, np.timedelta64)):
        return bool(item != item)
    return item.is_nan() if isinstance(item, decimal.Decimal) else type(item).__name__ in _MISSING_TYPES


def _family(cell_type: type[Any]) -> str:
    # The order matters, as a bool and a timedelta64 are integers too.
    for family, types in (
        ("category", (str, bytes)),
        ("boolean", (bool, np.bool_)),
        ("duration", (datetime.timedelta, np.timedelta64)),
        ("date", (datetime.date, np.datetime64)),
        ("time of day", (datetime.time,)),
        ("number", (numbers.Real, decimal.Decimal)),
        ("complex", (numbers.Complex,)),
        ("vector", (list, tuple, np.ndarray)),
        ("opaque", (Mapping, Set)),
    ):
        if issubclass(cell_type, types):
            return family
    # The default text of an object is its address, and that of an array may be abridged.
    has_text = any({"__str__", "__repr__"} & vars(base).keys() for base in cell_type.__mro__[:-1])
    return "category" if has_text and not hasattr(cell_type, "__array__") else "opaque"


def _text(item: Any) -> str:
    if isinstance(item, bytes):
        return item.decode("utf-8", "backslashreplace")
    if isinstance(item, (float, np.floating)) and float(item).is_integer():
        return str(int(item))  # A missing cell often turns a column's 1 into 1.0.
    return str(item)


def _split_numbers(items: Sequence[Any], rows: Array) -> tuple[Floats, Floats]:
    try:
        values = np.array(items, np.float64)
    except OverflowError:
        raise _too_large(rows[[LARGEST_VALUE < abs(item) < math.inf for item in items]][0]) from None
    remainders = np.zeros(len(items))
    for index in np.flatnonzero(np.abs(values) >= LARGEST_EXACT_INTEGER).tolist():
        if abs(values[index]) <= LARGEST_VALUE:
            remainders[index] = int(items[index]) - int(values[index])
        elif abs(items[index]) != math.inf:
            raise _too_large(rows[index])
    return values, remainders


def _split_times(items: Sequence[Any], rows: Array) -> tuple[Clock, list[int], list[float]]:
    clocks, nanoseconds = zip(*map(_nanoseconds, items), strict=True)
    if len(set(clocks)) > 1:
        zoned, naive = (rows[clocks.index(clock)] for clock in ("zoned date", "date"))
        raise UnusableCells(f"has a time zone at row {zoned} but none at row {naive}. Give every cell one")
    return clocks[0], [n // 10**9 for n in nanoseconds], [n % 10**9 / 10**9 for n in nanoseconds]


def _nanoseconds(item: Any) -> tuple[Clock, int]:
    if isinstance(item, (np.datetime64, np.timedelta64)):
        whole = item.astype(f"{item.dtype.kind}8[s]")
        rest = int((item - whole).astype("m8[ns]").astype(np.int64))
        return "date" if item.dtype.kind == "M" else "duration", int(whole.astype(np.int64)) * 10**9 + rest
    if isinstance(item, datetime.timedelta):
        return "duration", _span_nanoseconds(item) + getattr(item, "nanoseconds", 0)  # Only pandas has those.
    days = 0 if isinstance(item, datetime.time) else item.toordinal() - _EPOCH.toordinal()
    if not isinstance(item, (datetime.time, datetime.datetime)):
        return "date", days * 86_400 * 10**9
    seconds = days * 86_400 + item.hour * 3_600 + item.minute * 60 + item.second
    offset = item.utcoffset()
    count = seconds * 10**9 + item.microsecond * 1000 + getattr(item, "nanosecond", 0)
    count -= 0 if offset is None else _span_nanoseconds(offset)
    if isinstance(item, datetime.time):
        return "time of day", count % (86_400 * 10**9)
    return "date" if offset is None else "zoned date", count


def _span_nanoseconds(span: datetime.timedelta) -> int:
    return ((span.days * 86_400 + span.seconds) * 10**6 + span.microseconds) * 1000


def _from_vectors(vectors: Sequence[Any], rows: Array, length: int) -> Cells:
    if any(getattr(vector, "ndim", 1) != 1 for vector in vectors):
        raise UnusableCells("holds arrays that are not vectors. Give each row one flat vector")
    width = len(vectors[0])
    for row, vector in zip(rows, vectors, strict=True):
        if len(vector) != width:
            raise UnusableCells(
                f"holds lists of different lengths ({width} at row {rows[0]}, {len(vector)} at row {row}). "
                "Give each cell a single value, or a vector of one length"
            )
    try:
        stacked = np.array(vectors)
    except ValueError:
        raise UnusableCells("holds nested lists. Give each row one flat vector") from None
    matrix, missing = np.zeros((length, *stacked.shape[1:]), stacked.dtype), np.ones((length, width), bool)
    matrix[rows], missing[rows] = stacked, False
    return _from_matrix(matrix, missing)
