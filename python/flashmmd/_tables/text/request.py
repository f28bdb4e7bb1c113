"""What the user asked to be read, and what came of it."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .. import matching

_MOST_LISTED = 12
_LONGEST_QUOTE = 60


@dataclass(frozen=True, kw_only=True)
class Request:
    """Lists of columns are as typed: each entry is a name, or several joined by commas."""

    paths: Sequence[str]
    by: str | None = None
    values: Sequence[str] | None = None
    control: str | None = None
    key: str | None = None
    columns: Sequence[str] = ()
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    strata: str | None = None
    groups: str | None = None
    weights: str | None = None
    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    decimal: str | None = None
    day_first: bool | None = None
    expected: Mapping[str, str] = field(default_factory=dict)  # These columns had these kinds before.

    @property
    def label_columns(self) -> list[str]:
        return [name for name in (self.by, self.strata, self.groups, self.weights) if name is not None]


@dataclass
class Style:
    """How text turned out to be written. It is filled in while the columns are given types."""

    decimal_marks: set[str] = field(default_factory=set)
    day_first: bool | None = None
    units: dict[str, str] = field(default_factory=dict)  # These are by the column's name.


@dataclass(frozen=True, kw_only=True)
class Loaded:
    """Two tables or two arrays, with the arguments of `compare` that refer to them."""

    x: Any
    y: Any
    names: tuple[str, str]
    columns: list[str] | None
    drop: list[str] | None
    strata: Any  # a column's name, a pair of arrays, or None
    groups: Any
    notes: tuple[str, ...]
    weights: Any = None
    style: Style = field(default_factory=Style)  # This is the first file's.
    # For many groups, this has `by` and `control` as `compare_groups` takes them, and x has all the rows.
    grouping: dict[str, Any] | None = None


def name_key(name: str) -> str:
    """Equal for two spellings of one column's name."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def column_list(typed: Iterable[str], known: Iterable[str] = ()) -> list[str]:
    """Entries split at commas, except for one that is itself the name of a column."""
    keys = set(map(name_key, known))
    parts = ([entry] if name_key(entry) in keys else entry.split(",") for entry in typed)
    return [name.strip() for names in parts for name in names]


def quoted(text: str) -> str:
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")


def listed(texts: Iterable[str]) -> str:
    return matching.listed([quoted(text) for text in texts], _MOST_LISTED)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
