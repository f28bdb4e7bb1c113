"""One case of a driver: its random choices, and its native calls, whose arguments may be spoilt."""

import contextlib
import dis
import functools
import os
import tempfile
import zlib
from pathlib import Path

import numpy as np

import flashmmd as fm
from flashmmd import _cpu

from .spoiling import spoilt

_REFUSALS = (ValueError, TypeError, MemoryError, OverflowError)
_NEVER_WRITTEN = b"\xbe" * 8  # what AddressSanitizer fills fresh memory with


class _Finished(Exception):
    """The arguments were spoilt, so there is no right answer to check."""


class Case:
    def __init__(self, seed, spoils):
        self.rng = np.random.default_rng(seed)
        self.called = set()
        self._spoils, self._is_spoilt = spoils, False

    def chance(self, probability=0.5):
        return bool(self.rng.random() < probability)

    def number(self, least, most):
        return int(self.rng.integers(least, most, endpoint=True, dtype=np.uint64 if most >> 63 else np.int64))

    def pick(self, *options):
        return options[self.number(0, len(options) - 1)]

    def size(self, most, least=1):
        """Mostly small, and often beside a power of two, where tiles and vectors end."""
        size = round(2 ** self.rng.uniform(0, np.log2(most)))
        if self.chance(0.4):
            size = 2 ** size.bit_length() + self.number(-1, 1)
        return max(least, min(size, most))

    @functools.cached_property
    def _isa(self):
        return self.pick(*_cpu.instruction_sets())

    def runner(self):
        return _cpu.Runner(self._isa, self.pick(1, 1, 2, 3, 7), None)

    def run(self, name, *arguments, goes_on=False):
        """A method of Runner. Its arrays must not depend on the thread count."""
        result = self.call(self.runner(), name, *arguments, goes_on=goes_on)
        if not self._is_spoilt and _arrays_in(result) and self.chance(0.3):
            np.testing.assert_equal(getattr(self.runner(), name)(*arguments), result)
        return result

    def call(self, owner, name, *arguments, goes_on=False):
        """Valid arguments must be accepted. After spoilt ones the case ends, unless it `goes_on`."""
        self.called.add(name if owner is _cpu else f"{type(owner).__name__}.{name}")
        if arguments and self._spoils and self.chance(0.3 if goes_on else 0.7):
            arguments, self._is_spoilt = spoilt(self, arguments), True
        try:
            member = getattr(owner, name)
            result = member(*arguments) if callable(member) else member
        except _REFUSALS:
            if self._is_spoilt:
                raise _Finished from None
            raise
        for array in _arrays_in(result):
            assert _NEVER_WRITTEN not in array.ravel()[: 1 << 17].tobytes(), "unwritten memory was returned"
        if self._is_spoilt and not goes_on:
            raise _Finished
        return result


def _arrays_in(result):
    parts = result if isinstance(result, tuple) else [result]
    return [part for part in parts if isinstance(part, np.ndarray)]


def run_case(driver, seed, number, spoils=True):
    case = Case([seed, number, zlib.crc32(driver.__name__.encode())], spoils)
    with contextlib.suppress(_Finished):
        driver(case)
    return case


@contextlib.contextmanager
def in_empty_folder():
    before = os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            yield
        finally:
            os.chdir(before)


@contextlib.contextmanager
def refusals_allowed(*kinds):
    """Only those that the package words itself: one that escapes from a library names no cause or remedy."""
    try:
        yield
    except kinds as error:
        last = error.__traceback__
        while last.tb_next:
            last = last.tb_next
        code = last.tb_frame.f_code
        is_ours = Path(fm.__file__).parent in Path(code.co_filename).parents
        if not is_ours or dis.opname[code.co_code[last.tb_lasti]] != "RAISE_VARARGS":
            raise
