"""Small changes that may make valid native arguments invalid."""

import math

import numpy as np

HUGE = (2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**40, 2**62, 2**63 - 1, 2**64 - 1, -(2**31), -(2**63))
_ODD_FLOATS = (
    math.nan,
    math.inf,
    -math.inf,
    0.0,
    -0.0,
    -1.0,
    5e-324,
    1e-40,
    1e30,
    3.4e38,
    1e39,
    1e199,
    -1e308,
)
_DTYPES = ("?", "u1", "i1", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", ">f8", ">u8", "c16", "O", "U1")


def spoilt(case, arguments):
    arguments = list(arguments)
    if case.chance(0.15):
        return _resized_together(case, arguments)
    for _ in range(case.pick(1, 1, 1, 2, 3)):
        place = case.number(0, len(arguments) - 1)
        arguments[place] = _spoil(case, arguments[place])
    return arguments


def _resized_together(case, arguments):
    """So that they still agree with each other, and get past the checks that they do."""
    arrays = [argument for argument in arguments if isinstance(argument, np.ndarray)]
    lengths = [length for array in arrays for length in array.shape] or [1]
    old = {case.pick(*lengths) for _ in range(case.pick(1, 1, 2, 4))}
    new = case.pick(0, 0, 1, min(old) + 1)

    def resized(value):
        if isinstance(value, np.ndarray):
            return np.resize(value, [new if length in old else length for length in value.shape]).copy()
        return new if type(value) is int and value in old else value

    return list(map(resized, arguments))


def _spoil(case, value):
    if case.chance(0.03):
        return case.pick(None, "1", 1.5, 1, (), np.zeros(()))
    match value:
        case bool():
            return not value
        case int():
            return _odd_integer(case, value)
        case float():
            return case.pick(*_ODD_FLOATS, value * 2, -value)
        case np.ndarray():
            with np.errstate(all="ignore"):
                return case.pick(_revalued, _revalued, _reshaped, _rearranged)(case, value)
        case dict():
            return dict(item for item in _spoil_items(case, value.items()) if _is_entry(item))
        case list() | tuple():
            return type(value)(_spoil_items(case, value))
    return value


def _is_entry(item):
    return isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], int)


def _spoil_items(case, items):
    items = list(items)
    if not items or case.chance(0.15):
        return case.pick([], items[1:], items[::-1], items * 2)
    place = case.number(0, len(items) - 1)
    items[place] = _spoil(case, items[place])
    return items


def _odd_integer(case, value):
    near = (
        0,
        1,
        -1,
        value - 1,
        value + 1,
        value + 16,
        value + 64,
        value + 512,
        2 * value,
        value // 2,
        -value,
    )
    return case.pick(*(near if case.chance(0.6) else HUGE))


def _revalued(case, array):
    array = array.copy()
    if not array.size or array.dtype.kind not in "fiu":
        return array
    for _ in range(case.pick(1, 1, 3)):
        if array.dtype.kind == "f":
            value = case.pick(*_ODD_FLOATS)
        else:
            value = np.uint64(_odd_integer(case, int(array.max())) % 2**64).astype(array.dtype)
        places = case.pick(0, -1, case.number(0, array.size - 1), slice(None, None, case.number(1, 5)))
        array.flat[places] = value
    return array


def _reshaped(case, array):
    if not array.ndim or case.chance(0.3):
        return case.pick(array.ravel(), array[None], array[..., None], array.T).copy()
    shape = list(array.shape)
    axis = case.number(0, array.ndim - 1)
    shape[axis] = case.pick(0, 1, max(0, shape[axis] - 1), shape[axis] + 1, 2 * shape[axis])
    return np.resize(array, shape).copy()


def _rearranged(case, array):
    """The same shape, in another type or layout."""
    if not array.size or not array.ndim or array.dtype.kind not in "fiu":
        return array
    if case.chance(0.4):
        return array.astype(case.pick(*_DTYPES))
    unaligned = np.frombuffer(bytearray(b"\0" + array.tobytes()), array.dtype, offset=1).reshape(array.shape)
    return case.pick(
        unaligned,
        np.asfortranarray(array),
        array[::-1].copy()[::-1],
        np.repeat(array, 2, axis=-1)[..., ::2],
        np.broadcast_to(array[:1].copy(), array.shape),
        np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape),  # read-only
    )
