"""One column of one file, as tidied text."""

import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base.types import Bools
from .request import quoted
from .sheet import Sheet
from .spellings import MISSING, MISSING_VALUE

# Full-width forms and typographic signs. Not NFKC, which would read 10² as 102.
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x2212: ord("-")}
_SPACES = dict.fromkeys((0xA0, 0x2007, 0x2009, 0x202F, 0x3000), " ") | dict.fromkeys((0x200B, 0xFEFF), "")
# Spreadsheets curl quotes as they are typed.
_QUOTES = dict.fromkeys((0x2018, 0x2019), "'") | dict.fromkeys((0x201C, 0x201D), '"')
_TIDY = _SPACES | _QUOTES
WAY_OUT = "Correct it, or name the column in --categorical or --drop."


class UnclearCell(ValueError):
    """A cell that keeps its column from being read as numbers or dates."""


def as_mask(booleans: Any) -> Bools:
    return np.asarray(booleans.to_numpy(zero_copy_only=False), dtype=bool)


def _beyond_ascii(texts: Any, change: Callable[[str], str]) -> Any:
    if pc.all(pc.string_is_ascii(texts)).as_py():
        return texts
    distinct = texts.unique()
    return pa.array(map(change, distinct.to_pylist()), texts.type).take(pc.index_in(texts, distinct))


@dataclass(frozen=True)
class Cells:
    sheet: Sheet
    position: int
    texts: Any  # an Arrow array of strings, without nulls

    @classmethod
    def of(cls, sheet: Sheet, position: int) -> "Cells":
        texts = sheet.texts(position)
        texts = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
        texts = _beyond_ascii(
            texts.fill_null(""), lambda text: unicodedata.normalize("NFC", text).translate(_TIDY)
        )
        return cls(sheet, position, pc.utf8_trim_whitespace(texts))

    @property
    def name(self) -> str:
        return self.sheet.names[self.position]

    @cached_property
    def plain(self) -> Any:
        """In lower case, with ASCII digits and signs: the form in which values are recognised."""
        return pc.utf8_lower(_beyond_ascii(self.texts, lambda text: text.translate(_TO_ASCII)))

    @cached_property
    def has_value(self) -> Bools:
        return ~self.among(MISSING_VALUE)

    @cached_property
    def has_text(self) -> Bools:
        # Nan and Nat are also names, and Na is sodium.
        return ~self.among(MISSING) | as_mask(pc.is_in(self.texts, pa.array(["Na", "Nan", "Nat"])))

    def among(self, words: Collection[str]) -> Bools:
        return as_mask(pc.is_in(self.plain, pa.array(list(words), pa.large_string())))

    def matching(self, pattern: str) -> Bools:
        return as_mask(pc.match_substring_regex(self.plain, f"^(?:{pattern})$"))

    def as_text(self) -> Any:
        return pc.if_else(self.has_text, self.texts, None)

    def markers(self, present: Bools) -> list[str]:
        """How the cells that are not `present` are written."""
        return list(self.texts.filter(~present).unique().to_pylist())

    def first(self, where: Bools) -> str:
        """The start of a message about the first of these cells."""
        row = int(np.argmax(where))
        return f"{self.sheet.place(row)}: {quoted(self.texts[row].as_py())} in column {quoted(self.name)}"
