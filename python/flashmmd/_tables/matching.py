"""Matches two tables' columns by name, and finds those that the user means."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from .adapters import Source, name_as_text

_MOST_LISTED = 6  # A message stays readable with this many names.


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip().casefold())


def natural_order(name: str) -> tuple[list[Any], str, str]:
    """Return a sort key that ignores letter case, and puts 2 before 10."""
    pieces = re.split(r"([0-9]+)", _folded(name))
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], _folded(name), name


def listed(items: Sequence[str], most: int = _MOST_LISTED, show: Callable[[str], str] = str) -> str:
    rest = len(items) - most
    return ", ".join(map(show, items[:most])) + (f" and {rest:,} more" if rest > 0 else "")


def quoted(names: Iterable[str]) -> str:
    return listed(list(names), show=repr)


@dataclass(frozen=True)
class Match:
    """The positions that one name has in each table. A usable column has exactly one in each."""

    spellings: tuple[str, ...]  # The first table's comes first.
    positions: tuple[tuple[int, ...], tuple[int, ...]]

    @property
    def name(self) -> str:
        return self.spellings[0]


def match_names(first: Sequence[str], second: Sequence[str]) -> list[Match]:
    """Return a match for each name. Two spellings share one if nothing else could be meant."""
    places: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, names in enumerate((first, second)):
        for position, name in enumerate(names):
            places[name][side].append(position)
    matches, unmatched = [], defaultdict(list)
    for name, (in_first, in_second) in places.items():
        match = Match((name,), (tuple(in_first), tuple(in_second)))
        if in_first and in_second:
            matches.append(match)
        else:
            unmatched[_folded(name)].append(match)
    for alike in unmatched.values():
        if len(alike) == 2 and alike[0].positions[0] and alike[1].positions[1]:
            one, other = alike
            matches.append(Match((one.name, other.name), (one.positions[0], other.positions[1])))
        else:
            matches.extend(alike)
    return sorted(matches, key=lambda match: natural_order(match.name))


def match_columns(x: Source, y: Source) -> list[Match]:
    if (x.is_series or y.is_series) and len(x.names) == len(y.names) == 1:
        return [Match(tuple(dict.fromkeys(x.names + y.names)), ((0,), (0,)))]
    return match_names(x.names, y.names)


def find(matches: Sequence[Match], wanted: Any, option: str) -> list[Match]:
    """Return the matches that `wanted`, a name or a list of them, refers to."""
    exact = {spelling: match for match in matches for spelling in match.spellings}
    loose: dict[str, set[Match]] = defaultdict(set)
    for spelling, match in exact.items():
        loose[_folded(spelling)].add(match)
    found: list[Match] = []
    is_one = isinstance(wanted, str | bytes) or not isinstance(wanted, Iterable)
    for name in map(name_as_text, [wanted] if is_one else wanted):
        candidates = {exact[name]} if name in exact else loose.get(_folded(name), set())
        if len(candidates) > 1:
            choices = quoted(sorted(match.name for match in candidates))
            raise ValueError(f"{option} {name!r}, which could be any of {choices}. Spell it exactly.")
        if not candidates:
            close = difflib.get_close_matches(_folded(name), loose)
            near = quoted(sorted({match.name for key in close for match in loose[key]}))
            hint = f"Did you mean {near}?" if near else f"There are {quoted(m.name for m in matches)}."
            raise ValueError(f"{option} {name!r}, but there is no such column. {hint}")
        found.extend(candidates)
    return found


def select(matches: Sequence[Match], columns: Any, drop: Any) -> list[Match]:
    kept = set(matches if columns is None else find(matches, columns, "columns names"))
    kept -= set(() if drop is None else find(matches, drop, "drop names"))
    if not kept:
        raise ValueError("No columns are left to compare. Name more in columns, or fewer in drop.")
    return [match for match in matches if match in kept]


def require_unique(matches: Sequence[Match], labels: tuple[str, str]) -> None:
    for match in matches:
        for label, positions in zip(labels, match.positions, strict=True):
            if len(positions) > 1:
                raise ValueError(
                    f"{label} has {len(positions)} columns named {match.name!r}. Give each a name of its own."
                )


def require_in_both(matches: Sequence[Match], labels: tuple[str, str]) -> None:
    alone = [[match.name for match in matches if not match.positions[1 - side]] for side in (0, 1)]
    if not (lonely := alone[0] + alone[1]):
        return
    cause = "; ".join(
        f"only {label} has {quoted(names)}" for label, names in zip(labels, alone, strict=True) if names
    )
    if len(lonely) == len(matches):
        raise ValueError(f"The tables have no column to compare in common: {cause}. Name them alike.")
    remedy = f"leave out the odd ones with drop={lonely!r}"
    if len(lonely) > _MOST_LISTED:
        remedy = "choose the shared ones with columns=[...]"
    raise ValueError(f"The tables' columns differ: {cause}. Name them alike, or {remedy}.")
