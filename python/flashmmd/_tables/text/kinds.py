"""Which kind of value a column of text holds.

It is judged in both files at once, since a reading that differed between them would invent a difference.
"""

import re
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from .cells import WAY_OUT, Cells, UnclearCell
from .request import quoted
from .spellings import (
    DATE,
    DURATION,
    FALSE_WORDS,
    FEW_LEVELS,
    MEASUREMENT,
    NUMBER,
    TIME_OF_DAY,
    TRUE_WORDS,
    are_measurements,
)

Kind: TypeAlias = Literal["boolean", "date", "number", "time of day", "duration", "category"]
TRUE = TRUE_WORDS | {"t", "y", "1", "1.0"}
_BOOLEANS = TRUE | FALSE_WORDS | {"f", "n", "0", "0.0"}
_CELLS_PER_LEVEL = 5  # With fewer, a short file could not show that its values recur.
_BEYOND_ASCII = re.compile(r"[^\0-\x7f]+")


def kind_of(column: Sequence[Cells], stored_as_boolean: bool, expected: str | None = None) -> Kind:
    """Return the kind, or raise UnclearCell for a cell that does not fit it."""
    if _are_booleans(column, stored_as_boolean):
        # "None" beside "Yes" and "No" is a third answer.
        return "category" if any((cells.has_text != cells.has_value).any() for cells in column) else "boolean"
    sample = [text for cells in column for text in cells.sample]
    if sample and expected == "duration" and _all_match(column, DURATION):
        return "duration"
    if sample and expected == "number" and _all_match(column, f"{MEASUREMENT}|{NUMBER}"):
        return "number"  # A sensor that is stuck at "70 kg" has too few values to show that they are numbers.
    if any(cells.mostly(DATE) for cells in column):
        return _throughout(column, "date", DATE)
    if any(cells.mostly(NUMBER) for cells in column):
        return _throughout(column, "number", NUMBER)
    if sample and _all_match(column, TIME_OF_DAY):
        return "time of day"
    if len(set(sample)) > FEW_LEVELS and _all_match(column, DURATION):
        return "duration"
    if are_measurements(sample):
        return _throughout(column, "number", f"{MEASUREMENT}|{NUMBER}")
    return "category"


def _are_booleans(column: Sequence[Cells], stored_as_boolean: bool) -> bool:
    fitting = [
        cells
        for cells in column
        if _BOOLEANS.issuperset(cells.sample) and (cells.among(_BOOLEANS) == cells.has_value).all()
    ]
    if not stored_as_boolean and not any(cells.among(TRUE_WORDS | FALSE_WORDS).any() for cells in fitting):
        return False
    for cells, other in zip(column, column[::-1], strict=True):
        # Two other words in the other file are probably true and false in another language.
        if len(words := set(cells.sample)) == 2 and words.isdisjoint(other.sample) and cells not in fitting:
            raise UnclearCell(
                f"{cells.first(cells.has_value & ~cells.among(_BOOLEANS))} is not true or false, unlike that "
                f"column in {other.sheet.path}. {WAY_OUT}"
            )
    return len(fitting) == len(column)


def _all_match(column: Sequence[Cells], pattern: str) -> bool:
    return all(
        not cells.sample or (cells.mostly(pattern) and (cells.matching(pattern) == cells.has_value).all())
        for cells in column
    )


def _throughout(column: Sequence[Cells], kind: Kind, pattern: str) -> Kind:
    """Return the kind if every cell fits it. A few numerals beside a word, as in 1, 2, 3+, are a category."""
    for cells, other in zip(column, column[::-1], strict=True):
        if (stray := cells.has_value & ~cells.matching(pattern)).any():
            levels = len({t for part in column for t in part.plain.unique()[: FEW_LEVELS + 1].to_pylist()})
            are_few = levels <= min(FEW_LEVELS, sum(len(part.codes) for part in column) / _CELLS_PER_LEVEL)
            if kind == "number" and are_few and cells.mostly(pattern):
                return "category"
            rest = "most of the column" if cells.mostly(pattern) else f"that column in {other.sheet.path}"
            raise UnclearCell(f"{cells.first(stray)} is not a {kind}, unlike {rest}. {WAY_OUT}")
    return kind


def refuse_garbled_letters(column: Sequence[Cells]) -> None:
    """Refuse levels that match the other file's but for the letters that an assumed encoding gave them."""
    for cells, other in zip(column, column[::-1], strict=True):
        if cells.sheet.has_assumed_encoding and not other.sheet.has_assumed_encoding:
            own, others = ({t for t in part.texts.to_pylist() if not t.isascii()} for part in (cells, other))
            outlines = {_BEYOND_ASCII.sub("?", text): text for text in sorted(others - own)}
            twins = {text: outlines.get(_BEYOND_ASCII.sub("?", text)) for text in own - others}
            if 2 * sum(map(bool, twins.values())) > len(twins):
                is_garbled = np.array([bool(twins.get(text)) for text in cells.texts.to_pylist()])
                twin = twins[cells.texts.filter(is_garbled)[0].as_py()]
                raise ValueError(
                    f"{cells.first(is_garbled)} looks like {quoted(str(twin))} of {other.sheet.path} in "
                    "another encoding. Name that of the file with --encoding, such as cp1250 or cp1252."
                )
