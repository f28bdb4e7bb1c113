"""DLPack capsules with odd fields. Only their description is read, so no data stands behind them."""

import ctypes as c
import math
import struct

import numpy as np

_DATA = 1 << 20
_TYPES = [(code, bits) for code in (0, 1, 6) for bits in (8, 16, 32, 64)] + [
    (2, 16),
    (2, 32),
    (2, 64),
    (4, 16),
]
_Deleter = c.CFUNCTYPE(None, c.c_void_p)
_new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(("PyCapsule_New", c.pythonapi))


def dlpack_capsules(case):
    from flashmmd import _dlpack_probe  # only the sanitizer build has it

    def mostly(usual, *odd):
        return case.pick(*odd) if case.chance(0.07) else usual

    axes = mostly(case.size(8), 0, -1, 9, 2**31 - 1)
    lengths = [mostly(case.size(50), 0, -1, 2**32, 2**62, -(2**63)) for _ in range(min(axes, 9))]
    shape = np.array(lengths, np.int64)
    strides = case.pick(None, case.rng.integers(-99, 99, len(shape)))
    place, (code, bits) = (
        mostly((2, 0), (1, 0), (2, 1), (13, 5)),
        mostly(case.pick(*_TYPES), (5, 64), (2, 8), (9, 0)),
    )
    lanes, major, offset, as_row = mostly(1, 0, 4), mostly(1, 0, 2), 8 * case.size(99), case.chance()
    pointers = mostly(shape.ctypes.data, 0), 0 if strides is None else strides.ctypes.data
    tensor = struct.pack("PiiiBBHPPQ", _DATA, *place, axes, code, bits, lanes, *pointers, offset)

    deleted = []
    deleter = _Deleter(deleted.append)
    deleter_address = mostly(c.cast(deleter, c.c_void_p).value, 0)
    name = mostly(case.pick(b"dltensor", b"dltensor_versioned"), b"used_dltensor", None)
    if name == b"dltensor_versioned":
        managed = struct.pack("IIPPQ", major, 0, 0, deleter_address, 0) + tensor
    else:
        managed, major = tensor + struct.pack("PP", 0, deleter_address), 1
    memory = np.frombuffer(managed, np.uint64).copy()
    capsule = _new_capsule(memory.ctypes.data, name, None)

    is_unused = name in (b"dltensor", b"dltensor_versioned")
    is_readable = is_unused and major == lanes == 1 and place in ((2, 0), (13, 5)) and (code, bits) in _TYPES
    has_shape = 1 <= axes <= 8 and pointers[0] and min(lengths) >= 0
    is_valid = is_readable and has_shape and math.prod(filter(None, lengths)) < 2**63
    try:
        found = _dlpack_probe.read(capsule, 0, as_row)
    except (ValueError, TypeError):
        assert not is_valid
    else:
        assert is_valid
        steps = (
            [math.prod(lengths[axis + 1 :]) for axis in range(axes)] if strides is None else strides.tolist()
        )
        if as_row and axes == 1:
            lengths, steps = [1, *lengths], [0, *steps]
        assert found == (_DATA + offset, lengths, steps, lengths[0], math.prod(lengths[1:]))
    assert deleted == [memory.ctypes.data] * bool(is_unused and deleter_address)


DRIVERS = [dlpack_capsules]
