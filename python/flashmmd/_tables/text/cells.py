"""One column of one file, as tidied text. A text that many rows share is looked at once."""

import re
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base.types import Bools, Ints
from ..._units.serial import spread
from .request import quoted
from .sheet import Sheet
from .spellings import DATE, MISSING, MISSING_VALUE, SAMPLED_CELLS

# Full-width forms and typographic signs. Not NFKC, which would read 10² as 102.
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x2212: ord("-")}
_SPACES = dict.fromkeys((0xA0, 0x2007, 0x2009, 0x202F, 0x3000), " ") | dict.fromkeys((0x200B, 0xFEFF), "")
# Spreadsheets curl quotes as they are typed.
_QUOTES = dict.fromkeys((0x2018, 0x2019), "'") | dict.fromkeys((0x201C, 0x201D), '"')
_TIDY = _SPACES | _QUOTES
_DIGITS_TO_ONES = bytes.maketrans(b"0123456789", b"1" * 10)
_DISTINCT_CELLS = 2000  # If this many first cells all differ, a search for repeats would not pay.
WAY_OUT = "Correct it, or name the column in --categorical or --drop."


class UnclearCell(ValueError):
    """A cell that keeps its column from being read as numbers or dates."""


def as_mask(booleans: Any) -> Bools:
    return np.asarray(booleans.to_numpy(zero_copy_only=False), dtype=bool)


def _changed(texts: Any, if_ascii: Callable[[Any], Any], otherwise: Callable[[str], str]) -> Any:
    if pc.all(pc.string_is_ascii(texts)).as_py():
        return if_ascii(texts)
    return pa.array(map(otherwise, texts.to_pylist()), texts.type)


def _tidied(text: str) -> str:
    return unicodedata.normalize("NFC", text).translate(_TIDY).strip()


@dataclass(frozen=True, eq=False)
class Cells:
    """Each mask has an entry for each of `texts`, not for each row."""

    sheet: Sheet
    position: int
    texts: Any  # This is an Arrow array of strings, without nulls.
    codes: Ints  # These are the positions of the rows' texts.

    @classmethod
    def of(cls, sheet: Sheet, position: int) -> "Cells":
        texts = sheet.texts(position)
        texts = (texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts).fill_null("")
        if len(texts[:_DISTINCT_CELLS].unique()) == _DISTINCT_CELLS:
            codes = np.arange(len(texts))
        else:
            encoded = texts.dictionary_encode()
            texts, codes = encoded.dictionary, encoded.indices.to_numpy()
        return cls(sheet, position, _changed(texts, pc.ascii_trim_whitespace, _tidied), codes)

    @property
    def name(self) -> str:
        return self.sheet.names[self.position]

    @cached_property
    def plain(self) -> Any:
        """In lower case, with ASCII digits and signs: the form in which values are recognised."""
        return _changed(self.texts, pc.ascii_lower, lambda text: text.translate(_TO_ASCII).lower())

    @cached_property
    def has_value(self) -> Bools:
        return ~self.among(MISSING_VALUE)

    @cached_property
    def has_text(self) -> Bools:
        # Nan and Nat are also names, and Na is sodium.
        is_name = pc.is_in(self.texts.filter(~self.has_value), pa.array(["Na", "Nan", "Nat"]))
        present = self.has_value.copy()
        present[~present] = as_mask(is_name) | ~_among(self.plain.filter(~present), MISSING)
        return present

    @cached_property
    def sample(self) -> list[str]:
        """The plain texts of rows from all over the file, which decide the column's kind."""
        codes = self.codes[self.has_value[self.codes]]
        return list(self.plain.take(codes[spread(len(codes), SAMPLED_CELLS)]).to_pylist())

    @cached_property
    def shapes(self) -> tuple[Any, Ints]:
        """The distinct forms of the plain texts with a 1 for each digit, and which of them each text has."""
        _, offsets, letters = self.plain.buffers()
        ones = pa.py_buffer(letters.to_pybytes().translate(_DIGITS_TO_ONES))
        texts = pa.Array.from_buffers(self.plain.type, len(self.plain), [None, offsets, ones])
        shapes = texts.dictionary_encode()
        return shapes.dictionary, shapes.indices.to_numpy()

    def mostly(self, pattern: str) -> bool:
        matches = map(re.compile(pattern, re.ASCII).fullmatch, self.sample)
        return 2 * sum(map(bool, matches)) > len(self.sample)

    def among(self, words: Collection[str]) -> Bools:
        return _among(self.plain, words)

    def matching(self, pattern: str) -> Bools:
        # Dates have few shapes, and their pattern takes one digit for another.
        texts, codes = self.shapes if pattern == DATE else (self.plain, slice(None))
        return as_mask(pc.match_substring_regex(texts, f"^(?:{pattern})$"))[codes]

    def by_row(self, values: Any, present: Bools) -> Any:
        """Return each row's entry of `values`, or null where its text is not `present`."""
        return values.take(pa.array(self.codes, mask=~present[self.codes]))

    def as_text(self) -> Any:
        return self.by_row(self.texts, self.has_text)

    def first(self, where: Bools) -> str:
        """Return the start of a message about the first of these cells."""
        row = int(np.argmax(where[self.codes]))
        text = self.texts[self.codes[row]].as_py()
        return f"{self.sheet.place(row)}: {quoted(text)} in column {quoted(self.name)}"


def _among(texts: Any, words: Collection[str]) -> Bools:
    return as_mask(pc.is_in(texts, pa.array(list(words), pa.large_string())))
